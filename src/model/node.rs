//! Nodes, which run tasks, and the record of those that were disabled from this machine.

use serde::{Deserialize, Serialize};

use super::app::AppId;
use super::queue::QueuePath;
use super::resources::{LeadingResource, Partition, Resources};
use super::table::Keyed;
use super::table_summaries::NodeTableSummary;
use super::task::Usage;
use super::text::{Text, identifier};
use super::time::Time;

identifier! {
    /// Identifies a node. A host can have several nodes, each with its own id.
    NodeId
}

impl NodeId {
    const UNNAMED: &str = "unnamed-";

    /// Makes up an id for a node whose real id is hidden by a gateway.
    pub fn unnamed(number: usize) -> Self {
        format!("{}{number}", Self::UNNAMED).into()
    }

    /// The id without its port.
    pub fn host(&self) -> &str {
        self.raw().rsplit_once(':').map_or(self.raw(), |(host, _)| host)
    }

    pub fn is_unnamed(&self) -> bool {
        self.raw().strip_prefix(Self::UNNAMED).is_some_and(|rest| rest.parse::<usize>().is_ok())
    }
}

/// A machine, or one agent on a machine, that runs tasks. In YARN it is a NodeManager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: NodeId,
    pub host: Text,
    pub state: NodeState,
    pub rack: Option<Text>,
    pub partition: Partition,
    /// The total that the scheduler may allocate on the node at present.
    pub size: Option<Resources>,
    /// The node's size when it is in service, if that is known and differs from `size`.
    pub full_size: Option<Resources>,
    pub used: Option<Resources>,
    /// How many tasks the node can run, for schedulers that count tasks instead of sizes.
    pub slots: Option<Slots>,
    pub tasks: Option<i64>,
    /// The node's health report, or the reason why it was taken out of service.
    pub report: Option<Text>,
    pub reservation: Option<Reservation>,
    /// How many of the node's tasks will be killed as soon as a starved queue needs their resources.
    pub killable_tasks: Option<i64>,
    /// The time of the node's last heartbeat. This is set only while the next heartbeat is overdue.
    pub silent_since: Option<Time>,
    /// What the node's tasks really use, if the node measures that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Usage>,
    /// The resource that says how full the node is.
    #[serde(skip_serializing_if = "LeadingResource::is_memory")]
    pub leading: LeadingResource,
    /// The queues that may use the node, if not all may.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<QueuePath>,
}

/// An app's reservation of a node. The node takes no other task until the app's task fits on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub app: AppId,
    /// `None` if the source does not say how much is reserved.
    pub size: Option<Resources>,
    pub since: Time,
}

/// How many tasks a node can run at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Slots {
    Limited(i64),
    Unlimited,
}

/// Whether a node takes tasks, and if not, why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeState {
    #[default]
    Up,
    /// Known, but not taking tasks yet.
    Joining,
    /// An operator stopped new tasks; running ones continue.
    Disabled,
    /// The node is disabled, and the tasks that remain at the deadline are preempted.
    Draining {
        deadline: Option<Time>,
    },
    /// The scheduler has paused the node for a set time after a failure.
    Backoff {
        until: Time,
    },
    Unhealthy,
    Lost,
    /// The node is being removed from the cluster permanently.
    Decommissioning,
    Decommissioned,
    Shutdown,
    /// A state that this release of schedtop does not know, under the source's own name for it.
    Other(Text),
}

impl NodeState {
    /// The state's name, as tables, filters and scripts see it.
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

    /// Whether the node went out of service because of a failure, and not by anyone's choice.
    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Unhealthy | Self::Lost)
    }

    /// Whether the node is no longer part of the cluster, although it is still listed.
    pub fn has_left(&self) -> bool {
        matches!(self, Self::Lost | Self::Shutdown | Self::Decommissioned)
    }

    /// Whether the node takes tasks, or will soon take them again without anyone's help.
    pub fn is_in_service(&self) -> bool {
        matches!(self, Self::Up | Self::Backoff { .. })
    }

    /// Whether the node is disabled or draining, so that enabling it would bring it back into service.
    pub fn is_disabled(&self) -> bool {
        matches!(self, Self::Disabled | Self::Draining { .. })
    }
}

impl Node {
    /// The node's size when it is in service.
    pub fn capacity(&self) -> Option<&Resources> {
        self.full_size.as_ref().or(self.size.as_ref())
    }

    /// The memory that a new task could be given on the node now.
    pub fn free_mb(&self) -> Option<i64> {
        let room = self.size.as_ref()?.memory_mb.saturating_sub(self.used.as_ref()?.known_memory_mb()?);
        Some(if self.state == NodeState::Up { room.max(0) } else { 0 })
    }
}

impl Keyed for Node {
    type Key = NodeId;
    type Summary = NodeTableSummary;

    fn key(&self) -> NodeId {
        self.id.clone()
    }
}

/// A record that a node was disabled from this machine, and has not been enabled from this machine since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DisabledNode {
    pub node: NodeId,
    pub since: Time,
    pub reason: Option<Text>,
}

impl Keyed for DisabledNode {
    type Key = NodeId;
    type Summary = ();

    fn key(&self) -> NodeId {
        self.node.clone()
    }
}
