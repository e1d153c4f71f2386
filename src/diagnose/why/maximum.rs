//! A queue's maximum.

use super::amount::Amount;
use super::case::Case;
use super::fixes::{NewValue, Raise};
use super::remedy::Obstacle;
use super::rivals::Pending;
use super::survey::Scheduling;
use super::{Verdict, holders};
use crate::model::cause::Cause;
use crate::model::queue::Limit;

/// The scheduler works a percentage out in 32-bit floats and rounds down, which can cost this much.
const ROUNDING: Amount = Amount { mb: 1.0, cores: 0.01 };

/// The level of the highest queue that would pass its maximum on holding `held` and one more task. A queue that may
/// have all that is above it is never the obstacle.
fn highest_capped(case: &Case, held: impl Fn(usize) -> Option<Amount>) -> Option<usize> {
    let is_capped = |level: usize| {
        let max = case.max_at(level)?;
        let above = if case.is_under(Scheduling::Capacity) { case.max_at(level + 1)? } else { case.whole() };
        let binding = max.each(above, |max, above| if max < above { max } else { f64::INFINITY });
        Some(case.survey.exceeds(held(level)? + case.waiter.need, binding))
    };
    (0..case.lineage.len()).rev().find(|level| !case.waiter.is_guest() && is_capped(*level) == Some(true))
}

pub(super) fn exceeded(case: &Case, ahead: &[Pending]) -> Option<usize> {
    highest_capped(case, |level| Some(case.used(case.lineage[level])? + ahead.get(level)?.total))
}

/// The maximum is doubled as often as it takes. Unlike the app's demand, that value stays the same from look to look.
pub(super) fn raise(case: &mut Case, level: usize) -> Option<()> {
    let queue = *case.lineage.get(level)?;
    let max = case.max_at(level)?;
    let above = if case.is_under(Scheduling::Capacity) { case.max_at(level + 1)? } else { case.whole() };
    let needed = case.used(queue)? + case.ahead_by_level().get(level)?.total + case.waiter.need;
    let doubled = |growth: f64| growth.log2().ceil().exp2().max(1.0);
    let (to, new_max) = match case.value(queue, Limit::Maximum) {
        Some(percent) if max.mb > 0.0 => {
            let growth = doubled(case.survey.ratio(needed + ROUNDING, max));
            let percent = (percent * growth).ceil().min(100.0);
            (NewValue::Number(percent), above * (percent / 100.0))
        }
        Some(_) => (NewValue::Number(100.0), above),
        None => {
            let size = max.each(needed, |max, needed| if max > 0.0 { max * doubled(needed / max) } else { needed });
            let size = Amount { cores: if case.survey.counts_cores { size.cores } else { max.cores.max(1.0) }, ..size };
            let size = size.min(above).resources();
            let form = queue.size_form.as_ref().map_or_else(|| "{mb} MiB, {vcores} cores".into(), ToString::to_string);
            let words = form.replace("{mb}", &size.memory_mb.to_string()).replace("{vcores}", &size.vcores.to_string());
            (NewValue::Size(words), Amount::of(&size))
        }
    };
    case.changes.maximums.insert(&queue.path, new_max);
    case.raise(Raise { queue, limit: Limit::Maximum, to });
    case.survey.exceeds(new_max, max).then_some(())
}

pub(super) fn larger_than_queue(case: &Case) -> Option<Verdict> {
    let level = highest_capped(case, |_| Some(Amount::default()))?;
    let queue = case.lineage[level];
    let max = case.max_at(level)?;
    if max.mb <= 0.0 && !queue.partition.is_default() {
        let detail = format!("It asks for partition {}, of which {} may use nothing.", queue.partition, queue.path);
        return Some(Verdict::new(Cause::Partition, detail));
    }
    let detail = format!("{} may hold {} at most, too little for {} alone.", queue.path, case.show(max), case.wanted());
    Some(Verdict::new(Cause::QueueMax, detail))
}

pub(super) fn queue_max(case: &Case) -> Option<Verdict> {
    let level = highest_capped(case, |level| case.used(case.lineage[level]))?;
    let queue = case.lineage[level];
    let detail = format!(
        "{} holds {} of its maximum of {}, and this needs room for {}. {}",
        queue.path,
        case.show(Amount::of(queue.used.as_ref()?)),
        case.show(case.max_at(level)?),
        case.wanted(),
        holders::largest(case, Obstacle::Maximum(level))
    );
    Some(Verdict::new(Cause::QueueMax, detail))
}
