//! `schedtop report`: a summary for a ticket or a post-mortem.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::invocation::{Invocation, clock};
use super::look::Look;
use super::past::{Past, Sight};
use crate::diagnose::account;
use crate::model::interest::Interest;
use crate::model::journal::Deed;
use crate::model::listing::Query;
use crate::model::listing::allocation::Allocation;
use crate::model::listing::column::Importance;
use crate::model::listing::topics::TopicKind;
use crate::model::listing::topics::apps::AppScope;
use crate::model::listing::value::Clock;
use crate::model::prose::Voice;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Status};
use crate::model::text::Text;
use crate::model::units;
use crate::source::journal::Journal;

const MOST_ROWS: usize = 20;
const ACTIONS_SINCE: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
pub struct Arguments {
    /// Watch this long first, to include events and the feed of preemptions
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, conflicts_with = "recording")]
    window: Option<Duration>,
    #[command(flatten)]
    past: Past,
}

pub async fn run(invocation: &Invocation, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let recorded = arguments.past.read(&Interest::BEHIND_WAITS)?;
    let is_recorded = recorded.is_some();
    let Sight { name, mut snapshot, wall } = match recorded {
        Some(sight) => sight,
        None => look(invocation, arguments.window.unwrap_or_default()).await?,
    };
    let is_foreign = |deed: &&Arc<Deed>| deed.cluster != name || wall.now.since(deed.time) >= ACTIONS_SINCE;
    let removed = snapshot.deeds.iter().filter(is_foreign).map(|deed| deed.serial).collect();
    snapshot.apply(Delta::Deeds(Change { removed, ..Change::status(snapshot.deeds.status.clone()) }));
    let clock = snapshot.clock(Clock { zone: jiff::tz::TimeZone::UTC, ..wall });

    let time = wall.now.timestamp().unwrap_or_default().strftime("%Y-%m-%d %H:%M:%S UTC");
    writeln!(out, "# {} at {time}\n", escape(&name.to_string()))?;
    if is_recorded {
        writeln!(out, "- From a recording")?;
    }
    overview(&snapshot, &clock, out)?;
    table("Alerts", TopicKind::Alerts, &snapshot, &clock, out)?;
    if !is_recorded {
        writeln!(
            out,
            "\nAlerts whose condition must last are known only from `--window` or from earlier runs of `schedtop check`."
        )?;
    }
    writeln!(out, "\n## Why work waits")?;
    for paragraph in account::of_scope(&snapshot, &AppScope::All, &clock) {
        writeln!(
            out,
            "\n{}{}",
            if paragraph.voice == Voice::Heading { "### " } else { "" },
            escape(&paragraph.text.to_string())
        )?;
    }
    let sections = [
        ("Pending tasks", TopicKind::Pending),
        ("Nodes, trouble first", TopicKind::Nodes),
        ("Queues", TopicKind::Queues),
        ("Who holds the cluster", TopicKind::Users),
        ("Preemptions", TopicKind::Preemptions),
        ("Actions from this machine in the last day", TopicKind::Actions),
    ];
    let events = (is_recorded || arguments.window.is_some()).then_some(("Events", TopicKind::Events));
    for (title, kind) in sections.into_iter().chain(events) {
        table(title, kind, &snapshot, &clock, out)?;
    }
    Ok(())
}

async fn look(invocation: &Invocation, window: Duration) -> anyhow::Result<Sight> {
    let session = invocation.session()?;
    let (mut snapshot, wall) = (Look::take(invocation, &session, window).await?.snapshot, clock());
    let deeds = Journal(invocation.0.paths.action_log()).read();
    snapshot.apply(Delta::Deeds(Change::upsert(deeds, Status::pushed(wall.now))));
    Ok(Sight { name: session.name(), snapshot, wall })
}

fn overview(snapshot: &Snapshot, clock: &Clock, out: &mut dyn Write) -> io::Result<()> {
    if let Some(simulation) = &snapshot.simulation {
        let (scenario, time) = (escape(&simulation.scenario.to_string()), clock.time_of_day(simulation.now));
        writeln!(out, "- Simulated: the scenario {scenario}, at {time} on its own clock")?;
    }
    let known = |text: Option<&Text>| text.map_or("unknown".into(), |text| escape(&text.to_string()));
    if let Some(cluster) = snapshot.cluster.get() {
        let manager =
            cluster.manager.as_ref().map(|manager| format!(", {} active", known(Some(manager)))).unwrap_or_default();
        writeln!(out, "- {}, {} scheduler{manager}", known(Some(&cluster.product)), known(cluster.policy.as_ref()))?;
    }
    if let Some(totals) = snapshot.totals.get() {
        let count = |count: Option<i64>| count.map_or("unknown".into(), units::count);
        let memory = Allocation::of(snapshot).map_or("unknown".into(), |memory| {
            let reserved =
                Some(memory.reserved_mb).filter(|mb| *mb > 0).map(|mb| format!(" and {} reserved", units::memory(mb)));
            let allocated = units::memory(memory.allocated_mb);
            format!("{allocated} allocated{} of {}", reserved.unwrap_or_default(), units::memory(memory.size_mb))
        });
        writeln!(out, "- Memory: {memory}, on {} live nodes", count(totals.live_nodes))?;
        writeln!(out, "- Tasks: {} running, {} pending", count(totals.running_tasks), count(totals.pending_tasks))?;
        writeln!(out, "- Apps: {} running, {} not started", count(totals.running_apps), count(totals.waiting_apps))?;
    }
    if let Some(totals) = snapshot.preemption_totals.get() {
        let tasks = units::counted(totals.tasks, "task");
        writeln!(out, "- Preempted since the scheduler started: {}{tasks}", totals.accuracy.prefix())?;
    }
    if let Some(load) = snapshot.load.get() {
        let (verdict, estimated) = (load.verdict_at_once(), if load.estimate.is_some() { ", estimated" } else { "" });
        writeln!(out, "- Scheduler load: {}{estimated} ({})", verdict.class(), verdict.reason())?;
    }
    Ok(())
}

fn table(title: &str, kind: TopicKind, snapshot: &Snapshot, clock: &Clock, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n## {title}\n")?;
    let listing = Query::all(kind.whole()).run(snapshot, clock.now);
    if listing.rows.is_empty() {
        return writeln!(
            out,
            "{}",
            listing.status.problem().map_or("None.".into(), |why| format!("Unknown: {}", escape(&why.to_string())))
        );
    }
    let shown = listing.filled_columns(Importance::Minor);
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("| {} |", shown.iter().map(|at| cell(*at)).collect::<Vec<_>>().join(" | "))
    };
    writeln!(out, "{}\n{}", line(&|at| listing.columns[at].title.to_lowercase()), line(&|_| "---".into()))?;
    for row in listing.rows.iter().take(MOST_ROWS) {
        writeln!(out, "{}", line(&|at| escape(&row.value(at).show(clock))))?;
    }
    match listing.rows.len().saturating_sub(MOST_ROWS) {
        0 => Ok(()),
        more => writeln!(out, "\nAnd {} more; `schedtop get {kind}` lists them all.", units::count(more as i64)),
    }
}

/// Other people's text stays text: no link, image, tag, mention or table cell comes of it.
fn escape(text: &str) -> String {
    let escaped = |c: char| if "\\`*[]<>|&~@#".contains(c) { format!("\\{c}") } else { c.to_string() };
    text.chars().map(escaped).collect()
}
