//! Everything that the scheduler knows about its cluster. Policies and drivers can read it, but not change it.

mod apps;
pub mod ask;
pub mod backoff;
pub mod bitset;
pub mod node;
pub mod nodes;
pub mod resource_size;
pub mod task_run;
pub mod usage;

use std::collections::{BTreeMap, BTreeSet};

use slotmap::SlotMap;

use self::apps::Apps;
pub use self::apps::SchedulerApp;
use self::ask::PendingAsk;
use self::nodes::NodeRegistry;
use self::resource_size::ResourceSize;
use self::task_run::{RunPhase, TaskPreemption, TaskRun};
use self::usage::UsageAccount;
use super::ids::{AppKey, AskKey, LeafKey, NodeKey, RunKey, TaskNumber};
use crate::model::app::AskPriority;
use crate::model::queue::QueuePath;
use crate::model::resources::Resources;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::time::Time;

/// The nodes, queues, apps and tasks of the cluster at one instant.
#[derive(Default)]
pub struct SchedulerState {
    pub now: Time,
    pub nodes: NodeRegistry,
    /// The leaf queues, indexed by [`LeafKey`].
    pub queues: Vec<SchedulerQueue>,
    pub leaves_by_path: BTreeMap<QueuePath, LeafKey>,
    pub apps: Apps,
    /// The pending tasks.
    pub asks: SlotMap<AskKey, PendingAsk>,
    /// The placed tasks.
    pub runs: SlotMap<RunKey, TaskRun>,
    /// The preemptions that are under way, by victim.
    pub preemptions: BTreeMap<RunKey, TaskPreemption>,
    /// The number of pending tasks at each priority. An entry is removed as soon as it reaches zero.
    pub levels: BTreeMap<AskPriority, u64>,
    /// The nodes that each app has reserved.
    pub reservations: BTreeSet<(AppKey, NodeKey)>,
    /// The account of the whole cluster.
    pub total: UsageAccount,
    /// The names of the resources in [`ResourceSize::extras`].
    pub extras: Vec<Text>,
    /// The ids of the few tasks that were named by their submitter.
    pub names: BTreeMap<TaskNumber, TaskId>,
}

/// A leaf queue, and the totals of the apps in it.
pub struct SchedulerQueue {
    pub path: QueuePath,
    pub account: UsageAccount,
}

/// Where in the state to find a task that has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskLocation {
    Pending(AskKey, TaskNumber),
    Placed(RunKey),
}

impl SchedulerState {
    pub fn queue(&self, key: LeafKey) -> &SchedulerQueue {
        &self.queues[key.index()]
    }

    /// Converts a size to the model's type, which names the extra resources.
    pub fn resources(&self, size: ResourceSize) -> Resources {
        let extras = self.extras.iter().cloned().zip(size.extras.map(i64::from));
        Resources { extras: extras.filter(|(_, amount)| *amount != 0).collect(), ..size.into() }
    }

    /// The nodes that an app has reserved.
    pub fn reserved_by(&self, app: AppKey) -> impl Iterator<Item = NodeKey> {
        let from = self.reservations.range((app, NodeKey::default())..);
        from.take_while(move |(holder, _)| *holder == app).map(|(_, node)| *node)
    }

    /// The killable tasks that must stop for a task of `size` to fit on a node. Returns `None` if stopping all of them
    /// would not be enough.
    pub fn killable_for(&self, key: NodeKey, size: ResourceSize) -> Option<Vec<RunKey>> {
        let node = &self.nodes[key];
        let mut free = node.free();
        let mut victims = Vec::new();
        for &victim in node.runs.iter().filter(|run| self.runs[**run].phase == RunPhase::Killable) {
            free += self.runs[victim].request.size;
            victims.push(victim);
            if node.capacity.admits(size, free, node.runs.len() - victims.len()) {
                return Some(victims);
            }
        }
        None
    }

    pub fn placed_tasks_of(&self, apps: &BTreeSet<AppKey>) -> impl Iterator<Item = TaskLocation> {
        let runs = self.runs.iter().filter(|(_, run)| apps.contains(&run.request.app));
        let placed: u64 = apps.iter().filter_map(|app| self.apps.get(app)).map(|app| app.account.running).sum();
        runs.take(placed as usize).map(|(key, _)| TaskLocation::Placed(key))
    }

    pub fn pending_tasks_of(&self, apps: &BTreeSet<AppKey>) -> impl Iterator<Item = TaskLocation> {
        let asks = apps.iter().filter_map(|app| self.apps.get(app)).flat_map(|app| app.asks.values());
        asks.flat_map(|&ask| self.asks[ask].pending_tasks().map(move |task| TaskLocation::Pending(ask, task.number)))
    }

    pub fn task_id(&self, task: TaskNumber) -> TaskId {
        self.names.get(&task).cloned().unwrap_or_else(|| format!("task-{:06}", task.0).into())
    }

    /// Finds the tasks with these ids that have not ended. This reads every placed task and every ask, so use it only
    /// for an operator's commands.
    pub fn locate(&self, ids: &[TaskId]) -> BTreeMap<TaskId, TaskLocation> {
        let number = |id: &TaskId| {
            let named = self.names.iter().find(|(_, name)| *name == id).map(|(number, _)| *number);
            named.or_else(|| id.raw().strip_prefix("task-")?.parse().ok().map(TaskNumber))
        };
        let wanted: BTreeMap<_, _> = ids.iter().filter_map(|id| Some((number(id)?, id))).collect();
        let placed = self
            .runs
            .iter()
            .filter_map(|(key, run)| Some(((*wanted.get(&run.number)?).clone(), TaskLocation::Placed(key))));
        let pending = self.asks.iter().flat_map(|(key, ask)| {
            let held = wanted.range(ask.order().first..ask.order().end).filter(|(task, _)| ask.holds(**task));
            held.map(move |(task, id)| ((*id).clone(), TaskLocation::Pending(key, *task)))
        });
        placed.chain(pending).collect()
    }

    /// Applies the same change to the accounts of an app, of its queue and of the cluster.
    pub(super) fn update_accounts(&mut self, app: AppKey, change: impl Fn(&mut UsageAccount)) {
        if let Some(app) = self.apps.get_mut(&app) {
            change(&mut app.account);
            change(&mut self.queues[app.queue.index()].account);
            change(&mut self.total);
        }
    }
}
