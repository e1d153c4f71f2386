//! Pending work. An ask is a batch of tasks that all request the same thing.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::resource_size::ResourceSize;
use crate::model::app::AskPriority;
use crate::model::cause::Cause;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::scheduler::ids::{AppKey, AskOrder, HostKey, TaskNumber};

/// What each task of an ask requests.
#[derive(Clone, Debug)]
pub struct TaskRequest {
    pub app: AppKey,
    pub priority: AskPriority,
    pub size: ResourceSize,
    /// The preferred hosts, in order of preference.
    pub hosts: Arc<[HostKey]>,
    /// How far from the preferred hosts the task may ever run, if the policy supports that constraint.
    pub spread: LocalityScope,
    pub role: Role,
}

/// A distance from a task's preferred hosts: how far away the task may run, or how far away it does run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LocalityScope {
    Host,
    Rack,
    #[default]
    Anywhere,
}

impl TaskRequest {
    /// A request for worker tasks that can run on any host.
    pub fn new(app: AppKey, priority: AskPriority, size: ResourceSize) -> Self {
        Self { app, priority, size, hosts: Arc::default(), spread: LocalityScope::Anywhere, role: Role::Worker }
    }

    pub fn task(&self, number: TaskNumber) -> TaskRef {
        TaskRef { number, app: self.app, priority: self.priority, size: self.size, role: self.role }
    }
}

/// Enough about a task to describe it after the engine has forgotten it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskRef {
    pub number: TaskNumber,
    pub app: AppKey,
    pub priority: AskPriority,
    pub size: ResourceSize,
    pub role: Role,
}

/// Which of an ask's pending tasks an attempt at placement was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttemptScope {
    First,
    All,
}

/// A batch of pending tasks that were submitted together with one request. The tasks have consecutive numbers, so a
/// large ask takes no more memory than a small one.
pub struct PendingAsk {
    pub request: TaskRequest,
    pub submitted: Time,
    /// Why the policy last refused the ask.
    pub refusal: Option<Cause>,

    /// The number of the first task that the ask was submitted with.
    first: u64,
    /// The numbers of the pending tasks, except for those in `cancelled`. The range never starts with a cancelled task.
    numbers: Range<u64>,
    cancelled: BTreeSet<u64>,
    /// Tasks with a number below this one have had at least one attempt. Tasks are attempted in order, so this field
    /// and the next replace a count of attempts for each task.
    attempted_below: u64,
    /// Tasks with a number below this one have had at least two attempts.
    retried_below: u64,
}

impl PendingAsk {
    pub(in crate::scheduler) fn new(request: TaskRequest, numbers: Range<u64>, now: Time) -> Self {
        Self {
            request,
            submitted: now,
            refusal: None,

            first: numbers.start,
            attempted_below: numbers.start,
            retried_below: numbers.start,
            numbers,
            cancelled: BTreeSet::new(),
        }
    }

    pub fn order(&self) -> AskOrder {
        AskOrder { priority: self.request.priority, first: TaskNumber(self.first), end: TaskNumber(self.numbers.end) }
    }

    pub fn pending(&self) -> u64 {
        self.numbers.end - self.numbers.start - self.cancelled.len() as u64
    }

    /// Whether the task is one of this ask's pending tasks.
    pub fn holds(&self, task: TaskNumber) -> bool {
        self.numbers.contains(&task.0) && !self.cancelled.contains(&task.0)
    }

    /// Whether the task was submitted as part of this ask, even if it is no longer pending.
    pub fn originally_held(&self, task: TaskNumber) -> bool {
        (self.first..self.numbers.end).contains(&task.0)
    }

    pub fn pending_tasks(&self) -> impl Iterator<Item = TaskRef> {
        self.numbers.clone().map(TaskNumber).filter(|n| self.holds(*n)).map(|n| self.task(n))
    }

    /// The task that would be placed next. The result only has a meaning while some task is pending.
    pub fn head(&self) -> TaskRef {
        self.task(TaskNumber(self.numbers.start))
    }

    pub fn task(&self, number: TaskNumber) -> TaskRef {
        self.request.task(number)
    }

    /// Whether every pending task has had its second attempt.
    pub fn is_retried(&self) -> bool {
        self.retried_below == self.numbers.end
    }

    /// Records an attempt at placement, and returns the number of tasks for which it was the second attempt.
    pub(in crate::scheduler) fn attempt(&mut self, scope: AttemptScope) -> u64 {
        let end = match scope {
            AttemptScope::First => self.numbers.start + 1,
            AttemptScope::All => self.numbers.end,
        };
        let second = self.retried_below.max(self.numbers.start)..self.attempted_below.min(end);
        self.attempted_below = self.attempted_below.max(end);
        if second.is_empty() {
            return 0;
        }
        self.retried_below = second.end;
        second.end - second.start - self.cancelled.range(second).count() as u64
    }

    /// Removes a task, which must be one that the ask [holds](Self::holds).
    pub(in crate::scheduler) fn remove(&mut self, task: TaskNumber) {
        if task.0 != self.numbers.start {
            self.cancelled.insert(task.0);
            return;
        }
        self.numbers.start += 1;
        while self.cancelled.remove(&self.numbers.start) {
            self.numbers.start += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(tasks: u64) -> PendingAsk {
        PendingAsk::new(TaskRequest::new(AppKey(1), AskPriority(1), ResourceSize::ZERO), 0..tasks, Time(0))
    }

    #[test]
    fn cancelled_tasks_are_skipped() {
        let mut ask = ask(4);
        [1, 2, 0].into_iter().for_each(|number| ask.remove(TaskNumber(number)));
        assert_eq!((ask.pending(), ask.head().number), (1, TaskNumber(3)));
    }

    #[test]
    fn each_task_has_its_second_attempt_once() {
        let mut ask = ask(5);
        ask.remove(TaskNumber(3));
        let attempts = [
            AttemptScope::First,
            AttemptScope::First,
            AttemptScope::First,
            AttemptScope::All,
            AttemptScope::All,
            AttemptScope::All,
        ];
        assert_eq!(attempts.map(|scope| ask.attempt(scope)), [0, 1, 0, 0, 3, 0]);
        assert!(ask.is_retried());
    }
}
