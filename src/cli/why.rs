//! `schedtop why`: explains why applications are waiting.

use std::io::Write;
use std::time::Duration;

use anyhow::anyhow;
use serde_json::{Value as Json, json};

use super::invocation::{Invocation, print_paragraphs, require_complete, require_fresh};
use super::recording_args::{ClusterView, RecordingArgs};
use crate::diagnose::explain;
use crate::diagnose::why::{self, Explainer};
use crate::listing::export::{ListingFormat, write_csv, write_json};
use crate::listing::topics::apps::AppScope;
use crate::model::app::{App, AppId, app_id_in};
use crate::model::cause::{Cause, Explanation, Wait};
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::Snapshot;
use crate::model::time::{Since, Time};
use crate::session::Subscription;
use crate::source::planning::lookup::find_app;

/// One row of the JSON or CSV output, with the keys in [`FIELDS`].
type WhyRow = serde_json::Map<String, Json>;

const FIELDS: [&str; 7] = ["app", "cause", "detail", "fix", "queue", "tasks", "waited_s"];
/// How many waiting apps are read in detail. Each one costs the cluster a few requests.
const MAX_APPS_IN_DETAIL: usize = 10;
/// How long to keep watching if a cause is still unknown. The scheduler starts to record its reasons only once it has
/// been asked for them.
const WAIT_FOR_REASONS: Duration = Duration::from_millis(3_500);

/// The arguments of `schedtop why`.
#[derive(clap::Args)]
pub struct WhyArgs {
    /// The application to explain. Give its id, its `job_` id, the number at the end of either id, its name, or the
    /// address of its web page [default: every waiting application]
    app: Option<String>,
    /// How to print the explanation
    #[arg(short, long, value_enum, default_value_t, ignore_case = true, value_name = "FORMAT")]
    output: ListingFormat,
    #[command(flatten)]
    recording: RecordingArgs,
}

pub async fn run(invocation: &Invocation, arguments: &WhyArgs, out: &mut dyn Write) -> anyhow::Result<()> {
    let name = arguments.app.as_deref();
    let ClusterView { snapshot, wall, .. } =
        arguments.recording.view(&[Interest::Waits], read_cluster(invocation, name)).await?;
    let app = name.map(|name| app_named(&snapshot, name)).transpose()?;
    let clock = snapshot.clock(wall);
    let explainer = Explainer::default();
    match (arguments.output, app) {
        (ListingFormat::Json, _) => write_json(&rows(&snapshot, app, clock.now), out),
        (ListingFormat::Csv, _) => write_csv(FIELDS, rows(&snapshot, app, clock.now), out),
        (_, Some(app)) => print_paragraphs(&explain::of_app(&snapshot, &app.id, &explainer, &clock), out),
        (_, None) => print_paragraphs(&explain::of_scope(&snapshot, &AppScope::All, &explainer, &clock), out),
    }?;
    require_complete(explain::gap(&snapshot, app, clock.now))
}

/// Finds the app that `name` means, among the listed apps and those that were read one by one.
fn app_named<'a>(snapshot: &'a Snapshot, name: &str) -> anyhow::Result<&'a App> {
    let listed = snapshot.apps.iter().map(AsRef::as_ref);
    let remembered = snapshot.evidence.values().filter_map(|reading| reading.get()?.app.as_deref());
    let apps: Vec<&App> = listed.chain(remembered.filter(|app| snapshot.apps.get(&app.id).is_none())).collect();
    let found = find_app(name, &apps);
    require_complete(snapshot.apps.gap.clone().filter(|_| found.is_err()))?;
    let id = &found?.id;
    explain::find(snapshot, id).ok_or_else(|| anyhow!("the cluster no longer lists {id}"))
}

/// The id that `name` stands for, assuming that it means an app that is no longer listed.
fn unlisted_id(snapshot: &Snapshot, name: &str) -> Option<AppId> {
    let name = name.trim();
    let by_number = || {
        let started = snapshot.cluster.get()?.started?;
        app_id_in(&format!("application_{}_{}", started.0, name.parse::<u32>().ok()?))
    };
    app_id_in(name).or_else(|| app_id_in(&format!("application_{name}"))).or_else(by_number)
}

/// The waits of `app`, or all waits if no app was named.
fn waits_of<'a>(snapshot: &'a Snapshot, app: Option<&'a App>) -> impl Iterator<Item = &'a Wait> {
    snapshot.waits.iter().map(AsRef::as_ref).filter(move |wait| app.is_none_or(|app| wait.app == app.id))
}

/// Reads the cluster, and then reads more detail about the app called `name` or, without a name, about the waiting apps
/// that most need it.
async fn read_cluster(invocation: &Invocation, name: Option<&str>) -> anyhow::Result<Snapshot> {
    // On an old Hadoop release, only the totals show that something is waiting.
    let interests = Interest::WAIT_INPUTS.into_iter().chain([Interest::Waits, Interest::Totals]);
    let mut subscription = invocation.session()?.subscribe(interests.collect());
    let mut snapshot = Snapshot::default();
    subscription.wait_until_loaded(&mut snapshot).await;
    require_fresh(&snapshot, &Interest::WAIT_INPUTS)?;
    let app = match name.map(|name| (name, app_named(&snapshot, name).cloned())) {
        None => None,
        Some((_, Ok(app))) => Some(app),
        Some((name, Err(unlisted))) => {
            let evidence = [Interest::Evidence(unlisted_id(&snapshot, name).ok_or(unlisted)?)];
            read_more(&mut subscription, &mut snapshot, evidence.clone().into()).await;
            require_fresh(&snapshot, &evidence)?;
            return Ok(snapshot);
        }
    };
    let mut waits: Vec<_> = waits_of(&snapshot, app.as_ref()).collect();
    waits.sort_by_key(|wait| (!why::needs_evidence(wait), wait.since.map(Since::time)));
    let apps = waits.iter().take(MAX_APPS_IN_DETAIL).filter_map(|wait| snapshot.apps.get(&wait.app));
    let details = why::detail_interests(&snapshot, apps.map(AsRef::as_ref));
    if !details.is_empty() {
        read_more(&mut subscription, &mut snapshot, details).await;
        if waits_of(&snapshot, app.as_ref()).any(|wait| wait.cause() == Cause::Unknown) {
            subscription.watch_for(WAIT_FOR_REASONS, &mut snapshot).await;
        }
        require_fresh(&snapshot, &Interest::WAIT_INPUTS)?;
    }
    Ok(snapshot)
}

/// Adds `more` to the subscription, and waits for the data.
async fn read_more(subscription: &mut Subscription, snapshot: &mut Snapshot, more: Interests) {
    subscription.interests.send_modify(|interests| interests.extend(more));
    subscription.wait_until_loaded(snapshot).await;
}

/// The rows for `app`, or for every waiting app if none was named.
fn rows(snapshot: &Snapshot, app: Option<&App>, now: Time) -> Vec<WhyRow> {
    let explanations = Explainer::default().explain(snapshot, waits_of(snapshot, app));
    let waits = waits_of(snapshot, app).zip(&explanations).map(|(wait, why)| wait_row(snapshot, wait, why, now));
    waits.chain(app.filter(|app| !app.state.is_live()).map(ended_row)).collect()
}

fn wait_row(snapshot: &Snapshot, wait: &Wait, why: &Explanation, now: Time) -> WhyRow {
    let waited = if let Some(Since::Exactly(time)) = wait.since { Some(now.since(time).as_secs()) } else { None };
    let queue = snapshot.apps.get(&wait.app).map(|app| &app.queue);
    row([
        json!(wait.app),
        json!(why.cause.to_string()),
        json!(why.detail),
        json!(why.fix),
        json!(queue),
        json!(wait.tasks),
        json!(waited),
    ])
}

/// The row for an app that has ended. Its `cause` is the state that the app ended in.
fn ended_row(app: &App) -> WhyRow {
    let reason = app.diagnostics.clone().unwrap_or_else(|| explain::NO_REASON.into());
    row([json!(app.id), json!(app.state.word()), json!(reason), Json::Null, json!(app.queue), json!(0), Json::Null])
}

fn row(values: [Json; FIELDS.len()]) -> WhyRow {
    FIELDS.map(str::to_owned).into_iter().zip(values).collect()
}
