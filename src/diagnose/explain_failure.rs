//! Writes the paragraphs in which `why`, `report` and the console explain failures.

use super::failure;
use super::failure::shared_causes::{self, CommonHost, FailedApp};
use crate::model::app::{App, AppState};
use crate::model::failure::{Failure, FailureScope};
use crate::model::interest::Interest;
use crate::model::paragraph::{Paragraph, TextStyle};
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::task::Task;
use crate::model::text::Text;
use crate::model::time::Clock;
use crate::model::units;

/// The most reasons that a summary of failures explains.
const MOST_REASONS: usize = 10;

/// Why `app` failed, was killed or loses tasks, and which other apps failed likewise.
pub fn verdict(snapshot: &Snapshot, app: &App) -> Option<Failure> {
    Some(shared_causes::with_related(snapshot, app, failure::of_app(snapshot, app)?))
}

/// What there is to say about an app that the cluster calls successful.
pub fn note_on_success(snapshot: &Snapshot, app: &App) -> Text {
    caveat(snapshot, app)
        .or(app.diagnostics.as_ref())
        .cloned()
        .unwrap_or("The cluster reports that it succeeded.".into())
}

/// Why the absence of a failure proves nothing about `app`.
pub fn caveat<'a>(snapshot: &'a Snapshot, app: &App) -> Option<&'a Text> {
    snapshot.failure_report(&FailureScope::App(app.id.clone()))?.caveat.as_ref()
}

/// Explains how an app ended.
pub fn of_ended_app(snapshot: &Snapshot, app: &App, clock: &Clock) -> Vec<Paragraph> {
    let heading = format!("{} {}", app.id, ending(app, clock));
    let status = snapshot.status(&Interest::Failure(FailureScope::App(app.id.clone())));
    let Some(failure) = verdict(snapshot, app) else {
        return vec![
            TextStyle::Heading.paragraph(heading),
            TextStyle::Verbatim.paragraph(note_on_success(snapshot, app)),
        ];
    };
    // The cluster's summary can mislead, so no cause is shown until the logs have been read.
    if *status == Status::Loading && app.state == AppState::Failed {
        return vec![TextStyle::Heading.paragraph(heading), TextStyle::Aside.paragraph("Reading its logs...")];
    }
    let mut text = describe(&heading, &failure);
    if let (Status::Unsupported(why), AppState::Failed) = (status, &app.state) {
        text.push(TextStyle::Aside.paragraph(format!("This comes from the cluster's summary alone: {why}.")));
    }
    text
}

/// Explains the tasks that a live app has lost, if it is known to have lost any.
pub fn of_live_app(snapshot: &Snapshot, app: &App) -> Vec<Paragraph> {
    let loss = verdict(snapshot, app).map(|failure| describe(&format!("{} has lost tasks", app.id), &failure));
    let caveat = caveat(snapshot, app).map(|caveat| TextStyle::Aside.paragraph(caveat.clone()));
    loss.into_iter().flatten().chain(caveat).collect()
}

/// Explains how a task ended.
pub fn of_ended_task(snapshot: &Snapshot, task: &Task) -> Vec<Paragraph> {
    let scope = FailureScope::Task(task.id.clone());
    let report = snapshot.failure_report(&scope);
    if let Some(failure) = report.and_then(|report| report.failure.as_ref()) {
        return describe(&format!("{} failed", task.id), failure);
    }
    let note = match snapshot.status(&Interest::Failure(scope)) {
        Status::Loading => Some("Reading its logs...".into()),
        status => status.problem().or(report.and_then(|report| report.caveat.as_ref())).cloned(),
    };
    let state =
        TextStyle::Plain.paragraph(format!("{} has ended, in the state {}.", task.id, <&str>::from(task.state)));
    [state].into_iter().chain(note.map(|note| TextStyle::Aside.paragraph(note))).collect()
}

/// Explains the failures of `apps`, which come newest first. Apps that failed for one reason are explained once.
pub fn of_failed_apps(snapshot: &Snapshot, apps: &[&App], clock: &Clock) -> Vec<Paragraph> {
    let failures = shared_causes::explained(snapshot, apps.iter().copied());
    let groups = shared_causes::by_reason(&failures);
    let mut text = Vec::new();
    for group in groups.iter().take(MOST_REASONS) {
        let [FailedApp { app, failure }, others @ ..] = group.as_slice() else { continue };
        text.extend(describe(&format!("{} {}", app.id_and_title(), ending(app, clock)), failure));
        if !others.is_empty() {
            let ids = shared_causes::ids(&others.iter().map(|other| other.app).collect::<Vec<_>>());
            let apps = units::counted(others.len(), "more app");
            text.push(TextStyle::Aside.paragraph(format!("{apps} failed for the same reason: {ids}")));
        }
    }
    let common = CommonHost::among(failures.iter().map(|failed| &failed.failure));
    text.extend(common.map(|common| TextStyle::Warning.paragraph(common.describe())));
    let unexplained = apps.len() - groups.iter().take(MOST_REASONS).map(Vec::len).sum::<usize>();
    text.extend((unexplained > 0).then(|| {
        let apps = units::counted(unexplained, "other app");
        TextStyle::Aside.paragraph(format!("{apps} failed too; `schedtop get apps --filter state=failed` lists them."))
    }));
    text
}

/// How and when an app ended, such as `failed 3 min ago`.
fn ending(app: &App, clock: &Clock) -> String {
    let ago = app.finished.map(|time| format!(" {} ago", units::age(clock.now.since(time)))).unwrap_or_default();
    format!("{}{ago}", if app.state == AppState::Killed { "was killed" } else { app.state.word() })
}

fn describe(heading: &str, failure: &Failure) -> Vec<Paragraph> {
    let mut text = vec![
        TextStyle::Heading.paragraph(format!("{heading}: {}", failure.cause)),
        TextStyle::Verbatim.paragraph(failure.detail.clone()),
    ];
    text.extend(failure.fix.iter().map(|fix| TextStyle::Advice.paragraph(format!("Fix: {fix}."))));
    text.extend(failure.log.iter().map(|place| {
        let file = place.file.as_ref().and_then(|file| shlex::try_quote(file.raw()).ok());
        let flag = file.map(|file| format!(" --file {file}")).unwrap_or_default();
        TextStyle::Aside.paragraph(format!("Log: schedtop logs {}{flag}", place.task))
    }));
    text
}
