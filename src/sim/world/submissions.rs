//! Submits the apps and tasks of workloads, of bursts and of the scenario's script.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::failing_and_idle_apps::ConductRecord;
use super::{SimulationEvent, World};
use crate::model::app::AskPriority;
use crate::model::event::{Level, Subject};
use crate::model::text::Text;
use crate::model::units::{count, counted};
use crate::scheduler::admission::{Rejection, Submission};
use crate::scheduler::event::AppEnding;
use crate::scheduler::ids::{AppKey, HostKey};
use crate::scheduler::state::TaskLocation;
use crate::scheduler::state::ask::TaskRequest;
use crate::sim::scenario::{Arrivals, Conduct, WorkloadSpec, limits};

/// Where a task came from, which decides how long it runs and what happens when it ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum TaskOrigin {
    /// The task belongs to the workload with this index in the scenario.
    Workload(usize),
    /// The task is the scripted task with this index in the scenario.
    Script(usize),
    /// The task is its app's master.
    Master,
    /// The task belongs to the wave with this index in its app's job, and gets its duration when it is placed.
    Wave(u32),
    /// The task belongs to this wave, and runs for this many milliseconds. The duration is known because all tasks of
    /// the wave have the same one, or because the task has started before.
    Timed(u32, u64),
}

/// Why an app could not be submitted.
#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    /// The simulation is at its limit on apps, or the app would exceed this limit on tasks.
    #[error(
        "a simulation holds at most {} tasks and {} apps at once",
        count(*.0 as i64),
        count(limits::APPS_AT_ONCE as i64)
    )]
    TooMuchWork(u64),
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

impl World {
    /// Tells the engine about the hosts and the queues that the workloads use.
    pub(super) fn declare_workloads(&mut self) {
        let scenario = Arc::clone(&self.scenario);
        let names: BTreeSet<_> = scenario.nodes.iter().map(|(_, node)| &node.host).collect();
        let all_hosts: Arc<[_]> = names.into_iter().map(|name| self.engine.host(name)).collect();
        for workload in &scenario.workloads {
            let draws_from_all = workload.prefer.is_some() && workload.hosts.is_empty();
            let pool = if draws_from_all { all_hosts.clone() } else { self.hosts(&workload.hosts) };
            self.host_pools.push(pool);
            let leaf = scenario.policy.flat_leaf(workload.submission.queue.raw());
            if let Some(leaf) = leaf.filter(|_| !matches!(workload.arrivals, Arrivals::AtOnce { apps: 0 })) {
                self.engine.declare_queue(&leaf);
            }
        }
    }

    fn hosts(&mut self, names: &[Text]) -> Arc<[HostKey]> {
        names.iter().map(|name| self.engine.host(name)).collect()
    }

    /// Submits the next apps of a workload that has submitted `before` apps so far, and schedules the next arrival.
    pub(super) fn arrive(&mut self, workload: usize, before: u32) {
        match self.scenario.workloads[workload].arrivals {
            Arrivals::AtOnce { apps } => (0..apps).for_each(|_| self.start_or_turn_away(workload)),
            Arrivals::Every { apps: Some(0), .. } => {}
            Arrivals::Every { mean_gap, apps } => {
                self.start_or_turn_away(workload);
                let so_far = before.saturating_add(1);
                if apps.is_none_or(|apps| so_far < apps) {
                    // The gap is rounded, because truncating it to whole milliseconds would raise the rate.
                    let gap_ms = mean_gap.as_secs_f64() * 1000.0 * self.arrivals.exponential();
                    let gap = Duration::from_millis(gap_ms.round() as u64);
                    self.event_queue.schedule(self.now() + gap, SimulationEvent::Arrival(workload, so_far));
                }
            }
        }
    }

    /// Submits one app of a workload, or records a warning if the simulation is too full for it.
    pub(super) fn start_or_turn_away(&mut self, workload: usize) {
        if let Err(limit @ SubmitError::TooMuchWork(_)) = self.start_app(workload, None, None) {
            self.apps_turned_away += 1;
            let message = format!("{} was not submitted: {limit}", self.scenario.workloads[workload].submission.name);
            self.record_driver_event(Level::Warning, "app-turned-away", Subject::Cluster, message);
        }
    }

    /// Submits one more app of the burst workload, and returns a message that describes the app.
    pub fn burst(&mut self, priority: Option<AskPriority>, tasks: Option<NonZeroU32>) -> Result<String, SubmitError> {
        let workload = self.scenario.burst;
        let priority = priority.unwrap_or(self.scenario.workloads[workload].priority);
        let (app, tasks) = self.start_app(workload, Some(priority), tasks)?;
        self.settle();
        Ok(format!("{} submitted {} at priority {}", app.id(), counted(tasks.get(), "task"), priority.0))
    }

    fn start_app(
        &mut self,
        position: usize,
        priority: Option<AskPriority>,
        tasks: Option<NonZeroU32>,
    ) -> Result<(AppKey, NonZeroU32), SubmitError> {
        let scenario = Arc::clone(&self.scenario);
        let workload = &scenario.workloads[position];
        let tasks = tasks.unwrap_or_else(|| self.draw_tasks(workload));
        let max_tasks = limits::tasks_at_once(scenario.workloads.iter().any(|workload| workload.prefer.is_some()));
        let total = &self.state().total;
        if total.pending + total.running + u64::from(tasks.get()) > max_tasks || total.apps >= limits::APPS_AT_ONCE {
            return Err(SubmitError::TooMuchWork(max_tasks));
        }
        let app = self.engine.admit(workload.submission.clone(), None)?;
        if workload.conduct != Conduct::Works {
            self.conducts.insert(app, ConductRecord::new(workload.conduct, tasks.get()));
        }
        let avoided = self.hosts(&workload.avoid);
        self.engine.avoid(app, &avoided);
        self.start_app_driver(app, workload.submission.master, None);
        let priority = priority.unwrap_or(workload.priority);
        let request =
            |hosts| TaskRequest { hosts, spread: workload.spread, ..TaskRequest::new(app, priority, workload.size) };
        let origin = TaskOrigin::Workload(position);
        let pool = Arc::clone(&self.host_pools[position]);
        match workload.prefer {
            None => self.submit(request(pool), tasks, origin),
            Some(wanted) => {
                for _ in 0..tasks.get() {
                    let hosts = self.draw_hosts(&pool, wanted as usize);
                    self.submit(request(hosts), NonZeroU32::MIN, origin);
                }
            }
        }
        Ok((app, tasks))
    }

    fn draw_tasks(&mut self, workload: &WorkloadSpec) -> NonZeroU32 {
        let extra = self.arrivals.below(u64::from(workload.tasks.high - workload.tasks.low) + 1);
        NonZeroU32::new(workload.tasks.low + extra as u32).unwrap_or(NonZeroU32::MIN)
    }

    /// Draws neighbouring hosts from a random position in the pool, as the replicas of an HDFS block might be.
    fn draw_hosts(&mut self, pool: &[HostKey], wanted: usize) -> Arc<[HostKey]> {
        let (before, from) = pool.split_at(self.arrivals.index(pool.len()));
        from.iter().chain(before).take(wanted).copied().collect()
    }

    pub(super) fn submit_scripted(&mut self, position: usize) {
        let scenario = Arc::clone(&self.scenario);
        let task = &scenario.tasks[position];
        let known = self.scripted_apps.get(&task.app).copied();
        let app = known.filter(|app| self.state().apps.contains_key(app)).or_else(|| {
            let name = task.app.clone();
            let user = "nobody".into();
            let queue = "default".into();
            self.engine.admit(Submission { name, user, queue, ..Submission::default() }, None).ok()
        });
        let Some(app) = app else { return };
        self.scripted_apps.insert(task.app.clone(), app);
        let hosts = self.hosts(&task.hosts);
        let request = TaskRequest { hosts, ..TaskRequest::new(app, task.priority, task.size) };
        self.submit(request, NonZeroU32::MIN, TaskOrigin::Script(position));
        if let Some(TaskLocation::Pending(_, number)) = self.scripted_tasks[position] {
            self.engine.name_task(number, task.name.clone());
        }
    }

    /// Fails an app whose ask was rejected, as a real master would give up.
    fn fail(&mut self, app: AppKey, why: &Rejection) {
        if self.state().apps.contains_key(&app) {
            self.record_driver_event(Level::Warning, "ask-refused", Subject::App(app.id()), why.to_string());
            self.end_apps(&[app].into(), AppEnding::Failed);
        }
    }

    /// Asks the engine for tasks, or defers the request if the app's master is not running.
    pub(super) fn submit(&mut self, request: TaskRequest, count: NonZeroU32, origin: TaskOrigin) {
        let app = request.app;
        if self.app_drivers.get_mut(&app).is_some_and(|driver| driver.defer(&request, count, origin)) {
            return;
        }
        let ask = match self.engine.submit(request, count) {
            Ok(ask) => ask,
            Err(why) => return self.fail(app, &why),
        };
        self.ask_origins.insert(ask, origin);
        if let TaskOrigin::Script(position) = origin {
            let number = self.state().asks[ask].head().number;
            self.scripted_tasks[position] = Some(TaskLocation::Pending(ask, number));
        }
    }
}
