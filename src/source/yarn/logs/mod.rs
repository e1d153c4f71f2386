//! Reads tasks' logs from their NodeManagers, the history server or the timeline server, whichever has them.

mod locate;
mod server;
mod stream;
mod target;

pub use self::locate::AppLogs;
use self::locate::LogNotFound;
pub use self::server::LogLocation;
use self::server::LogServer;
pub use self::stream::stream;
use self::target::LogTarget;
use super::access::{RequestError, RestRequest};
use super::api::YarnApi;
use super::wire::containers::ContainersReply;
use super::wire::logs::LogFile;
use crate::model::log::{Log, LogRequest};
use crate::model::task::TaskId;
use crate::model::text::Text;

/// The files that programs usually write to, in the order in which someone on call would look at them.
pub const USUAL_FILES: [&str; 3] = ["syslog", "stderr", "stdout"];

impl YarnApi {
    /// Reads the end of a task's log. `request.task` may be any text that names a container, an attempt or an app.
    pub async fn log(&self, request: &LogRequest) -> Result<Log, RequestError> {
        let target = LogTarget::parse(request.task.raw())?;
        let logs = AppLogs::read(self, &target.app).await?;
        let task = logs.main_task(&target.part).await?;
        let location = match logs.locate(&task, request.node.as_ref()).await? {
            Ok(location) => location,
            // A caller who names the node is following the log, and will retry after an error.
            Err(LogNotFound { unanswered: Some(error), .. }) if request.node.is_some() => return Err(error),
            Err(not_found) => return Err(logs.not_found_error(&task, not_found).await),
        };
        let file = match &request.file {
            Some(name) => location.file_named(name)?,
            None => usual_file(&location.files).ok_or_else(|| location.lacks(&"output".into()))?,
        };
        // The state is read before the text, so that the text of a task that has ended is complete.
        let is_final = self.has_ended(&location).await;
        // A log that has just been aggregated is found on the next try.
        let gone = || RequestError::Gone(format!("{} no longer has {}", location.server, file.name).into());
        let (length, tail) = location.tail(self, file, request.bytes).await?.ok_or_else(gone)?;
        let files = location.files.iter().map(|file| file.name.clone()).collect();
        Ok(Log {
            task: Some(task),
            node: location.node.clone(),
            files,
            file: file.name.clone(),
            length,
            tail,
            is_final,
        })
    }

    /// Whether the task at `location` is known to have ended.
    async fn has_ended(&self, location: &LogLocation) -> bool {
        let LogServer::Node(node) = &location.server else { return true };
        let request = RestRequest::get(&["ws", "v1", "node", "containers", location.task.raw()]);
        match self.ask_service(node, &request).await.and_then(|reply| reply.read::<ContainersReply>()) {
            Ok(tasks) => tasks.iter().any(|task| !task.state.is_placed()),
            Err(error) => matches!(error, RequestError::Gone(_)),
        }
    }
}

impl LogLocation {
    fn file_named(&self, name: &Text) -> Result<&LogFile, RequestError> {
        self.files.iter().find(|file| file.name == *name).ok_or_else(|| self.lacks(name))
    }

    fn lacks(&self, name: &Text) -> RequestError {
        let names: Vec<_> = self.files.iter().map(|file| file.name.to_string()).collect();
        RequestError::Impossible(
            format!("{} has no log called {name}; there are {}", self.task, names.join(", ")).into(),
        )
    }
}

impl AppLogs<'_> {
    /// The error for logs that no server has. It suggests `yarn logs`, which reads aggregated logs without a server.
    async fn not_found_error(&self, task: &TaskId, LogNotFound { node, why, .. }: LogNotFound) -> RequestError {
        let mut words = vec!["yarn", "logs", "-applicationId", self.id.raw()];
        // Before Hadoop 2.8 the command looks up neither the owner nor the node, and takes a container only together
        // with its node.
        let is_old = self.api.info().await.is_ok_and(|info| info.is_before(2, 8));
        match &node {
            _ if !is_old => words.extend(["-containerId", task.raw()]),
            Some(node) => words.extend(["-containerId", task.raw(), "-nodeAddress", node.raw()]),
            None => {}
        }
        words.extend(self.app.iter().filter(|_| is_old).flat_map(|app| ["-appOwner", app.user.raw()]));
        let command = shlex::try_join(words).unwrap_or_else(|_| format!("yarn logs -applicationId {}", self.id));
        RequestError::Impossible(format!("{why}; on a host of the cluster, try: {command}").into())
    }
}

/// The file to show when none was asked for: the first of the usual ones that is not empty.
fn usual_file(files: &[LogFile]) -> Option<&LogFile> {
    let named = |name: &str| files.iter().find(|file| file.name.raw() == name);
    let filled = USUAL_FILES.into_iter().filter_map(named).find(|file| file.size != Some(0));
    filled.or(named("stdout")).or(files.first())
}
