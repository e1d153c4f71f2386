//! A snapshot from the past, which cannot fetch what it lacks.

use jiff::tz::TimeZone;

use super::timeline::{Gap, date_and_time};
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::Status;
use crate::model::task::TaskScope;
use crate::model::text::Text;
use crate::model::time::Time;

#[derive(Clone)]
pub struct Moment {
    pub at: Time,
    pub snapshot: Snapshot,
}

impl Moment {
    /// In a `gap`, all that is known is from before it, and stale.
    pub(super) fn new(at: Time, mut snapshot: Snapshot, gap: Option<Gap>) -> Self {
        if let Some(gap) = gap {
            let [from, to] = [gap.from, gap.to].map(|time| date_and_time(time, &TimeZone::system()));
            let why = Text::from(format!("this is a gap: the recording has nothing from {from} to {to}"));
            let tasks: Vec<_> = snapshot.tasks.keys().cloned().map(Interest::Tasks).collect();
            for interest in Interest::overview().into_iter().chain([Interest::Deeds]).chain(tasks) {
                snapshot.apply(Delta::status(interest, Status::Stale { at: None, why: why.clone() }));
            }
        }
        Self { at, snapshot }
    }

    /// Leaves nothing in `interests` loading: it is worked out from the rest, or says that it was not kept.
    pub fn answering(mut self, interests: &Interests) -> Self {
        let snapshot = &mut self.snapshot;
        for interest in interests {
            let why = match interest {
                _ if *snapshot.status(interest) != Status::Loading => continue,
                Interest::Tasks(scope) if *snapshot.status(&Interest::Tasks(TaskScope::All)) != Status::Loading => {
                    narrow(snapshot, scope);
                    continue;
                }
                Interest::Tasks(_) => "these tasks were not being read at that time; `schedtop record` keeps them all",
                Interest::Log(_) => "logs are never recorded",
                _ => "it had not been read at that time",
            };
            snapshot.apply(Delta::status(interest.clone(), Status::Unsupported(why.into())));
        }
        self
    }
}

/// Picks the tasks of `scope` out of them all.
fn narrow(snapshot: &mut Snapshot, scope: &TaskScope) {
    let Some(all) = snapshot.tasks.get(&TaskScope::All) else { return };
    let mut change = all.restate();
    change.upserted.retain(|task| match scope {
        TaskScope::All => true,
        TaskScope::App(app) => task.app == *app,
        TaskScope::Node(node) => task.node.as_ref() == Some(node),
    });
    snapshot.apply(Delta::Tasks(scope.clone(), change));
}
