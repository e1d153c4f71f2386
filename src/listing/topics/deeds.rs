//! The list of the actions that were taken from this machine.

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{Field, Kind, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::action_record::{Deed, DeedOutcome};

impl Tabular for Deed {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("time", "TIME", Kind::Time, Essential, |record| Value::Time(record.time)),
        field("cluster", "CLUSTER", Kind::Text, Minor, |record| Value::Text(record.cluster.clone())),
        field("identity", "AS", Kind::Text, Minor, |record| record.identity.clone().map_or(Value::Unknown, Value::Text)),
        field("action", "ACTION", Kind::Text, Essential, |record| Value::Text(record.action.clone())),
        field("target", "TARGET", Kind::Id, Essential, |record| Value::Text(record.target.clone())),
        field("outcome", "OUTCOME", Kind::State, Essential, outcome),
        field("detail", "DETAIL", Kind::Text, Major, |record| Value::Text(record.detail.clone())),
    ];

    fn id(&self) -> RowId {
        RowId::Serial(self.serial)
    }
}

fn outcome(record: &Deed) -> Value {
    let tone = match record.outcome {
        DeedOutcome::Pending => Tone::Waiting,
        DeedOutcome::Done => Tone::Good,
        DeedOutcome::Failed => Tone::Bad,
        DeedOutcome::Paused => Tone::Held,
    };
    Value::state(record.outcome.into(), tone)
}
