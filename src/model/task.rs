//! Units of work: containers, fragments or processes.

use serde::{Deserialize, Serialize};

use super::app::{AppId, AskPriority};
use super::cause::Explanation;
use super::node::NodeId;
use super::resources::Resources;
use super::table::Keyed;
use super::text::{Text, identifier};
use super::time::Time;

identifier! {
    /// Names one run of one unit of work.
    TaskId
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    /// What it really uses, where that is measured.
    pub usage: Option<Usage>,
    /// Its place in an array.
    pub index: Option<u64>,
    /// Such as how it ended, or which GPUs it has.
    pub note: Option<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum TaskState {
    /// Told to give its place back.
    Preempting,
    Pending,
    Starting,
    #[default]
    Running,
    /// It runs on until a starved queue needs its place.
    Killable,
    Stopping,
    Finished,
    Failed,
    Killed,
    Preempted,
    /// It is over, and the source does not say how.
    Ended,
    /// A state that only a later schedtop knows.
    #[serde(other)]
    Unknown,
}

impl TaskState {
    /// Whether it holds a place on a node.
    pub fn is_placed(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Killable | Self::Preempting | Self::Stopping)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Worker,
    /// It runs its app, whose other tasks end with it.
    Master,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// 1 is one core, fully used.
    pub cores: f64,
    pub memory_mb: i64,
}

/// Whose tasks a table holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
