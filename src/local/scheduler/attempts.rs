//! Starts a placed task, and decides what follows when it has ended.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use rustix::process::Signal;
use tokio::sync::watch;

use super::{Mode, Scheduler};
use crate::local::census::{Count, Group, MARK, RUNNER_RUN};
use crate::local::desk::Message;
use crate::local::job::{Recipe, Word, by_shell};
use crate::local::logs::Logged;
use crate::local::process::{Ending, Exit, Launch, Order, supervise};
use crate::local::runner::StartRequest;
use crate::local::store::StoreError;
use crate::local::store::records::{Stage, TaskRecord};
use crate::model::task::Usage;
use crate::model::text::Text;
use crate::scheduler::keys::{AppKey, RunKey};
use crate::scheduler::state::ask::TaskRef;
use crate::scheduler::state::backoff::Trouble;
use crate::scheduler::state::run::Outcome;

/// A task whose runner is killed runs again, but not for ever: it may be the one that kills it.
const MOST_RUNNERS_LOST: u32 = 3;

pub struct Attempt {
    key: RunKey,
    run: u64,
    began: Instant,
    orders: watch::Sender<Order>,
    /// For each named resource, the ids that it holds.
    pub devices: Vec<Vec<String>>,
    pub usage: Option<Usage>,
    pub log_loss: Arc<OnceLock<Text>>,
}

/// What the scheduler hears of its processes. The numbers are tasks'.
pub enum Report {
    Started(u64, Group),
    Ended(u64, Ending),
    Counted(Arc<Count>),
}

impl Scheduler {
    pub(super) fn launch(&mut self, key: RunKey, placed: TaskRef) {
        let id = placed.number.0;
        let command = self.command(placed);
        let Some(app) = self.apps.get_mut(&placed.app.0) else { return };
        let before = self.tried.remove(&id).unwrap_or_else(|| app.untouched(id));
        let attempts = before.attempts + 1;
        let started = Some(self.engine.state().now);
        let task = TaskRecord { stage: Stage::Running, attempts, started, exit_code: None, ..before };
        let time_limit = app.terms.time_limit;
        if attempts == 1 {
            app.started += 1;
            self.store.put_app(app.clone());
        }
        self.runs_begun += 1;
        self.meter.placed(1);

        let run = self.runs_begun;
        let devices = self.free_devices(placed);
        let variables = self.variables(placed, attempts, &devices);
        let launch = command.map(|(recipe, command)| Launch {
            run,
            request: StartRequest { command, recipe, variables, open_files: self.machine.descriptors.inherited },
            time_limit,
            grace: self.machine.grace,
            census: Arc::clone(&self.census),
            runners: Arc::clone(&self.runners),
        });
        let folder = self.logs.of(&placed.app.id(), &self.engine.state().task_id(placed.number));
        let log = self.logs.writer(folder, attempts);
        let log_loss = Arc::clone(&log.loss);
        let (orders, ordered) = watch::channel(Order::Run);
        let inbox = self.wiring.inbox.clone();
        self.wiring.runtime.spawn(async move {
            let started = |group| drop(inbox.send(Message::Report(Report::Started(id, group))));
            let unstarted = |exit| Ending { exit, logged: Logged::default() };
            let ending = match launch {
                Ok(launch) => supervise(launch, log, ordered, started).await,
                Err(error @ StoreError::Damaged(..)) => unstarted(Exit::Fault(error.to_string().into())),
                Err(error) => unstarted(Exit::NotStarted(error.to_string().into())),
            };
            let _ = inbox.send(Message::Report(Report::Ended(id, ending)));
        });
        self.attempts.insert(id, Attempt { key, run, began: Instant::now(), orders, devices, usage: None, log_loss });
        self.keep(task);
    }

    /// What the task that is being launched is told about itself.
    fn variables(&self, task: TaskRef, attempt: u32, devices: &[Vec<String>]) -> Vec<(String, String)> {
        let Some(app) = self.apps.get(&task.app.0) else { return Vec::new() };
        let mut variables = vec![
            ("SCHEDTOP_APP".into(), task.app.id().raw().into()),
            ("SCHEDTOP_TASK".into(), self.engine.state().task_id(task.number).raw().into()),
            ("SCHEDTOP_INDEX".into(), (task.number.0 - app.first_task).to_string()),
            ("SCHEDTOP_COUNT".into(), app.tasks.to_string()),
            ("SCHEDTOP_ATTEMPT".into(), attempt.to_string()),
            ("SCHEDTOP_CORES".into(), task.size.vcores.to_string()),
            ("SCHEDTOP_MEMORY_MB".into(), task.size.memory_mb.to_string()),
            (MARK.into(), self.census.mark(self.runs_begun)),
        ];
        for (resource, ids) in self.machine.devices.iter().zip(devices) {
            variables.push((format!("SCHEDTOP_RESOURCE_{}", resource.name.raw().to_ascii_uppercase()), ids.join(",")));
            variables.extend((resource.name.raw() == "gpu").then(|| ("CUDA_VISIBLE_DEVICES".into(), ids.join(","))));
        }
        variables
    }

    fn command(&mut self, task: TaskRef) -> Result<(Arc<Recipe>, Vec<Word>), StoreError> {
        let AppKey(app) = task.app;
        let recipe = self.recipes.get(&app).cloned().map_or_else(|| self.store.recipe(app).map(Arc::new), Ok)?;
        self.recipes.insert(app, Arc::clone(&recipe));
        let command =
            if recipe.command.is_empty() { by_shell(self.store.line(task.number.0)?) } else { recipe.command.clone() };
        Ok((recipe, command))
    }

    /// The engine has seen to it that there are enough.
    fn free_devices(&self, task: TaskRef) -> Vec<Vec<String>> {
        let wanted = self.machine.devices.iter().zip(task.size.extras).enumerate();
        let is_free = |kind: usize, id: &String| self.attempts.values().all(|other| !other.devices[kind].contains(id));
        let choose = wanted.map(|(kind, (resource, amount))| {
            resource.ids.iter().filter(|id| is_free(kind, id)).take(amount.unsigned_abs() as usize).cloned().collect()
        });
        choose.collect()
    }

    pub(super) fn keep(&mut self, task: TaskRecord) {
        self.store.put_task(task.clone());
        self.tried.insert(task.id, task);
    }

    pub(super) fn order(&self, task: u64, order: Order) {
        if let Some(attempt) = self.attempts.get(&task) {
            attempt.orders.send_modify(|standing| *standing = order.max(*standing));
        }
    }

    /// Whether any task that was killed still has processes.
    pub fn is_killing(&self) -> bool {
        self.attempts.values().any(|attempt| *attempt.orders.borrow() == Order::Kill)
    }

    pub fn hear(&mut self, report: Report) {
        match report {
            Report::Started(id, group) => {
                if let Some(task) = self.tried.remove(&id) {
                    self.keep(TaskRecord { group: Some(group), ..task });
                }
            }
            Report::Ended(id, ending) => self.ended(id, ending),
            Report::Counted(count) => self.counted(count),
        }
        self.react();
    }

    fn ended(&mut self, id: u64, Ending { exit, logged }: Ending) {
        let Some((attempt, mut task)) = self.attempts.remove(&id).zip(self.tried.remove(&id)) else { return };
        match &exit {
            Exit::NotStarted(cause) => self.note_shortage(cause),
            _ => self.allow_another_try(),
        }
        let Some(app) = self.apps.get_mut(&task.app) else { return };
        let is_stopping = self.mode == Mode::Stopping;
        let how = match exit {
            _ if task.stage == Stage::Killed => "killed".into(),
            Exit::Obeyed if !is_stopping => "preempted".into(),
            _ => exit.to_string(),
        };
        app.cut_logs += u64::from(task.log_loss.is_none() && logged.loss.is_some());
        task.log_loss = task.log_loss.or(logged.loss);
        let loss = task.log_loss.as_ref().map(|why| format!("; its log is incomplete: {why}")).unwrap_or_default();
        task.note = Some((how + &loss).into());
        task.group = None;
        task.logged_bytes += logged.bytes;
        task.exit_code = if let Exit::Code(code) = exit { Some(code) } else { None };
        let (outcome, last_stage) = match exit {
            _ if task.stage == Stage::Killed => (Outcome::Killed, None),
            Exit::Code(0) => (Outcome::Succeeded, Some(Stage::Finished)),
            Exit::Obeyed => {
                app.preemptions += u64::from(!is_stopping);
                (Outcome::Interrupted, None)
            }
            Exit::NotStarted(_) => {
                task.attempts -= 1;
                app.started -= u64::from(task.attempts == 0);
                (Outcome::Interrupted, None)
            }
            // Another try would write as much again.
            Exit::OutOfRoom(_) => (Outcome::Failed(Trouble::TaskFailed), Some(Stage::Failed)),
            // Whatever stops the server may have stopped what the task depends on first.
            Exit::Code(_) | Exit::Signal(_) | Exit::Fault(_) if is_stopping => (Outcome::Interrupted, None),
            Exit::RunnerLost if is_stopping || task.attempts <= MOST_RUNNERS_LOST => (Outcome::Interrupted, None),
            Exit::Code(_) | Exit::Signal(_) | Exit::TimedOut | Exit::Fault(_) | Exit::RunnerLost => {
                task.failures += 1;
                (Outcome::Failed(Trouble::TaskFailed), (task.failures > app.terms.retries).then_some(Stage::Failed))
            }
        };
        self.store.put_app(app.clone());
        let app = task.app;
        self.engine.end(attempt.key, outcome);
        match last_stage {
            Some(stage) => self.conclude(task, stage),
            None if outcome == Outcome::Killed => self.store.put_task(task),
            None => {
                self.keep(TaskRecord { stage: Stage::Pending, ..task });
                self.enqueue(app, id..id + 1);
            }
        }
        self.end_if_done(app);
    }

    /// Has the machine's processes counted on another thread, if any of them can be ours.
    pub fn call_census(&self, runs_counted: &mut u64) {
        // A run is counted once more after its end, for what it may have left behind.
        let settled = if self.attempts.is_empty() { self.runs_begun } else { 0 };
        if std::mem::replace(runs_counted, settled) != self.runs_begun {
            let census = Arc::clone(&self.census);
            let inbox = self.wiring.inbox.clone();
            let now = Instant::now();
            self.wiring
                .runtime
                .spawn_blocking(move || inbox.send(Message::Report(Report::Counted(census.count(now)))).is_ok());
        }
    }

    fn counted(&mut self, count: Arc<Count>) {
        for (id, attempt) in &mut self.attempts {
            let group = self.tried.get(id).and_then(|task| task.group);
            let usage = group
                .and_then(|group| count.usage(group.family(attempt.run), attempt.began, self.last_count.as_deref()));
            attempt.usage = usage.or(attempt.usage);
        }
        let is_over = |run| run != RUNNER_RUN && self.attempts.values().all(|attempt| attempt.run != run);
        let strays = count.processes.values().filter(|process| process.run.is_some_and(is_over));
        strays.for_each(|process| process.signal(Signal::KILL));
        self.last_count = Some(count);
    }
}
