//! `schedtop why`.

use std::io::Write;
use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value as Json, json};

use super::invocation::{Invocation, clock, print, require};
use super::past::{Past, Sight};
use crate::diagnose::{account, why};
use crate::model::app::AppId;
use crate::model::cause::Wait;
use crate::model::interest::Interest;
use crate::model::listing::export::{Format, write_csv, write_json};
use crate::model::listing::topics::apps::AppScope;
use crate::model::snapshot::Snapshot;
use crate::model::time::{Since, Time};

const FIELDS: [&str; 7] = ["app", "cause", "detail", "fix", "queue", "tasks", "waited_s"];
/// A closer look costs the cluster two requests for each app.
const MOST_LOOKED_AT: usize = 10;
/// The scheduler records its reasons only once it has been asked for them.
const SECOND_LOOK: Duration = Duration::from_millis(3_500);

#[derive(clap::Args)]
pub struct Arguments {
    app: Option<String>,
    #[arg(short, long, value_enum, default_value_t, ignore_case = true, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    past: Past,
}

pub async fn run(invocation: &Invocation, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let app = arguments.app.as_deref().map(AppId::from);
    let (snapshot, wall) = match arguments.past.read(&[Interest::Waits])? {
        Some(Sight { snapshot, wall, .. }) => (snapshot, wall),
        None => (look(invocation, app.as_ref()).await?, clock()),
    };
    if let Some(id) = &app {
        ensure!(
            snapshot.apps.get(id).is_some(),
            "{id} is not live, and did not end lately; `schedtop get apps` lists them"
        );
    }
    let clock = snapshot.clock(wall);
    let rows = asked(&snapshot, app.as_ref()).map(|wait| row(&snapshot, wait, clock.now));
    match (arguments.output, &app) {
        (Format::Json, _) => write_json(&rows.collect::<Vec<_>>(), out),
        (Format::Csv, _) => write_csv(FIELDS, rows, out),
        (_, Some(id)) => print(&account::of_app(&snapshot, id, &clock), out),
        (_, None) => print(&account::of_scope(&snapshot, &AppScope::All, &clock), out),
    }?;
    Ok(())
}

fn asked<'a>(snapshot: &'a Snapshot, app: Option<&'a AppId>) -> impl Iterator<Item = &'a Wait> {
    snapshot.waits.iter().map(AsRef::as_ref).filter(move |wait| app.is_none_or(|id| wait.app == *id))
}

/// Reads the cluster, and looks closer at the waits that this leaves unclear.
async fn look(invocation: &Invocation, app: Option<&AppId>) -> anyhow::Result<Snapshot> {
    let mut subscription =
        invocation.session()?.subscribe(Interest::BEHIND_WAITS.into_iter().chain([Interest::Waits]).collect());
    let mut snapshot = Snapshot::default();
    subscription.settle(&mut snapshot).await;
    require(&snapshot, &Interest::BEHIND_WAITS)?;
    let unclear = asked(&snapshot, app).filter(|wait| why::needs_evidence(wait)).take(MOST_LOOKED_AT);
    let evidence: Vec<_> = unclear.map(|wait| Interest::Evidence(wait.app.clone())).collect();
    if !evidence.is_empty() {
        subscription.interests.send_modify(|interests| interests.extend(evidence));
        subscription.watch_for(SECOND_LOOK, &mut snapshot).await;
        require(&snapshot, &Interest::BEHIND_WAITS)?;
    }
    Ok(snapshot)
}

fn row(snapshot: &Snapshot, wait: &Wait, now: Time) -> serde_json::Map<String, Json> {
    let why = &wait.explanation;
    let waited = if let Some(Since::Exactly(time)) = wait.since { Some(now.since(time).as_secs()) } else { None };
    let queue = snapshot.apps.get(&wait.app).map(|app| &app.queue);
    let values = [
        json!(wait.app),
        json!(why.cause.to_string()),
        json!(why.detail),
        json!(why.fix),
        json!(queue),
        json!(wait.tasks),
        json!(waited),
    ];
    FIELDS.map(str::to_owned).into_iter().zip(values).collect()
}
