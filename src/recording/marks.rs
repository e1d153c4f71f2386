//! Finds the notable moments in a batch of deltas. The timeline shows them, and the rewind keys step between them.

use serde::{Deserialize, Serialize};

use crate::model::action_record::ActionRecordStatus;
use crate::model::event::{Event, EventKind, Level, Subject};
use crate::model::node::NodeState;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Keyed, Table};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

/// The text of a mark is cut to this many characters.
const MAX_TEXT_CHARS: usize = 120;

/// A notable moment in a recording, with one line that describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub at: Time,
    pub kind: MarkKind,
    pub text: Text,
}

/// What happened at a mark. The variants are ordered with the most notable first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum MarkKind {
    Action,
    Alert,
    Preemption,
    /// Any other change of state, except the routine changes of single tasks.
    Event,
}

impl Mark {
    /// The mark for an event of a rebuilt past. Alerts are not known in advance there, so a warning about a node or the
    /// cluster stands for one.
    pub(super) fn of_rebuilt(event: &Event) -> Self {
        let kind = match (&event.kind, event.level, &event.subject) {
            (EventKind::Preempted, ..) => MarkKind::Preemption,
            (kind, ..) if kind.is_action() => MarkKind::Action,
            (_, Level::Warning, Subject::Cluster | Subject::Node(_)) => MarkKind::Alert,
            _ => MarkKind::Event,
        };
        let text = format!("{} {}", event.subject.name(), event.message);
        Self { at: event.time, kind, text: text[..text.floor_char_boundary(MAX_TEXT_CHARS)].into() }
    }
}

/// The marks for what `deltas` add to the snapshot `before`. There is at most one of each kind.
pub fn find(before: &Snapshot, deltas: &[Delta], at: Time) -> Vec<Mark> {
    let mut marks = Vec::<Mark>::new();
    let mut mark = |kind, text: &dyn Fn() -> String| {
        if marks.iter().all(|mark| mark.kind != kind) {
            marks.push(Mark { at, kind, text: text().chars().take(MAX_TEXT_CHARS).collect::<String>().into() });
        }
    };
    for delta in deltas {
        match delta {
            Delta::Reset => break,
            Delta::Alerts(change) => {
                new_rows(&before.alerts, change).for_each(|alert| mark(MarkKind::Alert, &|| alert.message.to_string()));
            }
            Delta::Preemptions(change) => {
                for preemption in new_rows(&before.preemptions, change).filter(|preemption| preemption.time.is_some()) {
                    let text = || {
                        format!(
                            "{} of {} in {}",
                            units::counted(preemption.tasks, "task"),
                            preemption.app,
                            preemption.queue
                        )
                    };
                    mark(MarkKind::Preemption, &text);
                }
            }
            Delta::Actions(change) if before.actions.status.read_at().is_some() => {
                for record in change.upserted.iter().filter(|record| record.outcome != ActionRecordStatus::Pending) {
                    let outcome: &str = record.outcome.into();
                    mark(MarkKind::Action, &|| format!("{} {}: {outcome}", record.action, record.target));
                }
            }
            Delta::Events(change) => {
                for (event, kind) in
                    new_rows(&before.events, change).filter_map(|event| Some((event, kind_of(event, before)?)))
                {
                    mark(kind, &|| format!("{} {}", event.subject.name(), event.message));
                }
            }
            _ => {}
        }
    }
    marks
}

/// The rows of `change` that `table` does not have yet. The rows of a table's first reading do not count as new.
fn new_rows<'a, R: Keyed>(table: &'a Table<R>, change: &'a Change<R>) -> impl Iterator<Item = &'a R> {
    let rows = if table.status.read_at().is_some() { change.upserted.as_slice() } else { &[] };
    rows.iter().map(AsRef::as_ref).filter(|row| table.get(&row.key()).is_none())
}

/// The kind of mark that `event` gets, or `None` if the event is routine.
fn kind_of(event: &Event, before: &Snapshot) -> Option<MarkKind> {
    let kind = &event.kind;
    let was_out_of_service = |id| {
        before.nodes.get(id).is_some_and(|node| node.state.is_disabled() || node.state == NodeState::Decommissioning)
    };
    match (event.level, &event.subject) {
        _ if kind.is_action() => Some(MarkKind::Action),
        // A node that comes up was enabled by someone only if it had been disabled or was decommissioning. A lost or
        // unhealthy node comes up by itself.
        (_, Subject::Node(id)) if *kind == EventKind::NodeUp && was_out_of_service(id) => Some(MarkKind::Action),
        (Level::Debug, _) | (Level::Info, Subject::Task(_)) => None,
        _ => Some(MarkKind::Event),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::node::Node;
    use crate::model::table::Status;

    #[test]
    fn a_colleagues_action_is_marked_as_one() {
        for (was, kind, mark) in [
            (NodeState::Disabled, "node-up", MarkKind::Action),
            (NodeState::Unhealthy, "node-up", MarkKind::Event),
            (NodeState::Up, "node-decommissioning", MarkKind::Action),
            (NodeState::Up, "queue-draining", MarkKind::Action),
            (NodeState::Up, "node-lost", MarkKind::Event),
        ] {
            let fresh = Status::pushed(Time(0));
            let mut before = Snapshot::default();
            before.apply(Delta::Nodes(Change::upsert(
                [Node { id: "w".into(), state: was, ..Node::default() }],
                fresh.clone(),
            )));
            before.apply(Delta::Events(Change::status(fresh.clone())));
            let subject = Subject::Node("w".into());
            let event =
                Event { serial: 1, time: Time(1), level: Level::Info, kind: kind.into(), subject, message: "".into() };
            assert_eq!(
                find(&before, &[Delta::Events(Change::upsert([event], fresh))], Time(1))[0].kind,
                mark,
                "{kind}"
            );
        }
    }
}
