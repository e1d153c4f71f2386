//! Kill, move and reprioritise apps.

use reqwest::Method;
use serde_json::json;
use tokio::time::Instant;

use super::Done;
use super::casualties::amount;
use super::forecast::{self, Step};
use super::surroundings::{PREEMPTION, Preemptor, Surroundings};
use crate::model::action::{Action, Refusal, TargetResult};
use crate::model::app::{App, AppId, AppPriority, AppState, app_id_in};
use crate::model::cause::Cause;
use crate::model::impact::{Harm, Impact};
use crate::model::plan::{Plan, Target};
use crate::model::queue::{Queue, QueueKind, QueuePath, QueueState};
use crate::model::resources::Resources;
use crate::model::task::TaskScope;
use crate::model::text::Text;
use crate::model::units;
use crate::source::planning::lookup::{find_app_or_why, find_queue};
use crate::source::planning::read_back::{Seen, read_back, read_back_since};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::whole_lists::Comparison;
use crate::source::yarn::wire::scheduler::Policy;

const HIGHEST_PRIORITY: &str = "yarn.cluster.max-application-priority";

/// The app that `name` stands for, or why there is nothing to act on.
async fn find(yarn: &Yarn, name: &AppId) -> Result<Result<App, Text>, Fault> {
    let by_id = match app_id_in(name.raw()) {
        None => None,
        Some(id) => match yarn.api.app(&id).await {
            Err(Fault::Gone(_) | Fault::Failed { status: 400, .. }) => None,
            result => Some(result?),
        },
    };
    let found = match by_id {
        Some(app) => Ok(app),
        None => {
            let listed = yarn.api.listed_apps(&mut Comparison::default()).await?;
            let doubt = listed.gap.map(|gap| format!(", but {gap}")).unwrap_or_default();
            find_app_or_why(name.raw(), &listed.rows).cloned().map_err(|why| format!("{why}{doubt}").into())
        }
    };
    Ok(found.and_then(|app| {
        if app.state.is_live() { Ok(app) } else { Err(format!("it has already ended ({})", app.state.word()).into()) }
    }))
}

async fn find_one(yarn: &Yarn, name: &AppId) -> Result<App, Refusal> {
    find(yarn, name).await?.map_err(|why| Refusal::impossible(format!("{name}: {why}")))
}

fn target(app: &App) -> Target {
    Target::new(&app.id.0, format!("{}, {} in {}", app.title(), app.state.word(), app.queue))
}

pub async fn plan_kill(yarn: &Yarn, names: &[AppId]) -> Result<Plan, Refusal> {
    let mut plan = Plan::new(Action::KillApps(Vec::new()));
    for name in names {
        // Such an id holds its app's, but whoever gives it hardly means to end the whole app.
        let is_task = ["container_", "attempt_", "task_"].iter().any(|prefix| name.raw().trim().starts_with(prefix));
        let app = match find(yarn, name).await? {
            Ok(app) if is_task && app.name.raw() != name.raw() => {
                Err(format!("this is one task of {}; give that id, or use `schedtop task kill`", app.id).into())
            }
            found => found,
        };
        match app {
            Ok(app) if plan.targets.iter().any(|known| known.id == app.id.0) => {}
            Ok(app) => add_kill(yarn, &app, &mut plan).await,
            Err(why) => plan.skipped.push(Target::new(&name.0, why)),
        }
    }
    plan.action = Action::KillApps(plan.targets.iter().map(|target| AppId(target.id.clone())).collect());
    plan.effects
        .push("The app ends for good, with every task that it has by then. YARN does not start it again.".into());
    Ok(plan)
}

async fn add_kill(yarn: &Yarn, app: &App, plan: &mut Plan) {
    plan.targets.push(target(app));
    match yarn.api.tasks(&TaskScope::App(app.id.clone())).await {
        Ok(listed) => {
            let loss = match listed.gap {
                None => format!("it has {}", amount(&listed.tasks)),
                Some(_) => "every task of it ends".into(),
            };
            plan.add_impact(Impact::on(app, Harm::Killed, loss));
            plan.victims.extend(listed.tasks);
            plan.gaps.extend(listed.gap);
        }
        Err(fault) => {
            plan.add_impact(Impact::on(app, Harm::Killed, "every task of it ends"));
            plan.gaps.push(format!("the tasks of {} cannot be listed: {fault}", app.id).into());
        }
    }
}

pub async fn kill(yarn: &Yarn, ids: &[AppId]) -> Vec<TargetResult> {
    let mut replies = Vec::new();
    for id in ids {
        let body = json!({"state": "KILLED", "diagnostics": "Killed with schedtop."});
        replies.push(yarn.api.write(Method::PUT, &["apps", id.raw(), "state"], Some(body)).await);
    }
    let began = Instant::now();
    let mut results = Vec::new();
    for (id, sent) in ids.iter().zip(replies) {
        let look = || async {
            Ok(match yarn.api.app(id).await?.state {
                AppState::Killed => Seen::Done("killed".into()),
                state if state.is_live() => Seen::NotYet(format!("it is still {}", state.word())),
                state => Seen::Done(format!("it had already {}", state.word())),
            })
        };
        results.push(TargetResult { target: id.0.clone(), result: read_back_since(began, sent, look).await });
    }
    results
}

pub async fn plan_move(yarn: &Yarn, name: &AppId, queue: &QueuePath) -> Result<Plan, Refusal> {
    let app = find_one(yarn, name).await?;
    let surroundings = Surroundings::read(yarn).await?;
    let scheduler = surroundings.scheduler()?;
    if scheduler.policy == Policy::Fifo {
        return Err(Refusal::impossible("the FIFO scheduler has only one queue"));
    }
    let queues = &scheduler.queues;
    let queue = find_queue(queue, queues)?;
    let path = &queue.path;
    let from = find_queue(&app.queue, queues).map_or(&app.queue, |queue| &queue.path);
    let obstacle = match (queue.kind, queue.state) {
        (QueueKind::Parent, _) => Some(format!("{path} is a parent queue; choose one below it")),
        (_, QueueState::Stopped | QueueState::Draining) => Some(format!("{path} is stopped; start it first")),
        _ if from == path => Some(format!("{} is in {path} already", app.id)),
        _ if app.state == AppState::Submitted => {
            Some(format!("{} has not been accepted yet; try again once it has", app.id))
        }
        _ if scheduler.policy == Policy::Fair => beyond_fair_limits(&app, from, path, queues),
        _ => closed_partition(&app, path, queues),
    };
    if let Some(obstacle) = obstacle {
        return Err(Refusal::impossible(obstacle));
    }
    let mut plan = Plan::new(Action::MoveApp { app: app.id.clone(), queue: path.clone() });
    plan.targets.push(target(&app));
    plan.effects.push(format!("It moves to {path} with its tasks.").into());
    match surroundings.preemptor() {
        Some(Preemptor::Capacity(_)) => {
            let steps = [Step::Move(app.id.clone(), path.clone())];
            forecast::assess(yarn, &surroundings, &yarn.api.nodes().await?, &steps, &mut plan).await;
        }
        Some(Preemptor::Fair) => plan.risks.extend(above_fair_share(&app, queue)),
        None => {}
    }
    Ok(plan)
}

/// Fair refuses a move that passes a limit of any queue that the app is not under already, and gives no reason.
fn beyond_fair_limits(app: &App, from: &QueuePath, to: &QueuePath, queues: &[Queue]) -> Option<String> {
    let own = app.used.clone().unwrap_or_default();
    let mut entered = queues.iter().filter(|queue| queue.path.contains(to) && !queue.path.contains(from));
    entered.find_map(|queue| {
        let path = &queue.path;
        if let Some(limit) = queue.max_running_apps.filter(|limit| queue.running_apps == Some(*limit)) {
            let apps = units::counted(limit, "app");
            return Some(format!("{path} runs the {apps} that it may, so Fair refuses the move; end one, or raise its <maxRunningApps>"));
        }
        let after: Resources = [queue.used.as_ref()?, &own].into_iter().sum();
        let max = queue.max.as_ref().filter(|max| after.memory_mb > max.memory_mb || after.vcores > max.vcores)?;
        Some(format!("{path} would hold {after}, over its maximum of {max}, so Fair refuses the move; choose a larger queue, or raise its <maxResources>"))
    })
}

/// Capacity accepts such a move, and then serves none of those asks.
fn closed_partition(app: &App, to: &QueuePath, queues: &[Queue]) -> Option<String> {
    let is_closed = |queue: &&Queue| queue.path == *to && queue.max.as_ref().is_some_and(|max| max.memory_mb == 0);
    let is_asked = |queue: &&Queue| {
        !queue.partition.is_default() && app.asks.iter().flatten().any(|ask| ask.partition == queue.partition)
    };
    let queue = queues.iter().filter(is_closed).find(is_asked)?;
    Some(format!(
        "{} asks for partition {}, of which {to} may use nothing; choose a queue that has a share of it",
        app.id, queue.partition
    ))
}

fn above_fair_share(app: &App, queue: &Queue) -> Option<Text> {
    let after_mb = queue.used.as_ref()?.memory_mb.saturating_add(app.used.as_ref()?.memory_mb);
    let share_mb = queue
        .guaranteed
        .as_ref()
        .map(|share| share.memory_mb)
        .filter(|mb| after_mb > *mb && queue.preemptable != Some(false))?;
    let figures = format!("{}, over its steady fair share of {}", units::memory(after_mb), units::memory(share_mb));
    Some(
        format!("{} would hold {figures}, so its apps may be preempted when other work is starved.", queue.path).into(),
    )
}

pub async fn move_to(yarn: &Yarn, id: &AppId, path: &QueuePath) -> Done {
    let (info, scheduler, before) = tokio::try_join!(yarn.api.info(), yarn.api.scheduler(), yarn.api.app(id))?;
    // Before 3.3 Capacity knows a queue only by the last part of its path.
    let name = if scheduler.policy == Policy::Capacity && info.is_before(3, 3) { path.name() } else { path.raw() };
    let sent = yarn.api.write(Method::PUT, &["apps", id.raw(), "queue"], Some(json!({"queue": name}))).await;
    read_back(sent, || async {
        let now = yarn.api.app(id).await?.queue;
        let has_moved = now == *path || (now.raw() == path.name() && now != before.queue);
        Ok(if has_moved {
            Seen::Done(format!("moved to {path}"))
        } else {
            Seen::NotYet(format!("it is still in {now}"))
        })
    })
    .await
}

pub async fn plan_priority(yarn: &Yarn, name: &AppId, priority: AppPriority) -> Result<Plan, Refusal> {
    let app = find_one(yarn, name).await?;
    let surroundings = Surroundings::read(yarn).await?;
    let scheduler = surroundings.scheduler()?;
    if scheduler.policy != Policy::Capacity {
        let name: &str = scheduler.policy.into();
        return Err(Refusal::impossible(format!(
            "the {name} scheduler cannot change an app's priority; only capacity can"
        )));
    }
    let Some(AppPriority(current)) = app.priority else {
        return Err(Refusal::impossible("this cluster has no app priorities, which came in Hadoop 2.8"));
    };
    if let Some(highest) = surroundings.site.number(HIGHEST_PRIORITY).filter(|highest| i64::from(priority.0) > *highest)
    {
        let why = format!("this cluster caps priorities at {highest}; ask for no more, or raise {HIGHEST_PRIORITY}");
        return Err(Refusal::impossible(why));
    }
    let queue = find_queue(&app.queue, &scheduler.queues).ok();
    let order = queue.and_then(|queue| {
        let setting = surroundings.text(&format!("yarn.scheduler.capacity.{}.ordering-policy", queue.path.raw()));
        queue.order.as_ref().map(Text::raw).or(setting)
    });
    let is_fair = order.is_some_and(|order| order.to_lowercase().starts_with("fair"));
    // Whatever its order, a queue starts its waiting masters by priority.
    let awaits_start = matches!(app.held_by, Some(Cause::QueueAmLimit | Cause::UserAmLimit));
    let effect = match (is_fair, order) {
        (true, _) if awaits_start => {
            "Its master starts before those with less. After that its queue, which is ordered fair, ignores priorities."
        }
        (true, _) => {
            return Err(Refusal::impossible(format!(
                "{} is ordered fair, which ignores priorities; move the app to a queue with room, or set that queue's ordering-policy to fifo",
                app.queue
            )));
        }
        (false, Some(_)) => "Larger goes first, within its queue.",
        (false, None) => {
            "Larger goes first within its queue, unless that is ordered fair, which this cluster does not show."
        }
    };
    let mut plan = Plan::new(Action::Reprioritise { app: app.id.clone(), priority });
    plan.targets.push(target(&app));
    plan.effects.push(format!("Its priority goes from {current} to {}. {effect}", priority.0).into());
    if surroundings.preemptor().is_some() && surroundings.is_on(&format!("{PREEMPTION}.intra-queue-preemption.enabled"))
    {
        plan.risks.push(
            "Preemption within a queue is on, so the less urgent apps of its queue may lose tasks to the more urgent."
                .into(),
        );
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
