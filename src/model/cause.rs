//! The causes for which work can wait, and the explanations that go with them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::app::{App, AppId};
use super::table::Keyed;
use super::text::Text;
use super::time::{Since, Time};

/// Why an app or a task waits. Scripts rely on the codes, and `docs/on-call.md` describes each one.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::Display,
    strum::EnumIter,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    NoUsableNodes,
    QueueAmLimit,
    UserAmLimit,
    MaxRunningApps,
    QueueMax,
    UserLimit,
    ClusterFull,
    NoNodeFits,
    Partition,
    Reserved,
    Blacklisted,
    LocalityWait,
    BehindPriority,
    AwaitingPreemption,
    AwaitingHeartbeat,
    AmLaunching,
    Budget,
    JobLimit,
    Dependency,
    Held,
    NotBefore,
    Licences,
    /// No rule explains the wait. A cause that only a later release of schedtop knows is also read as this one.
    #[serde(other)]
    Unknown,
}

impl Cause {
    /// The cause in a few words, for a column of the console.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::NoUsableNodes => "no usable node",
            Self::QueueAmLimit => "master limit",
            Self::UserAmLimit => "user's master limit",
            Self::MaxRunningApps => "limit on apps",
            Self::QueueMax => "queue at max",
            Self::UserLimit => "user limit",
            Self::ClusterFull => "cluster is full",
            Self::NoNodeFits => "fits no node",
            Self::Partition => "partition is full",
            Self::Reserved => "nodes reserved",
            Self::Blacklisted => "blacklisted",
            Self::LocalityWait => "preferred node",
            Self::BehindPriority => "behind others",
            Self::AwaitingPreemption => "preempting",
            Self::AwaitingHeartbeat => "next heartbeat",
            Self::AmLaunching => "master starting",
            Self::Budget => "budget used up",
            Self::JobLimit => "can never start",
            Self::Dependency => "dependency",
            Self::Held => "held",
            Self::NotBefore => "begin time",
            Self::Licences => "licences",
            Self::Unknown => "not known",
        }
    }

    /// Like [`Self::phrase`], for a batch job. Its limits belong to accounts and not to queues.
    pub fn batch_phrase(self) -> &'static str {
        match self {
            Self::MaxRunningApps => "limit on jobs",
            Self::QueueMax => "group limit",
            Self::ClusterFull => "partition is full",
            Self::Partition => "partition closed",
            Self::Reserved => "reservation",
            other => other.phrase(),
        }
    }

    /// Whether only a batch job can wait for this cause.
    pub fn is_for_batch_jobs(self) -> bool {
        self.is_by_request() || matches!(self, Self::Budget | Self::JobLimit | Self::Licences)
    }

    /// Whether somebody has asked for a wait with this cause, so that it is no sign of trouble.
    pub fn is_by_request(self) -> bool {
        matches!(self, Self::Dependency | Self::Held | Self::NotBefore)
    }

    /// Whether a wait for this cause is a normal step of scheduling, which ends by itself within seconds.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::AwaitingHeartbeat | Self::AmLaunching)
    }
}

/// A cause, explained for the person on call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub cause: Cause,
    /// Whole sentences that give the figures behind the cause, and say who holds the resource.
    pub detail: Text,
    /// What would end the wait: an action, or a setting with a value that is large enough.
    pub fix: Option<Text>,
}

/// Extra details about one app, which a source fetches only on request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The hosts that the app, or the scheduler on its behalf, has blacklisted.
    pub avoided_hosts: Vec<Text>,
    /// The scheduler's own reasons for skipping the app.
    pub remarks: Vec<Text>,
    /// The apps whose asks made the scheduler skip the rest of a queue, in its last recorded pass.
    pub blockers: Vec<AppId>,
    /// The app itself, which the list of apps may lack: that list keeps an ended app only for a while, and may leave
    /// out other users' apps.
    pub app: Option<Box<App>>,
}

/// An app that waits, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub app: AppId,
    pub since: Option<Since>,
    /// How many tasks the app is waiting for.
    pub tasks: Option<i64>,
    #[serde(rename = "explanation")]
    pub finding: WaitFinding,
}

/// What is known about a wait before anyone asks for its explanation.
///
/// It is stored as an [`Explanation`], whose detail is empty if only the cause is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Explanation", into = "Explanation")]
pub enum WaitFinding {
    Explained(Explanation),
    /// Only the cause has been worked out. The words and the fix cost far more, and follow from the same snapshot, so
    /// they are left until someone reads them.
    CauseOnly(Cause),
}

impl Wait {
    /// Whether the wait is more than the few seconds that normal scheduling takes.
    pub fn is_notable(&self, now: Time) -> bool {
        let is_new = matches!(self.since, Some(Since::Exactly(since)) if now.since(since) < Duration::from_secs(10));
        !is_new && !self.cause().is_routine() && !self.cause().is_by_request()
    }

    pub fn cause(&self) -> Cause {
        match &self.finding {
            WaitFinding::Explained(explanation) => explanation.cause,
            WaitFinding::CauseOnly(cause) => *cause,
        }
    }
}

impl From<Explanation> for WaitFinding {
    fn from(explanation: Explanation) -> Self {
        if explanation.detail.is_empty() { Self::CauseOnly(explanation.cause) } else { Self::Explained(explanation) }
    }
}

impl From<WaitFinding> for Explanation {
    fn from(finding: WaitFinding) -> Self {
        match finding {
            WaitFinding::Explained(explanation) => explanation,
            WaitFinding::CauseOnly(cause) => Self { cause, detail: Text::default(), fix: None },
        }
    }
}

impl Keyed for Wait {
    type Key = AppId;
    type Summary = ();

    fn key(&self) -> AppId {
        self.app.clone()
    }
}
