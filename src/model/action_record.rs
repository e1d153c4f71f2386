//! The record of an action taken from this machine.

use serde::{Deserialize, Serialize};

use super::table::Keyed;
use super::text::Text;
use super::time::Time;

/// An entry of the action log, which records one action on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    /// Identifies the entry. Later entries have larger numbers.
    pub serial: u64,
    pub time: Time,
    pub cluster: Text,
    /// The user that the cluster took the caller to be, if that is known.
    pub identity: Option<Text>,
    /// The kind of action, such as `drain node`.
    pub action: Text,
    pub target: Text,
    pub outcome: ActionRecordStatus,
    pub detail: Text,
}

/// How far a recorded action got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ActionRecordStatus {
    /// The action was started, and no result has been recorded.
    Pending,
    Done,
    Failed,
    /// The action stopped to ask for consent again.
    Paused,
}

impl Keyed for ActionRecord {
    type Key = u64;
    type Summary = ();

    fn key(&self) -> u64 {
        self.serial
    }
}
