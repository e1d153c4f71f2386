//! One heartbeat: walks down the tree, for one allocation or reservation at a time.

use super::config::Kind;
use super::request::{Offer, Reply};
use super::{Capacity, ROOT, UNLABELLED};
use crate::scheduler::event::Release;
use crate::scheduler::keys::{AppKey, NodeKey, PartitionKey};
use crate::scheduler::policy::Proposal;
use crate::scheduler::policy::line::Rank;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Spread;
use crate::scheduler::state::node::Reservation;
use crate::scheduler::state::nodes::Lending;
use crate::scheduler::state::run::Beneficiary;
use crate::scheduler::state::size::Size;

/// How far the heartbeat under way has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    off_switch: u32,
    is_over: bool,
}

impl Capacity {
    /// Whose apps a node of `partition` is offered to: its own, then perhaps those that ask for no label.
    fn askers(&self, state: &State, partition: PartitionKey) -> impl Iterator<Item = usize> + use<> {
        let lends = partition.index() != UNLABELLED && state.nodes[partition].lending == Lending::Shared;
        let asking = |asker: &usize| !self.lanes[*asker][ROOT].line.is_empty();
        [Some(partition.index()).filter(asking), lends.then_some(UNLABELLED).filter(asking)].into_iter().flatten()
    }

    pub(super) fn is_worth_walking(&self, state: &State, partition: PartitionKey) -> bool {
        self.stuck_at[partition.index()] != Some(self.version) && self.askers(state, partition).next().is_some()
    }

    pub(super) fn next_for(&mut self, state: &State, key: NodeKey, made: u32) -> Option<Proposal> {
        if made == 0 {
            self.turn = Turn::default();
        }
        let node = &state.nodes[key];
        if self.turn.is_over || !node.is_worth_offering() {
            return None;
        }
        if let Some(held) = &node.reservation {
            self.turn.is_over = true;
            return Some(self.serve_reservation(state, key, held));
        }
        if !self.is_worth_walking(state, node.partition) {
            return None;
        }
        let partition = node.partition.index();
        let mut offer = Offer::new(state, key);
        let found = self.askers(state, node.partition).find_map(|asker| {
            self.walks += 1;
            offer.asker = asker;
            match self.walk(&mut offer, ROOT, self.total(partition)) {
                Reply::Takes(proposal, distance) => Some((proposal, distance)),
                Reply::Passes | Reply::Blocks(_) => None,
            }
        });
        self.blocker = offer.blocker.filter(|_| found.is_none());
        self.is_stirred |= offer.has_counted;
        self.relaxed.append(&mut offer.relaxed);
        if !offer.has_judged_node {
            self.stuck_at[partition] = Some(self.version);
        }
        let (proposal, distance) = found?;
        self.turn.off_switch += u32::from(distance == Spread::Anywhere);
        self.turn.is_over = matches!(proposal, Proposal::Reserve { .. } | Proposal::Evict { .. })
            || self.turn.off_switch >= self.config.off_switch_per_heartbeat
            || self.config.per_heartbeat.is_some_and(|most| made + 1 >= most);
        Some(proposal)
    }

    /// Whether a queue that holds `held` is at its `limit`, even were it to give up `reserved`.
    fn is_full(&self, partition: usize, held: Size, reserved: Size, limit: Size) -> bool {
        let held = if self.config.continues_looking { held - reserved } else { held };
        self.config.calculator.compare(self.total(partition), held, limit).is_ge()
    }

    fn walk(&mut self, offer: &mut Offer, queue: usize, passed: Size) -> Reply {
        let partition = offer.partition;
        let total = self.total(offer.partition);
        let lane = &self.lanes[partition][queue];
        let limit = if offer.is_borrowing() { total } else { self.config.calculator.min(total, lane.due.max, passed) };
        if let Kind::Leaf(_) = self.config.queues[queue].kind {
            return self.serve_leaf(offer, queue, limit);
        }
        if self.is_full(partition, lane.used - lane.killable, lane.reserved, limit) {
            return Reply::Passes;
        }
        let mut borrowers = offer.is_borrowing().then(|| self.borrowers(offer, queue).into_iter());
        let mut seat = None;
        let mut blocked = Size::ZERO;
        loop {
            seat = match &mut borrowers {
                Some(borrowers) => borrowers.next(),
                None => self.lanes[partition][queue].line.after(seat),
            };
            let Some(child) = seat.map(|rank| rank.id as usize) else { return Reply::Blocks(blocked) };
            match self.walk(offer, child, self.passed_down(partition, queue, child, limit - blocked)) {
                // What a child cannot use yet is kept from those after it, so that large tasks do not starve.
                Reply::Blocks(headroom) => blocked += headroom.most(Size::ZERO),
                Reply::Passes => {}
                taken @ Reply::Takes(..) => return taken,
            }
        }
    }

    /// The children with unlabelled work, in the order of their use of the node's partition.
    fn borrowers(&self, offer: &Offer, parent: usize) -> Vec<Rank> {
        let label = &offer.state.nodes[offer.node.partition].name;
        let children = self.lanes[UNLABELLED][parent].line.iter().map(|rank| rank.id as usize);
        let mut ranks: Vec<_> = children.map(|child| self.queue_rank(offer.partition, child, parent)).collect();
        ranks.sort_by_key(|rank| (!self.config.queues[rank.id as usize].labels.include(label), *rank));
        ranks
    }

    fn serve_leaf(&mut self, offer: &mut Offer, leaf: usize, limit: Size) -> Reply {
        let partition = offer.partition;
        let asker = offer.asker;
        if !offer.is_borrowing() {
            self.lanes[partition][leaf].limit = limit;
        }
        // Once every app is accounted for, the rest of the line belongs to users who were refused.
        let mut seat = None;
        let mut accounted_for = 0;
        while accounted_for < self.lanes[asker][leaf].line.len() {
            seat = self.lanes[asker][leaf].line.after(seat);
            let Some(app) = seat.map(|rank| AppKey(rank.id)) else { break };
            let lane = &self.lanes[partition][leaf];
            let tenant = &self.tenants[&app];
            if self.is_full(partition, lane.used, tenant.reserved, limit) {
                return Reply::Passes;
            }
            let user = tenant.user;
            let holding = &lane.holdings[tenant.user];
            if holding.refused_in == self.walks {
                continue;
            }
            let excess = self.exceeded_user_limit(tenant, partition, holding.used).map(|limit| holding.used - limit);
            let may_swap = self.config.continues_looking && tenant.reserved != Size::ZERO;
            if excess.is_some() && lane.reserved == Size::ZERO {
                accounted_for += self.lanes[asker][leaf].holdings[user].apps_in_line;
                self.lanes[partition][leaf].holdings[user].refused_in = self.walks;
                continue;
            }
            accounted_for += 1;
            if excess.is_some()
                && (!may_swap || self.exceeded_user_limit(tenant, partition, holding.used - tenant.reserved).is_some())
            {
                continue;
            }
            offer.headroom = limit - lane.used;
            offer.excess = excess.unwrap_or_default();
            offer.may_evict = offer.node.killable > 0 && self.is_below_guarantee(partition, leaf);
            let Some(tenant) = self.tenants.get_mut(&app) else { continue };
            match offer.make_to(&self.config, app, tenant) {
                Reply::Passes => {}
                reply => return reply,
            }
        }
        Reply::Passes
    }

    fn is_below_guarantee(&self, partition: usize, leaf: usize) -> bool {
        let lane = &self.lanes[partition][leaf];
        self.config.calculator.compare(self.total(partition), lane.used, lane.due.guaranteed).is_lt()
    }

    /// No limit is checked again, and no delay applies.
    fn serve_reservation(&mut self, state: &State, key: NodeKey, held: &Reservation) -> Proposal {
        let node = &state.nodes[key];
        let leaf = self.tenants[&held.app].leaf;
        let may_evict = node.killable > 0
            && state.nodes[node.host].preempting == 0
            && self.is_below_guarantee(node.partition.index(), leaf);
        let group = self.tenants.get_mut(&held.app).map(|tenant| tenant.groups.of(held.priority, held.size));
        let Some(((ask, _), group)) = group.and_then(|group| Some((group.nearest(node, |_| true)?, group))) else {
            return Proposal::Unreserve(key, Release::Excess);
        };
        if node.accepts(held.size) {
            return Proposal::Place { ask, node: key };
        }
        self.is_stirred |= group.count_re_reservation(&self.config);
        let serves = Beneficiary::Queue(state.apps[&held.app].queue);
        let victims = may_evict.then(|| state.killable_for(key, held.size)).flatten().unwrap_or_default();
        self.outbox.extend(victims.into_iter().map(|victim| Proposal::Preempt { victim, serves }));
        Proposal::KeepReserved(key)
    }
}
