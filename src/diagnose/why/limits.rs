//! Obstacles in a queue's maximum and in its limit for each user.

use super::{Case, explanation, fixes, holders};
use crate::model::cause::{Cause, Explanation};
use crate::model::queue::{Limit, Queue};
use crate::model::resources::Resources;
use crate::model::units::{self, memory};

/// The highest queue that would pass its maximum on holding `held` and one more task. A queue
/// that may have the whole partition is never the obstacle.
fn capped<'a>(
    case: &'a Case,
    held: impl Fn(&Queue) -> Option<Resources>,
) -> Option<(&'a Queue, &'a Resources, Resources)> {
    let mut from_the_root = case.lineage().rev();
    let whole = from_the_root.next()?.max.as_ref()?;
    from_the_root.find_map(|queue| {
        let (max, mut after) = (queue.max.as_ref()?, held(queue)?);
        after += &case.need;
        let by_memory = after.memory_mb > max.memory_mb && max.memory_mb < whole.memory_mb;
        let by_cores = case.need.vcores > 0 && after.vcores > max.vcores && max.vcores < whole.vcores;
        (by_memory || by_cores).then_some((queue, max, after))
    })
}

fn raise_maximum(case: &Case, queue: &Queue, max: &Resources, after: &Resources) -> String {
    let more = (case.ask.count - 1).max(0);
    let grown = |now: i64, each: i64| now.saturating_add(each.saturating_mul(more));
    let all = Resources::new(
        grown(after.memory_mb, case.need.memory_mb),
        grown(after.vcores.max(1), case.need.vcores.max(1)),
    );
    let cores = units::ratio(all.vcores, max.vcores).filter(|_| case.need.vcores > 0).unwrap_or(0.0);
    let factor = units::ratio(all.memory_mb, max.memory_mb).map(|memory| memory.max(cores));
    let value = |old: f64| Some((old * factor?).ceil().min(100.0));
    fixes::raise(queue, Limit::Maximum, value).unwrap_or_else(|| {
        let (mb, vcores) =
            (fixes::round_up(all.memory_mb.max(max.memory_mb) as f64, case.step_mb), all.vcores.max(max.vcores));
        let form = queue.size_form.as_ref().map_or("{mb} MiB and {vcores} cores", |form| form.raw());
        let size = form.replace("{mb}", &mb.to_string()).replace("{vcores}", &vcores.to_string());
        format!("raise {} to {size}", fixes::name(queue, Limit::Maximum))
    })
}

pub(super) fn larger_than_queue(case: &Case) -> Option<Explanation> {
    let (queue, max, _) = capped(case, |_| Some(Resources::default()))?;
    let detail = format!("{} may hold {} at most, too little for {} alone.", queue.path, case.show(max), case.wanted());
    let mut after = queue.used.clone().unwrap_or_default();
    after += &case.need;
    explanation(
        Cause::QueueMax,
        detail,
        format!("move it to a larger queue, or {}", raise_maximum(case, queue, max, &after)),
    )
}

pub(super) fn queue_max(case: &Case) -> Option<Explanation> {
    let (queue, max, after) = capped(case, |queue| Some(case.without_own_reservations(queue.used.as_ref()?)))?;
    let detail = format!(
        "{} holds {} of its maximum of {}, and this needs room for {}. {}",
        queue.path,
        case.show(queue.used.as_ref()?),
        case.show(max),
        case.wanted(),
        holders::largest(case.snapshot, |app| queue.path.contains(&app.queue))
    );
    explanation(
        Cause::QueueMax,
        detail,
        format!("end or move some of that work, or {}", raise_maximum(case, queue, max, &after)),
    )
}

pub(super) fn user_limit(case: &Case) -> Option<Explanation> {
    let by_memory = user_limit_of(case, |of| of.memory_mb, case.step_mb, memory);
    by_memory.or_else(|| user_limit_of(case, |of| of.vcores, 1, |cores| units::counted(cores, "core")))
}

fn user_limit_of(
    case: &Case,
    amount: fn(&Resources) -> i64,
    step: i64,
    show: fn(i64) -> String,
) -> Option<Explanation> {
    let (queue, user) = (case.queue().filter(|_| amount(&case.need) > 0)?, case.user()?);
    let guaranteed = queue.guaranteed.as_ref().map(amount).filter(|guaranteed| *guaranteed > 0)?;
    let factor = fixes::value(queue, Limit::UserFactor).filter(|factor| *factor > 0.0);
    let ceiling = factor.map(|factor| fixes::round_up(guaranteed as f64 * factor, step));
    let used = amount(&case.without_own_reservations(user.used.as_ref()?));
    // The scheduler serves a user up to the limit and one task beyond it.
    let limit = user.limit.as_ref().map(amount).or(ceiling).filter(|limit| used > *limit)?;
    let opening =
        format!("{} holds {} in {}, where one user is served up to {}", user.name, show(used), queue.path, show(limit));
    let largest = holders::largest(case.snapshot, |app| app.queue == queue.path && app.user == user.name);
    let (reason, fix) = if ceiling.is_some_and(|ceiling| limit >= ceiling) {
        let goal = used
            .saturating_add(amount(&case.need).saturating_mul(case.ask.count))
            .min(queue.max.as_ref().map_or(i64::MAX, amount));
        let reason = format!("{} times its guarantee, however idle the cluster is", units::decimal(factor?));
        (
            reason,
            fixes::raise(queue, Limit::UserFactor, |_| Some(fixes::ceil_to(goal as f64 / guaranteed as f64, 10.0))),
        )
    } else {
        let reason = format!("a share among its {}", units::counted(queue.users.len(), "user"));
        (reason, fixes::raise(queue, Limit::UserMinimum, |_| Some(100.0)))
    };
    explanation(
        Cause::UserLimit,
        format!("{opening}: {reason}. {largest}"),
        fixes::either("end some of that user's work", fix),
    )
}
