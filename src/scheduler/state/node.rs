//! One node, as the scheduler knows it.

use super::ask::TaskRequest;
use super::backoff::Backoff;
use super::resource_size::ResourceSize;
use crate::model::app::AskPriority;
use crate::model::node::NodeId;
use crate::model::resources::Partition;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::ids::{AppKey, HostKey, PartitionKey, RackKey, RunKey};

/// What a node announces when it joins.
#[derive(Clone, Debug, Default)]
pub struct NodeSpec {
    pub id: NodeId,
    pub host: Text,
    pub rack: Option<Text>,
    pub partition: Partition,
    pub size: ResourceSize,
    pub executors: u32,
    /// How many tasks the node can hold in addition to those on its executors.
    pub wait_queue: u32,
}

/// The rule that says when a node is full. The policy chooses the rule, and the engine enforces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeCapacity {
    /// The node holds this many tasks, whatever their sizes.
    Slots(u32),
    Unlimited,
    /// Only memory counts. The node is full when less than the smallest task is free.
    Memory {
        smallest_task_mb: i64,
    },
    /// Every resource counts, and so does the number of tasks if `slots` is set.
    Everything {
        smallest_task_mb: i64,
        smallest_task_vcores: i32,
        slots: Option<u32>,
    },
}

impl NodeCapacity {
    /// The rule under which every resource counts, and a node is full when `smallest_task` no longer fits.
    pub fn everything_from(smallest_task: ResourceSize) -> Self {
        let smallest_task_mb = smallest_task.memory_mb;
        let smallest_task_vcores = smallest_task.vcores as i32;
        Self::Everything { smallest_task_mb, smallest_task_vcores, slots: None }
    }

    /// Whether `task` fits on a node that already runs `tasks` tasks and has `free` left.
    pub fn admits(self, task: ResourceSize, free: ResourceSize, tasks: usize) -> bool {
        match self {
            Self::Slots(slots) => tasks < slots as usize,
            Self::Unlimited => true,
            Self::Memory { smallest_task_mb } => task.memory_mb.max(smallest_task_mb) <= free.memory_mb,
            Self::Everything { smallest_task_mb, smallest_task_vcores, slots } => {
                task.fits_in(free)
                    && smallest_task_mb <= free.memory_mb
                    && i64::from(smallest_task_vcores) <= free.vcores
                    && slots.is_none_or(|slots| tasks < slots as usize)
            }
        }
    }
}

/// A hold on a node, which takes no other task until one task of the app fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeReservation {
    pub app: AppKey,
    pub priority: AskPriority,
    pub size: ResourceSize,
    pub since: Time,
    /// The [`serial`](super::task_run::TaskRun::serial) of the task that will fulfil the reservation.
    pub serial: u64,
}

impl NodeReservation {
    /// Whether a task of `request` would fulfil this reservation.
    pub fn is_for(&self, request: &TaskRequest) -> bool {
        (self.app, self.priority, self.size) == (request.app, request.priority, request.size)
    }
}

/// Whether a node is part of the cluster now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Live,
    Lost,
}

/// Whether an operator lets a node take tasks. Only an operator's command and the end of a drain change this state, so
/// it survives when the node joins again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceState {
    Enabled,
    Disabled,
    /// The node takes no new tasks, and those that still run at the deadline are preempted.
    Draining {
        deadline: Time,
    },
}

/// A node, with its tasks and its state.
///
/// The fields that a placement reads come first, so that a placement touches few cache lines.
#[repr(C, align(64))]
pub struct SchedulerNode {
    pub size: ResourceSize,
    pub used: ResourceSize,
    pub runs: Vec<RunKey>,
    pub capacity: NodeCapacity,
    pub reservation: Option<Box<NodeReservation>>,
    /// How many tasks have ever been placed on the node.
    pub placements: u64,
    pub host: HostKey,
    pub partition: PartitionKey,
    /// How many of the node's tasks run only until their resources are needed.
    pub killable: u32,
    pub presence: Presence,
    pub service: ServiceState,
    pub backoff: Backoff,
    pub rack: RackKey,
    /// How many of the placements were of tasks that preferred this node's host.
    pub local_placements: u64,
    /// The time of the node's last heartbeat, while the next one is overdue.
    pub silent_since: Option<Time>,
    /// Why an operator took the node out of service.
    pub reason: Option<Text>,
    pub spec: Box<NodeSpec>,
}

impl SchedulerNode {
    pub(super) fn new(spec: NodeSpec, host: HostKey, capacity: NodeCapacity) -> Self {
        Self {
            size: spec.size,
            spec: Box::new(spec),
            host,
            rack: RackKey::default(),
            partition: PartitionKey::default(),
            reservation: None,
            killable: 0,
            silent_since: None,
            capacity,
            presence: Presence::Lost,
            service: ServiceState::Enabled,
            reason: None,
            backoff: Backoff::default(),
            used: ResourceSize::default(),
            runs: Vec::new(),
            placements: 0,
            local_placements: 0,
        }
    }

    /// Whether the node is live and enabled. Such a node may be full or backing off, but will take tasks again without
    /// an operator's help.
    pub fn is_in_service(&self) -> bool {
        self.presence == Presence::Live && self.service == ServiceState::Enabled
    }

    /// Whether the node would take the smallest task now.
    pub fn is_open(&self) -> bool {
        self.accepts(ResourceSize::default())
    }

    /// Whether the node would take a task of this size now.
    pub fn accepts(&self, task: ResourceSize) -> bool {
        self.capacity.admits(task, self.free(), self.runs.len()) && self.is_in_service() && self.backoff.pause.is_none()
    }

    /// Whether `task` would fit if the node were empty.
    pub fn could_hold(&self, task: ResourceSize) -> bool {
        self.capacity.admits(task, self.size, 0)
    }

    /// How many more tasks of one size the node has room for.
    pub fn places_for(&self, task: ResourceSize) -> u64 {
        let (resources_counted, slots) = match self.capacity {
            NodeCapacity::Slots(slots) => (0, Some(slots)),
            NodeCapacity::Unlimited => (0, None),
            NodeCapacity::Memory { .. } => (1, None),
            NodeCapacity::Everything { slots, .. } => (usize::MAX, slots),
        };
        let amounts = self.free().amounts().into_iter().zip(task.amounts()).take(resources_counted);
        let by_size = amounts.filter_map(|(free, needed)| free.max(0).checked_div(needed));
        let by_slots = slots.map(|slots| (i64::from(slots) - self.runs.len() as i64).max(0));
        by_size.chain(by_slots).min().unwrap_or(i64::MAX) as u64
    }

    pub fn free(&self) -> ResourceSize {
        self.size - self.used
    }

    /// Whether the node's heartbeat can matter to a policy that skips full nodes.
    pub fn is_worth_offering(&self) -> bool {
        self.is_open() || (self.is_in_service() && (self.reservation.is_some() || self.killable > 0))
    }

    /// What the node adds to the size of its partition. A node that is out of service adds only what its tasks still
    /// use.
    pub(super) fn contribution(&self) -> ResourceSize {
        if self.is_in_service() { self.size } else { self.used }
    }
}
