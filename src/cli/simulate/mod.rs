//! `schedtop simulate`: runs a simulation, or runs the same workload twice and compares the results.

mod chart;
mod comparison_text;
mod group_tables;
mod progress;
mod text;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Context;
use serde::Serialize;

use super::invocation::{GlobalArgs, Invocation};
use super::lint::ClusterSizeArgs;
use super::simulation_args::{RunSetup, SchedulerChoice, SimulationArgs, SimulationInputs};
use crate::listing::export::write_json;
use crate::model::event::{Event, EventKind, Level};
use crate::model::text::Text;
use crate::model::units::counted;
use crate::sim::outcome::comparison::{self, GroupChange};
use crate::sim::report::SimulationReport;
use crate::sim::resize_cluster::ClusterResize;
use crate::sim::run::SimulationRun;
use crate::sim::scenario::limits;

/// The arguments of `schedtop simulate`.
#[derive(clap::Args)]
pub struct SimulateArgs {
    #[command(flatten)]
    simulation: SimulationArgs,
    /// Stop after this much simulated time [default: when nothing more can happen, or 10m for an endless scenario]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    until: Option<Duration>,
    /// Print one JSON line for each event, instead of the summary
    #[arg(long, conflicts_with = "BaselineArgs")]
    events: bool,
    /// How to print the summary
    #[arg(short, long, value_enum, ignore_case = true, default_value_t = SimulateFormat::Table)]
    output: SimulateFormat,
    #[command(flatten)]
    baseline: BaselineArgs,
}

/// The flags that describe the old run of a comparison. Whatever they leave out is the same as in the new run.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Comparison")]
struct BaselineArgs {
    /// Also run with these old settings, and report who gains and who loses. Give a scheduler configuration file,
    /// `fifo`, `priority`, or `recorded` for the recording's own settings and nodes
    #[arg(long, value_name = "FILE", value_parser = SchedulerChoice::parse)]
    against: Option<SchedulerChoice>,
    /// Compare with an old cluster that has this many nodes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=limits::NODES))]
    against_nodes: Option<i64>,
    /// Compare with an old cluster whose nodes each have this much memory, in MiB
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(i64).range(1..=limits::MEMORY_MB))]
    against_node_mb: Option<i64>,
    /// Compare with an old cluster whose nodes each have this many vcores
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=10_000))]
    against_node_vcores: Option<i64>,
    /// Compare the whole cluster with the same cluster after it loses its last N nodes
    #[arg(long, value_name = "N", conflicts_with = "against_nodes")]
    lose_nodes: Option<usize>,
}

/// The output formats of `schedtop simulate`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum SimulateFormat {
    Table,
    Json,
    Csv,
}

/// The result of one run.
#[derive(Serialize)]
pub struct RunResult {
    /// `old` or `new` in a comparison, and empty if there is only one run.
    #[serde(skip)]
    label: &'static str,
    #[serde(flatten)]
    report: SimulationReport,
    /// Where the run's scheduler settings came from.
    settings: Option<Text>,
}

/// Everything that `schedtop simulate` reports. The field names are the JSON output.
#[derive(Serialize)]
struct SimulateSummary<'a> {
    /// Who gains and who loses, in a comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Vec<GroupChange>>,
    #[serde(flatten)]
    run: &'a RunResult,
    /// The old run, in a comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<&'a RunResult>,
    notes: Vec<Text>,
}

/// One line of the output of `--events`.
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

pub fn run(arguments: &SimulateArgs, globals: &GlobalArgs, out: &mut dyn Write) -> anyhow::Result<()> {
    let inputs = arguments.simulation.open(globals.hadoop_conf.as_deref())?;
    let mut notes = inputs.workload.notes.clone();
    let mut runs = Vec::new();
    for (label, setup) in arguments.setups(&inputs)? {
        let new_notes: Vec<_> = setup.notes.into_iter().filter(|note| !notes.contains(note)).collect();
        notes.extend(new_notes);
        let report = SimulationRun::new(setup.scenario, arguments.until)?.finish(
            |world, record| {
                if arguments.events && record.level() > Level::Debug {
                    let line = EventLine::from(record.to_event(world.state(), 0));
                    writeln!(out, "{}", serde_json::to_string(&line)?)?;
                }
                io::Result::Ok(())
            },
            progress::display(label),
        )?;
        runs.push(RunResult { label, report, settings: setup.origin });
    }
    let (run, old) = runs.split_last().context("nothing was run")?;
    let changes = old.first().map(|old| comparison::between(&old.report.outcome, &run.report.outcome));
    let summary = SimulateSummary { changes, run, against: old.first(), notes };
    match arguments.output {
        _ if arguments.events => summary.warn(),
        SimulateFormat::Table => {
            let ascii = Invocation::new(globals.clone())
                .is_ok_and(|invocation| invocation.appearance.ascii || invocation.settings.ascii);
            text::write(&summary, &runs, !arguments.simulation.trace.is_empty(), ascii, out)?;
        }
        SimulateFormat::Json => write_json(&summary, out)?,
        SimulateFormat::Csv => {
            summary.warn();
            group_tables::write_rows(&runs, out)?;
        }
    }
    Ok(())
}

impl SimulateArgs {
    /// The runs to make, each with its label. In a comparison the old run comes first.
    fn setups(&self, inputs: &SimulationInputs) -> anyhow::Result<Vec<(&'static str, RunSetup)>> {
        let choice = self.simulation.scheduler_config.as_ref();
        let size = ClusterResize::from(self.simulation.size);
        if self.baseline == BaselineArgs::default() {
            return Ok(vec![("", inputs.set_up(choice, size)?)]);
        }
        let BaselineArgs { against, against_nodes, against_node_mb, against_node_vcores, lose_nodes } = &self.baseline;
        let shared =
            if *against == Some(SchedulerChoice::Recorded) { ClusterSizeArgs::default() } else { self.simulation.size };
        let old_size = ClusterSizeArgs {
            nodes: against_nodes.or(shared.nodes),
            node_mb: against_node_mb.or(shared.node_mb),
            node_vcores: against_node_vcores.or(shared.node_vcores),
        };
        let old = inputs.set_up(against.as_ref().or(choice), old_size.into())?;
        let all_nodes = size.nodes.unwrap_or(inputs.workload.scenario.nodes.len());
        let left = |lost: usize| {
            let left = all_nodes.checked_sub(lost).filter(|left| *left > 0);
            left.with_context(|| {
                format!("--lose-nodes {lost} leaves nothing of {}; give a smaller number", counted(all_nodes, "node"))
            })
        };
        let nodes = lose_nodes.map(left).transpose()?.or(size.nodes);
        Ok(vec![("old", old), ("new", inputs.set_up(choice, ClusterResize { nodes, ..size })?)])
    }
}

impl SimulateSummary<'_> {
    /// Two lists of remarks: the work that did not finish in each run, and the notes about the inputs.
    fn remarks(&self) -> [Vec<String>; 2] {
        let labelled = |run: &RunResult| {
            let prefix = if run.label.is_empty() { String::new() } else { format!("{}: ", run.label) };
            run.report.unfinished_work().into_iter().map(move |line| format!("{prefix}{line}"))
        };
        let shortfalls = self.against.into_iter().chain([self.run]).flat_map(labelled);
        [shortfalls.collect(), self.notes.iter().map(ToString::to_string).collect()]
    }

    /// Prints the remarks to standard error, for an output format that has no place for them.
    fn warn(&self) {
        self.remarks().iter().flatten().for_each(|remark| super::warn(remark));
    }
}
