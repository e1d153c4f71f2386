//! `schedtop wait`.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::StatusCode;

use super::invocation::{Invocation, require};
use super::warn;
use crate::model::app::{AppId, AppState};
use crate::model::interest::Interest;
use crate::model::snapshot::Snapshot;
use crate::model::units::{count, counted};
use crate::source::local::status::{AppStatus, Page, Stage, TaskStatus};
use crate::source::remote::client::{Client, ClientError};
use crate::source::remote::protocol::AppQuery;
use crate::source::session::Session;

const REFRESH: Duration = Duration::from_millis(500);
/// How many apps are looked at in each refresh.
const FOLLOWED: usize = 20;
/// How long a server may be away, as for a restart.
const PATIENCE: Duration = Duration::from_mins(1);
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
    let (mut reported, mut heard) = (None::<(Instant, String)>, Instant::now());
    while apps.iter().any(|app| app.state.is_live()) {
        let mut news = tally(&apps);
        bar.set_position(apps.iter().map(|app| app.succeeded + app.failed + app.killed).sum());
        bar.set_message(news.clone());
        if bar.is_hidden() && reported.as_ref().is_none_or(|(at, last)| at.elapsed() >= REPORTS && *last != news) {
            warn(&news);
            reported = Some((Instant::now(), std::mem::take(&mut news)));
        }
        match refresh(client, &mut apps).await {
            Ok(()) => heard = Instant::now(),
            Err(error) if error.may_pass() && heard.elapsed() < PATIENCE => {
                if heard.elapsed() <= REFRESH * 2 {
                    bar.suspend(|| warn(&format!("{error}; trying for a minute")));
                }
                tokio::time::sleep(REFRESH * 2).await;
            }
            Err(error) => return Err(error.into()),
        }
    }
    bar.finish_and_clear();
    for app in &apps {
        // A reader that has gone must not turn a failure into success.
        let _ = writeln!(out, "{} {}: {}", app.id, app.state.word(), tally(std::slice::from_ref(app)));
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
async fn by_state(session: &Session, ids: &[AppId], out: &mut dyn Write) -> anyhow::Result<Vec<AppState>> {
    let (mut subscription, mut snapshot) = (session.subscribe([Interest::Apps].into()), Snapshot::default());
    subscription.settle(&mut snapshot).await;
    require(&snapshot, &[Interest::Apps])?;
    let (mut live, mut states) = (ids.to_vec(), Vec::new());
    loop {
        for id in std::mem::take(&mut live) {
            let app = snapshot.apps.get(&id);
            let app = app
                .with_context(|| format!("{id} is not live, and did not end lately; `schedtop get apps` lists them"))?;
            if app.state.is_live() {
                live.push(id);
            } else {
                let _ = writeln!(out, "{id} {}", app.state.word()).and_then(|()| out.flush());
                states.push(app.state.clone());
            }
        }
        if live.is_empty() {
            return Ok(states);
        }
        ensure!(subscription.advance(&mut snapshot).await, "the cluster can no longer be watched");
    }
}
