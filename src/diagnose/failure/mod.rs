//! Works out why an app failed, was killed, or keeps losing tasks.
//!
//! YARN's diagnostics often lack the cause, or point to the wrong one. A Spark executor with a full heap, for example,
//! is reported as a container from a bad node. So the rules follow a [`Trail`] from the diagnostics into the master's
//! logs, and then into the logs of the worker that the master blames.

mod attempt;
mod lazy_regex;
mod lost_task_reports;
mod memory_fix;
pub mod shared_causes;
pub mod stack_trace;
mod task_end;
pub mod trail;

use self::lazy_regex::TextPattern;
pub use self::task_end::quoted;
use self::trail::{Answer, AttemptSummary, Traced, Trail};
use crate::model::app::{App, AppState};
use crate::model::failure::{Failure, FailureCause, FailureReport, FailureScope};
use crate::model::framework::Framework;
use crate::model::snapshot::Snapshot;
use crate::model::task::TaskId;
use crate::model::units;

/// What is shown for an app that has ended without any diagnostics.
const NO_REASON: &str = "The cluster gives no reason.";
const CLIENT_MODE: &str = "the driver ran outside the cluster. YARN then reports success however the driver ended, and \
    keeps no record of its errors; read the output of spark-submit on the machine that ran it.";

static KILLED_BY: TextPattern =
    TextPattern::new(r"(?s)[Kk]illed by user ([^ \n]+?)\.?(?: at ([^ \n]+))?(?: with diagnostic message: (.*))?$");

/// Fragments of the reasons for which a scheduler refuses an app, each with its fix.
const REJECTIONS: [(&str, &str); 8] = [
    ("unknown queue", "submit the app to a queue that exists; `schedtop get queues` lists them"),
    ("non-leaf queue", "submit the app to a leaf queue; `schedtop get queues` lists them"),
    ("not a leaf queue", "submit the app to a leaf queue; `schedtop get queues` lists them"),
    ("is STOPPED", "start the queue with `schedtop queue start`, or submit the app to another"),
    ("cannot accept submission", "wait for other apps to end, or raise the queue's maximum-applications"),
    ("cannot submit applications", "add the user to the queue's ACL for submissions, or use another queue"),
    ("placement", "correct the queue placement rules, or submit the app as a user that they cover"),
    ("Failed to renew token", "check that the ResourceManager can reach the service that issued the token"),
];

/// Examines the app of `trail`.
pub fn examine_app(trail: &Trail) -> Traced<FailureReport> {
    let (failure, caveat) = match trail.app.state {
        AppState::Failed => (Some(failed(trail)?), None),
        AppState::Killed => (Some(killed(trail.diagnostics())), None),
        AppState::Finished => (None, unrecorded_driver(trail)?),
        _ => losing_tasks(trail)?,
    };
    Ok(FailureReport { failure, caveat: caveat.map(Into::into), ..FailureReport::default() })
}

/// Examines one ended task of the app of `trail`, which belongs to `attempt`.
pub fn examine_task(trail: &Trail, attempt: &AttemptSummary, task: &TaskId) -> Traced<FailureReport> {
    let failure = if attempt.master.as_ref() == Some(task) {
        if trail.last_attempt().number == attempt.number {
            return examine_app(trail);
        }
        earlier_failure(trail, attempt)?
    } else {
        let ends = attempt::losses(trail, attempt)?;
        ends.iter().find(|end| end.task.as_ref() == Some(task)).map(|end| task_end::explain(trail, end)).transpose()?
    };
    let caveat =
        failure.is_none().then(|| "No record of a failure was found for this task; its log may say more.".into());
    Ok(FailureReport { failure, caveat, ..FailureReport::default() })
}

/// Why `app` failed or was killed, or why it last lost a task. If its source has not examined it, this comes from its
/// row alone.
pub fn of_app(snapshot: &Snapshot, app: &App) -> Option<Failure> {
    let report = snapshot.failure_report(&FailureScope::App(app.id.clone()));
    // A report from before the app ended is about a lost task, and not about the app's end.
    let is_current = |report: &&FailureReport| {
        report.app.as_ref().is_none_or(|examined| examined.state.is_live() == app.state.is_live())
    };
    report
        .filter(is_current)
        .and_then(|report| report.failure.clone())
        .or_else(|| app.batch.as_ref().map_or_else(|| from_row(app), |job| job.failure.as_deref().cloned()))
        .or_else(|| counted_losses(app))
}

/// The losses that a live app counts itself. A busy master's log soon moves on past the lines that explain them.
fn counted_losses(app: &App) -> Option<Failure> {
    let lost = Some(app.activity.as_ref()?.recent_losses).filter(|lost| *lost > 0 && app.state.is_live())?;
    let detail = format!(
        "The app has lost {} lately, and no record of the reason was found.",
        units::counted(lost, "container")
    );
    let fix = format!("search its logs with `schedtop logs {} --grep 'exit status|OutOfMemory'`", app.id);
    Some(Failure::new(FailureCause::Unknown, detail).with_fix(fix))
}

/// What an app's own row shows about why it failed or was killed.
pub fn from_row(app: &App) -> Option<Failure> {
    let mut trail = matches!(app.state, AppState::Failed | AppState::Killed).then(|| Trail::new(app.clone(), None))?;
    loop {
        match examine_app(&trail) {
            Ok(report) => return report.failure,
            Err(lookup) => trail.add(lookup, Answer::Unavailable("only the cluster's summary was read".into())),
        }
    }
}

fn failed(trail: &Trail) -> Traced<Failure> {
    if let Some(rejection) = rejected(trail) {
        return Ok(rejection);
    }
    let failure = attempt::explain(trail, &trail.last_attempt(), trail.diagnostics())?;
    let Some([first, .., last]) = trail.attempts.as_deref() else { return Ok(failure) };
    // A later attempt often fails only on what the first one left behind, such as its output folder.
    let is_different =
        |earlier: &Failure| earlier.cause != FailureCause::Unknown && !shared_causes::is_same_reason(earlier, &failure);
    let Some(earlier) = earlier_failure(trail, first)?.filter(is_different) else {
        return Ok(failure.followed_by(&format!("That was attempt {}, the last.", last.number)));
    };
    if let Some(quote) = failure.quote.as_ref().filter(|quote| quote.raw().to_lowercase().contains("already exists")) {
        let sentence =
            format!("That was attempt {}. Attempt {} then failed on what was left: {quote}", first.number, last.number);
        return Ok(earlier.followed_by(&sentence));
    }
    let sentence =
        format!("That was attempt {}. Attempt {} failed differently: {}", last.number, first.number, earlier.detail);
    Ok(Failure { fix: failure.fix.clone().or(earlier.fix), ..failure }.followed_by(&sentence))
}

fn earlier_failure(trail: &Trail, attempt: &AttemptSummary) -> Traced<Option<Failure>> {
    let diagnostics = trail.attempt_diagnostics(attempt)?;
    (!diagnostics.is_empty()).then(|| attempt::explain(trail, attempt, diagnostics)).transpose()
}

fn rejected(trail: &Trail) -> Option<Failure> {
    let first_line = trail.diagnostics().lines().next()?;
    let had_master = trail.app.attempts > Some(0) || trail.app.launched.is_some() || first_line.contains("appattempt_");
    let fix = REJECTIONS.iter().find(|(fragment, _)| first_line.contains(fragment)).map(|(_, fix)| (*fix).into());
    let reason = quoted(first_line);
    (!had_master && trail.attempts.as_ref().map_or(fix.is_some(), Vec::is_empty)).then(|| Failure {
        fix,
        quote: Some(reason.as_str().into()),
        ..Failure::new(FailureCause::Rejected, format!("The ResourceManager refused the app: {reason}"))
    })
}

fn killed(diagnostics: &str) -> Failure {
    if diagnostics.contains("exceeded the lifetime") {
        let detail = "The ResourceManager killed the app, because it exceeded its lifetime.";
        return Failure::new(FailureCause::TimedOut, detail).with_fix(
            "submit the app with a longer lifetime, or raise the queue's default-application-lifetime and \
             maximum-application-lifetime",
        );
    }
    let Some(found) = KILLED_BY.first(diagnostics.trim()) else {
        let reason = Some(diagnostics).filter(|text| text.to_lowercase().contains("kill"));
        let detail = reason.map_or("The app was killed, and the cluster does not say by whom.".into(), |reason| {
            format!("The app was killed: {}", quoted(reason))
        });
        return Failure::new(FailureCause::Killed, detail);
    };
    let place = found.get(2).map(|address| format!(" at {}", address.as_str())).unwrap_or_default();
    let message =
        found.get(3).map_or(".".into(), |message| format!(", with the message: {}", quoted(message.as_str())));
    Failure::new(FailureCause::Killed, format!("The app was killed by user {}{place}{message}", &found[1]))
}

/// Says so if an app that YARN calls successful had a driver whose fate YARN cannot know.
fn unrecorded_driver(trail: &Trail) -> Traced<Option<String>> {
    if trail.framework() != Framework::Spark {
        return Ok(None);
    }
    let attempt = trail.last_attempt();
    if attempt::is_in_client_mode(trail, &attempt)? {
        return Ok(Some(format!("This Spark app ran in client mode, so {CLIENT_MODE}")));
    }
    let is_mode_unknown = trail.logs(&attempt.master_end())?.is_empty();
    Ok(is_mode_unknown.then(|| format!("If this Spark app ran in client mode, {CLIENT_MODE}")))
}

/// Why a live app last lost a task or an attempt, or else why that cannot be told.
fn losing_tasks(trail: &Trail) -> Traced<(Option<Failure>, Option<String>)> {
    let current = trail.last_attempt();
    let is_running = trail.app.state == AppState::Running;
    if is_running && let Some(failure) = attempt::lost_workers(trail, &current, "")? {
        return Ok((Some(failure), None));
    }
    if let Some([.., previous, _]) = trail.attempts.as_deref()
        && let Some(failure) = earlier_failure(trail, previous)?
    {
        return Ok((Some(failure.followed_by(&format!("That ended attempt {}.", previous.number))), None));
    }
    let preempted = trail.app.preempted_tasks.filter(|tasks| *tasks > 0).map(|tasks| {
        let tasks = units::counted(tasks, "task");
        Failure::new(
            FailureCause::Preempted,
            format!("The scheduler has preempted {tasks} of the app, for other queues."),
        )
    });
    let has_log_to_read = is_running && trail.framework().is_understood();
    let problem = if has_log_to_read { trail.log_problem(&current.master_end())? } else { None };
    Ok((preempted, problem.map(|why| format!("Its master's log, which would show lost tasks, cannot be read: {why}."))))
}

#[cfg(test)]
mod tests;
