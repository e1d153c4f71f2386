//! Units of work: containers, fragments or processes.

use super::app::{AppId, AskPriority};
use super::cause::Explanation;
use super::node::NodeId;
use super::resources::Resources;
use super::table::Keyed;
use super::text::identifier;
use super::time::Time;

identifier! {
    /// Names one run of one unit of work.
    TaskId
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    pub id: TaskId,
    pub app: AppId,
    pub node: Option<NodeId>,
    pub state: TaskState,
    pub role: Role,
    pub size: Option<Resources>,
    pub priority: Option<AskPriority>,
    /// When it started or, while pending, when it was submitted.
    pub since: Option<Time>,
    /// Why it waits, from a scheduler that explains itself.
    pub explanation: Option<Explanation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TaskState {
    /// Told to give its place back.
    Preempting,
    Pending,
    Starting,
    #[default]
    Running,
    Stopping,
    Finished,
    Failed,
    Killed,
    Preempted,
    /// It is over, and the source does not say how.
    Ended,
}

impl TaskState {
    /// Whether it holds a place on a node.
    pub fn is_placed(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Preempting | Self::Stopping)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Worker,
    /// It runs its app, whose other tasks end with it.
    Master,
    Unknown,
}

/// Whose tasks a table holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TaskScope {
    All,
    App(AppId),
    Node(NodeId),
}

impl Keyed for Task {
    type Key = TaskId;

    fn key(&self) -> TaskId {
        self.id.clone()
    }
}
