//! Apps and tasks: coming, being cancelled, and ending.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::num::NonZeroU32;

use super::Engine;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::scheduler::event::{AppEnding, Event, TaskEvent};
use crate::scheduler::keys::{AppKey, AskKey, LeafKey, NodeKey, RunKey, TaskNumber};
use crate::scheduler::policy::Notice;
use crate::scheduler::state::account::Account;
use crate::scheduler::state::ask::{Ask, Request, TaskRef};
use crate::scheduler::state::backoff::Trouble;
use crate::scheduler::state::run::{Fate, Outcome, Run};
use crate::scheduler::state::{App, Leaf};

impl Engine {
    /// The queue that an app gets when it asks for `requested`, created if it is new.
    pub fn declare_queue(&mut self, requested: &str) -> LeafKey {
        let path = format!("root.{}", self.policy.queue_for(requested)).into();
        let queues = &mut self.state.queues;
        LeafKey::at(queues.iter().position(|queue| queue.path == path).unwrap_or_else(|| {
            queues.push(Leaf { path, account: Account::default() });
            queues.len() - 1
        }))
    }

    pub fn add_app(&mut self, name: Text, user: Text, queue: LeafKey) -> AppKey {
        self.apps_admitted += 1;
        let app = AppKey(self.apps_admitted);
        self.events.push_back(Event::AppAdded { app, name: name.clone(), queue });
        let (submitted, asks, account) = (self.state.now, BTreeMap::new(), Account::default());
        self.state.apps.insert(app, App { name, user, queue, submitted, asks, account });
        self.state.book(app, |account| account.apps += 1);
        app
    }

    /// Forgets an app, unless it still has tasks.
    pub fn remove_app_if_idle(&mut self, app: AppKey, ending: AppEnding) {
        let is_idle = |app: &App| app.account.pending + app.account.running == 0;
        if self.state.apps.get(&app).is_some_and(is_idle) {
            self.state.book(app, |account| account.apps -= 1);
            let record = self.state.apps.remove(&app).map(Box::new);
            self.events.extend(record.map(|record| Event::AppRemoved { app, ending, record }));
        }
    }

    /// Queues `count` tasks, unless their app has gone.
    pub fn submit(&mut self, mut request: Request, count: NonZeroU32) -> Option<AskKey> {
        let state = &mut self.state;
        let app = state.apps.get_mut(&request.app)?;
        request.size = self.policy.normalise(request.size);
        let (count, has_hosts) = (u64::from(count.get()), !request.hosts.is_empty());
        let first = state.total.statistics.requests + 1;
        let ask = Ask::new(request, first..first + count, state.now);
        let (turn, task) = (ask.turn(), ask.head());
        let key = state.asks.insert(ask);
        app.asks.insert(turn, key);
        *state.levels.entry(task.priority).or_default() += count;
        state.book(task.app, |account| {
            account.pending += count;
            account.statistics.requests += count;
            if has_hosts {
                account.statistics.requests_with_hosts += count;
            } else {
                account.statistics.requests_without_hosts += count;
            }
        });
        self.events.push_back(Event::Task(task, TaskEvent::Submitted { count }));
        self.notify(Notice::AskAdded(key));
        self.pass_is_due = true;
        Some(key)
    }

    /// Gives a task an id of its submitter's choosing, for as long as the engine lives.
    pub fn name_task(&mut self, task: TaskNumber, name: TaskId) {
        self.state.names.insert(task, name);
    }

    /// Withdraws a task, if it is still pending.
    pub fn cancel(&mut self, key: AskKey, number: TaskNumber) -> Option<TaskRef> {
        let task = self.state.asks.get(key).filter(|ask| ask.holds(number))?.task(number);
        self.state.book(task.app, |account| account.pending -= 1);
        self.dequeue(key, number);
        self.events.push_back(Event::Task(task, TaskEvent::Cancelled));
        // It may have been all that held later levels back.
        self.pass_is_due = true;
        Some(task)
    }

    /// Frees a task's place. `None` means that the task is unknown, and nothing was released.
    pub fn end(&mut self, key: RunKey, outcome: Outcome) -> Option<TaskRef> {
        let run = self.state.runs.remove(key)?;
        let (task, node, fate) = (run.task(), run.node, run.fate(outcome));
        self.release(&run, task, fate);
        let queue = self.state.apps[&task.app].queue;
        let queue_used = self.state.queue(queue).account.used;
        self.events.push_back(Event::Task(task, TaskEvent::Ended { node, fate, queue, queue_used }));
        if let Some(preemption) = self.state.preemptions.remove(&key) {
            self.state.nodes.host_mut(self.state.nodes[node].host).preempting -= 1;
            self.events.push_back(Event::PreemptionEnded(Box::new(preemption)));
            self.notify(Notice::NodeChanged(node));
        }
        self.judge(node, fate);
        self.close_drain_if_empty(node);
        self.notify(Notice::RoomFreed(node));
        self.pass_is_due |= self.state.nodes[node].backoff.pause.is_none() || outcome == Outcome::Killed;
        Some(task)
    }

    fn release(&mut self, run: &Run, task: TaskRef, fate: Fate) {
        let moved = self.state.nodes.update(run.node, |node| {
            node.used -= task.size;
            node.runs.swap_remove(run.seat as usize);
            node.runs.get(run.seat as usize).copied()
        });
        if let Some(moved) = moved {
            self.state.runs[moved].seat = run.seat;
        }
        self.state.book(task.app, |account| {
            account.running -= 1;
            account.used -= task.size;
            match fate {
                Fate::Reported(Outcome::Succeeded) => account.finished += 1,
                Fate::Reported(Outcome::Failed(Trouble::Rejected)) => {
                    account.statistics.rejected += 1;
                }
                Fate::Reported(Outcome::Failed(Trouble::Unreachable)) => {
                    account.statistics.communication_failures += 1;
                }
                _ => {}
            }
        });
    }

    /// What an ending says about the node that it happened on.
    fn judge(&mut self, node: NodeKey, fate: Fate) {
        match fate {
            Fate::Preempted => self.resume(node),
            Fate::Reported(Outcome::Succeeded) => {
                self.state.nodes.update(node, |node| node.backoff.forgive());
                self.resume(node);
            }
            Fate::Reported(Outcome::Failed(trouble)) => self.back_off(node, trouble),
            Fate::Reported(Outcome::Interrupted | Outcome::Killed) => {}
        }
    }

    /// Takes a task out of its ask and its level.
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
                app.asks.remove(&ask.turn());
            }
            self.notify(Notice::AskEmptied(key));
            self.state.asks.remove(key);
        }
    }
}
