//! A model of the scheduler's thread: one queue, worked off at the scenario's costs.
//!
//! It feeds the load meter. It does not hold decisions back: the engine makes those at once.

use std::collections::VecDeque;
use std::time::Duration;

use super::scenario::Costs;
use crate::model::time::Time;
use crate::scheduler::event::{Event, NodeEvent, Release, TaskEvent};
use crate::scheduler::meter::{Call, Input, Meter};
use crate::scheduler::policy::Trigger;
use crate::scheduler::state::run::{Fate, Outcome};

/// Bounds the memory of a scheduler that never catches up.
const BATCHES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Event(Input),
    SchedulingCall,
    AllocateCall,
}

/// What a scheduler's thread would have had to do for this.
pub fn work_for(event: &Event) -> &'static [Work] {
    use Input::*;
    match event {
        Event::Node(_, NodeEvent::Joined) => &[Work::Event(NodeAdded)],
        Event::Node(_, NodeEvent::Lost) => &[Work::Event(NodeRemoved)],
        Event::Node(_, NodeEvent::ServiceSet(_)) => &[Work::Event(NodeResized)],
        Event::AppAdded { .. } => &[Work::Event(AppAdded), Work::Event(AttemptAdded), Work::AllocateCall],
        Event::AppRemoved { .. } => &[Work::Event(AttemptRemoved), Work::Event(AppRemoved)],
        Event::Node(_, NodeEvent::Unreserved(_, Release::Preempted)) => &[Work::Event(DropReservation)],
        Event::Node(_, NodeEvent::Reserved(_) | NodeEvent::Judged(Err(_))) => &[Work::SchedulingCall],
        Event::VictimChosen(..) => &[Work::Event(PreemptTask)],
        Event::Task(_, event) => match event {
            TaskEvent::Placed { .. } | TaskEvent::Waiting { .. } | TaskEvent::StillWaiting { .. } => {
                &[Work::SchedulingCall]
            }
            TaskEvent::Ended { fate: Fate::Reported(Outcome::Killed), .. } => &[Work::Event(KillTask)],
            TaskEvent::Ended { fate: Fate::Reported(Outcome::Failed(_)), .. } => &[Work::Event(TaskExpired)],
            _ => &[],
        },
        _ => &[],
    }
}

pub struct Inbox {
    pub meter: Meter,
    costs: Costs,
    trigger: Trigger,
    batches: VecDeque<(Work, u64)>,
    in_hand: Option<Work>,
    /// When the thread is next free, in nanoseconds from the start of the run.
    free_at: u64,
}

impl Inbox {
    pub fn new(costs: Costs, trigger: Trigger) -> Self {
        let meter = Meter::new();
        let batches = VecDeque::new();
        Self { meter, costs, trigger, batches, in_hand: None, free_at: 0 }
    }

    /// Queues work as of the last [`work_until`](Self::work_until).
    pub fn add(&mut self, work: Work, count: u64) {
        if let Work::Event(input) = work {
            self.meter.added(input, count);
        }
        let is_full = self.batches.len() >= BATCHES;
        match (self.batches.back_mut(), work) {
            (Some((last, waiting)), _) if *last == work => *waiting += count,
            _ if !is_full => self.batches.push_back((work, count)),
            (_, Work::Event(input)) => self.meter.refused(input, count),
            _ => {}
        }
    }

    pub fn work_until(&mut self, now: Time) {
        let now = (now.0 as u64).saturating_mul(1_000_000);
        while self.free_at <= now {
            if let Some(work) = self.in_hand.take() {
                self.finish(work, 1);
            }
            let Some((work, waiting)) = self.batches.pop_front() else {
                self.free_at = now;
                return;
            };
            let cost = self.cost(work).as_nanos() as u64;
            let done = (now - self.free_at).checked_div(cost).map_or(waiting, |affordable| affordable.min(waiting));
            let taken = waiting.min(done + 1);
            if let Work::Event(input) = work {
                self.meter.handled(input, taken);
            }
            self.finish(work, done);
            self.in_hand = (taken > done).then_some(work);
            self.free_at += cost * taken;
            if waiting > taken {
                self.batches.push_front((work, waiting - taken));
            }
        }
    }

    fn schedules(&self, work: Work) -> bool {
        work == Work::SchedulingCall || (work == Work::Event(Input::Heartbeat) && self.trigger == Trigger::Heartbeat)
    }

    fn cost(&self, work: Work) -> Duration {
        let event = if work == Work::SchedulingCall { Duration::ZERO } else { self.costs.event };
        if self.schedules(work) { event + self.costs.call } else { event }
    }

    fn finish(&mut self, work: Work, times: u64) {
        if self.schedules(work) {
            self.meter.timed(Call::Scheduling, self.costs.call, times);
        }
        match work {
            Work::Event(Input::Heartbeat) => {
                self.meter.timed(Call::Heartbeat, self.cost(work), times);
            }
            Work::AllocateCall => self.meter.timed(Call::Allocate, self.cost(work), times),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_second_cannot_hold_waits_and_the_event_in_hand_does_not() {
        let costs = Costs { event: Duration::from_millis(100), call: Duration::from_millis(200) };
        let mut inbox = Inbox::new(costs, Trigger::Heartbeat);
        inbox.add(Work::Event(Input::Heartbeat), 10);
        inbox.work_until(Time(1000));
        inbox.meter.tick(Duration::from_secs(1));
        let load = inbox.meter.load(10);
        assert_eq!((load.backlog, load.busy), (Some(6.0), Some(0.6)));
    }
}
