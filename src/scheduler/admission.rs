//! The submission of an app, and the scheduler's answer to it.

use std::time::Duration;

use super::ids::PartitionKey;
use super::state::resource_size::ResourceSize;
use crate::model::app::AppPriority;
use crate::model::queue::QueuePath;
use crate::model::resources::Partition;
use crate::model::text::Text;

/// What an app says about itself when it is submitted.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub name: Text,
    pub user: Text,
    /// The user's groups, with the primary group first.
    pub groups: Vec<Text>,
    /// The queue as the submitter wrote it: a short name or a path. `default` leaves the choice to the policy.
    pub queue: Text,
    pub priority: Option<AppPriority>,
    /// The partition to run in. `None` takes the queue's default.
    pub partition: Option<Partition>,
    pub master: MasterSpec,
}

/// Whether an app has a master, which is the task that runs the app and asks for its other tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MasterSpec {
    /// The app has no master. The driver asks for the tasks itself, so no limit on masters applies.
    #[default]
    None,
    /// The master runs outside the cluster and uses none of its resources, like YARN's unmanaged ApplicationMaster.
    Outside,
    /// The master is a task of this size.
    Task(ResourceSize),
}

/// The terms on which a policy has accepted an app.
#[derive(Clone, Debug)]
pub struct AdmittedApp {
    /// The leaf queue that the app enters.
    pub queue: QueuePath,
    /// The app's priority, if the policy orders apps by priority.
    pub priority: Option<AppPriority>,
    /// The partition in which the app's tasks run.
    pub partition: PartitionKey,
    /// How long the app may live before it is killed.
    pub lifetime: Option<Duration>,
}

impl AdmittedApp {
    /// Admits an app to the named leaf below `root`, for a policy that sets no other terms.
    pub fn to_leaf(name: &str) -> Self {
        let queue = format!("root.{}", name.strip_prefix("root.").unwrap_or(name)).into();
        Self { queue, priority: None, partition: PartitionKey::default(), lifetime: None }
    }
}

/// Why an app or an ask was rejected, and what to do about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Rejection(pub Text);

impl Rejection {
    pub fn new(why: impl Into<Text>) -> Self {
        Self(why.into())
    }
}
