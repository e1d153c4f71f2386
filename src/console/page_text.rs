//! Writes the text of pages and questions, as far as it needs no drawing.

use super::state::{Console, Leave, PageContent, WhyQuestion};
use crate::diagnose::explain;
use crate::model::paragraph::{Paragraph, TextStyle};
use crate::model::table::Status;
use crate::model::task::TaskId;
use crate::model::units;

impl PageContent {
    pub fn title(&self) -> String {
        match self {
            Self::Help { .. } => "Keys".into(),
            Self::Details(..) => "Details".into(),
            Self::Why(_) => "Why".into(),
            Self::Message(title, _) => title.to_string(),
        }
    }
}

/// The warning that an explanation is stale, if it is. The error says why there is no explanation at all.
pub fn freshness(console: &Console) -> Result<Option<Paragraph>, Paragraph> {
    let now = console.clock().now;
    match console.snapshot().waits.status.as_of(now) {
        Status::Loading => Err(TextStyle::Aside.paragraph("Reading the nodes, the queues and the apps...")),
        Status::Fresh { .. } => Ok(None),
        Status::Stale { at: Some(at), why } => Ok(Some(
            TextStyle::Warning.paragraph(format!("This is stale, from {} ago: {why}", units::age(now.since(at)))),
        )),
        Status::Stale { why, .. } | Status::Refused(why) | Status::Unsupported(why) => {
            Err(TextStyle::Danger.paragraph(format!("No explanation is available: {why}")))
        }
    }
}

/// The answer to `question` as `schedtop why` prints it, with ids that others can look up.
pub fn why(console: &Console, question: &WhyQuestion) -> Vec<Paragraph> {
    let snapshot = console.snapshot();
    let clock = console.clock();
    let answer = || match question {
        WhyQuestion::App(app) => explain::of_app(snapshot, app, &console.explainer, &clock),
        WhyQuestion::Apps(scope) => explain::of_scope(snapshot, scope, &console.explainer, &clock),
        WhyQuestion::Task(id) => of_task(console, id),
    };
    freshness(console).map_or_else(|reason| vec![reason], |warning| warning.into_iter().chain(answer()).collect())
}

pub fn of_task(console: &Console, id: &TaskId) -> Vec<Paragraph> {
    let snapshot = console.snapshot();
    snapshot.task(id).map_or_else(
        || vec![TextStyle::Plain.paragraph(format!("{id} no longer exists."))],
        |task| explain::of_task(snapshot, task, &console.clock()),
    )
}

impl Leave {
    /// The verb for the dialog's title, and a description of what would happen to the scheduler in this process.
    pub fn describe(&self, console: &Console) -> (&'static str, Vec<Paragraph>) {
        let totals = console.live.totals.get();
        let tasks = |count: Option<i64>, state: &str| {
            count.map_or(format!("Its {state} tasks"), |count| units::counted(count, &format!("{state} task")))
        };
        let running = tasks(totals.and_then(|totals| totals.running_tasks), "running");
        let pending = totals.and_then(|totals| totals.pending_tasks).filter(|pending| *pending > 0);
        let (verb, warning) = match self {
            Self::Suspend => (
                "Suspend",
                format!(
                    "The scheduler runs in this process, and is paused until `fg`: no task starts, and no client \
                     gets an answer. {running} will keep running without supervision."
                ),
            ),
            Self::Quit(_) | Self::Switch(_) => (
                if matches!(self, Self::Quit(_)) { "Quit" } else { "Switch" },
                format!(
                    "The scheduler runs in this process, and stops with it. {running} will be stopped, and will run \
                     again from the beginning when it next starts."
                ),
            ),
        };
        let queued = pending
            .map(|count| TextStyle::Plain.paragraph(format!("{} will stay queued.", tasks(Some(count), "pending"))));
        let advice = TextStyle::Aside
            .paragraph("A scheduler started with `schedtop serve` keeps running after its consoles close.");
        (verb, [TextStyle::Warning.paragraph(warning)].into_iter().chain(queued).chain([advice]).collect())
    }
}
