//! Lists tasks (YARN's containers), which YARN gives only for one app or one node at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use super::access::{FanOut, RequestError, RestRequest};
use super::api::YarnApi;
use super::completeness::{CheckedList, CompletenessCheck, REREAD_PAUSE};
use super::wire::containers::{AttemptInfo, ContainersReply};
use super::wire::nodes::NodeInfo;
use crate::model::app::{App, AppId, AppState};
use crate::model::node::NodeId;
use crate::model::task::{Role, Task, TaskScope};
use crate::model::text::Text;
use crate::model::units;

/// The tasks that could be listed.
#[derive(Default)]
pub struct TaskList {
    pub tasks: Vec<Task>,
    /// Why some tasks may be missing.
    pub gap: Option<Text>,
}

impl YarnApi {
    /// Lists the tasks in `scope`, from the NodeManagers if the ResourceManager is too old to list them.
    pub async fn tasks(&self, scope: &TaskScope) -> Result<TaskList, RequestError> {
        let listed = match scope {
            TaskScope::App(app) => self.counted_app_tasks(app).await,
            TaskScope::Node(node) => return self.node_tasks(node).await,
            TaskScope::All => self.scan_apps(|_| true, None).await,
        };
        match (listed, scope) {
            (Err(RequestError::Impossible(_)), TaskScope::App(app)) => self.tasks_from_nodes(Some(app)).await,
            (Err(RequestError::Impossible(_)), _) => self.tasks_from_nodes(None).await,
            (listed, _) => listed,
        }
    }

    /// Lists an app's tasks from the ResourceManager alone. Returns [`RequestError::Impossible`] on a release that has
    /// no such list.
    pub async fn app_tasks(&self, app: &AppId) -> Result<Vec<Task>, RequestError> {
        let Some(attempt) = self.current_attempt(app).await? else { return Ok(Vec::new()) };
        let Some(attempt_id) = attempt.id(app) else { return Ok(Vec::new()) };
        let request = RestRequest::get(&["apps", app.raw(), "appattempts", &attempt_id, "containers"]).large();
        let mut tasks = match self.get::<ContainersReply>(request).await {
            Err(error @ RequestError::NotYarn { .. }) if error.is_not_found() => {
                return Err(RequestError::Impossible("listing an app's tasks needs Hadoop 2.9".into()));
            }
            result => result?,
        };
        set_roles(tasks.iter_mut(), &attempt);
        tasks.iter_mut().filter_map(|task| task.since.as_mut()).for_each(|since| *since = self.clock().to_ours(*since));
        Ok(tasks)
    }

    /// Lists an app's tasks, and checks them against the app's own count if that can be read.
    pub async fn counted_app_tasks(&self, id: &AppId) -> Result<TaskList, RequestError> {
        match self.app(id).await {
            Ok(app) => self.tasks_of(&app).await,
            Err(gone @ RequestError::Gone(_)) => Err(gone),
            Err(_) => Ok(TaskList { tasks: self.app_tasks(id).await?, gap: None }),
        }
    }

    /// Lists the tasks of `app`, and checks them against its count. Tasks come and go, so the list is reported as
    /// incomplete only if it still is when read again, between two readings of the count.
    pub async fn tasks_of(&self, app: &App) -> Result<TaskList, RequestError> {
        let count_of = |app: &App| if app.state.is_live() { app.running_tasks.unwrap_or(0) } else { 0 };
        let list = async || match self.app_tasks(&app.id).await {
            Err(RequestError::Gone(_)) => Ok(Vec::new()),
            result => result,
        };
        let mut tasks = list().await?;
        if tasks.is_empty() && app.is_hidden() && app.state == AppState::Running {
            let gap = format!("the tasks of {} are hidden from this user; give --user a name that may view it", app.id);
            return Ok(TaskList { tasks, gap: Some(gap.into()) });
        }
        let mut expected = count_of(app);
        for pause in [Duration::ZERO, REREAD_PAUSE] {
            if (tasks.len() as i64) < expected {
                tokio::time::sleep(pause).await;
                let before = count_of(&self.app(&app.id).await?);
                tasks = list().await?;
                expected = before.min(count_of(&self.app(&app.id).await?));
            }
        }
        let gap = format!("{} has {}, and {} could be listed", app.id, units::counted(expected, "task"), tasks.len());
        Ok(TaskList { gap: ((tasks.len() as i64) < expected).then(|| gap.into()), tasks })
    }

    /// Lists a node's tasks. Tasks come and go, so a list that falls short of the node's count is read once more.
    pub async fn node_tasks(&self, id: &NodeId) -> Result<TaskList, RequestError> {
        match self.read_node_tasks(id).await? {
            TaskList { gap: Some(_), .. } => self.read_node_tasks(id).await,
            complete => Ok(complete),
        }
    }

    /// Lists a node's tasks once. The NodeManager says which apps to look at. The ResourceManager also knows the tasks
    /// that are placed but not launched, and how many there must be.
    async fn read_node_tasks(&self, id: &NodeId) -> Result<TaskList, RequestError> {
        let Some(info) = self.unmasked_node(id).await? else { return self.masked_node_tasks(id).await };
        let expected = info.model().and_then(|node| node.tasks).and_then(|count| usize::try_from(count).ok());
        if expected == Some(0) {
            return Ok(TaskList::default());
        }
        let is_here = |task: &Task| task.node.as_ref() == Some(id);
        let launched_tasks = self.launched_tasks(&info).await;
        let mut tasks = Vec::new();
        for app in launched_tasks.iter().flatten().map(|task| &task.app).collect::<BTreeSet<_>>() {
            tasks.extend(self.app_tasks(app).await.unwrap_or_default().into_iter().filter(is_here));
        }
        let add_missing = |tasks: &mut Vec<Task>, more: Vec<Task>| {
            let known: BTreeSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
            tasks.extend(more.into_iter().filter(|task| !known.contains(&task.id)));
        };
        let problem = launched_tasks.as_ref().err().map(|error| format!(" ({error})")).unwrap_or_default();
        add_missing(&mut tasks, launched_tasks.unwrap_or_default());
        if expected.is_none_or(|expected| tasks.len() < expected) {
            match self.scan_apps(is_here, expected).await {
                Err(RequestError::Impossible(_)) => {}
                scanned => add_missing(&mut tasks, scanned?.tasks),
            }
        }
        self.mark_masters(&mut tasks).await;
        let gap = match expected {
            Some(expected) if tasks.len() >= expected => None,
            Some(expected) => Some(format!(
                "{id} has {}, and {} could be listed{problem}",
                units::counted(expected, "task"),
                tasks.len()
            )),
            None => Some(format!("{id} does not say how many tasks it has{problem}")),
        };
        Ok(TaskList { tasks, gap: gap.map(Text::from) })
    }

    /// Reads a node by its real id. `None` if a gateway hides which node is which.
    ///
    /// Knox treats any id that it is given as one that it has encrypted, and fails on a real one, so a gateway is asked
    /// for the whole list.
    pub async fn unmasked_node(&self, id: &NodeId) -> Result<Option<NodeInfo>, RequestError> {
        if !self.managers.active().address.is_gateway() {
            return Ok(Some(self.node_info(id).await?).filter(|node| !node.is_masked()));
        }
        let listed = self.node_infos().await?;
        if listed.iter().any(NodeInfo::is_masked) {
            return Ok(None);
        }
        let found = listed.into_iter().find(|node| node.model().is_some_and(|node| node.id == *id));
        found.map(Some).ok_or_else(|| RequestError::Gone(format!("{id} is not in the cluster").into()))
    }

    /// Lists the tasks of a node that a gateway has masked. The gateway does not mask the node id in a task, so the
    /// tasks can be found by the node's real id.
    async fn masked_node_tasks(&self, id: &NodeId) -> Result<TaskList, RequestError> {
        let id = &self.masked_nodes.real_id(id).await.unwrap_or_else(|| id.clone());
        if !id.raw().contains(':') {
            let why = "the gateway hides which node this is; the list of all tasks gives the real node of each";
            return Err(RequestError::Impossible(why.into()));
        }
        self.scan_apps(|task| task.node.as_ref() == Some(id), None).await
    }

    /// Lists the tasks of `app`, or of every app, that the NodeManagers have launched. Before Hadoop 2.9 this is the
    /// only list of tasks.
    pub async fn tasks_from_nodes(&self, app: Option<&AppId>) -> Result<TaskList, RequestError> {
        const LIMITATION: &str = "before Hadoop 2.9 only the NodeManagers list tasks";
        let mut busy = self.listed_nodes(&mut CompletenessCheck::default()).await?.into_complete()?;
        busy.retain(|node| node.model().is_some_and(|node| node.tasks != Some(0)));
        if busy.iter().any(NodeInfo::is_masked) {
            return Err(RequestError::Impossible(format!("{LIMITATION}, and this gateway hides them").into()));
        }
        let fan_out = FanOut::run(busy.iter().map(|node| self.launched_tasks(node)).collect(), |_| false).await;
        let gap = fan_out.gap().map(|gap| Text::from(format!("{LIMITATION}, and {gap}")));
        if let Some(gap) = gap.clone().filter(|_| fan_out.answers.is_empty()) {
            return Err(RequestError::Impossible(gap));
        }
        let mut tasks: Vec<_> = fan_out.answers.into_iter().flatten().collect();
        tasks.retain(|task| app.is_none_or(|app| task.app == *app));
        self.mark_masters(&mut tasks).await;
        Ok(TaskList { tasks, gap })
    }

    /// Looks up the role of each task that lacks one, since a NodeManager does not say which of its tasks are masters.
    async fn mark_masters(&self, tasks: &mut [Task]) {
        let apps: BTreeSet<_> =
            tasks.iter().filter(|task| task.role == Role::Unknown).map(|task| task.app.clone()).collect();
        for app in apps {
            let Ok(Some(attempt)) = self.current_attempt(&app).await else { continue };
            set_roles(tasks.iter_mut().filter(|task| task.app == app), &attempt);
        }
    }

    /// The live tasks that the NodeManager of `node` has launched.
    async fn launched_tasks(&self, node: &NodeInfo) -> Result<Vec<Task>, RequestError> {
        let reply = self.ask_node(node, &RestRequest::get(&["ws", "v1", "node", "containers"])).await?;
        Ok(reply.read::<ContainersReply>()?.into_iter().filter(|task| task.state.is_placed()).collect())
    }

    /// Reads the tasks of the live apps, one app at a time, until it has found `enough` that are `wanted`.
    async fn scan_apps(&self, wanted: impl Fn(&Task) -> bool, enough: Option<usize>) -> Result<TaskList, RequestError> {
        let apps = self.listed_apps(&mut CompletenessCheck::default()).await?;
        let mut tasks = Vec::new();
        let mut unread = Vec::new();
        for app in apps.rows.iter().filter(|app| app.running_tasks != Some(0)) {
            match self.tasks_of(app).await {
                Ok(found) => {
                    tasks.extend(found.tasks.into_iter().filter(&wanted));
                    unread.extend(found.gap.map(|gap| gap.to_string()));
                }
                Err(RequestError::Gone(_)) => {}
                Err(error @ (RequestError::Forbidden { .. } | RequestError::Failed { .. })) => {
                    unread.push(error.to_string())
                }
                Err(error) => return Err(error),
            }
            if enough.is_some_and(|enough| tasks.len() >= enough) {
                break;
            }
        }
        let gap =
            unread.first().map(|why| format!("tasks of {} are missing: {why}", units::counted(unread.len(), "app")));
        Ok(TaskList { tasks, gap: gap.map(Text::from).or(apps.gap) })
    }
}

impl TaskList {
    /// The tasks, or an error if some may be missing. This is for steps that would go wrong if a task were mistaken for
    /// gone.
    pub fn into_complete(self) -> Result<Vec<Task>, RequestError> {
        CheckedList { rows: self.tasks, gap: self.gap }.into_complete()
    }
}

fn set_roles<'a>(tasks: impl Iterator<Item = &'a mut Task>, attempt: &AttemptInfo) {
    let master = attempt.master();
    for task in tasks {
        task.role = if Some(&task.id) == master.as_ref() { Role::Master } else { Role::Worker };
    }
}
