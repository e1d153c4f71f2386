//! Predicts what a real cluster's scheduler will preempt after an action, from a snapshot of that cluster.
//!
//! An [`Occupancy`] is built from the snapshot, and is then changed as the action would change the cluster. The
//! [`capacity`] or [`fair`] module then simulates that scheduler's preemption on it.

pub mod capacity;
pub mod fair;
pub mod shares;

use std::collections::{BTreeMap, BTreeSet};

use super::state::resource_size::ResourceSize;
use crate::model::app::{App, AppId, AppState, Ask, AskPriority};
use crate::model::cause::Cause;
use crate::model::node::NodeId;
use crate::model::queue::{Queue, QueueKind, QueuePath};
use crate::model::resources::{Partition, Resources};
use crate::model::task::{Role, Task, TaskId};

/// The most tasks that are assumed for an app whose tasks are not listed.
const MAX_ESTIMATED_TASKS: i64 = 100_000;
/// Amounts from the cluster are clamped to this, so that their sums cannot overflow. No real cluster comes near it.
const MAX_AMOUNT: i64 = 1 << 40;

/// A copy of a cluster's queues and apps, with what each app holds and what more it asks for.
#[derive(Clone)]
pub struct Occupancy {
    /// The queues, with each parent before its children.
    pub queues: Vec<Queue>,
    apps: Vec<ForecastApp>,
}

/// An app, with the tasks and reservations that it holds.
#[derive(Clone)]
struct ForecastApp {
    app: App,
    /// False if this is a placeholder for all the apps of one queue that the cluster does not show to the caller.
    is_visible: bool,
    /// The app's tasks. The last one is the first that its queue would give up.
    allocations: Vec<ForecastTask>,
    reserved: ResourceSize,
}

/// One running task, and the resources that it holds.
#[derive(Clone, Debug)]
pub struct ForecastTask {
    /// `None` if the app's tasks were not listed, so that this task is an estimate.
    pub task: Option<TaskId>,
    partition: Partition,
    pub size: ResourceSize,
    pub role: Role,
    priority: AskPriority,
}

/// Who gets the resources of a task that ends. On a real cluster, this is a race between the next ask of the task's own
/// app and the work that is already waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FreedRoom {
    /// The resources stay free until the task's app asks for them again.
    LeftFree,
    /// Work that was already waiting takes the resources first.
    TakenByOthers,
}

/// The app that a preempted task belongs to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PreemptedApp {
    App(AppId),
    /// Apps of this queue that the cluster does not show.
    Hidden(QueuePath),
}

impl PreemptedApp {
    pub fn app(&self) -> Option<&AppId> {
        match self {
            Self::App(id) => Some(id),
            Self::Hidden(_) => None,
        }
    }
}

/// The tasks that preemption takes, by the app that loses them.
pub type PreemptedTasks = BTreeMap<PreemptedApp, Vec<ForecastTask>>;

/// Converts resources that the cluster reported. Unknown ones count as zero, and the rest are clamped to a safe range.
fn size_of(resources: Option<&Resources>) -> ResourceSize {
    let bounded = |figure: i64| figure.clamp(0, MAX_AMOUNT);
    resources.map_or(ResourceSize::ZERO, |known| ResourceSize::new(bounded(known.memory_mb), bounded(known.vcores)))
}

impl Occupancy {
    /// Builds the copy. `apps` must name their queues by full paths. If `tasks` has no entry for an app, all the tasks
    /// of that app are assumed to be of one size.
    pub fn new(
        queues: Vec<Queue>,
        apps: &[App],
        tasks: &BTreeMap<AppId, Vec<Task>>,
        partitions: &BTreeMap<NodeId, Partition>,
    ) -> Self {
        let with_tasks = |app: &App| ForecastApp {
            app: app.clone(),
            is_visible: true,
            allocations: tasks
                .get(&app.id)
                .map_or_else(|| estimated_tasks(app), |tasks| listed_tasks(tasks, partitions)),
            reserved: size_of(app.reserved.as_ref()),
        };
        let mut all: Vec<_> = apps.iter().filter(|app| app.used.is_some()).map(with_tasks).collect();
        let leaves = queues.iter().filter(|queue| queue.kind == QueueKind::Leaf);
        let hidden: Vec<_> = leaves.filter_map(|leaf| hidden_apps_in(leaf, &all)).collect();
        all.extend(hidden);
        Self { queues, apps: all }
    }

    /// Takes `lost` away from the size of a partition. The tasks that held those resources run on, and still count as
    /// used.
    pub fn shrink(&mut self, partition: &Partition, lost: &Resources) {
        shares::shrink(&mut self.queues, partition, lost);
    }

    /// Ends `tasks`, and makes their apps ask for them again.
    pub fn end(&mut self, tasks: &BTreeSet<&TaskId>, freed: FreedRoom) {
        let ends = |allocation: &mut ForecastTask| allocation.task.as_ref().is_some_and(|id| tasks.contains(id));
        let mut ended = Vec::new();
        for (position, entry) in self.apps.iter_mut().enumerate() {
            ended.extend(entry.allocations.extract_if(.., ends).map(|allocation| (position, allocation)));
        }
        for (position, allocation) in &ended {
            self.charge(
                &self.apps[*position].app.queue.clone(),
                &allocation.partition,
                ResourceSize::ZERO - allocation.size,
            );
        }
        if freed == FreedRoom::TakenByOthers {
            let mut room_mb: i64 = ended.iter().map(|(_, allocation)| allocation.size.memory_mb).sum();
            while let Some(placed_mb) = self.place_one(room_mb) {
                room_mb -= placed_mb;
            }
        }
        for (position, allocation) in &ended {
            self.ask_again(*position, allocation);
        }
    }

    /// Places one task of at most `room_mb`, and returns the memory that it took. The task is that of the first waiting
    /// app, in the queue that uses the least of its guarantee and has room below its maximum.
    fn place_one(&mut self, room_mb: i64) -> Option<i64> {
        let has_room = |queue: &Queue, size: ResourceSize| {
            (size_of(queue.used.as_ref()) + size).memory_mb <= size_of(queue.max.as_ref()).memory_mb
        };
        let candidate = |(position, entry): (usize, &ForecastApp)| {
            let (number, ask) = entry.app.asks.iter().flatten().enumerate().find(|(_, ask)| ask.count > 0)?;
            let size = size_of(ask.size.as_ref());
            let queues_above = || {
                self.queues
                    .iter()
                    .filter(|queue| queue.partition == ask.partition && queue.path.contains(&entry.app.queue))
            };
            let leaf = queues_above().next_back()?;
            let used_per_mille =
                size_of(leaf.used.as_ref()).memory_mb * 1000 / size_of(leaf.guaranteed.as_ref()).memory_mb.max(1);
            let fits = (1..=room_mb).contains(&size.memory_mb) && queues_above().all(|queue| has_room(queue, size));
            (fits && entry.pending(&ask.partition) != ResourceSize::ZERO)
                .then(|| (used_per_mille, entry.app.id.clone(), position, number))
        };
        let (_, _, position, number) = self.apps.iter().enumerate().filter_map(candidate).min()?;
        let entry = &mut self.apps[position];
        let ask = entry.app.asks.as_mut()?.get_mut(number)?;
        ask.count -= 1;
        let allocation = unlisted_task(ask.partition.clone(), size_of(ask.size.as_ref()), Role::Worker);
        entry.allocations.push(allocation.clone());
        self.charge(&self.apps[position].app.queue.clone(), &allocation.partition, allocation.size);
        Some(allocation.size.memory_mb)
    }

    /// Whether work waits in a queue that uses less than its guarantee.
    pub fn has_starved_queue(&self) -> bool {
        let is_under =
            |leaf: &&Queue| size_of(leaf.used.as_ref()).memory_mb < size_of(leaf.guaranteed.as_ref()).memory_mb;
        let has_pending = |leaf: &Queue| {
            self.apps
                .iter()
                .any(|entry| entry.app.queue == leaf.path && entry.pending(&leaf.partition) != ResourceSize::ZERO)
        };
        self.queues.iter().filter(is_under).any(has_pending)
    }

    /// Moves an app, and the usage of its tasks, to another queue.
    pub fn move_app(&mut self, id: &AppId, to: &QueuePath) {
        let Some(entry) = self.apps.iter_mut().find(|entry| entry.app.id == *id) else { return };
        let from = std::mem::replace(&mut entry.app.queue, to.clone());
        for allocation in entry.allocations.clone() {
            self.charge(&from, &allocation.partition, ResourceSize::ZERO - allocation.size);
            self.charge(to, &allocation.partition, allocation.size);
        }
    }

    /// Accounts for a task that has been removed from the app at `position`: its queue uses less, and the app asks for
    /// the task again.
    fn release(&mut self, position: usize, allocation: &ForecastTask) {
        self.charge(
            &self.apps[position].app.queue.clone(),
            &allocation.partition,
            ResourceSize::ZERO - allocation.size,
        );
        self.ask_again(position, allocation);
    }

    /// Adds a pending task like `allocation` to the asks of the app at `position`.
    fn ask_again(&mut self, position: usize, allocation: &ForecastTask) {
        let app = &mut self.apps[position].app;
        // A queue that has no share of a partition was only borrowing an idle node of it.
        let has_share = |queue: &Queue| {
            queue.path == app.queue
                && queue.partition == allocation.partition
                && size_of(queue.guaranteed.as_ref()) != ResourceSize::ZERO
        };
        let partition =
            if self.queues.iter().any(has_share) { allocation.partition.clone() } else { Partition::default() };
        let size = Some(allocation.size.into());
        let asks = app.asks.get_or_insert_default();
        match asks.iter_mut().find(|ask| ask.size == size && ask.partition == partition) {
            Some(ask) => ask.count = ask.count.saturating_add(1),
            None => asks.push(Ask { count: 1, size, partition, ..Ask::default() }),
        }
    }

    /// Adds `size`, which may be negative, to the usage of a leaf and of every queue above it.
    fn charge(&mut self, leaf: &QueuePath, partition: &Partition, size: ResourceSize) {
        for queue in self.queues.iter_mut().filter(|queue| queue.partition == *partition && queue.path.contains(leaf)) {
            queue.used = Some((size_of(queue.used.as_ref()) + size).max_each(ResourceSize::ZERO).into());
        }
    }
}

impl ForecastApp {
    fn preempted_app(&self) -> PreemptedApp {
        if self.is_visible {
            PreemptedApp::App(self.app.id.clone())
        } else {
            PreemptedApp::Hidden(self.app.queue.clone())
        }
    }

    fn used(&self) -> ResourceSize {
        self.allocations.iter().map(|allocation| allocation.size).sum()
    }

    /// What the app asks for in `partition`. It is zero if a limit keeps the app from starting, because such an app
    /// causes no preemption.
    fn pending(&self, partition: &Partition) -> ResourceSize {
        let is_held_back =
            matches!(self.app.held_by, Some(Cause::QueueAmLimit | Cause::UserAmLimit | Cause::MaxRunningApps));
        if is_held_back || self.app.state == AppState::Submitted {
            return ResourceSize::ZERO;
        }
        let total =
            |ask: &Ask| size_of(ask.size.as_ref()).map(|amount| amount.saturating_mul(ask.count).clamp(0, MAX_AMOUNT));
        self.app.asks.iter().flatten().filter(|ask| ask.partition == *partition).map(total).sum()
    }
}

/// Converts an app's listed tasks, and sorts them in the reverse of the order in which the Capacity Scheduler preempts
/// them. That scheduler takes the least urgent and newest tasks first, and the master last.
fn listed_tasks(tasks: &[Task], partitions: &BTreeMap<NodeId, Partition>) -> Vec<ForecastTask> {
    let allocation = |task: &Task| ForecastTask {
        task: Some(task.id.clone()),
        partition: task.node.as_ref().and_then(|node| partitions.get(node)).cloned().unwrap_or_default(),
        size: size_of(task.size.as_ref()),
        role: task.role,
        priority: task.priority.unwrap_or_default(),
    };
    let mut allocations: Vec<_> = tasks.iter().map(allocation).collect();
    allocations
        .sort_by_key(|allocation| (allocation.role != Role::Master, allocation.priority, allocation.task.clone()));
    allocations
}

/// Guesses an app's tasks from its totals: a master and some workers, all of the same size.
fn estimated_tasks(app: &App) -> Vec<ForecastTask> {
    let count = app.running_tasks.unwrap_or(1).clamp(0, MAX_ESTIMATED_TASKS);
    let each = size_of(app.used.as_ref()).map(|amount| amount / count.max(1));
    let role = |number: i64| if number == 0 { Role::Master } else { Role::Worker };
    (0..count).map(|number| unlisted_task(Partition::default(), each, role(number))).collect()
}

fn unlisted_task(partition: Partition, size: ResourceSize, role: Role) -> ForecastTask {
    ForecastTask { task: None, partition, size, role, priority: AskPriority::default() }
}

/// A placeholder for the apps that `leaf` counts but the caller may not see. What they hold and ask for is expressed in
/// tasks of 1 GiB.
fn hidden_apps_in(leaf: &Queue, apps: &[ForecastApp]) -> Option<ForecastApp> {
    let visible: Vec<_> = apps.iter().filter(|entry| entry.app.queue == leaf.path).collect();
    leaf.apps.filter(|count| *count > visible.len() as i64)?;
    let each = ResourceSize::new(1024, 1);
    let allocations = visible.iter().flat_map(|entry| &entry.allocations);
    let seen: ResourceSize = allocations.filter(|held| held.partition == leaf.partition).map(|held| held.size).sum();
    let unseen = size_of(leaf.used.as_ref()) - size_of(leaf.reserved.as_ref()) - seen;
    let count = (unseen.memory_mb / each.memory_mb).clamp(0, MAX_ESTIMATED_TASKS);
    let seen_pending = visible.iter().filter_map(|entry| entry.app.pending_tasks()).fold(0, i64::saturating_add);
    let pending = leaf.pending_tasks.unwrap_or(0).saturating_sub(seen_pending).max(0);
    let ask = Ask { count: pending, size: Some(each.into()), partition: leaf.partition.clone(), ..Ask::default() };
    Some(ForecastApp {
        app: App { queue: leaf.path.clone(), state: AppState::Running, asks: Some(vec![ask]), ..App::default() },
        is_visible: false,
        allocations: (0..count).map(|_| unlisted_task(leaf.partition.clone(), each, Role::Worker)).collect(),
        reserved: ResourceSize::ZERO,
    })
}

#[cfg(test)]
mod tests;
