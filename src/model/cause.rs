//! Why work waits.

use super::text::Text;

/// The codes are a contract with scripts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr, strum::Display,
)]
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
    Unknown,
}

/// A cause, in words for the person on call.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    pub cause: Cause,
    /// The figures that prove it, and who holds the resource. Whole sentences.
    pub detail: Text,
    /// The setting with a value that would do, or the action.
    pub fix: Option<Text>,
}
