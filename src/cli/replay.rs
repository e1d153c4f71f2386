//! `schedtop replay`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;

use super::invocation::Invocation;
use super::past;
use crate::console::{self, SPEEDS};
use crate::model::simulation::Pace;
use crate::recording::When;

const EXAMPLES: &str = "\
Examples:
  schedtop replay incident.rec
  schedtop replay prod*.rec --at 03:10 --speed 10";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// One recording, or the rotated files of one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Start here, such as 03:12:09, 2026-03-01T03:12, +90s from its start, or -5m from its end
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<When>,
    /// Recorded seconds per real second
    #[arg(long, default_value_t = 1.0, value_name = "N")]
    speed: f64,
    /// Start paused
    #[arg(long)]
    paused: bool,
}

pub async fn run(invocation: Invocation, arguments: Arguments, _: &mut dyn Write) -> anyhow::Result<ExitCode> {
    let Arguments { files, at, speed, paused } = arguments;
    ensure!(SPEEDS.contains(&speed), "--speed must be from {} to {}", SPEEDS.start(), SPEEDS.end());
    let tape = past::open(&files)?;
    let start = tape.timeline.start;
    let end = tape.timeline.end;
    let at = at.map_or(Ok(start), |when| when.within(start..=end, &TimeZone::system())).context("in --at")?;
    console::replay(invocation.console_setup(), tape, at, if paused { Pace::Paused } else { Pace::Running }, speed)
        .await?;
    Ok(ExitCode::SUCCESS)
}
