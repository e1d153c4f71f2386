//! The list of events, newest first.

use std::sync::Arc;

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::event::{Event, Level, Subject};
use crate::model::snapshot::Snapshot;

impl Tabular for Event {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("time", "TIME", ColumnKind::Time, Essential, |event| Value::Time(event.time)),
        field("level", "LEVEL", ColumnKind::State, Minor, level),
        field("kind", "EVENT", ColumnKind::Text, Major, |event| Value::Text(event.kind.as_str().into())),
        field("subject", "SUBJECT", ColumnKind::Id, Major, |event| Value::Text(event.subject.name())),
        field("message", "MESSAGE", ColumnKind::Text, Essential, |event| Value::Text(event.message.clone())),
    ];

    fn id(&self) -> RowId {
        RowId::Serial(self.serial)
    }

    fn subject(&self) -> Option<Subject> {
        Some(self.subject.clone())
    }
}

pub fn rows(snapshot: &Snapshot, least: Level) -> Vec<Arc<Event>> {
    snapshot.events.iter().rev().filter(|event| event.level >= least).cloned().collect()
}

fn level(event: &Event) -> Value {
    Value::state(event.level.into(), if event.level == Level::Warning { Tone::Bad } else { Tone::Over })
}
