//! Gives a stable id to each node whose real id a gateway has masked.
//!
//! Knox blanks a node's host, and encrypts its id differently in each reply. A node is therefore followed from one list
//! to the next by the other fields of its row. Its real id is found from its tasks where possible, because Knox does
//! not mask the node id in a task.

mod pairing;
mod real_ids;

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use self::pairing::Fingerprint;
use super::api::YarnApi;
use super::wire::nodes::NodeInfo;
use crate::model::node::{Node, NodeId};

/// The least time between two searches for real ids. A search costs two requests for each app.
const NAMING_INTERVAL: Duration = Duration::from_mins(1);
/// The most nodes that are asked for one by one, to tell which is which after one has come or gone.
const MOST_ASKED_AGAIN: usize = 32;

/// The masked nodes that this process has seen.
#[derive(Default)]
pub struct MaskedNodes(Mutex<KnownNodes>);

/// The masked nodes of the last list.
#[derive(Default)]
struct KnownNodes {
    /// The nodes, in the order of the last list.
    nodes: Vec<MaskedNode>,
    /// How many different nodes there have been, for numbering those whose real id is not known.
    ever_seen: usize,
    /// When real ids were last searched for.
    named_at: Option<Instant>,
}

/// One masked node, and the ids by which it is known.
struct MaskedNode {
    /// The id that schedtop shows, which never changes. It is the real id if that was known from the start.
    id: NodeId,
    real_id: Option<NodeId>,
    /// The node's last encrypted id, which the gateway still accepts.
    encrypted_id: NodeId,
    fingerprint: Fingerprint,
}

impl MaskedNodes {
    /// The nodes of `listed`, each under the id that it had in the list before.
    pub async fn identify(&self, api: &YarnApi, listed: &[NodeInfo]) -> Vec<Node> {
        let (fingerprints, mut nodes): (Vec<_>, Vec<_>) =
            listed.iter().filter_map(|info| Some((Fingerprint::of(info)?, info.model()?))).unzip();
        let mut known = self.0.lock().await;
        let earlier = known.earlier_indexes(api, &fingerprints).await;
        let mut real_ids: Vec<_> = earlier.iter().map(|index| known.nodes[(*index)?].real_id.clone()).collect();
        let is_nameable = nodes.iter().zip(&real_ids).any(|(node, real_id)| real_id.is_none() && node.tasks > Some(0));
        if is_nameable && known.named_at.is_none_or(|at| at.elapsed() >= NAMING_INTERVAL) {
            known.named_at = Some(Instant::now());
            for (index, real_id) in real_ids::real_ids(api, &nodes).await.unwrap_or_default() {
                if !real_ids.contains(&Some(real_id.clone())) {
                    real_ids[index] = Some(real_id);
                }
            }
        }

        let mut masked_nodes = Vec::new();
        for (((node, fingerprint), real_id), earlier) in nodes.iter_mut().zip(fingerprints).zip(real_ids).zip(earlier) {
            let id = match earlier {
                Some(index) => known.nodes[index].id.clone(),
                None => {
                    known.ever_seen += 1;
                    real_id.clone().unwrap_or_else(|| NodeId::unnamed(known.ever_seen))
                }
            };
            let name = real_id.as_ref().unwrap_or(&id).raw();
            node.host = name.rsplit_once(':').map_or(name, |(host, _)| host).into();
            let encrypted_id = std::mem::replace(&mut node.id, id.clone());
            masked_nodes.push(MaskedNode { id, real_id, encrypted_id, fingerprint });
        }
        known.nodes = masked_nodes;
        nodes
    }

    /// The real id of the node that schedtop shows as `id`, if it has been found.
    pub async fn real_id(&self, id: &NodeId) -> Option<NodeId> {
        self.0.lock().await.nodes.iter().find(|node| node.id == *id)?.real_id.clone()
    }
}

impl KnownNodes {
    /// For each node of `now`, its index in the last list. `None` for a new node.
    async fn earlier_indexes(&self, api: &YarnApi, now: &[Fingerprint]) -> Vec<Option<usize>> {
        let mut before: Vec<_> = self.nodes.iter().map(|node| node.fingerprint.clone()).collect();
        for index in pairing::in_doubt(&before, now).into_iter().take(MOST_ASKED_AGAIN) {
            let Ok(info) = api.node_info(&self.nodes[index].encrypted_id).await else { break };
            before[index] = Fingerprint::of(&info).unwrap_or_else(|| before[index].clone());
        }
        pairing::pair(&before, now)
    }
}
