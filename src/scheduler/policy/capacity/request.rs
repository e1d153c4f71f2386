//! What an app makes of a node: locality delay, and whether to allocate, reserve or swap.

use std::collections::VecDeque;

use super::UNLABELLED;
use super::books::Tenant;
use super::config::{Config, LocalityDelay};
use crate::model::task::Role;
use crate::scheduler::keys::{AppKey, AskKey, NodeKey};
use crate::scheduler::policy::Proposal;
use crate::scheduler::policy::groups::Group;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Spread;
use crate::scheduler::state::node::Node;
use crate::scheduler::state::size::Size;

/// Each stops where no higher figure could change a decision, so that a cluster can come to rest.
#[derive(Default)]
pub(super) struct Counts {
    /// Since it last got a node near its hosts.
    pub offers: u64,
    /// Since it last got an unlabelled node.
    offers_before_borrowing: u64,
    pub re_reservations: u64,
}

/// A node on its way down the tree.
pub(super) struct Offer<'a> {
    pub state: &'a State,
    key: NodeKey,
    pub node: &'a Node,
    pub partition: usize,
    /// The partition that the apps asked for.
    pub asker: usize,
    /// Of the leaf that it has reached.
    pub headroom: Size,
    pub may_evict: bool,
    /// How far the user whom it has reached is over the limit.
    pub excess: Size,
    /// Whether any app's answer depended on which node this is.
    pub has_judged_node: bool,
    pub has_counted: bool,
    pub blocker: Option<(AppKey, Size)>,
    pub relaxed: VecDeque<(AskKey, Spread)>,
}

pub(super) enum Reply {
    Takes(Proposal, Spread),
    Passes,
    /// The next task is larger than this headroom.
    Blocks(Size),
}

impl Group<Counts> {
    /// How many offers must have passed before it takes a node that far from its hosts.
    pub(super) fn patience(&self, delay: LocalityDelay, nodes: usize, distance: Spread) -> u64 {
        let offers = match (distance, delay.rack) {
            (Spread::Host, _) => 0,
            (Spread::Rack, _) => delay.node,
            (Spread::Anywhere, Some(more)) => delay.node + more,
            (Spread::Anywhere, None) => {
                (self.pending as f32 * (self.places_named() as f32 / nodes as f32).min(1.0)) as i64
            }
        };
        offers.clamp(0, nodes as i64) as u64
    }

    /// How many reservations beyond its pending tasks it has earned by waiting.
    fn starvation(&self, config: &Config) -> u64 {
        let calculator = config.calculator;
        let most = config.max_allocation;
        let part = |size| calculator.ratio(Size::new(most.memory_mb, most.vcores), size, most);
        let ease = 1.0 - part(self.size).min(part(most - config.min_allocation));
        (self.memo.re_reservations as f32 / self.reserved.len() as f32 * ease) as u64
    }

    fn may_claim_more(&self, config: &Config) -> bool {
        let held = self.reserved.len() as u64;
        self.pending > held || self.pending + self.starvation(config) > held
    }

    /// Returns whether it was still worth counting.
    pub(super) fn count_re_reservation(&mut self, config: &Config) -> bool {
        let counts = self.starvation(config) < self.reserved.len() as u64;
        self.memo.re_reservations += u64::from(counts);
        counts
    }
}

impl<'a> Offer<'a> {
    pub fn new(state: &'a State, key: NodeKey) -> Self {
        let node = &state.nodes[key];
        let partition = state.nodes[key].partition.index();
        Self {
            state,
            key,
            node,
            partition,
            asker: partition,
            headroom: Size::ZERO,
            may_evict: false,
            excess: Size::ZERO,
            has_judged_node: false,
            has_counted: false,
            blocker: None,
            relaxed: VecDeque::new(),
        }
    }

    pub fn is_borrowing(&self) -> bool {
        self.asker != self.partition
    }

    fn count(&mut self, counter: &mut u64, most: u64) -> bool {
        let counts = *counter < most;
        *counter += u64::from(counts);
        self.has_counted |= counts;
        counts
    }

    /// The first request that may run here decides for the whole app.
    pub fn make_to(&mut self, config: &Config, app: AppKey, tenant: &mut Tenant) -> Reply {
        let nodes = self.state.nodes.live() as u64;
        let spare = if config.continues_looking { tenant.reserved } else { Size::ZERO };
        for group in tenant.groups.pending_mut() {
            if self.is_borrowing() && group.role == Role::Master && !config.masters_may_borrow {
                break;
            }
            if !config.continues_looking && !group.may_claim_more(config) {
                self.has_judged_node = true;
                continue;
            }
            if !config.calculator.fits(group.size, self.headroom + spare) {
                self.blocker.get_or_insert((app, group.size));
                return Reply::Blocks(self.headroom);
            }
            self.has_judged_node = true;
            if self.asker == UNLABELLED && self.state.nodes.has_shared_partition() {
                self.count(&mut group.memo.offers_before_borrowing, nodes);
            }
            let must_try_own_nodes = self.is_borrowing() && group.memo.offers_before_borrowing < nodes;
            if must_try_own_nodes || self.state.apps[&app].avoided.contains(&self.node.host) {
                break;
            }
            if group.tolerates(self.node) {
                return self.answer(config, group).map_or(Reply::Passes, |(proposal, at)| Reply::Takes(proposal, at));
            }
        }
        Reply::Passes
    }

    fn answer(&mut self, config: &Config, group: &mut Group<Counts>) -> Option<(Proposal, Spread)> {
        let nodes = self.state.nodes.live();
        let is_counted = group.places_named() > 0 && self.count(&mut group.memo.offers, nodes as u64 + 1);
        let patience = |distance| group.patience(config.locality, nodes, distance);
        let (ask, distance) = group.nearest(self.node, |distance| group.memo.offers > patience(distance))?;
        let proposal = self.claim(config, group, ask)?;
        if is_counted && distance != Spread::Host && group.memo.offers == patience(distance) + 1 {
            self.relaxed.push_back((ask, distance));
        }
        if distance == Spread::Host || (distance == Spread::Rack && config.locality.resets_on_rack) {
            group.memo.offers = 0;
        }
        if self.partition == UNLABELLED {
            group.memo.offers_before_borrowing = 0;
        }
        Some((proposal, distance))
    }

    fn claim(&self, config: &Config, group: &Group<Counts>, ask: AskKey) -> Option<Proposal> {
        let node = self.key;
        let calculator = config.calculator;
        let owed = (group.size - self.headroom).most(self.excess);
        let must_swap = calculator.is_something(owed) || !group.may_claim_more(config);
        match (self.node.accepts(group.size), must_swap) {
            (true, false) => Some(Proposal::Place { ask, node }),
            (true, true) => {
                let is_here = |other: &NodeKey| self.state.nodes[*other].partition == self.node.partition;
                let reserved =
                    group.reserved.iter().copied().find(is_here).filter(|_| calculator.fits(owed, group.size))?;
                Some(Proposal::Swap { ask, node, reserved })
            }
            (false, false) if self.may_evict && self.state.killable_for(node, group.size).is_some() => {
                Some(Proposal::Evict { ask, node })
            }
            (false, false) if self.node.could_hold(group.size) => Some(Proposal::Reserve { ask, node }),
            (false, _) => None,
        }
    }
}
