//! Kill, move and reprioritise apps.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use super::side_effects::Surroundings;
use super::{Done, Seen, read_back};
use crate::model::action::{Action, Refusal, TargetResult};
use crate::model::app::{App, AppId, AppPriority, AppState};
use crate::model::plan::{Plan, Target};
use crate::model::queue::{Queue, QueueKind, QueuePath, QueueState};
use crate::model::text::Text;
use crate::model::units;
use crate::source::lookup::find_queue;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::wire::scheduler::Policy;

const HIGHEST_PRIORITY: &str = "yarn.cluster.max-application-priority";

/// The app, or why there is nothing to act on.
async fn find(yarn: &Yarn, id: &AppId) -> Result<Result<App, Text>, Fault> {
    match yarn.api.app(id).await {
        Ok(app) if app.state.is_live() => Ok(Ok(app)),
        Ok(app) => Ok(Err(format!("it has already ended ({})", app.state.word()).into())),
        Err(Fault::Gone(_) | Fault::Failed { status: 400, .. }) => {
            Ok(Err("no such app; `schedtop get apps` lists them".into()))
        }
        Err(fault) => Err(fault),
    }
}

async fn find_one(yarn: &Yarn, id: &AppId) -> Result<App, Refusal> {
    find(yarn, id).await?.map_err(|why| Refusal::impossible(format!("{id}: {why}")))
}

fn target(app: &App) -> Target {
    Target::new(&app.id.0, format!("{} of {}, {} in {}", app.name, app.user, app.state.word(), app.queue))
}

pub async fn plan_kill(yarn: &Yarn, ids: &[AppId]) -> Result<Plan, Refusal> {
    let mut plan = Plan::new(Action::KillApps(Vec::new()));
    for id in ids.iter().collect::<BTreeSet<_>>() {
        match find(yarn, id).await? {
            Ok(app) => plan.targets.push(target(&app)),
            Err(why) => {
                plan.skipped.push(Target::new(&id.0, why));
                continue;
            }
        }
        match yarn.api.app_tasks(id).await {
            Ok(tasks) => plan.victims.extend(tasks),
            Err(fault) => plan.gaps.push(format!("the tasks of {id} cannot be listed: {fault}").into()),
        }
    }
    plan.action = Action::KillApps(plan.targets.iter().map(|target| AppId(target.id.clone())).collect());
    plan.effects
        .push("The app ends for good, with every task that it has by then. YARN does not start it again.".into());
    Ok(plan)
}

pub async fn kill(yarn: &Yarn, ids: &[AppId]) -> Vec<TargetResult> {
    let mut replies = Vec::new();
    for id in ids {
        let body = json!({"state": "KILLED", "diagnostics": "Killed with schedtop."});
        replies.push(yarn.api.write(Method::PUT, &["apps", id.raw(), "state"], Some(body)).await);
    }
    let mut results = Vec::new();
    for (id, sent) in ids.iter().zip(replies) {
        let look = || async {
            Ok(match yarn.api.app(id).await?.state {
                AppState::Killed => Seen::Done("killed".into()),
                state if state.is_live() => Seen::NotYet(format!("it is still {}", state.word())),
                state => Seen::Done(format!("it had already {}", state.word())),
            })
        };
        results.push(TargetResult { target: id.0.clone(), result: read_back(sent, look).await });
    }
    results
}

pub async fn plan_move(yarn: &Yarn, id: &AppId, name: &QueuePath) -> Result<Plan, Refusal> {
    let app = find_one(yarn, id).await?;
    let surroundings = Surroundings::read(yarn).await;
    let scheduler = surroundings.scheduler.as_ref().map_err(Clone::clone)?;
    if scheduler.policy == Policy::Fifo {
        return Err(Refusal::impossible("the FIFO scheduler has only one queue"));
    }
    let queue = find_queue(name, &scheduler.queues)?;
    let path = &queue.path;
    let obstacle = match (queue.kind, queue.state) {
        (QueueKind::Parent, _) => Some(format!("{path} is a parent queue; choose one below it")),
        (_, QueueState::Stopped | QueueState::Draining) => Some(format!("{path} is stopped; start it first")),
        _ if is_in(&app, path) => Some(format!("{id} is in {path} already")),
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(Refusal::impossible(obstacle));
    }
    let mut plan = Plan::new(Action::MoveApp { app: id.clone(), queue: path.clone() });
    plan.targets.push(target(&app));
    plan.effects.push(format!("It moves to {path} with its tasks, which keep running.").into());
    plan.risks.extend(overfills(&app, queue).filter(|_| surroundings.may_preempt(queue)));
    Ok(plan)
}

fn is_in(app: &App, path: &QueuePath) -> bool {
    app.queue == *path || app.queue.raw() == path.name()
}

fn overfills(app: &App, queue: &Queue) -> Option<Text> {
    let after = queue.used.as_ref()?.memory_mb.saturating_add(app.used.as_ref()?.memory_mb);
    let (name, limit) = [("maximum", &queue.max), ("guarantee", &queue.guaranteed)]
        .into_iter()
        .find_map(|(name, limit)| Some((name, limit.as_ref().filter(|limit| after > limit.memory_mb)?)))?;
    let (path, after, limit) = (&queue.path, units::memory(after), units::memory(limit.memory_mb));
    Some(format!("{path} would hold {after}, over its {name} of {limit}, so any app in it may be preempted.").into())
}

pub async fn move_to(yarn: &Yarn, id: &AppId, path: &QueuePath) -> Done {
    let sent = yarn.api.write(Method::PUT, &["apps", id.raw(), "queue"], Some(json!({"queue": path.raw()}))).await;
    read_back(sent, || async {
        let app = yarn.api.app(id).await?;
        Ok(if is_in(&app, path) {
            Seen::Done(format!("moved to {path}"))
        } else {
            Seen::NotYet(format!("it is still in {}", app.queue))
        })
    })
    .await
}

pub async fn plan_priority(yarn: &Yarn, id: &AppId, priority: AppPriority) -> Result<Plan, Refusal> {
    let app = find_one(yarn, id).await?;
    let Surroundings { settings, scheduler } = Surroundings::read(yarn).await;
    let policy = scheduler?.policy;
    if policy != Policy::Capacity {
        let name: &str = policy.into();
        return Err(Refusal::impossible(format!(
            "the {name} scheduler cannot change an app's priority; only capacity can"
        )));
    }
    let Some(AppPriority(current)) = app.priority else {
        return Err(Refusal::impossible("this cluster has no app priorities, which came in Hadoop 2.8"));
    };
    if let Some(highest) = settings.number(HIGHEST_PRIORITY).filter(|highest| i64::from(priority.0) > *highest) {
        let why = format!("this cluster caps priorities at {highest}; ask for no more, or raise {HIGHEST_PRIORITY}");
        return Err(Refusal::impossible(why));
    }
    let mut plan = Plan::new(Action::Reprioritise { app: id.clone(), priority });
    plan.targets.push(target(&app));
    plan.effects.push(
        format!("Its priority goes from {current} to {}. Larger goes first, within its queue.", priority.0).into(),
    );
    if settings.switch("yarn.resourcemanager.scheduler.monitor.enable") != Some(false) {
        let risk = "If preemption within a queue is switched on, the less urgent apps of its queue may lose tasks.";
        plan.risks.push(risk.into());
    }
    Ok(plan)
}

pub async fn reprioritise(yarn: &Yarn, id: &AppId, priority: AppPriority) -> Done {
    let sent =
        yarn.api.write(Method::PUT, &["apps", id.raw(), "priority"], Some(json!({"priority": priority.0}))).await;
    read_back(sent, || async {
        Ok(match yarn.api.app(id).await?.priority {
            Some(now) if now == priority => Seen::Done(format!("priority {}", now.0)),
            Some(now) => Seen::NotYet(format!("its priority is {} ({HIGHEST_PRIORITY} caps it)", now.0)),
            None => Seen::NotYet("it shows no priority".into()),
        })
    })
    .await
}
