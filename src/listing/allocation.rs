//! Computes how much of the cluster's leading resource is allocated, and how much is reserved.

use crate::model::queue::Queue;
use crate::model::snapshot::Snapshot;

/// The cluster's allocated, reserved and total amount. An allocation says nothing about what a task really uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClusterAllocation {
    pub allocated: i64,
    /// The memory that is held back on nodes for tasks that do not fit there yet.
    pub reserved: i64,
    pub size: i64,
}

impl ClusterAllocation {
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let totals = snapshot.totals.get()?;
        let total = snapshot.leading().amount(totals.used.as_ref()?);
        let reserved = reserved_mb(snapshot);
        // Some schedulers include reservations in their total and some do not. A node's own figure never includes them.
        let allocated = if reserved > 0 { snapshot.nodes.summary().allocated_mb.unwrap_or(total) } else { total };
        Some(Self { allocated, reserved, size: snapshot.leading().amount(totals.size.as_ref()?) })
    }

    /// The same figures from the root queue of each partition, so that they agree with the list of queues. Until the
    /// queues have been read, and where they have no guarantees, they come from the cluster's totals.
    pub fn of_root_queues(snapshot: &Snapshot) -> Option<Self> {
        let roots: Vec<_> = snapshot.queues.iter().filter(|queue| queue.path.depth() == 0).collect();
        let sum = |figure: &dyn Fn(&Queue) -> Option<i64>| {
            roots
                .iter()
                .try_fold(0, |sum: i64, root| Some(sum.saturating_add(figure(root)?)))
                .filter(|_| !roots.is_empty())
        };
        let allocated = sum(&|root| held(snapshot, root));
        let size = sum(&|root| Some(root.guaranteed.as_ref()?.memory_mb));
        let from_roots = allocated.zip(size).filter(|_| snapshot.queues.status.problem().is_none());
        from_roots
            .map(|(allocated, size)| Self { allocated, reserved: reserved_mb(snapshot), size })
            .or_else(|| Self::of(snapshot))
    }
}

/// The amount that is allocated to the tasks of `queue`. The Capacity Scheduler's own figure includes reservations.
pub fn held(snapshot: &Snapshot, queue: &Queue) -> Option<i64> {
    let policy = snapshot.cluster.get().and_then(|cluster| cluster.policy.as_ref());
    let included = queue.reserved.as_ref().filter(|_| policy.is_some_and(|policy| policy.raw() == "capacity"));
    Some(
        snapshot
            .leading()
            .amount(queue.used.as_ref()?)
            .saturating_sub(included.map_or(0, |reserved| reserved.memory_mb))
            .max(0),
    )
}

/// The reserved memory, summed over the root queue of each partition, or over the apps if the queues do not report it.
fn reserved_mb(snapshot: &Snapshot) -> i64 {
    let roots = snapshot.queues.iter().filter(|queue| queue.path.depth() == 0);
    let by_queues = roots.filter_map(|root| Some(root.reserved.as_ref()?.memory_mb)).reduce(i64::saturating_add);
    let apps = snapshot.apps.summary().reserving.iter();
    by_queues
        .unwrap_or_else(|| apps.filter_map(|app| Some(app.reserved.as_ref()?.memory_mb)).fold(0, i64::saturating_add))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::cluster::Totals;
    use crate::model::node::Node;
    use crate::model::resources::Resources;
    use crate::model::snapshot::Delta;
    use crate::model::table::{Change, Reading, Status};

    #[test]
    fn reservations_are_separated_whether_or_not_the_total_counts_them() {
        let mb = |memory_mb| Some(Resources { memory_mb, ..Resources::default() });
        for total in [16, 18] {
            let mut snapshot = Snapshot::default();
            let totals = Totals { used: mb(total), size: mb(18), ..Totals::default() };
            let root = Queue { path: "root".into(), reserved: mb(2), ..Queue::default() };
            snapshot.apply(Delta::Totals(Reading::new(totals, Status::Loading)));
            snapshot.apply(Delta::Queues(Change::upsert([root], Status::Loading)));
            snapshot.apply(Delta::Nodes(Change::upsert([Node { used: mb(16), ..Node::default() }], Status::Loading)));
            assert_eq!(
                ClusterAllocation::of(&snapshot),
                Some(ClusterAllocation { allocated: 16, reserved: 2, size: 18 })
            );
        }
    }
}
