//! The list of apps. Waiting apps come first, then running apps by size, then those that ended recently.

use std::cmp::Reverse;
use std::sync::Arc;

use super::pending::PendingGroup;
use crate::listing::column::Importance::{Essential, Major, Minor, Wide};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::app::{App, AppState};
use crate::model::event::Subject;
use crate::model::queue::QueuePath;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::Since;

/// Which apps a list includes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AppScope {
    All,
    /// The apps in this queue or below it.
    Queue(QueuePath),
    User(Text),
    /// The apps that have tasks in this row of the pending pane.
    Pending(PendingGroup),
}

impl AppScope {
    pub fn includes(&self, app: &App) -> bool {
        match self {
            Self::All => true,
            Self::Queue(path) => path.contains(&app.queue),
            Self::User(name) => app.user == *name,
            Self::Pending(group) => group.includes(app),
        }
    }
}

impl Tabular for App {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("id", "APP", ColumnKind::Id, Essential, |app| Value::Text(app.id.0.clone())),
        field("name", "NAME", ColumnKind::Text, Major, |app| Value::Text(app.name.clone())),
        field("user", "USER", ColumnKind::Text, Major, |app| Value::Text(app.user.clone())),
        field("queue", "QUEUE", ColumnKind::Id, Major, |app| Value::Queue(app.queue.clone())),
        field("state", "STATE", ColumnKind::State, Essential, |app| Value::state(app.state.word(), tone(&app.state))),
        field("priority", "PRIO", ColumnKind::Number, Minor, |app| app.priority.map_or(Value::Blank, |p| Value::Priority(p.0))),
        field("tasks", "TASKS", ColumnKind::Number, Major, |app| while_live(app, Value::count(app.running_tasks))),
        field("pending_tasks", "PENDING", ColumnKind::Number, Major, |app| while_live(app, Value::count(app.pending_tasks()))),
        field("memory_mb", "MEMORY", ColumnKind::Memory, Minor, |app| while_live(app, Value::memory(app.used.as_ref()))),
        field("age_s", "AGE", ColumnKind::Age, Minor, age),
        field("progress", "DONE", ColumnKind::Share, Minor, progress),
        field("preempted_tasks", "PREEMPTED", ColumnKind::Number, Wide, |app| Value::count(app.preempted_tasks)),
        field("vcores", "CORES", ColumnKind::Number, Wide, |app| while_live(app, Value::cores(app.used.as_ref()))),
        field("reserved_mb", "RESERVED", ColumnKind::Memory, Wide, |app| while_live(app, Value::memory(app.reserved.as_ref()))),
        field("type", "TYPE", ColumnKind::Text, Wide, |app| Value::note(app.kind.as_ref())),
        field("finished", "FINISHED", ColumnKind::Time, Wide, |app| app.finished.map_or(Value::Blank, Value::Time)),
        field("diagnostics", "DIAGNOSTICS", ColumnKind::Text, Wide, |app| Value::note(app.diagnostics.as_ref())),
    ];

    fn id(&self) -> RowId {
        RowId::Subject(Subject::App(self.id.clone()))
    }
}

pub fn rows(snapshot: &Snapshot, scope: &AppScope) -> Vec<Arc<App>> {
    let mut apps: Vec<_> = snapshot.apps.iter().filter(|app| scope.includes(app)).cloned().collect();
    apps.sort_by_key(|app| {
        let memory_mb = app.used.as_ref().map(|used| used.memory_mb);
        (Reverse(app.state.is_live()), app.state == AppState::Running, Reverse(memory_mb), Reverse(app.finished))
    });
    apps
}

fn tone(state: &AppState) -> Tone {
    match state {
        AppState::Submitted | AppState::Accepted | AppState::Other(_) => Tone::Waiting,
        AppState::Running => Tone::Good,
        AppState::Failed => Tone::Bad,
        AppState::Finished | AppState::Killed => Tone::Over,
    }
}

/// The app's age, which stops growing when the app ends.
fn age(app: &App) -> Value {
    match (app.submitted, app.finished) {
        (Some(submitted), _) if app.state.is_live() => Value::Age(Since::Exactly(submitted)),
        (Some(submitted), Some(finished)) => Value::Lasted(finished.since(submitted)),
        _ => Value::Unknown,
    }
}

/// The app's progress. The cell is blank if the reported figure says nothing about the work done.
fn progress(app: &App) -> Value {
    let is_spark = app.kind.as_ref().is_some_and(|kind| kind.raw().to_lowercase().contains("spark"));
    match (app.progress, &app.state) {
        (Some(share), AppState::Finished) => Value::Share(share),
        // YARN gives every ended app 100%, Spark always reports 10%, and a service such as Flink always 100%.
        (None, _) | (_, AppState::Failed | AppState::Killed) | (Some(1.0..), _) => Value::Blank,
        _ if is_spark => Value::Blank,
        (Some(share), _) => Value::Share(share),
    }
}

fn while_live(app: &App, value: Value) -> Value {
    if app.state.is_live() { value } else { Value::Blank }
}
