//! What each queue and app holds, kept in step with the engine. Usage is live; demands and shares wait for an update.

use std::collections::BTreeSet;

use super::Fair;
use super::config::{Config, Delay};
use super::delay::Level;
use super::starvation::Hunger;
use crate::model::task::Role;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::admission::{Admission, Master, Rejection, Submission};
use crate::scheduler::keys::{AppKey, NodeKey, PartitionKey};
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::policy::groups::Groups;
use crate::scheduler::policy::line::{Line, Rank};
use crate::scheduler::policy::{Appetite, Notice, Proposal};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Request;
use crate::scheduler::state::node::Reservation;
use crate::scheduler::state::size::Size;

#[derive(Default)]
pub(super) struct Branch {
    pub used: Size,
    pub reserved: Size,
    pub masters: Size,
    pub pending_tasks: u64,
    pub apps: u64,
    pub max: Size,
    /// The sum of its children's, before it is cut to `max`.
    pub raw_demand: Size,
    pub share: Size,
    /// Of each app, where they all weigh the same.
    pub app_share: Size,
    pub runnable: BTreeSet<AppKey>,
    /// Its children, or its runnable apps, that want more.
    pub line: Line,
    /// The part of `line` that needs no master started, which is all that a walk reads while none may.
    pub under_way: Line,
    /// No master that was ever asked for here is smaller.
    pub smallest_master: Option<Size>,
    pub seat: Option<Rank>,
    /// Its place among the queues in order of path, which breaks ties.
    pub ordinal: u32,
    /// When it was last seen with its minimum share.
    pub content_at: Time,
    pub last_app_left: Time,
}

impl Branch {
    pub fn demand(&self) -> Size {
        self.raw_demand.least(self.max)
    }
}

pub(super) struct Tenant {
    pub leaf: usize,
    pub user: Text,
    pub standing: Standing,
    pub used: Size,
    pub reserved: Size,
    pub pending: Size,
    pub demand: Size,
    /// Whether `demand` is on the list for the next update.
    pub is_stale: bool,
    /// Where the apps of its leaf do not all get the same.
    pub own_share: Option<Size>,
    pub groups: Groups<Level>,
    pub seat: Option<Rank>,
    pub seat_under_way: Option<Rank>,
    pub hunger: Hunger,
    /// What its tasks that were chosen as victims hold.
    pub doomed: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Held by a limit on running apps.
    Parked,
    /// Runnable, and with no share until the next update.
    New,
    Sharing,
}

impl Caps for Config {
    fn parent(&self, queue: usize) -> Option<usize> {
        self.queues[queue].parent
    }

    fn of_queue(&self, queue: usize) -> Option<u64> {
        self.queues[queue].max_running_apps
    }

    fn of_user(&self, user: &Text) -> Option<u64> {
        self.running_apps_by_user.get(user).copied().or(self.running_apps_per_user)
    }
}

impl Fair {
    pub(super) fn take_in(
        &mut self,
        state: &State,
        app: AppKey,
        submission: &Submission,
    ) -> Result<Admission, Rejection> {
        let placed = self.config.place(submission);
        self.catch_up(state);
        let leaf = placed?;
        if let Master::Task(size) = submission.master {
            self.normalise_in(state, leaf, size)?;
        }
        let tenant = Tenant {
            leaf,
            user: submission.user.clone(),
            standing: Standing::Parked,
            used: Size::ZERO,
            reserved: Size::ZERO,
            pending: Size::ZERO,
            demand: Size::ZERO,
            is_stale: false,
            own_share: None,
            groups: Groups::new(),
            seat: None,
            seat_under_way: None,
            hunger: Hunger::new(state.now),
            doomed: Size::ZERO,
        };
        self.tenants.insert(app, tenant);
        self.config.upwards(leaf).for_each(|queue| self.branches[queue].apps += 1);
        if self.gate.enter(&self.config, app, leaf, &submission.user) {
            self.make_runnable(state, app);
        }
        let queue = self.config.queues[leaf].path.clone();
        Ok(Admission { queue, priority: None, partition: PartitionKey::default(), lifetime: None })
    }

    fn make_runnable(&mut self, state: &State, app: AppKey) {
        let Some(tenant) = self.tenants.get_mut(&app) else { return };
        tenant.standing = Standing::New;
        let leaf = tenant.leaf;
        self.branches[leaf].runnable.insert(app);
        self.outbox.push_back(Proposal::Activate(app));
        self.owe_shares(state, leaf);
        self.owe_demand(state, app);
        self.reseat_app(app);
    }

    fn let_go(&mut self, state: &State, app: AppKey) {
        let Some(tenant) = self.tenants.remove(&app) else { return };
        for queue in self.config.upwards(tenant.leaf) {
            self.branches[queue].apps -= 1;
            self.branches[queue].last_app_left = state.now;
        }
        self.add_demand(tenant.leaf, Size::ZERO - tenant.demand);
        self.reseat_upwards(tenant.leaf);
        self.branches[tenant.leaf].runnable.remove(&app);
        self.owe_shares(state, tenant.leaf);
        for promoted in self.gate.leave(&self.config, app, tenant.leaf, &tenant.user) {
            self.make_runnable(state, promoted);
        }
    }

    pub(super) fn note_change(&mut self, state: &State) {
        self.appetite = Appetite::EveryNode;
        self.arm_sweep(state);
        if self.patrol.wake(state.now) {
            self.owe_update(state);
        }
    }

    pub(super) fn enter(&mut self, state: &State, notice: Notice) {
        self.note_change(state);
        match notice {
            Notice::AppLeaving(app) => self.let_go(state, app),
            Notice::AskAdded(key) => {
                let ask = &state.asks[key];
                let request = &state.asks[key].request;
                self.tenants.entry(request.app).and_modify(|tenant| tenant.groups.add(state, key));
                self.post(request, 0, ask.pending() as i64);
                self.owe_demand(state, request.app);
            }
            Notice::AskEmptied(key) => {
                let ask = &state.asks[key];
                self.tenants.entry(ask.request.app).and_modify(|tenant| tenant.groups.remove(ask));
            }
            Notice::Cancelled(key) => {
                self.post(&state.asks[key].request, 0, -1);
                self.owe_demand(state, state.asks[key].request.app);
            }
            Notice::Started(key) => {
                let run = &state.runs[key];
                self.post(&run.request, 1, -1);
                self.takings.use_claim(run.node, run.request.app, run.request.size);
            }
            Notice::Ended(key, run) => {
                if self.takings.forget(key) {
                    self.tenants.entry(run.request.app).and_modify(|tenant| tenant.doomed -= run.request.size);
                }
                self.post(&run.request, -1, 0);
                self.owe_demand(state, run.request.app);
            }
            Notice::Reserved(node, held) | Notice::Unreserved(node, held) => self.count_reservation(state, node, held),
            Notice::PhaseChanged(..) | Notice::NodeChanged(_) => {}
        }
    }

    /// Whether a full node may matter to its tasks.
    pub(super) fn is_eager(&self, request: &Request) -> bool {
        let threshold = self.config.reservation_threshold;
        let may_reserve = request.size.memory_mb >= threshold.memory_mb || request.size.vcores >= threshold.vcores;
        may_reserve || (!request.hosts.is_empty() && self.config.delay != Delay::Off)
    }

    /// A leaf keeps its second line only from its first master on.
    fn expect_master(&mut self, request: &Request) {
        let leaf = &mut self.branches[self.tenants[&request.app].leaf];
        let before = leaf.smallest_master;
        leaf.smallest_master = Some(before.map_or(request.size, |smallest| smallest.least(request.size)));
        if before.is_none() {
            leaf.line.iter().collect::<Vec<_>>().into_iter().for_each(|rank| self.reseat_app(AppKey(rank.id)));
        }
    }

    /// Enters a change in how many tasks of a request run, and how many are pending.
    fn post(&mut self, request: &Request, running: i64, pending: i64) {
        if request.role == Role::Master {
            self.expect_master(request);
        }
        if self.is_eager(request) {
            self.eager_tasks = self.eager_tasks.wrapping_add_signed(pending);
        }
        let Some(tenant) = self.tenants.get_mut(&request.app) else { return };
        let used = request.size.times(running);
        tenant.used += used;
        tenant.pending += request.size.times(pending);
        if pending < 0 {
            tenant.groups.of(request.priority, request.size).pending -= 1;
        }
        if request.role == Role::Master {
            self.branches[tenant.leaf].masters += used;
        }
        for queue in self.config.upwards(tenant.leaf) {
            let branch = &mut self.branches[queue];
            branch.used += used;
            branch.pending_tasks = branch.pending_tasks.wrapping_add_signed(pending);
        }
        self.reseat_app(request.app);
    }

    fn count_reservation(&mut self, state: &State, node: NodeKey, held: &Reservation) {
        let Some(tenant) = self.tenants.get_mut(&held.app) else { return };
        let change = tenant.groups.note_reservation(state, node, held);
        tenant.reserved += change;
        self.config.upwards(tenant.leaf).for_each(|queue| self.branches[queue].reserved += change);
    }
}
