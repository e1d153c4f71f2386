//! Apps whose every task is known in advance, because they come from a trace or a recording.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::model::app::AskPriority;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::admission::Submission;
use crate::scheduler::state::resource_size::ResourceSize;

/// An app, with the time of its submission and all the tasks that it will ask for.
#[derive(Clone, Debug, Default)]
pub struct ScenarioJob {
    pub at: Time,
    pub submission: Submission,
    pub waves: Vec<Wave>,
    /// How long the app stays after its last task has ended, or after its master has started if it has no tasks.
    pub linger: Duration,
}

/// Tasks of one priority and size that an app asks for together.
#[derive(Clone, Debug, PartialEq)]
pub struct Wave {
    pub start: WaveStart,
    pub priority: AskPriority,
    pub size: ResourceSize,
    /// The wave's tasks. Each placement takes its duration from the next task in this order, whichever host that task
    /// preferred.
    pub batches: Vec<TaskBatch>,
}

/// When an app asks for a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveStart {
    /// The wave is asked for this long after the app's master starts.
    After(Duration),
    /// The wave is asked for when every task of the earlier waves has finished.
    AfterEarlierWaves,
    /// The wave is asked for at the same moment as the wave before it.
    WithPrevious,
}

/// Tasks of a wave that have the same preferred host and the same duration.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskBatch {
    pub count: NonZeroU32,
    pub host: Option<Text>,
    pub duration: Duration,
}
