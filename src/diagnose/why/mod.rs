//! Why an app waits, on a cluster whose scheduler does not say, and what would end the wait.
//!
//! Each rule names one obstacle. They are tried from the hardest to the softest, so a limit is
//! named only when nothing harder stands behind it; the others that apply are listed after it.
//! The fix is found apart from that, in `remedy`, since it must lift all of them.

mod amount;
mod blocking;
mod case;
mod contender;
mod fixes;
mod holders;
mod masters;
mod maximum;
mod nodes;
mod remedy;
mod rivals;
mod room;
mod running_apps;
mod slots;
mod survey;
mod users;

use std::cell::OnceCell;

use self::case::Case;
use self::survey::Survey;
use crate::model::app::{App, AppState};
use crate::model::cause::{Cause, Explanation, Wait};
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::Snapshot;
use crate::model::task::TaskScope;
use crate::model::time::Since;

/// A closer look lists the tasks of up to this many apps that a fix might name.
const HOLDERS_LOOKED_AT: usize = 5;

/// A cause with the figures that prove it, before a fix has been found.
struct Verdict {
    cause: Cause,
    detail: String,
}

impl Verdict {
    fn new(cause: Cause, mut detail: String) -> Self {
        detail.truncate(detail.trim_end().len());
        Self { cause, detail }
    }
}

type Rule = fn(&Case) -> Option<Verdict>;

/// After any of these, nothing else matters.
const DECISIVE: [Rule; 4] = [room::no_usable_nodes, room::partition_empty, room::too_large, maximum::larger_than_queue];
const OBSTACLES: [Rule; 5] =
    [room::no_room, maximum::queue_max, running_apps::max_running_apps, masters::masters_limit, users::user_limit];
/// These explain a wait only when nothing else does.
const LAST_RESORTS: [Rule; 6] =
    [room::locality, room::avoided, room::overdrawn, blocking::reserved, blocking::behind, masters::presumed_limit];

/// Every app that waits.
pub fn waits(snapshot: &Snapshot) -> Vec<Wait> {
    let survey = OnceCell::new();
    let wait = |app: &App| {
        let ask = app.asks.iter().flatten().next();
        if ask.is_none() && !matches!(app.state, AppState::Submitted | AppState::Accepted) {
            return None;
        }
        let diagnosed = || {
            outside_the_scheduler(app)
                .or_else(|| Some(explain(&case_of(survey.get_or_init(|| Survey::of(snapshot)), app)?)))
        };
        Some(Wait {
            app: app.id.clone(),
            since: waiting_since(app),
            tasks: app.pending_tasks(),
            explanation: ask.and_then(|ask| ask.explanation.clone()).or_else(diagnosed)?,
        })
    };
    snapshot.apps.iter().filter(|app| app.state.is_live()).filter_map(|app| wait(app)).collect()
}

/// Whether the cause itself may change once the scheduler has given its own account.
pub fn needs_evidence(wait: &Wait) -> bool {
    matches!(wait.explanation.cause, Cause::Unknown | Cause::Blacklisted | Cause::BehindPriority)
}

/// What would sharpen the verdicts of these apps: the hosts that they avoid, and where the tasks in their way run.
pub fn closer_look<'a>(snapshot: &Snapshot, apps: impl IntoIterator<Item = &'a App>) -> Interests {
    let survey = Survey::of(snapshot);
    let mut interests = Interests::new();
    for app in apps.into_iter().filter(|app| app.asks.iter().flatten().all(|ask| ask.explanation.is_none())) {
        let Some(case) = case_of(&survey, app).filter(|_| outside_the_scheduler(app).is_none()) else { continue };
        let obstacles = [Some(remedy::Obstacle::Room), remedy::first_obstacle(&case)];
        let holders = obstacles
            .into_iter()
            .flatten()
            .flat_map(|obstacle| holders::of(&case, obstacle).into_iter().take(HOLDERS_LOOKED_AT));
        let with_tasks = holders.map(|holder| holder.app).chain([app]).filter(|app| app.running_tasks > Some(0));
        interests.extend(with_tasks.map(|app| Interest::Tasks(TaskScope::App(app.id.clone()))));
        interests.insert(Interest::Evidence(app.id.clone()));
    }
    interests
}

fn case_of<'a>(survey: &'a Survey<'a>, app: &App) -> Option<Case<'a>> {
    Some(Case::new(survey, survey.contenders_in(&app.queue).iter().find(|each| each.app.id == app.id)?))
}

/// An app that has had a master before has waited only since its present attempt began.
pub fn waiting_since(app: &App) -> Option<Since> {
    let oldest = app.asks.iter().flatten().filter_map(|ask| ask.since).min_by_key(|since| since.time());
    let began = app.attempt.map(|attempt| attempt.started).or(app.submitted.filter(|_| app.launched.is_none()));
    oldest.or(began.map(Since::Exactly))
}

fn outside_the_scheduler(app: &App) -> Option<Explanation> {
    let is_placed = app.running_tasks.map_or(app.held_by == Some(Cause::AmLaunching), |tasks| tasks > 0);
    let (cause, detail, fix) = match app.state {
        AppState::Submitted => (
            Cause::Unknown,
            "It has not reached the scheduler: the cluster is still storing it, or checking its credentials.",
            "if this lasts, read the log of the cluster's manager",
        ),
        // A new attempt may keep the tasks of the last one while it asks for a master.
        AppState::Accepted if is_placed && app.pending_tasks().is_none_or(|tasks| tasks == 0) => (
            Cause::AmLaunching,
            "Its master has a place, and has not reported in yet. The scheduler is not what holds it.",
            "if this lasts, read the master's log: `schedtop logs TASK`",
        ),
        _ => return None,
    };
    Some(Explanation { cause, detail: format!("{detail}{}", later_attempt(app)).into(), fix: Some(fix.into()) })
}

fn later_attempt(app: &App) -> String {
    let later = app.attempt.filter(|attempt| attempt.number > 1 && app.state == AppState::Accepted);
    later.map(|attempt| format!(" This is attempt {}: it lost its last master.", attempt.number)).unwrap_or_default()
}

fn explain(case: &Case) -> Explanation {
    let first_of = |rules: &[Rule]| rules.iter().find_map(|rule| rule(case));
    let mut obstacles = OBSTACLES.iter().filter_map(|rule| rule(case));
    let (verdict, others) = match first_of(&DECISIVE) {
        Some(decisive) => (Some(decisive), Vec::new()),
        None => (
            obstacles.next().or_else(|| first_of(&LAST_RESORTS)),
            obstacles.map(|other| other.cause.into()).collect::<Vec<&str>>(),
        ),
    };
    let Some(Verdict { cause, mut detail }) = verdict else { return unknown(case) };

    let case = Case { presumes_masters: cause == Cause::QueueAmLimit, ..case.clone() };
    let blockers = blocking::blockers(&case, cause);
    let remedies = remedy::all(&case, &blockers);
    let is_restored = remedies.iter().any(|remedy| !remedy.changes.restored.is_empty());
    let lacks_room = matches!(cause, Cause::ClusterFull | Cause::NoNodeFits | Cause::Partition);
    if let Some(sentence) = room::out_of_service(&case, is_restored)
        .filter(|_| cause != Cause::NoUsableNodes && (is_restored || lacks_room))
    {
        detail += &format!(" {sentence}");
    }
    let victims = remedies.iter().flat_map(|remedy| &remedy.changes.killed);
    let unnamed: Vec<_> = victims
        .filter(|victim| !detail.contains(victim.app.id.raw()))
        .map(|victim| holders::with_holding(&case, victim))
        .collect();
    if !unnamed.is_empty() {
        detail += &format!(" Held by: {}.", unnamed.join("; "));
    }
    detail += &later_attempt(case.app);
    if !others.is_empty() {
        detail += &format!(" Also in its way: {}.", others.join(", "));
    }
    let fix = match (remedies.as_slice(), blockers.first()) {
        ([], blocker) => blocker.map(|blocker| format!("kill {}", blocker.app.id)),
        _ => Some(remedies.iter().map(fixes::words).collect::<Vec<_>>().join(", or ")),
    };
    if fix.is_none() {
        detail += " No change to the cluster is known to end this wait: it lasts until other work ends.";
    }
    Explanation { cause, detail: detail.into(), fix: fix.map(Into::into) }
}

fn unknown(case: &Case) -> Explanation {
    let mut detail = format!("A node has room for {}, and no limit that can be read is in the way.", case.wanted());
    for remark in case.evidence().into_iter().flat_map(|found| &found.remarks).chain(&case.app.diagnostics) {
        detail += &format!(" The scheduler says: {remark}");
    }
    Explanation { cause: Cause::Unknown, detail: detail.into(), fix: None }
}

#[cfg(test)]
mod tests;
