//! What a reader wants a source to keep fresh.

use std::collections::BTreeSet;

use super::task::TaskScope;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Interest {
    Cluster,
    Totals,
    Nodes,
    Queues,
    Apps,
    Preemptions,
    Load,
    Events,
    /// Also list what recurs.
    DebugEvents,
    Tasks(TaskScope),
}

pub type Interests = BTreeSet<Interest>;

impl Interest {
    /// What the console always shows.
    pub fn overview() -> Interests {
        use Interest::*;
        [Cluster, Totals, Nodes, Queues, Apps, Preemptions, Load, Events].into()
    }
}
