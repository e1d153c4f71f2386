//! Parses the replies of `/nodes`, and recognises the sizes and labels by which schedtop disables a node.

use super::lenient::{Present, object};
use super::{Document, Resource, amounts, known, non_empty_text};
use crate::model::node::{Node, NodeState};
use crate::model::resources::{Partition, Resources};
use crate::model::task::Usage;

/// The memory that a disabled node is resized to.
pub const DISABLED_MB: i64 = 0;
/// The memory that a draining node is resized to. It differs from [`DISABLED_MB`] because YARN ignores a request for
/// the current size, deadline included. That also lets colleagues on other machines tell the two states apart.
pub const DRAINING_MB: i64 = 1;
/// The exclusive label that disables a node. A node's own label follows it after a hyphen, so that
/// the cluster itself remembers what to restore, for any colleague on any machine.
const DISABLING_LABEL: &str = "schedtop-disabled";

object! {
    /// The reply of `/nodes`.
    pub struct NodesReply {
        "nodes" => nodes: Present<NodeReply>,
    }

    /// The reply of `/nodes/{id}`, which is also the inside of the list's wrapper.
    pub struct NodeReply {
        "node" => all: Vec<NodeInfo>,
    }

    /// One node, as the ResourceManager reports it.
    pub struct NodeInfo {
        "id" => id: Option<String>,
        "nodeHostName" => host: Option<String>,
        "nodeHTTPAddress" => web: Option<String>,
        "rack" => rack: Option<String>,
        "state" => state: Option<String>,
        "lastHealthUpdate" => pub health_checked: Option<i64>,
        "healthReport" => report: Option<String>,
        "numContainers" => containers: Option<i64>,
        "usedMemoryMB" => used_mb: Option<i64>,
        "availMemoryMB" => free_mb: Option<i64>,
        "usedVirtualCores" => used_vcores: Option<i64>,
        "availableVirtualCores" => free_vcores: Option<i64>,
        "nodeLabels" => labels: Vec<String>,
        "usedResource" => used: Resource,
        "totalResource" => total: Resource,
        "resourceUtilization" => utilization: Utilization,
    }

    /// What a NodeManager has measured of its containers.
    struct Utilization {
        "aggregatedContainersPhysicalMemoryMB" => memory_mb: Option<i64>,
        "containersCPUUsage" => cores: Option<f64>,
    }
}

impl Document for NodesReply {
    type Content = Vec<NodeInfo>;

    fn content(self) -> Option<Vec<NodeInfo>> {
        Some(self.nodes.0?.all)
    }
}

impl Document for NodeReply {
    type Content = NodeInfo;

    fn content(mut self) -> Option<NodeInfo> {
        self.all.pop()
    }
}

impl NodeInfo {
    /// The NodeManager's `host:port`; a node that has left has none.
    pub fn web_address(&self) -> Option<&str> {
        self.web.as_deref().filter(|address| !address.is_empty())
    }

    /// Whether a gateway has hidden which node this is, so that no action can name it.
    ///
    /// YARN's own id is always `host:port`. Knox encrypts it, differently in each reply, and blanks the host.
    pub fn is_masked(&self) -> bool {
        self.id.as_ref().is_some_and(|id| !id.contains(':')) && non_empty_text(self.host.as_deref()).is_none()
    }

    /// Whether the cluster can resize this node. The `totalResource` field came in the same release as that call.
    pub fn is_resizable(&self) -> bool {
        self.total.model().is_some()
    }

    /// The node's current label, which for a disabled node may be one of ours.
    pub fn label(&self) -> Partition {
        self.labels.first().map(|label| label.as_str().into()).unwrap_or_default()
    }

    /// The state that YARN gives the node, in which a node that schedtop has disabled is up. `None` for a row with no
    /// id.
    pub fn reported_state(&self) -> Option<NodeState> {
        self.id.as_ref().map(|_| node_state(self.state.as_deref().unwrap_or("unknown"), None))
    }

    pub fn model(&self) -> Option<Node> {
        let id = self.id.as_deref()?;
        let state = self.state.as_deref().unwrap_or("unknown");
        let size = self.total.model().or_else(|| self.summed_size(state));
        let own_partition = original_partition(&self.label());
        Some(Node {
            id: id.into(),
            host: self
                .host
                .as_deref()
                .filter(|host| !host.is_empty())
                .or(id.rsplit_once(':').map(|(host, _)| host))
                .unwrap_or(id)
                .into(),
            state: match node_state(state, size.as_ref()) {
                NodeState::Up if own_partition.is_some() => NodeState::Disabled,
                state => state,
            },
            rack: non_empty_text(self.rack.as_deref()),
            partition: own_partition.unwrap_or_else(|| self.label()),
            size,
            full_size: None,
            used: self.used.model().or_else(|| amounts(self.used_mb, self.used_vcores)),
            measured: self.measured().filter(|_| matches!(state, "RUNNING" | "DECOMMISSIONING")),
            slots: None,
            tasks: known(self.containers),
            report: non_empty_text(self.report.as_deref()).filter(|report| report.raw() != "Healthy"),
            ..Node::default()
        })
    }

    /// What the node's containers really use. A node that does not measure them reports zero.
    fn measured(&self) -> Option<Usage> {
        let memory_mb = known(self.utilization.memory_mb).filter(|mb| *mb > 0 || self.containers == Some(0))?;
        // Finer figures would only make every node differ at every poll.
        let cores =
            self.utilization.cores.filter(|cores| *cores >= 0.0).map(|cores| (cores * 100.0).round() / 100.0)?;
        Some(Usage { cores, memory_mb })
    }

    /// The node's size as the sum of what is used and what is free, for releases that give no total. A node that the
    /// scheduler has dropped shows zero for both, so its size is unknown.
    fn summed_size(&self, state: &str) -> Option<Resources> {
        let size = amounts(self.used_mb?.checked_add(self.free_mb?), self.used_vcores?.checked_add(self.free_vcores?));
        size.filter(|_| matches!(state, "RUNNING" | "DECOMMISSIONING"))
    }
}

fn node_state(word: &str, size: Option<&Resources>) -> NodeState {
    match (word, size.map(|size| size.memory_mb)) {
        ("RUNNING", Some(DISABLED_MB)) => NodeState::Disabled,
        ("RUNNING", Some(DRAINING_MB)) => NodeState::Draining { deadline: None },
        ("RUNNING", _) => NodeState::Up,
        ("NEW", _) => NodeState::Joining,
        ("UNHEALTHY", _) => NodeState::Unhealthy,
        ("LOST", _) => NodeState::Lost,
        ("DECOMMISSIONING", _) => NodeState::Decommissioning,
        ("DECOMMISSIONED", _) => NodeState::Decommissioned,
        ("SHUTDOWN", _) => NodeState::Shutdown,
        (other, _) => NodeState::Other(other.to_lowercase().into()),
    }
}

/// Whether the size of `node` shows that it was taken out of service, whatever its health.
pub fn is_shrunk(node: &Node) -> bool {
    node.size.as_ref().is_some_and(|size| size.memory_mb <= DRAINING_MB)
}

/// The label that disables a node of the partition `own`.
pub fn disabling_label(own: &Partition) -> Partition {
    if own.is_default() { DISABLING_LABEL.into() } else { format!("{DISABLING_LABEL}-{}", own.raw()).into() }
}

/// The partition that a node came from, if `label` is one that disables it.
pub fn original_partition(label: &Partition) -> Option<Partition> {
    match label.raw().strip_prefix(DISABLING_LABEL)? {
        "" => Some(Partition::default()),
        rest => rest.strip_prefix('-').map(Into::into),
    }
}
