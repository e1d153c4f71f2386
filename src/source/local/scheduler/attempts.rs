//! Starts a placed task, and decides what follows when it has ended.

use std::sync::Arc;
use std::time::Instant;

use rustix::process::Signal;
use tokio::sync::watch;

use super::{Mode, Scheduler};
use crate::model::task::Usage;
use crate::scheduler::keys::{AppKey, RunKey};
use crate::scheduler::state::ask::TaskRef;
use crate::scheduler::state::backoff::Trouble;
use crate::scheduler::state::run::Outcome;
use crate::source::local::census::{Count, Group};
use crate::source::local::desk::Message;
use crate::source::local::job::{Recipe, Word, by_shell};
use crate::source::local::process::{Ending, Exit, Launch, Order, supervise};
use crate::source::local::store::StoreError;
use crate::source::local::store::records::{Stage, TaskRecord};

pub struct Attempt {
    key: RunKey,
    run: u64,
    began: Instant,
    orders: watch::Sender<Order>,
    /// For each named resource, the ids that it holds.
    pub devices: Vec<Vec<String>>,
    pub usage: Option<Usage>,
}

/// What the scheduler hears of its processes. The numbers are tasks'.
pub enum Report {
    Started(u64, Group),
    Ended(u64, Ending),
    Counted(Arc<Count>),
}

impl Scheduler {
    pub(super) fn launch(&mut self, key: RunKey, placed: TaskRef) {
        let (id, command) = (placed.number.0, self.command(placed));
        let Some(app) = self.apps.get(&placed.app.0) else { return };
        let before = self.tried.remove(&id).unwrap_or_else(|| app.untouched(id));
        let (stage, attempts, started) = (Stage::Running, before.attempts + 1, Some(self.engine.state().now));
        let task = TaskRecord { stage, attempts, started, exit_code: None, ..before };
        self.runs_begun += 1;
        self.meter.placed(1);

        let (app_id, task_id) = (placed.app.id(), self.engine.state().task_id(placed.number));
        let devices = self.free_devices(placed);
        let mut variables = vec![
            ("SCHEDTOP_APP".into(), app_id.raw().into()),
            ("SCHEDTOP_TASK".into(), task_id.raw().into()),
            ("SCHEDTOP_INDEX".into(), (id - app.first_task).to_string()),
            ("SCHEDTOP_COUNT".into(), app.tasks.to_string()),
            ("SCHEDTOP_ATTEMPT".into(), attempts.to_string()),
            ("SCHEDTOP_CORES".into(), placed.size.vcores.to_string()),
            ("SCHEDTOP_MEMORY_MB".into(), placed.size.memory_mb.to_string()),
        ];
        for (resource, ids) in self.machine.devices.iter().zip(&devices) {
            variables.push((format!("SCHEDTOP_RESOURCE_{}", resource.name.raw().to_ascii_uppercase()), ids.join(",")));
            variables.extend((resource.name.raw() == "gpu").then(|| ("CUDA_VISIBLE_DEVICES".into(), ids.join(","))));
        }
        let (run, time_limit, grace) = (self.runs_begun, app.terms.time_limit, self.machine.grace);
        let (census, log) = (Arc::clone(&self.census), self.logs.writer(self.logs.of(&app_id, &task_id), attempts));
        let (orders, ordered) = watch::channel(Order::Run);
        let (inbox, early) = (self.wiring.inbox.clone(), self.wiring.inbox.clone());
        self.wiring.runtime.spawn(async move {
            let ending = match command {
                Ok((recipe, command)) => {
                    let launch = Launch { run, command, recipe, variables, time_limit, grace, census };
                    let started = move |group| drop(early.send(Message::Report(Report::Started(id, group))));
                    supervise(launch, log, ordered, started).await
                }
                Err(error) => Ending { exit: Exit::Fault(error.to_string().into()), logged_bytes: 0, log_fault: None },
            };
            let _ = inbox.send(Message::Report(Report::Ended(id, ending)));
        });
        self.attempts.insert(id, Attempt { key, run, began: Instant::now(), orders, devices, usage: None });
        self.keep(task);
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

    fn ended(&mut self, id: u64, Ending { exit, logged_bytes, log_fault }: Ending) {
        let Some((attempt, mut task)) = self.attempts.remove(&id).zip(self.tried.remove(&id)) else { return };
        let Some(app) = self.apps.get_mut(&task.app) else { return };
        let is_stopping = matches!(self.mode, Mode::Stopping);
        let how = match exit {
            _ if task.stage == Stage::Killed => "killed".into(),
            Exit::Obeyed if !is_stopping => "preempted".into(),
            _ => exit.to_string(),
        };
        let loss = log_fault.map(|fault| format!("; its log is incomplete: {fault}")).unwrap_or_default();
        (task.group, task.note) = (None, Some((how + &loss).into()));
        task.logged_bytes += logged_bytes;
        task.exit_code = if let Exit::Code(code) = exit { Some(code) } else { None };
        let (outcome, last_stage) = match exit {
            _ if task.stage == Stage::Killed => (Outcome::Killed, None),
            Exit::Code(0) => (Outcome::Succeeded, Some(Stage::Finished)),
            Exit::Obeyed => {
                app.preemptions += u64::from(!is_stopping);
                self.store.put_app(app.clone());
                (Outcome::Interrupted, None)
            }
            Exit::Code(_) | Exit::Signal(_) | Exit::TimedOut | Exit::Fault(_) => {
                task.failures += 1;
                (Outcome::Failed(Trouble::TaskFailed), (task.failures > app.terms.retries).then_some(Stage::Failed))
            }
        };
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
            let (census, inbox, now) = (Arc::clone(&self.census), self.wiring.inbox.clone(), Instant::now());
            self.wiring
                .runtime
                .spawn_blocking(move || inbox.send(Message::Report(Report::Counted(census.count(now)))).is_ok());
        }
    }

    fn counted(&mut self, count: Arc<Count>) {
        for (id, attempt) in &mut self.attempts {
            let group = self.tried.get(id).and_then(|task| task.group);
            let usage =
                group.and_then(|group| count.usage(group.id, attempt.run, attempt.began, self.last_count.as_deref()));
            attempt.usage = usage.or(attempt.usage);
        }
        let is_over = |run| self.attempts.values().all(|attempt| attempt.run != run);
        let strays = count.processes.values().filter(|process| process.run.is_some_and(is_over));
        strays.for_each(|process| process.signal(Signal::KILL));
        self.last_count = Some(count);
    }
}
