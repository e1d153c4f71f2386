//! `--recording` and `--at`, which make a command read a moment of a recording instead of a live cluster.

use std::path::PathBuf;

use anyhow::Context;
use jiff::tz::TimeZone;

use super::invocation::{clock, require_fresh_at};
use super::warn;
use crate::model::interest::Interest;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::Clock;
use crate::recording::{Moment, Recording, TimeSpec, date_and_time};

/// The flags that select a recording and a time in it.
#[derive(clap::Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordingArgs {
    /// Read this recording instead of a cluster. Repeat the flag to join rotated files
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "context", "hadoop_conf"])]
    recording: Vec<PathBuf>,
    /// The time to read in the recording, such as 03:12:09, 2026-03-01T03:12, +90s from the start, or -5m from the end
    /// [default: the end]
    #[arg(long, value_name = "TIME", requires = "recording", allow_hyphen_values = true)]
    at: Option<TimeSpec>,
}

/// The state of a cluster at one moment, either live or from a recording.
pub struct ClusterView {
    /// The name of the cluster, if this comes from a recording.
    pub recorded_cluster: Option<Text>,
    pub snapshot: Snapshot,
    /// The wall clock at that moment: this machine's, or the recorder's.
    pub wall: Clock,
}

impl ClusterView {
    /// Derives from a recording what it can give for `interests`, and marks the rest as not recorded.
    pub fn resolve(&mut self, interests: impl IntoIterator<Item = Interest>) {
        if self.recorded_cluster.is_some() {
            let moment = Moment { at: self.wall.now, snapshot: std::mem::take(&mut self.snapshot) };
            self.snapshot = moment.resolve_interests(&interests.into_iter().collect()).snapshot;
        }
    }
}

/// Opens the files of a recording, and prints any warnings about them.
pub fn open_recording(paths: &[PathBuf]) -> anyhow::Result<Recording> {
    let recording = Recording::open(paths)?;
    recording.warnings.iter().for_each(|warning| warn(&format!("warning: {warning}")));
    Ok(recording)
}

impl RecordingArgs {
    /// Reads the cluster's state from the recording or, without `--recording`, by awaiting `live`. With a recording,
    /// fails unless the `needed` data was fresh at the chosen time.
    pub async fn view(
        &self,
        needed: &[Interest],
        live: impl Future<Output = anyhow::Result<Snapshot>>,
    ) -> anyhow::Result<ClusterView> {
        if self.recording.is_empty() {
            let snapshot = live.await?;
            return Ok(ClusterView { recorded_cluster: None, snapshot, wall: clock() });
        }
        let mut recording = open_recording(&self.recording)?;
        let zone = TimeZone::system();
        let start = recording.timeline.start;
        let end = recording.timeline.end;
        let now = self.at.map_or(Ok(end), |when| when.within(start..=end, &zone)).context("in --at")?;
        let wanted =
            Interest::overview().into_iter().chain([Interest::Actions]).chain(needed.iter().cloned()).collect();
        let snapshot = recording.moment(now)?.resolve_interests(&wanted).snapshot;
        require_fresh_at(&snapshot, needed, now).with_context(|| {
            format!("the recording has no data for {} (choose another time with --at)", date_and_time(now, &zone))
        })?;
        Ok(ClusterView { recorded_cluster: Some(recording.name), snapshot, wall: Clock { now, zone } })
    }
}
