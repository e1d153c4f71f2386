//! Works out why an app waits, and what would end the wait, on a cluster whose scheduler does not report that.
//!
//! Each rule recognises one obstacle. The rules are tried from the most fundamental obstacle to the least, so a limit
//! is given as the cause only if no more fundamental obstacle applies. The other obstacles that apply are listed after
//! the cause. The fix is found separately, in `fix_search`, because it must remove all of them.

mod app_demand;
mod cluster_index;
mod demand_ahead;
mod fix_search;
mod fix_text;
mod holders;
mod master_limits;
mod node_obstacles;
mod node_totals;
mod queue_maximum;
mod reserved_or_behind;
mod resource_math;
mod running_apps;
mod task_fit;
mod user_limits;
mod wait_case;

use std::cell::OnceCell;

use self::cluster_index::ClusterIndex;
use self::wait_case::WaitCase;
use crate::model::app::{App, AppState};
use crate::model::cause::{Cause, Explanation, Wait};
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::Snapshot;
use crate::model::task::TaskScope;
use crate::model::time::Since;

/// For each obstacle, the tasks of up to this many apps are fetched, in case a fix names those apps.
const MAX_HOLDERS_FETCHED: usize = 5;

/// A cause and the sentences that prove it, before a fix has been found.
struct Diagnosis {
    cause: Cause,
    detail: String,
}

impl Diagnosis {
    fn new(cause: Cause, mut detail: String) -> Self {
        detail.truncate(detail.trim_end().len());
        Self { cause, detail }
    }
}

/// Checks for one obstacle, and describes it if it applies.
type WaitRule = fn(&WaitCase) -> Option<Diagnosis>;

/// The rules for obstacles that no other app's end could remove. If one of them applies, no other cause is listed.
const DECISIVE_RULES: [WaitRule; 4] = [
    node_obstacles::no_usable_nodes,
    node_obstacles::partition_empty,
    node_obstacles::too_large,
    queue_maximum::larger_than_queue,
];
/// The rules for obstacles that can apply together. The first that applies is the cause, and the rest are listed.
const OBSTACLE_RULES: [WaitRule; 5] = [
    node_obstacles::no_room,
    queue_maximum::queue_max,
    running_apps::max_running_apps,
    master_limits::masters_limit,
    user_limits::user_limit,
];
/// The rules that explain a wait only if no other rule does.
const FALLBACK_RULES: [WaitRule; 6] = [
    node_obstacles::locality,
    node_obstacles::blacklisted,
    node_obstacles::overcommitted,
    reserved_or_behind::reserved,
    reserved_or_behind::behind,
    master_limits::presumed_limit,
];

/// Finds every app that waits, and explains each. An explanation from the scheduler itself is used if there is one.
pub fn waits(snapshot: &Snapshot) -> Vec<Wait> {
    let index = OnceCell::new();
    let wait = |app: &App| {
        let ask = app.asks.iter().flatten().next();
        if ask.is_none() && !matches!(app.state, AppState::Submitted | AppState::Accepted) {
            return None;
        }
        let diagnosed = || {
            outside_the_scheduler(app)
                .or_else(|| Some(explain(&case_of(index.get_or_init(|| ClusterIndex::of(snapshot)), app)?)))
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

/// Whether the cause of this wait may change once the app's [`Evidence`](crate::model::cause::Evidence) has been
/// fetched.
pub fn needs_evidence(wait: &Wait) -> bool {
    matches!(wait.explanation.cause, Cause::Unknown | Cause::Blacklisted | Cause::BehindPriority)
}

/// The extra data that would make the diagnoses of `apps` more exact: the hosts that they have blacklisted, and the
/// nodes on which the tasks in their way run.
pub fn detail_interests<'a>(snapshot: &Snapshot, apps: impl IntoIterator<Item = &'a App>) -> Interests {
    let index = ClusterIndex::of(snapshot);
    let mut interests = Interests::new();
    for app in apps.into_iter().filter(|app| app.asks.iter().flatten().all(|ask| ask.explanation.is_none())) {
        let Some(case) = case_of(&index, app).filter(|_| outside_the_scheduler(app).is_none()) else { continue };
        let obstacles = [Some(fix_search::Obstacle::NoRoom), fix_search::first_obstacle(&case)];
        let holders = obstacles
            .into_iter()
            .flatten()
            .flat_map(|obstacle| holders::of(&case, obstacle).into_iter().take(MAX_HOLDERS_FETCHED));
        let with_tasks = holders.map(|holder| holder.app).chain([app]).filter(|app| app.running_tasks > Some(0));
        interests.extend(with_tasks.map(|app| Interest::Tasks(TaskScope::App(app.id.clone()))));
        interests.insert(Interest::Evidence(app.id.clone()));
    }
    interests
}

fn case_of<'a>(index: &'a ClusterIndex<'a>, app: &App) -> Option<WaitCase<'a>> {
    Some(WaitCase::new(index, index.apps_in(&app.queue).iter().find(|other| other.app.id == app.id)?))
}

/// When the app began to wait. An app that has had a master before has waited only since its present attempt began.
pub fn waiting_since(app: &App) -> Option<Since> {
    let oldest = app.asks.iter().flatten().filter_map(|ask| ask.since).min_by_key(|since| since.time());
    let began = app.attempt.map(|attempt| attempt.started).or(app.submitted.filter(|_| app.launched.is_none()));
    oldest.or(began.map(Since::Exactly))
}

/// Explains a wait that the scheduler has no part in: the app has not reached it yet, or the app's master is starting.
fn outside_the_scheduler(app: &App) -> Option<Explanation> {
    let is_placed = app.running_tasks.map_or(app.held_by == Some(Cause::AmLaunching), |tasks| tasks > 0);
    let (cause, detail, fix) = match app.state {
        AppState::Submitted => (
            Cause::Unknown,
            "The app has not reached the scheduler yet: the cluster is still storing it, or checking its credentials.",
            "if this continues, read the ResourceManager's log",
        ),
        // A new attempt can keep the tasks of the previous one while it asks for a master, so it must have no ask left.
        AppState::Accepted if is_placed && app.pending_tasks().is_none_or(|tasks| tasks == 0) => (
            Cause::AmLaunching,
            "The app's master has been placed on a node, but has not registered yet. \
             The scheduler is not the cause of this wait.",
            "if this continues, read the master's log: `schedtop logs TASK`",
        ),
        _ => return None,
    };
    Some(Explanation {
        cause,
        detail: format!("{detail}{}", later_attempt_sentence(app)).into(),
        fix: Some(fix.into()),
    })
}

/// A sentence, with a leading space, for an app that is starting again after it lost a master. It is empty for other
/// apps.
fn later_attempt_sentence(app: &App) -> String {
    let later = app.attempt.filter(|attempt| attempt.number > 1 && app.state == AppState::Accepted);
    later
        .map(|attempt| format!(" This is attempt {}: the app lost its previous master.", attempt.number))
        .unwrap_or_default()
}

/// Finds the cause of a wait and its fixes, and puts them into words.
fn explain(case: &WaitCase) -> Explanation {
    let first_of = |rules: &[WaitRule]| rules.iter().find_map(|rule| rule(case));
    let mut obstacles = OBSTACLE_RULES.iter().filter_map(|rule| rule(case));
    let (diagnosis, others) = match first_of(&DECISIVE_RULES) {
        Some(decisive) => (Some(decisive), Vec::new()),
        None => (
            obstacles.next().or_else(|| first_of(&FALLBACK_RULES)),
            obstacles.map(|other| other.cause.into()).collect::<Vec<&str>>(),
        ),
    };
    let Some(Diagnosis { cause, mut detail }) = diagnosis else { return unknown(case) };

    let case = WaitCase { presumes_master_limit: cause == Cause::QueueAmLimit, ..case.clone() };
    let blockers = reserved_or_behind::blockers(&case, cause);
    let fixed_cases = fix_search::all(&case, &blockers);
    let is_restored = fixed_cases.iter().any(|fixed| !fixed.changes.restored.is_empty());
    let lacks_room = matches!(cause, Cause::ClusterFull | Cause::NoNodeFits | Cause::Partition);
    if let Some(sentence) = node_obstacles::out_of_service(&case, is_restored)
        .filter(|_| cause != Cause::NoUsableNodes && (is_restored || lacks_room))
    {
        detail += &format!(" {sentence}");
    }
    let victims = fixed_cases.iter().flat_map(|fixed| &fixed.changes.killed);
    let unnamed: Vec<_> = victims
        .filter(|victim| !detail.contains(victim.app.id.raw()))
        .map(|victim| holders::with_holding(&case, victim))
        .collect();
    if !unnamed.is_empty() {
        detail += &format!(" Resources are held by {}.", unnamed.join("; "));
    }
    detail += &later_attempt_sentence(case.app);
    if !others.is_empty() {
        detail += &format!(" Also blocked by: {}.", others.join(", "));
    }
    let fix = match (fixed_cases.as_slice(), blockers.first()) {
        ([], blocker) => blocker.map(|blocker| format!("kill {}", blocker.app.id)),
        _ => Some(fixed_cases.iter().map(fix_text::describe).collect::<Vec<_>>().join(", or ")),
    };
    if fix.is_none() {
        detail += " No known change to the cluster would end this wait. It will last until other work ends.";
    }
    Explanation { cause, detail: detail.into(), fix: fix.map(Into::into) }
}

/// The explanation for a wait that no rule explains. It passes on whatever the scheduler has said about the app.
fn unknown(case: &WaitCase) -> Explanation {
    let mut detail =
        format!("A node has room for {}, and the app is within every limit that schedtop can read.", case.wanted());
    for remark in case.evidence().into_iter().flat_map(|found| &found.remarks).chain(&case.app.diagnostics) {
        detail += &format!(" The scheduler says: {remark}");
    }
    Explanation { cause: Cause::Unknown, detail: detail.into(), fix: None }
}

#[cfg(test)]
mod tests;
