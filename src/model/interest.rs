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

    /// The link is as good as the worst of these.
    pub const VITAL: [Interest; 4] = [Self::Totals, Self::Nodes, Self::Queues, Self::Apps];

    /// What waits are worked out from.
    pub const BEHIND_WAITS: [Interest; 4] = [Self::Cluster, Self::Nodes, Self::Queues, Self::Apps];
}
