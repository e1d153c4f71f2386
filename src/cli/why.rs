//! `schedtop why`.

use std::io::Write;
use std::time::Duration;

use anyhow::anyhow;
use serde_json::{Value as Json, json};

use super::invocation::{Invocation, print, require, require_whole};
use super::past::{Past, Sight};
use crate::diagnose::{explain, why};
use crate::listing::export::{Format, write_csv, write_json};
use crate::listing::topics::apps::AppScope;
use crate::model::app::{App, AppId, app_id_in};
use crate::model::cause::{Cause, Wait};
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::time::{Since, Time};
use crate::session::Subscription;
use crate::source::planning::lookup::find_app;

type Row = serde_json::Map<String, Json>;

const FIELDS: [&str; 7] = ["app", "cause", "detail", "fix", "queue", "tasks", "waited_s"];
/// A closer look costs the cluster a few requests for each app.
const MOST_LOOKED_AT: usize = 10;
/// The scheduler records its reasons only once it has been asked for them.
const SECOND_LOOK: Duration = Duration::from_millis(3_500);

#[derive(clap::Args)]
pub struct Arguments {
    /// Its id, a `job_` id, the number at the end of either, its name, or the address of its page [default: all that wait]
    app: Option<String>,
    #[arg(short, long, value_enum, default_value_t, ignore_case = true, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    past: Past,
}

pub async fn run(invocation: &Invocation, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let name = arguments.app.as_deref();
    let Sight { snapshot, wall, .. } = arguments.past.view(&[Interest::Waits], look(invocation, name)).await?;
    let app = name.map(|name| named(&snapshot, name)).transpose()?;
    let clock = snapshot.clock(wall);
    let waits = asked(&snapshot, app).map(|wait| wait_row(&snapshot, wait, clock.now));
    let rows = waits.chain(app.filter(|app| !app.state.is_live()).map(ended_row));
    match (arguments.output, app) {
        (Format::Json, _) => write_json(&rows.collect::<Vec<_>>(), out),
        (Format::Csv, _) => write_csv(FIELDS, rows, out),
        (_, Some(app)) => print(&explain::of_app(&snapshot, &app.id, &clock), out),
        (_, None) => print(&explain::of_scope(&snapshot, &AppScope::All, &clock), out),
    }?;
    require_whole(explain::gap(&snapshot, app, clock.now))
}

fn named<'a>(snapshot: &'a Snapshot, name: &str) -> anyhow::Result<&'a App> {
    let listed = snapshot.apps.iter().map(AsRef::as_ref);
    let remembered = snapshot.evidence.values().filter_map(|reading| reading.get()?.app.as_deref());
    let apps: Vec<&App> = listed.chain(remembered.filter(|app| snapshot.apps.get(&app.id).is_none())).collect();
    let found = find_app(name, &apps);
    require_whole(snapshot.apps.gap.clone().filter(|_| found.is_err()))?;
    let id = &found?.id;
    explain::find(snapshot, id).ok_or_else(|| anyhow!("{id} has gone"))
}

/// The id that `name` would stand for, if that were an app that is no longer listed.
fn unlisted_id(snapshot: &Snapshot, name: &str) -> Option<AppId> {
    let name = name.trim();
    let by_number = || {
        let started = snapshot.cluster.get()?.started?;
        app_id_in(&format!("application_{}_{}", started.0, name.parse::<u32>().ok()?))
    };
    app_id_in(name).or_else(|| app_id_in(&format!("application_{name}"))).or_else(by_number)
}

fn asked<'a>(snapshot: &'a Snapshot, app: Option<&'a App>) -> impl Iterator<Item = &'a Wait> {
    snapshot.waits.iter().map(AsRef::as_ref).filter(move |wait| app.is_none_or(|app| wait.app == app.id))
}

/// Reads the cluster, and then looks closer at what is asked about.
async fn look(invocation: &Invocation, name: Option<&str>) -> anyhow::Result<Snapshot> {
    // On an old release, only the totals show that something waits.
    let interests = Interest::BEHIND_WAITS.into_iter().chain([Interest::Waits, Interest::Totals]);
    let mut subscription = invocation.session()?.subscribe(interests.collect());
    let mut snapshot = Snapshot::default();
    subscription.settle(&mut snapshot).await;
    require(&snapshot, &Interest::BEHIND_WAITS)?;
    let app = match name.map(|name| (name, named(&snapshot, name).cloned())) {
        None => None,
        Some((_, Ok(app))) => Some(app),
        Some((name, Err(unlisted))) => {
            let evidence = [Interest::Evidence(unlisted_id(&snapshot, name).ok_or(unlisted)?)];
            read_more(&mut subscription, &mut snapshot, evidence.clone().into()).await;
            require(&snapshot, &evidence)?;
            return Ok(snapshot);
        }
    };
    let mut waits: Vec<_> = asked(&snapshot, app.as_ref()).collect();
    waits.sort_by_key(|wait| (!why::needs_evidence(wait), wait.since.map(Since::time)));
    let apps = waits.iter().take(MOST_LOOKED_AT).filter_map(|wait| snapshot.apps.get(&wait.app));
    let closer = why::closer_look(&snapshot, apps.map(AsRef::as_ref));
    if !closer.is_empty() {
        read_more(&mut subscription, &mut snapshot, closer).await;
        if asked(&snapshot, app.as_ref()).any(|wait| wait.explanation.cause == Cause::Unknown) {
            subscription.watch_for(SECOND_LOOK, &mut snapshot).await;
        }
        require(&snapshot, &Interest::BEHIND_WAITS)?;
        // A source's own verdicts do not follow each list of tasks as it arrives.
        snapshot.apply(Delta::Waits(snapshot.waits.diff(why::waits(&snapshot), snapshot.waits.status.clone())));
    }
    Ok(snapshot)
}

async fn read_more(subscription: &mut Subscription, snapshot: &mut Snapshot, more: Interests) {
    subscription.interests.send_modify(|interests| interests.extend(more));
    subscription.settle(snapshot).await;
}

fn wait_row(snapshot: &Snapshot, wait: &Wait, now: Time) -> Row {
    let why = &wait.explanation;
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

/// Its cause is the state that it ended in.
fn ended_row(app: &App) -> Row {
    let reason = app.diagnostics.clone().unwrap_or_else(|| explain::NO_REASON.into());
    row([json!(app.id), json!(app.state.word()), json!(reason), Json::Null, json!(app.queue), json!(0), Json::Null])
}

fn row(values: [Json; FIELDS.len()]) -> Row {
    FIELDS.map(str::to_owned).into_iter().zip(values).collect()
}
