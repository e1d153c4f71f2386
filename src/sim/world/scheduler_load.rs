//! Models the scheduler's load. Heartbeats are added to the inbox, and the meter samples the inbox every second.

use std::time::Duration;

use super::World;
use crate::model::load::Load;
use crate::model::time::Time;
use crate::scheduler::load_meter::InboxEvent;
use crate::sim::scheduler_thread_model::InboxWork;

/// The time between two samples of the load.
pub(super) const TICK: Duration = Duration::from_secs(1);

impl World {
    pub fn load(&self) -> Load {
        let estimate = Some("modelled from the scenario's costs".into());
        Load { estimate, ..self.inbox.meter.load(self.state().nodes.live()) }
    }

    /// When the load is next sampled.
    pub fn next_tick(&self) -> Time {
        self.next_tick
    }

    /// Lets the modelled thread work until `now`, and takes every sample that is due on the way.
    pub(super) fn tick_until(&mut self, now: Time) {
        while self.next_tick <= now {
            self.inbox.work_until(self.next_tick);
            self.inbox.meter.tick(TICK);
            self.send_heartbeats();
            self.next_tick = self.next_tick + TICK;
        }
        self.inbox.work_until(now);
    }

    /// Adds the heartbeats of the next second to the inbox.
    pub(super) fn send_heartbeats(&mut self) {
        let sending = self.state().nodes.live() - self.machines.silent_count();
        self.inbox.add(InboxWork::Event(InboxEvent::Heartbeat), self.heartbeats.count_second(sending));
    }
}
