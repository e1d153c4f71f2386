//! The list of preemptions, newest first.

use std::sync::Arc;

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Caption, StateCell, Tone, Value};
use crate::model::event::Subject;
use crate::model::preemption::{Preemption, Stage};
use crate::model::snapshot::Snapshot;

impl Tabular for Preemption {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("time", "TIME", ColumnKind::Time, Essential, |entry| entry.time.map_or(Value::Earlier, Value::Time)),
        field("victim", "VICTIM", ColumnKind::Id, Major, |entry| Value::note(entry.victim.as_ref().map(|task| &task.0))),
        field("serves", "FOR", ColumnKind::Text, Major, |entry| Value::note(entry.serves().as_ref())),
        field("stage", "STAGE", ColumnKind::State, Essential, stage),
        field("queue", "FROM", ColumnKind::Id, Major, |entry| Value::Queue(entry.queue.clone())),
        field("tasks", "TASKS", ColumnKind::Number, Major, |entry: &Self| Value::Count(entry.tasks)).also_called("containers"),
        field("memory_mb", "MEMORY", ColumnKind::Memory, Minor, |entry| entry.memory_mb.map_or(Value::Unknown, Value::Memory)),
        field("node", "NODE", ColumnKind::Text, Minor, |entry| Value::note(entry.node.as_ref().map(|node| &node.0))),
        field("app", "APP", ColumnKind::Id, Minor, |entry| Value::Text(entry.app.0.clone())),
    ];

    fn id(&self) -> RowId {
        RowId::Serial(self.serial)
    }

    fn subject(&self) -> Option<Subject> {
        Some(Subject::App(self.app.clone()))
    }
}

pub fn rows(snapshot: &Snapshot) -> Vec<Arc<Preemption>> {
    snapshot.preemptions.iter().rev().cloned().collect()
}

/// The stage of an entry about a single task. A count that was read from a cluster is always in the past, so it has no
/// stage.
fn stage(entry: &Preemption) -> Value {
    match (&entry.victim, entry.stage) {
        (None, _) => Value::Blank,
        (_, Stage::Ended | Stage::Spared) => Value::state(entry.stage.into(), Tone::Over),
        (_, Stage::Warned) => {
            let caption = entry.deadline.map_or(Caption::Word, |deadline| Caption::Countdown("warned", deadline));
            Value::State(StateCell { word: "warned".into(), tone: Tone::Waiting, caption })
        }
        (_, stage) => Value::state(stage.into(), Tone::Changing),
    }
}
