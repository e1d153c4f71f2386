//! What a real cluster's scheduler will preempt after a change, worked out from a reading of it.
//!
//! An [`Occupancy`] is made from the reading and changed as the action would change the cluster.
//! A policy's module then plays preemption on it.

pub mod capacity;
pub mod fair;
pub mod shares;

use std::collections::{BTreeMap, BTreeSet};

use super::state::size::Size;
use crate::model::app::{App, AppId, AppState, Ask, AskPriority};
use crate::model::cause::Cause;
use crate::model::node::NodeId;
use crate::model::queue::{Queue, QueueKind, QueuePath};
use crate::model::resources::{Partition, Resources};
use crate::model::task::{Role, Task, TaskId};

/// An app whose tasks are not listed is taken to have no more than this many.
const MOST_ESTIMATED_TASKS: i64 = 100_000;
/// No cluster is near this size, and sums of figures below it cannot overflow.
const LARGEST_FIGURE: i64 = 1 << 40;

/// Who holds what, and who wants more.
#[derive(Clone)]
pub struct Occupancy {
    /// Each parent before its children.
    pub queues: Vec<Queue>,
    holders: Vec<Holder>,
}

/// An app and what it holds.
#[derive(Clone)]
struct Holder {
    app: App,
    /// False for a stand-in for the apps of one queue that the cluster does not show.
    is_visible: bool,
    /// Last is what its queue would give up first.
    allocations: Vec<Allocation>,
    reserved: Size,
}

/// The room that one task holds.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// `None` where the app's tasks were not listed, so that this one is an estimate.
    pub task: Option<TaskId>,
    partition: Partition,
    pub size: Size,
    pub role: Role,
    priority: AskPriority,
}

/// Who gets the room of a task that ends. It is a race between its own app's next ask and whatever waits already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FreedRoom {
    LeftFree,
    TakenByOthers,
}

/// Whose loss it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loser {
    App(AppId),
    /// Apps of this queue that the cluster does not show.
    Hidden(QueuePath),
}

impl Loser {
    pub fn app(&self) -> Option<&AppId> {
        match self {
            Self::App(id) => Some(id),
            Self::Hidden(_) => None,
        }
    }
}

/// The tasks that preemption takes from each app.
pub type Losses = BTreeMap<Loser, Vec<Allocation>>;

fn size_of(resources: Option<&Resources>) -> Size {
    let bounded = |figure: i64| figure.clamp(0, LARGEST_FIGURE);
    resources.map_or(Size::ZERO, |of| Size::new(bounded(of.memory_mb), bounded(of.vcores)))
}

impl Occupancy {
    /// `apps` name their queues by full paths. Those that `tasks` leaves out are taken to hold tasks of one size.
    pub fn new(
        queues: Vec<Queue>,
        apps: &[App],
        tasks: &BTreeMap<AppId, Vec<Task>>,
        partitions: &BTreeMap<NodeId, Partition>,
    ) -> Self {
        let holder = |app: &App| Holder {
            app: app.clone(),
            is_visible: true,
            allocations: tasks.get(&app.id).map_or_else(|| estimated(app), |tasks| listed(tasks, partitions)),
            reserved: size_of(app.reserved.as_ref()),
        };
        let mut holders: Vec<_> = apps.iter().filter(|app| app.used.is_some()).map(holder).collect();
        let leaves = queues.iter().filter(|queue| queue.kind == QueueKind::Leaf);
        let hidden: Vec<_> = leaves.filter_map(|leaf| hidden_in(leaf, &holders)).collect();
        holders.extend(hidden);
        Self { queues, holders }
    }

    /// Takes `lost` away from a partition. The tasks that held it run on, and still count as used.
    pub fn shrink(&mut self, partition: &Partition, lost: &Resources) {
        shares::shrink(&mut self.queues, partition, lost);
    }

    /// Ends `tasks`. Their apps ask for them again.
    pub fn end(&mut self, tasks: &BTreeSet<&TaskId>, freed: FreedRoom) {
        let ends = |allocation: &mut Allocation| allocation.task.as_ref().is_some_and(|id| tasks.contains(id));
        let mut ended = Vec::new();
        for (position, holder) in self.holders.iter_mut().enumerate() {
            ended.extend(holder.allocations.extract_if(.., ends).map(|allocation| (position, allocation)));
        }
        for (holder, allocation) in &ended {
            self.charge(&self.holders[*holder].app.queue.clone(), &allocation.partition, Size::ZERO - allocation.size);
        }
        if freed == FreedRoom::TakenByOthers {
            let mut room_mb: i64 = ended.iter().map(|(_, allocation)| allocation.size.memory_mb).sum();
            while let Some(placed_mb) = self.place_one(room_mb) {
                room_mb -= placed_mb;
            }
        }
        for (holder, allocation) in &ended {
            self.ask_again(*holder, allocation);
        }
    }

    /// Gives up to `room_mb` to the first waiting app of the least served queue that may have it. Returns what that took.
    fn place_one(&mut self, room_mb: i64) -> Option<i64> {
        let has_room = |queue: &Queue, size: Size| {
            (size_of(queue.used.as_ref()) + size).memory_mb <= size_of(queue.max.as_ref()).memory_mb
        };
        let offer = |(position, holder): (usize, &Holder)| {
            let (number, ask) = holder.app.asks.iter().flatten().enumerate().find(|(_, ask)| ask.count > 0)?;
            let size = size_of(ask.size.as_ref());
            let lineage = || {
                self.queues
                    .iter()
                    .filter(|queue| queue.partition == ask.partition && queue.path.contains(&holder.app.queue))
            };
            let leaf = lineage().next_back()?;
            let served =
                size_of(leaf.used.as_ref()).memory_mb * 1000 / size_of(leaf.guaranteed.as_ref()).memory_mb.max(1);
            let fits = (1..=room_mb).contains(&size.memory_mb) && lineage().all(|queue| has_room(queue, size));
            (fits && holder.pending(&ask.partition) != Size::ZERO)
                .then(|| (served, holder.app.id.clone(), position, number))
        };
        let (_, _, position, number) = self.holders.iter().enumerate().filter_map(offer).min()?;
        let holder = &mut self.holders[position];
        let ask = holder.app.asks.as_mut()?.get_mut(number)?;
        ask.count -= 1;
        let allocation = unlisted(ask.partition.clone(), size_of(ask.size.as_ref()), Role::Worker);
        holder.allocations.push(allocation.clone());
        self.charge(&self.holders[position].app.queue.clone(), &allocation.partition, allocation.size);
        Some(allocation.size.memory_mb)
    }

    /// Whether work waits in a queue that holds less than its guarantee.
    pub fn has_starved_queue(&self) -> bool {
        let is_under =
            |leaf: &&Queue| size_of(leaf.used.as_ref()).memory_mb < size_of(leaf.guaranteed.as_ref()).memory_mb;
        let has_pending = |leaf: &Queue| {
            self.holders
                .iter()
                .any(|holder| holder.app.queue == leaf.path && holder.pending(&leaf.partition) != Size::ZERO)
        };
        self.queues.iter().filter(is_under).any(has_pending)
    }

    pub fn move_app(&mut self, id: &AppId, to: &QueuePath) {
        let Some(holder) = self.holders.iter_mut().find(|holder| holder.app.id == *id) else { return };
        let from = std::mem::replace(&mut holder.app.queue, to.clone());
        for allocation in holder.allocations.clone() {
            self.charge(&from, &allocation.partition, Size::ZERO - allocation.size);
            self.charge(to, &allocation.partition, allocation.size);
        }
    }

    /// Books the end of a task that has been taken from `holder`.
    fn release(&mut self, holder: usize, allocation: &Allocation) {
        self.charge(&self.holders[holder].app.queue.clone(), &allocation.partition, Size::ZERO - allocation.size);
        self.ask_again(holder, allocation);
    }

    fn ask_again(&mut self, holder: usize, allocation: &Allocation) {
        let app = &mut self.holders[holder].app;
        // A queue that has no share of a partition was only borrowing an idle node of it.
        let has_share = |queue: &Queue| {
            queue.path == app.queue
                && queue.partition == allocation.partition
                && size_of(queue.guaranteed.as_ref()) != Size::ZERO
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

    fn charge(&mut self, leaf: &QueuePath, partition: &Partition, size: Size) {
        for queue in self.queues.iter_mut().filter(|queue| queue.partition == *partition && queue.path.contains(leaf)) {
            queue.used = Some((size_of(queue.used.as_ref()) + size).most(Size::ZERO).into());
        }
    }
}

impl Holder {
    fn loser(&self) -> Loser {
        if self.is_visible { Loser::App(self.app.id.clone()) } else { Loser::Hidden(self.app.queue.clone()) }
    }

    fn used(&self) -> Size {
        self.allocations.iter().map(|allocation| allocation.size).sum()
    }

    /// What it asks of `partition`. An app that a limit keeps from starting causes no preemption.
    fn pending(&self, partition: &Partition) -> Size {
        let is_held_back =
            matches!(self.app.held_by, Some(Cause::QueueAmLimit | Cause::UserAmLimit | Cause::MaxRunningApps));
        if is_held_back || self.app.state == AppState::Submitted {
            return Size::ZERO;
        }
        let total = |ask: &Ask| {
            size_of(ask.size.as_ref()).map(|amount| amount.saturating_mul(ask.count).clamp(0, LARGEST_FIGURE))
        };
        self.app.asks.iter().flatten().filter(|ask| ask.partition == *partition).map(total).sum()
    }
}

/// In the reverse of the order in which Capacity takes them: the least urgent and newest go first, and the master last.
fn listed(tasks: &[Task], partitions: &BTreeMap<NodeId, Partition>) -> Vec<Allocation> {
    let allocation = |task: &Task| Allocation {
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

fn estimated(app: &App) -> Vec<Allocation> {
    let count = app.running_tasks.unwrap_or(1).clamp(0, MOST_ESTIMATED_TASKS);
    let each = size_of(app.used.as_ref()).map(|amount| amount / count.max(1));
    let role = |number: i64| if number == 0 { Role::Master } else { Role::Worker };
    (0..count).map(|number| unlisted(Partition::default(), each, role(number))).collect()
}

fn unlisted(partition: Partition, size: Size, role: Role) -> Allocation {
    Allocation { task: None, partition, size, role, priority: AskPriority::default() }
}

/// A stand-in for the apps that `leaf` counts and the caller may not see, with what they hold and want in tasks of 1 GiB.
fn hidden_in(leaf: &Queue, holders: &[Holder]) -> Option<Holder> {
    let visible: Vec<_> = holders.iter().filter(|holder| holder.app.queue == leaf.path).collect();
    leaf.apps.filter(|apps| *apps > visible.len() as i64)?;
    let each = Size::new(1024, 1);
    let allocations = visible.iter().flat_map(|holder| &holder.allocations);
    let seen: Size = allocations.filter(|held| held.partition == leaf.partition).map(|held| held.size).sum();
    let unseen = size_of(leaf.used.as_ref()) - size_of(leaf.reserved.as_ref()) - seen;
    let count = (unseen.memory_mb / each.memory_mb).clamp(0, MOST_ESTIMATED_TASKS);
    let seen_pending = visible.iter().filter_map(|holder| holder.app.pending_tasks()).fold(0, i64::saturating_add);
    let pending = leaf.pending_tasks.unwrap_or(0).saturating_sub(seen_pending).max(0);
    let ask = Ask { count: pending, size: Some(each.into()), partition: leaf.partition.clone(), ..Ask::default() };
    Some(Holder {
        app: App { queue: leaf.path.clone(), state: AppState::Running, asks: Some(vec![ask]), ..App::default() },
        is_visible: false,
        allocations: (0..count).map(|_| unlisted(leaf.partition.clone(), each, Role::Worker)).collect(),
        reserved: Size::ZERO,
    })
}

#[cfg(test)]
mod tests;
