//! The list of tasks. Tasks that are being preempted or are waiting come first, and those that have ended come last.

use std::sync::Arc;

use crate::listing::column::Importance::{Essential, Major, Minor, Wide};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::event::Subject;
use crate::model::table::Table;
use crate::model::task::{Role, Task, TaskState};
use crate::model::time::Since;

impl Tabular for Task {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("id", "TASK", ColumnKind::Id, Essential, |task: &Self| Value::Text(task.id.0.clone())).also_called("container"),
        field("state", "STATE", ColumnKind::State, Essential, |task| Value::state(task.state.into(), tone(task.state))),
        field("role", "ROLE", ColumnKind::Text, Major, role),
        field("node", "NODE", ColumnKind::Text, Major, |task| Value::note(task.node.as_ref().map(|node| &node.0))),
        field("memory_mb", "ALLOC", ColumnKind::Memory, Major, |task: &Self| Value::memory(task.size.as_ref())).also_called("held"),
        field("used_mb", "MEASURED", ColumnKind::Memory, Major, |task| task.usage.map_or(Value::Unmeasured, |usage| Value::Memory(usage.memory_mb))),
        field("used_cores", "CPU", ColumnKind::Number, Major, |task| task.usage.map_or(Value::Unmeasured, |usage| Value::Decimal(usage.cores))),
        field("of_cores", "OF", ColumnKind::Number, Major, |task| task.usage.map_or(Value::Blank, |_| Value::cores(task.size.as_ref()))),
        field("vcores", "CORES", ColumnKind::Number, Wide, |task| Value::cores(task.size.as_ref())),
        field("age_s", "AGE", ColumnKind::Age, Minor, age),
        field("cause", "WAITS FOR", ColumnKind::Text, Major, cause).also_called("why"),
        field("note", "NOTE", ColumnKind::Text, Major, |task| Value::note(task.note.as_ref())),
        field("app", "APP", ColumnKind::Id, Minor, |task| Value::Text(task.app.0.clone())),
        field("index", "INDEX", ColumnKind::Number, Minor, |task| task.index.map_or(Value::Blank, |at| Value::Priority(at as i64))),
        field("priority", "PRIO", ColumnKind::Number, Minor, |task| task.priority.map_or(Value::Blank, |p| Value::Priority(p.0.into()))),
        field("peak_mb", "MEASURED PEAK", ColumnKind::Memory, Minor, |task| task.peak_mb.map_or(Value::Unmeasured, Value::Memory)),
    ];

    fn id(&self) -> RowId {
        RowId::Subject(Subject::Task(self.id.clone()))
    }
}

pub fn rows(table: &Table<Task>) -> Vec<Arc<Task>> {
    let mut tasks: Vec<_> = table.iter().cloned().collect();
    tasks.sort_by(|a, b| a.state.cmp(&b.state).then_with(|| a.id.0.natural_cmp(&b.id.0)));
    tasks
}

fn tone(state: TaskState) -> Tone {
    match state {
        TaskState::Pending | TaskState::Starting | TaskState::Unknown => Tone::Waiting,
        TaskState::Running => Tone::Good,
        TaskState::Preempting | TaskState::Killable | TaskState::Stopping => Tone::Changing,
        TaskState::Failed => Tone::Bad,
        TaskState::Finished | TaskState::Killed | TaskState::Preempted | TaskState::Ended => Tone::Over,
    }
}

/// The task's age. Few sources report exactly when a task ended, so the cell is blank for an ended task.
fn age(task: &Task) -> Value {
    match task.since {
        _ if task.state != TaskState::Pending && !task.state.is_placed() => Value::Blank,
        Some(since) => Value::Age(Since::Exactly(since)),
        None => Value::Unknown,
    }
}

fn role(task: &Task) -> Value {
    match task.role {
        Role::Worker => Value::Blank,
        Role::Master => Value::Text("master".into()),
        Role::Unknown => Value::Unknown,
    }
}

fn cause(task: &Task) -> Value {
    task.explanation.as_ref().map_or(Value::Blank, |why| Value::Cause(why.cause))
}
