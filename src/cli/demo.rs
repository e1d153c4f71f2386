//! `schedtop demo`.

use std::io::Write;
use std::sync::Arc;

use super::invocation::Invocation;
use crate::console;
use crate::source::embedded::{Simulated, built_in_scenarios};
use crate::source::session::Session;

#[derive(clap::Args)]
pub struct Arguments {
    /// A built-in name, or a TOML file
    scenario: Option<String>,
    /// List the built-in scenarios
    #[arg(long, conflicts_with = "scenario")]
    list: bool,
}

pub async fn run(invocation: Invocation, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    if arguments.list {
        return Ok(built_in_scenarios().iter().try_for_each(|(name, about)| writeln!(out, "{name:<12} {about}"))?);
    }
    play(invocation, arguments.scenario.as_deref()).await
}

pub async fn play(Invocation(setup): Invocation, scenario: Option<&str>) -> anyhow::Result<()> {
    let access = setup.choice.access(None, &setup.settings);
    let session = Session::new(Arc::new(Simulated::open(scenario)?), access, None, &setup.settings);
    console::run(setup, session, None).await
}
