//! The periodic update of demands and shares. It costs what has changed, and sleeps while nothing has.

use std::collections::BTreeSet;
use std::mem::take;

use super::Fair;
use super::books::{Branch, Standing, Tenant};
use super::config::{Claim, Order, divide};
use crate::model::time::Time;
use crate::scheduler::keys::AppKey;
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::policy::{Appetite, room};
use crate::scheduler::state::State;
use crate::scheduler::state::size::Size;

/// What the next update has to do.
#[derive(Default)]
pub(super) struct Backlog {
    pub due: Option<Time>,
    demands: Vec<AppKey>,
    /// Leaves whose apps' shares are out of date.
    leaves: BTreeSet<usize>,
    /// Which queues had a runnable app, when their shares were last worked out.
    active: Vec<bool>,
}

impl Fair {
    pub(super) fn owe_update(&mut self, state: &State) {
        let interval = self.config.update_interval;
        if interval.is_zero() {
            self.backlog.due = Some(state.now);
        } else if self.backlog.due.is_none() {
            self.backlog.due = Some(state.now.next_multiple_of(interval));
        }
    }

    pub(super) fn owe_demand(&mut self, state: &State, app: AppKey) {
        if let Some(tenant) = self.tenants.get_mut(&app).filter(|tenant| !tenant.is_stale) {
            tenant.is_stale = true;
            self.backlog.demands.push(app);
            self.owe_update(state);
        }
    }

    pub(super) fn owe_shares(&mut self, state: &State, leaf: usize) {
        self.backlog.leaves.insert(leaf);
        self.owe_update(state);
    }

    pub(super) fn is_behind(&self, state: &State) -> bool {
        self.generation != Some(state.nodes.generation()) || self.backlog.due.is_some_and(|due| due <= state.now)
    }

    /// Takes in new queues, and runs an update if one is due or the nodes have changed.
    pub(super) fn catch_up(&mut self, state: &State) {
        if self.branches.len() < self.config.queues.len() {
            self.add_branches(state);
        }
        if !self.is_behind(state) {
            return;
        }
        if self.generation.replace(state.nodes.generation()) != Some(state.nodes.generation()) {
            self.resize(state);
        }
        self.backlog.due = None;
        self.is_stirred |= !self.backlog.demands.is_empty() || !self.backlog.leaves.is_empty();
        self.update_demands();
        self.update_shares();
        self.is_stirred |= self.look_for_starvation(state);
        if self.is_stirred {
            self.appetite = Appetite::EveryNode;
            self.arm_sweep(state);
        }
    }

    fn add_branches(&mut self, state: &State) {
        let new = self.config.queues[self.branches.len()..].iter().map(|queue| queue.max_in(self.cluster));
        let content_at = state.now;
        let last_app_left = state.now;
        self.branches.extend(new.map(|max| Branch { max, content_at, last_app_left, ..Branch::default() }));
        let mut by_path: Vec<_> = (0..self.branches.len()).collect();
        by_path.sort_by_key(|queue| &self.config.queues[*queue].path);
        by_path.into_iter().zip(0..).for_each(|(queue, ordinal)| self.branches[queue].ordinal = ordinal);
        self.reseat_queues();
    }

    fn reseat_queues(&mut self) {
        for queue in 0..self.branches.len() {
            if self.branches[queue].seat.is_some() {
                self.reseat_upwards(queue);
            }
        }
    }

    fn resize(&mut self, state: &State) {
        self.cluster = state.nodes.partitions().map(|partition| state.nodes[partition].size).sum();
        self.largest_node = room::largest_node(state);
        for (queue, settings) in self.config.queues.iter().enumerate().rev() {
            self.branches[queue].max = settings.max_in(self.cluster);
            if !settings.children.is_empty() {
                self.branches[queue].raw_demand =
                    settings.children.iter().map(|child| self.branches[*child].demand()).sum();
            }
        }
        let seated: Vec<_> =
            self.tenants.iter().filter(|(_, tenant)| tenant.seat.is_some()).map(|(app, _)| *app).collect();
        seated.into_iter().for_each(|app| self.reseat_app(app));
        self.backlog.active.clear();
        self.backlog.leaves.extend(0..self.branches.len());
    }

    fn update_demands(&mut self) {
        for app in take(&mut self.backlog.demands) {
            let Some(tenant) = self.tenants.get_mut(&app) else { continue };
            let leaf = tenant.leaf;
            let change = tenant.used + tenant.pending - tenant.demand;
            tenant.demand = tenant.used + tenant.pending;
            tenant.is_stale = false;
            if tenant.standing == Standing::New {
                tenant.standing = Standing::Sharing;
            }
            self.backlog.leaves.extend(self.config.weighs_by_size.then_some(leaf));
            self.add_demand(leaf, change);
            self.reseat_app(app);
        }
    }

    pub(super) fn add_demand(&mut self, leaf: usize, mut change: Size) {
        for queue in self.config.upwards(leaf) {
            let branch = &mut self.branches[queue];
            let before = branch.demand();
            branch.raw_demand += change;
            change = branch.demand() - before;
        }
    }

    fn update_shares(&mut self) {
        let mut leaves = take(&mut self.backlog.leaves);
        let is_active = |queue: usize| self.gate.running(queue) > 0;
        if leaves.iter().any(|leaf| self.backlog.active.get(*leaf) != Some(&is_active(*leaf))) {
            self.backlog.active = (0..self.branches.len()).map(is_active).collect();
            for (queue, share) in self.config.shares(self.cluster, is_active).into_iter().enumerate() {
                if std::mem::replace(&mut self.branches[queue].share, share) != share {
                    leaves.insert(queue);
                }
            }
        }
        leaves.into_iter().for_each(|leaf| self.share_among_apps(leaf));
    }

    fn share_among_apps(&mut self, leaf: usize) {
        let order = self.config.queues[leaf].order;
        let branch = &self.branches[leaf];
        let Some(&oldest) = branch.runnable.first() else { return };
        let whole = if order == Order::Fair { Size::new(branch.share.memory_mb, 0) } else { branch.share };
        if order == Order::Fifo {
            self.tenants.entry(oldest).and_modify(|tenant| tenant.own_share = Some(whole));
        } else if self.config.weighs_by_size {
            let claim = |app| Claim {
                weight: self.weight_of(&self.tenants[app]),
                min: 0,
                max: Size::UNLIMITED.memory_mb,
                is_active: true,
            };
            let claims: Vec<_> = branch.runnable.iter().map(claim).collect();
            let parts = whole.amounts().map(|total| if total > 0 { divide(total, &claims) } else { Vec::new() });
            for (position, app) in branch.runnable.iter().enumerate() {
                let share = Size::from_amounts(parts.each_ref().map(|parts| parts.get(position).copied().unwrap_or(0)));
                self.tenants.entry(*app).and_modify(|tenant| tenant.own_share = Some(share));
            }
        } else {
            // What the search for a ratio comes to when all the terms are the same.
            let apps = branch.runnable.len() as i64;
            self.branches[leaf].app_share = whole.map(|total| (total + apps - 1) / apps);
        }
    }

    /// As of the last update.
    pub(super) fn share_of(&self, tenant: &Tenant) -> Size {
        match tenant.standing {
            Standing::Sharing => tenant.own_share.unwrap_or(self.branches[tenant.leaf].app_share),
            Standing::Parked | Standing::New => Size::ZERO,
        }
    }
}
