//! Kill and preempt tasks. YARN has a call for neither, only for a signal, which apps count as a failure.

mod aim;

use std::collections::{BTreeMap, BTreeSet};

use reqwest::Method as HttpMethod;
use tokio::time::Instant;

use self::aim::Miss;
use super::casualties::{self, Casualty, amount};
use super::forecast::{self, Step};
use super::frameworks::{self, EndedBy, NextAttempt, Tolerance};
use super::nodes::resize::LASTING_DEADLINE;
use super::surroundings::{Surroundings, release};
use super::{by_hand, shell_word};
use crate::model::action::{Action, Ending, Outcome, Refusal, TargetResult};
use crate::model::app::AppId;
use crate::model::impact::{Harm, Impact};
use crate::model::plan::{Method, Plan, Target};
use crate::model::task::{Role, Task, TaskId};
use crate::source::failure;
use crate::source::planning::read_back::{Seen, read_back_since};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::wire::cluster::{Info, Settings};
use crate::source::yarn::wire::containers::app_of;

fn command(ending: Ending) -> &'static str {
    match ending {
        Ending::Kill => "FORCEFUL_SHUTDOWN",
        Ending::Preempt => "GRACEFUL_SHUTDOWN",
    }
}

/// Whether a real preemption may still be tried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Aiming {
    Untried,
    FoundLazy,
}

pub async fn plan(yarn: &Yarn, ids: &[TaskId], ending: Ending) -> Result<Plan, Refusal> {
    plan_with(yarn, ids, ending, Aiming::Untried).await
}

async fn plan_with(yarn: &Yarn, ids: &[TaskId], ending: Ending, aiming: Aiming) -> Result<Plan, Refusal> {
    require_signals(&yarn.api.info().await?, ids, ending)?;
    let (found, skipped) = find(yarn, ids).await?;
    let mut plan = Plan::new(Action::Task { tasks: found.iter().map(|task| task.id.clone()).collect(), ending });
    plan.targets = found.iter().map(|task| Target::new(&task.id.0, format!("of {}", task.app))).collect();
    plan.methods = found.iter().map(|task| (task.id.0.clone(), Method::Signal)).collect();
    plan.skipped = skipped;
    // A kill needs neither the queues nor the settings, so it works while they cannot be read.
    let surroundings = if ending == Ending::Preempt { Some(Surroundings::read(yarn).await?) } else { None };
    let site = match &surroundings {
        Some(surroundings) => {
            match aiming {
                Aiming::Untried => choose_preemptions(yarn, surroundings, &found, &mut plan).await,
                Aiming::FoundLazy => plan.effects.push("The task gets SIGTERM, and may ignore it.".into()),
            }
            surroundings.site.clone()
        }
        None => {
            plan.effects.push("The task gets SIGKILL. Its app sees a failure, and may run it again.".into());
            yarn.api.settings().await
        }
    };
    for casualty in casualties::gather(yarn, &found).await {
        casualty.add_victims(&mut plan);
        let (impact, is_safe) = judge(yarn, &site, &casualty, &plan).await;
        if ending == Ending::Preempt && !is_safe {
            let outcome = match impact.harm {
                Harm::Fails => "would fail",
                Harm::StartsOver if !casualty.loses_master() => "would start over",
                _ => "is not known to have failures to spare",
            };
            plan.hazards.push(format!("{} {outcome}", impact.who).into());
        }
        plan.add_impact(impact);
    }
    if let Some(surroundings) = surroundings.filter(|surroundings| surroundings.preemptor().is_some()) {
        forecast::assess(yarn, &surroundings, &yarn.api.nodes().await?, &[Step::EndVictims], &mut plan).await;
    }
    Ok(plan)
}

fn require_signals(info: &Info, ids: &[TaskId], ending: Ending) -> Result<(), Refusal> {
    let release = release(info);
    if info.is_before(2, 8) {
        return Err(Refusal::impossible(format!(
            "{release} cannot signal a task at all; end its process on the node, or the whole app with `schedtop app kill`"
        )));
    }
    if !info.is_before(3, 3) {
        return Ok(());
    }
    let warning = "# the app counts each signal as a failure, and gives up after a few".to_owned();
    let step = |id: &TaskId| format!("yarn container -signal {} {}", shell_word(&id.0), command(ending));
    let why =
        format!("{release} cannot signal a task over REST, which came in 3.3, so nothing was changed; a shell can");
    Err(by_hand(why, [warning].into_iter().chain(ids.iter().map(step))))
}

async fn find(yarn: &Yarn, ids: &[TaskId]) -> Result<(Vec<Task>, Vec<Target>), Fault> {
    let mut listed = BTreeMap::<AppId, Vec<Task>>::new();
    for app in ids.iter().filter_map(app_of).collect::<BTreeSet<_>>() {
        let tasks = match yarn.api.counted_app_tasks(&app).await {
            Err(Fault::Gone(_)) => Vec::new(),
            result => result?.whole()?,
        };
        listed.insert(app, tasks);
    }
    let mut found = Vec::new();
    let mut skipped = Vec::new();
    for id in ids.iter().collect::<BTreeSet<_>>() {
        match app_of(id).and_then(|app| listed.get(&app)).map(|tasks| tasks.iter().find(|task| task.id == *id)) {
            Some(Some(task)) => found.push(task.clone()),
            Some(None) => {
                skipped.push(Target::new(&id.0, "it is not running; `schedtop get tasks` lists those that are"))
            }
            None => skipped.push(Target::new(&id.0, "this is not a container id; `schedtop get tasks` lists them")),
        }
    }
    Ok((found, skipped))
}

/// Makes a real preemption of every task at which one can be aimed.
async fn choose_preemptions(yarn: &Yarn, surroundings: &Surroundings, tasks: &[Task], plan: &mut Plan) {
    let mut obstacles = BTreeSet::new();
    for (targets, verdict) in aim::assess(yarn, surroundings, tasks).await {
        match verdict {
            Ok(()) => plan.methods.extend(targets.into_iter().map(|task| (task.id.0, Method::Resize))),
            Err(obstacle) => drop(obstacles.insert(obstacle)),
        }
    }
    if plan.methods.values().any(|method| *method == Method::Resize) {
        plan.effects.push(
            "YARN preempts it, which no app counts as a failure. For that its node is shrunk for a moment.".into(),
        );
        plan.risks.push(LASTING_DEADLINE.into());
    }
    let signal = |obstacle| {
        format!("A real preemption cannot be aimed, as {obstacle}. The task gets SIGTERM instead, and may ignore it.")
    };
    plan.effects.extend(obstacles.into_iter().map(|obstacle| signal(obstacle).into()));
}

/// What becomes of the app, and whether it is known to go on.
async fn judge(yarn: &Yarn, site: &Settings, casualty: &Casualty, plan: &Plan) -> (Impact, bool) {
    let Casualty { app, tasks, others } = casualty;
    let (signalled, preempted): (Vec<_>, Vec<_>) =
        tasks.iter().cloned().partition(|task| plan.methods.get(&task.id.0) == Some(&Method::Signal));
    if casualty.loses_master() {
        let is_signalled = signalled.iter().any(|task| task.role == Role::Master);
        let next =
            frameworks::next_attempt(yarn, site, app, if is_signalled { EndedBy::Signal } else { EndedBy::Scheduler })
                .await;
        let cost = if is_signalled { ", which uses up an attempt" } else { "" };
        let reason = format!("its master ends with all its tasks{cost}, and {}", next.words());
        return (Impact::on(app, next.harm(), reason), next == NextAttempt::Granted);
    }
    if signalled.is_empty() {
        return (Impact::on(app, Harm::LosesTasks, format!("{} preempted, to run again later", amount(tasks))), true);
    }
    let left_alone: Vec<_> = others.iter().flatten().cloned().chain(preempted).collect();
    let lost = amount(tasks);
    match frameworks::tolerance(yarn, app, &signalled, &left_alone).await {
        Tolerance::Spare(words) => (Impact::on(app, Harm::LosesTasks, format!("{lost}; {words}")), true),
        Tolerance::Unknown(words) => (Impact::on(app, Harm::MayFail, format!("it loses {lost}; {words}")), false),
        Tolerance::Exhausted(words) => {
            let next = frameworks::next_attempt(yarn, site, app, EndedBy::Signal).await;
            (Impact::on(app, next.harm(), format!("it loses {lost}; {words}, and {}", next.words())), false)
        }
    }
}

/// Preemptions come first, since a task that is signalled is replaced by a newer one, which would be taken in their place.
pub async fn carry_out(yarn: &Yarn, plan: &Plan, ids: &[TaskId], ending: Ending) -> Outcome {
    let is_aimed = |id: &TaskId| plan.methods.get(&id.0) == Some(&Method::Resize);
    let aimed: Vec<_> = plan.victims.iter().filter(|task| is_aimed(&task.id)).cloned().collect();
    let mut results = Vec::new();
    for (id, result) in aim::preempt(yarn, &aimed).await {
        let result = match result {
            Ok(()) => Ok("preempted".into()),
            Err(Miss::OnlyMarked) => return signal_instead(yarn, plan, ids).await,
            Err(Miss::Other(why)) => Err(why),
        };
        results.push(TargetResult { target: id.0, result });
    }
    // All are signalled before any is waited for: each waits for its node's next heartbeat.
    let mut replies = Vec::new();
    for id in ids.iter().filter(|id| !is_aimed(id)) {
        replies.push((
            id,
            yarn.api.write(HttpMethod::POST, &["containers", id.raw(), "signal", command(ending)], None).await,
        ));
    }
    let began = Instant::now();
    for (id, sent) in replies {
        let look = || async {
            Ok(if runs(yarn, id).await? {
                Seen::NotYet("it is still running".into())
            } else {
                Seen::Done("ended".into())
            })
        };
        results.push(TargetResult { target: id.0.clone(), result: read_back_since(began, sent, look).await });
    }
    Outcome::Settled(results)
}

/// A cluster that keeps its queues in a file does not show that its preemption is lazy. A signal needs consent of its own.
async fn signal_instead(yarn: &Yarn, agreed: &Plan, ids: &[TaskId]) -> Outcome {
    let found = "YARN only marked the task as killable, so its preemption is lazy.";
    match plan_with(yarn, ids, Ending::Preempt, Aiming::FoundLazy).await {
        Ok(next) if !next.targets.is_empty() => Outcome::AskAgain(Box::new(Plan {
            done_so_far: Some(format!("{found} It runs on, and this plan signals it.").into()),
            ..next
        })),
        Ok(_) => failure(agreed, &"it ended only after its node had its size back, so perhaps not by preemption"),
        Err(refusal) => failure(agreed, &format!("{found} No signal can be planned: {refusal}")),
    }
}

async fn runs(yarn: &Yarn, id: &TaskId) -> Result<bool, Fault> {
    let listed = yarn.api.counted_app_tasks(&app_of(id).unwrap_or_default()).await?;
    Ok(listed.tasks.iter().any(|task| task.id == *id) || listed.whole().map(|_| false)?)
}
