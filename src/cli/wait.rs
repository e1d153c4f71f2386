//! `schedtop wait`.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::StatusCode;

use super::invocation::{Invocation, require};
use super::patience::Patience;
use super::warn;
use crate::diagnose::explain;
use crate::local::status::{AppStatus, Page, Stage, TaskStatus};
use crate::model::app::{App, AppId, AppState, app_id_in};
use crate::model::interest::Interest;
use crate::model::snapshot::Snapshot;
use crate::model::units::{count, counted};
use crate::net::client::{Client, ClientError};
use crate::net::protocol::AppQuery;
use crate::session::Session;
use crate::source::planning::lookup::find_app;

const REFRESH: Duration = Duration::from_millis(500);
/// How many apps are looked at in each refresh.
const FOLLOWED: usize = 20;
/// Between lines of progress, where there is no terminal for a bar.
const REPORTS: Duration = Duration::from_secs(5);
const FAILURES_NAMED: u32 = 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "APP")]
    apps: Vec<String>,
}

pub async fn run(invocation: &Invocation, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut ids: Vec<_> = arguments.apps.iter().map(|id| AppId::from(id.trim())).collect();
    ids.sort();
    ids.dedup();
    let server = invocation.target()?.server().await?;
    let statuses = match &server {
        Some(client) => Some(look_up(client, &ids).await),
        None => None,
    };
    let states = match server.zip(statuses) {
        None | Some((_, Err(ClientError::Refused(StatusCode::NOT_IMPLEMENTED, _)))) => {
            by_state(&invocation.session()?, &ids, out).await?
        }
        Some((client, apps)) => by_task(&client, apps?, out).await?,
    };
    let unsuccessful = states.iter().filter(|state| **state != AppState::Finished).count();
    ensure!(unsuccessful == 0, "{unsuccessful} of {} did not succeed", counted(ids.len(), "app"));
    Ok(())
}

async fn look_up(client: &Client, ids: &[AppId]) -> Result<Vec<AppStatus>, ClientError> {
    let mut apps = Vec::new();
    for id in ids {
        apps.push(client.get(&["apps", id.raw()], &AppQuery::default()).await?);
    }
    Ok(apps)
}

async fn by_task(client: &Client, mut apps: Vec<AppStatus>, out: &mut dyn Write) -> anyhow::Result<Vec<AppState>> {
    let bar = ProgressBar::new(apps.iter().map(|app| app.tasks).sum());
    bar.set_style(ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len}  {msg}  {elapsed}")?);
    let mut reported = None::<(Instant, String)>;
    let mut patience = Patience::default();
    while apps.iter().any(|app| app.state.is_live()) {
        let halted = apps.iter().filter(|app| app.state.is_live()).find_map(|app| app.halted.as_ref());
        let mut news =
            tally(&apps) + &halted.map(|why| format!("; no task is started for now: {why}")).unwrap_or_default();
        bar.set_position(apps.iter().map(|app| app.succeeded + app.failed + app.killed).sum());
        bar.set_message(news.clone());
        if bar.is_hidden() && reported.as_ref().is_none_or(|(at, last)| at.elapsed() >= REPORTS && *last != news) {
            warn(&news);
            reported = Some((Instant::now(), std::mem::take(&mut news)));
        }
        match refresh(client, &mut apps).await {
            Ok(()) => patience.heard(),
            Err(error) => patience.bear(error).await?,
        }
    }
    bar.finish_and_clear();
    for app in &apps {
        // A reader that has gone must not turn a failure into success.
        let _ = writeln!(out, "{} {}: {}", app.id, app.state.word(), tally(std::slice::from_ref(app)));
        if app.cut_logs > 0 {
            let tasks = counted(app.cut_logs, "task");
            let _ = writeln!(out, "  the output of {tasks} is incomplete; `schedtop logs {}` says why", app.id);
        }
        if app.failed > 0 {
            let page = Page { state: Some(Stage::Failed), limit: FAILURES_NAMED, ..Page::default() };
            for task in client.get::<Vec<TaskStatus>>(&["apps", app.id.raw(), "tasks"], &page).await? {
                let _ = writeln!(out, "  {} (index {}): {}", task.id, task.index, task.note.unwrap_or_default());
            }
        }
    }
    let _ = out.flush();
    Ok(apps.into_iter().map(|app| app.state).collect())
}

/// Returns as soon as the first live app ends.
async fn refresh(client: &Client, apps: &mut [AppStatus]) -> Result<(), ClientError> {
    let mut query = AppQuery { wait: Some(REFRESH.min(client.timeout / 2)) };
    for app in apps.iter_mut().filter(|app| app.state.is_live()).take(FOLLOWED) {
        *app = client.get(&["apps", app.id.raw()], &std::mem::take(&mut query)).await?;
    }
    Ok(())
}

/// Such as `12 succeeded, 1 failed, 2 running, 85 pending`.
fn tally(apps: &[AppStatus]) -> String {
    let sum = |figure: fn(&AppStatus) -> u64| apps.iter().map(figure).sum::<u64>();
    let figures = [
        (sum(|app| app.succeeded), "succeeded"),
        (sum(|app| app.failed), "failed"),
        (sum(|app| app.killed), "killed"),
        (sum(|app| app.running), "running"),
        (sum(|app| app.pending), "pending"),
    ];
    let named = figures.into_iter().filter(|(tasks, _)| *tasks > 0);
    named.map(|(tasks, word)| format!("{} {word}", count(tasks as i64))).collect::<Vec<_>>().join(", ")
}

/// For a source that tells only how each app as a whole ended.
async fn by_state(session: &Session, names: &[AppId], out: &mut dyn Write) -> anyhow::Result<Vec<AppState>> {
    let mut subscription = session.subscribe([Interest::Apps].into());
    let mut snapshot = Snapshot::default();
    subscription.settle(&mut snapshot).await;
    require(&snapshot, &[Interest::Apps])?;
    let listed: Vec<&App> = snapshot.apps.iter().map(AsRef::as_ref).collect();
    let resolve = |name: &AppId| match app_id_in(name.raw()) {
        Some(id) => Ok(id),
        None => find_app(name.raw(), &listed).map(|app| app.id.clone()),
    };
    let mut live = names.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
    let mut states = Vec::new();
    let mut patience = Patience::default();
    loop {
        // The list has only the apps that ended lately, and may hide those of others.
        let unlisted = live.iter().filter(|id| snapshot.apps.get(id).is_none());
        let wanted: Vec<_> = unlisted.cloned().map(Interest::Evidence).chain([Interest::Apps]).collect();
        subscription.want(wanted.iter().cloned().collect());
        subscription.settle(&mut snapshot).await;
        match require(&snapshot, &wanted) {
            Err(why) => patience.failed(&why)?,
            Ok(()) => {
                patience.heard();
                for id in std::mem::take(&mut live) {
                    let app = explain::find(&snapshot, &id);
                    let app = app.with_context(|| format!("{id}: no such app; `schedtop get apps` lists them"))?;
                    if app.state.is_live() {
                        live.push(id);
                    } else {
                        let _ = writeln!(out, "{id} {}", app.state.word()).and_then(|()| out.flush());
                        states.push(app.state.clone());
                    }
                }
            }
        }
        if live.is_empty() {
            return Ok(states);
        }
        ensure!(subscription.advance(&mut snapshot).await, "the cluster can no longer be watched");
    }
}
