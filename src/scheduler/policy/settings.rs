//! The choice of a policy, with what it is told.

use super::capacity::Capacity;
use super::fair::Fair;
use super::fifo::Fifo;
use super::priority::Priority;
use super::{Policy, capacity, fair, fifo, priority};
use crate::model::queue::{QueueKind, QueuePath};
use crate::model::resources::Partition;
use crate::scheduler::admission::Admission;
use crate::scheduler::random::Random;
use crate::scheduler::state::size::Size;

#[derive(Clone, Debug)]
pub enum Settings {
    Priority(priority::Settings),
    Fifo(fifo::Settings),
    Capacity(Box<capacity::config::Config>),
    Fair(Box<fair::config::Config>),
}

impl Settings {
    pub fn build(&self, seed: u64) -> Box<dyn Policy> {
        match self {
            Self::Priority(settings) => Box::new(Priority::new(*settings, Random::new(seed, 0))),
            Self::Fifo(settings) => Box::new(Fifo::new(*settings)),
            Self::Capacity(config) => Box::new(Capacity::new((**config).clone())),
            Self::Fair(config) => Box::new(Fair::new((**config).clone())),
        }
    }

    /// The leaf of an app that names `queue`, under a policy with no tree of its own.
    pub fn flat_leaf(&self, queue: &str) -> Option<QueuePath> {
        match self {
            Self::Priority(_) => Some(Admission::to_leaf(queue).queue),
            Self::Fifo(_) => Some(Admission::to_leaf("default").queue),
            Self::Capacity(_) | Self::Fair(_) => None,
        }
    }

    /// The leaves of its tree that can run an unlabelled app on `cluster`, each with its largest task.
    pub fn open_leaves(&self, cluster: Size) -> Vec<(QueuePath, Size)> {
        match self {
            Self::Priority(_) | Self::Fifo(_) => Vec::new(),
            Self::Capacity(config) => {
                let queues = config.queues.iter().zip(config.entitlements(&Partition::default(), cluster));
                let open = queues.filter(|(queue, due)| {
                    queue.is_leaf()
                        && due.share > 0.0
                        && queue.state == capacity::config::State::Running
                        && queue.default_label.is_default()
                });
                open.map(|(queue, _)| (queue.path.clone(), queue.max_allocation)).collect()
            }
            Self::Fair(config) => {
                let open = config
                    .queues
                    .iter()
                    .filter(|queue| queue.kind == QueueKind::Leaf && queue.max_running_apps != Some(0));
                open.map(|queue| (queue.path.clone(), queue.max_allocation)).collect()
            }
        }
    }

    /// Set if the driver is to sweep the nodes, and commit apart from proposing.
    pub fn asynchrony(&self) -> Option<capacity::config::Asynchrony> {
        match self {
            Self::Capacity(config) => config.asynchrony,
            _ => None,
        }
    }
}
