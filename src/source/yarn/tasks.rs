//! Lists tasks, which YARN gives only for one app or one node at a time.

use std::collections::BTreeSet;

use super::access::{Fault, Request};
use super::api::Api;
use super::wire::containers::ContainersReply;
use super::wire::nodes::NodeInfo;
use crate::model::app::{App, AppId};
use crate::model::node::NodeId;
use crate::model::task::{Role, Task, TaskScope};
use crate::model::text::Text;
use crate::model::units;

#[derive(Default)]
pub struct TaskList {
    pub tasks: Vec<Task>,
    /// Why some may be missing.
    pub gap: Option<Text>,
}

impl Api {
    pub async fn tasks(&self, scope: &TaskScope) -> Result<TaskList, Fault> {
        match scope {
            TaskScope::App(app) => Ok(TaskList { tasks: self.app_tasks(app).await?, gap: None }),
            TaskScope::Node(node) => self.node_tasks(node).await,
            TaskScope::All => self.scan(|_| true, None).await,
        }
    }

    pub async fn app_tasks(&self, app: &AppId) -> Result<Vec<Task>, Fault> {
        let Some(attempt) = self.current_attempt(app).await? else { return Ok(Vec::new()) };
        let Some(attempt_id) = attempt.id(app) else { return Ok(Vec::new()) };
        let request = Request::get(&["apps", app.raw(), "appattempts", &attempt_id, "containers"]).large();
        let mut tasks = match self.get::<ContainersReply>(request).await {
            Err(Fault::NotYarn { what, .. }) if what.raw().contains("404") => {
                return Err(Fault::Impossible("listing an app's tasks needs Hadoop 2.9; list a node's instead".into()));
            }
            result => result?,
        };
        let master = attempt.master();
        for task in &mut tasks {
            task.role = if Some(&task.id) == master.as_ref() { Role::Master } else { Role::Worker };
        }
        Ok(tasks)
    }

    /// The NodeManager says which apps to look at; the ResourceManager also knows the tasks that
    /// are placed but not launched, and how many there must be.
    pub async fn node_tasks(&self, id: &NodeId) -> Result<TaskList, Fault> {
        let info = self.node_info(id).await?;
        let expected = info.model().and_then(|node| node.tasks).and_then(|count| usize::try_from(count).ok());
        if expected == Some(0) {
            return Ok(TaskList::default());
        }
        let is_here = |task: &Task| task.node.as_ref() == Some(id);
        let launched = self.launched(&info).await;
        let mut tasks = Vec::new();
        for app in launched.iter().flatten().map(|task| &task.app).collect::<BTreeSet<_>>() {
            tasks.extend(self.app_tasks(app).await.unwrap_or_default().into_iter().filter(is_here));
        }
        let add_missing = |tasks: &mut Vec<Task>, more: Vec<Task>| {
            let known: BTreeSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
            tasks.extend(more.into_iter().filter(|task| !known.contains(&task.id)));
        };
        let problem = launched.as_ref().err().map(|fault| format!(" ({fault})")).unwrap_or_default();
        add_missing(&mut tasks, launched.unwrap_or_default());
        if expected.is_none_or(|expected| tasks.len() < expected) {
            add_missing(&mut tasks, self.scan(is_here, expected).await?.tasks);
        }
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

    async fn launched(&self, node: &NodeInfo) -> Result<Vec<Task>, Fault> {
        let reply = self.ask_node(node, &Request::get(&["ws", "v1", "node", "containers"])).await?;
        Ok(reply.read::<ContainersReply>()?.into_iter().filter(|task| task.state.is_placed()).collect())
    }

    /// Goes through the live apps one at a time, until it has `enough` tasks that it wants.
    async fn scan(&self, wanted: impl Fn(&Task) -> bool, enough: Option<usize>) -> Result<TaskList, Fault> {
        let apps: Vec<App> = self.live_apps().await?.into_iter().filter(|app| app.running_tasks != Some(0)).collect();
        let (mut tasks, mut unread) = (Vec::new(), Vec::new());
        for app in &apps {
            match self.app_tasks(&app.id).await {
                Ok(found) => tasks.extend(found.into_iter().filter(&wanted)),
                Err(Fault::Gone(_)) => {}
                Err(fault @ (Fault::Forbidden { .. } | Fault::Failed { .. } | Fault::Impossible(_))) => {
                    unread.push(fault)
                }
                Err(fault) => return Err(fault),
            }
            if enough.is_some_and(|enough| tasks.len() >= enough) {
                break;
            }
        }
        let gap = unread
            .first()
            .map(|fault| format!("the tasks of {} are missing: {fault}", units::counted(unread.len(), "app")));
        Ok(TaskList { tasks, gap: gap.map(Text::from) })
    }
}
