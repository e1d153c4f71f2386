//! Machines that run tasks.

use serde::{Deserialize, Serialize};

use super::app::AppId;
use super::resources::{Partition, Resources};
use super::table::Keyed;
use super::text::{Text, identifier};
use super::time::Time;

identifier! {
    /// A host may carry several nodes, each with its own id.
    NodeId
}

impl NodeId {
    const UNNAMED: &str = "unnamed-";

    /// The id of a node whose real one a gateway hides.
    pub fn unnamed(number: usize) -> Self {
        format!("{}{number}", Self::UNNAMED).into()
    }

    pub fn is_unnamed(&self) -> bool {
        self.raw().strip_prefix(Self::UNNAMED).is_some_and(|rest| rest.parse::<usize>().is_ok())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: NodeId,
    pub host: Text,
    pub state: NodeState,
    pub rack: Option<Text>,
    pub partition: Partition,
    /// What the scheduler may place here now.
    pub size: Option<Resources>,
    /// Its size when in service, where that is known and differs from `size`.
    pub full_size: Option<Resources>,
    pub used: Option<Resources>,
    /// For schedulers that count tasks instead of sizes.
    pub slots: Option<Slots>,
    pub tasks: Option<i64>,
    /// Its health report, or why it was taken out of service.
    pub report: Option<Text>,
    pub reservation: Option<Reservation>,
    /// Tasks that lose their place as soon as a starved queue needs it.
    pub killable_tasks: Option<i64>,
    /// Its last heartbeat, while the next is overdue.
    pub silent_since: Option<Time>,
}

/// A node that takes nothing else until one task fits on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub app: AppId,
    pub size: Resources,
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Slots {
    Limited(i64),
    Unlimited,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeState {
    #[default]
    Up,
    /// Known, but not taking tasks yet.
    Joining,
    /// An operator stopped new tasks; running ones continue.
    Disabled,
    /// Disabled, and what is left at the deadline is preempted.
    Draining {
        deadline: Option<Time>,
    },
    /// The scheduler's own timed pause after a failure.
    Backoff {
        until: Time,
    },
    Unhealthy,
    Lost,
    /// On its way out of the cluster for good.
    Decommissioning,
    Decommissioned,
    Shutdown,
    /// A state that this release does not know, in the source's own word.
    Other(Text),
}

impl NodeState {
    pub fn word(&self) -> &str {
        match self {
            Self::Up => "up",
            Self::Joining => "joining",
            Self::Disabled => "disabled",
            Self::Draining { .. } => "draining",
            Self::Backoff { .. } => "backoff",
            Self::Unhealthy => "unhealthy",
            Self::Lost => "lost",
            Self::Decommissioning => "decommissioning",
            Self::Decommissioned => "decommissioned",
            Self::Shutdown => "shutdown",
            Self::Other(word) => word.raw(),
        }
    }

    /// It takes tasks, or soon will again by itself.
    /// Whether the node went out of service by a fault, and not by anyone's choice.
    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Unhealthy | Self::Lost)
    }

    pub fn is_in_service(&self) -> bool {
        matches!(self, Self::Up | Self::Backoff { .. })
    }

    /// Disabled or draining: enabling would bring it back.
    pub fn is_fenced(&self) -> bool {
        matches!(self, Self::Disabled | Self::Draining { .. })
    }
}

impl Node {
    /// What it offers when in service.
    pub fn capacity(&self) -> Option<&Resources> {
        self.full_size.as_ref().or(self.size.as_ref())
    }

    /// Memory that a new task could have now.
    pub fn free_mb(&self) -> Option<i64> {
        let room = self.size.as_ref()?.memory_mb.saturating_sub(self.used.as_ref()?.memory_mb);
        Some(if self.state == NodeState::Up { room.max(0) } else { 0 })
    }
}

impl Keyed for Node {
    type Key = NodeId;

    fn key(&self) -> NodeId {
        self.id.clone()
    }
}

/// A note that a node was taken out of service from this machine, and not brought back from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fence {
    pub node: NodeId,
    pub since: Time,
    pub reason: Option<Text>,
}

impl Keyed for Fence {
    type Key = NodeId;

    fn key(&self) -> NodeId {
        self.node.clone()
    }
}
