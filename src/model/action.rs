//! What an operator can ask a source to do, and how it turns out.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::app::{AppId, AppPriority};
use super::node::NodeId;
use super::plan::Plan;
use super::queue::QueuePath;
use super::resources::Resources;
use super::task::TaskId;
use super::text::Text;

/// Of a drain.
pub const DEFAULT_DEADLINE: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Each of `nodes` is an id or a host.
    Node {
        nodes: Vec<NodeId>,
        change: NodeChange,
        reason: Option<Text>,
    },
    Task {
        tasks: Vec<TaskId>,
        ending: Ending,
    },
    KillApps(Vec<AppId>),
    MoveApp {
        app: AppId,
        queue: QueuePath,
    },
    Reprioritise {
        app: AppId,
        priority: AppPriority,
    },
    Queue {
        queue: QueuePath,
        change: QueueChange,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeChange {
    Disable,
    Drain {
        deadline: Duration,
    },
    /// A size is needed only where the source cannot find the node's own.
    Enable {
        size: Option<Resources>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// For good.
    Kill,
    /// To run again later.
    Preempt,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueChange {
    Stop,
    Start,
    /// Shares are in the source's own notation, such as `30` or `2w`.
    Resize {
        capacity: Option<Text>,
        maximum: Option<Text>,
        /// New capacities for other queues, so that the shares still add up.
        siblings: Vec<(QueuePath, Text)>,
    },
}

/// A kind of action, whatever its targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Disable,
    Drain,
    Enable,
    KillTask,
    PreemptTask,
    KillApp,
    MoveApp,
    Reprioritise,
    StopQueue,
    StartQueue,
    ResizeQueue,
    /// An action that only a later schedtop knows. No key or command leads to it.
    #[serde(other)]
    Unknown,
}

impl Verb {
    /// Whether a plan for it can have a hazard. A kill is its own consent.
    pub fn may_need_force(self) -> bool {
        matches!(self, Self::Disable | Self::Drain | Self::PreemptTask | Self::MoveApp | Self::ResizeQueue)
    }

    /// The verb and its object, such as `("Drain", "node")`.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Disable => ("Disable", "node"),
            Self::Drain => ("Drain", "node"),
            Self::Enable => ("Enable", "node"),
            Self::KillTask => ("Kill", "task"),
            Self::PreemptTask => ("Preempt", "task"),
            Self::KillApp => ("Kill", "app"),
            Self::MoveApp => ("Move", "app"),
            Self::Reprioritise => ("Reprioritise", "app"),
            Self::StopQueue => ("Stop", "queue"),
            Self::StartQueue => ("Start", "queue"),
            Self::ResizeQueue => ("Resize", "queue"),
            Self::Unknown => ("Change", "target"),
        }
    }
}

impl Action {
    pub fn verb(&self) -> Verb {
        match self {
            Self::Node { change: NodeChange::Disable, .. } => Verb::Disable,
            Self::Node { change: NodeChange::Drain { .. }, .. } => Verb::Drain,
            Self::Node { change: NodeChange::Enable { .. }, .. } => Verb::Enable,
            Self::Task { ending: Ending::Kill, .. } => Verb::KillTask,
            Self::Task { ending: Ending::Preempt, .. } => Verb::PreemptTask,
            Self::KillApps(_) => Verb::KillApp,
            Self::MoveApp { .. } => Verb::MoveApp,
            Self::Reprioritise { .. } => Verb::Reprioritise,
            Self::Queue { change: QueueChange::Stop, .. } => Verb::StopQueue,
            Self::Queue { change: QueueChange::Start, .. } => Verb::StartQueue,
            Self::Queue { change: QueueChange::Resize { .. }, .. } => Verb::ResizeQueue,
        }
    }
}

/// Why nothing was done.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    #[error("read-only: every action is refused")]
    ReadOnly,
    #[error("this needs --force: {0}")]
    NeedsForce(Text),
    /// Names the thing, the cause and the next step.
    #[error("{0}")]
    Impossible(Text),
    /// The source cannot do it, but someone with a shell can.
    #[error("{why}")]
    ByHand { why: Text, steps: Vec<Text> },
}

impl Refusal {
    pub fn impossible(why: impl Into<Text>) -> Self {
        Self::Impossible(why.into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// One result for each target.
    Settled(Vec<TargetResult>),
    /// More would be lost than was agreed to. This plan needs consent before the action goes on.
    AskAgain(Box<Plan>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetResult {
    pub target: Text,
    /// What was read back, or why it failed.
    pub result: Result<Text, Text>,
}

/// Whether actions are allowed at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadWrite,
    ReadOnly,
}

impl Access {
    pub fn allow(self) -> Result<(), Refusal> {
        match self {
            Self::ReadWrite => Ok(()),
            Self::ReadOnly => Err(Refusal::ReadOnly),
        }
    }
}
