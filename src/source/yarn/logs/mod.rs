//! Reads the tail of a task's log from its NodeManager.

mod locate;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use self::locate::{LogLocation, LogNotFound};
use super::access::{RequestError, RestRequest};
use super::api::YarnApi;
use super::wire::containers::{ContainersReply, app_of};
use super::wire::logs::{LogFile, unwrap_text};
use super::wire::nodes::NodeInfo;
use crate::model::app::{AppId, app_id_in};
use crate::model::log::{Log, LogRequest};
use crate::model::node::NodeId;
use crate::model::task::TaskId;
use crate::model::text::Text;

/// The files that programs usually write to, in the order in which someone on call would look at them.
const USUAL_FILES: [&str; 3] = ["syslog", "stderr", "stdout"];
static CONTAINER_ID: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)container_(?:e\d+_)?\d+_\d+_\d+_\d+").ok());

impl YarnApi {
    /// Reads the end of a task's log. `request.task` may be any text that holds a container's id.
    pub async fn log(&self, request: &LogRequest) -> Result<Log, RequestError> {
        let task = self.task_in(request.task.raw()).await?;
        let app =
            app_of(&task).ok_or_else(|| RequestError::Impossible(format!("{task} is not a container id").into()))?;
        let not_found = match self.locate_log(&task, &app, request.node.as_ref()).await? {
            Err(not_found) => not_found,
            Ok(location) => match self.read_log(&task, &location, request).await? {
                Ok(log) => return Ok(log),
                Err(why) => LogNotFound { node: Some(location.id), why },
            },
        };
        let command = self.yarn_logs_command(&task, &app, not_found.node.as_ref()).await;
        Err(RequestError::Impossible(format!("{}; on a host of the cluster, try: {command}", not_found.why).into()))
    }

    /// Finds the one container id in `text`.
    async fn task_in(&self, text: &str) -> Result<TaskId, RequestError> {
        let found = CONTAINER_ID.iter().flat_map(|pattern| pattern.find_iter(text));
        let ids: Vec<_> = found.map(|id| id.as_str().to_lowercase()).collect::<BTreeSet<_>>().into_iter().collect();
        let problem = match (ids.as_slice(), app_id_in(text)) {
            ([only], _) => return Ok(only.as_str().into()),
            ([], None) => format!("{} is not a container id; `schedtop get tasks` lists them", Text::from(text)),
            ([], Some(app)) => {
                let master = self.current_attempt(&app).await?.and_then(|attempt| attempt.master());
                format!(
                    "{} is not a container id; {}`schedtop get tasks --filter app={app}` lists the app's live ones",
                    Text::from(text),
                    master.map(|master| format!("the master is {master}, and ")).unwrap_or_default(),
                )
            }
            (several, _) => format!("the text names {}; give one of them", several.join(" and ")),
        };
        Err(RequestError::Impossible(problem.into()))
    }

    /// Reads the requested file from the node that listed it. The inner error says why the node does not give it.
    async fn read_log(
        &self,
        task: &TaskId,
        location: &LogLocation,
        request: &LogRequest,
    ) -> Result<Result<Log, String>, RequestError> {
        let LogLocation { id, node, files } = location;
        let names: Vec<Text> = files.iter().map(|file| file.name.clone()).collect();
        let file = request.file.clone().unwrap_or_else(|| usual_file(files));
        if !names.contains(&file) {
            let names = names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            return Ok(Err(format!("on {id} the task has no log called {file}; there are {names}")));
        }
        // The state is read before the text, so that the text of a task that has ended is complete.
        let is_final = self.has_ended(node, task).await;
        let path = ["ws", "v1", "node", "containerlogs", task.raw(), file.raw()];
        // Before 2.9 the size is ignored, and the whole file comes.
        let text = RestRequest { accept: "text/plain", ..RestRequest::get(&path).large() };
        let reply = match self.ask_node(node, &text.with("size", &format!("-{}", request.bytes))).await {
            Ok(reply) => reply,
            Err(error) if locate::means_log_absent(&error) => return Ok(Err(format!("{id} no longer has {file}"))),
            Err(RequestError::TooLarge { limit_mib, .. }) => {
                return Ok(Err(format!("{file} is over {limit_mib} MiB, and {id} cannot send only its end")));
            }
            Err(error) => return Err(error),
        };
        let (length, text) = unwrap_text(&reply.body);
        let excess = text.len().saturating_sub(request.bytes.try_into().unwrap_or(usize::MAX));
        Ok(Ok(Log { node: Some(id.clone()), files: names, file, length, tail: text[excess..].to_vec(), is_final }))
    }

    /// Whether `node` says that `task` has ended. False if the node does not say.
    async fn has_ended(&self, node: &NodeInfo, task: &TaskId) -> bool {
        let reply = self.ask_node(node, &RestRequest::get(&["ws", "v1", "node", "containers", task.raw()])).await;
        match reply.and_then(|reply| reply.read::<ContainersReply>()) {
            Ok(tasks) => tasks.iter().any(|task| !task.state.is_placed()),
            Err(error) => matches!(error, RequestError::Gone(_)),
        }
    }

    /// The `yarn logs` command to suggest to the user, since it can also read aggregated logs.
    async fn yarn_logs_command(&self, task: &TaskId, app: &AppId, node: Option<&NodeId>) -> String {
        let mut words = vec!["yarn", "logs", "-applicationId", app.raw()];
        // Before Hadoop 2.8 the command looks up neither the owner nor the node, and takes a container only together
        // with its node.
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

/// The file to show when none was asked for: the first of the usual ones that is not empty.
fn usual_file(files: &[LogFile]) -> Text {
    let named = |name: &str| files.iter().find(|file| file.name.raw() == name);
    let filled = USUAL_FILES.into_iter().filter_map(named).find(|file| file.size != Some(0));
    filled.or(named("stdout")).or(files.first()).map(|file| file.name.clone()).unwrap_or_default()
}
