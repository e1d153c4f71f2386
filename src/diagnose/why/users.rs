//! Capacity's limit on what one user holds in a queue.

use super::amount::Amount;
use super::case::Case;
use super::fixes::{Raise, ceil_to};
use super::remedy::Obstacle;
use super::{Verdict, holders};
use crate::model::cause::Cause;
use crate::model::queue::{Limit, Queue, QueueUser};
use crate::model::units;

/// A guarantee is rounded down, so a maximum seems this many more times as large as it is.
const FACTOR_NOISE: f64 = 0.02;

/// What the user is served up to however idle the cluster is. `None` if that has no limit.
pub(super) fn ceiling(case: &Case, queue: &Queue, user: Option<&QueueUser>) -> Option<Amount> {
    let factor = case.value(queue, Limit::UserFactor).filter(|factor| *factor > 0.0)?;
    let worked_out =
        (case.guaranteed(queue)?.max(case.survey.step) * factor).rounded_up(case.survey.step) * weight(user);
    // Releases differ over a queue whose guarantee is smaller than a task.
    Some(reported(user).map_or(worked_out, |reported| worked_out.max(reported)))
}

fn weight(user: Option<&QueueUser>) -> f64 {
    user.and_then(|user| user.weight).unwrap_or(1.0)
}

fn reported(user: Option<&QueueUser>) -> Option<Amount> {
    Amount::known(user?.limit.as_ref())
}

/// The user's part while others ask too. `None` if one user may have all of the queue.
fn share(case: &Case, queue: &Queue) -> Option<Amount> {
    let percent = match case.value(queue, Limit::UserMinimum) {
        Some(percent) if percent < 100.0 => percent,
        Some(_) => return None,
        None => return reported(case.user()),
    };
    let asks = |user: &&QueueUser| {
        let contenders = case.survey.contenders_in(&queue.path).iter();
        contenders.filter(|each| each.app.user == user.name).any(|each| each.count > 0.0 && !case.is_killed(each.app))
    };
    let askers: Vec<_> = queue.users.iter().filter(asks).collect();
    let held = |user: &&QueueUser| {
        Some(case.remaining(user.used.as_ref()?, |app| app.queue == queue.path && app.user == user.name))
    };
    let even = (askers.iter().filter_map(held).sum::<Amount>() + case.survey.step) * (1.0 / askers.len().max(1) as f64);
    let least = case.guaranteed(queue)?.max(case.used(queue)?) * (percent / 100.0);
    let worked_out = even.max(least).rounded_up(case.survey.step) * weight(case.user());
    let is_unchanged = case.changes.killed.is_empty() && case.changes.raises.is_empty() && !case.has_more_nodes();
    Some(reported(case.user()).filter(|_| is_unchanged).unwrap_or(worked_out))
}

fn held(case: &Case) -> Option<Amount> {
    let used = case.user().filter(|_| !case.waiter.is_guest())?.used.as_ref()?;
    Some(case.remaining(used, |app| app.queue == case.app.queue && app.user == case.app.user))
}

/// Once the user's earlier apps have been served.
fn held_in_turn(case: &Case) -> Option<Amount> {
    Some(held(case)? + case.ahead_in_queue(|rival| rival.app.user == case.app.user).total)
}

/// The scheduler serves a user up to the limit, and one task beyond it.
fn passed(case: &Case, held: Amount, limit: Option<Amount>) -> Option<Amount> {
    limit.filter(|limit| case.survey.exceeds(held, *limit))
}

pub(super) fn is_in_the_way(case: &Case) -> bool {
    case.queue().zip(held_in_turn(case)).is_some_and(|(queue, held)| {
        passed(case, held, ceiling(case, queue, case.user()))
            .or_else(|| passed(case, held, share(case, queue)))
            .is_some()
    })
}

/// The factor lets one user reach the queue's maximum. That follows from the settings alone, so the advice is steady.
pub(super) fn raise(case: &mut Case) -> Option<()> {
    let queue = case.queue()?;
    let held = held_in_turn(case)?;
    if passed(case, held, ceiling(case, queue, case.user())).is_none() {
        case.value(queue, Limit::UserMinimum).filter(|percent| *percent < 100.0)?;
        case.raise(Raise::to_number(queue, Limit::UserMinimum, 100.0));
        return Some(());
    }
    let base = case.guaranteed(queue)?.max(case.survey.step) * weight(case.user());
    let to_maximum = case.max_at(0).map_or(0.0, |max| case.survey.ratio(max, base) - FACTOR_NOISE);
    let factor = ceil_to(to_maximum.max(case.survey.ratio(held, base)), 10.0);
    case.value(queue, Limit::UserFactor).filter(|old| factor > *old)?;
    case.raise(Raise::to_number(queue, Limit::UserFactor, factor));
    Some(())
}

pub(super) fn user_limit(case: &Case) -> Option<Verdict> {
    let queue = case.queue()?;
    let held = held(case)?;
    let (limit, reason) = match passed(case, held, ceiling(case, queue, case.user())) {
        Some(ceiling) => {
            let factor = units::decimal(case.value(queue, Limit::UserFactor)?);
            (ceiling, format!("{factor} times its guarantee, however idle the cluster is"))
        }
        None => (
            passed(case, held, share(case, queue))?,
            format!("a share among its {}", units::counted(queue.users.len(), "user")),
        ),
    };
    let is_memory = held.mb > limit.mb;
    let show =
        |of: Amount| if is_memory { units::memory(of.mb as i64) } else { units::counted(of.cores as i64, "core") };
    let detail = format!(
        "{} holds {} in {}, where one user is served up to {}: {reason}. {}",
        case.app.user,
        show(held),
        queue.path,
        show(limit),
        holders::largest(case, Obstacle::UserLimit)
    );
    Some(Verdict::new(Cause::UserLimit, detail))
}
