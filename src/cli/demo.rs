//! `schedtop demo`: opens the console on a simulated cluster.

use std::io::Write;

use super::invocation::Invocation;
use super::simulation_args::SimulationArgs;
use crate::console;
use crate::inputs::scenario::{self, built_in_scenarios};
use crate::model::time::Time;
use crate::sim::scenario::Scenario;
use crate::source::embedded::Simulated;
use crate::source::embedded::hub::FrameRetention;

/// The arguments of `schedtop demo`.
#[derive(clap::Args)]
pub struct DemoArgs {
    #[command(flatten)]
    simulation: SimulationArgs,
    /// List the built-in scenarios
    #[arg(long, conflicts_with_all = ["scenario", "trace"])]
    list: bool,
}

pub async fn run(invocation: Invocation, arguments: &DemoArgs, out: &mut dyn Write) -> anyhow::Result<()> {
    if arguments.list {
        return Ok(built_in_scenarios().iter().try_for_each(|(name, about)| writeln!(out, "{name:<12} {about}"))?);
    }
    let inputs = arguments.simulation.open(invocation.choice.flags.hadoop_conf.as_deref())?;
    let setup = inputs.set_up(arguments.simulation.scheduler_config.as_ref(), arguments.simulation.size.into())?;
    // The console uses the terminal's alternate screen, so these notes are visible again when it ends.
    inputs.workload.notes.iter().chain(&setup.notes).for_each(|note| super::warn(note.raw()));
    let warm_up = setup.scenario.jobs.first().map_or(setup.scenario.warm_up, |first| first.at.since(Time(0)));
    open_console(invocation, Scenario { warm_up, ..setup.scenario }).await
}

/// Opens the console on the named scenario, or on the default one.
pub async fn run_scenario(invocation: Invocation, scenario: Option<&str>) -> anyhow::Result<()> {
    open_console(invocation, scenario::open(scenario)?).await
}

async fn open_console(invocation: Invocation, scenario: Scenario) -> anyhow::Result<()> {
    let session = invocation.embedded_session(Simulated::of(scenario).start(FrameRetention::UntilRead), None);
    console::run(invocation.console_setup(), session, None).await
}
