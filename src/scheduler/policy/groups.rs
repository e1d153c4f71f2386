//! An app's asks as YARN sees them: one request for each priority and size, with counts by host and rack.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::model::app::AskPriority;
use crate::model::task::Role;
use crate::scheduler::keys::{AskKey, HostKey, NodeKey, RackKey, Turn};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::{Ask, Spread};
use crate::scheduler::state::node::{Node, Reservation};
use crate::scheduler::state::size::Size;

type Asks = BTreeMap<Turn, AskKey>;

/// It outlives its asks, and so does what a policy notes in `memo`.
pub struct Group<Memo> {
    pub priority: AskPriority,
    pub size: Size,
    pub role: Role,
    pub spread: Spread,
    pub pending: u64,
    pub reserved: Vec<NodeKey>,
    pub memo: Memo,
    /// The first of `indifferent`, which nearly every placement wants.
    oldest: Option<AskKey>,
    indifferent: Asks,
    particular: Option<Box<Preferences>>,
}

/// The asks that name hosts.
#[derive(Default)]
struct Preferences {
    /// With the racks that each was filed under.
    all: BTreeMap<Turn, (AskKey, Vec<RackKey>)>,
    by_host: FxHashMap<HostKey, Asks>,
    by_rack: FxHashMap<RackKey, Asks>,
}

fn oldest(asks: &Asks) -> Option<AskKey> {
    asks.first_key_value().map(|(_, ask)| *ask)
}

fn unfile<Place: Hash + Eq>(index: &mut FxHashMap<Place, Asks>, place: &Place, turn: Turn) {
    if index.get_mut(place).is_some_and(|asks| asks.remove(&turn).is_some() && asks.is_empty()) {
        index.remove(place);
    }
}

impl<Memo> Group<Memo> {
    /// How many hosts and racks its pending tasks name.
    pub fn places_named(&self) -> usize {
        self.particular.as_ref().map_or(0, |named| named.by_host.len() + named.by_rack.len())
    }

    /// The oldest ask that `node` would serve at that distance, or nearer.
    pub fn ask_for(&self, node: &Node, distance: Spread) -> Option<AskKey> {
        match distance {
            Spread::Host => oldest(self.particular.as_ref()?.by_host.get(&node.host)?),
            Spread::Rack => oldest(self.particular.as_ref()?.by_rack.get(&node.rack)?),
            Spread::Anywhere => self.oldest.or_else(|| self.first_particular()),
        }
    }

    /// The ask that is most at home on `node`, among the distances that are `allowed`.
    pub fn nearest(&self, node: &Node, allowed: impl Fn(Spread) -> bool) -> Option<(AskKey, Spread)> {
        if self.places_named() == 0 {
            return Some((self.ask_for(node, Spread::Anywhere)?, Spread::Anywhere));
        }
        let distances = [Spread::Host, Spread::Rack, Spread::Anywhere].into_iter();
        let mut distances = distances.filter(|distance| *distance <= self.spread && allowed(*distance));
        distances.find_map(|distance| Some((self.ask_for(node, distance)?, distance)))
    }

    /// Whether it has a pending task that may ever run on `node`.
    pub fn tolerates(&self, node: &Node) -> bool {
        self.pending > 0 && (self.spread == Spread::Anywhere || self.nearest(node, |_| true).is_some())
    }

    /// The oldest ask that names a host.
    pub fn first_particular(&self) -> Option<AskKey> {
        Some(self.particular.as_ref()?.all.first_key_value()?.1.0)
    }
}

/// The most urgent first.
pub struct Groups<Memo>(Vec<Group<Memo>>);

impl<Memo: Default> Groups<Memo> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Group<Memo>> {
        self.0.iter()
    }

    pub fn pending_mut(&mut self) -> impl Iterator<Item = &mut Group<Memo>> {
        self.0.iter_mut().filter(|group| group.pending > 0)
    }

    pub fn get(&self, priority: AskPriority, size: Size) -> Option<&Group<Memo>> {
        self.0.iter().find(|group| (group.priority, group.size) == (priority, size))
    }

    /// Made if it is new.
    pub fn of(&mut self, priority: AskPriority, size: Size) -> &mut Group<Memo> {
        let found = self.0.iter().position(|group| (group.priority, group.size) == (priority, size));
        let position = found.unwrap_or_else(|| {
            let position = self.0.partition_point(|group| group.priority <= priority);
            let (role, spread, memo) = Default::default();
            let (reserved, indifferent) = Default::default();
            let group = Group {
                priority,
                size,
                role,
                spread,
                pending: 0,
                reserved,
                memo,
                oldest: None,
                indifferent,
                particular: None,
            };
            // Most apps have one or two, and there may be very many apps.
            self.0.reserve_exact(1);
            self.0.insert(position, group);
            position
        });
        &mut self.0[position]
    }

    pub fn add(&mut self, state: &State, key: AskKey) {
        let ask = &state.asks[key];
        let request = &state.asks[key].request;
        let group = self.of(request.priority, request.size);
        group.role = request.role;
        group.spread = request.spread;
        group.pending += ask.pending();
        if request.hosts.is_empty() {
            group.indifferent.insert(ask.turn(), key);
            group.oldest = oldest(&group.indifferent);
            return;
        }
        let named = group.particular.get_or_insert_default();
        let racks: Vec<_> = request.hosts.iter().map(|host| state.nodes[*host].rack).collect();
        for (host, rack) in request.hosts.iter().zip(&racks) {
            named.by_host.entry(*host).or_default().insert(ask.turn(), key);
            named.by_rack.entry(*rack).or_default().insert(ask.turn(), key);
        }
        named.all.insert(ask.turn(), (key, racks));
    }

    /// Notes that `node` has just been reserved or released, and returns the change in what the app has reserved.
    pub fn note_reservation(&mut self, state: &State, node: NodeKey, held: &Reservation) -> Size {
        let group = self.of(held.priority, held.size);
        let is_new = state.nodes[node].reservation.is_some();
        group.reserved.retain(|other| *other != node);
        group.reserved.extend(is_new.then_some(node));
        held.size.times(if is_new { 1 } else { -1 })
    }

    /// Forgets an ask that has no pending task left.
    pub fn remove(&mut self, ask: &Ask) {
        let group = self.of(ask.request.priority, ask.request.size);
        let turn = ask.turn();
        group.indifferent.remove(&turn);
        group.oldest = oldest(&group.indifferent);
        if let Some(named) = &mut group.particular
            && let Some((_, racks)) = named.all.remove(&turn)
        {
            ask.request.hosts.iter().for_each(|host| unfile(&mut named.by_host, host, turn));
            racks.iter().for_each(|rack| unfile(&mut named.by_rack, rack, turn));
        }
    }
}
