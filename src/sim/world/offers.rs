//! Offers nodes to a policy that fills them one by one, and skips the offers that can change nothing.

use super::World;
use crate::model::time::Time;
use crate::scheduler::policy::Appetite;
use crate::sim::sweeps::Sweeps;

impl World {
    /// Something has changed, so every node is due one more offer.
    pub(super) fn offer_afresh(&mut self) {
        let round = self.sweeps.as_ref().map_or(self.heartbeats.period(), Sweeps::period);
        self.offers_until = self.now() + round;
    }

    pub(super) fn next_offer(&self) -> Option<Time> {
        let now = self.now();
        let appetite = self.engine.appetite();
        let next = match &self.sweeps {
            Some(sweeps) if sweeps.next_commit().is_some() => return sweeps.next_commit(),
            Some(sweeps) => (appetite != Appetite::NoNode).then(|| sweeps.next_sweep(now)),
            None => self.heartbeats.next_after(now, appetite),
        };
        next.filter(|time| *time <= self.offers_until)
    }

    pub(super) fn offer_nodes(&mut self) {
        if let Some(sweeps) = &mut self.sweeps {
            return sweeps.play(&mut self.engine);
        }
        if self.engine.appetite() == Appetite::NoNode {
            return;
        }
        self.heartbeats.enrol(&self.engine.state().nodes);
        for node in self.heartbeats.due_at(self.engine.state().now) {
            let is_wanted =
                self.engine.state().nodes[node].is_worth_offering() || self.engine.appetite() == Appetite::EveryNode;
            if is_wanted && !self.machines.is_silent(node) {
                self.engine.heartbeat(node);
            }
        }
    }
}
