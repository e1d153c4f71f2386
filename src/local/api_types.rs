//! The types in which the API reports on apps and tasks, and the errors that it returns.

use serde::{Deserialize, Serialize};

use super::store::StoreError;
pub use super::store::records::TaskStage;
use crate::model::app::{AppId, AppState};
use crate::model::queue::QueuePath;
use crate::model::task::TaskId;
use crate::model::text::Text;

/// An app's state and the counts of its tasks, as the API returns them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AppStatus {
    pub id: AppId,
    pub name: Text,
    pub user: Text,
    pub queue: QueuePath,
    pub state: AppState,
    pub submitted: Option<jiff::Timestamp>,
    pub ended: Option<jiff::Timestamp>,
    pub first_task: TaskId,
    pub tasks: u64,
    pub pending: u64,
    pub running: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub killed: u64,
    pub preemptions: u64,
    /// How many of the app's tasks have lost some output.
    #[serde(default)]
    pub cut_logs: u64,
    /// Why the server is starting no tasks at present, if that is so.
    pub halted: Option<Text>,
}

/// A task's state and the result of its last attempt, as the API returns them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskStatus {
    pub id: TaskId,
    pub app: AppId,
    /// The task's position in its app, counted from 0.
    pub index: u64,
    pub state: TaskStage,
    pub attempts: u32,
    pub started: Option<jiff::Timestamp>,
    pub ended: Option<jiff::Timestamp>,
    pub exit_code: Option<i32>,
    /// How the last attempt ended.
    pub note: Option<Text>,
    pub logged_bytes: u64,
    /// Why some of the task's output is not in its log.
    pub log_loss: Option<Text>,
}

/// What a dry run of a submission says would be queued.
#[derive(Debug, Serialize, Deserialize)]
pub struct Preview {
    pub name: Text,
    pub user: Text,
    pub queue: Text,
    pub tasks: u64,
}

/// Which of an app's tasks to list.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskPage {
    /// The index of the first task to consider.
    pub from: u32,
    pub limit: u32,
    /// If set, only the tasks in this state are listed.
    pub state: Option<TaskStage>,
}

impl TaskPage {
    /// The largest `limit` that a request may give.
    pub const LONGEST: u32 = 10_000;
}

impl Default for TaskPage {
    fn default() -> Self {
        Self { from: 0, limit: 1_000, state: None }
    }
}

/// Why the scheduler did not do what it was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LocalError {
    /// The job cannot be run as it was given.
    #[error("{0}")]
    Invalid(Text),
    /// There is no app or task with this id. The second field is the word "app" or "task".
    #[error("{0}: no such {1}, or it has left the history; `schedtop get {1}s` lists them")]
    Unknown(Text, &'static str),
    /// The server already holds as many live apps or tasks as it can.
    #[error("{0}")]
    AtCapacity(Text),
    #[error(
        "the log of {0} is gone: the oldest apps' logs are removed when the total passes --logs-in-all, \
         or the disk is nearly full"
    )]
    LogGone(TaskId),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the server is stopping")]
    Stopping,
}
