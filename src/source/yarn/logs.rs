//! Reads the tail of a task's log from its NodeManager.

use super::access::{Fault, Request};
use super::api::Api;
use super::wire::containers::app_of;
use super::wire::logs::{LogFiles, unwrap_text};
use super::wire::nodes::NodeInfo;
use crate::model::app::AppId;
use crate::model::log::{Log, LogRequest};
use crate::model::node::NodeId;
use crate::model::text::Text;

/// Where programs usually write, in the order in which someone on call would look.
const USUAL_FILES: [&str; 3] = ["syslog", "stderr", "stdout"];

impl Api {
    pub async fn log(&self, request: &LogRequest) -> Result<Log, Fault> {
        let task = &request.task;
        let app = app_of(task).ok_or_else(|| Fault::Impossible(format!("{task} is not a container id").into()))?;
        self.read_log(request, &app).await.map_err(|fault| match fault {
            Fault::Gone(_) | Fault::NotYarn { .. } => Fault::Impossible(
                format!("its node no longer has this log; try: yarn logs -applicationId {app} -containerId {task}")
                    .into(),
            ),
            other => other,
        })
    }

    async fn read_log(&self, request: &LogRequest, app: &AppId) -> Result<Log, Fault> {
        let id = self.node_of(request, app).await?;
        let node = self.node_info(&id).await?;
        let task = request.task.raw();
        let listed = self.log_files(&node, task).await?;
        let files: Vec<Text> = listed.iter().map(|(name, _)| name.clone()).collect();
        let usual = |name: &&str| listed.iter().find(|(file, size)| file.raw() == *name && *size != Some(0));
        let chosen = request.file.as_ref().or(USUAL_FILES.iter().find_map(usual).map(|(file, _)| file));
        let file =
            chosen.or(files.iter().find(|file| file.raw() == "stdout")).or(files.first()).cloned().unwrap_or_default();
        if !files.contains(&file) && !files.is_empty() {
            let names = files.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            return Err(Fault::Impossible(format!("it has no log called {file}; there are {names}").into()));
        }

        let text =
            Request { accept: "text/plain", ..Request::get(&["ws", "v1", "node", "containerlogs", task, file.raw()]) };
        let reply = self.ask_node(&node, &text.with("size", &format!("-{}", request.bytes))).await?;
        let (length, text) = unwrap_text(&reply.body);
        // Before 3.1 the size is ignored.
        let excess = text.len().saturating_sub(request.bytes.try_into().unwrap_or(usize::MAX));
        Ok(Log { node: Some(id), files, file, length, tail: text[excess..].to_vec() })
    }

    async fn node_of(&self, request: &LogRequest, app: &AppId) -> Result<NodeId, Fault> {
        if let Some(node) = &request.node {
            return Ok(node.clone());
        }
        let live = self.app_tasks(app).await?.into_iter().find(|task| task.id == request.task);
        if let Some(node) = live.and_then(|task| task.node) {
            return Ok(node);
        }
        let attempt =
            self.current_attempt(app).await?.filter(|attempt| attempt.master().as_ref() == Some(&request.task));
        attempt.and_then(|attempt| attempt.node).map(NodeId::from).ok_or_else(|| Fault::Gone("it has ended".into()))
    }

    async fn log_files(&self, node: &NodeInfo, task: &str) -> Result<Vec<(Text, Option<i64>)>, Fault> {
        let reply = match self.ask_node(node, &Request::get(&["ws", "v1", "node", "containers", task, "logs"])).await {
            // Before 3.1 only the container itself lists its files.
            Err(Fault::NotYarn { .. }) => {
                self.ask_node(node, &Request::get(&["ws", "v1", "node", "containers", task])).await
            }
            result => result,
        };
        let mut files = reply?.read::<LogFiles>()?;
        files.sort();
        Ok(files)
    }
}
