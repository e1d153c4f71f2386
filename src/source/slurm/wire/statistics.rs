//! Parses the controller's statistics from `sdiag`.

use std::time::Duration;

use super::time;
use crate::model::time::Time;

/// One reading of `sdiag`. Its times are by the controller's clock.
#[derive(Clone, Debug, PartialEq)]
pub struct ControllerStatistics {
    pub at: Time,
    /// When the counters were last reset, which happens at each start and at midnight UTC.
    pub counted_since: Time,
    pub server_threads: Option<i64>,
    pub agent_queue: Option<i64>,
    pub accounting_queue: Option<i64>,
    pub main: SchedulingCycles,
    pub backfill: SchedulingCycles,
}

/// The passes that one of Slurm's two schedulers has made since the counters were reset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SchedulingCycles {
    pub count: u32,
    pub mean: Duration,
    pub last: Option<Duration>,
}

impl ControllerStatistics {
    pub fn parse(output: &str) -> Option<Self> {
        let moment = |label: &str| time(after(output, label)?.rsplit_once('(')?.1.trim_end_matches(')'));
        let (main, backfill) = output.split_once("Backfilling stats").unwrap_or((output, ""));
        Some(Self {
            at: moment("sdiag output at")?,
            counted_since: moment("Data since")?,
            server_threads: number(output, "Server thread count:").map(i64::from),
            agent_queue: number(output, "Agent queue size:").map(i64::from),
            accounting_queue: number(output, "DBD Agent queue size:").map(i64::from),
            main: SchedulingCycles::parse(main),
            backfill: SchedulingCycles::parse(backfill),
        })
    }

    /// The time spent on scheduling since the counters were reset.
    pub fn time_scheduling(&self) -> Duration {
        [self.main, self.backfill].iter().map(|cycles| cycles.mean * cycles.count).sum()
    }
}

impl SchedulingCycles {
    fn parse(section: &str) -> Self {
        let span = |label| number(section, label).map(|micros| Duration::from_micros(micros.into()));
        Self {
            count: number(section, "Total cycles:").unwrap_or(0),
            mean: span("Mean cycle:").unwrap_or_default(),
            last: span("Last cycle:"),
        }
    }
}

/// The rest of the first line that starts with `label`.
fn after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.trim().strip_prefix(label)).map(str::trim)
}

fn number(text: &str, label: &str) -> Option<u32> {
    after(text, label)?.parse().ok()
}
