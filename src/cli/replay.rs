//! `schedtop replay`: opens the console on a recording or on a scheduler's log.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;

use super::invocation::Invocation;
use super::recording_args::{LogZoneArgs, open_recording};
use crate::console::{self, SPEEDS};
use crate::inputs::scheduler_log::LogGrowth;
use crate::model::simulation::SimulationRunState;
use crate::recording::{RecordingTimeline, TimeSpec};

/// The arguments of `schedtop replay`.
#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A recording, or the log of a ResourceManager or of a Tez master under LLAP. Give all rotated files, in any order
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
    /// Keep reading a log as it grows, and start at its end
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    zone: LogZoneArgs,
}

pub async fn run(invocation: Invocation, arguments: ReplayArgs) -> anyhow::Result<()> {
    let ReplayArgs { files, at, speed, paused, follow, zone } = arguments;
    ensure!(SPEEDS.contains(&speed), "--speed must be from {} to {}", SPEEDS.start(), SPEEDS.end());
    let growth = if follow { LogGrowth::Growing } else { LogGrowth::Complete };
    let (recording, followed) = open_recording(&invocation, &files, &zone, growth)?;
    let RecordingTimeline { start, end, .. } = recording.whole_timeline().unwrap_or_default();
    let default_time = if follow { end } else { start };
    let at = at.map_or(Ok(default_time), |when| when.within(start..=end, &TimeZone::system())).context("in --at")?;
    let pace = if paused { SimulationRunState::Paused } else { SimulationRunState::Running };
    console::replay(invocation.console_setup(), recording, followed, at, pace, speed).await?;
    Ok(())
}
