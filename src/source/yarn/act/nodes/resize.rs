//! The call that changes a node's size, and with it the deadline by which its tasks must fit.

use reqwest::Method;
use serde_json::json;

use crate::model::node::{Node, NodeId, NodeState};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::source::planning::lookup::has_left;
use crate::source::planning::read_back::{Seen, read_back};
use crate::source::yarn::Yarn;
use crate::source::yarn::act::{Done, shell_word};

/// The furthest deadline that YARN takes, 24.8 days. "No deadline" would leave in force one that
/// we cannot read, and that may have passed: YARN would then kill everything at once.
pub const FAR_MS: i32 = i32::MAX;

/// No call clears a deadline, so whoever resizes a node leaves one behind.
pub const LASTING_DEADLINE: &str = "YARN keeps a deadline on a resized node, and no call clears it. It is set 24 days off. \
    After that, `rmadmin -updateNodeResource` with no timeout kills whatever no longer fits, until the NodeManager or the \
    ResourceManager restarts.";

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
