//! `schedtop serve`.

use std::io::Write;
use std::process::ExitCode;

use super::invocation::Invocation;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_: Invocation, _: Arguments, _: &mut dyn Write) -> anyhow::Result<ExitCode> {
    anyhow::bail!("serve is not built yet")
}
