//! Other apps that keep free room from this one, by a reservation or by an ask that comes first.

use super::amount::Amount;
use super::case::Case;
use super::contender::Contender;
use super::rivals::Pending;
use super::{Verdict, holders, remedy, slots};
use crate::model::cause::Cause;
use crate::model::units::memory;

/// The apps whose reservations are in the way, largest first.
fn reserving<'a>(case: &Case<'a>) -> Vec<&'a Contender<'a>> {
    let mut reserving: Vec<_> = case.reserving().collect();
    reserving.sort_by(|a, b| b.reserved.mb.total_cmp(&a.reserved.mb));
    reserving
}

/// The apps at whose ask the scheduler stops before it reaches this one: in its own queue, and then in the others.
fn stopping<'a>(case: &Case<'a>) -> Vec<&'a Contender<'a>> {
    let named = case.evidence().map_or(&[][..], |evidence| &evidence.blockers);
    let blocks = |other: &&Contender| {
        let is_named = other.is_asking() && named.contains(&other.app.id);
        (other.is_blocker || is_named) && other.partition == *case.partition
    };
    let earlier = case.rivals_in_queue().map(|(rival, _)| rival);
    let mut elsewhere: Vec<_> =
        case.survey.all_contenders().filter(blocks).filter(|other| other.app.queue != case.app.queue).collect();
    // Another queue withholds only the headroom that it has, so the one with the most matters most.
    let headroom_mb = |other: &Contender| {
        let lineage = case.survey.lineage(case.partition, &other.app.queue);
        lineage.iter().filter_map(|queue| Some(queue.max.as_ref()?.memory_mb - queue.used.as_ref()?.memory_mb)).min()
    };
    elsewhere.retain(|other| headroom_mb(other) > Some(0));
    elsewhere.sort_by_key(|other| std::cmp::Reverse(headroom_mb(other)));
    earlier.filter(blocks).chain(elsewhere).collect()
}

/// The apps that may be named in a fix for `cause`, whatever they hold.
pub(super) fn blockers<'a>(case: &Case<'a>, cause: Cause) -> Vec<&'a Contender<'a>> {
    match cause {
        Cause::Reserved => [reserving(case), stopping(case)].concat(),
        Cause::BehindPriority => [stopping(case), reserving(case)].concat(),
        _ => Vec::new(),
    }
}

/// A reservation keeps its node to itself, and under Capacity counts in full against what the partition has left.
pub(super) fn reserved(case: &Case) -> Option<Verdict> {
    let reserving = reserving(case);
    let holder = reserving.first().filter(|_| !slots::has_room(case, Pending::default()))?;
    let held = match holder.app.reserved {
        Some(_) => format!(
            "{} of reservations",
            memory(reserving.iter().map(|other| other.reserved).sum::<Amount>().mb as i64)
        ),
        None => "reservations, which this release does not list".into(),
    };
    let detail = format!(
        "Nodes have {} free, but it is held by {held}, chiefly for {}, whose tasks need a gap of {}.",
        memory(case.room()?.free.memory_mb),
        holders::describe(holder.app),
        case.show(holder.need)
    );
    Some(Verdict::new(Cause::Reserved, detail))
}

/// Head-of-line blocking: Capacity keeps a queue's headroom for the first ask that is too large for it.
pub(super) fn behind(case: &Case) -> Option<Verdict> {
    let is_named =
        |other: &Contender| case.evidence().is_some_and(|evidence| evidence.blockers.contains(&other.app.id));
    let is_shown = remedy::first_obstacle(case).is_some();
    let blocker =
        stopping(case).into_iter().find(|other| other.app.queue == case.app.queue || is_shown || is_named(other))?;
    let reason = if blocker.app.queue == case.app.queue {
        "which comes first in the queue".to_owned()
    } else {
        format!("whose queue comes before {}", case.app.queue)
    };
    let detail = format!(
        "There is room for {}, but it is blocked behind {}, {reason}. That app asks for {}, which is more than is left, \
         and the scheduler keeps what is left for it.",
        case.wanted(),
        holders::describe(blocker.app),
        case.show(blocker.need)
    );
    Some(Verdict::new(Cause::BehindPriority, detail))
}
