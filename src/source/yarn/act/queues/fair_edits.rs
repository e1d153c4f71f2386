//! Works out the edit to the Fair Scheduler's allocation file that stops, starts or resizes a queue.
//!
//! The Fair Scheduler accepts no changes over REST, so the edit is printed for an admin to make.

use super::super::by_hand;
use crate::model::action::{QueueChange, Refusal};
use crate::model::queue::{Queue, QueuePath};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::scheduler::forecast::shares::{Bounds, is_child};
use crate::source::planning::share_syntax::QueueShare;

/// A refusal that says which edit makes `change`, or why no edit can.
pub fn instructions(queue: &Queue, change: &QueueChange, queues: &[Queue]) -> Refusal {
    match elements(queue, change, queues) {
        Err(refusal) => refusal,
        Ok(elements) => by_hand(
            "the Fair Scheduler keeps its queues in a file, so nothing was changed; an admin can make this edit",
            ["# in fair-scheduler.xml, on every ResourceManager:".to_owned()]
                .into_iter()
                .chain(elements)
                .chain(["# then wait 10 s, or:".into(), "yarn rmadmin -refreshQueues".into()]),
        ),
    }
}

/// One line for each XML element to add or remove, starting with the path of its queue.
fn elements(queue: &Queue, change: &QueueChange, queues: &[Queue]) -> Result<Vec<String>, Refusal> {
    let path = &queue.path;
    let (capacity, maximum, siblings) = match (change, queue.max_running_apps) {
        (QueueChange::Stop, limit) => {
            let note =
                limit.map(|limit| format!("# its limit is {limit} now; write that down, so that you can restore it"));
            let element = format!("{path}: <maxRunningApps>0</maxRunningApps> (Fair has no stop: new apps will wait)");
            return Ok(note.into_iter().chain([element]).collect());
        }
        (QueueChange::Start, _) => {
            let stopped = queues.iter().filter(|other| other.path.contains(path) && other.max_running_apps == Some(0));
            let elements: Vec<_> =
                stopped.map(|other| format!("{}: remove <maxRunningApps>0</maxRunningApps>", other.path)).collect();
            return if elements.is_empty() {
                Err(Refusal::impossible(format!("{path} is not stopped")))
            } else {
                Ok(elements)
            };
        }
        (QueueChange::Resize { capacity, maximum, siblings }, _) => (capacity, maximum, siblings),
    };
    let Some(parent) = queues.iter().find(|other| is_child(queue, &other.path)) else {
        return Err(Refusal::impossible(format!("{path} has the whole cluster; resize a queue below it")));
    };
    let given = capacity.iter().map(|share| (path, share)).chain(siblings.iter().map(|(path, share)| (path, share)));
    let shares: Vec<_> =
        given.map(|(path, share)| Ok((path, QueueShare::parse(share)?))).collect::<Result<_, Refusal>>()?;
    let mut elements = guarantees(&shares, parent, queues)?;
    if let Some(text) = maximum {
        elements.push(format!("{path}: <maxResources>{}</maxResources>", max_resources(text, parent)?));
    }
    Ok(elements)
}

/// The elements that give queues the guarantees in `shares`.
///
/// The Fair Scheduler has weights and no percentages, and does not show the weights. A percentage can therefore be met
/// only by setting the weight of every sibling.
fn guarantees(shares: &[(&QueuePath, QueueShare)], parent: &Queue, queues: &[Queue]) -> Result<Vec<String>, Refusal> {
    let element = |(path, share): &(&QueuePath, QueueShare)| match share {
        QueueShare::Percent(weight) | QueueShare::Weight(weight) => format!("{path}: <weight>{weight}</weight>"),
        QueueShare::Absolute(size) => format!("{path}: <minResources>{}</minResources>", format_size(size)),
    };
    let mut elements: Vec<_> = shares.iter().map(element).collect();
    let percent =
        |(_, share): &(_, QueueShare)| if let QueueShare::Percent(percent) = share { Some(*percent) } else { None };
    if shares.iter().all(|share| percent(share).is_none()) {
        return Ok(elements);
    }
    let is_other =
        |queue: &&Queue| is_child(queue, &parent.path) && shares.iter().all(|(path, _)| **path != queue.path);
    let others: Vec<_> = queues.iter().filter(is_other).collect();
    let left = shares.iter().map(percent).sum::<Option<f64>>().map(|given| 100.0 - given);
    let Some(left) = left.filter(|left| *left > -0.05 && (*left < 0.05 || !others.is_empty())) else {
        return Err(Refusal::impossible(format!(
            "the shares under {} must all be percentages that fit in 100, or all be weights such as 2w",
            parent.path
        )));
    };
    let steady_mb = |queue: &Queue| Bounds::of(queue).guaranteed.memory_mb.max(1) as f64;
    let total_mb: f64 = others.iter().map(|queue| steady_mb(queue)).sum();
    let weight = |queue: &Queue| (left.max(0.0) * steady_mb(queue) / total_mb * 100.0).round() / 100.0;
    elements.extend(others.iter().map(|queue| element(&(&queue.path, QueueShare::Weight(weight(queue))))));
    Ok(elements)
}

/// The value of `<maxResources>` for the maximum `text`.
///
/// Our percentages are of the parent's maximum. The Fair Scheduler's are of the whole cluster, and old releases lack
/// them, so a percentage is written as a size.
fn max_resources(text: &Text, parent: &Queue) -> Result<String, Refusal> {
    match QueueShare::parse(text)? {
        QueueShare::Absolute(size) => Ok(format_size(&size)),
        QueueShare::Percent(percent) => Ok(format_size(&Bounds::of(parent).max.scaled(percent / 100.0).into())),
        QueueShare::Weight(_) => {
            Err(Refusal::impossible(format!("`{text}` is a weight; give a maximum as a percentage or a size")))
        }
    }
}

/// Writes `size` as the allocation file does. Every release reads the form `1024 mb, 1 vcores`, but only the form
/// `memory-mb=1024, vcores=1` can name other resources.
fn format_size(size: &Resources) -> String {
    if size.extras.is_empty() {
        return format!("{} mb, {} vcores", size.memory_mb, size.vcores.max(1));
    }
    let extras: String = size.extras.iter().map(|(name, amount)| format!(", {name}={amount}")).collect();
    format!("memory-mb={}, vcores={}{extras}", size.memory_mb, size.vcores)
}
