//! `--recording` and `--at`, which turn a command that reads a cluster to a moment in the past.

use std::path::PathBuf;

use anyhow::Context;
use jiff::tz::TimeZone;

use super::invocation::{clock, require_at};
use super::warn;
use crate::model::interest::Interest;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::Clock;
use crate::recording::{Tape, When, date_and_time};

#[derive(clap::Args)]
#[command(next_help_heading = "Recording")]
pub struct Past {
    /// Read this recording, and not a cluster; repeat it to join rotated files
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "context", "hadoop_conf"])]
    recording: Vec<PathBuf>,
    /// Such as 03:12:09, 2026-03-01T03:12, +90s from its start, or -5m from its end [default: its end]
    #[arg(long, value_name = "TIME", requires = "recording", allow_hyphen_values = true)]
    at: Option<When>,
}

/// A cluster as a command prints it.
pub struct Sight {
    /// The name of the cluster, if this comes from a recording.
    pub recorded_cluster: Option<Text>,
    pub snapshot: Snapshot,
    /// Our own, or the recorder's.
    pub wall: Clock,
}

pub fn open(paths: &[PathBuf]) -> anyhow::Result<Tape> {
    let tape = Tape::open(paths)?;
    tape.warnings.iter().for_each(|warning| warn(&format!("warning: {warning}")));
    Ok(tape)
}

impl Past {
    /// The cluster as the recording has it, or as `live` reads it if there is no `--recording`. With a recording, it
    /// fails unless what is `needed` was fresh at that time.
    pub async fn view(
        &self,
        needed: &[Interest],
        live: impl Future<Output = anyhow::Result<Snapshot>>,
    ) -> anyhow::Result<Sight> {
        if self.recording.is_empty() {
            let snapshot = live.await?;
            return Ok(Sight { recorded_cluster: None, snapshot, wall: clock() });
        }
        let mut tape = open(&self.recording)?;
        let zone = TimeZone::system();
        let start = tape.timeline.start;
        let end = tape.timeline.end;
        let now = self.at.map_or(Ok(end), |when| when.within(start..=end, &zone)).context("in --at")?;
        let wanted = Interest::overview().into_iter().chain([Interest::Deeds]).chain(needed.iter().cloned()).collect();
        let snapshot = tape.moment(now)?.answering(&wanted).snapshot;
        require_at(&snapshot, needed, now).with_context(|| {
            format!("the recording has no data for {} (--at takes another time)", date_and_time(now, &zone))
        })?;
        Ok(Sight { recorded_cluster: Some(tape.name), snapshot, wall: Clock { now, zone } })
    }
}
