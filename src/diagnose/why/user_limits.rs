//! The rule and the fix for the Capacity Scheduler's limit on what one user may hold in a queue.

use super::fix_search::Obstacle;
use super::fix_text::{Raise, ceil_to};
use super::resource_math::Quantity;
use super::wait_case::WaitCase;
use super::{Diagnosis, holders};
use crate::model::cause::Cause;
use crate::model::queue::{Limit, Queue, QueueUser};
use crate::model::units;

/// Reported guarantees are rounded down, so the ratio of a maximum to a guarantee can seem too large by this much.
const FACTOR_NOISE: f64 = 0.02;

/// The limit that the user limit factor sets, which applies however idle the cluster is. `None` if there is no such
/// limit.
pub(super) fn ceiling(case: &WaitCase, queue: &Queue, user: Option<&QueueUser>) -> Option<Quantity> {
    let factor = case.value(queue, Limit::UserFactor).filter(|factor| *factor > 0.0)?;
    let computed = (case.guaranteed(queue)?.max(case.index.step) * factor).rounded_up(case.index.step) * weight(user);
    // Hadoop releases differ on a queue whose guarantee is smaller than one task, so a larger reported limit is
    // believed.
    Some(reported(user).map_or(computed, |reported| computed.max(reported)))
}

fn weight(user: Option<&QueueUser>) -> f64 {
    user.and_then(|user| user.weight).unwrap_or(1.0)
}

fn reported(user: Option<&QueueUser>) -> Option<Quantity> {
    Quantity::known(user?.limit.as_ref())
}

/// The user's share of the queue while other users ask for tasks too. `None` if one user may have the whole queue.
fn share(case: &WaitCase, queue: &Queue) -> Option<Quantity> {
    let percent = match case.value(queue, Limit::UserMinimum) {
        Some(percent) if percent < 100.0 => percent,
        Some(_) => return None,
        None => return reported(case.user()),
    };
    let least = case.guaranteed(queue)?.max(case.used(queue)?) * (percent / 100.0);
    let is_unchanged = case.changes.killed.is_empty() && case.changes.raises.is_empty() && !case.has_more_nodes();
    if let Some(reported) = reported(case.user()).filter(|_| is_unchanged) {
        return Some(reported);
    }
    let asks = |user: &&QueueUser| {
        let apps = case.index.apps_in(&queue.path).iter();
        apps.filter(|other| other.app.user == user.name).any(|other| other.count > 0.0 && !case.is_killed(other.app))
    };
    let active_users: Vec<_> = queue.users.iter().filter(asks).collect();
    let held = |user: &&QueueUser| {
        Some(case.remaining(user.used.as_ref()?, |app| app.queue == queue.path && app.user == user.name))
    };
    let even = (active_users.iter().filter_map(held).sum::<Quantity>() + case.index.step)
        * (1.0 / active_users.len().max(1) as f64);
    Some(even.max(least).rounded_up(case.index.step) * weight(case.user()))
}

/// What the waiting app's user holds in the queue. `None` if no user limit applies.
fn held(case: &WaitCase) -> Option<Quantity> {
    let used = case.user().filter(|_| !case.waiting.borrows_partition())?.used.as_ref()?;
    Some(case.remaining(used, |app| app.queue == case.app.queue && app.user == case.app.user))
}

/// What the user will hold once their earlier apps have been served.
fn held_after_earlier_apps(case: &WaitCase) -> Option<Quantity> {
    Some(held(case)? + case.demand_ahead_in_queue(|rival| rival.app.user == case.app.user).total)
}

/// Returns `limit` if `held` exceeds it. The scheduler serves a user up to the limit, and one task beyond it.
fn exceeded_limit(case: &WaitCase, held: Quantity, limit: Option<Quantity>) -> Option<Quantity> {
    limit.filter(|limit| case.index.exceeds(held, *limit))
}

/// Whether a user limit would still hold the app after the changes of the fix.
pub(super) fn is_in_the_way(case: &WaitCase) -> bool {
    case.queue().zip(held_after_earlier_apps(case)).is_some_and(|(queue, held)| {
        exceeded_limit(case, held, ceiling(case, queue, case.user()))
            .or_else(|| exceeded_limit(case, held, share(case, queue)))
            .is_some()
    })
}

/// Adds to the fix a change of settings that lifts the user limit. Returns `None` if no such change is known.
///
/// The new factor lets one user reach the queue's maximum. That value follows from the settings alone, so the advice
/// does not change from one run to the next.
pub(super) fn raise(case: &mut WaitCase) -> Option<()> {
    let queue = case.queue()?;
    let held = held_after_earlier_apps(case)?;
    if exceeded_limit(case, held, ceiling(case, queue, case.user())).is_none() {
        case.value(queue, Limit::UserMinimum).filter(|percent| *percent < 100.0)?;
        case.raise(Raise::to_number(queue, Limit::UserMinimum, 100.0));
        return Some(());
    }
    let base = case.guaranteed(queue)?.max(case.index.step) * weight(case.user());
    let to_maximum = case.max_at(0).map_or(0.0, |max| case.index.ratio(max, base) - FACTOR_NOISE);
    let factor = ceil_to(to_maximum.max(case.index.ratio(held, base)), 10.0);
    case.value(queue, Limit::UserFactor).filter(|old| factor > *old)?;
    case.raise(Raise::to_number(queue, Limit::UserFactor, factor));
    Some(())
}

/// The rule for an app whose user has reached a user limit.
pub(super) fn user_limit<'c>(case: &'c WaitCase) -> Option<Diagnosis<'c>> {
    let queue = case.queue()?;
    let held = held(case)?;
    let (limit, reason) = match exceeded_limit(case, held, ceiling(case, queue, case.user())) {
        Some(ceiling) => {
            let factor = units::decimal(case.value(queue, Limit::UserFactor)?);
            (ceiling, format!("{factor} times the queue's guarantee, however idle the cluster is"))
        }
        None => (
            exceeded_limit(case, held, share(case, queue))?,
            format!("the queue is shared among {}", units::counted(queue.users.len(), "user")),
        ),
    };
    let is_memory = held.mb > limit.mb;
    let show = move |amount: Quantity| {
        if is_memory { units::memory(amount.mb as i64) } else { units::counted(amount.cores as i64, "core") }
    };
    Some(Diagnosis::new(Cause::UserLimit, move || {
        format!(
            "User {} holds {} in {}, where the limit for one user is {}: {reason}. {}",
            case.app.user,
            show(held),
            queue.path,
            show(limit),
            holders::largest(case, Obstacle::UserLimit)
        )
    }))
}
