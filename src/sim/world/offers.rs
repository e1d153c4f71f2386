//! Offers nodes to a policy that fills one node at a time, and skips the offers that cannot change anything.

use super::World;
use crate::model::time::Time;
use crate::scheduler::policy::OfferInterest;
use crate::sim::async_scheduler::AsyncScheduler;

impl World {
    /// Makes sure that every node is offered once more. Call this whenever something has changed.
    pub(super) fn restart_offers(&mut self) {
        let round = self.sweeps.as_ref().map_or(self.heartbeats.period(), AsyncScheduler::period);
        self.offers_until = self.now() + round;
    }

    /// The next time at which offering a node, or committing a queued proposal, could change anything.
    pub(super) fn next_offer(&self) -> Option<Time> {
        let now = self.now();
        let interest = self.engine.offer_interest();
        let next = match &self.sweeps {
            Some(sweeps) if sweeps.next_commit().is_some() => return sweeps.next_commit(),
            Some(sweeps) => (interest != OfferInterest::NoNode).then(|| sweeps.next_sweep(now)),
            None => self.heartbeats.next_after(now, interest),
        };
        next.filter(|time| *time <= self.offers_until)
    }

    /// Offers the nodes whose turn is now.
    pub(super) fn offer_nodes(&mut self) {
        if let Some(sweeps) = &mut self.sweeps {
            return sweeps.advance(&mut self.engine);
        }
        if self.engine.offer_interest() == OfferInterest::NoNode {
            return;
        }
        self.heartbeats.add_new_nodes(&self.engine.state().nodes);
        for node in self.heartbeats.due_at(self.engine.state().now) {
            let is_wanted = self.engine.state().nodes[node].is_worth_offering()
                || self.engine.offer_interest() == OfferInterest::EveryNode;
            if is_wanted && !self.machines.is_silent(node) {
                self.engine.heartbeat(node);
            }
        }
    }
}
