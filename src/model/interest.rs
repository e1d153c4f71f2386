//! What a reader wants a source to keep fresh.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::app::AppId;
use super::log::LogRequest;
use super::task::TaskScope;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Interest {
    Cluster,
    Totals,
    Nodes,
    Queues,
    Apps,
    Preemptions,
    PreemptionTotals,
    Load,
    Events,
    /// Also list what recurs.
    DebugEvents,
    Tasks(TaskScope),
    /// What only a closer look at one app shows.
    Evidence(AppId),
    Log(LogRequest),
    /// The nodes that were taken out of service from this machine.
    Fences,
    Waits,
    Alerts,
    Deeds,
    /// The scheduler's own settings.
    Settings,
    /// With every task: follow them app by app at a limited rate, for a reader who stays long.
    Census,
}

pub type Interests = BTreeSet<Interest>;

impl Interest {
    /// What the console always shows.
    pub fn overview() -> Interests {
        use Interest::*;
        [Cluster, Totals, Nodes, Queues, Apps, Preemptions, PreemptionTotals, Load, Events, Fences, Waits, Alerts]
            .into()
    }

    /// Whether the reader works its table out by itself, so that no source publishes it.
    pub fn is_derived(&self) -> bool {
        matches!(self, Self::Waits | Self::Alerts | Self::Deeds)
    }

    /// Whether a source keeps a table for this interest alone. Two interests only widen the table of another.
    pub fn has_own_table(&self) -> bool {
        !self.is_derived() && !matches!(self, Self::DebugEvents | Self::Census)
    }

    /// Whether it is about one app, node or log. Such a table is dropped once nobody wants it.
    pub fn is_scoped(&self) -> bool {
        matches!(self, Self::Tasks(_) | Self::Evidence(_) | Self::Log(_))
    }

    /// The link is as good as the worst of these.
    pub const VITAL: [Interest; 4] = [Self::Totals, Self::Nodes, Self::Queues, Self::Apps];

    /// What waits are worked out from.
    pub const BEHIND_WAITS: [Interest; 4] = [Self::Cluster, Self::Nodes, Self::Queues, Self::Apps];
}
