//! Fair's preemption, which serves starved apps from any app above its own fair share.
//!
//! Its thresholds and timeouts are in a file that the cluster does not show, and its choice of
//! node is not fixed. So this tells how much is owed, and who can be made to pay.

use std::collections::BTreeMap;

use super::{Holder, Loser, Occupancy, size_of};
use crate::model::queue::{Queue, QueueKind};
use crate::model::resources::Partition;

/// The part of its fair share below which an app is starved, unless the allocation file says otherwise.
pub const DEFAULT_THRESHOLD: f64 = 0.5;

/// What starved apps can claim, and from whom.
#[derive(Debug, Default, PartialEq)]
pub struct Starvation {
    /// What they are short of, beyond the room that is free.
    pub owed_mb: i64,
    /// How far each app that can be preempted is above its share.
    pub excess_mb: BTreeMap<Loser, i64>,
}

pub fn starvation(occupancy: &Occupancy, threshold: f64) -> Starvation {
    let mut found = Starvation::default();
    for leaf in occupancy.queues.iter().filter(|queue| queue.kind == QueueKind::Leaf) {
        let holders: Vec<_> = occupancy.holders.iter().filter(|holder| holder.app.queue == leaf.path).collect();
        let share_mb =
            size_of(leaf.share.as_ref().or(leaf.guaranteed.as_ref())).memory_mb / holders.len().max(1) as i64;
        let for_shares: i64 =
            holders.iter().map(|holder| shortfall_mb(holder, (share_mb as f64 * threshold) as i64)).sum();
        found.owed_mb += for_shares.max(short_of_minimum_mb(leaf, &holders));
        for holder in holders.into_iter().filter(|_| leaf.preemptable != Some(false)) {
            let excess_mb = holder.used().memory_mb - share_mb;
            // An app never gives up a task that would take it below its share.
            if holder.allocations.iter().any(|held| held.size.memory_mb <= excess_mb) {
                found.excess_mb.insert(holder.loser(), excess_mb);
            }
        }
    }
    let free_mb =
        occupancy.queues.first().map_or(0, |root| (size_of(root.max.as_ref()) - size_of(root.used.as_ref())).memory_mb);
    found.owed_mb = (found.owed_mb - free_mb.max(0)).max(0);
    found
}

/// In whole tasks, since a shortfall that is smaller than one preempts nothing.
fn shortfall_mb(holder: &Holder, goal_mb: i64) -> i64 {
    let short_mb = (goal_mb - holder.used().memory_mb).clamp(0, holder.pending(&Partition::default()).memory_mb);
    let sizes = holder.app.asks.iter().flatten().map(|ask| size_of(ask.size.as_ref()).memory_mb);
    sizes.filter(|mb| *mb > 0).min().map_or(0, |task_mb| short_mb / task_mb * task_mb)
}

fn short_of_minimum_mb(leaf: &Queue, holders: &[&Holder]) -> i64 {
    let pending_mb = holders.iter().map(|holder| holder.pending(&leaf.partition).memory_mb).sum();
    (size_of(leaf.minimum.as_ref()) - size_of(leaf.used.as_ref())).memory_mb.clamp(0, pending_mb)
}
