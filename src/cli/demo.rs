//! `schedtop demo`.

use std::io::Write;

use super::invocation::Invocation;
use super::stage;
use crate::console;
use crate::inputs::scenario::{self, built_in_scenarios};
use crate::model::time::Time;
use crate::sim::scenario::Scenario;
use crate::source::embedded::Simulated;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    stage: stage::Arguments,
    /// List the built-in scenarios
    #[arg(long, conflicts_with_all = ["scenario", "trace"])]
    list: bool,
}

pub async fn run(invocation: Invocation, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    if arguments.list {
        return Ok(built_in_scenarios().iter().try_for_each(|(name, about)| writeln!(out, "{name:<12} {about}"))?);
    }
    let stage = arguments.stage.open(invocation.choice.flags.hadoop_conf.as_deref())?;
    let setup = stage.set_up(arguments.stage.scheduler_config.as_ref(), arguments.stage.size.into())?;
    // The console takes another screen, so these are still there when it ends.
    stage.workload.notes.iter().chain(&setup.notes).for_each(|note| super::warn(note.raw()));
    let warm_up = setup.scenario.jobs.first().map_or(setup.scenario.warm_up, |first| first.at.since(Time(0)));
    show(invocation, Scenario { warm_up, ..setup.scenario }).await
}

pub async fn play(invocation: Invocation, scenario: Option<&str>) -> anyhow::Result<()> {
    show(invocation, scenario::open(scenario)?).await
}

async fn show(invocation: Invocation, scenario: Scenario) -> anyhow::Result<()> {
    let session = invocation.embedded_session(Simulated::of(scenario).start(), None);
    console::run(invocation.console_setup(), session, None).await
}
