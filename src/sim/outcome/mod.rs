//! Measures how work fared in a simulation, by queue, user and priority.
//!
//! The field names appear in `simulate -o json`, and scripts depend on them.

pub mod collector;
pub mod comparison;
mod raw_measurements;
pub mod time_series;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use self::time_series::Curve;
use crate::model::cause::Cause;
use crate::model::queue::QueuePath;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units::decimal;

/// The measurements of a whole run.
pub struct SimulationOutcome {
    /// The figures of each group that had apps.
    pub groups: BTreeMap<ReportGroup, GroupFigures>,
    /// The curves of the whole cluster.
    pub all: Curves,
    /// The curves of each leaf queue that had apps.
    pub queues: BTreeMap<QueuePath, Curves>,
    /// The most memory that the cluster had.
    pub size_mb: i64,
}

/// A set of apps or tasks for which figures are reported.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportGroup {
    All,
    /// The apps in this queue and in every queue below it.
    Queue(QueuePath),
    /// The apps that named this queue, wherever the policy then put them.
    SentTo(Text),
    User(Text),
    AppPriority(i32),
    /// The tasks of one priority, as if they were the whole of their app.
    Priority(i32),
}

impl ReportGroup {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Queue(_) => "queue",
            Self::SentTo(_) => "sent-to",
            Self::User(_) => "user",
            Self::AppPriority(_) => "app-priority",
            Self::Priority(_) => "priority",
        }
    }

    pub fn name(&self) -> Text {
        match self {
            Self::All => "all".into(),
            Self::Queue(QueuePath(name)) | Self::SentTo(name) | Self::User(name) => name.clone(),
            Self::AppPriority(number) | Self::Priority(number) => number.to_string().into(),
        }
    }
}

/// How the work of one group fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct GroupFigures {
    /// The number of apps that were submitted, including those that were rejected.
    pub apps: u64,
    pub apps_finished: u64,
    /// The time from an app's submission to the start of its first task other than the master.
    pub wait_ms: Option<TimeSummary>,
    /// The time from the request for a task to its placement.
    pub task_wait_ms: Option<TimeSummary>,
    /// The time from an app's submission to its end.
    pub completion_ms: Option<TimeSummary>,
    /// The group's mean share of the cluster's memory over the run.
    pub utilisation: f64,
    pub preemptions: u64,
    /// The total run time of the tasks that then had to start again.
    pub work_lost_ms: i64,
    /// The share of tasks with preferred hosts that ran on one.
    pub locality: Option<f64>,
    /// The time that tasks waited, summed over the tasks, for each cause. The total is exact, but its division among
    /// the causes comes from samples.
    pub wait_causes_ms: BTreeMap<Cause, i64>,
}

/// The median, the 95th percentile and the mean of a set of times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct TimeSummary {
    pub median: u64,
    pub p95: u64,
    pub mean: u64,
}

impl TimeSummary {
    /// Summarises `values`, or returns `None` if there are none. Percentiles are taken by nearest rank, so each is one
    /// of the values.
    fn of<T: Copy + Ord + Into<u64>>(mut values: Vec<T>) -> Option<Self> {
        let count = values.len();
        let mean = values.iter().map(|value| (*value).into()).sum::<u64>().checked_div(count as u64)?;
        let mut percentile =
            |percent: usize| (*values.select_nth_unstable((count * percent).div_ceil(100) - 1).1).into();
        Some(Self { median: percentile(50), p95: percentile(95), mean })
    }
}

/// The memory in use and the number of pending tasks, over the time of a run.
#[derive(Clone, Default)]
pub struct Curves {
    pub used_mb: Curve,
    pub pending_tasks: Curve,
}

impl Curves {
    fn add(&mut self, now: Time, used_mb: i64, pending_tasks: i64) {
        self.used_mb.add(now, used_mb);
        self.pending_tasks.add(now, pending_tasks);
    }
}

/// Formats a duration as `450 ms`, `12.3 s` or `4.3 min`, which is precise enough to compare two runs.
pub fn format_span(duration: Duration) -> String {
    match duration.as_secs_f64() {
        0.001..1.0 => format!("{} ms", duration.as_millis()),
        seconds @ ..120.0 => format!("{} s", decimal((seconds * 10.0).round() / 10.0)),
        seconds @ ..7_200.0 => format!("{} min", decimal((seconds / 6.0).round() / 10.0)),
        seconds => format!("{} h", decimal((seconds / 360.0).round() / 10.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        assert_eq!(TimeSummary::of((1..=20u32).rev().collect()), Some(TimeSummary { median: 10, p95: 19, mean: 10 }));
        assert_eq!(TimeSummary::of(vec![7u32]), Some(TimeSummary { median: 7, p95: 7, mean: 7 }));
        assert_eq!(TimeSummary::of(Vec::<u32>::new()), None);
    }

    #[test]
    fn spans_keep_a_decimal() {
        let spans = [0, 450, 12_340, 255_000, 90_000_000].map(Duration::from_millis).map(format_span);
        assert_eq!(spans, ["0 s", "450 ms", "12.3 s", "4.3 min", "25 h"]);
    }
}
