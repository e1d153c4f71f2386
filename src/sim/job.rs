//! Apps that are known task by task, as a trace or a recording gives them.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::model::app::AskPriority;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::admission::Submission;
use crate::scheduler::state::size::Size;

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub at: Time,
    pub submission: Submission,
    pub waves: Vec<Wave>,
    /// How long it stays after its last task, or after its master starts if it has none.
    pub linger: Duration,
}

/// Tasks of one shape that are asked for together.
#[derive(Clone, Debug, PartialEq)]
pub struct Wave {
    pub start: Start,
    pub priority: AskPriority,
    pub size: Size,
    /// A place goes to the next of these in order, whichever host that one preferred.
    pub batches: Vec<Batch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// This long after the app's master starts.
    After(Duration),
    /// When every task of the earlier waves has finished.
    AfterEarlierWaves,
    /// At the same moment as the wave before it.
    WithPrevious,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub count: NonZeroU32,
    pub host: Option<Text>,
    pub duration: Duration,
}
