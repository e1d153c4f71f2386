//! Rebuilds a scheduler's past from its own log: a ResourceManager's, or that of a Tez master under Hive LLAP.
//!
//! A [`LogReader`] merges the entries of several files by time, and passes them to the history of one scheduler. A
//! history keeps when each task, app and node began, changed and ended, and builds a snapshot for any moment on demand.
//! So a later line can fill in an earlier moment, such as the name of an app, which is logged only at its end.

mod changes;
mod entry_stream;
mod fields;
mod files;
mod line;
mod llap;
mod manager;
mod other_files;
mod reader;
#[cfg(test)]
mod tests;
mod zone;

use std::ops::RangeInclusive;

pub use self::files::{LogChunk, LogRotation, family_of, whole_lines};
pub use self::line::local_times;
pub use self::manager::UNATTRIBUTED_QUEUE;
pub use self::other_files::is_log;
pub use self::reader::{InputReport, LogInput, LogReader, ReadOptions};
pub use self::zone::{LogZone, parse_zone, round_offset};
use crate::model::app::App;
use crate::model::event::Event;
use crate::model::interest::Interests;
use crate::model::snapshot::Snapshot;
use crate::model::task::Task;
use crate::model::time::Time;

/// A cluster's past, which nobody recorded.
pub trait RebuiltHistory: Send + Sync {
    /// The periods in which a scheduler was at work, oldest first. Nothing is known about the time between them.
    fn periods(&self) -> Vec<RangeInclusive<Time>>;

    /// Every event, oldest first.
    fn events(&self) -> Box<dyn Iterator<Item = Event> + '_>;

    /// The cluster at the time `at`, without the derived tables. Tables that are costly to build are left loading unless
    /// `interests` asks for them.
    fn snapshot(&self, at: Time, interests: &Interests) -> Snapshot;
}

/// An app with every task that it ran, for a simulation.
pub struct LoggedApp {
    pub app: App,
    pub tasks: Vec<LoggedTask>,
}

/// A task that ran, for a simulation.
pub struct LoggedTask {
    pub task: Task,
    /// When the task was asked for, if the log shows that.
    pub asked: Option<Time>,
    /// When the log loses sight of the task, as at a gap. It is after the log's end if the task still runs then.
    pub last_seen: Time,
}
