//! Finds the node that has a task's logs. The ResourceManager forgets where a task ran as soon as it ends.

use crate::model::app::AppId;
use crate::model::node::NodeId;
use crate::model::task::TaskId;
use crate::model::units;
use crate::net::error::TransportError;
use crate::source::yarn::access::{Fault, Request, Survey};
use crate::source::yarn::api::Api;
use crate::source::yarn::wire::containers::AttemptsReply;
use crate::source::yarn::wire::logs::{LogFile, LogFiles, files_on_page};
use crate::source::yarn::wire::nodes::NodeInfo;

const BEHIND_GATEWAY: &str = "logs are on the NodeManagers, which this gateway hides; give --url the ResourceManager's \
                              own address, with `ssh -D` and --proxy if need be";
const WHY_LOGS_GO: &str = "a node drops logs once they are aggregated or old";

/// A node, and the logs of one task on its disk.
pub struct Holder {
    pub id: NodeId,
    pub node: NodeInfo,
    pub files: Vec<LogFile>,
}

/// Why no node gave a log.
pub struct Miss {
    /// Where the task ran, if that is known.
    pub node: Option<NodeId>,
    pub why: String,
}

/// What the ResourceManager remembers of where a task is.
enum Whereabouts {
    Live(NodeId),
    /// It may have ended.
    Known(NodeId),
    /// With the nodes that its app uses now, which are the likeliest.
    Unknown(Vec<NodeId>),
}

impl Api {
    pub(super) async fn locate_log(
        &self,
        task: &TaskId,
        app: &AppId,
        node: Option<&NodeId>,
    ) -> Result<Result<Holder, Miss>, Fault> {
        let is_named = node.is_some();
        let whereabouts = match node {
            Some(node) => Whereabouts::Known(node.clone()),
            None => self.whereabouts(task, app).await?,
        };
        let (id, reason) = match whereabouts {
            Whereabouts::Live(id) => (id, "it has yet to start, or its logs have been aggregated"),
            Whereabouts::Known(id) => (id, WHY_LOGS_GO),
            Whereabouts::Unknown(likeliest) => return self.search(task, &likeliest).await,
        };
        let why = match self.unmasked_node(&id).await {
            Ok(None) => BEHIND_GATEWAY.into(),
            Ok(Some(node)) if node.web_address().is_some() => match self.log_files(&node, task).await {
                Ok(files) if files.is_empty() => format!("{id} has no log of this task: {reason}"),
                Ok(files) => return Ok(Ok(Holder { id, node, files })),
                // One who names the node is watching it, and will ask again.
                Err(fault @ Fault::Transport(TransportError::Unreachable { .. })) if !is_named => fault.to_string(),
                Err(fault) => return Err(fault),
            },
            Ok(Some(_)) | Err(Fault::Gone(_)) => format!("its node, {id}, has left the cluster"),
            Err(fault) => return Err(fault),
        };
        Ok(Err(Miss { node: Some(id), why }))
    }

    async fn whereabouts(&self, task: &TaskId, app: &AppId) -> Result<Whereabouts, Fault> {
        let live = or_nothing(self.app_tasks(app).await)?;
        if let Some(node) = live.iter().find(|live| live.id == *task).and_then(|live| live.node.clone()) {
            return Ok(Whereabouts::Live(node));
        }
        let attempts = or_nothing(self.get::<AttemptsReply>(Request::get(&["apps", app.raw(), "appattempts"])).await)?;
        let attempt = attempts.into_iter().find(|attempt| attempt.master().as_ref() == Some(task));
        // A gateway encrypts this id, and then it has no port.
        Ok(match attempt.and_then(|attempt| attempt.node).filter(|node| node.contains(':')) {
            Some(node) => Whereabouts::Known(node.into()),
            None => Whereabouts::Unknown(live.into_iter().filter_map(|task| task.node).collect()),
        })
    }

    async fn search(&self, task: &TaskId, likeliest: &[NodeId]) -> Result<Result<Holder, Miss>, Fault> {
        let listed = self.node_infos().await?;
        if listed.iter().any(NodeInfo::is_masked) {
            return Ok(Err(Miss { node: None, why: BEHIND_GATEWAY.into() }));
        }
        let (present, departed): (Vec<_>, Vec<_>) = listed.into_iter().partition(|node| node.web_address().is_some());
        let mut present: Vec<_> = present.into_iter().filter_map(|node| Some((node.model()?.id, node))).collect();
        present.sort_by_cached_key(|(id, _)| !likeliest.contains(id));
        let ask = |(id, node)| async move {
            let files = self.log_files(&node, task).await?;
            Ok(Holder { id, node, files })
        };
        let mut survey = Survey::run(present.into_iter().map(ask).collect(), |holder| !holder.files.is_empty()).await;
        if let Some(holder) = survey.answers.pop_if(|holder| !holder.files.is_empty()) {
            return Ok(Ok(holder));
        }
        let asked = (!survey.answers.is_empty()).then(|| {
            format!("{} answered with no log of this task: {WHY_LOGS_GO}", units::counted(survey.answers.len(), "node"))
        });
        let departed =
            (!departed.is_empty()).then(|| format!("{} left the cluster", units::counted(departed.len(), "node")));
        let unknown = "the ResourceManager does not know where this task ran".to_owned();
        let parts: Vec<_> = [Some(unknown), asked, survey.gap(), departed].into_iter().flatten().collect();
        Ok(Err(Miss { node: None, why: parts.join("; ") }))
    }

    /// Empty if the node says that it has none.
    async fn log_files(&self, node: &NodeInfo, task: &TaskId) -> Result<Vec<LogFile>, Fault> {
        let list = Request::get(&["ws", "v1", "node", "containers", task.raw(), "logs"]);
        let files = match self.ask_node(node, &list).await {
            // Before 2.9 only a web page lists them. Its address ends in the app's owner, for whom any word will do.
            Err(Fault::NotYarn { what, .. }) if what.raw().contains("(404)") => {
                let page = Request { accept: "text/html", ..Request::get(&["node", "containerlogs", task.raw(), "-"]) };
                self.ask_node(node, &page).await.and_then(|reply| files_on_page(&reply))
            }
            result => result.and_then(|reply| reply.read::<LogFiles>()),
        };
        let mut files = files.or_else(|fault| if says_absent(&fault) { Ok(Vec::new()) } else { Err(fault) })?;
        files.sort();
        Ok(files)
    }
}

/// The nodes may still have the logs of an app that the ResourceManager cannot or will not tell of.
fn or_nothing<T>(result: Result<Vec<T>, Fault>) -> Result<Vec<T>, Fault> {
    match result {
        Err(Fault::Gone(_) | Fault::Forbidden { .. } | Fault::Failed { .. } | Fault::Impossible(_)) => Ok(Vec::new()),
        result => result,
    }
}

/// Whether this is one of the ways in which a NodeManager says that it has no such log.
pub fn says_absent(fault: &Fault) -> bool {
    let phrases = ["Unknown container", "Cannot find this log", "not yet running", "wasn't started", "was aggregated"];
    match fault {
        Fault::Gone(_) => true,
        Fault::Failed { message, .. } => phrases.iter().any(|phrase| message.raw().contains(phrase)),
        // It points to the log server.
        Fault::NotYarn { what, .. } => what.raw().starts_with("a redirect") && what.raw().contains("container_"),
        _ => false,
    }
}
