//! The causes for which an app or a task can fail, and the explanations that go with them.

use serde::{Deserialize, Serialize};

use super::app::{App, AppId};
use super::task::TaskId;
use super::text::Text;
use super::time::Time;

/// Why an app or a task ended without success. Scripts rely on the codes, and `docs/failures.md` describes each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FailureCause {
    MemoryLimit,
    HeapFull,
    UserCode,
    MissingFile,
    LaunchFailed,
    DiskFailed,
    Preempted,
    NodeLost,
    Killed,
    TimedOut,
    Rejected,
    /// The evidence does not show a cause. A cause that only a later release of schedtop knows is also read as this.
    #[serde(other)]
    Unknown,
}

/// A failure, explained for the person on call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: FailureCause,
    /// Whole sentences that say which process failed, and quote the root of its failure.
    pub detail: Text,
    pub fix: Option<Text>,
    /// The host on which the process failed.
    pub host: Option<Text>,
    /// The words that `detail` quotes, such as an exception with its message.
    pub quote: Option<Text>,
    /// The log that says most about the failure.
    pub log: Option<LogPlace>,
}

/// One of a task's logs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogPlace {
    pub task: TaskId,
    /// The host that the task ran on.
    pub host: Option<Text>,
    /// `None` leaves the choice of the file to the source.
    pub file: Option<Text>,
}

/// What a reader wants to have examined for failures.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureScope {
    App(AppId),
    Task(TaskId),
}

/// What a source found when it examined an app or a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FailureReport {
    /// The app as it was read for this report. The list of apps may lack it.
    pub app: Option<Box<App>>,
    /// Why the app or the task failed. For a live app, why it last lost a task.
    pub failure: Option<Failure>,
    /// Why the absence of a failure proves nothing.
    pub caveat: Option<Text>,
    /// The app's attempts, oldest first, if the source knows when each of them ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<AttemptPeriod>,
}

/// When one attempt of an app ran, and where its master was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptPeriod {
    pub number: i64,
    pub started: Time,
    /// `None` while the attempt runs, and if the source does not say.
    pub ended: Option<Time>,
    pub host: Option<Text>,
}

impl Failure {
    /// A failure that is known only from its `detail`.
    pub fn new(cause: FailureCause, detail: impl Into<Text>) -> Self {
        Self { cause, detail: detail.into(), fix: None, host: None, quote: None, log: None }
    }

    pub fn with_fix(self, fix: impl Into<Text>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Adds a sentence to the detail.
    pub fn followed_by(self, sentence: &str) -> Self {
        let separator = if self.detail.raw().ends_with('.') { " " } else { ". " };
        Self { detail: format!("{}{separator}{sentence}", self.detail.raw()).into(), ..self }
    }
}
