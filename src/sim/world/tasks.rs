//! Tasks on the modelled nodes: how long they run, how they end, and what runs again.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::time::Duration;

use super::apps::Origin;
use super::{Due, World};
use crate::scheduler::event::AppEnding;
use crate::scheduler::keys::{AppKey, AskKey, NodeKey, RunKey};
use crate::scheduler::state::Whereabouts;
use crate::scheduler::state::run::{Fate, Outcome};

/// How long it takes to learn that a node will not run a task.
const ROUND_TRIP: Duration = Duration::from_millis(10);

impl World {
    pub(super) fn launch(&mut self, app: AppKey, run: RunKey, ask: AskKey, node: NodeKey) {
        self.inbox.meter.placed(1);
        let mut origin = self.ask_origins[ask];
        let duration = match origin {
            Origin::Master => None,
            Origin::Wave(wave) => {
                let duration = self.next_duration(app, wave as usize).unwrap_or_default();
                origin = Origin::Timed(wave, duration.as_millis() as u64);
                Some(duration)
            }
            Origin::Timed(_, millis) => Some(Duration::from_millis(millis)),
            Origin::Script(position) => {
                self.scripted_tasks[position] = Some(Whereabouts::Placed(run));
                self.scenario.tasks[position].duration
            }
            Origin::Workload(position) => {
                let range = self.scenario.workloads[position].duration;
                let extra_ms = self.durations.below((range.high - range.low).as_millis() as u64 + 1);
                Some(range.low + Duration::from_millis(extra_ms))
            }
        };
        self.run_origins.insert(run, origin);
        let (after, outcome) = match (self.machines.trouble(node), duration) {
            (Some(trouble), _) => (ROUND_TRIP, Outcome::Failed(trouble)),
            (None, Some(duration)) => (duration * self.machines.slowdown(node), Outcome::Succeeded),
            (None, None) if matches!(origin, Origin::Master) => {
                return self.agenda.book(self.now(), Due::MasterUp(run));
            }
            (None, None) => return,
        };
        self.agenda.book(self.now() + after, Due::Ending(run, outcome));
    }

    /// A node reports an ending, as soon as it speaks.
    pub(super) fn report(&mut self, run: RunKey, outcome: Outcome) {
        let Some(node) = self.state().runs.get(run).map(|run| run.node) else { return };
        if self.machines.is_silent(node) {
            self.machines.hold_back(node, run, outcome);
        } else {
            self.end_and_retry(run, outcome);
        }
    }

    /// The scheduler never requeues, so work that did not succeed is submitted as a new task.
    pub(super) fn end_and_retry(&mut self, key: RunKey, outcome: Outcome) {
        let Some(run) = self.state().runs.get(key) else { return };
        if run.fate(outcome) == Fate::Reported(Outcome::Succeeded) {
            return self.end_for_good(Whereabouts::Placed(key), outcome);
        }
        let request = run.request.clone();
        let origin = self.run_origins[key];
        self.engine.end(key, outcome);
        if matches!(origin, Origin::Master) {
            self.master_down(request.app);
        }
        self.submit(request, NonZeroU32::MIN, origin);
    }

    pub(super) fn end_scripted(&mut self, position: usize) {
        let ending = self.scenario.endings[position];
        if let Some(task) = self.scripted_tasks[ending.task] {
            self.end_for_good(task, ending.outcome);
        }
    }

    fn end_for_good(&mut self, task: Whereabouts, outcome: Outcome) {
        let origin = match task {
            Whereabouts::Pending(ask, _) => self.ask_origins.get(ask).copied(),
            Whereabouts::Placed(run) => self.run_origins.get(run).copied(),
        };
        let Some((app, origin)) = self.end_task(task, outcome).zip(origin) else { return };
        let ending = match outcome {
            Outcome::Succeeded => AppEnding::Finished,
            Outcome::Killed => AppEnding::Killed,
            Outcome::Failed(_) | Outcome::Interrupted => AppEnding::Failed,
        };
        self.task_is_over(app, origin, ending);
    }

    fn end_task(&mut self, task: Whereabouts, outcome: Outcome) -> Option<AppKey> {
        let ended = match task {
            Whereabouts::Pending(ask, number) => self.engine.cancel(ask, number),
            Whereabouts::Placed(run) => self.engine.end(run, outcome),
        };
        ended.map(|task| task.app)
    }

    pub(super) fn end_apps(&mut self, apps: &BTreeSet<AppKey>, ending: AppEnding) {
        let tasks: Vec<_> = self.state().placed_of(apps).chain(self.state().pending_of(apps)).collect();
        for task in tasks {
            self.end_task(task, Outcome::Killed);
        }
        for app in apps {
            self.plays.remove(app);
            self.engine.remove_app_if_idle(*app, ending);
        }
    }

    pub fn kill_tasks(&mut self, tasks: impl IntoIterator<Item = Whereabouts>) {
        tasks.into_iter().for_each(|task| self.end_for_good(task, Outcome::Killed));
        self.settle();
    }

    pub fn kill_apps(&mut self, apps: &BTreeSet<AppKey>) {
        self.end_apps(apps, AppEnding::Killed);
        self.settle();
    }
}
