//! `schedtop replay`: opens the console on a recording.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;

use super::invocation::Invocation;
use super::recording_args::open_recording;
use crate::console::{self, SPEEDS};
use crate::model::simulation::SimulationRunState;
use crate::recording::TimeSpec;

/// The arguments of `schedtop replay`.
#[derive(clap::Args)]
pub struct ReplayArgs {
    /// The recording. If it was rotated, give all of its files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The time to start at, such as 03:12:09, 2026-03-01T03:12, +90s from the start, or -5m from the end
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<TimeSpec>,
    /// The playback speed, in recorded seconds per real second
    #[arg(long, default_value_t = 1.0, value_name = "N")]
    speed: f64,
    /// Start paused
    #[arg(long)]
    paused: bool,
}

pub async fn run(invocation: Invocation, arguments: ReplayArgs) -> anyhow::Result<()> {
    let ReplayArgs { files, at, speed, paused } = arguments;
    ensure!(SPEEDS.contains(&speed), "--speed must be from {} to {}", SPEEDS.start(), SPEEDS.end());
    let recording = open_recording(&files)?;
    let start = recording.timeline.start;
    let end = recording.timeline.end;
    let at = at.map_or(Ok(start), |when| when.within(start..=end, &TimeZone::system())).context("in --at")?;
    let pace = if paused { SimulationRunState::Paused } else { SimulationRunState::Running };
    console::replay(invocation.console_setup(), recording, at, pace, speed).await?;
    Ok(())
}
