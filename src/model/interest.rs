//! Interests, with which a reader tells a source what data to keep fresh.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::app::AppId;
use super::failure::FailureScope;
use super::log::LogRequest;
use super::task::TaskScope;
use super::time::Time;

/// One part of a snapshot that a reader wants to be kept fresh. A source fetches only what some reader has an interest
/// in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Interest {
    Cluster,
    Totals,
    Nodes,
    Queues,
    Accounts,
    Apps,
    Preemptions,
    PreemptionTotals,
    Load,
    Events,
    /// Adds the routine, debug-level events to the table of events.
    DebugEvents,
    Tasks(TaskScope),
    /// The extra details about one app that take separate requests to fetch.
    Evidence(AppId),
    /// Why an app or a task failed, which a source may have to read from logs.
    Failure(FailureScope),
    /// Adds to an app's row what the app itself says that it is doing.
    Activity(AppId),
    /// The apps that ended at this time or later.
    AppHistory(Time),
    Log(LogRequest),
    /// The nodes that were taken out of service from this machine.
    #[serde(rename = "fences")]
    DisabledNodes,
    Waits,
    Alerts,
    /// The log of the actions that were taken from this machine.
    #[serde(rename = "deeds")]
    Actions,
    /// The scheduler's own settings.
    Settings,
    /// Modifies an interest in all tasks: the source fetches them app by app at a limited rate, which suits a
    /// long-running reader such as a recorder.
    #[serde(rename = "census")]
    TaskSweep,
}

/// Everything that a reader, or a group of readers, wants to be kept fresh.
pub type Interests = BTreeSet<Interest>;

impl Interest {
    /// The interests behind the data that the console always shows.
    pub fn overview() -> Interests {
        use Interest::*;
        [
            Cluster,
            Totals,
            Nodes,
            Queues,
            Apps,
            Preemptions,
            PreemptionTotals,
            Load,
            Events,
            DisabledNodes,
            Waits,
            Alerts,
        ]
        .into()
    }

    /// Whether the reader computes this table itself, so that no source publishes it.
    pub fn is_derived(&self) -> bool {
        matches!(self, Self::Waits | Self::Alerts | Self::Actions)
    }

    /// Whether a schedtop server keeps a table for this interest alone. Debug events and the task sweep only add rows to
    /// the table of another interest, and a server has no accounts.
    pub fn has_own_table(&self) -> bool {
        !self.is_derived() && !matches!(self, Self::DebugEvents | Self::TaskSweep | Self::Accounts)
    }

    /// Whether the interest is about one app, node, log or period. Such a table is dropped once no reader wants it.
    pub fn is_scoped(&self) -> bool {
        matches!(
            self,
            Self::Tasks(_)
                | Self::Evidence(_)
                | Self::Failure(_)
                | Self::Activity(_)
                | Self::AppHistory(_)
                | Self::Log(_)
        )
    }

    /// The interests that decide the health of the connection to a source, which is that of the least healthy of them.
    pub const VITAL: [Interest; 4] = [Self::Totals, Self::Nodes, Self::Queues, Self::Apps];

    /// The tables from which the causes of waits are computed.
    pub const WAIT_INPUTS: [Interest; 4] = [Self::Cluster, Self::Nodes, Self::Queues, Self::Apps];
}
