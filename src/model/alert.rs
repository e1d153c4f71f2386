//! What the person on call should know without looking for it.

use serde::{Deserialize, Serialize};

use super::event::Subject;
use super::table::Keyed;
use super::text::Text;
use super::time::Time;

/// In order of urgency. The names are a contract with scripts and settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    NoUsableNodes,
    NodesUnhealthy,
    NodesLost,
    Failover,
    NodeShutDown,
    NodeReenabled,
    QueueStarved,
    AppsStuck,
    PreemptionStorm,
    LongReservation,
    SchedulerLoad,
    NodeLeftDisabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub rule: Rule,
    pub severity: Severity,
    pub subject: Subject,
    /// When its condition was first seen.
    pub since: Time,
    pub message: Text,
}

impl Keyed for Alert {
    type Key = (Severity, Rule, Subject);

    fn key(&self) -> Self::Key {
        (self.severity, self.rule, self.subject.clone())
    }
}
