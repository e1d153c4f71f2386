//! The one call that disabling, draining and enabling are built from.

use reqwest::Method;
use serde_json::json;

use super::{Done, Seen, read_back, shell_word};
use crate::model::action::Refusal;
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::source::lookup::has_left;
use crate::source::yarn::Yarn;
use crate::source::yarn::ledger;
use crate::source::yarn::wire::cluster::Info;
use crate::source::yarn::wire::nodes::NodeInfo;

/// The furthest deadline that YARN takes, 24.8 days. "No deadline" would leave in force one that
/// we cannot read, and that may have passed: YARN would then kill everything at once.
pub const FAR_MS: i32 = i32::MAX;

/// Every node, with what we have saved of it.
pub struct Roster {
    pub nodes: Vec<Node>,
    pub info: Info,
    resizable: bool,
}

impl Roster {
    pub async fn read(yarn: &Yarn) -> Result<Self, Refusal> {
        let (infos, info) = tokio::try_join!(yarn.api.node_infos(), yarn.api.info())?;
        let mut nodes: Vec<_> = infos.iter().filter_map(NodeInfo::model).collect();
        ledger::annotate(&mut nodes, &yarn.ledger.entries(info.started()));
        Ok(Self { nodes, resizable: !info.is_before(3, 3) || infos.iter().any(NodeInfo::is_resizable), info })
    }

    /// Refuses, with the shell's way to do it, on a cluster that has no such call.
    pub fn require_resizing(&self, steps: impl FnOnce() -> Vec<String>) -> Result<(), Refusal> {
        if self.resizable {
            return Ok(());
        }
        let version = Text::from(self.info.version.as_deref().unwrap_or("?"));
        let why = format!(
            "Hadoop {version} cannot resize a node over REST, which came in 3.3; an admin can do it in a shell"
        );
        Err(Refusal::ByHand { why: why.into(), steps: steps().into_iter().map(Text::from).collect() })
    }
}

pub fn shell_step(node: &Node, memory_mb: &str, vcores: &str) -> String {
    format!("yarn rmadmin -updateNodeResource {} {memory_mb} {vcores} {FAR_MS}", shell_word(&node.id.0))
}

/// Why `node` must not be resized.
pub fn obstacle(node: &Node) -> Option<String> {
    match node.state {
        NodeState::Decommissioning => {
            Some("it is decommissioning, and resizing it would kill its tasks at once".into())
        }
        _ if has_left(node) => Some(format!("it is {}; start its NodeManager on the host first", node.state.word())),
        _ if node.size.is_none() => Some("its size cannot be read, so it could not be restored".into()),
        _ => None,
    }
}

/// The node as it is now, if it may be resized: a dialog can be older than a decommission.
pub async fn resizable_now(yarn: &Yarn, id: &NodeId) -> Result<Node, Text> {
    let node = yarn.api.node(id).await?;
    obstacle(&node).map_or(Ok(node), |why| Err(why.into()))
}

pub async fn resize(yarn: &Yarn, id: &NodeId, size: &Resources, timeout_ms: i32) -> Done {
    resizable_now(yarn, id).await?;
    let body = json!({"resource": {"memory": size.memory_mb, "vCores": size.vcores}, "overCommitTimeout": timeout_ms});
    let sent = yarn.api.write(Method::POST, &["nodes", id.raw(), "resource"], Some(body)).await;
    read_back(sent, || async {
        Ok(match yarn.api.node(id).await?.size {
            Some(now) if (now.memory_mb, now.vcores) == (size.memory_mb, size.vcores) => Seen::Done(now.to_string()),
            Some(now) => Seen::NotYet(format!("its size is still {now}")),
            None => Seen::NotYet("its size cannot be read".into()),
        })
    })
    .await
}
