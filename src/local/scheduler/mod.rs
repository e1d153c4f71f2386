//! The driver of real commands: it keeps the engine, the store and the processes in step.

mod apps;
mod attempts;
mod halts;
mod history;
mod lookup;
mod restore;
mod rows;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};

use tokio::sync::watch;

use self::attempts::Attempt;
pub use self::attempts::Report;
use self::halts::Halts;
use self::history::History;
pub use self::restore::{StartError, Unfit};
use super::census::{Census, Count};
use super::desk::Message;
use super::job::Recipe;
use super::logs::Logs;
use super::machine::Machine;
use super::process::Order;
use super::runner::Runners;
use super::store::records::{AppRecord, TaskRecord};
use super::store::{Durability, Store, StoreError};
use crate::model::cluster::Home;
use crate::model::event::{Level, Subject};
use crate::model::time::Time;
use crate::scheduler::engine::Engine;
use crate::scheduler::event::{Event, TaskEvent};
use crate::scheduler::keys::{AppKey, NodeKey};
use crate::scheduler::meter::Meter;
use crate::scheduler::policy::Appetite;
use crate::scheduler::record::{Happening, Injection, Record};
use crate::scheduler::state::node::Service;

/// How the scheduler reaches the rest of the program.
pub struct Wiring {
    pub inbox: mpsc::Sender<Message>,
    pub runtime: tokio::runtime::Handle,
    /// Touched whenever an app ends.
    pub endings: watch::Sender<()>,
    pub complain: fn(&str),
    pub home: Home,
}

/// Whether the server has been told to stop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Open,
    Stopping,
}

pub struct Scheduler {
    machine: Machine,
    wiring: Wiring,
    engine: Engine,
    pub node: NodeKey,
    store: Store,
    logs: Logs,
    runners: Arc<Runners>,
    census: Arc<Census>,
    last_count: Option<Arc<Count>>,
    mode: Mode,
    halts: Halts,
    pub meter: Meter,
    /// Live and ended, and the same by their first task.
    apps: BTreeMap<u64, AppRecord>,
    apps_by_task: BTreeMap<u64, u64>,
    history: History,
    /// Of the apps that have started a task.
    recipes: BTreeMap<u64, Arc<Recipe>>,
    /// The live tasks that have had an attempt, and the attempts under way.
    tried: BTreeMap<u64, TaskRecord>,
    attempts: BTreeMap<u64, Attempt>,
    runs_begun: u64,
    /// What the publisher has yet to be told.
    pub news: Vec<Record>,
    pub forgotten: Vec<AppKey>,
}

impl Scheduler {
    pub fn advance(&mut self, now: Time) {
        self.engine.advance(now);
        self.react();
    }

    /// Writes down what has happened, and only then starts what can be started.
    pub fn settle(&mut self) {
        let _ = self.save(Durability::Written);
        while self.may_start_tasks() {
            let placed = self.runs_begun;
            self.engine.schedule();
            if self.engine.appetite() != Appetite::NoNode {
                self.engine.heartbeat(self.node);
                self.engine.schedule();
            }
            self.react();
            // A policy may give out only one place for each heartbeat.
            if self.runs_begun == placed || !self.engine.state().nodes.is_open(self.node) {
                break;
            }
        }
    }

    /// The engine's alarms are of no use while it is not let schedule.
    pub fn next_wake(&self) -> Option<Time> {
        self.engine.next_wake().filter(|_| self.may_start_tasks())
    }

    pub fn save(&mut self, durability: Durability) -> Result<(), StoreError> {
        let result = self.store.save(durability);
        self.note_store(result.as_ref().err());
        result
    }

    fn announce(&mut self, level: Level, kind: &'static str, message: String) {
        (self.wiring.complain)(&message);
        self.record(Happening::Injected(Box::new(Injection { level, kind, subject: Subject::Cluster, message })));
    }

    fn record(&mut self, what: Happening) {
        self.news.push(Record { time: self.engine.state().now, what });
    }

    fn react(&mut self) {
        while let Some(event) = self.engine.poll_event() {
            match event {
                Event::Task(task, TaskEvent::Placed { run, .. }) => self.launch(run, task),
                Event::VictimChosen(_, ref preemption) => self.order(preemption.victim.number.0, Order::Stop),
                Event::AppExpired(app) => self.kill(&BTreeSet::from([app])),
                Event::Node(node, _) => {
                    let node = &self.engine.state().nodes[node];
                    self.store.server.is_disabled = node.service != Service::Enabled;
                    self.store.server.reason.clone_from(&node.reason);
                }
                _ => {}
            }
            self.record(Happening::Scheduler(event));
        }
    }

    /// Tells every task to stop, to run again after a restart. Returns how many there are.
    pub fn begin_to_stop(&mut self) -> usize {
        self.mode = Mode::Stopping;
        self.attempts.keys().for_each(|task| self.order(*task, Order::Stop));
        self.attempts.len()
    }

    pub fn has_stopped(&self) -> bool {
        matches!(self.mode, Mode::Stopping) && self.attempts.is_empty()
    }

    pub fn close(self) -> Result<(), StoreError> {
        let closed = self.store.close();
        drop(self.runners);
        let _ = self.census.clear(&[]);
        closed
    }
}
