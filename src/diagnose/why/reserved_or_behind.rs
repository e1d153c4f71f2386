//! The rules for an app that cannot use free room, because another app has reserved it or has an ask that comes first.

use super::app_demand::CompetingApp;
use super::demand_ahead::TaskDemand;
use super::resource_math::Quantity;
use super::wait_case::WaitCase;
use super::{Diagnosis, fix_search, holders, task_fit};
use crate::model::cause::Cause;
use crate::model::queue::QueuePath;
use crate::model::units::memory;

/// The apps whose reservations are in the way, largest first.
fn reserving<'a>(case: &WaitCase<'a>) -> Vec<&'a CompetingApp<'a>> {
    let mut reserving: Vec<_> = case.reserving().collect();
    reserving.sort_by(|a, b| b.reserved.mb.total_cmp(&a.reserved.mb));
    reserving
}

/// The apps at whose ask the scheduler stops before it reaches the waiting app. Those in the same queue come first.
fn head_of_line_apps<'a>(case: &WaitCase<'a>) -> Vec<&'a CompetingApp<'a>> {
    let named = case.evidence().map_or(&[][..], |evidence| &evidence.blockers);
    let blocks = |other: &&CompetingApp| {
        let is_named = other.is_asking() && named.contains(&other.app.id);
        (other.is_blocker || is_named) && other.partition == *case.partition
    };
    let earlier = case.apps_ahead_in_queue().map(|(other, _)| other);
    let headroom_mb = |path: &QueuePath| {
        let queue_chain = case.index.queue_chain(case.partition, path);
        queue_chain
            .iter()
            .filter_map(|queue| Some(queue.max.as_ref()?.memory_mb - queue.used.as_ref()?.memory_mb))
            .min()
    };
    // Another queue can hold back only the headroom that it has, so the queue with the most headroom matters most.
    let mut elsewhere: Vec<_> = (case.index.apps_by_queue.iter())
        .filter(|(path, apps)| ***path != case.app.queue && apps.iter().any(|other| blocks(&other)))
        .filter_map(|(path, apps)| Some((headroom_mb(path).filter(|mb| *mb > 0)?, apps)))
        .collect();
    elsewhere.sort_by_key(|(headroom_mb, _)| std::cmp::Reverse(*headroom_mb));
    earlier.chain(elsewhere.into_iter().flat_map(|(_, apps)| apps)).filter(blocks).collect()
}

/// The apps that a fix for `cause` may kill, however little they hold.
pub(super) fn blockers<'a>(case: &WaitCase<'a>, cause: Cause) -> Vec<&'a CompetingApp<'a>> {
    match cause {
        Cause::Reserved => [reserving(case), head_of_line_apps(case)].concat(),
        Cause::BehindPriority => [head_of_line_apps(case), reserving(case)].concat(),
        _ => Vec::new(),
    }
}

/// The rule for room that other apps have reserved. A reserved node takes no other task, and under the Capacity
/// Scheduler a reservation also counts in full against what the partition has left.
pub(super) fn reserved(case: &WaitCase) -> Option<Diagnosis> {
    let reserving = reserving(case);
    let holder = reserving.first().filter(|_| !task_fit::has_room(case, TaskDemand::default()))?;
    let held = match holder.app.reserved {
        Some(_) => format!(
            "{} of reservations",
            memory(reserving.iter().map(|other| other.reserved).sum::<Quantity>().mb as i64)
        ),
        None => "reservations, which this Hadoop release does not list".into(),
    };
    let detail = format!(
        "Nodes have {} free, but it is blocked by {held}. The app that has reserved the most is {}, \
         which needs {} on one node for each task.",
        memory(case.partition_nodes()?.free.memory_mb),
        holders::describe(holder.app),
        case.show(holder.need)
    );
    Some(Diagnosis::new(Cause::Reserved, detail))
}

/// The rule for head-of-line blocking. The Capacity Scheduler saves a queue's headroom for the first ask that is too
/// large for it.
pub(super) fn behind(case: &WaitCase) -> Option<Diagnosis> {
    let is_named =
        |other: &CompetingApp| case.evidence().is_some_and(|evidence| evidence.blockers.contains(&other.app.id));
    let figures_show_obstacle = fix_search::first_obstacle(case).is_some();
    let blocker = head_of_line_apps(case)
        .into_iter()
        .find(|other| other.app.queue == case.app.queue || figures_show_obstacle || is_named(other))?;
    let reason = if blocker.app.queue == case.app.queue {
        "which comes first in the queue".to_owned()
    } else {
        format!("whose queue comes before {}", case.app.queue)
    };
    let detail = format!(
        "There is room for {}, but the app is blocked behind {}, {reason}. That other app asks for {}, \
         which is more than is left, so the scheduler saves the remaining room for it.",
        case.wanted(),
        holders::describe(blocker.app),
        case.show(blocker.need)
    );
    Some(Diagnosis::new(Cause::BehindPriority, detail))
}
