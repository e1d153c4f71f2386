//! Recalculates the guarantees and maximums of queues after a queue above them has changed.

use super::size_of;
use crate::model::queue::{Queue, QueueKey, QueuePath, Sizing};
use crate::model::resources::{Partition, Resources};
use crate::model::table::Keyed;
use crate::scheduler::state::resource_size::ResourceSize;

/// A queue's guarantee and maximum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub guaranteed: ResourceSize,
    pub max: ResourceSize,
}

impl Bounds {
    pub fn of(queue: &Queue) -> Self {
        Self { guaranteed: size_of(queue.guaranteed.as_ref()), max: size_of(queue.max.as_ref()) }
    }
}

/// Takes `lost` away from the root queue of a partition, and updates the queues below it.
pub(super) fn shrink(queues: &mut [Queue], partition: &Partition, lost: &Resources) {
    let root = QueueKey { partition: partition.clone(), path: "root".into() };
    let Some(before) = queues.iter().find(|queue| queue.key() == root).map(Bounds::of) else { return };
    let less = |size: ResourceSize| (size - size_of(Some(lost))).max_each(ResourceSize::ZERO);
    set(queues, &root, Bounds { guaranteed: less(before.guaranteed), max: less(before.max) });
}

/// Gives one queue new bounds, and gives the queues below it the bounds that follow from their own settings.
pub fn set(queues: &mut [Queue], key: &QueueKey, after: Bounds) {
    let Some(queue) = queues.iter_mut().find(|queue| queue.key() == *key) else { return };
    let before = Bounds::of(queue);
    queue.guaranteed = Some(after.guaranteed.into());
    queue.max = Some(after.max.into());
    queue.share = queue.share.as_ref().map(|share| rescaled(size_of(Some(share)), before.max, after.max).into());

    let children = || queues.iter().filter(|queue| queue.partition == key.partition && is_child(queue, &key.path));
    let children_total: ResourceSize = children().map(|child| Bounds::of(child).guaranteed).sum();
    let new_bounds = |child: &Queue| {
        let own = Bounds::of(child);
        let bounds = match child.sizing {
            // Absolute sizes stay as they are until they no longer fit in the parent, and are then cut in proportion.
            Some(Sizing::Absolute) => Bounds {
                guaranteed: rescaled(own.guaranteed, children_total, children_total.min_each(after.guaranteed)),
                max: if own.max == before.max { after.max } else { own.max.min_each(after.max) },
            },
            _ => Bounds {
                guaranteed: rescaled(own.guaranteed, before.guaranteed, after.guaranteed),
                max: rescaled(own.max, before.max, after.max),
            },
        };
        (child.key(), bounds)
    };
    for (child, bounds) in children().map(new_bounds).collect::<Vec<_>>() {
        set(queues, &child, bounds);
    }
}

/// Whether `queue` is directly below `parent`.
pub fn is_child(queue: &Queue, parent: &QueuePath) -> bool {
    queue.path.parent() == Some(parent.raw())
}

/// Scales `part` so that it is the same fraction of `after` as it was of `before`.
fn rescaled(part: ResourceSize, before: ResourceSize, after: ResourceSize) -> ResourceSize {
    let scale = |part: i64, before: i64, after: i64| (part as f64 * after as f64 / before.max(1) as f64) as i64;
    ResourceSize::new(
        scale(part.memory_mb, before.memory_mb, after.memory_mb),
        scale(part.vcores, before.vcores, after.vcores),
    )
}
