//! The choice of a policy, together with its configuration.

use super::Policy;
use super::capacity::{self, CapacityPolicy};
use super::fair::{self, FairPolicy};
use super::fifo::{self, FifoPolicy};
use super::priority::{self, PriorityPolicy};
use crate::model::queue::{QueueKind, QueuePath};
use crate::model::resources::Partition;
use crate::scheduler::admission::AdmittedApp;
use crate::scheduler::random::Random;
use crate::scheduler::state::resource_size::ResourceSize;

/// Which policy to run, and how it is configured.
#[derive(Clone, Debug)]
pub enum PolicySettings {
    Priority(priority::PrioritySettings),
    Fifo(fifo::FifoSettings),
    Capacity(Box<capacity::config::CapacityConfig>),
    Fair(Box<fair::config::FairConfig>),
}

impl PolicySettings {
    /// Makes the policy. Only the priority policy uses `seed`, to pick nodes at random.
    pub fn build(&self, seed: u64) -> Box<dyn Policy> {
        match self {
            Self::Priority(settings) => Box::new(PriorityPolicy::new(*settings, Random::new(seed, 0))),
            Self::Fifo(settings) => Box::new(FifoPolicy::new(*settings)),
            Self::Capacity(config) => Box::new(CapacityPolicy::new((**config).clone())),
            Self::Fair(config) => Box::new(FairPolicy::new((**config).clone())),
        }
    }

    /// The leaf that an app goes to if it names `queue`. `None` if the policy has a configured tree of queues.
    pub fn flat_leaf(&self, queue: &str) -> Option<QueuePath> {
        match self {
            Self::Priority(_) => Some(AdmittedApp::to_leaf(queue).queue),
            Self::Fifo(_) => Some(AdmittedApp::to_leaf("default").queue),
            Self::Capacity(_) | Self::Fair(_) => None,
        }
    }

    /// The configured leaves that can run an app without a node label, on a cluster of size `cluster`. Each comes with
    /// the largest task that it allows.
    pub fn open_leaves(&self, cluster: ResourceSize) -> Vec<(QueuePath, ResourceSize)> {
        match self {
            Self::Priority(_) | Self::Fifo(_) => Vec::new(),
            Self::Capacity(config) => {
                let queues = config.queues.iter().zip(config.entitlements(&Partition::default(), cluster));
                let open = queues.filter(|(queue, entitlement)| {
                    queue.is_leaf()
                        && entitlement.share > 0.0
                        && queue.state == capacity::config::ConfiguredQueueState::Running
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

    /// The settings of asynchronous scheduling, if that is on. The driver must then sweep over the nodes itself, and
    /// commit proposals separately from making them.
    pub fn asynchrony(&self) -> Option<capacity::config::AsyncScheduling> {
        match self {
            Self::Capacity(config) => config.asynchrony,
            _ => None,
        }
    }
}
