//! Models the scheduler's thread as one queue of work, in which each item takes as long as the scenario's costs say.
//!
//! The model only feeds the load meter. It delays no decision, because the engine makes each decision at once.

use std::collections::VecDeque;
use std::time::Duration;

use super::scenario::SchedulerCosts;
use crate::model::time::Time;
use crate::scheduler::event::{EngineEvent, NodeEvent, TaskEvent, UnreserveReason};
use crate::scheduler::load_meter::{InboxEvent, SchedulerMeter, TimedCall};
use crate::scheduler::policy::Trigger;
use crate::scheduler::state::task_run::{TaskEnding, TaskOutcome};

/// The most batches that the queue holds. This bounds the memory of a scheduler that never catches up.
const MAX_BATCHES: usize = 100_000;

/// One item of work for the modelled thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InboxWork {
    Event(InboxEvent),
    SchedulingCall,
    AllocateCall,
}

/// The work that a real scheduler's thread would have done for this event.
pub fn work_for(event: &EngineEvent) -> &'static [InboxWork] {
    use InboxEvent::*;
    match event {
        EngineEvent::Node(_, NodeEvent::Joined) => &[InboxWork::Event(NodeAdded)],
        EngineEvent::Node(_, NodeEvent::Lost) => &[InboxWork::Event(NodeRemoved)],
        EngineEvent::Node(_, NodeEvent::ServiceSet(_)) => &[InboxWork::Event(NodeResized)],
        EngineEvent::AppAdded { .. } => {
            &[InboxWork::Event(AppAdded), InboxWork::Event(AttemptAdded), InboxWork::AllocateCall]
        }
        EngineEvent::AppRemoved { .. } => &[InboxWork::Event(AttemptRemoved), InboxWork::Event(AppRemoved)],
        EngineEvent::Node(_, NodeEvent::Unreserved(_, UnreserveReason::Preempted)) => {
            &[InboxWork::Event(DropReservation)]
        }
        EngineEvent::Node(_, NodeEvent::Reserved(_) | NodeEvent::ProposalChecked(Err(_))) => {
            &[InboxWork::SchedulingCall]
        }
        EngineEvent::VictimChosen(..) => &[InboxWork::Event(PreemptTask)],
        EngineEvent::Task(_, event) => match event {
            TaskEvent::Placed { .. } | TaskEvent::Waiting { .. } | TaskEvent::StillWaiting { .. } => {
                &[InboxWork::SchedulingCall]
            }
            TaskEvent::Ended { ending: TaskEnding::Reported(TaskOutcome::Killed), .. } => &[InboxWork::Event(KillTask)],
            TaskEvent::Ended { ending: TaskEnding::Reported(TaskOutcome::Failed(_)), .. } => {
                &[InboxWork::Event(TaskExpired)]
            }
            _ => &[],
        },
        _ => &[],
    }
}

/// The modelled thread and the work that waits for it.
pub struct Inbox {
    pub meter: SchedulerMeter,
    costs: SchedulerCosts,
    trigger: Trigger,
    /// The waiting work. Consecutive items of the same kind are kept as one entry with a count.
    batches: VecDeque<(InboxWork, u64)>,
    /// The item that the thread is working on, which no longer counts as waiting.
    in_progress: Option<InboxWork>,
    /// When the thread is next free, in nanoseconds from the start of the run.
    free_at: u64,
}

impl Inbox {
    pub fn new(costs: SchedulerCosts, trigger: Trigger) -> Self {
        let meter = SchedulerMeter::new();
        let batches = VecDeque::new();
        Self { meter, costs, trigger, batches, in_progress: None, free_at: 0 }
    }

    /// Queues `count` items, as if they arrived at the time of the last [`work_until`](Self::work_until).
    pub fn add(&mut self, work: InboxWork, count: u64) {
        if let InboxWork::Event(input) = work {
            self.meter.added(input, count);
        }
        let is_full = self.batches.len() >= MAX_BATCHES;
        match (self.batches.back_mut(), work) {
            (Some((last, waiting)), _) if *last == work => *waiting += count,
            _ if !is_full => self.batches.push_back((work, count)),
            (_, InboxWork::Event(input)) => self.meter.refused(input, count),
            _ => {}
        }
    }

    /// Lets the thread work through the queue until `now`.
    pub fn work_until(&mut self, now: Time) {
        let now = (now.0 as u64).saturating_mul(1_000_000);
        while self.free_at <= now {
            if let Some(work) = self.in_progress.take() {
                self.finish(work, 1);
            }
            let Some((work, waiting)) = self.batches.pop_front() else {
                self.free_at = now;
                return;
            };
            let cost = self.cost(work).as_nanos() as u64;
            let done = (now - self.free_at).checked_div(cost).map_or(waiting, |affordable| affordable.min(waiting));
            let taken = waiting.min(done + 1);
            if let InboxWork::Event(input) = work {
                self.meter.handled(input, taken);
            }
            self.finish(work, done);
            self.in_progress = (taken > done).then_some(work);
            self.free_at += cost * taken;
            if waiting > taken {
                self.batches.push_front((work, waiting - taken));
            }
        }
    }

    /// Whether this work includes a scheduling call.
    fn schedules(&self, work: InboxWork) -> bool {
        work == InboxWork::SchedulingCall
            || (work == InboxWork::Event(InboxEvent::Heartbeat) && self.trigger == Trigger::Heartbeat)
    }

    fn cost(&self, work: InboxWork) -> Duration {
        let event = if work == InboxWork::SchedulingCall { Duration::ZERO } else { self.costs.event };
        if self.schedules(work) { event + self.costs.call } else { event }
    }

    fn finish(&mut self, work: InboxWork, times: u64) {
        if self.schedules(work) {
            self.meter.timed(TimedCall::Scheduling, self.costs.call, times);
        }
        match work {
            InboxWork::Event(InboxEvent::Heartbeat) => {
                self.meter.timed(TimedCall::Heartbeat, self.cost(work), times);
            }
            InboxWork::AllocateCall => self.meter.timed(TimedCall::Allocate, self.cost(work), times),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_backlog_counts_waiting_events_but_not_the_one_in_progress() {
        let costs = SchedulerCosts { event: Duration::from_millis(100), call: Duration::from_millis(200) };
        let mut inbox = Inbox::new(costs, Trigger::Heartbeat);
        inbox.add(InboxWork::Event(InboxEvent::Heartbeat), 10);
        inbox.work_until(Time(1000));
        inbox.meter.tick(Duration::from_secs(1));
        let load = inbox.meter.load(10);
        assert_eq!((load.backlog, load.busy), (Some(6.0), Some(0.6)));
    }
}
