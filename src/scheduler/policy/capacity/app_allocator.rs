//! Decides what one app does with an offered node: wait for better locality, allocate, reserve, or swap a reservation.
//!
//! This corresponds to YARN's `RegularContainerAllocator`.

use std::collections::VecDeque;

use super::UNLABELLED;
use super::config::{CapacityConfig, LocalityDelay};
use super::usage::CapacityAppState;
use crate::model::task::Role;
use crate::scheduler::ids::{AppKey, AskKey, NodeKey};
use crate::scheduler::policy::Proposal;
use crate::scheduler::policy::request_groups::RequestGroup;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::LocalityScope;
use crate::scheduler::state::node::SchedulerNode;
use crate::scheduler::state::resource_size::ResourceSize;

/// What the Capacity policy counts for each request group.
///
/// Each counter stops where a higher value could not change any decision. Otherwise every heartbeat would change the
/// policy, and a simulated cluster could never become idle.
#[derive(Default)]
pub(super) struct RequestCounters {
    /// The offers since the group last got a node near its preferred hosts. YARN calls them scheduling opportunities.
    pub offers: u64,
    /// The offers since the group last got a node without a label.
    offers_before_borrowing: u64,
    /// How often a reserved node has been offered again and still had too little room.
    pub re_reservations: u64,
}

/// A node that is being offered down the tree of queues, with what the walk has found so far.
pub(super) struct CapacityOffer<'a> {
    pub state: &'a SchedulerState,
    key: NodeKey,
    pub node: &'a SchedulerNode,
    /// The node's partition.
    pub partition: usize,
    /// The partition that the apps of this walk asked for. It differs from `partition` if they would borrow the node.
    pub requested_partition: usize,
    /// The headroom of the leaf that the walk has reached.
    pub headroom: ResourceSize,
    /// Whether that leaf may stop the node's killable tasks to make room.
    pub may_evict: bool,
    /// How far the user of the current app is over the user limit.
    pub excess: ResourceSize,
    /// Whether any app's answer depended on which node this is.
    pub depends_on_node: bool,
    /// Whether the walk has raised any of the [`RequestCounters`].
    pub counter_changed: bool,
    /// The app and size of the first task that was too large for its headroom.
    pub blocker: Option<(AppKey, ResourceSize)>,
    /// The asks whose locality delay ran out during the walk.
    pub relaxed: VecDeque<(AskKey, LocalityScope)>,
}

/// The result of offering a node to a queue or an app.
pub(super) enum OfferResult {
    /// A task takes or reserves the node, at this distance from its preferred hosts.
    Assigned(Proposal, LocalityScope),
    /// The node is not used, and may be offered to the next queue or app.
    Skipped,
    /// The next task is larger than the headroom, which is given here.
    Blocked(ResourceSize),
}

impl RequestGroup<RequestCounters> {
    /// How many offers the group must miss before it accepts a node at `distance` from its preferred hosts.
    pub(super) fn offers_to_miss(&self, delay: LocalityDelay, nodes: usize, distance: LocalityScope) -> u64 {
        let offers = match (distance, delay.rack) {
            (LocalityScope::Host, _) => 0,
            (LocalityScope::Rack, _) => delay.node,
            (LocalityScope::Anywhere, Some(more)) => delay.node + more,
            (LocalityScope::Anywhere, None) => {
                (self.pending as f32 * (self.preferred_locations() as f32 / nodes as f32).min(1.0)) as i64
            }
        };
        offers.clamp(0, nodes as i64) as u64
    }

    /// How many nodes the group may reserve beyond its pending tasks, because its reservations have waited for long.
    fn starvation(&self, config: &CapacityConfig) -> u64 {
        let calculator = config.calculator;
        let max = config.max_allocation;
        let part = |size| calculator.ratio(ResourceSize::new(max.memory_mb, max.vcores), size, max);
        let size_factor = 1.0 - part(self.size).min(part(max - config.min_allocation));
        (self.policy_data.re_reservations as f32 / self.reserved.len() as f32 * size_factor) as u64
    }

    /// Whether the group may have another node without giving up one of its reservations.
    fn may_allocate_or_reserve(&self, config: &CapacityConfig) -> bool {
        let held = self.reserved.len() as u64;
        self.pending > held || self.pending + self.starvation(config) > held
    }

    /// Counts an offer of one of the cluster's `nodes` unless a higher count could change nothing, and returns whether
    /// it did.
    pub(super) fn count_offer(&mut self, nodes: usize) -> bool {
        let is_counted = self.policy_data.offers <= nodes as u64;
        self.policy_data.offers += u64::from(is_counted);
        is_counted
    }

    /// Counts a re-reservation unless a higher count could change nothing, and returns whether it did.
    pub(super) fn count_re_reservation(&mut self, config: &CapacityConfig) -> bool {
        let is_counted = self.starvation(config) < self.reserved.len() as u64;
        self.policy_data.re_reservations += u64::from(is_counted);
        is_counted
    }
}

impl<'a> CapacityOffer<'a> {
    pub fn new(state: &'a SchedulerState, key: NodeKey) -> Self {
        let node = &state.nodes[key];
        let partition = node.partition.index();
        Self {
            state,
            key,
            node,
            partition,
            requested_partition: partition,
            headroom: ResourceSize::ZERO,
            may_evict: false,
            excess: ResourceSize::ZERO,
            depends_on_node: false,
            counter_changed: false,
            blocker: None,
            relaxed: VecDeque::new(),
        }
    }

    pub fn is_borrowing(&self) -> bool {
        self.requested_partition != self.partition
    }

    /// Offers the node to an app. The first request that may run on any node decides for the whole app.
    pub fn offer_to_app(
        &mut self,
        config: &CapacityConfig,
        app: AppKey,
        app_state: &mut CapacityAppState,
    ) -> OfferResult {
        let nodes = self.state.nodes.live() as u64;
        let releasable = if config.continues_looking {
            app_state.reserved_in(self.state, self.partition)
        } else {
            ResourceSize::ZERO
        };
        for group in app_state.groups.pending_mut() {
            if self.is_borrowing() && group.role == Role::Master && !config.masters_may_borrow {
                break;
            }
            if !config.continues_looking && !group.may_allocate_or_reserve(config) {
                self.depends_on_node = true;
                continue;
            }
            if !config.calculator.fits(group.size, self.headroom + releasable) {
                self.blocker.get_or_insert((app, group.size));
                return OfferResult::Blocked(self.headroom);
            }
            self.depends_on_node = true;
            if self.requested_partition == UNLABELLED && self.state.nodes.has_shared_partition() {
                let offers = &mut group.policy_data.offers_before_borrowing;
                self.counter_changed |= *offers < nodes;
                *offers = nodes.min(*offers + 1);
            }
            let must_try_own_nodes = self.is_borrowing() && group.policy_data.offers_before_borrowing < nodes;
            if must_try_own_nodes || self.state.apps[&app].avoided.contains(&self.node.host) {
                break;
            }
            if !group.can_run_on(self.node) {
                continue;
            }
            match self.try_request(config, group) {
                Some((proposal, distance)) => return OfferResult::Assigned(proposal, distance),
                None if group.spread == LocalityScope::Anywhere => break,
                None => {}
            }
        }
        OfferResult::Skipped
    }

    /// Applies the locality delay to a request group. If the group accepts the node, this returns what to do there, and
    /// how far the node is from the preferred hosts.
    fn try_request(
        &mut self,
        config: &CapacityConfig,
        group: &mut RequestGroup<RequestCounters>,
    ) -> Option<(Proposal, LocalityScope)> {
        let nodes = self.state.nodes.live();
        group.start_offer(self.state, self.key);
        let offers = group.policy_data.offers + 1;
        let offers_to_miss = |distance| group.offers_to_miss(config.locality, nodes, distance);
        let nearest = group.nearest(self.node, |distance| offers > offers_to_miss(distance));
        let accepted =
            nearest.and_then(|(ask, distance)| Some((ask, distance, self.choose_proposal(config, group, ask)?)));
        let has_run_out = |distance| {
            group.preferred_locations() > 0 && distance != LocalityScope::Host && offers == offers_to_miss(distance) + 1
        };
        self.relaxed.extend(accepted.map(|(ask, distance, _)| (ask, distance)).filter(|(_, at)| has_run_out(*at)));
        // An offer that is refused does not count for a request that may not leave its hosts or racks.
        if accepted.is_some() || group.spread == LocalityScope::Anywhere {
            self.counter_changed |= group.count_offer(nodes);
        }
        let (_, distance, proposal) = accepted?;
        if distance == LocalityScope::Host || (distance == LocalityScope::Rack && config.locality.resets_on_rack) {
            group.policy_data.offers = 0;
        }
        if self.partition == UNLABELLED {
            group.policy_data.offers_before_borrowing = 0;
        }
        Some((proposal, distance))
    }

    /// Chooses whether to allocate, swap a reservation, evict or reserve. A reservation must be given up if the queue
    /// or the user is over its limit, or the group already has all the nodes that it may have.
    fn choose_proposal(
        &self,
        config: &CapacityConfig,
        group: &RequestGroup<RequestCounters>,
        ask: AskKey,
    ) -> Option<Proposal> {
        let node = self.key;
        let calculator = config.calculator;
        let to_unreserve = (group.size - self.headroom).max_each(self.excess);
        let must_swap = calculator.is_above_zero(to_unreserve) || !group.may_allocate_or_reserve(config);
        let reserved =
            group.reserved.first().copied().filter(|_| must_swap && calculator.fits(to_unreserve, group.size));
        if must_swap && reserved.is_none() {
            None
        } else if self.node.accepts(group.size) {
            Some(reserved.map_or(Proposal::Place { ask, node }, |reserved| Proposal::Swap { ask, node, reserved }))
        } else if self.may_evict && self.state.killable_for(node, group.size).is_some() {
            Some(Proposal::Evict { ask, node, reserved })
        } else {
            (!must_swap && self.node.could_hold(group.size)).then_some(Proposal::Reserve { ask, node })
        }
    }
}
