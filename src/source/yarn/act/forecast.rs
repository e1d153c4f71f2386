//! Reads what a forecast of preemption needs, runs it, and puts its result into a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::casualties::APPS_AT_ONCE;
use super::frameworks::{self, EndedBy};
use super::surroundings::{Preemptor, Surroundings};
use crate::model::app::{App, AppId};
use crate::model::impact::{Harm, Impact};
use crate::model::node::{Node, NodeId};
use crate::model::plan::Plan;
use crate::model::queue::{QueueKey, QueueKind, QueuePath};
use crate::model::resources::{Partition, Resources};
use crate::model::task::{Role, Task, TaskId};
use crate::model::units;
use crate::scheduler::forecast::capacity::Monitor;
use crate::scheduler::forecast::shares::{self, Bounds};
use crate::scheduler::forecast::{Allocation, FreedRoom, Loser, Losses, Occupancy, fair};
use crate::scheduler::policy::capacity::config::Enforcement;
use crate::source::planning::lookup::find_queue;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;

/// Tasks are listed for no more than this many apps. Those of the rest are estimated.
const MOST_APPS_LISTED: usize = 200;

/// One thing that an action does to the cluster.
pub enum Step {
    Shrink(Partition, Resources),
    /// Time passes, in which the scheduler may preempt.
    Wait(Duration),
    /// The plan's victims end.
    EndVictims,
    Move(AppId, QueuePath),
    SetBounds(QueueKey, Bounds),
}

/// Adds to `plan` the preemptions that `steps` cause, beyond its victims. Any that is expected needs force.
pub async fn assess(yarn: &Yarn, surroundings: &Surroundings, nodes: &[Node], steps: &[Step], plan: &mut Plan) {
    let Some(preemptor) = surroundings.preemptor() else { return };
    let mut forecast = match Forecast::read(yarn, surroundings, nodes, steps, plan).await {
        Ok(forecast) => forecast,
        Err(fault) => return plan.hazards.push(format!("what YARN would preempt cannot be forecast: {fault}").into()),
    };
    match preemptor {
        Preemptor::Capacity(monitor) => forecast.under_capacity(&monitor, plan).await,
        Preemptor::Fair => forecast.under_fair(plan),
    }
}

struct Forecast<'a> {
    yarn: &'a Yarn,
    surroundings: &'a Surroundings,
    steps: &'a [Step],
    victims: BTreeSet<TaskId>,
    apps: Vec<App>,
    partitions: BTreeMap<NodeId, Partition>,
    tasks: BTreeMap<AppId, Vec<Task>>,
    /// The apps whose tasks have been asked for, whether or not they came.
    asked: BTreeSet<AppId>,
}

impl<'a> Forecast<'a> {
    async fn read(
        yarn: &'a Yarn,
        surroundings: &'a Surroundings,
        nodes: &[Node],
        steps: &'a [Step],
        plan: &Plan,
    ) -> Result<Self, Fault> {
        let queues = &surroundings.scheduler()?.queues;
        // What an app that is not listed holds is still in its queue's figures, and is forecast as the queue's.
        let mut apps = yarn.api.live_apps().await?;
        let names: BTreeSet<_> = apps.iter().map(|app| app.queue.clone()).collect();
        let paths: BTreeMap<_, _> =
            names.into_iter().filter_map(|name| Some((name.clone(), &find_queue(&name, queues).ok()?.path))).collect();
        apps.iter_mut().for_each(|app| {
            app.queue = paths.get(&app.queue).map_or_else(|| app.queue.clone(), |path| (*path).clone())
        });

        // An estimate cannot tell in which partition a task is, or whether it is one of the victims.
        let uses_a_label = |app: &&App| {
            let mut rows = queues.iter().filter(|queue| queue.kind == QueueKind::Leaf && queue.path == app.queue);
            rows.any(|queue| {
                !queue.partition.is_default() && queue.used.as_ref().is_some_and(|used| used.memory_mb > 0)
            })
        };
        let mut wanted: Vec<_> = plan.victims.iter().map(|task| task.app.clone()).collect();
        wanted.extend(apps.iter().filter(uses_a_label).map(|app| app.id.clone()));
        let mut forecast = Self {
            yarn,
            surroundings,
            steps,
            victims: plan.victims.iter().map(|task| task.id.clone()).collect(),
            apps,
            partitions: nodes.iter().map(|node| (node.id.clone(), node.partition.clone())).collect(),
            tasks: BTreeMap::new(),
            asked: BTreeSet::new(),
        };
        forecast.list(wanted).await;
        Ok(forecast)
    }

    /// Lists the tasks of those of `apps` that are new. False if there were none.
    async fn list(&mut self, mut apps: Vec<AppId>) -> bool {
        apps.retain(|app| self.asked.len() < MOST_APPS_LISTED && self.asked.insert(app.clone()));
        let any = !apps.is_empty();
        let yarn = self.yarn;
        let read = async |app: AppId| Some((app.clone(), yarn.api.counted_app_tasks(&app).await.ok()?.whole().ok()?));
        let lists: Vec<_> = stream::iter(apps).map(read).buffered(APPS_AT_ONCE).collect().await;
        self.tasks.extend(lists.into_iter().flatten());
        any
    }

    fn present(&self) -> Occupancy {
        Occupancy::new(self.surroundings.queues().to_vec(), &self.apps, &self.tasks, &self.partitions)
    }

    /// The cluster after every step. `wait` is called for each span of time on the way.
    fn after_steps(&self, freed: FreedRoom, mut wait: impl FnMut(&mut Occupancy, Duration)) -> Occupancy {
        let mut occupancy = self.present();
        for step in self.steps {
            match step {
                Step::Shrink(partition, lost) => occupancy.shrink(partition, lost),
                Step::Wait(span) => wait(&mut occupancy, *span),
                Step::EndVictims => occupancy.end(&self.victims.iter().collect(), freed),
                Step::Move(app, queue) => occupancy.move_app(app, queue),
                Step::SetBounds(queue, bounds) => shares::set(&mut occupancy.queues, queue, *bounds),
            }
        }
        occupancy
    }

    fn losses(&self, monitor: &Monitor, freed: FreedRoom) -> Losses {
        let mut losses = Losses::new();
        let mut occupancy = self.after_steps(freed, |occupancy, span| {
            // A drain's deadline is met at a heartbeat, so it can be a little late.
            if span + Duration::from_secs(2) >= monitor.rule.wait_before_kill {
                monitor.settle(occupancy, &mut losses);
            }
        });
        monitor.settle(&mut occupancy, &mut losses);
        for tasks in losses.values_mut() {
            tasks.retain(|lost| lost.task.as_ref().is_none_or(|id| !self.victims.contains(id)));
        }
        losses
    }

    async fn under_capacity(&mut self, monitor: &Monitor, plan: &mut Plan) {
        let mut losses = self.losses(monitor, FreedRoom::LeftFree);
        while self.list(losses.keys().filter_map(Loser::app).cloned().collect()).await {
            losses = self.losses(monitor, FreedRoom::LeftFree);
        }
        let mut anyway = Losses::new();
        monitor.settle(&mut self.present(), &mut anyway);
        // A task that is only marked runs on until a starved queue wants its room.
        let is_only_marked = monitor.rule.enforcement == Enforcement::Lazy
            && !self.after_steps(FreedRoom::LeftFree, |_, _| {}).has_starved_queue();
        let mut expected = Vec::new();
        for (loser, tasks) in losses.iter().filter(|(_, tasks)| !tasks.is_empty()) {
            let amount = format!("about {} ({})", units::counted(tasks.len(), "task"), units::memory(memory_mb(tasks)));
            let impact = if anyway.get(loser).is_some_and(|due| memory_mb(due) >= memory_mb(tasks)) {
                self.impact(
                    loser,
                    Harm::MayLoseTasks,
                    format!("{amount} of it are due to be preempted with or without this"),
                )
            } else if is_only_marked {
                self.impact(
                    loser,
                    Harm::MayLoseTasks,
                    format!("{amount} are marked for good, and end once a starved queue wants room"),
                )
            } else {
                let impact = self.preemption(loser, tasks, &amount).await;
                expected.push(format!("{amount} of {}", impact.who));
                impact
            };
            plan.add_impact(impact);
        }
        let is_unnamed = |(loser, tasks): &(Loser, Vec<Allocation>)| {
            !tasks.is_empty() && losses.get(loser).is_none_or(Vec::is_empty)
        };
        for (loser, _) in self.losses(monitor, FreedRoom::TakenByOthers).into_iter().filter(is_unnamed) {
            let reason = "if waiting work gets the freed room first, YARN takes that much back from this queue";
            plan.add_impact(self.impact(&loser, Harm::MayLoseTasks, reason.into()));
        }
        if let [first, rest @ ..] = expected.as_slice() {
            let more = if rest.is_empty() {
                String::new()
            } else {
                format!(", and tasks of {}", units::counted(rest.len(), "more app"))
            };
            plan.hazards.insert(0, format!("YARN would preempt {first}{more}").into());
        }
    }

    async fn preemption(&self, loser: &Loser, tasks: &[Allocation], amount: &str) -> Impact {
        match self.app(loser).filter(|_| tasks.iter().any(|task| task.role == Role::Master)) {
            Some(app) => {
                let next = frameworks::next_attempt(self.yarn, &self.surroundings.site, app, EndedBy::Scheduler).await;
                Impact::on(
                    app,
                    next.harm(),
                    format!("YARN will preempt its master and with it {amount}, and {}", next.words()),
                )
            }
            None => self.impact(
                loser,
                Harm::LosesTasks,
                format!("YARN will preempt {amount}, on any node, as its queue no longer fits"),
            ),
        }
    }

    /// Fair takes from whichever app above its share is on the node that it tries first, so each of them is named.
    fn under_fair(&self, plan: &mut Plan) {
        let present = self.present();
        let newly_owed = |freed: FreedRoom, threshold: f64| {
            let starvation = fair::starvation(&self.after_steps(freed, |_, _| {}), threshold);
            let owed_mb = starvation.owed_mb - fair::starvation(&present, threshold).owed_mb;
            (owed_mb > 0 && !starvation.excess_mb.is_empty()).then_some((owed_mb, starvation.excess_mb))
        };
        let expected = newly_owed(FreedRoom::LeftFree, fair::DEFAULT_THRESHOLD);
        let condition = match &expected {
            Some((owed_mb, _)) => {
                let hazard =
                    format!("YARN would preempt about {} for the work that this starves", units::memory(*owed_mb));
                plan.hazards.insert(0, hazard.into());
                "unless the allocation file sets no preemption timeout"
            }
            None => "if that work stays below fairSharePreemptionThreshold",
        };
        for (loser, excess_mb) in
            expected.or_else(|| newly_owed(FreedRoom::TakenByOthers, 1.0)).into_iter().flat_map(|(_, excess)| excess)
        {
            let reason = format!(
                "it will be {} above its fair share while other work is starved, {condition}",
                units::memory(excess_mb)
            );
            plan.add_impact(self.impact(&loser, Harm::MayLoseTasks, reason));
        }
    }

    fn app(&self, loser: &Loser) -> Option<&App> {
        self.apps.iter().find(|app| Some(&app.id) == loser.app())
    }

    fn impact(&self, loser: &Loser, harm: Harm, reason: String) -> Impact {
        let who = match loser {
            Loser::App(id) => self.app(loser).map_or_else(|| id.to_string(), App::title),
            Loser::Hidden(queue) => format!("work in {queue} that is hidden from us"),
        };
        Impact { app: loser.app().cloned(), who: who.into(), harm, reasons: vec![reason.into()] }
    }
}

fn memory_mb(tasks: &[Allocation]) -> i64 {
    tasks.iter().map(|task| task.size.memory_mb).sum()
}
