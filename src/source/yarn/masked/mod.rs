//! Gives a lasting id to each node that a gateway has masked.
//!
//! Knox blanks a node's host, and encrypts its id anew for each reply. So a node is followed from one list to the
//! next by what else its row holds, and is named where its tasks, whose nodes Knox leaves alone, give it away.

mod naming;
mod pairing;

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use self::pairing::Fingerprint;
use super::api::Api;
use super::wire::nodes::NodeInfo;
use crate::model::node::{Node, NodeId};

/// Looking for names costs two requests for each app.
const NAMING_INTERVAL: Duration = Duration::from_mins(1);
/// The most nodes that are asked for one by one, to tell which is which after one has come or gone.
const MOST_ASKED_AGAIN: usize = 32;

/// The masked nodes that this process has seen.
#[derive(Default)]
pub struct MaskedNodes(Mutex<Roster>);

#[derive(Default)]
struct Roster {
    /// In the order of the last list.
    members: Vec<Member>,
    ever_seen: usize,
    named_at: Option<Instant>,
}

struct Member {
    /// What it goes by, which never changes: its real id if that was known from the start.
    id: NodeId,
    real_id: Option<NodeId>,
    /// Its last encrypted id, which the gateway still takes.
    encrypted_id: NodeId,
    fingerprint: Fingerprint,
}

impl MaskedNodes {
    /// The nodes of `listed`, each under the id that it had in the list before.
    pub async fn identify(&self, api: &Api, listed: &[NodeInfo]) -> Vec<Node> {
        let (fingerprints, mut nodes): (Vec<_>, Vec<_>) =
            listed.iter().filter_map(|info| Some((Fingerprint::of(info)?, info.model()?))).unzip();
        let mut roster = self.0.lock().await;
        let earlier = roster.earlier_places(api, &fingerprints).await;
        let mut real_ids: Vec<_> = earlier.iter().map(|place| roster.members[(*place)?].real_id.clone()).collect();
        let is_nameable = nodes.iter().zip(&real_ids).any(|(node, real_id)| real_id.is_none() && node.tasks > Some(0));
        if is_nameable && roster.named_at.is_none_or(|at| at.elapsed() >= NAMING_INTERVAL) {
            roster.named_at = Some(Instant::now());
            for (place, real_id) in naming::real_ids(api, &nodes).await.unwrap_or_default() {
                if !real_ids.contains(&Some(real_id.clone())) {
                    real_ids[place] = Some(real_id);
                }
            }
        }

        let mut members = Vec::new();
        for (((node, fingerprint), real_id), earlier) in nodes.iter_mut().zip(fingerprints).zip(real_ids).zip(earlier) {
            let id = match earlier {
                Some(place) => roster.members[place].id.clone(),
                None => {
                    roster.ever_seen += 1;
                    real_id.clone().unwrap_or_else(|| NodeId::unnamed(roster.ever_seen))
                }
            };
            let name = real_id.as_ref().unwrap_or(&id).raw();
            node.host = name.rsplit_once(':').map_or(name, |(host, _)| host).into();
            let encrypted_id = std::mem::replace(&mut node.id, id.clone());
            members.push(Member { id, real_id, encrypted_id, fingerprint });
        }
        roster.members = members;
        nodes
    }

    /// The real id of the node that goes by `id`, if that has been found out.
    pub async fn real_id(&self, id: &NodeId) -> Option<NodeId> {
        self.0.lock().await.members.iter().find(|member| member.id == *id)?.real_id.clone()
    }
}

impl Roster {
    /// Where in `members` each of `now` was.
    async fn earlier_places(&self, api: &Api, now: &[Fingerprint]) -> Vec<Option<usize>> {
        let mut before: Vec<_> = self.members.iter().map(|member| member.fingerprint.clone()).collect();
        for place in pairing::in_doubt(&before, now).into_iter().take(MOST_ASKED_AGAIN) {
            let Ok(info) = api.node_info(&self.members[place].encrypted_id).await else { break };
            before[place] = Fingerprint::of(&info).unwrap_or_else(|| before[place].clone());
        }
        pairing::pair(&before, now)
    }
}
