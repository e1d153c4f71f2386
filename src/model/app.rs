//! Jobs, and the tasks that they are still asking for.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::cause::{Cause, Explanation};
use super::queue::{Limit, QueuePath};
use super::resources::{Partition, Resources};
use super::table::Keyed;
use super::text::{Text, identifier};
use super::time::{Since, Time};

identifier! {
    /// Names a job.
    AppId
}

/// Orders apps within a queue. A larger number is more urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AppPriority(pub i32);

/// Orders asks. A smaller number is more urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AskPriority(pub i32);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct App {
    pub id: AppId,
    pub name: Text,
    pub user: Text,
    pub queue: QueuePath,
    /// What kind of program it is, such as Spark.
    pub kind: Option<Text>,
    pub state: AppState,
    pub priority: Option<AppPriority>,
    pub submitted: Option<Time>,
    /// When it first had a master. It may have lost that one since.
    pub launched: Option<Time>,
    pub finished: Option<Time>,
    /// From 0 to 1.
    pub progress: Option<f64>,
    pub used: Option<Resources>,
    pub reserved: Option<Resources>,
    pub running_tasks: Option<i64>,
    /// `None` where the source does not say, or hides it from this caller.
    pub asks: Option<Vec<Ask>>,
    pub preempted_tasks: Option<i64>,
    pub preempted_mb: Option<i64>,
    /// The source's own account of the app's state.
    pub diagnostics: Option<Text>,
    /// The limit that the source says keeps it from starting.
    pub held_by: Option<Cause>,
    /// Whose limit on running apps that is, where the source says.
    pub running_limit: Option<Limit>,
    /// `None` where no task of the cluster's leads the app.
    pub master: Option<Master>,
    /// Its current try at running, where the source has looked that up.
    pub attempt: Option<AppAttempt>,
}

/// The task that leads an app, and asks for the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Master {
    pub size: Option<Resources>,
    /// When it was launched, if the app is known to have had no other task since.
    pub alone_since: Option<Time>,
}

/// One try at running an app. Each has a master of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppAttempt {
    /// From 1.
    pub number: i64,
    pub started: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AppState {
    /// Not admitted yet.
    #[default]
    Submitted,
    /// Admitted, but not started.
    Accepted,
    Running,
    Finished,
    Failed,
    Killed,
    /// A state that this release does not know, in the source's own word.
    Other(Text),
}

impl AppState {
    pub fn word(&self) -> &str {
        match self {
            Self::Submitted => "submitted",
            Self::Accepted => "accepted",
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Killed => "killed",
            Self::Other(word) => word.raw(),
        }
    }

    pub fn is_live(&self) -> bool {
        !matches!(self, Self::Finished | Self::Failed | Self::Killed)
    }
}

/// Pending tasks of one shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ask {
    pub priority: AskPriority,
    pub count: i64,
    /// Of each task.
    pub size: Option<Resources>,
    pub partition: Partition,
    pub since: Option<Since>,
    /// The hosts or racks that it insists on; empty if any will do.
    pub only_on: Vec<Text>,
    /// Why it waits, from a scheduler that explains itself.
    pub explanation: Option<Explanation>,
}

impl App {
    /// Whether it holds nothing that does its work: no task at all, or only its master.
    pub fn has_no_workers(&self) -> bool {
        self.running_tasks.is_some_and(|tasks| tasks <= i64::from(self.master.is_some()))
    }

    /// Whether the cluster lists it, and keeps its figures from this caller.
    pub fn is_hidden(&self) -> bool {
        self.submitted.is_none() && self.running_tasks.is_none() && self.asks.is_none()
    }

    /// Moves each of its times to another clock.
    pub fn convert_times(&mut self, convert: impl Fn(Time) -> Time) {
        let alone_since = self.master.as_mut().and_then(|master| master.alone_since.as_mut());
        let attempt = self.attempt.as_mut().map(|attempt| &mut attempt.started);
        let times = [self.submitted.as_mut(), self.launched.as_mut(), self.finished.as_mut(), alone_since, attempt];
        times.into_iter().flatten().for_each(|time| *time = convert(*time));
    }

    pub fn pending_tasks(&self) -> Option<i64> {
        Some(self.asks.as_ref()?.iter().map(|ask| ask.count).fold(0, i64::saturating_add))
    }
}

impl Keyed for App {
    type Key = AppId;

    fn key(&self) -> AppId {
        self.id.clone()
    }
}

/// Ids that embed an app's two numbers: its own, and those of its MapReduce job, attempts, containers and tasks.
static EMBEDDED_ID: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:\b|%2F)(?:application|job|appattempt|container(?:_e\d+)?|attempt|task|dag)_(\d+)_(\d{1,9})")
        .ok()
});

/// The app whose id `text` spells or holds, as a `job_` id or the address of its page does.
pub fn app_id_in(text: &str) -> Option<AppId> {
    let found = EMBEDDED_ID.as_ref()?.captures(text)?;
    Some(format!("application_{}_{:04}", &found[1], found[2].parse::<u64>().ok()?).into())
}
