//! `schedtop simulate`: one run, or two of the same work to compare.

mod chart;
mod figures;
mod progress;
mod text;
mod verdict;

use std::io::{self, Write};

use std::time::Duration;

use anyhow::Context;
use serde::Serialize;

use super::invocation::{Globals, Invocation};
use super::lint::ClusterSize;
use super::stage::{self, Choice, Setup, Stage};
use crate::listing::export::write_json;
use crate::model::event::EventKind;
use crate::model::event::{Event, Level};
use crate::model::text::Text;
use crate::model::units::counted;
use crate::sim::outcome::changes::{self, Change};
use crate::sim::report::Report;
use crate::sim::resize::Resize;
use crate::sim::run::Run;
use crate::sim::scenario::limits;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    stage: stage::Arguments,
    /// Stop after this much virtual time [default: when nothing more can happen, or 10m for an
    /// endless scenario]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    until: Option<Duration>,
    /// Print one JSON line for each event, instead of the summary
    #[arg(long, conflicts_with = "Baseline")]
    events: bool,
    /// How to print the summary
    #[arg(short, long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    output: Format,
    #[command(flatten)]
    baseline: Baseline,
}

/// The run to compare with. What is left out is as in the other.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Comparison")]
struct Baseline {
    /// Also run under these old settings, and say who gains and who loses: a scheduler's file, `fifo`, `priority`, or
    /// `recorded` for a recording's own settings and nodes
    #[arg(long, value_name = "FILE", value_parser = Choice::parse)]
    against: Option<Choice>,
    /// The old number of nodes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=limits::NODES))]
    against_nodes: Option<i64>,
    /// The old memory of each node
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(i64).range(1..=limits::MEMORY_MB))]
    against_node_mb: Option<i64>,
    /// The old cores of each node
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=10_000))]
    against_node_vcores: Option<i64>,
    /// Compare the cluster without its last N nodes with the whole
    #[arg(long, value_name = "N", conflicts_with = "against_nodes")]
    lose_nodes: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

/// One run's result.
#[derive(Serialize)]
pub struct Side {
    /// `old` or `new`, or nothing for the only one.
    #[serde(skip)]
    label: &'static str,
    #[serde(flatten)]
    report: Report,
    settings: Option<Text>,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Vec<Change>>,
    #[serde(flatten)]
    run: &'a Side,
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<&'a Side>,
    notes: Vec<Text>,
}

#[derive(Serialize)]
struct EventLine {
    time_ms: i64,
    level: &'static str,
    kind: EventKind,
    subject: Text,
    message: Text,
}

impl From<Event> for EventLine {
    fn from(Event { time, level, kind, subject, message, .. }: Event) -> Self {
        Self { time_ms: time.0, level: level.into(), kind, subject: subject.name(), message }
    }
}

pub fn run(arguments: &Arguments, globals: &Globals, out: &mut dyn Write) -> anyhow::Result<()> {
    let stage = arguments.stage.open(globals.hadoop_conf.as_deref())?;
    let mut notes = stage.workload.notes.clone();
    let mut sides = Vec::new();
    for (label, setup) in arguments.setups(&stage)? {
        let fresh: Vec<_> = setup.notes.into_iter().filter(|note| !notes.contains(note)).collect();
        notes.extend(fresh);
        let report = Run::new(setup.scenario, arguments.until)?.finish(
            |world, record| {
                if arguments.events && record.level() > Level::Debug {
                    let line = EventLine::from(record.to_event(world.state(), 0));
                    writeln!(out, "{}", serde_json::to_string(&line)?)?;
                }
                io::Result::Ok(())
            },
            progress::display(label),
        )?;
        sides.push(Side { label, report, settings: setup.origin });
    }
    let (run, old) = sides.split_last().context("nothing was run")?;
    let changes = old.first().map(|old| changes::between(&old.report.outcome, &run.report.outcome));
    let summary = Summary { changes, run, against: old.first(), notes };
    match arguments.output {
        _ if arguments.events => summary.warn(),
        Format::Table => {
            let ascii = Invocation::new(globals.clone())
                .is_ok_and(|invocation| invocation.appearance.ascii || invocation.settings.ascii);
            text::write(&summary, &sides, !arguments.stage.trace.is_empty(), ascii, out)?;
        }
        Format::Json => write_json(&summary, out)?,
        Format::Csv => {
            summary.warn();
            figures::write_rows(&sides, out)?;
        }
    }
    Ok(())
}

impl Arguments {
    /// The old one first, if there are two.
    fn setups(&self, stage: &Stage) -> anyhow::Result<Vec<(&'static str, Setup)>> {
        let choice = self.stage.scheduler_config.as_ref();
        let size = Resize::from(self.stage.size);
        if self.baseline == Baseline::default() {
            return Ok(vec![("", stage.set_up(choice, size)?)]);
        }
        let Baseline { against, against_nodes, against_node_mb, against_node_vcores, lose_nodes } = &self.baseline;
        let shared = if *against == Some(Choice::Recorded) { ClusterSize::default() } else { self.stage.size };
        let old_size = ClusterSize {
            nodes: against_nodes.or(shared.nodes),
            node_mb: against_node_mb.or(shared.node_mb),
            node_vcores: against_node_vcores.or(shared.node_vcores),
        };
        let old = stage.set_up(against.as_ref().or(choice), old_size.into())?;
        let whole = size.nodes.unwrap_or(stage.workload.scenario.nodes.len());
        let left = |lost: usize| {
            let left = whole.checked_sub(lost).filter(|left| *left > 0);
            left.with_context(|| {
                format!("--lose-nodes {lost} leaves nothing of {}; lose fewer", counted(whole, "node"))
            })
        };
        let nodes = lose_nodes.map(left).transpose()?.or(size.nodes);
        Ok(vec![("old", old), ("new", stage.set_up(choice, Resize { nodes, ..size })?)])
    }
}

impl Summary<'_> {
    /// What did not finish, then the notes.
    fn remarks(&self) -> [Vec<String>; 2] {
        let labelled = |side: &Side| {
            let prefix = if side.label.is_empty() { String::new() } else { format!("{}: ", side.label) };
            side.report.shortfalls().into_iter().map(move |line| format!("{prefix}{line}"))
        };
        let shortfalls = self.against.into_iter().chain([self.run]).flat_map(labelled);
        [shortfalls.collect(), self.notes.iter().map(ToString::to_string).collect()]
    }

    /// For output that has no place for them.
    fn warn(&self) {
        self.remarks().iter().flatten().for_each(|remark| super::warn(remark));
    }
}
