//! Everything that the scheduler knows. Policies and drivers get it read-only.

pub mod account;
pub mod ask;
pub mod backoff;
mod bitset;
pub mod node;
pub mod nodes;
pub mod run;
pub mod size;

use std::collections::{BTreeMap, BTreeSet};

use slotmap::SlotMap;

use self::account::Account;
use self::ask::Ask;
use self::nodes::Nodes;
use self::run::{Preemption, Run};
use super::keys::{AppKey, AskKey, LeafKey, RunKey, TaskNumber, Turn};
use crate::model::app::AskPriority;
use crate::model::queue::QueuePath;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::time::Time;

#[derive(Default)]
pub struct State {
    pub now: Time,
    pub nodes: Nodes,
    pub queues: Vec<Leaf>,
    pub apps: BTreeMap<AppKey, App>,
    pub asks: SlotMap<AskKey, Ask>,
    pub runs: SlotMap<RunKey, Run>,
    /// Those under way, by victim.
    pub preemptions: BTreeMap<RunKey, Preemption>,
    /// Pending tasks by priority. A level goes as soon as it is empty.
    pub levels: BTreeMap<AskPriority, u64>,
    pub total: Account,
    /// The few tasks that their submitter named.
    pub names: BTreeMap<TaskNumber, TaskId>,
}

pub struct Leaf {
    pub path: QueuePath,
    pub account: Account,
}

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    pub name: Text,
    pub user: Text,
    pub queue: LeafKey,
    pub submitted: Time,
    /// Those with pending tasks.
    pub asks: BTreeMap<Turn, AskKey>,
    pub account: Account,
}

/// Where a task that has not ended is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Pending(AskKey, TaskNumber),
    Placed(RunKey),
}

impl State {
    pub fn queue(&self, key: LeafKey) -> &Leaf {
        &self.queues[key.index()]
    }

    pub fn placed_of(&self, apps: &BTreeSet<AppKey>) -> impl Iterator<Item = Whereabouts> {
        let runs = self.runs.iter().filter(|(_, run)| apps.contains(&run.request.app));
        runs.map(|(key, _)| Whereabouts::Placed(key))
    }

    pub fn pending_of(&self, apps: &BTreeSet<AppKey>) -> impl Iterator<Item = Whereabouts> {
        let asks = apps.iter().filter_map(|app| self.apps.get(app)).flat_map(|app| app.asks.values());
        asks.flat_map(|&ask| self.asks[ask].pending_tasks().map(move |task| Whereabouts::Pending(ask, task.number)))
    }

    pub fn task_id(&self, task: TaskNumber) -> TaskId {
        self.names.get(&task).cloned().unwrap_or_else(|| format!("task-{:06}", task.0).into())
    }

    /// Finds those of `ids` that have not ended. It reads every task, so it suits operators only.
    pub fn locate(&self, ids: &[TaskId]) -> BTreeMap<TaskId, Whereabouts> {
        let number = |id: &TaskId| {
            let named = self.names.iter().find(|(_, name)| *name == id).map(|(number, _)| *number);
            named.or_else(|| id.raw().strip_prefix("task-")?.parse().ok().map(TaskNumber))
        };
        let wanted: BTreeMap<_, _> = ids.iter().filter_map(|id| Some((number(id)?, id))).collect();
        let placed = self
            .runs
            .iter()
            .filter_map(|(key, run)| Some(((*wanted.get(&run.number)?).clone(), Whereabouts::Placed(key))));
        let pending = self.asks.iter().flat_map(|(key, ask)| {
            let last = TaskNumber(ask.end());
            let held = wanted.range(ask.turn().first..last).filter(|(task, _)| ask.holds(**task));
            held.map(move |(task, id)| ((*id).clone(), Whereabouts::Pending(key, *task)))
        });
        placed.chain(pending).collect()
    }

    /// Enters a change in the accounts of an app, its queue and the cluster.
    pub(super) fn book(&mut self, app: AppKey, entry: impl Fn(&mut Account)) {
        if let Some(app) = self.apps.get_mut(&app) {
            entry(&mut app.account);
            entry(&mut self.queues[app.queue.index()].account);
            entry(&mut self.total);
        }
    }
}
