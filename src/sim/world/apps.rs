//! Where work comes from: workloads, bursts and the script.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::{Due, World};
use crate::model::app::AskPriority;
use crate::model::event::{Level, Subject};
use crate::model::text::Text;
use crate::model::units::{count, counted};
use crate::scheduler::admission::{Rejection, Submission};
use crate::scheduler::event::AppEnding;
use crate::scheduler::keys::{AppKey, HostKey};
use crate::scheduler::state::Whereabouts;
use crate::scheduler::state::ask::Request;
use crate::sim::scenario::{Arrivals, Workload, limits};

/// What an ask came from. The numbers are positions in the scenario.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Workload(usize),
    Script(usize),
    Master,
    /// Of its app's job.
    Wave(u32),
    /// Tasks of that wave whose milliseconds are known: they are all alike, or this one has started before.
    Timed(u32, u64),
}

#[derive(Debug, thiserror::Error)]
pub enum NotStarted {
    #[error("a simulation holds at most {} tasks and {} apps at once", count(*.0 as i64), count(limits::APPS_AT_ONCE as i64))]
    TooMuchWork(u64),
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

impl World {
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

    pub(super) fn arrive(&mut self, workload: usize, before: u32) {
        match self.scenario.workloads[workload].arrivals {
            Arrivals::AtOnce { apps } => (0..apps).for_each(|_| self.start_or_turn_away(workload)),
            Arrivals::Every { apps: Some(0), .. } => {}
            Arrivals::Every { mean_gap, apps } => {
                self.start_or_turn_away(workload);
                let so_far = before.saturating_add(1);
                if apps.is_none_or(|apps| so_far < apps) {
                    // Rounded, because cutting gaps down to whole milliseconds would raise the rate.
                    let gap_ms = mean_gap.as_secs_f64() * 1000.0 * self.arrivals.exponential();
                    let gap = Duration::from_millis(gap_ms.round() as u64);
                    self.agenda.book(self.now() + gap, Due::Arrival(workload, so_far));
                }
            }
        }
    }

    pub(super) fn start_or_turn_away(&mut self, workload: usize) {
        if let Err(limit @ NotStarted::TooMuchWork(_)) = self.start_app(workload, None, None) {
            self.apps_turned_away += 1;
            let message = format!("{} was not submitted: {limit}", self.scenario.workloads[workload].submission.name);
            self.note(Level::Warning, "app-turned-away", Subject::Cluster, message);
        }
    }

    /// Submits one more app, and says what it is.
    pub fn burst(&mut self, priority: Option<AskPriority>, tasks: Option<NonZeroU32>) -> Result<String, NotStarted> {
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
    ) -> Result<(AppKey, NonZeroU32), NotStarted> {
        let scenario = Arc::clone(&self.scenario);
        let workload = &scenario.workloads[position];
        let tasks = tasks.unwrap_or_else(|| self.draw_tasks(workload));
        let most_tasks = limits::tasks_at_once(scenario.workloads.iter().any(|workload| workload.prefer.is_some()));
        let total = &self.state().total;
        if total.pending + total.running + u64::from(tasks.get()) > most_tasks || total.apps >= limits::APPS_AT_ONCE {
            return Err(NotStarted::TooMuchWork(most_tasks));
        }
        let app = self.engine.admit(workload.submission.clone(), None)?;
        let avoided = self.hosts(&workload.avoid);
        self.engine.avoid(app, &avoided);
        self.open_play(app, workload.submission.master, None);
        let priority = priority.unwrap_or(workload.priority);
        let request = |hosts| Request { hosts, spread: workload.spread, ..Request::new(app, priority, workload.size) };
        let origin = Origin::Workload(position);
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

    fn draw_tasks(&mut self, workload: &Workload) -> NonZeroU32 {
        let extra = self.arrivals.below(u64::from(workload.tasks.high - workload.tasks.low) + 1);
        NonZeroU32::new(workload.tasks.low + extra as u32).unwrap_or(NonZeroU32::MIN)
    }

    /// Neighbours in the pool from a random start, as the replicas of a block might be.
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
        let request = Request { hosts, ..Request::new(app, task.priority, task.size) };
        self.submit(request, NonZeroU32::MIN, Origin::Script(position));
        if let Some(Whereabouts::Pending(_, number)) = self.scripted_tasks[position] {
            self.engine.name_task(number, task.name.clone());
        }
    }

    /// A master gives up when an ask is refused.
    fn fail(&mut self, app: AppKey, why: &Rejection) {
        if self.state().apps.contains_key(&app) {
            self.note(Level::Warning, "ask-refused", Subject::App(app.id()), why.to_string());
            self.end_apps(&[app].into(), AppEnding::Failed);
        }
    }

    pub(super) fn submit(&mut self, request: Request, count: NonZeroU32, origin: Origin) {
        let app = request.app;
        if self.plays.get_mut(&app).is_some_and(|play| play.hold(&request, count, origin)) {
            return;
        }
        let ask = match self.engine.submit(request, count) {
            Ok(ask) => ask,
            Err(why) => return self.fail(app, &why),
        };
        self.ask_origins.insert(ask, origin);
        if let Origin::Script(position) = origin {
            let number = self.state().asks[ask].head().number;
            self.scripted_tasks[position] = Some(Whereabouts::Pending(ask, number));
        }
    }
}
