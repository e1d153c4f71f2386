//! Disables a node by moving it to an exclusive label that no queue has a share of.

use reqwest::Method;
use serde_json::json;

use crate::model::node::NodeId;
use crate::model::resources::Partition;
use crate::source::planning::read_back::{Seen, read_back};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::{Fault, Request};
use crate::source::yarn::act::Done;

/// Adds `label` to the cluster. That is no change if it is there, and is refused if it is there but not exclusive.
///
/// It is never removed again, since that would also take it off any node that a colleague has just disabled.
pub async fn declare(yarn: &Yarn, label: &Partition) -> Result<(), Fault> {
    let body = json!({"nodeLabelInfo": [{"name": label.raw(), "exclusivity": true}]});
    yarn.api.write(Method::POST, &["add-node-labels"], Some(body)).await
}

pub async fn relabel(yarn: &Yarn, id: &NodeId, label: &Partition) -> Done {
    let request = Request { method: Method::POST, ..Request::get(&["nodes", id.raw(), "replace-labels"]) };
    let request = if label.is_default() { request } else { request.with("labels", label.raw()) };
    let sent = yarn.api.managers.api(&request).await.map(drop);
    read_back(sent, || async {
        let now = yarn.api.node_info(id).await?.label();
        let words = format!("in partition {}", now.label());
        Ok(if now == *label { Seen::Done(words) } else { Seen::NotYet(format!("it is still {words}")) })
    })
    .await
}
