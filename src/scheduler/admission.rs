//! What an app says of itself when it arrives, and what the scheduler answers.

use std::time::Duration;

use super::keys::PartitionKey;
use super::state::size::Size;
use crate::model::app::AppPriority;
use crate::model::queue::QueuePath;
use crate::model::resources::Partition;
use crate::model::text::Text;

#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub name: Text,
    pub user: Text,
    /// The user's, the primary one first.
    pub groups: Vec<Text>,
    /// As the submitter wrote it: a short name or a path. `default` leaves the choice to the policy.
    pub queue: Text,
    pub priority: Option<AppPriority>,
    /// `None` takes the queue's default.
    pub partition: Option<Partition>,
    pub master: Master,
}

/// The task that runs an app, and asks for its other tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Master {
    /// The driver asks for the tasks itself, so no limit on masters applies.
    #[default]
    None,
    /// It runs outside the cluster and takes no place: YARN's unmanaged master.
    Outside,
    Task(Size),
}

#[derive(Clone, Debug)]
pub struct Admission {
    /// A leaf.
    pub queue: QueuePath,
    /// Under a policy that orders apps by one.
    pub priority: Option<AppPriority>,
    /// Where its tasks run.
    pub partition: PartitionKey,
    /// After this long the app is killed.
    pub lifetime: Option<Duration>,
}

impl Admission {
    /// For a policy that asks nothing of an app.
    pub fn to_leaf(name: &str) -> Self {
        let queue = format!("root.{}", name.strip_prefix("root.").unwrap_or(name)).into();
        Self { queue, priority: None, partition: PartitionKey::default(), lifetime: None }
    }
}

/// Why an app or an ask was turned away, and what to do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Rejection(pub Text);

impl Rejection {
    pub fn new(why: impl Into<Text>) -> Self {
        Self(why.into())
    }
}
