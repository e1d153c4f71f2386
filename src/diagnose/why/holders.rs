//! Who holds what an app is waiting for. A job within its queue's guarantee has a right to its room, and is not named.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::amount::Amount;
use super::case::Case;
use super::contender::{Admission, Contender};
use super::masters::{self, Whose};
use super::remedy::Obstacle;
use super::survey::Scheduling;
use crate::model::app::App;
use crate::model::queue::{Queue, QueuePath};
use crate::model::units;

/// A guarantee is rounded down, so a queue that holds just that can seem to hold this much of it.
const WITHIN_GUARANTEE: f64 = 1.005;

/// The apps whose end would lessen `obstacle`, the likeliest to be spared last.
pub(super) fn of<'a>(case: &Case<'a>, obstacle: Obstacle) -> Vec<&'a Contender<'a>> {
    let others = |queue| {
        case.survey.contenders_under(queue).filter(|other| !case.is_waiter(other) && !case.is_killed(other.app))
    };
    match obstacle {
        Obstacle::Room => borrowers(case, None),
        Obstacle::Maximum(level) => borrowers(case, case.lineage.get(level).copied()),
        Obstacle::UserLimit => largest_first(
            case,
            others(&case.app.queue).filter(|other| other.app.user == case.app.user),
            case.charge(case.waiter).mb,
        ),
        Obstacle::Masters => {
            let is_users = masters::is_exceeded(case, Whose::User) && case.is_under(Scheduling::Capacity);
            let counted = others(&case.app.queue).filter(|other| masters::is_counted(case, other));
            cheapest_first(case, counted.filter(|other| !is_users || other.app.user == case.app.user))
        }
        Obstacle::RunningApps(scope) => {
            let counted = case.survey.all_contenders().filter(|other| other.admission != Admission::NotRunnable);
            cheapest_first(case, counted.filter(|other| scope.includes(case, other) && !case.is_killed(other.app)))
        }
    }
}

/// Idle apps, then the same user's, then those with the least work to lose.
fn cheapest_first<'a>(case: &Case, apps: impl Iterator<Item = &'a Contender<'a>>) -> Vec<&'a Contender<'a>> {
    let mut apps: Vec<_> = apps.collect();
    apps.sort_by_key(|other| (!other.is_idle(), other.app.user != case.app.user, Reverse(other.app.submitted)));
    apps
}

/// Those that hold at least `least_mb`, or sit idle.
fn largest_first<'a>(
    case: &Case<'a>,
    apps: impl Iterator<Item = &'a Contender<'a>>,
    least_mb: f64,
) -> Vec<&'a Contender<'a>> {
    let whole = case.whole();
    let holdings = apps.map(|other| (case.charge(other), other));
    let mut holdings: Vec<_> =
        holdings.filter(|(held, other)| held.mb > 0.0 && (held.mb >= least_mb || other.is_idle())).collect();
    holdings.sort_by(|(a, _), (b, _)| case.survey.ratio(*b, whole).total_cmp(&case.survey.ratio(*a, whole)));
    holdings.into_iter().map(|(_, other)| other).collect()
}

/// How many times its guarantee a queue would hold with `more`. Fair may share out only memory, so cores go by that.
fn fullness(case: &Case, queue: &Queue, more: Amount) -> Option<f64> {
    let whole = case.whole();
    let used = case.survey.ratio(case.used(queue)? + more, whole) * whole.mb;
    Some(if used > 0.0 { used / case.guaranteed(queue)?.mb } else { 0.0 })
}

/// The apps of queues that are further over their guarantee than the app's own. Then, if that one has used up its
/// guarantee too, the apps in it that hold more than their part.
fn borrowers<'a>(case: &Case<'a>, under: Option<&Queue>) -> Vec<&'a Contender<'a>> {
    let remaining = |path| {
        case.survey.contenders_in(path).iter().filter(|other| !case.is_waiter(other) && !case.is_killed(other.app))
    };
    let own = case.queue().and_then(|queue| fullness(case, queue, Amount::default())).unwrap_or(0.0);
    let leaves = case.survey.contenders.keys().filter(|path| under.is_none_or(|queue| queue.path.contains(path)));
    let leaves =
        leaves.filter(|path| ***path != case.app.queue).filter_map(|path| case.survey.queue(case.partition, path));
    let mut over: Vec<_> =
        leaves.filter_map(|queue| Some((fullness(case, queue, Amount::default())?, queue))).collect();
    over.retain(|(fullness, _)| *fullness > WITHIN_GUARANTEE && *fullness >= own);
    over.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let mut found: Vec<_> =
        over.iter().flat_map(|(_, queue)| largest_first(case, remaining(&queue.path), 0.0)).collect();

    let Some(queue) = case.queue() else { return found };
    let is_own_limit = under.is_some_and(|capped| capped.path == queue.path);
    let wanted = case.ahead_in_queue(|_| true).total + case.waiter.need;
    if is_own_limit || case.is_under(Scheduling::Fifo) || fullness(case, queue, wanted) > Some(WITHIN_GUARANTEE) {
        let part_mb =
            case.guaranteed(queue).unwrap_or_default().mb / case.survey.contenders_in(&queue.path).len() as f64;
        found.extend(largest_first(case, remaining(&queue.path), part_mb.max(case.charge(case.waiter).mb)));
    }
    found
}

/// Such as `application_1_0002 (nightly of dana, in root.etl)`.
pub(super) fn describe(app: &App) -> String {
    format!("{} ({} of {}, in {})", app.id, app.name, app.user, app.queue)
}

pub(super) fn with_holding(case: &Case, other: &Contender) -> String {
    let idle = if other.is_idle() { ", and no task but its master" } else { "" };
    format!("{} with {}{idle}", describe(other.app), case.show(other.holding(case.survey, case.partition)))
}

/// A sentence on the first of those who hold what `obstacle` is short of; empty if there is none.
pub(super) fn largest(case: &Case, obstacle: Obstacle) -> String {
    of(case, obstacle).first().map(|other| format!("Largest: {}.", with_holding(case, other))).unwrap_or_default()
}

/// A sentence on who has more than their guarantee.
pub(super) fn borrowing(case: &Case) -> String {
    if case.is_under(Scheduling::Fifo) {
        return largest(case, Obstacle::Room);
    }
    let standing = |path| {
        let fullness = fullness(case, case.survey.queue(case.partition, path)?, Amount::default())?;
        Some(if fullness.is_finite() {
            format!("holds {} of its guarantee", units::percent(fullness))
        } else {
            "has no guarantee here".into()
        })
    };
    let sentence = match of(case, Obstacle::Room).first() {
        Some(other) => standing(&other.app.queue)
            .map(|standing| format!("{} {standing}. Largest there: {}.", other.app.queue, with_holding(case, other))),
        None if case.queue().and_then(|queue| fullness(case, queue, Amount::default())) <= Some(WITHIN_GUARANTEE) => {
            case.queue().map(|_| "No queue is seen to hold more than its guarantee.".into())
        }
        None => standing(&case.app.queue)
            .map(|standing| format!("{} {standing}, and no other queue borrows more.", case.app.queue)),
    };
    sentence.unwrap_or_default()
}

/// A sentence on the user with the most apps running in `queue`.
pub(super) fn most_apps(case: &Case, queue: &QueuePath) -> String {
    let mut by_user = BTreeMap::<_, Vec<&Contender>>::new();
    for other in case.survey.contenders_under(queue).filter(|other| other.admission == Admission::Started) {
        by_user.entry(&other.app.user).or_default().push(other);
    }
    let Some((user, apps)) = by_user.into_iter().max_by_key(|(_, apps)| apps.len()) else { return String::new() };
    let idle = match apps.iter().filter(|other| other.is_idle()).count() {
        0 => String::new(),
        idle => format!(", {idle} with no task but the master"),
    };
    format!("Largest: {} of user {user}{idle}.", units::counted(apps.len(), "app"))
}
