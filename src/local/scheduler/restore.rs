//! Takes up what an earlier server left, however it ended.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Mode, Scheduler, Wiring};
use crate::local::census::{Census, RUNNER_RUN};
use crate::local::logs::Logs;
use crate::local::machine::Machine;
use crate::local::runner::Runners;
use crate::local::store::records::{AppRecord, Stage, TaskRecord};
use crate::local::store::{Durability, Store, StoreError};
use crate::model::app::AppId;
use crate::model::units::counted;
use crate::net::state_dir::Claim;
use crate::scheduler::admission::Rejection;
use crate::scheduler::keys::{AppKey, TaskNumber};
use crate::scheduler::meter::Meter;
use crate::scheduler::state::node::Service;

/// What to do about a stored app that the present settings could never run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unfit {
    Refuse,
    Kill,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(
        "{app} has {} left, which these settings cannot run: {why}. Start with the earlier settings, \
         or with --kill-unfit",
        counted(*.left, "task")
    )]
    Unfit { app: AppId, left: u64, why: Rejection },
    #[error("process {0}, of a task from before the restart, will not die, and must not run twice; end it first")]
    Survivor(i32),
    #[error("cannot list this machine's processes")]
    Census(#[from] sysinfo::Error),
    #[error("cannot keep logs in {0}")]
    Logs(PathBuf, #[source] io::Error),
    #[error("cannot start a thread")]
    Thread(#[from] io::Error),
}

impl Scheduler {
    pub fn restore(machine: Machine, claim: &Claim, wiring: Wiring, unfit: Unfit) -> Result<Self, StartError> {
        let logs = claim.folder.0.join("logs");
        let store = Store::open(claim.folder.0.join("state.db"), &logs)?;
        let (mut engine, node) = machine.engine();
        // A drain has nothing left to wait for.
        if store.server.is_disabled {
            engine.set_service(node, Service::Disabled, store.server.reason.clone());
        }
        let census = Census::new(claim.identity.clone())?;
        let mut scheduler = Self {
            logs: Logs::start(logs.clone(), machine.logs).map_err(|cause| StartError::Logs(logs, cause))?,
            runners: Arc::new(Runners::new(census.mark(RUNNER_RUN))),
            census: Arc::new(census),
            machine,
            wiring,
            engine,
            node,
            store,
            last_count: None,
            mode: Mode::Open,
            halts: Default::default(),
            meter: Meter::new(),
            apps: Default::default(),
            apps_by_task: Default::default(),
            history: Default::default(),
            recipes: Default::default(),
            tried: Default::default(),
            attempts: Default::default(),
            runs_begun: 0,
            news: Vec::new(),
            forgotten: Vec::new(),
        };
        scheduler.end_survivors(&claim.identity)?;
        for app in scheduler.store.apps()? {
            scheduler.take_up(app, unfit)?;
        }
        scheduler.trim_history();
        scheduler.remove_forgotten_logs();
        scheduler.review_halts();
        scheduler.react();
        scheduler.store.save(Durability::Synced)?;
        Ok(scheduler)
    }

    /// They are no children of ours, so how they end could not be known. They run again instead.
    fn end_survivors(&mut self, identity: &str) -> Result<(), StartError> {
        let tasks = self.store.with_processes()?;
        // In a copy of a folder, the recorded groups are the original's.
        let is_ours = std::mem::replace(&mut self.store.server.identity, identity.into()) == identity;
        let groups: Vec<_> = tasks.iter().filter_map(|task| task.group).filter(|_| is_ours).collect();
        self.census.clear(&groups).map_err(|pid| StartError::Survivor(pid.as_raw_pid()))?;
        for task in tasks {
            self.store.put_task(self.cut_short(task));
        }
        Ok(())
    }

    /// The server that ran its last attempt died before it could note what that had written.
    fn cut_short(&self, task: TaskRecord) -> TaskRecord {
        let log = self.logs.of(&AppKey(task.app).id(), &self.engine.state().task_id(TaskNumber(task.id)));
        TaskRecord { group: None, logged_bytes: task.logged_bytes.max(log.length()), ..task }
    }

    /// A server that died between forgetting an app and removing its logs has left them.
    fn remove_forgotten_logs(&self) {
        let is_forgotten = |AppKey(id)| id <= self.store.server.last_app && !self.apps.contains_key(&id);
        let forgotten = self.logs.apps().filter(|app| AppKey::from_id(app).is_some_and(is_forgotten));
        forgotten.for_each(|app| self.logs.remove(&app));
    }

    fn take_up(&mut self, mut app: AppRecord, unfit: Unfit) -> Result<(), StartError> {
        let id = app.id;
        let numbers = app.numbers();
        let left = app.left();
        if app.ended.is_some() {
            self.remember(app);
            self.add_to_history(id);
            return Ok(());
        }
        let admitted = if left == 0 { Ok(()) } else { self.admit(&mut app) };
        self.remember(app);
        let mut pending = Vec::new();
        let mut next = numbers.start;
        for task in self.store.tasks(numbers.clone())? {
            if task.stage.is_over() {
                pending.push(std::mem::replace(&mut next, task.id + 1)..task.id);
            } else if task.stage == Stage::Running {
                let note = Some("the server died".into());
                self.keep(TaskRecord { stage: Stage::Pending, note, ..self.cut_short(task) });
            } else {
                self.keep(TaskRecord { group: None, ..task });
            }
        }
        pending.push(next..numbers.end);
        match admitted {
            Ok(()) if left == 0 => self.end_if_done(id),
            Ok(()) => pending.into_iter().for_each(|tasks| self.enqueue(id, tasks)),
            Err(why) if unfit == Unfit::Refuse => return Err(StartError::Unfit { app: AppKey(id).id(), left, why }),
            Err(why) => {
                (self.wiring.complain)(&format!("{} is killed: {why}", AppKey(id).id()));
                self.kill(&BTreeSet::from([AppKey(id)]));
            }
        }
        Ok(())
    }
}
