//! Reads the tail of a task's log from its NodeManager.

mod locate;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use self::locate::{Holder, Miss};
use super::access::{Fault, Request};
use super::api::Api;
use super::wire::containers::{ContainersReply, app_of};
use super::wire::logs::{LogFile, unwrap_text};
use super::wire::nodes::NodeInfo;
use crate::model::app::{AppId, app_id_in};
use crate::model::log::{Log, LogRequest};
use crate::model::node::NodeId;
use crate::model::task::TaskId;
use crate::model::text::Text;

/// Where programs usually write, in the order in which someone on call would look.
const USUAL_FILES: [&str; 3] = ["syslog", "stderr", "stdout"];
static CONTAINER_ID: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)container_(?:e\d+_)?\d+_\d+_\d+_\d+").ok());

impl Api {
    /// `request.task` may be any text that holds a container's id.
    pub async fn log(&self, request: &LogRequest) -> Result<Log, Fault> {
        let task = self.task_in(request.task.raw()).await?;
        let app = app_of(&task).ok_or_else(|| Fault::Impossible(format!("{task} is not a container id").into()))?;
        let miss = match self.locate_log(&task, &app, request.node.as_ref()).await? {
            Err(miss) => miss,
            Ok(holder) => match self.read_log(&task, &holder, request).await? {
                Ok(log) => return Ok(log),
                Err(why) => Miss { node: Some(holder.id), why },
            },
        };
        let command = self.yarn_logs_command(&task, &app, miss.node.as_ref()).await;
        Err(Fault::Impossible(format!("{}; on a host of the cluster, try: {command}", miss.why).into()))
    }

    async fn task_in(&self, text: &str) -> Result<TaskId, Fault> {
        let found = CONTAINER_ID.iter().flat_map(|pattern| pattern.find_iter(text));
        let ids: Vec<_> = found.map(|id| id.as_str().to_lowercase()).collect::<BTreeSet<_>>().into_iter().collect();
        let problem = match (ids.as_slice(), app_id_in(text)) {
            ([only], _) => return Ok(only.as_str().into()),
            ([], None) => format!("{} is not a container id; `schedtop get tasks` lists them", Text::from(text)),
            ([], Some(app)) => {
                let master = self.current_attempt(&app).await?.and_then(|attempt| attempt.master());
                format!(
                    "{} is not a container id; {}`schedtop get tasks --filter app={app}` lists that app's live ones",
                    Text::from(text),
                    master.map(|master| format!("the master is {master}, and ")).unwrap_or_default(),
                )
            }
            (several, _) => format!("that names {}; give one of them", several.join(" and ")),
        };
        Err(Fault::Impossible(problem.into()))
    }

    /// The inner error says why the node that listed the file does not give it.
    async fn read_log(
        &self,
        task: &TaskId,
        holder: &Holder,
        request: &LogRequest,
    ) -> Result<Result<Log, String>, Fault> {
        let Holder { id, node, files } = holder;
        let names: Vec<Text> = files.iter().map(|file| file.name.clone()).collect();
        let file = request.file.clone().unwrap_or_else(|| usual_file(files));
        if !names.contains(&file) {
            let names = names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            return Ok(Err(format!("on {id} it has no log called {file}; there are {names}")));
        }
        // Asked first, so that the text of a task that has ended is its last.
        let is_final = self.has_ended(node, task).await;
        let path = ["ws", "v1", "node", "containerlogs", task.raw(), file.raw()];
        // Before 2.9 the size is ignored, and the whole file comes.
        let text = Request { accept: "text/plain", ..Request::get(&path).large() };
        let reply = match self.ask_node(node, &text.with("size", &format!("-{}", request.bytes))).await {
            Ok(reply) => reply,
            Err(fault) if locate::says_absent(&fault) => return Ok(Err(format!("{id} no longer has {file}"))),
            Err(Fault::Endless { limit_mib, .. }) => {
                return Ok(Err(format!("{file} is over {limit_mib} MiB, and {id} cannot send only its end")));
            }
            Err(fault) => return Err(fault),
        };
        let (length, text) = unwrap_text(&reply.body);
        let excess = text.len().saturating_sub(request.bytes.try_into().unwrap_or(usize::MAX));
        Ok(Ok(Log { node: Some(id.clone()), files: names, file, length, tail: text[excess..].to_vec(), is_final }))
    }

    /// False also where the node does not say.
    async fn has_ended(&self, node: &NodeInfo, task: &TaskId) -> bool {
        let reply = self.ask_node(node, &Request::get(&["ws", "v1", "node", "containers", task.raw()])).await;
        match reply.and_then(|reply| reply.read::<ContainersReply>()) {
            Ok(tasks) => tasks.iter().any(|task| !task.state.is_placed()),
            Err(fault) => matches!(fault, Fault::Gone(_)),
        }
    }

    /// Hadoop's own command, which also reads aggregated logs.
    async fn yarn_logs_command(&self, task: &TaskId, app: &AppId, node: Option<&NodeId>) -> String {
        let mut words = vec!["yarn", "logs", "-applicationId", app.raw()];
        // Before 2.8 it finds out neither the owner nor the node, and takes a container only with its node.
        let is_old = self.info().await.is_ok_and(|info| info.is_before(2, 8));
        let owner = if is_old { self.app(app).await.ok().map(|app| app.user) } else { None };
        match node {
            _ if !is_old => words.extend(["-containerId", task.raw()]),
            Some(node) => words.extend(["-containerId", task.raw(), "-nodeAddress", node.raw()]),
            None => {}
        }
        words.extend(owner.iter().flat_map(|owner| ["-appOwner", owner.raw()]));
        shlex::try_join(words).unwrap_or_else(|_| format!("yarn logs -applicationId {app}"))
    }
}

fn usual_file(files: &[LogFile]) -> Text {
    let named = |name: &str| files.iter().find(|file| file.name.raw() == name);
    let filled = USUAL_FILES.into_iter().filter_map(named).find(|file| file.size != Some(0));
    filled.or(named("stdout")).or(files.first()).map(|file| file.name.clone()).unwrap_or_default()
}
