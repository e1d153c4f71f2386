//! `schedtop get`.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, bail};

use super::invocation::{Invocation, require, require_whole};
use super::look::Look;
use super::past::{Past, Sight};
use super::warn;
use crate::clock::wall_clock;
use crate::listing::export::{Format, write_csv, write_json};
use crate::listing::filter::Filter;
use crate::listing::topics::{Topic, TopicKind};
use crate::listing::{Query, Sort, column, view_filter};
use crate::model::app::{AppId, app_id_in};
use crate::model::interest::Interest;
use crate::model::load::Load;
use crate::model::snapshot::Snapshot;
use crate::model::task::TaskScope;
use crate::model::units;
use crate::scheduler::keys::AppKey;
use crate::session::Session;
use crate::source::action_log::Journal;
use crate::source::planning::lookup;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(ignore_case = true)]
    view: TopicKind,
    /// Such as `etl`, `!spark` or `queue=etl mem>4GiB`
    #[arg(short, long, value_name = "QUERY")]
    filter: Option<String>,
    /// Figures sort largest first and words from A; a leading `-` reverses that
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,
    #[arg(short, long, value_enum, default_value_t, ignore_case = true, value_name = "FORMAT")]
    output: Format,
    /// Watch this long first, for what needs two samples: events, the feed of preemptions, an estimated load
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, conflicts_with = "recording")]
    window: Option<Duration>,
    #[command(flatten)]
    past: Past,
}

pub async fn run(invocation: &Invocation, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut query = query(arguments)?;
    let needed = [query.topic.interest()];
    let live = look(invocation, &mut query, arguments.window.unwrap_or_default());
    let Sight { snapshot, wall, .. } = arguments.past.view(&needed, live).await?;
    if let (TopicKind::Load, Some(load)) = (arguments.view, snapshot.load.get()) {
        summarise(load, arguments.output, out)?;
        if matches!(arguments.output, Format::Json | Format::Csv) {
            return Ok(());
        }
    }
    let clock = snapshot.clock(wall);
    let listing = query.run(&snapshot, clock.now);
    listing.export(arguments.output, &clock, out)?;
    require_whole(listing.gap)
}

/// Reads the cluster, and narrows `query` to the tasks that it has to read.
async fn look(invocation: &Invocation, query: &mut Query, window: Duration) -> anyhow::Result<Snapshot> {
    let snapshot = match query.topic.kind() {
        // The action log is on this machine, so no cluster is needed.
        TopicKind::Actions => Journal(invocation.paths.action_log()).snapshot(wall_clock()),
        TopicKind::Alerts => {
            let look = Look::take(invocation, &invocation.session()?, &[], window).await?;
            look.judgement.notes().for_each(|note| warn(&note));
            look.snapshot
        }
        kind => {
            let session = invocation.session()?;
            if let (TopicKind::Tasks, Some(filter)) = (kind, &mut query.filter) {
                query.topic = Topic::Tasks(narrowest_scope(&session, filter).await?);
            }
            session.read(query.topic.interests(), window).await
        }
    };
    require(&snapshot, &[query.topic.interest()])?;
    if query.topic.kind() == TopicKind::Events && window.is_zero() && snapshot.events.is_empty() {
        warn("YARN keeps no events, so they are seen only while watching; try --window 30s");
    }
    Ok(snapshot)
}

fn query(arguments: &Arguments) -> anyhow::Result<Query> {
    let columns = arguments.view.columns();
    let sort = |name: &str| {
        let at = column::find(&columns, name.trim_start_matches('-')).context("in --sort")?;
        let sort = Sort::by(at, columns[at].kind);
        anyhow::Ok(if name.starts_with('-') { sort.reversed() } else { sort })
    };
    Ok(Query {
        topic: arguments.view.whole(),
        filter: view_filter::parse(arguments.filter.as_deref().unwrap_or_default(), arguments.view)
            .context("in --filter")?,
        sort: arguments.sort.as_deref().map(sort).transpose()?,
    })
}

/// A filter on one app or one node spares the cluster a request for every other app.
async fn narrowest_scope(session: &Session, filter: &mut Filter) -> anyhow::Result<TaskScope> {
    let columns = TopicKind::Tasks.columns();
    let app_column = column::find(&columns, "app")?;
    if let Some(name) = filter.required(app_column).map(str::to_owned) {
        let app = find_app(session, &name).await?;
        filter.replace_values(app_column, &|written| (written == name).then(|| app.raw().to_owned()));
        return Ok(TaskScope::App(app));
    }
    let Some(name) = filter.required(column::find(&columns, "node")?) else { return Ok(TaskScope::All) };
    let snapshot = session.read([Interest::Nodes].into(), Duration::ZERO).await;
    require(&snapshot, &[Interest::Nodes])?;
    let nodes: Vec<_> = snapshot.nodes.iter().cloned().collect();
    match lookup::find_nodes(&[name.into()], &nodes).0.as_slice() {
        // It may be the real name of a node that is masked or hidden, and each task gives the real name of its node.
        [] if snapshot.nodes.gap.is_some() || nodes.iter().any(|node| node.id.is_unnamed()) => Ok(TaskScope::All),
        [] => bail!("{name}: no such node; `schedtop get nodes` lists them"),
        [only] => Ok(TaskScope::Node(only.id.clone())),
        _ => Ok(TaskScope::All),
    }
}

/// An id needs no looking up, and may be of an app that is no longer listed.
async fn find_app(session: &Session, name: &str) -> anyhow::Result<AppId> {
    let id = AppId::from(name);
    if app_id_in(name).is_some() || AppKey::from_id(&id).is_some() {
        return Ok(id);
    }
    let snapshot = session.read([Interest::Apps].into(), Duration::ZERO).await;
    require(&snapshot, &[Interest::Apps])?;
    let apps: Vec<_> = snapshot.apps.iter().cloned().collect();
    let found = lookup::find_app(name, &apps);
    require_whole(snapshot.apps.gap.clone().filter(|_| found.is_err()))?;
    Ok(found?.id.clone())
}

fn summarise(load: &Load, format: Format, out: &mut dyn Write) -> std::io::Result<()> {
    let verdict = load.verdict_at_once();
    let summary = load.summary();
    match (format, summary.as_object()) {
        (Format::Json, _) => write_json(&summary, out),
        (Format::Csv, Some(fields)) => write_csv(fields.keys().map(String::as_str), [fields.clone()], out),
        _ => {
            let estimate = load.estimate.as_ref().map(|how| format!("; estimated: {how}")).unwrap_or_default();
            writeln!(
                out,
                "{}: {} ({}{estimate})\n",
                verdict.class(),
                verdict.reason(),
                units::counted(load.samples, "sample")
            )
        }
    }
}
