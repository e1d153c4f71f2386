//! Assigns tasks to a node at its heartbeat. Each walk down the tree of queues finds one allocation or reservation.

use super::app_allocator::{CapacityOffer, OfferResult};
use super::config::CapacityQueueKind;
use super::{CapacityPolicy, ROOT, UNLABELLED};
use crate::scheduler::event::UnreserveReason;
use crate::scheduler::ids::{AppKey, NodeKey, PartitionKey};
use crate::scheduler::policy::Proposal;
use crate::scheduler::policy::serving_order::Rank;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::LocalityScope;
use crate::scheduler::state::node::NodeReservation;
use crate::scheduler::state::nodes::Exclusivity;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::Beneficiary;

/// How far the current heartbeat has come.
#[derive(Clone, Copy, Default)]
pub(super) struct CapacityHeartbeat {
    /// How many of its assignments were neither on a preferred host nor on its rack.
    off_switch: u32,
    /// How many assignments and reservations it has proposed.
    made: u32,
    is_over: bool,
}

impl CapacityPolicy {
    /// The partitions whose apps are offered a node of `partition`. Its own apps come first. If the partition is not
    /// exclusive, the apps that ask for no label come next.
    fn requested_partitions(
        &self,
        state: &SchedulerState,
        partition: PartitionKey,
    ) -> impl Iterator<Item = usize> + use<> {
        let is_shared = partition.index() != UNLABELLED && state.nodes[partition].exclusivity == Exclusivity::Shared;
        let has_pending =
            |requested_partition: &usize| !self.usage[*requested_partition][ROOT].serving_order.is_empty();
        [Some(partition.index()).filter(has_pending), is_shared.then_some(UNLABELLED).filter(has_pending)]
            .into_iter()
            .flatten()
    }

    /// Whether any app wants a node of `partition`, and no walk has shown since the last change that none can have one.
    pub(super) fn is_worth_walking(&self, state: &SchedulerState, partition: PartitionKey) -> bool {
        self.failed_at_version[partition.index()] != Some(self.version)
            && self.requested_partitions(state, partition).next().is_some()
    }

    /// The next proposal for a node. `made` is how many have been committed so far in this heartbeat.
    pub(super) fn next_proposal(&mut self, state: &SchedulerState, key: NodeKey, made: u32) -> Option<Proposal> {
        if made == 0 {
            self.heartbeat = CapacityHeartbeat::default();
        }
        let node = &state.nodes[key];
        if self.heartbeat.is_over || !node.is_worth_offering() {
            return None;
        }
        if let Some(held) = &node.reservation {
            self.heartbeat = CapacityHeartbeat { made: made + 1, is_over: true, ..self.heartbeat };
            return Some(self.serve_reservation(state, key, held));
        }
        if !self.is_worth_walking(state, node.partition) {
            return None;
        }
        let partition = node.partition.index();
        let mut offer = CapacityOffer::new(state, key);
        let found = self.requested_partitions(state, node.partition).find_map(|requested_partition| {
            self.walks += 1;
            offer.requested_partition = requested_partition;
            match self.walk(&mut offer, ROOT, self.total(partition)) {
                OfferResult::Assigned(proposal, distance) => Some((proposal, distance)),
                OfferResult::Skipped | OfferResult::Blocked(_) => None,
            }
        });
        self.blocker = offer.blocker.filter(|_| found.is_none());
        self.is_dirty |= offer.counter_changed;
        self.relaxed.append(&mut offer.relaxed);
        if !offer.depends_on_node {
            self.failed_at_version[partition] = Some(self.version);
        }
        let (proposal, distance) = found?;
        self.heartbeat.off_switch += u32::from(distance == LocalityScope::Anywhere);
        self.heartbeat.made = made + 1;
        self.heartbeat.is_over = matches!(proposal, Proposal::Reserve { .. })
            || self.heartbeat.off_switch >= self.config.off_switch_per_heartbeat
            || self.config.per_heartbeat.is_some_and(|max| made + 1 >= max);
        if matches!(proposal, Proposal::Evict { .. }) {
            self.interrupt_heartbeat(key);
        }
        Some(proposal)
    }

    /// Puts the heartbeat of `node` aside until the tasks that it evicts have stopped.
    fn interrupt_heartbeat(&mut self, node: NodeKey) {
        self.interrupted_heartbeats.insert(node, self.heartbeat);
        self.heartbeat.is_over = true;
    }

    /// The next proposal of a heartbeat that has evicted tasks. YARN frees their room at once and goes on. Here they
    /// have to stop first, and the heartbeat goes on from there.
    pub(super) fn resume_heartbeat(&mut self, state: &SchedulerState) -> Option<Proposal> {
        // A proposal that changed nothing was rejected, and would only be made again.
        if let Some((node, _)) = self.resumed_heartbeat.take().filter(|(_, version)| *version != self.version)
            && let Some(proposal) = self.next_proposal(state, node, self.heartbeat.made)
        {
            self.resumed_heartbeat = Some((node, self.version));
            return Some(proposal);
        }
        let have_stopped = |node: &NodeKey| state.nodes[state.nodes[*node].host].preempting == 0;
        loop {
            let (key, heartbeat) = self.interrupted_heartbeats.extract_if(.., |node, _| have_stopped(node)).next()?;
            let node = &state.nodes[key];
            let Some(held) = node.reservation.as_ref().filter(|held| node.accepts(held.size)) else { continue };
            self.heartbeat = heartbeat;
            self.resumed_heartbeat = Some((key, self.version));
            return Some(self.serve_reservation(state, key, held));
        }
    }

    /// Whether a queue that uses `held` has reached `limit`. With `reservations-continue-look-all-nodes`, `reserved`
    /// does not count, because the queue could give it up.
    fn is_full(&self, partition: usize, held: ResourceSize, reserved: ResourceSize, limit: ResourceSize) -> bool {
        let held = if self.config.continues_looking { held - reserved } else { held };
        self.config.calculator.compare(self.total(partition), held, limit).is_ge()
    }

    /// Offers the node to a queue, and through it to its children in order. `passed` is the limit from its parent.
    fn walk(&mut self, offer: &mut CapacityOffer, queue: usize, passed: ResourceSize) -> OfferResult {
        let partition = offer.partition;
        let total = self.total(partition);
        let usage = &self.usage[partition][queue];
        let limit =
            if offer.is_borrowing() { total } else { self.config.calculator.min(total, usage.entitlement.max, passed) };
        if let CapacityQueueKind::Leaf(_) = self.config.queues[queue].kind {
            return self.serve_leaf(offer, queue, limit);
        }
        // Whatever the node's partition, YARN takes the reservations that could be given up from the one without a label.
        if self.is_full(partition, usage.used - usage.killable, self.usage[UNLABELLED][queue].reserved, limit) {
            return OfferResult::Skipped;
        }
        let mut borrowers = offer.is_borrowing().then(|| self.borrowers(offer, queue).into_iter());
        let mut cursor = None;
        let mut blocked = ResourceSize::ZERO;
        loop {
            cursor = match &mut borrowers {
                Some(borrowers) => borrowers.next(),
                None => self.usage[partition][queue].serving_order.after(cursor),
            };
            let Some(child) = cursor.map(|rank| rank.id as usize) else { return OfferResult::Blocked(blocked) };
            match self.walk(offer, child, self.limit_for_child(partition, queue, child, limit - blocked)) {
                // Headroom that a child cannot use yet is kept from the later children, so that large tasks do not
                // starve.
                OfferResult::Blocked(headroom) => blocked += headroom.max_each(ResourceSize::ZERO),
                OfferResult::Skipped => {}
                taken @ OfferResult::Assigned(..) => return taken,
            }
        }
    }

    /// The children of `parent` that have unlabelled work, ordered by their use of the node's partition. Those that
    /// have access to its label come first.
    fn borrowers(&self, offer: &CapacityOffer, parent: usize) -> Vec<Rank> {
        let label = &offer.state.nodes[offer.node.partition].name;
        let children = self.usage[UNLABELLED][parent].serving_order.iter().map(|rank| rank.id as usize);
        let mut ranks: Vec<_> = children.map(|child| self.queue_rank(offer.partition, child, parent)).collect();
        ranks.sort_by_key(|rank| (!self.config.queues[rank.id as usize].labels.include(label), *rank));
        ranks
    }

    /// Offers the node to the apps of a leaf in order, and skips those whose user is over the user limit.
    fn serve_leaf(&mut self, offer: &mut CapacityOffer, leaf: usize, limit: ResourceSize) -> OfferResult {
        let partition = offer.partition;
        let requested_partition = offer.requested_partition;
        if !offer.is_borrowing() {
            self.usage[partition][leaf].limit = limit;
        }
        // The apps of a refused user are all counted at once. When every app has been counted, the rest of the serving
        // order belongs to refused users and need not be read.
        let mut cursor = None;
        let mut accounted_for = 0;
        while accounted_for < self.usage[requested_partition][leaf].serving_order.len() {
            cursor = self.usage[requested_partition][leaf].serving_order.after(cursor);
            let Some(app) = cursor.map(|rank| AppKey(rank.id)) else { break };
            let usage = &self.usage[partition][leaf];
            let app_state = &self.apps[&app];
            let releasable = app_state.reserved_in(offer.state, UNLABELLED);
            if self.is_full(partition, usage.used, releasable, limit) {
                return OfferResult::Skipped;
            }
            let user = app_state.user;
            let user_usage = &usage.by_user[app_state.user];
            if user_usage.refused_in_walk == self.walks {
                continue;
            }
            let user_limit = self.exceeded_user_limit(app_state, partition, user_usage.used);
            let excess = user_limit.map(|user_limit| user_usage.used - user_limit);
            // A user over the limit may still swap a reservation. Whatever the node's partition, YARN judges that by the
            // user's figures in the one without a label.
            let unlabelled = &self.usage[UNLABELLED][leaf];
            let is_refused = user_limit.is_some_and(|user_limit| {
                let held = unlabelled.by_user[user].used - releasable;
                !self.config.continues_looking
                    || self.config.calculator.compare(self.total(partition), held, user_limit).is_gt()
            });
            if is_refused && unlabelled.reserved == ResourceSize::ZERO {
                accounted_for += self.usage[requested_partition][leaf].by_user[user].ranked_apps;
                self.usage[partition][leaf].by_user[user].refused_in_walk = self.walks;
                continue;
            }
            accounted_for += 1;
            if is_refused {
                continue;
            }
            offer.headroom = limit - usage.used;
            offer.excess = excess.unwrap_or_default();
            offer.may_evict = offer.node.killable > 0 && self.is_below_guarantee(partition, leaf);
            let Some(app_state) = self.apps.get_mut(&app) else { continue };
            match offer.offer_to_app(&self.config, app, app_state) {
                OfferResult::Skipped => {}
                result => return result,
            }
        }
        OfferResult::Skipped
    }

    fn is_below_guarantee(&self, partition: usize, leaf: usize) -> bool {
        let usage = &self.usage[partition][leaf];
        self.config.calculator.compare(self.total(partition), usage.used, usage.entitlement.guaranteed).is_lt()
    }

    /// Fulfils, keeps or releases the reservation of a node. No limit is checked again, and no locality delay applies.
    fn serve_reservation(&mut self, state: &SchedulerState, key: NodeKey, held: &NodeReservation) -> Proposal {
        let node = &state.nodes[key];
        let leaf = self.apps[&held.app].leaf;
        let may_evict = node.killable > 0
            && state.nodes[node.host].preempting == 0
            && self.is_below_guarantee(node.partition.index(), leaf);
        let group =
            self.apps.get_mut(&held.app).map(|app_state| app_state.groups.get_or_insert(held.priority, held.size));
        let Some(((ask, _), group)) = group.and_then(|group| Some((group.nearest(node, |_| true)?, group))) else {
            return Proposal::Unreserve(key, UnreserveReason::Excess);
        };
        self.is_dirty |= group.count_offer(state.nodes.live());
        if node.accepts(held.size) {
            return Proposal::Place { ask, node: key };
        }
        self.is_dirty |= group.count_re_reservation(&self.config);
        let serves = Beneficiary::Queue(state.apps[&held.app].queue);
        let victims = may_evict.then(|| state.killable_for(key, held.size)).flatten().unwrap_or_default();
        if !victims.is_empty() {
            self.interrupt_heartbeat(key);
        }
        self.outbox.extend(victims.into_iter().map(|victim| Proposal::Preempt { victim, serves }));
        Proposal::KeepReserved(key)
    }
}
