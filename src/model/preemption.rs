//! Tasks that lost their place to other work.

use serde::{Deserialize, Serialize};

use super::app::AppId;
use super::node::NodeId;
use super::queue::QueuePath;
use super::table::Keyed;
use super::task::TaskId;
use super::text::Text;
use super::time::Time;

/// One entry of the feed. It is published again at each stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preemption {
    /// Grows with each entry.
    pub serial: u64,
    /// `None` for an app's total from before we were watching.
    pub time: Option<Time>,
    /// The app and queue that lost.
    pub app: AppId,
    pub queue: QueuePath,
    pub tasks: i64,
    pub memory_mb: Option<i64>,
    pub victim: Option<TaskId>,
    pub node: Option<NodeId>,
    /// The task, queue or drain that it makes room for.
    pub serves: Option<Text>,
    pub stage: Stage,
    /// When a victim that was warned may be stopped.
    pub deadline: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// Its app has been told that it will be stopped.
    Warned,
    /// It runs on until its place is needed.
    Killable,
    /// Told to stop, and still holding its place.
    Stopping,
    /// Its place is free.
    #[default]
    Ended,
    /// It was warned, and then ended by itself or was no longer wanted.
    Spared,
}

impl Stage {
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Warned | Self::Killable | Self::Stopping)
    }

    /// Whether the task has lost its place, or is losing it.
    pub fn is_a_loss(self) -> bool {
        matches!(self, Self::Stopping | Self::Ended)
    }
}

/// The cluster's own counters, since its scheduler started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PreemptionTotals {
    pub tasks: i64,
    pub memory_mb: Option<i64>,
    pub accuracy: Accuracy,
}

/// How far a total can be relied on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Accuracy {
    #[default]
    Exact,
    /// The cluster may have counted a task more than once.
    AtMost,
}

impl Accuracy {
    /// What goes before the figure.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Exact => "",
            Self::AtMost => "at most ",
        }
    }
}

impl Keyed for Preemption {
    type Key = u64;

    fn key(&self) -> u64 {
        self.serial
    }
}
