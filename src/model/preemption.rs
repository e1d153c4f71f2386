//! Tasks that lost their place to other work.

use super::app::AppId;
use super::node::NodeId;
use super::queue::QueuePath;
use super::table::Keyed;
use super::task::TaskId;
use super::text::Text;
use super::time::Time;

/// One entry of the feed. It is published again at each stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preemption {
    /// Grows with each entry.
    pub serial: u64,
    /// `None` for an app's total from before we were watching.
    pub time: Option<Time>,
    /// The app and queue that lost.
    pub app: AppId,
    pub queue: QueuePath,
    pub tasks: i64,
    pub memory_mb: Option<i64>,
    pub victim: Option<TaskId>,
    pub node: Option<NodeId>,
    /// The task, queue or drain that it makes room for.
    pub serves: Option<Text>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// Told to stop, and still holding its place.
    Stopping,
    /// Its place is free.
    #[default]
    Ended,
}

/// The cluster's own counters, since its scheduler started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PreemptionTotals {
    pub tasks: i64,
    pub memory_mb: Option<i64>,
}

impl Keyed for Preemption {
    type Key = u64;

    fn key(&self) -> u64 {
        self.serial
    }
}
