//! Finds the node that has a task's logs. The ResourceManager forgets where a task ran as soon as it ends.

use crate::model::app::AppId;
use crate::model::node::NodeId;
use crate::model::task::TaskId;
use crate::model::units;
use crate::net::error::TransportError;
use crate::source::yarn::access::{FanOut, RequestError, RestRequest, UnexpectedReply};
use crate::source::yarn::api::YarnApi;
use crate::source::yarn::wire::containers::AttemptsReply;
use crate::source::yarn::wire::logs::{LogFile, LogFiles, files_on_page};
use crate::source::yarn::wire::nodes::NodeInfo;

const BEHIND_GATEWAY: &str = "logs are on the NodeManagers, which this gateway hides; give --url the ResourceManager's \
                              own address, with `ssh -D` and --proxy if need be";
/// The usual reason why a node no longer has a task's logs.
const WHY_LOGS_ARE_DELETED: &str = "a NodeManager deletes logs once they are aggregated or old";

/// The node that has a task's logs on its disk, and the list of those logs.
pub struct LogLocation {
    pub id: NodeId,
    pub node: NodeInfo,
    pub files: Vec<LogFile>,
}

/// Why a task's log could not be read from any node.
pub struct LogNotFound {
    /// Where the task ran, if that is known.
    pub node: Option<NodeId>,
    pub why: String,
}

/// What is known about the node that a task ran on.
enum NodeHint {
    /// The task is on this node now.
    Live(NodeId),
    /// The task ran on this node, and may have ended.
    Known(NodeId),
    /// The node is not known. The list holds the nodes that the task's app uses now, which are the likeliest.
    Unknown(Vec<NodeId>),
}

impl YarnApi {
    /// Finds the node that has the logs of `task`. `node` is the node that the caller already knows it ran on, if any.
    ///
    /// The outer error is a failed request. The inner error means that the log is not to be found.
    pub(super) async fn locate_log(
        &self,
        task: &TaskId,
        app: &AppId,
        node: Option<&NodeId>,
    ) -> Result<Result<LogLocation, LogNotFound>, RequestError> {
        let is_named = node.is_some();
        let node_hint = match node {
            Some(node) => NodeHint::Known(node.clone()),
            None => self.node_hint(task, app).await?,
        };
        let (id, reason) = match node_hint {
            NodeHint::Live(id) => (id, "the task has not started yet, or its logs have been aggregated"),
            NodeHint::Known(id) => (id, WHY_LOGS_ARE_DELETED),
            NodeHint::Unknown(likeliest) => return self.search(task, &likeliest).await,
        };
        let why = match self.unmasked_node(&id).await {
            Ok(None) => BEHIND_GATEWAY.into(),
            Ok(Some(node)) if node.web_address().is_some() => match self.log_files(&node, task).await {
                Ok(files) if files.is_empty() => format!("{id} has no log of this task: {reason}"),
                Ok(files) => return Ok(Ok(LogLocation { id, node, files })),
                // A caller who names the node is following the log, and will retry after an error.
                Err(error @ RequestError::Transport(TransportError::Unreachable { .. })) if !is_named => {
                    error.to_string()
                }
                Err(error) => return Err(error),
            },
            Ok(Some(_)) | Err(RequestError::Gone(_)) => format!("its node, {id}, has left the cluster"),
            Err(error) => return Err(error),
        };
        Ok(Err(LogNotFound { node: Some(id), why }))
    }

    /// Asks the ResourceManager where `task` is, among its app's live tasks and past masters.
    async fn node_hint(&self, task: &TaskId, app: &AppId) -> Result<NodeHint, RequestError> {
        let live = or_empty(self.app_tasks(app).await)?;
        if let Some(node) = live.iter().find(|live| live.id == *task).and_then(|live| live.node.clone()) {
            return Ok(NodeHint::Live(node));
        }
        let attempts =
            or_empty(self.get::<AttemptsReply>(RestRequest::get(&["apps", app.raw(), "appattempts"])).await)?;
        let attempt = attempts.into_iter().find(|attempt| attempt.master().as_ref() == Some(task));
        // A gateway encrypts this id, and then it has no port.
        Ok(match attempt.and_then(|attempt| attempt.node).filter(|node| node.contains(':')) {
            Some(node) => NodeHint::Known(node.into()),
            None => NodeHint::Unknown(live.into_iter().filter_map(|task| task.node).collect()),
        })
    }

    /// Asks every NodeManager for the logs of `task`, starting with the `likeliest`.
    async fn search(
        &self,
        task: &TaskId,
        likeliest: &[NodeId],
    ) -> Result<Result<LogLocation, LogNotFound>, RequestError> {
        let listed = self.node_infos().await?;
        if listed.iter().any(NodeInfo::is_masked) {
            return Ok(Err(LogNotFound { node: None, why: BEHIND_GATEWAY.into() }));
        }
        let (present, departed): (Vec<_>, Vec<_>) = listed.into_iter().partition(|node| node.web_address().is_some());
        let mut present: Vec<_> = present.into_iter().filter_map(|node| Some((node.model()?.id, node))).collect();
        present.sort_by_cached_key(|(id, _)| !likeliest.contains(id));
        let ask = |(id, node)| async move {
            let files = self.log_files(&node, task).await?;
            Ok(LogLocation { id, node, files })
        };
        let mut fan_out =
            FanOut::run(present.into_iter().map(ask).collect(), |location| !location.files.is_empty()).await;
        if let Some(location) = fan_out.answers.pop_if(|location| !location.files.is_empty()) {
            return Ok(Ok(location));
        }
        let asked = (!fan_out.answers.is_empty()).then(|| {
            format!(
                "{} answered with no log of this task: {WHY_LOGS_ARE_DELETED}",
                units::counted(fan_out.answers.len(), "node")
            )
        });
        let departed =
            (!departed.is_empty()).then(|| format!("{} left the cluster", units::counted(departed.len(), "node")));
        let unknown = "the ResourceManager does not know where this task ran".to_owned();
        let parts: Vec<_> = [Some(unknown), asked, fan_out.gap(), departed].into_iter().flatten().collect();
        Ok(Err(LogNotFound { node: None, why: parts.join("; ") }))
    }

    /// The logs of `task` on `node`. The list is empty if the node says that it has none.
    async fn log_files(&self, node: &NodeInfo, task: &TaskId) -> Result<Vec<LogFile>, RequestError> {
        let list = RestRequest::get(&["ws", "v1", "node", "containers", task.raw(), "logs"]);
        let files = match self.ask_node(node, &list).await {
            // Before 2.9 only a web page lists them. Its address ends in the app's owner, for whom any word will do.
            Err(RequestError::NotYarn { what: UnexpectedReply::NotFoundPage, .. }) => {
                let page = RestRequest {
                    accept: "text/html",
                    ..RestRequest::get(&["node", "containerlogs", task.raw(), "-"])
                };
                self.ask_node(node, &page).await.and_then(|reply| files_on_page(&reply))
            }
            result => result.and_then(|reply| reply.read::<LogFiles>()),
        };
        let mut files = files.or_else(|error| if means_log_absent(&error) { Ok(Vec::new()) } else { Err(error) })?;
        files.sort();
        Ok(files)
    }
}

/// Treats a list that the ResourceManager cannot or will not give as empty, since the nodes may still have the app's
/// logs.
fn or_empty<T>(result: Result<Vec<T>, RequestError>) -> Result<Vec<T>, RequestError> {
    match result {
        Err(
            RequestError::Gone(_)
            | RequestError::Forbidden { .. }
            | RequestError::Failed { .. }
            | RequestError::Impossible(_),
        ) => Ok(Vec::new()),
        result => result,
    }
}

/// Whether `error` is one of the ways in which a NodeManager says that it has no such log.
pub fn means_log_absent(error: &RequestError) -> bool {
    let phrases = ["Unknown container", "Cannot find this log", "not yet running", "wasn't started", "was aggregated"];
    match error {
        RequestError::Gone(_) => true,
        RequestError::Failed { message, .. } => phrases.iter().any(|phrase| message.raw().contains(phrase)),
        // The NodeManager redirects to the server of aggregated logs.
        RequestError::NotYarn { what: UnexpectedReply::Redirect(target), .. } => target.raw().contains("container_"),
        _ => false,
    }
}
