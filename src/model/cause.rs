//! Why work waits.

use serde::{Deserialize, Serialize};

use super::app::{App, AppId};
use super::table::Keyed;
use super::text::Text;
use super::time::Since;

/// The codes are a contract with scripts.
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
    /// No rule explains the wait. A cause that only a later schedtop knows is read as this too.
    #[serde(other)]
    Unknown,
}

/// A cause, in words for the person on call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub cause: Cause,
    /// The figures that prove it, and who holds the resource. Whole sentences.
    pub detail: Text,
    /// The setting with a value that would do, or the action.
    pub fix: Option<Text>,
}

/// What a source found when it looked closely at one app.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// Hosts that the app, or the scheduler on its behalf, refuses.
    pub avoided_hosts: Vec<Text>,
    /// The scheduler's own reasons for passing the app over.
    pub remarks: Vec<Text>,
    /// Apps at whose asks the scheduler gave up on a whole queue, in its last recorded pass.
    pub blockers: Vec<AppId>,
    /// The app itself. The list of apps keeps one that has ended only for a while, and may leave out other people's.
    pub app: Option<Box<App>>,
}

/// An app that waits, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub app: AppId,
    pub since: Option<Since>,
    pub tasks: Option<i64>,
    pub explanation: Explanation,
}

impl Keyed for Wait {
    type Key = AppId;

    fn key(&self) -> AppId {
        self.app.clone()
    }
}
