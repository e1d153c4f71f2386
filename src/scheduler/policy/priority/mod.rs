//! Hive LLAP's task scheduler: strict priority levels, slots, preferred hosts and preemption.

mod locality;
mod victims;
mod waitlist;

use std::num::NonZeroU32;

pub use self::locality::Delay;
use self::locality::{Alarms, Choice};
use self::victims::Victims;
use self::waitlist::Waitlist;
use super::{Notice, Policy, Proposal, Trigger};
use crate::model::cause::Cause;
use crate::model::queue::Queue;
use crate::model::time::Time;
use crate::scheduler::admission::{Admission, Rejection, Submission};
use crate::scheduler::keys::{AppKey, AskKey, NodeKey, RunKey, Turn};
use crate::scheduler::random::Random;
use crate::scheduler::rows;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::{Reach, Spread};
use crate::scheduler::state::node::{Capacity, NodeSpec};
use crate::scheduler::state::run::{Beneficiary, Preemption};
use crate::scheduler::state::size::Size;
use crate::scheduler::wait::Wait;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub slots: SlotRule,
    pub locality_delay: Delay,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SlotRule {
    /// Each node's executors and wait queue.
    #[default]
    Advertised,
    Exactly(NonZeroU32),
    Unlimited,
}

/// How far the pass under way has come.
#[derive(Clone, Copy)]
enum Progress {
    /// Every ask up to this one has had its attempt.
    After(Option<Turn>),
    /// The cluster has no room, so nothing further is attempted.
    Blocked,
}

pub struct Priority {
    settings: Settings,
    random: Random,
    waitlist: Waitlist,
    alarms: Alarms,
    victims: Victims,
    progress: Progress,
    /// The preemption that goes with the refusal just proposed.
    follow_up: Option<Proposal>,
}

impl Priority {
    pub fn new(settings: Settings, random: Random) -> Self {
        Self {
            settings,
            random,
            waitlist: Waitlist::default(),
            alarms: Alarms::default(),
            victims: Victims::default(),
            progress: Progress::After(None),
            follow_up: None,
        }
    }

    fn attempt_next(&mut self, state: &State) -> Option<Proposal> {
        let Progress::After(done) = self.progress else { return None };
        let (turn, ask) = self.waitlist.next_after(done)?;
        // There is no backfill: while a level has pending tasks, later ones are not tried.
        if turn.priority > *state.levels.first_key_value()?.0 {
            return None;
        }
        let node = match locality::choose(state, &state.asks[ask], self.settings.locality_delay) {
            Choice::NoCluster => return Some(self.block(state, ask, Cause::NoUsableNodes)),
            Choice::HoldOut => return Some(self.hold_out(state, ask)),
            Choice::Preferred(node) => Some(node),
            Choice::Anywhere => self.any_node(state, state.asks[ask].request.size),
        };
        Some(match node {
            Some(node) => Proposal::Place { ask, node },
            None if state.nodes.in_service() == 0 => self.block(state, ask, Cause::NoUsableNodes),
            None if lacks_only_extras(state, state.asks[ask].request.size) => {
                self.progress = Progress::After(Some(turn));
                self.displace(state, ask, Cause::NoNodeFits)
            }
            None => self.block(state, ask, Cause::ClusterFull),
        })
    }

    /// An open node has room for any task, unless the driver makes sizes count.
    fn any_node(&mut self, state: &State, size: Size) -> Option<NodeKey> {
        let drawn = state.nodes.next_open(self.random.index(state.nodes.known()))?;
        let has_room = |node: &NodeKey| state.nodes[*node].accepts(size);
        Some(drawn).filter(has_room).or_else(|| state.nodes.open_nodes().find(has_room))
    }

    fn block(&mut self, state: &State, ask: AskKey, cause: Cause) -> Proposal {
        self.progress = Progress::Blocked;
        self.displace(state, ask, cause)
    }

    fn displace(&mut self, state: &State, ask: AskKey, cause: Cause) -> Proposal {
        let victim = self.victims.anywhere(state, &state.asks[ask].request);
        self.refuse(state, ask, cause, Reach::First, victim)
    }

    fn hold_out(&mut self, state: &State, key: AskKey) -> Proposal {
        let ask = &state.asks[key];
        self.progress = Progress::After(Some(ask.turn()));
        if self.waitlist.watch_hosts(key, ask)
            && let Some(deadline) = self.settings.locality_delay.deadline(ask.submitted)
        {
            self.alarms.set(deadline, key, ask);
        }
        // The statistics count a task's second attempt, so it gets one before it rests.
        if ask.is_retried() {
            self.waitlist.rest(ask);
        }
        self.refuse(state, key, Cause::LocalityWait, Reach::All, victims::on_hosts(state, &ask.request))
    }

    fn refuse(&mut self, state: &State, ask: AskKey, cause: Cause, reach: Reach, victim: Option<RunKey>) -> Proposal {
        self.follow_up =
            victim.map(|victim| Proposal::Preempt { victim, serves: Beneficiary::Task(state.asks[ask].head()) });
        Proposal::Refuse { ask, cause, reach }
    }
}

/// A task that waits for a GPU need not keep the rest of its level from idle cores.
fn lacks_only_extras(state: &State, size: Size) -> bool {
    let plain = Size::new(size.memory_mb, size.vcores);
    plain != size && state.nodes.open_nodes().any(|node| state.nodes[node].accepts(plain))
}

impl Policy for Priority {
    fn name(&self) -> &'static str {
        "priority"
    }

    fn trigger(&self) -> Trigger {
        Trigger::Change
    }

    fn capacity(&self, node: &NodeSpec) -> Capacity {
        match self.settings.slots {
            SlotRule::Advertised => Capacity::Slots(node.executors.saturating_add(node.wait_queue)),
            SlotRule::Exactly(slots) => Capacity::Slots(slots.get()),
            SlotRule::Unlimited => Capacity::Unlimited,
        }
    }

    fn admit(&mut self, _state: &State, _app: AppKey, submission: &Submission) -> Result<Admission, Rejection> {
        Ok(Admission::to_leaf(submission.queue.raw()))
    }

    fn queues(&self, state: &State) -> Vec<Queue> {
        rows::flat_queues(state, None)
    }

    fn notice(&mut self, state: &State, notice: Notice) {
        match notice {
            Notice::AskAdded(key) => self.waitlist.wake(key, &state.asks[key]),
            Notice::AskEmptied(key) => self.waitlist.remove(state, &state.asks[key]),
            Notice::Started(run) => self.victims.add(state, run),
            Notice::Ended(_, run) => self.waitlist.wake_first(state.nodes[run.node].host),
            Notice::NodeChanged(node) => self.waitlist.wake_all(state.nodes[node].host),
            _ => {}
        }
    }

    fn pass(&mut self, state: &State) -> Option<Proposal> {
        let proposal = self.follow_up.take().or_else(|| self.attempt_next(state));
        if proposal.is_none() {
            self.progress = Progress::After(None);
        }
        proposal
    }

    fn next_alarm(&self) -> Option<Time> {
        self.alarms.next()
    }

    fn relax(&mut self, state: &State) -> Option<(AskKey, Spread)> {
        let key = self.alarms.ring(state)?;
        self.waitlist.wake(key, &state.asks[key]);
        Some((key, Spread::Anywhere))
    }

    fn delayed_tasks(&self) -> Option<u64> {
        Some(self.alarms.tasks())
    }

    fn explain(&self, state: &State, key: AskKey) -> Wait {
        let ask = &state.asks[key];
        let delay = self.settings.locality_delay;
        let serves_it = |preemption: &&Preemption| matches!(preemption.serves, Beneficiary::Task(task) if ask.began_with(task.number));
        let ahead = state.levels.range(..ask.request.priority).next();
        if state.nodes.in_service() == 0 || state.nodes.live_size().memory_mb <= 0 {
            Wait::NoUsableNodes
        } else if let Some((priority, _)) = ahead {
            Wait::BehindPriority(*priority)
        } else if let Some(preemption) = state.preemptions.values().find(serves_it) {
            Wait::Preemption { victim: preemption.victim, node: preemption.node }
        } else if locality::choose(state, ask, delay) == Choice::HoldOut {
            Wait::Locality { deadline: delay.deadline(ask.submitted) }
        } else {
            Wait::ClusterFull
        }
    }

    /// Resting must never change a decision: an attempt would give a resting ask nothing.
    #[cfg(test)]
    fn audit(&self, state: &State) -> Result<(), String> {
        use crate::scheduler::engine::audit::same;
        for ask in state.asks.values().filter(|ask| !self.waitlist.is_awake(ask)) {
            if state.levels.keys().next() == Some(&ask.request.priority)
                && self.waitlist.next_after(None).is_none_or(|(turn, _)| ask.turn() < turn)
            {
                let choice = locality::choose(state, ask, self.settings.locality_delay);
                let victim = victims::on_hosts(state, &ask.request);
                same("a resting ask's lot", (choice, victim), (Choice::HoldOut, None))?;
            }
        }
        Ok(())
    }
}
