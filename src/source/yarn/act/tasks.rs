//! Kill and preempt, which YARN can only approximate with signals.

use std::collections::{BTreeMap, BTreeSet};

use reqwest::Method;

use super::{Seen, read_back, shell_word, victims};
use crate::model::action::{Action, Ending, Refusal, TargetResult};
use crate::model::app::AppId;
use crate::model::plan::{Plan, Target};
use crate::model::task::{Task, TaskId};
use crate::model::text::Text;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::wire::containers::app_of;

fn command(ending: Ending) -> &'static str {
    match ending {
        Ending::Kill => "FORCEFUL_SHUTDOWN",
        Ending::Preempt => "GRACEFUL_SHUTDOWN",
    }
}

pub async fn plan(yarn: &Yarn, ids: &[TaskId], ending: Ending) -> Result<Plan, Refusal> {
    let info = yarn.api.info().await?;
    if info.is_before(3, 3) {
        let version = Text::from(info.version.as_deref().unwrap_or("?"));
        let why =
            format!("Hadoop {version} cannot signal a task over REST, which came in 3.3; from 2.8 on a shell can");
        let step = |id: &TaskId| format!("yarn container -signal {} {}", shell_word(&id.0), command(ending)).into();
        return Err(Refusal::ByHand { why: why.into(), steps: ids.iter().map(step).collect() });
    }
    let mut listed = BTreeMap::<AppId, Vec<Task>>::new();
    for app in ids.iter().filter_map(app_of).collect::<BTreeSet<_>>() {
        let tasks = match yarn.api.app_tasks(&app).await {
            Err(Fault::Gone(_)) => Vec::new(),
            result => result?,
        };
        listed.insert(app, tasks);
    }
    let (mut found, mut skipped) = (Vec::new(), Vec::new());
    for id in ids.iter().collect::<BTreeSet<_>>() {
        match app_of(id).and_then(|app| listed.get(&app)).map(|tasks| tasks.iter().find(|task| task.id == *id)) {
            Some(Some(task)) => found.push(task.clone()),
            Some(None) => {
                skipped.push(Target::new(&id.0, "it is not running; `schedtop get tasks` lists those that are"))
            }
            None => skipped.push(Target::new(&id.0, "this is not a container id; `schedtop get tasks` lists them")),
        }
    }
    let mut plan = Plan::new(Action::Task { tasks: found.iter().map(|task| task.id.clone()).collect(), ending });
    plan.targets = found.iter().map(|task| Target::new(&task.id.0, format!("of {}", task.app))).collect();
    plan.skipped = skipped;
    plan.effects.push(match ending {
        Ending::Kill => "YARN only approximates a kill: the task gets SIGKILL, and its app may run it again.".into(),
        Ending::Preempt => "YARN only approximates a preemption: the task gets SIGTERM, and may ignore it.".into(),
    });
    plan.risks.push("The app may count this as a failure, and some apps give up after a few.".into());
    victims::add(yarn, &mut plan, found).await;
    Ok(plan)
}

/// Signals them all before waiting for any: each waits for its node's next heartbeat.
pub async fn carry_out(yarn: &Yarn, ids: &[TaskId], ending: Ending) -> Vec<TargetResult> {
    let mut replies = Vec::new();
    for id in ids {
        replies.push(yarn.api.write(Method::POST, &["containers", id.raw(), "signal", command(ending)], None).await);
    }
    let mut results = Vec::new();
    for (id, sent) in ids.iter().zip(replies) {
        let look = || async {
            let tasks = yarn.api.app_tasks(&app_of(id).unwrap_or_default()).await?;
            let runs = tasks.iter().any(|task| task.id == *id);
            Ok(if runs { Seen::NotYet("it is still running".into()) } else { Seen::Done("ended".into()) })
        };
        results.push(TargetResult { target: id.0.clone(), result: read_back(sent, look).await });
    }
    results
}
