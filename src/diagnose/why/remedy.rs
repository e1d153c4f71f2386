//! Finds fixes that work. Changes are made to a case until no obstacle is left in it.

use super::case::Case;
use super::contender::Contender;
use super::running_apps::Scope;
use super::{holders, masters, maximum, room, running_apps, slots, users};

/// A fix that costs more apps than this is not offered.
const MOST_KILLED: usize = 5;
const MOST_NODES_ADDED: i64 = 4096;
/// Raising one limit lets other apps take more, which may call for another raise, but not without end.
const MOST_RAISES: usize = 16;

/// Something that keeps the app from getting a task, once the apps before it have had theirs.
#[derive(Clone, Copy)]
pub(super) enum Obstacle<'a> {
    Room,
    /// Of the queue at this index of the lineage.
    Maximum(usize),
    UserLimit,
    Masters,
    RunningApps(Scope<'a>),
}

type Outcome<'a> = Result<Case<'a>, Obstacle<'a>>;

pub(super) fn first_obstacle<'a>(case: &Case<'a>) -> Option<Obstacle<'a>> {
    let ahead = case.ahead_by_level();
    (!slots::has_room(case, ahead.last().copied().unwrap_or_default()))
        .then_some(Obstacle::Room)
        .or_else(|| maximum::exceeded(case, &ahead).map(Obstacle::Maximum))
        .or_else(|| running_apps::reached(case).map(Obstacle::RunningApps))
        .or_else(|| masters::is_in_the_way(case).then_some(Obstacle::Masters))
        .or_else(|| users::is_in_the_way(case).then_some(Obstacle::UserLimit))
}

/// The ways to get the app a task, each as the case that it leads to. `blockers` may be killed, whatever they hold.
pub(super) fn all<'a>(case: &Case<'a>, blockers: &[&'a Contender<'a>]) -> Vec<Case<'a>> {
    if first_obstacle(case).is_none() {
        return Vec::new();
    }
    let by_raising = with_limits_raised(case.clone());
    let lacks_room = matches!(by_raising, Err(Obstacle::Room));
    let by_restoring = with_nodes_restored(case, lacks_room);
    let by_killing = with_apps_killed(case, blockers, as_it_is)
        .or_else(|| by_raising.is_err().then(|| with_apps_killed(case, blockers, with_limits_raised)).flatten());
    let by_adding = (lacks_room && by_restoring.is_none()).then(|| with_nodes_added(case)).flatten();
    [by_restoring, by_killing, by_raising.ok(), by_adding].into_iter().flatten().collect()
}

fn as_it_is(case: Case) -> Outcome {
    first_obstacle(&case).map_or(Ok(case), Err)
}

fn with_limits_raised(mut case: Case) -> Outcome {
    for _ in 0..MOST_RAISES {
        let Some(obstacle) = first_obstacle(&case) else { return Ok(case) };
        let raised = match obstacle {
            Obstacle::Room => None,
            Obstacle::Maximum(level) => maximum::raise(&mut case, level),
            Obstacle::UserLimit => users::raise(&mut case),
            Obstacle::Masters => masters::raise(&mut case),
            Obstacle::RunningApps(scope) => running_apps::raise(&mut case, scope),
        };
        raised.ok_or(obstacle)?;
    }
    as_it_is(case)
}

/// Limits are shares of the nodes in service, so these may help even where there is room.
fn with_nodes_restored<'a>(case: &Case<'a>, lacks_room: bool) -> Option<Case<'a>> {
    let mut restored = case.clone();
    case.survey.out_of_service.iter().filter(|node| case.accepts(node)).for_each(|node| restored.restore(node));
    match restored.changes.restored.as_slice() {
        [] => None,
        _ if lacks_room => with_limits_raised(restored.clone()).ok().or_else(|| with_nodes_added(&restored)),
        _ => as_it_is(restored).ok().filter(|_| room::has_many_nodes_out(case)),
    }
}

/// With as few as will do.
fn with_nodes_added<'a>(case: &Case<'a>) -> Option<Case<'a>> {
    let with = |nodes: i64| {
        let mut grown = case.clone();
        grown.add_nodes(nodes);
        with_limits_raised(grown).ok()
    };
    let doublings =
        std::iter::successors(Some(1), |nodes| Some(nodes * 2)).take_while(|nodes| *nodes <= MOST_NODES_ADDED);
    let mut best = doublings.into_iter().find_map(with)?;
    let mut too_few = best.changes.added_nodes / 2;
    while best.changes.added_nodes - too_few > 1 {
        let middle = too_few.midpoint(best.changes.added_nodes);
        match with(middle) {
            Some(smaller) => best = smaller,
            None => too_few = middle,
        }
    }
    Some(best)
}

/// Kills apps until `finish` finds no obstacle, and then spares each one that turns out not to matter.
fn with_apps_killed<'a>(
    case: &Case<'a>,
    blockers: &[&'a Contender<'a>],
    finish: fn(Case<'a>) -> Outcome<'a>,
) -> Option<Case<'a>> {
    let mut fewer = case.clone();
    while let Err(obstacle) = finish(fewer.clone()) {
        let blocker = || blockers.iter().copied().find(|blocker| !fewer.is_killed(blocker.app));
        let victim = holders::of(&fewer, obstacle).into_iter().next().or_else(blocker)?;
        fewer.changes.killed.push(victim);
        if fewer.changes.killed.len() > MOST_KILLED {
            return None;
        }
    }
    for index in (0..fewer.changes.killed.len()).rev() {
        let mut spared = fewer.clone();
        spared.changes.killed.remove(index);
        if finish(spared.clone()).is_ok() {
            fewer = spared;
        }
    }
    finish(fewer).ok()
}
