//! One node, as the scheduler knows it.

use super::ask::Request;
use super::backoff::Backoff;
use super::size::Size;
use crate::model::app::AskPriority;
use crate::model::node::NodeId;
use crate::model::resources::Partition;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::keys::{AppKey, HostKey, PartitionKey, RackKey, RunKey};

/// What a node announces when it joins.
#[derive(Clone, Debug, Default)]
pub struct NodeSpec {
    pub id: NodeId,
    pub host: Text,
    pub rack: Option<Text>,
    pub partition: Partition,
    pub size: Size,
    pub executors: u32,
    /// Tasks that it can hold beyond its executors.
    pub wait_queue: u32,
}

/// What fills a node. The policy decides, and the engine enforces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capacity {
    Slots(u32),
    Unlimited,
    Memory {
        smallest_task_mb: i64,
    },
    /// Every resource counts, and so may the number of tasks.
    Everything {
        smallest_task_mb: i64,
        smallest_task_vcores: i32,
        slots: Option<u32>,
    },
}

impl Capacity {
    pub fn everything_from(smallest_task: Size) -> Self {
        let smallest_task_mb = smallest_task.memory_mb;
        let smallest_task_vcores = smallest_task.vcores as i32;
        Self::Everything { smallest_task_mb, smallest_task_vcores, slots: None }
    }

    /// Whether `task` can join `tasks` others where `free` is left.
    pub fn admits(self, task: Size, free: Size, tasks: usize) -> bool {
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

/// A node's promise to take nothing else until one task of an app fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reservation {
    pub app: AppKey,
    pub priority: AskPriority,
    pub size: Size,
    pub since: Time,
}

impl Reservation {
    pub fn is_for(&self, request: &Request) -> bool {
        (self.app, self.priority, self.size) == (request.app, request.priority, request.size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Live,
    Lost,
}

/// What an operator has made of a node. Nothing else changes it, not even rejoining.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Enabled,
    Disabled,
    Draining { deadline: Time },
}

/// What a placement reads comes first, so that it touches few lines of the cache.
#[repr(C, align(64))]
pub struct Node {
    pub size: Size,
    pub used: Size,
    pub runs: Vec<RunKey>,
    pub capacity: Capacity,
    pub reservation: Option<Box<Reservation>>,
    pub placements: u64,
    pub host: HostKey,
    pub partition: PartitionKey,
    /// Its tasks that run only until their place is needed.
    pub killable: u32,
    pub presence: Presence,
    pub service: Service,
    pub backoff: Backoff,
    pub rack: RackKey,
    /// Of tasks that preferred its host.
    pub local_placements: u64,
    /// Its last heartbeat, while the next is overdue.
    pub silent_since: Option<Time>,
    /// Why an operator took it out of service.
    pub reason: Option<Text>,
    pub spec: Box<NodeSpec>,
}

impl Node {
    pub(super) fn new(spec: NodeSpec, host: HostKey, capacity: Capacity) -> Self {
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
            service: Service::Enabled,
            reason: None,
            backoff: Backoff::default(),
            used: Size::default(),
            runs: Vec::new(),
            placements: 0,
            local_placements: 0,
        }
    }

    /// It takes tasks, or will again with no one's help.
    pub fn is_in_service(&self) -> bool {
        self.presence == Presence::Live && self.service == Service::Enabled
    }

    /// Whether it would take the smallest task now.
    pub fn is_open(&self) -> bool {
        self.accepts(Size::default())
    }

    pub fn accepts(&self, task: Size) -> bool {
        self.capacity.admits(task, self.free(), self.runs.len()) && self.is_in_service() && self.backoff.pause.is_none()
    }

    /// Whether `task` would fit if the node were empty.
    pub fn could_hold(&self, task: Size) -> bool {
        self.capacity.admits(task, self.size, 0)
    }

    /// How many tasks of one size it has room for.
    pub fn places_for(&self, task: Size) -> u64 {
        let (counted, slots) = match self.capacity {
            Capacity::Slots(slots) => (0, Some(slots)),
            Capacity::Unlimited => (0, None),
            Capacity::Memory { .. } => (1, None),
            Capacity::Everything { slots, .. } => (usize::MAX, slots),
        };
        let amounts = self.free().amounts().into_iter().zip(task.amounts()).take(counted);
        let by_size = amounts.filter_map(|(free, needed)| free.max(0).checked_div(needed));
        let by_slots = slots.map(|slots| (i64::from(slots) - self.runs.len() as i64).max(0));
        by_size.chain(by_slots).min().unwrap_or(i64::MAX) as u64
    }

    pub fn free(&self) -> Size {
        self.size - self.used
    }

    /// Whether its heartbeat can matter to a policy that passes over full nodes.
    pub fn is_worth_offering(&self) -> bool {
        self.is_open() || (self.is_in_service() && (self.reservation.is_some() || self.killable > 0))
    }

    /// What queues can count on: out of service, no more than it still runs.
    pub(super) fn contribution(&self) -> Size {
        if self.is_in_service() { self.size } else { self.used }
    }
}
