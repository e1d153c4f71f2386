//! A reservation's life.

use super::Engine;
use crate::scheduler::event::{Event, NodeEvent, Release};
use crate::scheduler::keys::{AskKey, NodeKey};
use crate::scheduler::policy::Notice;
use crate::scheduler::state::node::Reservation;
use crate::scheduler::state::run::Beneficiary;

impl Engine {
    pub(super) fn reserve(&mut self, ask: AskKey, node: NodeKey) {
        let task = self.state.asks[ask].head();
        let held = Reservation { app: task.app, priority: task.priority, size: task.size, since: self.state.now };
        self.state.nodes.update(node, |node| node.reservation = Some(Box::new(held)));
        self.state.reservations.insert((held.app, node));
        self.state.book(held.app, |account| {
            account.reserved += held.size;
            account.statistics.reservations += 1;
        });
        self.notify(Notice::Reserved(node, &held));
        self.events.push_back(Event::Node(node, NodeEvent::Reserved(held)));
    }

    pub(super) fn unreserve(&mut self, node: NodeKey, release: Release) {
        let Some(held) = self.state.nodes.update(node, |node| node.reservation.take()) else { return };
        self.state.reservations.remove(&(held.app, node));
        self.state.book(held.app, |account| account.reserved -= held.size);
        self.notify(Notice::Unreserved(node, &held));
        self.events.push_back(Event::Node(node, NodeEvent::Unreserved(*held, release)));
    }

    /// The reservation keeps the room for the ask while its victims stop.
    pub(super) fn evict_for(&mut self, ask: AskKey, node: NodeKey) {
        let task = self.state.asks[ask].head();
        let serves = Beneficiary::Queue(self.state.apps[&task.app].queue);
        for victim in self.state.killable_for(node, task.size).unwrap_or_default() {
            self.mark(victim, serves);
        }
        self.reserve(ask, node);
    }
}
