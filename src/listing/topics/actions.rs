//! The list of the actions that were taken from this machine.

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::action_record::{ActionRecord, ActionRecordStatus};

impl Tabular for ActionRecord {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("time", "TIME", ColumnKind::Time, Essential, |record| Value::Time(record.time)),
        field("cluster", "CLUSTER", ColumnKind::Text, Minor, |record| Value::Text(record.cluster.clone())),
        field("identity", "AS", ColumnKind::Text, Minor, |record| record.identity.clone().map_or(Value::Unknown, Value::Text)),
        field("action", "ACTION", ColumnKind::Text, Essential, |record| Value::Text(record.action.clone())),
        field("target", "TARGET", ColumnKind::Id, Essential, |record| Value::Text(record.target.clone())),
        field("outcome", "OUTCOME", ColumnKind::State, Essential, outcome),
        field("detail", "DETAIL", ColumnKind::Text, Major, |record| Value::Text(record.detail.clone())),
    ];

    fn id(&self) -> RowId {
        RowId::Serial(self.serial)
    }
}

fn outcome(record: &ActionRecord) -> Value {
    let tone = match record.outcome {
        ActionRecordStatus::Pending => Tone::Waiting,
        ActionRecordStatus::Done => Tone::Good,
        ActionRecordStatus::Failed => Tone::Bad,
        ActionRecordStatus::Paused => Tone::Held,
    };
    Value::state(record.outcome.into(), tone)
}
