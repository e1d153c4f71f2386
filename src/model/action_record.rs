//! The record of an action taken from this machine.

use serde::{Deserialize, Serialize};

use super::table::Keyed;
use super::text::Text;
use super::time::Time;

/// One action on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deed {
    pub serial: u64,
    pub time: Time,
    pub cluster: Text,
    pub identity: Option<Text>,
    /// Such as `drain node`.
    pub action: Text,
    pub target: Text,
    pub outcome: DeedOutcome,
    pub detail: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DeedOutcome {
    /// It was begun, and no end has been recorded.
    Pending,
    Done,
    Failed,
    /// It stopped to ask for consent again.
    Paused,
}

impl Keyed for Deed {
    type Key = u64;

    fn key(&self) -> u64 {
        self.serial
    }
}
