//! Holds apps back while their queue or their user runs as many as it may.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use rustc_hash::FxHashMap;

use crate::model::text::Text;
use crate::scheduler::keys::AppKey;

/// A tree of queues, by position, with its limits on running apps.
pub trait Caps {
    fn parent(&self, queue: usize) -> Option<usize>;
    fn of_queue(&self, queue: usize) -> Option<u64>;
    fn of_user(&self, user: &Text) -> Option<u64>;

    /// A queue, then its parent, and so on to the root.
    fn upwards(&self, queue: usize) -> impl Iterator<Item = usize> {
        successors(Some(queue), |queue| self.parent(*queue))
    }
}

/// A limit that has been reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Full {
    Queue(usize, u64),
    User(u64),
}

#[derive(Default)]
pub struct Gate {
    by_queue: Vec<u64>,
    by_user: FxHashMap<Text, u64>,
    /// By leaf and user, whose apps all meet the same limits.
    waiting: BTreeMap<(usize, Text), BTreeSet<AppKey>>,
}

impl Gate {
    /// In a queue and all below it.
    pub fn running(&self, queue: usize) -> u64 {
        self.by_queue.get(queue).copied().unwrap_or(0)
    }

    pub fn obstacle(&self, caps: &impl Caps, leaf: usize, user: &Text) -> Option<Full> {
        let full =
            |queue| caps.of_queue(queue).filter(|cap| self.running(queue) >= *cap).map(|cap| Full::Queue(queue, cap));
        let own = || caps.of_user(user).filter(|cap| self.by_user.get(user).copied().unwrap_or(0) >= *cap);
        caps.upwards(leaf).find_map(full).or_else(|| own().map(Full::User))
    }

    /// Returns whether the app may run now. If not, it waits here.
    pub fn enter(&mut self, caps: &impl Caps, app: AppKey, leaf: usize, user: &Text) -> bool {
        if self.obstacle(caps, leaf, user).is_some() {
            self.waiting.entry((leaf, user.clone())).or_default().insert(app);
            return false;
        }
        self.by_queue.resize(self.by_queue.len().max(leaf + 1), 0);
        caps.upwards(leaf).for_each(|queue| self.by_queue[queue] += 1);
        *self.by_user.entry(user.clone()).or_default() += 1;
        true
    }

    /// Returns the apps that may run in its place, the oldest first.
    pub fn leave(&mut self, caps: &impl Caps, app: AppKey, leaf: usize, user: &Text) -> Vec<AppKey> {
        if self.stop_waiting(app, leaf, user) {
            return Vec::new();
        }
        caps.upwards(leaf).for_each(|queue| self.by_queue[queue] -= 1);
        self.by_user.entry(user.clone()).and_modify(|running| *running -= 1);
        let next = || {
            let free = self.waiting.iter().filter(|((leaf, user), _)| self.obstacle(caps, *leaf, user).is_none());
            let (app, (leaf, user)) = free.filter_map(|(whose, apps)| Some((*apps.first()?, whose.clone()))).min()?;
            self.stop_waiting(app, leaf, &user);
            self.enter(caps, app, leaf, &user).then_some(app)
        };
        std::iter::from_fn(next).collect()
    }

    fn stop_waiting(&mut self, app: AppKey, leaf: usize, user: &Text) -> bool {
        let whose = (leaf, user.clone());
        let Some(apps) = self.waiting.get_mut(&whose) else { return false };
        let was_waiting = apps.remove(&app);
        if apps.is_empty() {
            self.waiting.remove(&whose);
        }
        was_waiting
    }
}
