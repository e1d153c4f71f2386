//! What a running app is doing with the resources that it holds, according to the app itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::text::Text;
use super::time::Time;
use super::units;

/// A lost task counts in [`Activity::recent_losses`] for this long.
pub const LOSS_WINDOW: Duration = Duration::from_mins(10);

/// An app's own account of its work. The app's owner controls it, so it informs people and never excuses a loss of
/// work in a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub work: Work,
    /// How many tasks the app has lost to failures recently.
    pub recent_losses: i64,
    pub spare: Option<SpareMemory>,
}

/// What an app is working on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// The app has workers, and has had nothing for them to do since this time.
    Idle {
        since: Time,
        has_cached_data: bool,
    },
    /// The app runs no job, and has no workers either.
    NoJob,
    /// The units of the Spark jobs that run now. Jobs to come are not known, so this is not the app's progress.
    Jobs(Completion),
    MapReduce {
        maps: Completion,
        reduces: Completion,
    },
}

/// How many units of work are done, and how many there are in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub done: i64,
    pub total: i64,
}

/// The memory that an app holds and has not been seen to use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpareMemory {
    /// The most that the app could give up, going by its peak so far.
    pub most_mb: i64,
    /// Sentences that give the peak, and the setting that would free the memory.
    pub advice: Text,
}

impl Activity {
    pub fn idle_since(&self) -> Option<Time> {
        if let Work::Idle { since, .. } = self.work { Some(since) } else { None }
    }
}

impl Work {
    /// A few words for a table, such as `job: 12/40 tasks`.
    pub fn label(self) -> String {
        let count = |Completion { done, total }| format!("{}/{}", units::count(done), units::count(total));
        match self {
            Self::Idle { .. } => "idle".into(),
            Self::NoJob => "no job".into(),
            Self::Jobs(tasks) => format!("job: {} tasks", count(tasks)),
            Self::MapReduce { maps, reduces: Completion { total: 0, .. } } => format!("{} maps", count(maps)),
            Self::MapReduce { maps, reduces } => format!("{} maps, {} reduces", count(maps), count(reduces)),
        }
    }
}
