//! Makes and releases the reservations of nodes.

use super::Engine;
use crate::scheduler::event::{EngineEvent, NodeEvent, UnreserveReason};
use crate::scheduler::ids::{AskKey, NodeKey};
use crate::scheduler::policy::PolicyNotice;
use crate::scheduler::state::node::NodeReservation;
use crate::scheduler::state::task_run::Beneficiary;

impl Engine {
    pub(super) fn reserve(&mut self, ask: AskKey, node: NodeKey) {
        let task = self.state.asks[ask].head();
        self.last_allocation += 1;
        let reservation = NodeReservation {
            app: task.app,
            priority: task.priority,
            size: task.size,
            since: self.state.now,
            serial: self.last_allocation,
        };
        self.state.nodes.update(node, |node| node.reservation = Some(Box::new(reservation)));
        self.state.reservations.insert((reservation.app, node));
        self.state.update_accounts(reservation.app, |account| {
            account.reserved += reservation.size;
            account.statistics.reservations += 1;
        });
        self.notify(PolicyNotice::Reserved(node, &reservation));
        self.events.push_back(EngineEvent::Node(node, NodeEvent::Reserved(reservation)));
    }

    pub(super) fn unreserve(&mut self, node: NodeKey, reason: UnreserveReason) {
        let Some(reservation) = self.state.nodes.update(node, |node| node.reservation.take()) else { return };
        self.state.reservations.remove(&(reservation.app, node));
        self.state.update_accounts(reservation.app, |account| account.reserved -= reservation.size);
        self.notify(PolicyNotice::Unreserved(node, &reservation));
        self.events.push_back(EngineEvent::Node(node, NodeEvent::Unreserved(*reservation, reason)));
    }

    /// Preempts the killable tasks that are in the way of an ask, and reserves the node so that the room is kept for
    /// the ask while they stop.
    pub(super) fn evict_for(&mut self, ask: AskKey, node: NodeKey) {
        let task = self.state.asks[ask].head();
        let beneficiary = Beneficiary::Queue(self.state.apps[&task.app].queue);
        for victim in self.state.killable_for(node, task.size).unwrap_or_default() {
            self.tell_to_stop(victim, beneficiary);
        }
        self.reserve(ask, node);
    }
}
