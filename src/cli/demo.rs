//! `schedtop demo`.

use std::io::Write;
use std::sync::Arc;

use super::invocation::Invocation;
use super::stage;
use crate::console;
use crate::model::time::Time;
use crate::sim::scenario::Scenario;
use crate::source::embedded::{self, Simulated, built_in_scenarios};
use crate::source::session::Session;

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
    let stage = arguments.stage.open(invocation.0.choice.flags.hadoop_conf.as_deref())?;
    let setup = stage.set_up(arguments.stage.scheduler_config.as_ref(), arguments.stage.size.into())?;
    // The console takes another screen, so these are still there when it ends.
    stage.workload.notes.iter().chain(&setup.notes).for_each(|note| super::warn(note.raw()));
    let warm_up = setup.scenario.jobs.first().map_or(setup.scenario.warm_up, |first| first.at.since(Time(0)));
    show(invocation, Scenario { warm_up, ..setup.scenario }).await
}

pub async fn play(invocation: Invocation, scenario: Option<&str>) -> anyhow::Result<()> {
    show(invocation, embedded::scenario(scenario)?).await
}

async fn show(Invocation(setup): Invocation, scenario: Scenario) -> anyhow::Result<()> {
    let access = setup.choice.access(None, &setup.settings);
    let session = Session::new(Arc::new(Simulated::of(scenario)), access, None, &setup.settings);
    console::run(setup, session, None).await
}
