//! `schedtop demo`: opens the console on a simulated cluster.

use std::io::Write;

use super::invocation::Invocation;
use super::simulation_args::SimulationArgs;
use crate::console;
use crate::inputs::scenario::{self, built_in_scenarios};
use crate::model::simulation::DEMO_SCENARIO;
use crate::model::time::Time;
use crate::session::Session;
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
    /// Start with a guided tour of one incident, which any key leaves
    #[arg(long, conflicts_with_all = ["scenario", "trace", "scheduler_config", "list"])]
    tour: bool,
}

pub async fn run(invocation: Invocation, arguments: &DemoArgs, out: &mut dyn Write) -> anyhow::Result<()> {
    if arguments.list {
        return Ok(built_in_scenarios().iter().try_for_each(|(name, about)| writeln!(out, "{name:<12} {about}"))?);
    }
    let SimulationArgs { scenario, trace, scheduler_config, size, .. } = &arguments.simulation;
    if arguments.tour {
        let session = simulated_session(&invocation, scenario::open(Some(DEMO_SCENARIO))?);
        return console::run_tour(invocation.console_setup(), session).await;
    }
    if scenario.is_none()
        && trace.is_empty()
        && scheduler_config.is_none()
        && invocation.choice.flags.hadoop_conf.is_none()
    {
        return open_console(invocation, scenario::open(Some(DEMO_SCENARIO))?.resized((*size).into())).await;
    }
    let inputs = arguments.simulation.open(invocation.choice.flags.hadoop_conf.as_deref())?;
    let setup = inputs.set_up(scheduler_config.as_ref(), (*size).into())?;
    // The console uses the terminal's alternate screen, so these notes are visible again when it ends.
    inputs.workload.notes.iter().chain(&setup.notes).for_each(|note| super::warn(note.raw()));
    let warm_up = setup.scenario.jobs.first().map_or(setup.scenario.warm_up, |first| first.at.since(Time(0)));
    open_console(invocation, Scenario { warm_up, ..setup.scenario }).await
}

/// Opens the console on the named scenario, or on the demo's own.
pub async fn run_scenario(invocation: Invocation, scenario: Option<&str>) -> anyhow::Result<()> {
    open_console(invocation, scenario::open(scenario.or(Some(DEMO_SCENARIO)))?).await
}

async fn open_console(invocation: Invocation, scenario: Scenario) -> anyhow::Result<()> {
    let session = simulated_session(&invocation, scenario);
    console::run(invocation.console_setup(), session, None).await
}

fn simulated_session(invocation: &Invocation, scenario: Scenario) -> Session {
    invocation.embedded_session(Simulated::of(scenario).start(FrameRetention::UntilRead), None)
}
