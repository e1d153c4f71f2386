//! The list of alerts, most urgent first.

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::alert::{Alert, Severity};
use crate::model::event::Subject;

impl Tabular for Alert {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("severity", "SEVERITY", ColumnKind::State, Essential, severity),
        field("name", "ALERT", ColumnKind::Text, Major, |alert| Value::Text(alert.name.clone().into())),
        field("since", "SINCE", ColumnKind::Time, Minor, |alert| Value::Time(alert.since)),
        field("subject", "SUBJECT", ColumnKind::Id, Minor, |alert| Value::Text(alert.subject.name())),
        field("message", "MESSAGE", ColumnKind::Text, Essential, |alert| Value::Text(alert.message.clone())),
    ];

    fn id(&self) -> RowId {
        RowId::Alert(self.name.clone(), self.subject.clone())
    }

    fn subject(&self) -> Option<Subject> {
        Some(self.subject.clone())
    }
}

fn severity(alert: &Alert) -> Value {
    Value::state(alert.severity.into(), if alert.severity == Severity::Critical { Tone::Bad } else { Tone::Changing })
}
