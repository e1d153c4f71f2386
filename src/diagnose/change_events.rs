//! Derives events from the differences between one state of a row and the next.

use crate::model::app::{App, AppState};
use crate::model::event::{Event, EventKind, Level, Subject};
use crate::model::node::Node;
use crate::model::preemption::Preemption;
use crate::model::queue::{Queue, QueuePath, QueueState};
use crate::model::table::{Change, Keyed, Table};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

/// An event that has not been given its time and serial number yet.
pub struct EventDraft {
    pub level: Level,
    pub kind: EventKind,
    pub subject: Subject,
    pub message: String,
}

impl EventDraft {
    pub fn into_event(self, serial: u64, time: Time) -> Event {
        Event { serial, time, level: self.level, kind: self.kind, subject: self.subject, message: self.message.into() }
    }
}

/// The events that `describe` gives for each row that changed. The first reading of a table gives no events.
pub fn between<R: Keyed, N: IntoIterator<Item = EventDraft>>(
    before: &Table<R>,
    change: &Change<R>,
    describe: fn(Option<&R>, &R) -> N,
) -> Vec<EventDraft> {
    let rows = change.upserted.iter().filter(|_| before.status.read_at().is_some());
    let drafts = rows.flat_map(|row| describe(before.get(&row.key()).map(AsRef::as_ref), row));
    // The first reply after a failed poll may come from a restarted ResourceManager, before the restart has been
    // detected. An app that it is recovering looks like one that lost its master.
    let follows_outage = before.status.problem().is_some();
    let may_be_recovery = |draft: &EventDraft| draft.kind == EventKind::AppAccepted && draft.level == Level::Warning;
    drafts.filter(|draft| !(follows_outage && may_be_recovery(draft))).collect()
}

fn with_note(message: String, note: Option<&Text>) -> String {
    message + &note.map(|note| format!(": {note}")).unwrap_or_default()
}

/// The event for a node that has joined or changed state.
pub fn node(before: Option<&Node>, node: &Node) -> Option<EventDraft> {
    let was = before.map(|node| node.state.word());
    let is = node.state.word();
    let message = match was {
        Some(was) if was == is => return None,
        Some(was) => format!("{is}, was {was}"),
        None => format!("joined, {is}"),
    };
    Some(EventDraft {
        level: if node.state.has_failed() { Level::Warning } else { Level::Info },
        kind: format!("node-{is}").as_str().into(),
        subject: Subject::Node(node.id.clone()),
        message: with_note(message, node.report.as_ref()),
    })
}

/// The events for an app that is new, or has changed its queue, priority or state.
pub fn app(before: Option<&App>, app: &App) -> Vec<EventDraft> {
    let draft = |level, kind, what: String| EventDraft {
        level,
        kind,
        subject: Subject::App(app.id.clone()),
        message: format!("{} {what}", app.title()),
    };
    let mut drafts = Vec::new();
    // Until an app is admitted, YARN itself may still choose its queue and its priority.
    if let Some(before) = before.filter(|before| before.state != AppState::Submitted) {
        if !is_same_queue(&before.queue, &app.queue) {
            drafts.push(draft(
                Level::Info,
                EventKind::AppMoved,
                format!("moved from {} to {}", before.queue, app.queue),
            ));
        }
        if let Some(priority) = app.priority.filter(|now| before.priority.is_some_and(|then| then != *now)) {
            drafts.push(draft(Level::Info, EventKind::AppReprioritised, format!("now has priority {}", priority.0)));
        }
    }
    let kind = format!("app-{}", app.state.word()).as_str().into();
    let what = format!("{} in {}", app.state.word(), app.queue);
    drafts.extend(match (before.map(|before| &before.state), &app.state) {
        (Some(was), is) if was == is => None,
        // Every app also does this when it is recovered after a failover. The tracker recognises that case by the
        // event's kind.
        (Some(AppState::Running), AppState::Accepted) => {
            Some(draft(Level::Warning, kind, format!("lost its master, and starts again in {}", app.queue)))
        }
        (_, AppState::Failed) => Some(draft(Level::Warning, kind, with_note(what, app.diagnostics.as_ref()))),
        (_, AppState::Killed) => Some(draft(Level::Info, kind, with_note(what, app.diagnostics.as_ref()))),
        _ => Some(draft(Level::Info, kind, what)),
    });
    drafts
}

/// Whether two paths name one queue. Some releases give an app's queue without the start of its path, and it stays so
/// until the queues have been read.
fn is_same_queue(one: &QueuePath, other: &QueuePath) -> bool {
    let is_short_for = |short: &QueuePath, full: &QueuePath| {
        !short.raw().starts_with("root.") && full.raw().ends_with(&format!(".{}", short.raw()))
    };
    one == other || is_short_for(one, other) || is_short_for(other, one)
}

/// The event for a queue that is new or has changed state. Only its row in the default partition counts.
pub fn queue(before: Option<&Queue>, queue: &Queue) -> Option<EventDraft> {
    let kind = match queue.state {
        QueueState::Running => EventKind::QueueRunning,
        QueueState::Draining => EventKind::QueueDraining,
        QueueState::Stopped => EventKind::QueueStopped,
    };
    let (kind, message) = match before {
        _ if !queue.partition.is_default() => return None,
        Some(before) if before.state == queue.state => return None,
        Some(before) => (kind, format!("{}, was {}", <&str>::from(queue.state), <&str>::from(before.state))),
        None => (EventKind::QueueAdded, "added".into()),
    };
    Some(EventDraft { level: Level::Info, kind, subject: Subject::Queue(queue.key()), message })
}

/// The event for an app that has lost tasks to preemption.
pub fn preemption(entry: &Preemption) -> EventDraft {
    let message = format!("lost {} in {}", units::counted(entry.tasks, "task"), entry.queue);
    EventDraft { level: Level::Info, kind: EventKind::Preempted, subject: Subject::App(entry.app.clone()), message }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::app::AppState::{Accepted, Running, Submitted};
    use crate::model::node::NodeState;
    use crate::model::table::Status;

    /// The events of an app that goes from one state and queue to another.
    fn events(was: (AppState, &str), is: (AppState, &str)) -> Vec<String> {
        let row = |(state, queue): (AppState, &str)| App {
            name: "etl".into(),
            user: "ann".into(),
            state,
            queue: queue.into(),
            ..App::default()
        };
        let line = |draft: EventDraft| format!("{:?} {}: {}", draft.level, draft.kind.as_str(), draft.message);
        app(Some(&row(was)), &row(is)).into_iter().map(line).collect()
    }

    #[test]
    fn a_move_is_detected_by_the_whole_path() {
        let moved = "Info app-moved: etl of user ann moved from root.a.default to root.b.default";
        assert_eq!(events((Running, "root.a.default"), (Running, "root.b.default")), [moved]);
        let started = "Info app-running: etl of user ann running in root.b.default";
        assert_eq!(events((Accepted, "root.a.default"), (Running, "root.b.default")), [moved, started]);
        assert!(events((Running, "default"), (Running, "root.b.default")).is_empty());
        assert_eq!(events((Submitted, "default"), (Accepted, "root.ann")).len(), 1, "a mapping is no move");
    }

    #[test]
    fn a_lost_attempt_is_a_warning() {
        let lost = "Warning app-accepted: etl of user ann lost its master, and starts again in root.a";
        assert_eq!(events((Running, "root.a"), (Accepted, "root.a")), [lost]);
    }

    #[test]
    fn what_an_operator_does_to_a_node_is_a_kind_of_action() {
        for state in [NodeState::Disabled, NodeState::Draining { deadline: None }, NodeState::Decommissioning] {
            assert!(node(Some(&Node::default()), &Node { state, ..Node::default() }).unwrap().kind.is_action());
        }
    }

    #[test]
    fn an_app_that_a_restarted_manager_recovers_has_lost_nothing() {
        let row = |state| App { state, ..App::default() };
        let mut table = Table::default();
        table.apply(Change::upsert([row(Running)], Status::pushed(Time(0))));
        let change = table.diff([row(Accepted)], Status::pushed(Time(9)));
        assert_eq!(between(&table, &change, app).len(), 1);
        table.apply(Change::status(Status::Stale { at: None, why: "connection refused".into() }));
        assert!(between(&table, &change, app).is_empty());
    }
}
