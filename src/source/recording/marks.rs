//! The moments worth stepping to.

use serde::{Deserialize, Serialize};

use crate::model::event::{Event, Level, Subject};
use crate::model::journal::DeedOutcome;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Keyed, Table};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

const LONGEST_TEXT: usize = 120;
/// The kinds of event that only an operator brings about, on this machine or on another.
const ACTIONS: [&str; 9] = [
    "node-disabled",
    "node-draining",
    "node-enabled",
    "task-killed",
    "app-killed",
    "app-moved",
    "app-reprioritised",
    "queue-stopped",
    "queue-running",
];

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
                for (event, kind) in news(&before.events, change).filter_map(|event| Some((event, kind_of(event)?))) {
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

fn kind_of(event: &Event) -> Option<MarkKind> {
    match (event.level, &event.subject) {
        _ if ACTIONS.contains(&event.kind.raw()) => Some(MarkKind::Action),
        (Level::Debug, _) | (Level::Info, Subject::Task(_)) => None,
        _ => Some(MarkKind::Event),
    }
}
