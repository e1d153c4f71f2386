//! The apps behind the tasks that an action ends, and what else each of them loses.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};

use crate::model::app::{App, AppId};
use crate::model::plan::Plan;
use crate::model::task::{Role, Task};
use crate::model::units;
use crate::source::yarn::Yarn;
use crate::source::yarn::tasks::TaskList;

/// Apps are asked about this many at a time.
pub const APPS_AT_ONCE: usize = 8;

/// One app that has tasks among those that an action reaches.
pub struct Casualty {
    pub app: App,
    pub tasks: Vec<Task>,
    /// Its other tasks, which end too if `tasks` holds its master. `Err` says why they cannot be listed.
    pub others: Result<Vec<Task>, String>,
}

/// An app that cannot be read is known by its id alone.
pub async fn gather(yarn: &Yarn, tasks: &[Task]) -> Vec<Casualty> {
    let mut by_app = BTreeMap::<AppId, Vec<Task>>::new();
    for task in tasks {
        by_app.entry(task.app.clone()).or_default().push(task.clone());
    }
    let read = async |(id, tasks): (AppId, Vec<Task>)| {
        let app = yarn.api.app(&id).await;
        let all = match &app {
            Ok(app) => yarn.api.tasks_of(app).await.and_then(TaskList::whole),
            Err(_) => yarn.api.app_tasks(&id).await,
        };
        let is_other = |other: &Task| tasks.iter().all(|task| task.id != other.id);
        let others = all.map(|all| all.into_iter().filter(is_other).collect()).map_err(|fault| fault.to_string());
        let app =
            app.unwrap_or_else(|_| App { name: id.0.clone(), user: "an unknown user".into(), id, ..App::default() });
        Casualty { app, tasks, others }
    };
    stream::iter(by_app).map(read).buffered(APPS_AT_ONCE).collect().await
}

impl Casualty {
    pub fn loses_master(&self) -> bool {
        self.tasks.iter().any(|task| task.role == Role::Master)
    }

    /// Whether it cannot be told if its master is among its tasks.
    pub fn may_lose_master(&self) -> bool {
        self.tasks.iter().any(|task| task.role == Role::Unknown)
    }

    /// Adds the tasks that end to `plan`, and says where that list may be incomplete.
    pub fn add_victims(&self, plan: &mut Plan) {
        plan.victims.extend(self.tasks.iter().cloned());
        let app = &self.app.id;
        match &self.others {
            Ok(others) if self.loses_master() => plan.victims.extend(others.iter().cloned()),
            Err(why) if self.loses_master() => {
                plan.gaps.push(format!("{app} loses its master, and its other tasks cannot be listed: {why}").into());
            }
            _ if self.may_lose_master() => {
                plan.gaps
                    .push(format!("the master of {app} may be among these, and its other tasks would end too").into());
            }
            _ => {}
        }
    }
}

/// Such as `2 tasks (4 GiB)`.
pub fn amount(tasks: &[Task]) -> String {
    let memory_mb =
        tasks.iter().try_fold(0i64, |total, task| Some(total.saturating_add(task.size.as_ref()?.memory_mb)));
    let memory = memory_mb.map(|mb| format!(" ({})", units::memory(mb))).unwrap_or_default();
    format!("{}{memory}", units::counted(tasks.len(), "task"))
}
