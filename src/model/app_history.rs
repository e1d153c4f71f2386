//! The ended apps that a cluster still remembers, and the resources that an app has held over time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::app::App;
use super::resources::Resources;
use super::snapshot::Snapshot;
use super::time::{Clock, Time};
use super::units;

/// How long a polled source keeps an ended app in the list of apps.
pub const ENDED_APPS_LISTED_FOR: Duration = Duration::from_mins(15);

/// The apps that ended in a period. Those that are in the list of apps may be left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AppHistory {
    pub apps: Vec<Arc<App>>,
    pub reach: HistoryReach,
}

/// How much of a period the cluster remembers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HistoryReach {
    #[default]
    WholePeriod,
    /// The scheduler started at this time within the period, and remembers every app since then.
    SinceStart(Time),
    /// The apps that ended before this time have been forgotten.
    ForgottenBefore(Time),
    /// The apps come from a log that begins at this time within the period.
    LogBegins(Time),
}

/// Resources multiplied by the time for which an app held them, whether or not it used them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceTime {
    pub mb_seconds: f64,
    pub core_seconds: f64,
    /// The time up to which the totals are counted.
    pub until: Time,
}

impl ResourceTime {
    pub const MB_SECONDS_PER_GIB_HOUR: f64 = 1024.0 * 3_600.0;

    /// The totals at `now`, if the app has held `held` ever since they were counted.
    pub fn advanced(self, held: &Resources, now: Time) -> Self {
        let seconds = now.since(self.until).as_secs_f64();
        Self {
            mb_seconds: self.mb_seconds + held.memory_mb as f64 * seconds,
            core_seconds: self.core_seconds + held.vcores as f64 * seconds,
            until: now.max(self.until),
        }
    }
}

impl HistoryReach {
    /// The time from which the history is complete, if that is within the period.
    pub fn limit(self) -> Option<Time> {
        match self {
            Self::WholePeriod => None,
            Self::SinceStart(time) | Self::ForgottenBefore(time) | Self::LogBegins(time) => Some(time),
        }
    }

    /// A clause that says how far back the cluster remembers.
    pub fn describe(self, clock: &Clock) -> String {
        let when = |time| format!("{} ({} ago)", clock.time_of_day(time), units::age(clock.now.since(time)));
        match self {
            Self::WholePeriod => "the cluster remembers the whole period".into(),
            Self::SinceStart(time) => format!("the cluster remembers back to {}, when it started", when(time)),
            Self::LogBegins(time) => format!("the log goes back only to {}", when(time)),
            Self::ForgottenBefore(time) => {
                format!("the cluster remembers only back to {}, and has forgotten earlier apps", when(time))
            }
        }
    }
}

impl Snapshot {
    /// The apps that are live, or that ended at `since` or later, in the order of their ids.
    pub fn apps_since(&self, since: Time) -> impl Iterator<Item = &Arc<App>> {
        let remembered = self.app_history(since).into_iter().flat_map(|history| &history.apps);
        let by_id: BTreeMap<_, _> = remembered.chain(self.apps.iter()).map(|app| (&app.id, app)).collect();
        by_id.into_values().filter(move |app| app.state.is_live() || app.finished.is_none_or(|ended| ended >= since))
    }

    /// The runs that ended at `since` or later, of batch jobs that were then queued again.
    pub fn earlier_runs_since(&self, since: Time) -> Vec<&Arc<App>> {
        let latest_start: BTreeMap<_, _> = self.apps_since(since).map(|app| (&app.id, app.launched)).collect();
        let runs = self.app_history(since).into_iter().flat_map(|history| &history.apps);
        runs.filter(|run| run.batch.is_some() && run.launched.is_some() && run.finished >= Some(since))
            .filter(|run| latest_start.get(&run.id) != Some(&run.launched))
            .collect()
    }

    pub fn app_history(&self, since: Time) -> Option<&AppHistory> {
        self.app_histories.get(&since)?.get()
    }
}
