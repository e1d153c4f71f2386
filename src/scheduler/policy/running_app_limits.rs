//! Limits on running apps. An app waits here while its queue or its user already runs as many apps as are allowed.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use rustc_hash::FxHashMap;

use crate::model::text::Text;
use crate::scheduler::ids::AppKey;

/// A tree of queues with its limits on running apps. Each queue is identified by its position in the configuration.
pub trait LimitedQueueTree {
    fn parent(&self, queue: usize) -> Option<usize>;
    /// The most apps that may run at once in a queue and below it, if there is a limit.
    fn queue_max_running(&self, queue: usize) -> Option<u64>;
    /// The most apps that a user may run at once, if there is a limit.
    fn user_max_running(&self, user: &Text) -> Option<u64>;

    /// Iterates over a queue, then its parent, and so on up to the root.
    fn upwards(&self, queue: usize) -> impl Iterator<Item = usize> {
        successors(Some(queue), |queue| self.parent(*queue))
    }
}

/// A limit on running apps that has been reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReachedAppLimit {
    /// The position of the queue, and its limit.
    Queue(usize, u64),
    /// The limit of the app's user.
    User(u64),
}

/// Counts the running apps of each queue and user, and keeps the apps that wait for one of those counts to fall.
#[derive(Default)]
pub struct RunningAppLimits {
    by_queue: Vec<u64>,
    by_user: FxHashMap<Text, u64>,
    /// The waiting apps, grouped by leaf and user because all the apps of such a group are under the same limits.
    waiting: BTreeMap<(usize, Text), BTreeSet<AppKey>>,
}

impl RunningAppLimits {
    /// How many apps run in a queue and in all the queues below it.
    pub fn running(&self, queue: usize) -> u64 {
        self.by_queue.get(queue).copied().unwrap_or(0)
    }

    /// The limit that keeps `user` from running another app in `leaf`, if any. The queues' limits are checked first.
    pub fn reached_limit(&self, tree: &impl LimitedQueueTree, leaf: usize, user: &Text) -> Option<ReachedAppLimit> {
        let queue_at_limit = |queue| {
            tree.queue_max_running(queue)
                .filter(|limit| self.running(queue) >= *limit)
                .map(|limit| ReachedAppLimit::Queue(queue, limit))
        };
        let user_at_limit =
            || tree.user_max_running(user).filter(|limit| self.by_user.get(user).copied().unwrap_or(0) >= *limit);
        tree.upwards(leaf).find_map(queue_at_limit).or_else(|| user_at_limit().map(ReachedAppLimit::User))
    }

    /// Adds an app, and returns whether it may run now. If it may not, it waits until another app is removed.
    pub fn add_app(&mut self, tree: &impl LimitedQueueTree, app: AppKey, leaf: usize, user: &Text) -> bool {
        if self.reached_limit(tree, leaf, user).is_some() {
            self.waiting.entry((leaf, user.clone())).or_default().insert(app);
            return false;
        }
        self.count_as_running(tree, leaf, user);
        true
    }

    fn count_as_running(&mut self, tree: &impl LimitedQueueTree, leaf: usize, user: &Text) {
        self.by_queue.resize(self.by_queue.len().max(leaf + 1), 0);
        tree.upwards(leaf).for_each(|queue| self.by_queue[queue] += 1);
        *self.by_user.entry(user.clone()).or_default() += 1;
    }

    /// Moves an app between two leaves, and returns the waiting apps that may now run, which may include that app. An
    /// app that runs goes on running, whatever the limits of its new leaf.
    pub fn move_app(
        &mut self,
        tree: &impl LimitedQueueTree,
        app: AppKey,
        [from, to]: [usize; 2],
        user: &Text,
    ) -> Vec<AppKey> {
        if self.stop_waiting(app, from, user) {
            return Vec::from_iter(self.add_app(tree, app, to, user).then_some(app));
        }
        self.count_as_running(tree, to, user);
        self.remove_app(tree, app, from, user)
    }

    /// Removes an app, and returns the waiting apps that may now run, the oldest first.
    pub fn remove_app(&mut self, tree: &impl LimitedQueueTree, app: AppKey, leaf: usize, user: &Text) -> Vec<AppKey> {
        if self.stop_waiting(app, leaf, user) {
            return Vec::new();
        }
        tree.upwards(leaf).for_each(|queue| self.by_queue[queue] -= 1);
        self.by_user.entry(user.clone()).and_modify(|running| *running -= 1);
        let next = || {
            let unblocked =
                self.waiting.iter().filter(|((leaf, user), _)| self.reached_limit(tree, *leaf, user).is_none());
            let (app, (leaf, user)) = unblocked.filter_map(|(key, apps)| Some((*apps.first()?, key.clone()))).min()?;
            self.stop_waiting(app, leaf, &user);
            self.add_app(tree, app, leaf, &user).then_some(app)
        };
        std::iter::from_fn(next).collect()
    }

    /// Takes an app off the waiting list, and returns whether it was on it.
    fn stop_waiting(&mut self, app: AppKey, leaf: usize, user: &Text) -> bool {
        let key = (leaf, user.clone());
        let Some(apps) = self.waiting.get_mut(&key) else { return false };
        let was_waiting = apps.remove(&app);
        if apps.is_empty() {
            self.waiting.remove(&key);
        }
        was_waiting
    }
}
