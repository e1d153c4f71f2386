//! The local scheduler, which keeps the engine, the store and the tasks' processes in step.

mod admission_limits;
mod api_queries;
mod apps;
mod attempts;
mod publishing;
mod restore;
mod retention;
mod start_blockers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};

use tokio::sync::watch;

use self::attempts::LiveAttempt;
pub use self::attempts::ProcessEvent;
pub use self::restore::{OnUnfitApp, StartError};
use self::retention::EndedAppIds;
use self::start_blockers::HaltReasons;
use super::attempt_supervisor::AttemptOrder;
use super::job::ExecSpec;
use super::logs::Logs;
use super::machine_settings::LocalMachine;
use super::process_table::{ProcessSnapshot, ProcessTable};
use super::runner::RunnerPool;
use super::scheduler_thread::SchedulerMessage;
use super::store::records::{AppRecord, TaskRecord};
use super::store::{Durability, Store, StoreError};
use crate::model::cluster::SchedulerLocation;
use crate::model::event::{Level, Subject};
use crate::model::time::Time;
use crate::scheduler::engine::Engine;
use crate::scheduler::event::{EngineEvent, TaskEvent};
use crate::scheduler::event_record::{DriverEvent, EventRecord, RecordedEvent};
use crate::scheduler::ids::{AppKey, NodeKey};
use crate::scheduler::load_meter::SchedulerMeter;
use crate::scheduler::policy::OfferInterest;
use crate::scheduler::state::node::ServiceState;

/// How the scheduler reaches the rest of the program.
pub struct ServerHandles {
    pub inbox: mpsc::Sender<SchedulerMessage>,
    pub runtime: tokio::runtime::Handle,
    /// Notified whenever an app ends.
    pub app_ended: watch::Sender<()>,
    /// Shows a warning to whoever runs the server.
    pub warn: fn(&str),
    pub home: SchedulerLocation,
}

/// Whether the server has been told to stop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ServerMode {
    Open,
    Stopping,
}

/// Drives the scheduling engine with real processes, and records every change in the store.
pub struct LocalScheduler {
    machine: LocalMachine,
    handles: ServerHandles,
    engine: Engine,
    /// This machine, which is the engine's only node.
    pub node: NodeKey,
    store: Store,
    logs: Logs,
    runners: Arc<RunnerPool>,
    process_table: Arc<ProcessTable>,
    /// The previous snapshot of the processes, from which CPU use is measured.
    last_snapshot: Option<Arc<ProcessSnapshot>>,
    mode: ServerMode,
    halts: HaltReasons,
    pub meter: SchedulerMeter,
    /// The live apps and the remembered ended ones, by id.
    apps: BTreeMap<u64, AppRecord>,
    /// The id of each app, by the number of its first task.
    apps_by_task: BTreeMap<u64, u64>,
    history: EndedAppIds,
    /// The size of the names, users and queues of all live apps.
    live_name_bytes: usize,
    /// How to start the tasks of each live app that has started one, by the app's id.
    exec_specs: BTreeMap<u64, Arc<ExecSpec>>,
    /// The live tasks that have had an attempt, by task number.
    tried: BTreeMap<u64, TaskRecord>,
    /// The attempts under way, by task number.
    attempts: BTreeMap<u64, LiveAttempt>,
    /// How many runners each live task has lost since the server started, by task number. Most tasks have no entry.
    runners_lost: BTreeMap<u64, u32>,
    runs_begun: u64,
    /// The records that have not yet been handed to the publisher.
    pub unpublished: Vec<EventRecord>,
    /// The apps that have left the history, and that the publisher has not yet been told to forget.
    pub forgotten: Vec<AppKey>,
}

impl LocalScheduler {
    /// Moves the engine's clock to `now`, and acts on whatever timers that sets off.
    pub fn advance(&mut self, now: Time) {
        self.engine.advance(now);
        self.handle_engine_events();
    }

    /// Saves what has happened, and only then starts the tasks that can start.
    pub fn save_and_schedule(&mut self) {
        let _ = self.save(Durability::Written);
        while self.may_start_tasks() {
            let placed = self.runs_begun;
            self.engine.schedule();
            if self.engine.offer_interest() != OfferInterest::NoNode {
                self.engine.heartbeat(self.node);
                self.engine.schedule();
            }
            self.handle_engine_events();
            // A policy may place only one task for each heartbeat, so this repeats until nothing is placed.
            if self.runs_begun == placed || !self.engine.state().nodes.is_open(self.node) {
                break;
            }
        }
    }

    /// When the engine next has a timer due. `None` while no task may start, since its timers are then of no use.
    pub fn next_wake(&self) -> Option<Time> {
        self.engine.next_wake().filter(|_| self.may_start_tasks())
    }

    /// Writes the pending changes to the store. No task is started for as long as this fails.
    pub fn save(&mut self, durability: Durability) -> Result<(), StoreError> {
        let result = self.store.save(durability);
        self.note_store(result.as_ref().err());
        result
    }

    /// Shows `message` to whoever runs the server, and publishes it as an event.
    fn announce(&mut self, level: Level, kind: &'static str, message: String) {
        (self.handles.warn)(&message);
        self.record(RecordedEvent::Driver(Box::new(DriverEvent { level, kind, subject: Subject::Cluster, message })));
    }

    fn record(&mut self, what: RecordedEvent) {
        self.unpublished.push(EventRecord { time: self.engine.state().now, event: what });
    }

    /// Acts on each event that the engine has produced, and records it for the publisher.
    fn handle_engine_events(&mut self) {
        while let Some(event) = self.engine.poll_event() {
            match event {
                EngineEvent::Task(task, TaskEvent::Placed { run, .. }) => self.launch(run, task),
                EngineEvent::VictimChosen(_, ref preemption) => {
                    self.order(preemption.victim.number.0, AttemptOrder::Stop)
                }
                EngineEvent::AppExpired(app) => self.kill(&BTreeSet::from([app])),
                EngineEvent::Node(node, _) => {
                    let node = &self.engine.state().nodes[node];
                    self.store.server.is_disabled = node.service != ServiceState::Enabled;
                    self.store.server.reason.clone_from(&node.reason);
                }
                _ => {}
            }
            self.record(RecordedEvent::Engine(event));
        }
    }

    /// Tells every task to stop, to run again after a restart. Returns how many there are.
    pub fn begin_shutdown(&mut self) -> usize {
        self.mode = ServerMode::Stopping;
        self.attempts.keys().for_each(|task| self.order(*task, AttemptOrder::Stop));
        self.attempts.len()
    }

    pub fn has_stopped(&self) -> bool {
        matches!(self.mode, ServerMode::Stopping) && self.attempts.is_empty()
    }

    /// Closes the store, and kills the runners and any processes that are left.
    pub fn close(self) -> Result<(), StoreError> {
        let closed = self.store.close();
        drop(self.runners);
        let _ = self.process_table.kill_leftovers(&[]);
        closed
    }
}
