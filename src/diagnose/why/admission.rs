//! Obstacles to an app's start: the count of running apps, and the share allowed to masters.

use super::{Case, explanation, fixes, holders, memory_mb};
use crate::model::app::AppState;
use crate::model::cause::{Cause, Explanation};
use crate::model::queue::{Limit, Queue};
use crate::model::resources::Resources;
use crate::model::units::{self, memory};

pub(super) fn unadmitted(case: &Case) -> Option<Explanation> {
    let detail =
        "It has not reached the scheduler: the cluster is still storing it, or checking its credentials.".into();
    let fix = "if this lasts, read the log of the cluster's manager".into();
    explanation(Cause::Unknown, detail, fix).filter(|_| case.app.state == AppState::Submitted)
}

pub(super) fn launching(case: &Case) -> Option<Explanation> {
    let is_placed = case.app.running_tasks.map_or(case.app.held_by == Some(Cause::AmLaunching), |tasks| tasks > 0);
    let detail = "Its master has a place, and has not reported in yet. The scheduler is not what holds it.".into();
    let fix = "if this lasts, read the master's log: `schedtop logs TASK`".into();
    explanation(Cause::AmLaunching, detail, fix).filter(|_| case.is_unstarted() && is_placed)
}

pub(super) fn max_running_apps(case: &Case) -> Option<Explanation> {
    let own = case.queue().filter(|_| case.is_unstarted())?;
    // One scheduler says nothing of an app that it holds back, and leaves it out of its counts.
    let is_uncounted = case.app.diagnostics.is_none() && own.apps > own.running_apps;
    if case.app.held_by != Some(Cause::MaxRunningApps) && !is_uncounted {
        return None;
    }
    let is_full =
        |queue: &&Queue| queue.max_running_apps.zip(queue.running_apps).is_some_and(|(max, running)| running >= max);
    let Some(queue) = case.lineage().find(is_full) else {
        let user = &case.app.user;
        let running = case.snapshot.apps.iter().filter(|app| app.user == *user && app.running_tasks > Some(0)).count();
        let setting = fixes::name(own, Limit::RunningAppsPerUser).replace("{user}", &user.to_string());
        let detail = format!("{user} has {} running, and may run no more at once.", units::counted(running, "app"));
        let fix = format!("end one of them, or raise {setting} to {}", running + 1);
        return explanation(Cause::MaxRunningApps, detail, fix).filter(|_| running > 0 || !is_uncounted);
    };
    let detail = format!(
        "{} runs {} of the {} allowed at once. {}",
        queue.path,
        units::counted(queue.running_apps?, "app"),
        queue.max_running_apps?,
        holders::most_apps(case.snapshot, &queue.path)
    );
    let raise = fixes::raise(queue, Limit::RunningApps, |_| Some(queue.apps?.max(queue.running_apps? + 1) as f64));
    explanation(Cause::MaxRunningApps, detail, fixes::either("end one of them", raise))
}

pub(super) fn queue_masters(case: &Case) -> Option<Explanation> {
    let queue = case.queue().filter(|_| case.app.held_by == Some(Cause::QueueAmLimit))?;
    let (held, allowed) = (queue.masters_used.as_ref()?, queue.masters_limit.as_ref()?);
    let (used, limit, core_shortfall) = (held.memory_mb, allowed.memory_mb, case.core_shortfall(held, allowed));
    let show = |of: &Resources| if core_shortfall > 0.0 { of.to_string() } else { memory(of.memory_mb) };
    let detail = format!(
        "Masters in {} hold {} of the {} allowed, and this one needs {}. {}",
        queue.path,
        show(held),
        show(allowed),
        show(&case.need),
        holders::most_apps(case.snapshot, &queue.path)
    );
    let share = |old: f64| {
        // The limit is a share of something that is not reported, rounded up. The least that this can be
        // gives the safest value; failing that, it is what the queue could have at this moment.
        let least = ((limit - case.step_mb) as f64 / old).max(memory_mb(queue.guaranteed.as_ref())? as f64);
        let at_present = within_reach(case, queue).map(|mb| (mb as f64).min(limit as f64 / old));
        let for_user = user_allowance(case, queue).map_or(0.0, |(needed, base)| needed / base);
        let needed = used.saturating_add(case.need.memory_mb) as f64;
        let share_of = |base: f64| fixes::ceil_to((needed / base).max(for_user).max(old * core_shortfall), 100.0);
        [least].into_iter().chain(at_present).map(share_of).find(|share| *share <= 1.0)
    };
    let raise = fixes::raise(queue, Limit::MastersShare, share)
        .unwrap_or_else(|| format!("give the queue more, with {}", fixes::name(queue, Limit::Guarantee)));
    let action = if used > 0 { "end one of them" } else { "move it to a larger queue" };
    explanation(Cause::QueueAmLimit, detail, fixes::either(action, Some(raise)))
}

/// What the queue holds and what is free, up to its maximum. In a named partition only its guarantee counts.
fn within_reach(case: &Case, queue: &Queue) -> Option<i64> {
    let root = case.lineage().next_back().filter(|root| root.partition.is_default())?;
    let free = memory_mb(root.max.as_ref())? - memory_mb(root.used.as_ref())?;
    Some(memory_mb(queue.used.as_ref())?.saturating_add(free).min(memory_mb(queue.max.as_ref())?)).filter(|mb| *mb > 0)
}

/// What the user's masters would hold with this one, and what the masters' share is taken of for that user.
fn user_allowance(case: &Case, queue: &Queue) -> Option<(f64, f64)> {
    let needed = memory_mb(case.user()?.masters_used.as_ref())?.saturating_add(case.need.memory_mb);
    let factor = fixes::value(queue, Limit::UserFactor).filter(|factor| *factor > 0.0)?;
    let part = (fixes::value(queue, Limit::UserMinimum)? / 100.0).max(1.0 / queue.users.len() as f64).min(1.0);
    Some((needed as f64, memory_mb(queue.guaranteed.as_ref())? as f64 * part * factor))
}

pub(super) fn user_masters(case: &Case) -> Option<Explanation> {
    let (queue, user) = (case.queue().filter(|_| case.app.held_by == Some(Cause::UserAmLimit))?, case.user()?);
    let (held, allowed) = (user.masters_used.as_ref()?, user.masters_limit.as_ref()?);
    let detail = format!(
        "The masters of {} in {} hold {} of the {} allowed to one user, and this one needs {}.",
        user.name,
        queue.path,
        case.show(held),
        case.show(allowed),
        case.show(&case.need),
    );
    let factor = |old: f64| {
        let (needed, base) = user_allowance(case, queue)?;
        let shortfall = needed / (base * fixes::value(queue, Limit::MastersShare)?);
        Some(fixes::ceil_to(old * shortfall.max(case.core_shortfall(held, allowed)), 10.0))
    };
    let raise = fixes::raise(queue, Limit::UserFactor, factor);
    explanation(Cause::UserAmLimit, detail, fixes::either("end one of that user's apps", raise))
}
