//! The moments worth stepping to.

use serde::{Deserialize, Serialize};

use crate::model::action_record::DeedOutcome;
use crate::model::event::{Event, EventKind, Level, Subject};
use crate::model::node::NodeState;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Keyed, Table};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

const LONGEST_TEXT: usize = 120;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub at: Time,
    pub kind: MarkKind,
    pub text: Text,
}

/// The most notable first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum MarkKind {
    Action,
    Alert,
    Preemption,
    /// Any other change of state, but the routine ones of single tasks.
    Event,
}

/// At most one of each kind, for what `deltas` add to `before`.
pub fn of(before: &Snapshot, deltas: &[Delta], at: Time) -> Vec<Mark> {
    let mut marks = Vec::<Mark>::new();
    let mut mark = |kind, words: &dyn Fn() -> String| {
        if marks.iter().all(|mark| mark.kind != kind) {
            marks.push(Mark { at, kind, text: words().chars().take(LONGEST_TEXT).collect::<String>().into() });
        }
    };
    for delta in deltas {
        match delta {
            Delta::Reset => break,
            Delta::Alerts(change) => {
                news(&before.alerts, change).for_each(|alert| mark(MarkKind::Alert, &|| alert.message.to_string()));
            }
            Delta::Preemptions(change) => {
                for lost in news(&before.preemptions, change).filter(|lost| lost.time.is_some()) {
                    let words = || format!("{} of {} in {}", units::counted(lost.tasks, "task"), lost.app, lost.queue);
                    mark(MarkKind::Preemption, &words);
                }
            }
            Delta::Deeds(change) if before.deeds.status.read_at().is_some() => {
                for deed in change.upserted.iter().filter(|deed| deed.outcome != DeedOutcome::Pending) {
                    let outcome: &str = deed.outcome.into();
                    mark(MarkKind::Action, &|| format!("{} {}: {outcome}", deed.action, deed.target));
                }
            }
            Delta::Events(change) => {
                for (event, kind) in
                    news(&before.events, change).filter_map(|event| Some((event, kind_of(event, before)?)))
                {
                    mark(kind, &|| format!("{} {}", event.subject.name(), event.message));
                }
            }
            _ => {}
        }
    }
    marks
}

/// The rows that `table` has not had. Its first reading is no news.
fn news<'a, R: Keyed>(table: &'a Table<R>, change: &'a Change<R>) -> impl Iterator<Item = &'a R> {
    let rows = if table.status.read_at().is_some() { change.upserted.as_slice() } else { &[] };
    rows.iter().map(AsRef::as_ref).filter(|row| table.get(&row.key()).is_none())
}

fn kind_of(event: &Event, before: &Snapshot) -> Option<MarkKind> {
    let kind = &event.kind;
    let was_taken_out = |id| {
        before.nodes.get(id).is_some_and(|node| node.state.is_fenced() || node.state == NodeState::Decommissioning)
    };
    match (event.level, &event.subject) {
        _ if kind.is_action() => Some(MarkKind::Action),
        // A node also comes up by itself, after it was lost or unhealthy.
        (_, Subject::Node(id)) if *kind == EventKind::NodeUp && was_taken_out(id) => Some(MarkKind::Action),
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
            assert_eq!(of(&before, &[Delta::Events(Change::upsert([event], fresh))], Time(1))[0].kind, mark, "{kind}");
        }
    }
}
