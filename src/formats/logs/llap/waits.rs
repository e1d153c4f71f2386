//! Explains why a task of the LLAP scheduler waits.
//!
//! Hive 2.1 logs the result of each attempt to place a task. For later releases the cause follows from the scheduler's
//! rules: the most urgent priority goes first, and a task that finds a free slot waits only for a host that it prefers.

use std::time::Duration;

use super::message::{LlapLocalityDelay, ScheduleResult};
use super::{LlapHistory, LlapTask};
use crate::model::cause::{Cause, Explanation};
use crate::model::node::{Node, NodeState, Slots};
use crate::model::time::Time;

/// What decides the wait of every pending task at one moment.
pub struct LlapWaits<'a> {
    history: &'a LlapHistory,
    at: Time,
    most_urgent: Option<i32>,
    has_daemon: bool,
    /// Whether a daemon could take a task. `None` unless the log shows every daemon and task.
    has_free_slot: Option<bool>,
    is_victim_stopping: bool,
}

impl<'a> LlapWaits<'a> {
    pub fn new(
        history: &'a LlapHistory,
        nodes: &[Node],
        most_urgent: Option<i32>,
        is_victim_stopping: bool,
        at: Time,
    ) -> Self {
        let can_accept = |node: &Node| match node.slots {
            Some(Slots::Limited(slots)) => node.state == NodeState::Up && node.tasks < Some(slots),
            Some(Slots::Unlimited) | None => node.state == NodeState::Up,
        };
        let has_daemon = !history.is_whole || nodes.iter().any(|node| !node.state.has_left());
        let has_free_slot = history.is_whole.then(|| nodes.iter().any(can_accept));
        Self { history, at, most_urgent, has_daemon, has_free_slot, is_victim_stopping }
    }

    /// Explains the wait of `task`, or with `None` that of a task of which only the `priority` is known.
    pub fn explain(&self, priority: i32, task: Option<&LlapTask>) -> Explanation {
        let result = task.and_then(|task| task.results.at(self.at)).copied();
        let may_prefer_hosts = self.history.locality_delay != Some(LlapLocalityDelay::For(Duration::ZERO));
        let hosts = task.and_then(|task| task.hosts.as_ref()).map(|hosts| format!(": {hosts}")).unwrap_or_default();
        let (cause, detail) = match (self.most_urgent.filter(|most_urgent| *most_urgent < priority), result) {
            _ if !self.has_daemon => (Cause::NoUsableNodes, "No LLAP daemon is registered.".into()),
            (Some(urgent), _) => {
                (Cause::BehindPriority, format!("Tasks of priority {urgent} are waiting, and all of them go first."))
            }
            _ if self.is_victim_stopping => {
                (Cause::AwaitingPreemption, "A less urgent task has been told to stop, and still has its slot.".into())
            }
            (_, Some(ScheduleResult::DelayedLocality)) => {
                (Cause::LocalityWait, format!("It waits for a slot on a host that it prefers{hosts}."))
            }
            (_, Some(ScheduleResult::InadequateTotalResources)) if !self.history.is_whole => {
                (Cause::NoUsableNodes, "The scheduler found no live daemon.".into())
            }
            _ if self.has_free_slot == Some(false) || result == Some(ScheduleResult::DelayedResources) => (
                Cause::ClusterFull,
                "No daemon can take a task: each has all its slots taken, or is in backoff.".into(),
            ),
            _ if self.has_free_slot == Some(true) && may_prefer_hosts && !self.history.logs_attempts => (
                Cause::LocalityWait,
                format!(
                    "A daemon has a free slot, so it is inferred that the task waits for a host that it prefers{hosts}."
                ),
            ),
            _ => (Cause::Unknown, "The log does not show why the task waits.".into()),
        };
        Explanation { cause, detail: String::into(detail), fix: None }
    }
}
