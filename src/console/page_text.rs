//! Writes the text of pages and dialogs: help, a row's details, why something waits, and confirmations.

use super::command::TABLE;
use super::state::{Console, Dialog, Leave, PageContent, WhyQuestion};
use crate::diagnose::explain;
use crate::diagnose::why::Explainer;
use crate::listing::column::Row;
use crate::listing::topics::TopicKind;
use crate::listing::value::Value;
use crate::model::event::Subject;
use crate::model::paragraph::{Paragraph, TextStyle};
use crate::model::table::Status;
use crate::model::units;

impl PageContent {
    pub fn title(&self) -> String {
        match self {
            Self::Help => "Keys".into(),
            Self::Details(_, row) => row.subject().map_or("Details".into(), |subject| subject.name().to_string()),
            Self::Why(WhyQuestion::Apps(_), _) => "Why it waits".into(),
            Self::Why(..) => "Why".into(),
            Self::Message(title, _) => title.to_string(),
        }
    }

    pub fn paragraphs(&self, console: &Console) -> Vec<Paragraph> {
        match self {
            Self::Help => help(console),
            Self::Details(kind, row) => details(console, *kind, row.as_ref()),
            Self::Why(question, explainer) => why(console, question, explainer),
            Self::Message(_, paragraphs) => paragraphs.clone(),
        }
    }
}

fn help(console: &Console) -> Vec<Paragraph> {
    let mut text = Vec::new();
    let mut group = "";
    for spec in TABLE.iter().filter(|spec| console.is_available(spec.command)) {
        if std::mem::replace(&mut group, spec.command.group()) != group {
            text.push(TextStyle::Heading.paragraph(group));
        }
        let keys = console.preferences.bindings.keys(spec.command).join(" ");
        text.push(TextStyle::Item.paragraph(format!("{keys:<11}:{:<15}{}", spec.name, spec.help.replace('`', ""))));
    }
    text
}

/// Lists every field of a row. A node, an app or a task shows its current values for as long as it exists.
fn details(console: &Console, kind: TopicKind, opened: &dyn Row) -> Vec<Paragraph> {
    let snapshot = console.snapshot();
    let clock = console.clock();
    let current: Option<&dyn Row> = match (kind, opened.subject()) {
        (TopicKind::Nodes, Some(Subject::Node(id))) => snapshot.nodes.get(&id).map(|node| node.as_ref() as &dyn Row),
        (TopicKind::Apps, Some(Subject::App(id))) => snapshot.apps.get(&id).map(|app| app.as_ref() as &dyn Row),
        (TopicKind::Tasks, Some(Subject::Task(id))) => snapshot.task(&id).map(|task| task as &dyn Row),
        _ => None,
    };
    let row = current.unwrap_or(opened);
    let columns = kind.columns();
    let values = columns
        .iter()
        .enumerate()
        .map(|(at, column)| (column.title.to_lowercase(), row.value(at)))
        .filter(|(_, value)| *value != Value::Blank);
    let mut text: Vec<_> =
        values.map(|(name, value)| TextStyle::Item.paragraph(format!("{name:<18}{}", value.show(&clock)))).collect();
    text.extend(
        current.is_none().then(|| TextStyle::Aside.paragraph("These values are from when this page was opened.")),
    );
    text
}

/// Explains why something waits or has failed, or says why no explanation is available.
fn why(console: &Console, question: &WhyQuestion, explainer: &Explainer) -> Vec<Paragraph> {
    let snapshot = console.snapshot();
    let clock = console.clock();
    let mut text = match snapshot.waits.status.as_of(clock.now) {
        Status::Loading => return vec![TextStyle::Aside.paragraph("Reading the nodes, the queues and the apps...")],
        Status::Fresh { .. } => Vec::new(),
        Status::Stale { at: Some(at), why } => {
            vec![
                TextStyle::Warning
                    .paragraph(format!("This is stale, from {} ago: {why}", units::age(clock.now.since(at)))),
            ]
        }
        Status::Stale { why, .. } | Status::Refused(why) | Status::Unsupported(why) => {
            return vec![TextStyle::Danger.paragraph(format!("No explanation is available: {why}"))];
        }
    };
    text.extend(match question {
        WhyQuestion::App(app) => explain::of_app(snapshot, app, explainer, &clock),
        WhyQuestion::Apps(scope) => explain::of_scope(snapshot, scope, explainer, &clock),
        WhyQuestion::Task(id) => snapshot.task(id).map_or_else(
            || vec![TextStyle::Plain.paragraph(format!("{id} no longer exists."))],
            |task| explain::of_task(snapshot, task, &clock),
        ),
    });
    text
}

impl Dialog {
    pub fn paragraphs(&self) -> Vec<Paragraph> {
        let Some(plan) = &self.plan else {
            return vec![TextStyle::Aside.paragraph("Working out what this would do...")];
        };
        let hidden = format!("This includes {} hidden by the filter.", units::counted(self.hidden, "marked row"));
        (self.hidden > 0).then(|| TextStyle::Warning.paragraph(hidden)).into_iter().chain(plan.describe()).collect()
    }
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
