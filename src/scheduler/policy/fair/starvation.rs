//! Finds the apps that have been below their fair share, or their leaf below its minimum, for too long.

use std::cmp::Ordering;
use std::time::Duration;

use super::config::{Config, Preemption};
use super::{Fair, ROOT};
use crate::model::queue::QueueKind;
use crate::model::time::Time;
use crate::scheduler::keys::AppKey;
use crate::scheduler::state::State;
use crate::scheduler::state::size::Size;

/// Between looks, where updates have no interval of their own.
const SHORTEST_ROUND: Duration = Duration::from_millis(100);

/// One app's starvation.
pub(super) struct Hunger {
    pub of_fair_share: Size,
    pub of_min_share: Size,
    /// When it was last seen at its goal.
    content_at: Time,
    /// It has had its turn, and is left alone until then.
    pub next_look: Time,
}

impl Hunger {
    pub fn new(now: Time) -> Self {
        Self { of_fair_share: Size::ZERO, of_min_share: Size::ZERO, content_at: now, next_look: now }
    }

    pub fn total(&self) -> Size {
        self.of_fair_share + self.of_min_share
    }
}

/// Keeps updates coming after the last change, until every timeout that it started has run out.
pub(super) struct Patrol {
    /// `None` if nothing can ever be preempted.
    horizon: Option<Duration>,
    round: Duration,
    until: Time,
    /// The last look, if it found the cluster full enough.
    last: Option<Time>,
}

impl Patrol {
    pub fn new(config: &Config) -> Self {
        let timeouts = config.queues.iter().flat_map(|queue| [queue.min_share_timeout, queue.fair_share_timeout]);
        let round = if config.update_interval.is_zero() { SHORTEST_ROUND } else { config.update_interval };
        let both = config.preemption.zip(timeouts.flatten().max());
        let horizon = both.map(|(rule, timeout)| timeout.saturating_add(rule.cool_down).saturating_add(round * 2));
        Self { horizon, round, until: Time(0), last: None }
    }

    /// Returns whether there is anything to look for.
    pub fn wake(&mut self, now: Time) -> bool {
        self.horizon.inspect(|horizon| self.until = now + *horizon).is_some()
    }
}

impl Fair {
    /// Returns whether any app's starvation has changed.
    pub(super) fn look_for_starvation(&mut self, state: &State) -> bool {
        let Some(rule) = self.config.preemption.filter(|_| self.patrol.horizon.is_some()) else { return false };
        let now = state.now;
        let used = self.branches[ROOT].used;
        let share = |part: i64, whole: i64| part as f32 / whole as f32;
        let is_full_enough = share(used.memory_mb, self.cluster.memory_mb).max(share(used.vcores, self.cluster.vcores))
            > rule.utilisation;
        self.make_up_for_sleep(now);
        self.patrol.last = is_full_enough.then_some(now);
        if !is_full_enough {
            return false;
        }
        if now < self.patrol.until && self.branches[ROOT].pending_tasks > 0 {
            self.backlog.due = Some(now.next_multiple_of(self.patrol.round));
        }
        let leaves = (0..self.branches.len())
            .filter(|queue| self.config.queues[*queue].kind == QueueKind::Leaf)
            .collect::<Vec<_>>();
        let mut starved: Vec<_> = leaves.into_iter().flat_map(|leaf| self.starved_in(leaf, now)).collect();
        starved.sort_by_key(|app| self.tenants[app].hunger.total().memory_mb);
        starved.iter().for_each(|app| self.relieve(state, rule, *app));
        !starved.is_empty()
    }

    /// Whoever was content at the last look would have been so at each look that was slept through.
    fn make_up_for_sleep(&mut self, now: Time) {
        let previous = now - self.patrol.round;
        let Some(last) = self.patrol.last.filter(|last| *last < previous) else { return };
        let of_apps = self.tenants.values_mut().map(|tenant| &mut tenant.hunger.content_at);
        let stamps = of_apps.chain(self.branches.iter_mut().map(|branch| &mut branch.content_at));
        stamps.filter(|stamp| **stamp == last).for_each(|stamp| *stamp = previous);
    }

    fn starved_in(&mut self, leaf: usize, now: Time) -> Vec<AppKey> {
        let in_line = self.branches[leaf].line.iter().map(|rank| AppKey(rank.id));
        let mut apps: Vec<_> = in_line.filter(|app| self.tenants[app].hunger.next_look <= now).collect();
        // YARN stops at the first app that is not starved.
        let below_share =
            apps.iter().map_while(|app| Some(self.fair_share_starvation(*app, now)).filter(|size| *size != Size::ZERO));
        let (count, total) = below_share.fold((0, Size::ZERO), |(count, total), size| (count + 1, total + size));
        let mut gap = (self.min_share_gap(leaf, now) - total).most(Size::ZERO);
        let calculator = self.config.queues[leaf].order.calculator();
        let mut position = 0;
        apps.retain(|app| {
            let Some(tenant) = self.tenants.get_mut(app) else { return false };
            position += 1;
            if position > count {
                tenant.hunger.of_fair_share = Size::ZERO;
            }
            let wanted = (tenant.demand - tenant.used - tenant.hunger.of_fair_share).most(Size::ZERO);
            (tenant.hunger.of_min_share, gap) = match calculator.compare(self.cluster, wanted, gap) {
                _ if gap == Size::ZERO => (Size::ZERO, gap),
                // One would expect the gap here, and YARN gives what is beyond it.
                Ordering::Greater => ((wanted - gap).most(Size::ZERO), Size::ZERO),
                _ => (wanted, (gap - wanted).most(Size::ZERO)),
            };
            tenant.hunger.total() != Size::ZERO
        });
        apps
    }

    fn fair_share_starvation(&mut self, app: AppKey, now: Time) -> Size {
        let tenant = &self.tenants[&app];
        let settings = &self.config.queues[tenant.leaf];
        let goal = self.share_of(tenant).scaled(settings.fair_share_threshold.into()).least(tenant.demand);
        let is_below = settings.order.is_below(self.cluster, tenant.used, goal);
        let is_overdue =
            settings.fair_share_timeout.is_some_and(|timeout| now.since(tenant.hunger.content_at) >= timeout);
        let starvation = if is_below && is_overdue { (goal - tenant.used).most(Size::ZERO) } else { Size::ZERO };
        self.tenants.entry(app).and_modify(|tenant| {
            tenant.hunger.of_fair_share = starvation;
            if !is_below {
                tenant.hunger.content_at = now;
            }
        });
        starvation
    }

    fn min_share_gap(&mut self, leaf: usize, now: Time) -> Size {
        let settings = &self.config.queues[leaf];
        let branch = &mut self.branches[leaf];
        let gap = (settings.min.least(branch.demand()) - branch.used).most(Size::ZERO);
        if gap == Size::ZERO {
            branch.content_at = now;
        }
        if settings.min_share_timeout.is_some_and(|timeout| now.since(branch.content_at) >= timeout) {
            gap
        } else {
            Size::ZERO
        }
    }

    /// Victims or not, the app then cools down.
    fn relieve(&mut self, state: &State, rule: Preemption, app: AppKey) {
        self.take_for(state, app, state.now + rule.wait_before_kill);
        self.tenants.entry(app).and_modify(|tenant| tenant.hunger.next_look = state.now + rule.cool_down);
    }
}
