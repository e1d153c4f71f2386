//! Gives the largest queues a colour each, which a queue keeps in every chart, bar and list.

use super::look::theme::{SERIES_ROLES, ThemeRole};
use crate::model::queue::{QueueKey, QueueKind, QueuePath};
use crate::model::snapshot::Snapshot;
use crate::model::table::Keyed;

/// A queue takes another's colour only if it holds this many times what the other has held at most.
const TAKEOVER_FACTOR: i64 = 2;

/// The queues that have a colour, in the order of [`SERIES_ROLES`].
#[derive(Clone, Default)]
pub struct QueueColours(Vec<QueueKey>);

impl QueueColours {
    /// Gives colours to the leaf queues that hold most. `peak` is the most that a queue holds in the charts.
    pub fn update(&mut self, snapshot: &Snapshot, peak: impl Fn(&QueueKey) -> i64) {
        let leaves = snapshot.queues.iter().filter(|queue| queue.kind == QueueKind::Leaf);
        let holding = leaves
            .filter_map(|queue| Some((snapshot.leading().amount(queue.used.as_ref()?), queue)))
            .filter(|(amount, _)| *amount > 0);
        let mut candidates: Vec<_> = holding.filter(|(_, queue)| !self.0.contains(&queue.key())).collect();
        candidates.sort_by_key(|(amount, _)| std::cmp::Reverse(*amount));
        let held = |key: &QueueKey| {
            snapshot.queues.get(key).and_then(|queue| Some(snapshot.leading().amount(queue.used.as_ref()?)))
        };
        let weight = |key: &QueueKey| peak(key).max(held(key).unwrap_or(0));
        for (amount, queue) in candidates {
            if self.0.len() < SERIES_ROLES.len() {
                self.0.push(queue.key());
                continue;
            }
            match self.0.iter_mut().min_by_key(|key| weight(key)) {
                Some(least) if amount > weight(least).saturating_mul(TAKEOVER_FACTOR) => *least = queue.key(),
                _ => return,
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&QueueKey, ThemeRole)> {
        self.0.iter().zip(SERIES_ROLES)
    }

    pub fn of_queue(&self, key: &QueueKey) -> Option<ThemeRole> {
        self.iter().find(|(coloured, _)| *coloured == key).map(|(_, role)| role)
    }

    /// The colour of the queue with this path, in whichever partition it has one.
    pub fn of_path(&self, path: &QueuePath) -> Option<ThemeRole> {
        self.iter().find(|(coloured, _)| coloured.path == *path).map(|(_, role)| role)
    }
}
