//! Offering a node: to the apps that it was cleared for, to its reservation, and then down the tree.

use std::cmp::Reverse;

use super::books::{Branch, Tenant};
use super::config::Assignments;
use super::delay::{Level, Progress};
use super::order::queue_of;
use super::{Fair, ROOT};
use crate::model::queue::QueueKind;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::scheduler::event::Release;
use crate::scheduler::keys::{AppKey, NodeKey};
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::policy::groups::Group;
use crate::scheduler::policy::{Appetite, Proposal};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Spread;
use crate::scheduler::state::node::{Node, Reservation};
use crate::scheduler::state::size::Size;

/// How far the heartbeat under way has come.
#[derive(Clone, Copy, Default)]
pub(super) enum Turn {
    #[default]
    Claims,
    /// With what was free before the first walk.
    Walks {
        placed: u32,
        free: Size,
    },
    Over,
}

/// Continuous scheduling's loop, which sleeps while it can change nothing.
#[derive(Default)]
pub(super) struct Sweep {
    pub due: Option<Time>,
    /// The next is the last.
    nodes: Vec<NodeKey>,
    made: u32,
}

struct Offer<'a> {
    state: &'a State,
    key: NodeKey,
    node: &'a Node,
    /// The nodes that might have had another answer.
    doubt: Appetite,
}

impl Fair {
    pub(super) fn arm_sweep(&mut self, state: &State) {
        if let Some(pause) = self.config.continuous.filter(|_| self.sweep.due.is_none()) {
            self.sweep.due = Some(state.now.next_multiple_of(pause));
        }
    }

    pub(super) fn next_of_sweep(&mut self, state: &State) -> Option<Proposal> {
        if self.sweep.due.take_if(|due| *due <= state.now).is_some() && !self.branches[ROOT].line.is_empty() {
            let free = |node: &NodeKey| state.nodes[*node].free().memory_mb;
            self.sweep.nodes = state.nodes.open_nodes().collect();
            self.sweep.nodes.sort_by_key(|node| Reverse(free(node)));
            // YARN keeps them in a set ordered by free memory, so equals collapse into one.
            self.sweep.nodes.dedup_by_key(|node| free(node));
            self.sweep.nodes.reverse();
        }
        while let Some(&node) = self.sweep.nodes.last() {
            if let Some(proposal) = self.next_for(state, node, self.sweep.made) {
                self.sweep.made += 1;
                return Some(proposal);
            }
            self.sweep.nodes.pop();
            self.sweep.made = 0;
        }
        None
    }

    pub(super) fn next_for(&mut self, state: &State, key: NodeKey, made: u32) -> Option<Proposal> {
        if made == 0 {
            self.turn = Turn::Claims;
        }
        let mut offer = Offer { state, key, node: &state.nodes[key], doubt: Appetite::NoNode };
        let free = offer.node.free();
        let (placed, free_at_first) = match self.turn {
            Turn::Over => return None,
            Turn::Walks { placed, free } => (placed, free),
            Turn::Claims => match (self.serve_claims(&mut offer), &offer.node.reservation) {
                (Some(proposal), _) => return Some(proposal),
                (None, Some(held)) => return Some(self.serve_reservation(&mut offer, held)),
                (None, None) => (0, free),
            },
        };
        let may_go_on = match self.config.per_heartbeat {
            Assignments::AtMost(most) => placed < most.max(1),
            Assignments::HalfOfFree => (free_at_first - free).fits_in(free_at_first.scaled(0.5)),
            Assignments::Unlimited => true,
        };
        let needed = if offer.node.is_open() { Appetite::Promising } else { Appetite::EveryNode };
        if !may_go_on || offer.node.reservation.is_some() || self.appetite < needed {
            return None;
        }
        self.turn = Turn::Walks { placed: placed + 1, free: free_at_first };
        let proposal = self.walk(&mut offer, ROOT, Size::UNLIMITED);
        // A node with room says nothing of full ones, unless no app so much as looked at it.
        if proposal.is_none() && (needed == Appetite::EveryNode || offer.doubt == Appetite::NoNode) {
            self.appetite = offer.doubt;
        }
        proposal
    }

    fn serve_claims(&mut self, offer: &mut Offer) -> Option<Proposal> {
        self.claimants(offer.key).into_iter().find_map(|app| {
            let room = self.room_in(self.tenants[&app].leaf);
            self.serve_app(offer, app, room, None)
        })
    }

    fn serve_reservation(&mut self, offer: &mut Offer, held: &Reservation) -> Proposal {
        let tenant = &self.tenants[&held.app];
        let group = tenant.groups.get(held.priority, held.size);
        let room = self.room_in(tenant.leaf);
        if !group.is_some_and(|group| {
            group.tolerates(offer.node) && held.size.fits_in(room) && self.lets_master_start(tenant.leaf, group)
        }) {
            self.turn = Turn::Walks { placed: 0, free: offer.node.free() };
            return Proposal::Unreserve(offer.key, Release::Excess);
        }
        self.turn = Turn::Over;
        let placed = offer.node.accepts(held.size).then(|| self.serve_app(offer, held.app, room, Some(held)));
        placed.flatten().unwrap_or(Proposal::KeepReserved(offer.key))
    }

    /// What the maximums of a queue and those above it leave.
    pub(super) fn room_in(&self, queue: usize) -> Size {
        let rooms = self.config.upwards(queue).map(|queue| self.branches[queue].max - self.branches[queue].used);
        rooms.fold(Size::UNLIMITED, Size::least)
    }

    /// Where a resource's share is nothing, what is free stands in for it.
    pub(super) fn master_base(&self, leaf: usize) -> Size {
        let branch = &self.branches[leaf];
        let free = self.cluster - self.branches[ROOT].used;
        branch.share.zip(free.least(branch.max), |share, free| if share == 0 { free } else { share })
    }

    pub(super) fn master_limit(&self, leaf: usize) -> Option<Size> {
        let share = f64::from(self.config.queues[leaf].master_share?);
        Some(self.master_base(leaf).map(|amount| (amount as f64 * share).ceil() as i64))
    }

    /// Unlike Capacity, it makes no exception for a leaf's first master.
    pub(super) fn lets_master_start(&self, leaf: usize, group: &Group<Level>) -> bool {
        group.role != Role::Master || self.has_room_for_master(leaf, group.size)
    }

    fn has_room_for_master(&self, leaf: usize, size: Size) -> bool {
        self.master_limit(leaf).is_none_or(|limit| (self.branches[leaf].masters + size).fits_in(limit))
    }

    fn walk(&mut self, offer: &mut Offer, queue: usize, room: Size) -> Option<Proposal> {
        let room = room.least(self.branches[queue].max - self.branches[queue].used);
        let bars_masters =
            self.branches[queue].smallest_master.is_some_and(|smallest| !self.has_room_for_master(queue, smallest));
        let after = |branch: &Branch, seat| if bars_masters { &branch.under_way } else { &branch.line }.after(seat);
        let mut seat = after(&self.branches[queue], None).filter(|_| Size::ZERO.fits_in(room));
        while let Some(rank) = seat {
            let proposal = match self.config.queues[queue].kind {
                QueueKind::Parent => self.walk(offer, queue_of(rank), room),
                QueueKind::Leaf => self.serve_app(offer, AppKey(rank.id), room, None),
            };
            if proposal.is_some() {
                return proposal;
            }
            seat = after(&self.branches[queue], seat);
        }
        None
    }

    /// The first request that is tried decides for the whole app. A reservation narrows them to its own.
    fn serve_app(
        &mut self,
        offer: &mut Offer,
        app: AppKey,
        room: Size,
        only: Option<&Reservation>,
    ) -> Option<Proposal> {
        let state = offer.state;
        let node = offer.node;
        let delay = self.config.delay;
        let tenant = &self.tenants[&app];
        if !self.lets_master_start(tenant.leaf, tenant.groups.iter().find(|group| group.pending > 0)?) {
            return None;
        }
        if state.apps[&app].avoided.contains(&node.host) {
            offer.doubt = Appetite::EveryNode;
            return None;
        }
        let mut tried = None;
        let mut is_counting = false;
        let groups = self.tenants.get_mut(&app)?.groups.pending_mut().filter(|group| group.size.fits_in(room));
        for group in
            groups.filter(|group| only.is_none_or(|held| (held.priority, held.size) == (group.priority, group.size)))
        {
            offer.doubt = offer.doubt.max(Appetite::Promising);
            if !group.tolerates(node) || !node.could_hold(group.size) {
                offer.doubt = Appetite::EveryNode;
                continue;
            }
            let mut reach = Spread::Anywhere;
            if let Some(first) = group.first_particular() {
                let progress = group.memo.count_offer(delay, state.nodes.live(), state.now);
                reach = group.memo.reach(delay);
                is_counting |= progress != Progress::Settled;
                self.relaxed.extend((progress == Progress::Relaxed).then_some((first, reach)));
            }
            if let Some((ask, distance)) = group.nearest(node, |distance| distance <= reach) {
                if node.accepts(group.size) {
                    group.memo.tighten(distance);
                }
                tried = Some((ask, distance, group.size, group.places_named() > 0));
                break;
            }
        }
        if is_counting {
            self.is_stirred = true;
            offer.doubt = Appetite::EveryNode;
            self.arm_sweep(state);
        }
        let (ask, distance, size, is_particular) = tried?;
        if node.accepts(size) {
            return Some(Proposal::Place { ask, node: offer.key });
        }
        if !self.wants_to_reserve(&self.tenants[&app], size) {
            return None;
        }
        let has_claim = self.takings.has_claim(offer.key, app);
        if is_particular || has_claim {
            offer.doubt = Appetite::EveryNode;
        }
        (!has_claim && self.may_reserve_another(offer, app, distance))
            .then_some(Proposal::Reserve { ask, node: offer.key })
    }

    pub(super) fn is_starved(&self, tenant: &Tenant) -> bool {
        let order = self.config.queues[tenant.leaf].order;
        tenant.hunger.of_min_share != Size::ZERO || order.is_below(self.cluster, tenant.used, self.share_of(tenant))
    }

    fn wants_to_reserve(&self, tenant: &Tenant, size: Size) -> bool {
        let calculator = self.config.queues[tenant.leaf].order.calculator();
        calculator.compare(self.cluster, size, self.config.reservation_threshold).is_ge() && self.is_starved(tenant)
    }

    fn may_reserve_another(&self, offer: &Offer, app: AppKey, distance: Spread) -> bool {
        let state = offer.state;
        let rack = offer.node.rack;
        let (nodes, held) = match distance {
            Spread::Host => return true,
            Spread::Rack => {
                let held = state.reserved_by(app).filter(|node| state.nodes[*node].rack == rack);
                (state.nodes.iter().filter(|node| node.rack == rack && node.is_in_service()).count(), held.count())
            }
            Spread::Anywhere => {
                (state.nodes.live(), self.tenants[&app].groups.iter().map(|group| group.reserved.len()).sum())
            }
        };
        (held as f32) < (nodes as f32 * self.config.reservable_nodes).ceil()
    }
}
