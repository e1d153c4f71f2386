//! Adds to a list of tasks what their NodeManagers have measured of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use url::Url;

use crate::model::node::NodeId;
use crate::model::task::{Task, TaskId};
use crate::source::yarn::access::{RequestError, RestRequest};
use crate::source::yarn::api::YarnApi;
use crate::source::yarn::wire::jmx::{Beans, CONTAINER_BEAN, ContainerUse, JmxReply};

/// A list of tasks on more nodes than this is not measured, because each node costs a request.
const MOST_NODES_ASKED: usize = 32;
/// A NodeManager refreshes its beans this often.
const INTERVAL: Duration = Duration::from_secs(10);
/// How long the nodes are left alone after none of them has answered.
const PAUSE_AFTER_SILENCE: Duration = Duration::from_mins(5);
/// The list of tasks waits for the nodes no longer than this.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The latest measurements for one list of tasks.
#[derive(Default)]
pub struct TaskUsage {
    next_read: Option<Instant>,
    node_urls: BTreeMap<NodeId, Url>,
    measured: BTreeMap<TaskId, ContainerUse>,
}

impl TaskUsage {
    pub async fn add_to(&mut self, api: &YarnApi, tasks: &mut [Task]) {
        let nodes: BTreeSet<_> = tasks.iter().filter_map(|task| task.node.as_ref()).collect();
        if !(1..=MOST_NODES_ASKED).contains(&nodes.len()) || api.managers.active().address.is_gateway() {
            return;
        }
        if self.next_read.is_none_or(|due| Instant::now() >= due)
            && api.services().await.measures_containers != Some(false)
        {
            self.read(api, &nodes).await;
        }
        for task in tasks {
            let measured = self.measured.get(&task.id);
            task.usage = measured.and_then(|measured| measured.recent);
            task.peak_mb = measured.map(|measured| measured.peak_mb);
        }
    }

    async fn read(&mut self, api: &YarnApi, nodes: &BTreeSet<&NodeId>) {
        let asks: Vec<_> = nodes.iter().map(|node| tokio::time::timeout(TIMEOUT, self.ask(api, node))).collect();
        let answers: Vec<_> = join_all(asks).await.into_iter().flatten().flatten().collect();
        self.next_read = Some(Instant::now() + if answers.is_empty() { PAUSE_AFTER_SILENCE } else { INTERVAL });
        let earlier = std::mem::take(&mut self.measured);
        self.node_urls.clear();
        for (node, url, beans) in answers {
            self.node_urls.insert(node, url);
            for (task, measured) in beans.containers() {
                let recent = measured.recent.or_else(|| earlier.get(&task)?.recent);
                self.measured.insert(task, ContainerUse { recent, ..measured });
            }
        }
    }

    async fn ask(&self, api: &YarnApi, node: &NodeId) -> Result<(NodeId, Url, Beans), RequestError> {
        let url = match self.node_urls.get(node) {
            Some(known) => known.clone(),
            None => api.node_url(&api.node_info(node).await?)?,
        };
        let request = RestRequest::get(&["jmx"]).with("qry", &format!("{CONTAINER_BEAN}*"));
        let beans = api.ask_service(&url, &request).await?.read::<JmxReply>()?;
        Ok((node.clone(), url, beans))
    }
}
