//! Who else goes when a task does.

use crate::model::plan::Plan;
use crate::model::task::{Role, Task};
use crate::model::units;
use crate::source::yarn::Yarn;

/// Adds `tasks` to the plan's victims, and with each master the rest of its app, wherever that runs.
pub async fn add(yarn: &Yarn, plan: &mut Plan, tasks: Vec<Task>) {
    let masters: Vec<_> = tasks.iter().filter(|task| task.role == Role::Master).cloned().collect();
    if tasks.iter().any(|task| task.role == Role::Unknown) {
        plan.gaps.push("some of these tasks may be masters, whose apps would lose their other tasks too".into());
    }
    plan.victims.extend(tasks);
    for master in masters {
        let app = &master.app;
        match yarn.api.app_tasks(app).await {
            Ok(mut others) => {
                let count = units::counted(others.len().saturating_sub(1), "other task");
                plan.risks.push(
                    format!(
                        "{} is the master of {app}. Its {count} and any that it starts meanwhile end with it, on any \
                         node. The app starts again if it has an attempt left, and otherwise fails.",
                        master.id
                    )
                    .into(),
                );
                others.retain(|task| plan.victims.iter().all(|victim| victim.id != task.id));
                plan.victims.extend(others);
            }
            Err(fault) => {
                plan.gaps.push(format!("{app} loses its master, and its other tasks cannot be listed: {fault}").into())
            }
        }
    }
}
