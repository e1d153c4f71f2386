//! The rules and the fix for an app that is held by the maximum of its queue, or of a queue above it.

use super::cluster_index::Scheduling;
use super::demand_ahead::TaskDemand;
use super::fix_search::Obstacle;
use super::fix_text::{NewValue, Raise};
use super::resource_math::Quantity;
use super::wait_case::WaitCase;
use super::{Diagnosis, holders};
use crate::model::cause::Cause;
use crate::model::queue::Limit;

/// How much can be lost when the scheduler computes a percentage in 32-bit floats and rounds it down.
const ROUNDING: Quantity = Quantity { mb: 1.0, cores: 0.01 };

/// The level of the highest queue that would exceed its maximum if it held `held` and one more task. A queue whose
/// maximum is as large as its parent's is never the obstacle.
fn highest_capped(case: &WaitCase, held: impl Fn(usize) -> Option<Quantity>) -> Option<usize> {
    let is_capped = |level: usize| {
        let max = case.max_at(level)?;
        let above = if case.is_under(Scheduling::Capacity) { case.max_at(level + 1)? } else { case.partition_size() };
        let binding = max.zip_with(above, |max, above| if max < above { max } else { f64::INFINITY });
        Some(case.index.exceeds(held(level)? + case.waiting.need, binding))
    };
    (0..case.queue_chain.len()).rev().find(|level| !case.waiting.borrows_partition() && is_capped(*level) == Some(true))
}

/// The level of the highest queue that would be too full for the app's task, once the demand `ahead` has been served.
pub(super) fn exceeded(case: &WaitCase, ahead: &[TaskDemand]) -> Option<usize> {
    highest_capped(case, |level| Some(case.used(case.queue_chain[level])? + ahead.get(level)?.total))
}

/// Adds a raise of the maximum at `level` to the fix. Returns `None` if the maximum cannot grow.
///
/// The maximum is doubled as often as necessary. A value that followed the app's demand would change from one run to
/// the next.
pub(super) fn raise(case: &mut WaitCase, level: usize) -> Option<()> {
    let queue = *case.queue_chain.get(level)?;
    let max = case.max_at(level)?;
    let above = if case.is_under(Scheduling::Capacity) { case.max_at(level + 1)? } else { case.partition_size() };
    let needed = case.used(queue)? + case.demand_ahead_by_level().get(level)?.total + case.waiting.need;
    let doubled = |growth: f64| growth.log2().ceil().exp2().max(1.0);
    let (to, new_max) = match case.value(queue, Limit::Maximum) {
        Some(percent) if max.mb > 0.0 => {
            let growth = doubled(case.index.ratio(needed + ROUNDING, max));
            let percent = (percent * growth).ceil().min(100.0);
            (NewValue::Number(percent), above * (percent / 100.0))
        }
        Some(_) => (NewValue::Number(100.0), above),
        None => {
            let size = max.zip_with(needed, |max, needed| if max > 0.0 { max * doubled(needed / max) } else { needed });
            let size =
                Quantity { cores: if case.index.counts_cores { size.cores } else { max.cores.max(1.0) }, ..size };
            let size = size.min(above).resources();
            let form = queue.size_form.as_ref().map_or_else(|| "{mb} MiB, {vcores} cores".into(), ToString::to_string);
            let text = form.replace("{mb}", &size.memory_mb.to_string()).replace("{vcores}", &size.vcores.to_string());
            (NewValue::Size(text), Quantity::of(&size))
        }
    };
    case.changes.maximums.insert(&queue.path, new_max);
    case.raise(Raise { queue, limit: Limit::Maximum, to });
    case.index.exceeds(new_max, max).then_some(())
}

/// The rule for a task that would exceed a queue's maximum even if the queue were empty.
pub(super) fn larger_than_queue<'c>(case: &'c WaitCase) -> Option<Diagnosis<'c>> {
    let level = highest_capped(case, |_| Some(Quantity::default()))?;
    let queue = case.queue_chain[level];
    let max = case.max_at(level)?;
    if max.mb <= 0.0 && !queue.partition.is_default() {
        return Some(Diagnosis::new(Cause::Partition, || {
            format!("The app asks for partition {}, but {} has no capacity there.", queue.partition, queue.path)
        }));
    }
    Some(Diagnosis::new(Cause::QueueMax, move || {
        format!("{} may hold {} at most, which is not even enough for {}.", queue.path, case.show(max), case.wanted())
    }))
}

/// The rule for a queue that is too close to its maximum to take one more task.
pub(super) fn queue_max<'c>(case: &'c WaitCase) -> Option<Diagnosis<'c>> {
    let level = highest_capped(case, |level| case.used(case.queue_chain[level]))?;
    let queue = case.queue_chain[level];
    let used = Quantity::of(queue.used.as_ref()?);
    let max = case.max_at(level)?;
    Some(Diagnosis::new(Cause::QueueMax, move || {
        format!(
            "{} holds {} of its maximum of {}, and the app needs room for {}. {}",
            queue.path,
            case.show(used),
            case.show(max),
            case.wanted(),
            holders::largest(case, Obstacle::Maximum(level))
        )
    }))
}
