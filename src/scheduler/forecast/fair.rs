//! Estimates the Fair Scheduler's preemption, which takes tasks for starved apps from any app above its own fair share.
//!
//! The thresholds and timeouts are in the allocation file, which the cluster does not show, and the scheduler's choice
//! of node cannot be predicted. The estimate therefore names no tasks. It says how much memory the starved apps need,
//! and which apps could lose it.

use std::collections::BTreeMap;

use super::{ForecastApp, Occupancy, PreemptedApp, size_of};
use crate::model::queue::{Queue, QueueKind};
use crate::model::resources::Partition;

/// The fraction of its fair share below which an app is starved, unless the allocation file says otherwise.
pub const DEFAULT_THRESHOLD: f64 = 0.5;

/// How much the starved apps may preempt, and from which apps.
#[derive(Debug, Default, PartialEq)]
pub struct Starvation {
    /// The memory that the starved apps lack, beyond what is free.
    pub owed_mb: i64,
    /// How far each app that can be preempted is above its share.
    pub excess_mb: BTreeMap<PreemptedApp, i64>,
}

/// Adds up the starvation of all leaves. An app is starved below `threshold` times its fair share, and a leaf below its
/// minimum share.
pub fn starvation(occupancy: &Occupancy, threshold: f64) -> Starvation {
    let mut found = Starvation::default();
    for leaf in occupancy.queues.iter().filter(|queue| queue.kind == QueueKind::Leaf) {
        let apps: Vec<_> = occupancy.apps.iter().filter(|entry| entry.app.queue == leaf.path).collect();
        let share_mb = size_of(leaf.share.as_ref().or(leaf.guaranteed.as_ref())).memory_mb / apps.len().max(1) as i64;
        let for_shares: i64 = apps.iter().map(|entry| shortfall_mb(entry, (share_mb as f64 * threshold) as i64)).sum();
        found.owed_mb += for_shares.max(short_of_minimum_mb(leaf, &apps));
        for entry in apps.into_iter().filter(|_| leaf.preemptable != Some(false)) {
            let excess_mb = entry.used().memory_mb - share_mb;
            // An app never gives up a task that would take it below its share.
            if entry.allocations.iter().any(|held| held.size.memory_mb <= excess_mb) {
                found.excess_mb.insert(entry.preempted_app(), excess_mb);
            }
        }
    }
    let free_mb =
        occupancy.queues.first().map_or(0, |root| (size_of(root.max.as_ref()) - size_of(root.used.as_ref())).memory_mb);
    found.owed_mb = (found.owed_mb - free_mb.max(0)).max(0);
    found
}

/// How far an app is below `goal_mb`. It is rounded down to whole tasks, because a shortfall that is smaller than one
/// task preempts nothing.
fn shortfall_mb(entry: &ForecastApp, goal_mb: i64) -> i64 {
    let short_mb = (goal_mb - entry.used().memory_mb).clamp(0, entry.pending(&Partition::default()).memory_mb);
    let sizes = entry.app.asks.iter().flatten().map(|ask| size_of(ask.size.as_ref()).memory_mb);
    sizes.filter(|mb| *mb > 0).min().map_or(0, |task_mb| short_mb / task_mb * task_mb)
}

/// How far a leaf is below its minimum share, up to what its apps ask for.
fn short_of_minimum_mb(leaf: &Queue, apps: &[&ForecastApp]) -> i64 {
    let pending_mb = apps.iter().map(|entry| entry.pending(&leaf.partition).memory_mb).sum();
    (size_of(leaf.minimum.as_ref()) - size_of(leaf.used.as_ref())).memory_mb.clamp(0, pending_mb)
}
