//! Policies decide what should run where. They propose, and change nothing but themselves.

pub mod acl;
pub mod calculator;
pub mod capacity;
pub mod fair;
pub mod fifo;
mod gate;
mod groups;
mod line;
pub mod priority;
mod proposal;
mod room;
mod settings;
#[cfg(test)]
mod tests;

pub use self::proposal::{Proposal, Stale};
pub use self::settings::Settings;
use super::admission::{Admission, Rejection, Submission};
use super::keys::{AppKey, AskKey, NodeKey, RunKey};
use super::state::State;
use super::state::ask::{Request, Spread};
use super::state::node::{Capacity, NodeSpec, Reservation};
use super::state::run::{Phase, Run};
use super::state::size::Size;
use super::wait::Wait;
use crate::model::cluster::Ranking;
use crate::model::queue::Queue;
use crate::model::time::Time;

/// A change that the engine has just made, for the policy's own indexes.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    /// It has no task or reservation left, and leaves the state right after this.
    AppLeaving(AppKey),
    AskAdded(AskKey),
    /// One of its tasks was withdrawn.
    Cancelled(AskKey),
    /// It has no pending task left. It leaves the state right after this.
    AskEmptied(AskKey),
    Started(RunKey),
    /// A preemption moved it on from this phase.
    PhaseChanged(RunKey, Phase),
    Ended(RunKey, &'a Run),
    Reserved(NodeKey, &'a Reservation),
    Unreserved(NodeKey, &'a Reservation),
    /// It came, went, paused or resumed, or a preemption on it ended.
    NodeChanged(NodeKey),
}

/// What makes a policy schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// Any change: it picks a node for each task, in [`Policy::pass`].
    Change,
    /// A heartbeat: it picks tasks for that node, in [`Policy::offer`].
    Heartbeat,
}

/// The nodes whose offer could change anything now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Appetite {
    NoNode,
    /// Those that are [worth offering](super::state::node::Node::is_worth_offering).
    Promising,
    /// Full ones too.
    EveryNode,
}

pub trait Policy: Send {
    fn name(&self) -> &'static str;

    fn trigger(&self) -> Trigger;

    /// Whose priority says how urgent pending work is.
    fn ranking(&self) -> Ranking {
        Ranking::ByAsk
    }

    fn capacity(&self, node: &NodeSpec) -> Capacity;

    /// Takes an app in, or says why not. It enters the state right after this.
    fn admit(&mut self, state: &State, app: AppKey, submission: &Submission) -> Result<Admission, Rejection>;

    /// The size that its tasks get.
    fn normalise(&self, _state: &State, request: &Request) -> Result<Size, Rejection> {
        Ok(request.size)
    }

    fn notice(&mut self, state: &State, notice: Notice);

    /// The next proposal of a pass. `None` ends the pass, and the next call starts another. Under
    /// [`Trigger::Heartbeat`] a pass does what waits for no node, such as preemption.
    fn pass(&mut self, _state: &State) -> Option<Proposal> {
        None
    }

    /// The next proposal for a node, `made` having been committed in this offer. `None` ends it.
    fn offer(&mut self, _state: &State, _node: NodeKey, _made: u32) -> Option<Proposal> {
        None
    }

    fn appetite(&self, state: &State) -> Appetite {
        if self.trigger() == Trigger::Heartbeat && state.total.pending > 0 {
            Appetite::Promising
        } else {
            Appetite::NoNode
        }
    }

    /// Whether it has changed since the last call in a way that no event told of, so that an offer
    /// which failed may now succeed.
    fn take_stirred(&mut self) -> bool {
        false
    }

    /// Checks a proposal against its own limits, as it is committed.
    fn vet(&self, _state: &State, _proposal: Proposal) -> Result<(), Stale> {
        Ok(())
    }

    /// When a pass is due, whatever else happens.
    fn next_alarm(&self) -> Option<Time> {
        None
    }

    /// The next pending ask whose locality delay has run out, and how far it will now go.
    fn relax(&mut self, _state: &State) -> Option<(AskKey, Spread)> {
        None
    }

    /// The length of its delayed queue, if it has one.
    fn delayed_tasks(&self) -> Option<u64> {
        None
    }

    /// Its queues in each partition, parents first.
    fn queues(&self, state: &State) -> Vec<Queue>;

    /// How much more an app is told that it may have.
    fn headroom(&self, _state: &State, _app: AppKey) -> Option<Size> {
        None
    }

    /// Why a pending ask waits, with the figures as they are now.
    fn explain(&self, state: &State, ask: AskKey) -> Wait;

    /// Checks its own indexes, once the engine has nothing more to do at this instant.
    #[cfg(test)]
    fn audit(&self, state: &State) -> Result<(), String>;
}
