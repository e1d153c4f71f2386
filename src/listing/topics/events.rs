//! The list of events, newest first.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Tone, Value};
use crate::model::app::{App, AppState};
use crate::model::event::{Event, EventKind, Level, Subject};
use crate::model::snapshot::Snapshot;
use crate::model::time::Time;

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

/// The events of level `least` and above. With `since`, those from that time on, including the ones that the apps'
/// own times show.
pub fn rows(snapshot: &Snapshot, least: Level, since: Option<Time>) -> Vec<Arc<Event>> {
    let mut events: Vec<_> = snapshot.events.iter().rev().cloned().collect();
    if let Some(since) = since {
        let seen: BTreeSet<_> = snapshot.events.iter().map(|event| (&event.subject, event.kind.as_str())).collect();
        let recalled = snapshot.apps_since(since).flat_map(|app| of_app(app)).chain(start_of_scheduler(snapshot));
        events.extend(recalled.filter(|event| !seen.contains(&(&event.subject, event.kind.as_str()))).map(Arc::new));
        events.retain(|event| event.time >= since);
        events.sort_by_key(|event| Reverse(event.time));
    }
    events.retain(|event| event.level >= least);
    events
}

/// The events that the times in an app's row stand for, newest first.
pub fn of_app(app: &App) -> impl Iterator<Item = Event> {
    let ending = match app.state {
        AppState::Failed => Some((EventKind::AppFailed, Level::Warning)),
        AppState::Killed => Some((EventKind::AppKilled, Level::Info)),
        AppState::Finished => Some((EventKind::AppFinished, Level::Info)),
        _ => None,
    };
    let reason = app.diagnostics.as_ref().filter(|_| app.state != AppState::Finished);
    let steps = [
        ending.map(|(kind, level)| (app.finished, kind, level, app.state.word(), reason)),
        Some((app.launched, EventKind::AppRunning, Level::Info, "started", None)),
        Some((app.submitted, EventKind::AppSubmitted, Level::Info, "submitted", None)),
    ];
    steps.into_iter().flatten().filter_map(|(time, kind, level, verb, reason)| {
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let message = format!("{} {verb} in {}{reason}", app.title(), app.queue);
        Some(recalled(time?, level, kind, Subject::App(app.id.clone()), message))
    })
}

fn start_of_scheduler(snapshot: &Snapshot) -> Option<Event> {
    let time = snapshot.cluster.get()?.active_since()?;
    Some(recalled(
        time,
        Level::Info,
        EventKind::Restart,
        Subject::Cluster,
        "the scheduler started, or took over".into(),
    ))
}

/// An event that nobody was watching. Its serial number comes from its content, so that the cursor stays on its row.
fn recalled(time: Time, level: Level, kind: EventKind, subject: Subject, message: String) -> Event {
    let serial = FxBuildHasher.hash_one((&subject, kind.as_str())) | 1 << 63;
    Event { serial, time, level, kind, subject, message: message.into() }
}

fn level(event: &Event) -> Value {
    Value::state(event.level.into(), if event.level == Level::Warning { Tone::Bad } else { Tone::Over })
}
