//! Pending work: batches of tasks that share a shape.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::size::Size;
use crate::model::app::AskPriority;
use crate::model::cause::Cause;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::scheduler::keys::{AppKey, HostKey, TaskNumber, Turn};

/// What each task of an ask wants.
#[derive(Clone, Debug)]
pub struct Request {
    pub app: AppKey,
    pub priority: AskPriority,
    pub size: Size,
    /// In order of preference.
    pub hosts: Arc<[HostKey]>,
    /// How far from those it may ever run, under a policy that heeds it.
    pub spread: Spread,
    pub role: Role,
}

/// How far from its preferred hosts a task may run, or does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    Host,
    Rack,
    #[default]
    Anywhere,
}

impl Request {
    /// For workers that will run anywhere.
    pub fn new(app: AppKey, priority: AskPriority, size: Size) -> Self {
        Self { app, priority, size, hosts: Arc::default(), spread: Spread::Anywhere, role: Role::Worker }
    }

    pub fn task(&self, number: TaskNumber) -> TaskRef {
        TaskRef { number, app: self.app, priority: self.priority, size: self.size, role: self.role }
    }
}

/// Enough about a task to speak of it after it has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskRef {
    pub number: TaskNumber,
    pub app: AppKey,
    pub priority: AskPriority,
    pub size: Size,
    pub role: Role,
}

/// How many of an ask's tasks an attempt was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    First,
    All,
}

pub struct Ask {
    pub request: Request,
    pub submitted: Time,
    /// Why the policy last refused it.
    pub refusal: Option<Cause>,

    first: u64,
    /// The pending tasks, but for `cancelled`. It never starts with a cancelled one.
    numbers: Range<u64>,
    cancelled: BTreeSet<u64>,
    /// Tasks are attempted in order, so two marks stand for a count on each.
    attempted_below: u64,
    retried_below: u64,
}

impl Ask {
    pub(in crate::scheduler) fn new(request: Request, numbers: Range<u64>, now: Time) -> Self {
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

    pub fn turn(&self) -> Turn {
        Turn { priority: self.request.priority, first: TaskNumber(self.first), end: TaskNumber(self.numbers.end) }
    }

    pub fn pending(&self) -> u64 {
        self.numbers.end - self.numbers.start - self.cancelled.len() as u64
    }

    pub fn holds(&self, task: TaskNumber) -> bool {
        self.numbers.contains(&task.0) && !self.cancelled.contains(&task.0)
    }

    /// Whether the task was submitted with it, pending or not.
    pub fn began_with(&self, task: TaskNumber) -> bool {
        (self.first..self.numbers.end).contains(&task.0)
    }

    pub fn pending_tasks(&self) -> impl Iterator<Item = TaskRef> {
        self.numbers.clone().map(TaskNumber).filter(|n| self.holds(*n)).map(|n| self.task(n))
    }

    /// The task that would be placed next, while any is pending.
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

    /// Notes an attempt, and returns for how many tasks it was the second.
    pub(in crate::scheduler) fn attempt(&mut self, reach: Reach) -> u64 {
        let end = match reach {
            Reach::First => self.numbers.start + 1,
            Reach::All => self.numbers.end,
        };
        let second = self.retried_below.max(self.numbers.start)..self.attempted_below.min(end);
        self.attempted_below = self.attempted_below.max(end);
        if second.is_empty() {
            return 0;
        }
        self.retried_below = second.end;
        second.end - second.start - self.cancelled.range(second).count() as u64
    }

    /// Takes out a task that it [holds](Self::holds).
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

    fn ask(tasks: u64) -> Ask {
        Ask::new(Request::new(AppKey(1), AskPriority(1), Size::ZERO), 0..tasks, Time(0))
    }

    #[test]
    fn cancelled_tasks_are_passed_over() {
        let mut ask = ask(4);
        [1, 2, 0].into_iter().for_each(|number| ask.remove(TaskNumber(number)));
        assert_eq!((ask.pending(), ask.head().number), (1, TaskNumber(3)));
    }

    #[test]
    fn each_task_has_its_second_attempt_once() {
        let mut ask = ask(5);
        ask.remove(TaskNumber(3));
        let attempts = [Reach::First, Reach::First, Reach::First, Reach::All, Reach::All, Reach::All];
        assert_eq!(attempts.map(|reach| ask.attempt(reach)), [0, 1, 0, 0, 3, 0]);
        assert!(ask.is_retried());
    }
}
