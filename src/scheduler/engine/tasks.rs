//! Submits tasks, cancels pending tasks, and ends placed tasks.

use std::collections::btree_map::Entry;
use std::num::NonZeroU32;

use super::{Engine, FitRule};
use crate::model::task::{Role, TaskId};
use crate::scheduler::admission::Rejection;
use crate::scheduler::event::{EngineEvent, TaskEvent};
use crate::scheduler::ids::{AskKey, NodeKey, RunKey, TaskNumber};
use crate::scheduler::policy::PolicyNotice;
use crate::scheduler::state::ask::{PendingAsk, TaskRef, TaskRequest};
use crate::scheduler::state::backoff::FailureKind;
use crate::scheduler::state::task_run::{TaskEnding, TaskOutcome, TaskRun};

impl Engine {
    /// Adds an ask for `count` tasks.
    pub fn submit(&mut self, request: TaskRequest, count: NonZeroU32) -> Result<AskKey, Rejection> {
        self.submit_numbered(request, TaskNumber(self.last_task.0 + 1), count)
    }

    /// Adds an ask for tasks that keep the numbers that they had before. No live task may have one of those numbers.
    pub fn submit_numbered(
        &mut self,
        mut request: TaskRequest,
        first: TaskNumber,
        count: NonZeroU32,
    ) -> Result<AskKey, Rejection> {
        if self.rules.fit == FitRule::Policy && self.state.apps.contains_key(&request.app) {
            request.size = self.policy.normalise(&self.state, &request)?;
        }
        let state = &mut self.state;
        let app = state.apps.get_mut(&request.app).ok_or_else(|| Rejection::new("its app has ended"))?;
        let count = u64::from(count.get());
        let has_hosts = !request.hosts.is_empty();
        self.last_task = self.last_task.max(TaskNumber(first.0 + count - 1));
        let ask = PendingAsk::new(request, first.0..first.0 + count, state.now);
        let order = ask.order();
        let task = ask.head();
        let key = state.asks.insert(ask);
        app.asks.insert(order, key);
        *state.levels.entry(task.priority).or_default() += count;
        state.update_accounts(task.app, |account| {
            account.pending += count;
            account.statistics.requests += count;
            if has_hosts {
                account.statistics.requests_with_hosts += count;
            } else {
                account.statistics.requests_without_hosts += count;
            }
        });
        self.events.push_back(EngineEvent::Task(task, TaskEvent::Submitted { count }));
        self.notify(PolicyNotice::AskAdded(key));
        self.pass_is_due = true;
        Ok(key)
    }

    /// Gives a task an id of its submitter's choosing, for as long as the engine lives.
    pub fn name_task(&mut self, task: TaskNumber, name: TaskId) {
        self.state.names.insert(task, name);
    }

    /// Withdraws a task, if it is still pending.
    pub fn cancel(&mut self, key: AskKey, number: TaskNumber) -> Option<TaskRef> {
        let task = self.state.asks.get(key).filter(|ask| ask.holds(number))?.task(number);
        self.state.update_accounts(task.app, |account| account.pending -= 1);
        self.notify(PolicyNotice::Cancelled(key));
        self.dequeue(key, number);
        self.events.push_back(EngineEvent::Task(task, TaskEvent::Cancelled));
        // The task may have been the only thing that held back the less urgent priorities.
        self.pass_is_due = true;
        Some(task)
    }

    /// Ends a placed task, and frees its resources. Returns `None`, and frees nothing, if the task is unknown.
    pub fn end(&mut self, key: RunKey, outcome: TaskOutcome) -> Option<TaskRef> {
        let run = self.state.runs.remove(key)?;
        let task = run.task();
        let node = run.node;
        let ending = run.ending(outcome);
        self.release(&run, task, ending);
        let queue = self.state.apps[&task.app].queue;
        let started = run.started;
        let queue_used = self.state.queue(queue).account.used;
        self.events.push_back(EngineEvent::Task(task, TaskEvent::Ended { node, started, ending, queue, queue_used }));
        self.close_preemption_of_ended(key, &run);
        self.update_backoff(node, ending);
        self.close_drain_if_empty(node);
        self.notify(PolicyNotice::Ended(key, &run));
        self.pass_is_due |= self.state.nodes[node].backoff.pause.is_none() || outcome == TaskOutcome::Killed;
        Some(task)
    }

    /// Takes an ended task off its node and out of the accounts.
    fn release(&mut self, run: &TaskRun, task: TaskRef, ending: TaskEnding) {
        let moved = self.state.nodes.update(run.node, |node| {
            node.used -= task.size;
            node.runs.swap_remove(run.index_on_node as usize);
            node.runs.get(run.index_on_node as usize).copied()
        });
        if let Some(moved) = moved {
            self.state.runs[moved].index_on_node = run.index_on_node;
        }
        self.state.update_accounts(task.app, |account| {
            account.running -= 1;
            account.used -= task.size;
            match ending {
                TaskEnding::Reported(TaskOutcome::Succeeded) => {
                    account.finished += u64::from(task.role != Role::Master)
                }
                TaskEnding::Reported(TaskOutcome::Failed(FailureKind::Rejected)) => {
                    account.statistics.rejected += 1;
                }
                TaskEnding::Reported(TaskOutcome::Failed(FailureKind::Unreachable)) => {
                    account.statistics.communication_failures += 1;
                }
                _ => {}
            }
        });
    }

    /// Starts or ends a node's backoff, depending on how a task ended there.
    fn update_backoff(&mut self, node: NodeKey, ending: TaskEnding) {
        match ending {
            _ if self.rules.backoff.is_none() => {}
            TaskEnding::Preempted => self.resume(node),
            TaskEnding::Reported(TaskOutcome::Succeeded) => {
                self.state.nodes.update(node, |node| node.backoff.reset());
                self.resume(node);
            }
            TaskEnding::Reported(TaskOutcome::Failed(failure)) => self.back_off(node, failure),
            TaskEnding::Reported(TaskOutcome::Interrupted | TaskOutcome::Killed) => {}
        }
    }

    /// Takes a pending task out of its ask and its priority level, and removes either one if it is then empty.
    pub(super) fn dequeue(&mut self, key: AskKey, number: TaskNumber) {
        let ask = &mut self.state.asks[key];
        ask.remove(number);
        if let Entry::Occupied(mut level) = self.state.levels.entry(ask.request.priority) {
            *level.get_mut() -= 1;
            if *level.get() == 0 {
                level.remove();
            }
        }
        if ask.pending() == 0 {
            if let Some(app) = self.state.apps.get_mut(&ask.request.app) {
                app.asks.remove(&ask.order());
            }
            self.notify(PolicyNotice::AskEmptied(key));
            self.state.asks.remove(key);
        }
    }
}
