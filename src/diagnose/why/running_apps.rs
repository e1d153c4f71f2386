//! The limits on how many apps may run at once.

use std::collections::HashSet;

use super::case::Case;
use super::contender::{Admission, Contender};
use super::fixes::{self, Raise};
use super::survey::Scheduling;
use super::{Verdict, holders};
use crate::model::cause::Cause;
use crate::model::queue::{Limit, Queue};
use crate::model::units;

/// Whose apps a limit counts.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Queue(&'a Queue),
    /// The waiting app's user, in all queues.
    User,
}

impl Scope<'_> {
    pub fn includes(self, case: &Case, other: &Contender) -> bool {
        match self {
            Self::Queue(queue) => queue.path.contains(&other.app.queue),
            Self::User => other.app.user == case.app.user,
        }
    }
}

fn within<'a>(case: &Case<'a>, scope: Scope) -> impl Iterator<Item = &'a Contender<'a>> {
    case.survey.all_contenders().filter(move |other| scope.includes(case, other))
}

/// The apps that count towards the limit now.
fn runnable(case: &Case, scope: Scope) -> i64 {
    let seen = within(case, scope).filter(|other| other.admission != Admission::NotRunnable).count() as i64;
    match scope {
        // The list of apps may leave out other people's.
        Scope::Queue(queue) if case.is_under(Scheduling::Capacity) => queue.running_apps.unwrap_or(0).max(seen),
        _ => seen,
    }
}

/// Those that count when the app's turn comes: older ones that wait are let in first.
fn runnable_in_turn(case: &Case, scope: Scope) -> i64 {
    let change = |other: &Contender| match (other.admission, case.is_killed(other.app)) {
        (Admission::NotRunnable, false) => i64::from(other.app.submitted < case.app.submitted),
        (Admission::NotRunnable, true) | (_, false) => 0,
        (_, true) => -1,
    };
    runnable(case, scope) + within(case, scope).map(change).sum::<i64>()
}

/// The queues that are known to run as many apps as they may.
fn full_queues<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Queue> {
    let is_full = |queue: &&Queue| queue.max_running_apps.is_some_and(|max| runnable(case, Scope::Queue(queue)) >= max);
    case.lineage.iter().copied().filter(is_full)
}

/// The limit that holds the app although its value is not reported. It must then be what runs now.
fn unreported<'a>(case: &Case<'a>) -> Option<Scope<'a>> {
    if case.app.running_limit == Some(Limit::RunningAppsPerUser) && runnable(case, Scope::User) > 0 {
        return Some(Scope::User);
    }
    if full_queues(case).next().is_some() {
        return None;
    }
    let possible = possible_scopes(case);
    // An app is held there whose user runs nothing. So the limit is not a user's.
    let runnable = case.survey.all_contenders().filter(|other| other.admission != Admission::NotRunnable);
    let running_users: HashSet<_> = runnable.map(|other| &other.app.user).collect();
    let is_proven = |scope: &&Scope| within(case, **scope).any(|other| !running_users.contains(&other.app.user));
    possible.iter().find(is_proven).or(possible.first()).copied()
}

/// The unreported limits that could be the one, likeliest first.
fn possible_scopes<'a>(case: &Case<'a>) -> Vec<Scope<'a>> {
    let unreported = case
        .lineage
        .iter()
        .filter(|queue| queue.settings.get(&Limit::RunningApps).is_some_and(|limit| limit.value.is_none()));
    let (own, above): (Vec<&Queue>, Vec<&Queue>) = unreported.partition(|queue| queue.path == case.app.queue);
    let scopes = own.into_iter().map(Scope::Queue).chain([Scope::User]).chain(above.into_iter().map(Scope::Queue));
    // A limit that has let a younger app in is not what holds this one.
    let has_let_in = |scope: Scope| {
        within(case, scope)
            .any(|other| other.admission != Admission::NotRunnable && other.app.submitted > case.app.submitted)
    };
    let mut scopes: Vec<_> = scopes.filter(|scope| runnable(case, *scope) > 0).collect();
    scopes.sort_by_key(|scope| has_let_in(*scope));
    scopes
}

fn setting_of<'a>(case: &Case<'a>, scope: Scope<'a>) -> Option<(&'a Queue, Limit)> {
    match scope {
        Scope::Queue(queue) => Some((queue, Limit::RunningApps)),
        Scope::User => Some((case.queue()?, Limit::RunningAppsPerUser)),
    }
}

/// A limit that would still hold the app.
pub(super) fn reached<'a>(case: &Case<'a>) -> Option<Scope<'a>> {
    if case.waiter.admission != Admission::NotRunnable {
        return None;
    }
    let reported = case.lineage.iter().filter_map(|queue| Some((Scope::Queue(queue), queue.max_running_apps?)));
    let mut limits = reported.chain(unreported(case).map(|scope| (scope, runnable(case, scope))));
    let is_reached = |(scope, limit): &(Scope<'a>, i64)| {
        let is_raised = setting_of(case, *scope).is_some_and(|(queue, limit)| case.raised(queue, limit).is_some());
        !is_raised && runnable_in_turn(case, *scope) >= *limit
    };
    limits.find(is_reached).map(|(scope, _)| scope)
}

pub(super) fn raise<'a>(case: &mut Case<'a>, scope: Scope<'a>) -> Option<()> {
    let (queue, limit) = setting_of(case, scope)?;
    case.raise(Raise::to_number(queue, limit, (runnable_in_turn(case, scope) + 1) as f64));
    Some(())
}

pub(super) fn max_running_apps(case: &Case) -> Option<Verdict> {
    if case.waiter.admission != Admission::NotRunnable {
        return None;
    }
    let scope = full_queues(case).next().map(Scope::Queue).or_else(|| unreported(case))?;
    let running = units::counted(runnable(case, scope), "app");
    let mut detail = match scope {
        Scope::Queue(queue) => {
            let allowed =
                queue.max_running_apps.map_or(", and may run no more".into(), |max| format!(" of the {max} allowed"));
            format!("{} runs {running}{allowed} at once. {}", queue.path, holders::most_apps(case, &queue.path))
        }
        Scope::User => format!("{} has {running} running, and may run no more at once.", case.app.user),
    };
    let possible = possible_scopes(case).into_iter().filter_map(|scope| setting_of(case, scope));
    let keys: Vec<_> = possible.map(|(queue, limit)| fixes::name(case, queue, limit)).collect();
    if keys.len() > 1 && full_queues(case).next().is_none() && case.app.running_limit.is_none() {
        detail = format!(
            "{} This release does not report the limit, so that is an inference: look which is set of {}.",
            detail.trim_end(),
            keys.join(", ")
        );
    }
    Some(Verdict::new(Cause::MaxRunningApps, detail))
}
