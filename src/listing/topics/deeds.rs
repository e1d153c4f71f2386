//! The actions taken from this machine.

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{Field, Kind, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::action_record::{Deed, DeedOutcome};

impl Tabular for Deed {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("time", "TIME", Kind::Time, Essential, |deed| Value::Time(deed.time)),
        field("cluster", "CLUSTER", Kind::Text, Minor, |deed| Value::Text(deed.cluster.clone())),
        field("identity", "AS", Kind::Text, Minor, |deed| deed.identity.clone().map_or(Value::Unknown, Value::Text)),
        field("action", "ACTION", Kind::Text, Essential, |deed| Value::Text(deed.action.clone())),
        field("target", "TARGET", Kind::Id, Essential, |deed| Value::Text(deed.target.clone())),
        field("outcome", "OUTCOME", Kind::State, Essential, outcome),
        field("detail", "DETAIL", Kind::Text, Major, |deed| Value::Text(deed.detail.clone())),
    ];

    fn id(&self) -> RowId {
        RowId::Serial(self.serial)
    }
}

fn outcome(deed: &Deed) -> Value {
    let tone = match deed.outcome {
        DeedOutcome::Pending => Tone::Waiting,
        DeedOutcome::Done => Tone::Good,
        DeedOutcome::Failed => Tone::Bad,
        DeedOutcome::Paused => Tone::Held,
    };
    Value::state(deed.outcome.into(), tone)
}
