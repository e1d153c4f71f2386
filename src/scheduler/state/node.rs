//! One node, as the scheduler knows it.

use super::backoff::Backoff;
use super::size::Size;
use crate::model::node::NodeId;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::keys::{HostKey, RunKey};

/// What a node announces when it joins.
#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub id: NodeId,
    pub host: Text,
    pub rack: Option<Text>,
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
    Memory { total_mb: i64, smallest_task_mb: i64 },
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

pub struct Node {
    /// Boxed, because placing a task never reads it.
    pub spec: Box<NodeSpec>,
    pub host: HostKey,
    pub capacity: Capacity,
    pub presence: Presence,
    pub service: Service,
    /// Why an operator took it out of service.
    pub reason: Option<Text>,
    pub backoff: Backoff,
    pub used: Size,
    pub runs: Vec<RunKey>,
    pub placements: u64,
    /// Of tasks that preferred its host.
    pub local_placements: u64,
}

impl Node {
    pub(super) fn new(spec: NodeSpec, host: HostKey, capacity: Capacity) -> Self {
        Self {
            spec: Box::new(spec),
            host,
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
        let fits = match self.capacity {
            Capacity::Slots(slots) => self.runs.len() < slots as usize,
            Capacity::Unlimited => true,
            Capacity::Memory { total_mb, smallest_task_mb } => {
                task.memory_mb.max(smallest_task_mb) <= total_mb - self.used.memory_mb
            }
        };
        fits && self.is_in_service() && self.backoff.pause.is_none()
    }
}
