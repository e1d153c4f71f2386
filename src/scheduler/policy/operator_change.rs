//! The changes that an operator can make to the apps and queues of a running policy.

use super::capacity::config::{ConfiguredCapacity, ConfiguredMaximum, ConfiguredQueueState};
use crate::model::app::AppPriority;
use crate::model::queue::QueuePath;
use crate::scheduler::ids::AppKey;

/// One change. Its app is live, and its queues have their full paths.
#[derive(Clone, Debug, PartialEq)]
pub enum OperatorChange {
    MoveApp(AppKey, QueuePath),
    Reprioritise(AppKey, AppPriority),
    /// Stops or starts a queue, together with the queues below it.
    SetQueueState(QueuePath, ConfiguredQueueState),
    Resize(QueueResizing),
}

/// New shares of the default partition for one queue and its siblings.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueResizing {
    pub queue: QueuePath,
    /// The new guarantee of each queue that gets one.
    pub capacities: Vec<(QueuePath, ConfiguredCapacity)>,
    pub maximum: Option<ConfiguredMaximum>,
}

/// The guarantee and the maximum that a change would give to a queue.
#[derive(Clone, Debug, PartialEq)]
pub struct NewQueueBounds {
    pub queue: QueuePath,
    pub guaranteed_mb: i64,
    pub max_mb: i64,
}

impl OperatorChange {
    /// The app whose row the change affects.
    pub fn app(&self) -> Option<AppKey> {
        match self {
            Self::MoveApp(app, _) | Self::Reprioritise(app, _) => Some(*app),
            Self::SetQueueState(..) | Self::Resize(_) => None,
        }
    }
}
