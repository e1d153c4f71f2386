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
use crate::model::queue::{Queue, QueueKind, QueuePath};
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
    let holders = holdings.filter(|(held, other)| held.mb > 0.0 && (held.mb >= least_mb || other.is_idle()));
    let mut shares: Vec<_> = holders.map(|(held, other)| (case.survey.ratio(held, whole), other)).collect();
    shares.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    shares.into_iter().map(|(_, other)| other).collect()
}

/// How many times its guarantee a queue would hold with `more`. Fair may share out only memory, so cores go by that.
fn fullness(case: &Case, queue: &Queue, more: Amount) -> Option<f64> {
    let whole = case.whole();
    let used = case.survey.ratio(case.used(queue)? + more, whole) * whole.mb;
    Some(if used > 0.0 { used / case.guaranteed(queue)?.mb } else { 0.0 })
}

/// The other leaves that are further over their guarantee than the app's own, furthest first.
fn queues_over<'a>(case: &Case<'a>, under: Option<&Queue>) -> Vec<&'a Queue> {
    let own = case.queue().and_then(|queue| fullness(case, queue, Amount::default())).unwrap_or(0.0);
    let queues = case.survey.snapshot.queues.iter().map(AsRef::as_ref);
    let leaves = queues.filter(|queue: &&Queue| queue.kind == QueueKind::Leaf && queue.partition == *case.partition);
    let others =
        leaves.filter(|leaf| leaf.path != case.app.queue && under.is_none_or(|queue| queue.path.contains(&leaf.path)));
    let mut over: Vec<_> =
        others.filter_map(|queue| Some((fullness(case, queue, Amount::default())?, queue))).collect();
    over.retain(|(fullness, _)| *fullness > WITHIN_GUARANTEE && *fullness >= own);
    over.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    over.into_iter().map(|(_, queue)| queue).collect()
}

/// The apps of those queues. Then, if the app's own has used up its guarantee too, those in it with more than their part.
fn borrowers<'a>(case: &Case<'a>, under: Option<&Queue>) -> Vec<&'a Contender<'a>> {
    let remaining = |path| {
        case.survey.contenders_in(path).iter().filter(|other| !case.is_waiter(other) && !case.is_killed(other.app))
    };
    let over = queues_over(case, under).into_iter();
    let mut found: Vec<_> = over.flat_map(|queue| largest_first(case, remaining(&queue.path), 0.0)).collect();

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
    let own = case.waiter.holding(case.survey, case.partition);
    match of(case, obstacle).first() {
        Some(other) => format!("Largest: {}.", with_holding(case, other)),
        None if own.mb > 0.0 => format!("It holds {} of that itself.", case.show(own)),
        None => String::new(),
    }
}

/// A sentence on who has more than their guarantee.
pub(super) fn borrowing(case: &Case) -> String {
    if case.is_under(Scheduling::Fifo) {
        return largest(case, Obstacle::Room);
    }
    let holder = of(case, Obstacle::Room).into_iter().next();
    let holders_queue = holder.and_then(|other| case.survey.queue(case.partition, &other.app.queue));
    let Some(queue) = holders_queue.or_else(|| queues_over(case, None).into_iter().next()).or(case.queue()) else {
        return String::new();
    };
    let Some(fullness) = fullness(case, queue, Amount::default()) else { return String::new() };
    let standing = match fullness.is_finite() {
        true => format!("{} holds {} of its guarantee", queue.path, units::percent(fullness)),
        false => format!("{} has no guarantee here", queue.path),
    };
    match holder {
        Some(other) => format!("{standing}. Largest there: {}.", with_holding(case, other)),
        None if queue.path != case.app.queue => format!("{standing}, in apps whose figures are not shown to us."),
        None if fullness > WITHIN_GUARANTEE => format!("{standing}, and no other queue borrows more."),
        None => "No queue holds more than its guarantee.".into(),
    }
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
