//! The modelled load: heartbeats go into the inbox, and the meter samples it each second.

use std::time::Duration;

use super::World;
use crate::model::load::Load;
use crate::model::time::Time;
use crate::scheduler::meter::Input;
use crate::sim::inbox::Work;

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

    pub(super) fn tick_until(&mut self, now: Time) {
        while self.next_tick <= now {
            self.inbox.work_until(self.next_tick);
            self.inbox.meter.tick(TICK);
            self.send_heartbeats();
            self.next_tick = self.next_tick + TICK;
        }
        self.inbox.work_until(now);
    }

    pub(super) fn send_heartbeats(&mut self) {
        let speaking = self.state().nodes.live() - self.machines.silent();
        self.inbox.add(Work::Event(Input::Heartbeat), self.heartbeats.count_second(speaking));
    }
}
