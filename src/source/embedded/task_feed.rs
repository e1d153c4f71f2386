//! The tasks of each scope that a reader is interested in.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::host::Host;
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::Delta;
use crate::model::table::{Change, Status, Table};
use crate::model::task::{Task, TaskScope};
use crate::model::units::count;
use crate::scheduler::event::TaskEvent;
use crate::scheduler::keys::{AppKey, NodeKey};
use crate::scheduler::rows;
use crate::scheduler::state::ask::TaskRef;
use crate::scheduler::state::run::Fate;
use crate::scheduler::state::{State, Whereabouts};

/// Of placed tasks in one scope, and again of pending ones.
const LISTED: usize = 1_000;
const ENDED_LISTED: usize = 100;
const ENDED_KEPT: usize = 5_000;

#[derive(Default)]
pub struct TaskFeed {
    /// With no place if it was cancelled while pending.
    ended: VecDeque<(TaskRef, Option<(NodeKey, Fate)>)>,
    /// What the reader holds.
    sent: BTreeMap<TaskScope, Table<Task>>,
}

/// A scope in the engine's keys. `None` is an app or a node that it has never known.
#[derive(Clone, Copy)]
enum Scope {
    All,
    App(Option<AppKey>),
    Node(Option<NodeKey>),
}

impl Scope {
    fn holds(self, task: TaskRef, node: Option<NodeKey>) -> bool {
        match self {
            Self::All => true,
            Self::App(app) => app == Some(task.app),
            Self::Node(wanted) => wanted.is_some() && wanted == node,
        }
    }

    /// The first of its live tasks, and how many there are in all.
    fn live(self, state: &State) -> (Vec<Whereabouts>, u64) {
        let apps: BTreeSet<_> = match self {
            Self::All => {
                let placed = state.runs.keys().take(LISTED).map(Whereabouts::Placed);
                let waiting = state.apps.iter().filter(|(_, app)| app.account.pending > 0).take(LISTED);
                let waiting = waiting.map(|(key, _)| *key).collect();
                let listed = placed.chain(state.pending_of(&waiting).take(LISTED));
                return (listed.collect(), state.total.pending + state.total.running);
            }
            Self::App(app) => app.into_iter().collect(),
            Self::Node(node) => {
                let runs = node.map_or(&[][..], |node| &state.nodes[node].runs);
                let listed = runs.iter().take(LISTED).copied().map(Whereabouts::Placed);
                return (listed.collect(), runs.len() as u64);
            }
        };
        let accounts = apps.iter().filter_map(|app| Some(&state.apps.get(app)?.account));
        let listed = state.placed_of(&apps).take(LISTED).chain(state.pending_of(&apps).take(LISTED));
        (listed.collect(), accounts.map(|account| account.pending + account.running).sum())
    }
}

impl TaskFeed {
    pub fn note(&mut self, task: TaskRef, event: TaskEvent) {
        match event {
            TaskEvent::Ended { node, fate, .. } => self.ended.push_back((task, Some((node, fate)))),
            TaskEvent::Cancelled => self.ended.push_back((task, None)),
            _ => {}
        }
        if self.ended.len() > ENDED_KEPT {
            self.ended.pop_front();
        }
    }

    pub fn publish(&mut self, host: &impl Host, wanted: &TaskScope) -> Option<Delta> {
        let state = host.state();
        let scope = match wanted {
            TaskScope::All => Scope::All,
            TaskScope::App(id) => Scope::App(AppKey::from_id(id)),
            TaskScope::Node(id) => Scope::Node(state.nodes.find(id)),
        };
        let (live, total) = scope.live(state);
        let (ended, ended_in_all) = host.ended_tasks(wanted).unwrap_or_else(|| (self.lately_ended(state, scope), 0));
        let is_cut = |(listed, total, _): &(usize, u64, &str)| *total > *listed as u64;
        let words = |(listed, total, kind)| format!("{} of {} {kind} tasks", count(listed as i64), count(total as i64));
        let cuts = [(live.len(), total, "live"), (ended.len(), ended_in_all, "ended")];
        let cuts: Vec<_> = cuts.into_iter().filter(is_cut).map(words).collect();
        let gap = (!cuts.is_empty()).then(|| format!("{} are listed", cuts.join(" and ")).into());
        let tasks = rows::tasks(host.engine(), live.into_iter()).map(|row| host.complete_task(row)).chain(ended);

        let table = self.sent.entry(wanted.clone()).or_default();
        let change = Change { gap, ..table.diff(tasks, Status::pushed(host.state().now)) };
        let is_news = table.status == Status::Loading
            || table.gap != change.gap
            || change.upserted.len() + change.removed.len() > 0;
        table.apply(change.clone());
        is_news.then(|| Delta::Tasks(wanted.clone(), change))
    }

    fn lately_ended(&self, state: &State, scope: Scope) -> Vec<Task> {
        let ended = self.ended.iter().rev().filter(|(task, place)| scope.holds(*task, place.map(|(node, _)| node)));
        ended.take(ENDED_LISTED).map(|(task, place)| rows::ended_task(state, *task, *place)).collect()
    }

    pub fn drop_unwanted(&mut self, interests: &Interests, batch: &mut Vec<Delta>) {
        let unwanted = self.sent.extract_if(.., |scope, _| !interests.contains(&Interest::Tasks(scope.clone())));
        batch.extend(unwanted.map(|(scope, _)| Delta::Forget(Interest::Tasks(scope))));
    }
}
