//! Turns what the pollers read into deltas. It does no I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::census::Ended;
use super::changes::{self, Notice};
use super::feed::{Feed, Identity, Observation};
use super::load::Meter;
use super::{ages, preemptions, queues};
use crate::model::app::{App, AppState};
use crate::model::cluster::{Cluster, Totals};
use crate::model::event::Event;
use crate::model::interest::Interest;
use crate::model::node::{Fence, Node};
use crate::model::preemption::Preemption;
use crate::model::resources::Partition;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Reading, Status};
use crate::model::task::{Task, TaskScope, TaskState};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::source::yarn::tasks::TaskList;
use crate::source::yarn::whole_lists::Listed;
use crate::source::yarn::wire::scheduler::{Policy, Scheduler};

/// How long a task stays findable after YARN stops listing it.
const ENDED_TASKS_KEPT: Duration = Duration::from_secs(5 * 60);
/// After a failover, nodes and apps come back over several heartbeats. None of that is news.
const SETTLING: Duration = Duration::from_secs(30);

pub struct Report {
    pub feed: Feed,
    /// `None` if the poll failed.
    pub observation: Option<Observation>,
    pub status: Status,
    pub at: Time,
    /// Which manager's turn it was.
    pub term: u64,
}

#[derive(Default)]
pub struct Tracker {
    /// What has been published.
    snapshot: Snapshot,
    batch: Vec<Delta>,
    identity: Option<Identity>,
    scheduler: Option<Scheduler>,
    open_partitions: BTreeSet<Partition>,
    queues_gap: Option<Text>,
    /// As the cluster reports them, which is without the tasks that wait for a label.
    totals: Option<Totals>,
    meter: Meter,
    ended_tasks: BTreeMap<TaskScope, VecDeque<(Time, Task)>>,
    census: Ended,
    term: Option<u64>,
    quiet_until: Time,
    serial: u64,
}

impl Tracker {
    pub fn take(&mut self, report: Report) -> Vec<Delta> {
        let Report { feed, observation, status, at, term } = report;
        match observation {
            Some(observation) => {
                if self.term.replace(term).is_some_and(|last| last != term) {
                    self.start_afresh(at);
                }
                self.observe(observation, status, at);
            }
            None => self.fail(feed, status),
        }
        std::mem::take(&mut self.batch)
    }

    pub fn forget(&mut self, feed: &Feed) -> Vec<Delta> {
        match feed.clone() {
            Feed::Tasks(scope) => {
                self.ended_tasks.remove(&scope);
                self.publish(Delta::Forget(Interest::Tasks(scope)));
            }
            Feed::Census => self.publish(Delta::Forget(Interest::Tasks(TaskScope::All))),
            Feed::Evidence(app) => self.publish(Delta::Forget(Interest::Evidence(app))),
            Feed::Log(request) => self.publish(Delta::Forget(Interest::Log(request))),
            _ => {}
        }
        std::mem::take(&mut self.batch)
    }

    fn publish(&mut self, delta: Delta) {
        self.snapshot.apply(delta.clone());
        self.batch.push(delta);
    }

    /// A new manager has new counters.
    fn start_afresh(&mut self, now: Time) {
        self.meter = Meter::default();
        self.quiet_until = now + SETTLING;
    }

    fn fail(&mut self, feed: Feed, status: Status) {
        let deltas = match feed {
            Feed::Info => vec![Delta::Cluster(Reading::status(status))],
            Feed::Metrics => vec![Delta::Totals(Reading::status(status.clone())), Delta::Load(Reading::status(status))],
            Feed::Nodes => vec![Delta::Nodes(Change::status(status.clone())), Delta::Fences(Change::status(status))],
            Feed::Scheduler => vec![Delta::Queues(Change::status(status))],
            Feed::Apps => vec![
                Delta::Apps(Change::status(status.clone())),
                Delta::Preemptions(Change::status(status.clone())),
                Delta::Events(Change::status(status)),
            ],
            Feed::Counters => vec![Delta::PreemptionTotals(Reading::status(status))],
            Feed::Settings => vec![Delta::Settings(Reading::status(status))],
            Feed::Census => vec![Delta::Tasks(TaskScope::All, Change::status(status))],
            Feed::Tasks(scope) => vec![Delta::Tasks(scope, Change::status(status))],
            Feed::Evidence(app) => vec![Delta::Evidence(app, Reading::status(status))],
            Feed::Log(request) => vec![Delta::Log(request, Reading::status(status))],
        };
        deltas.into_iter().for_each(|delta| self.publish(delta));
    }

    fn observe(&mut self, observation: Observation, status: Status, now: Time) {
        match observation {
            Observation::Info(identity) => self.identify(identity, status, now),
            Observation::Metrics(metrics, heartbeats) => {
                let load = self.meter.sample(&metrics, heartbeats.clone().ok().flatten(), now);
                self.totals = Some(metrics.totals());
                self.publish(Delta::Totals(Reading {
                    value: self.whole_totals().map(Into::into),
                    status: status.clone(),
                }));
                self.publish(Delta::Load(match heartbeats {
                    Err(fault) if load.backlog.is_none() => Reading::status(fault.status()),
                    _ => Reading::new(load, status),
                }));
            }
            Observation::Nodes(nodes, fences) => self.nodes(nodes, fences, status, now),
            Observation::Scheduler(scheduler, open_partitions) => {
                let has_labels = scheduler.queues.iter().any(|queue| !queue.partition.is_default());
                let fault = open_partitions.as_ref().err().filter(|_| has_labels);
                self.queues_gap =
                    fault.map(|fault| format!("cannot tell which labels are open to all: {fault}").into());
                self.open_partitions = open_partitions.unwrap_or_default();
                self.scheduler = Some(scheduler);
                self.publish_cluster(self.snapshot.cluster.status.clone());
                self.respell_queues();
                self.publish_queues(status, now);
            }
            Observation::Apps(apps) => self.apps(apps, status, now),
            Observation::Counters(totals) => self.publish(Delta::PreemptionTotals(Reading::new(totals, status))),
            Observation::Settings(settings) => self.publish(Delta::Settings(Reading::new(settings, status))),
            Observation::Census(step) => {
                let before = self.snapshot.tasks.get(&TaskScope::All).cloned().unwrap_or_default();
                let change = self.census.change(&before, step, status, now);
                self.publish(Delta::Tasks(TaskScope::All, change));
            }
            Observation::Tasks(scope, list) => self.tasks(scope, list, status, now),
            Observation::Evidence(app, evidence) => self.publish(Delta::Evidence(app, Reading::new(evidence, status))),
            Observation::Log(request, log) => self.publish(Delta::Log(request, Reading::new(log, status))),
        }
    }

    fn identify(&mut self, identity: Identity, status: Status, now: Time) {
        let (started, manager) = (identity.cluster.started, identity.cluster.manager.clone());
        if let Some(Identity { cluster: before, .. }) = self.identity.replace(identity)
            && before.started != started
        {
            self.start_afresh(now);
            self.announce(vec![changes::takeover(before.manager.as_ref(), manager.as_ref())], now);
        }
        self.publish_cluster(status);
        self.publish_queues(self.snapshot.queues.status.clone(), now);
    }

    fn publish_cluster(&mut self, status: Status) {
        let Some(identity) = &self.identity else { return };
        let cluster = Cluster {
            policy: self.scheduler.as_ref().map(|scheduler| <&str>::from(scheduler.policy).into()),
            counted: self.scheduler.as_ref().map(|scheduler| scheduler.counted).unwrap_or_default(),
            open_partitions: self.open_partitions.clone(),
            ..identity.cluster.clone()
        };
        self.publish(Delta::Cluster(Reading::new(cluster, status)));
    }

    fn whole_totals(&self) -> Option<Totals> {
        let totals = self.totals.clone()?;
        Some(Totals { pending_tasks: queues::pending_everywhere(totals.pending_tasks, &self.snapshot.apps), ..totals })
    }

    fn nodes(&mut self, nodes: Listed<Node>, fences: Vec<Fence>, status: Status, now: Time) {
        let change = Change { gap: nodes.gap, ..self.snapshot.nodes.diff(nodes.rows, status.clone()) };
        let notices = changes::between(&self.snapshot.nodes, &change, changes::node);
        self.publish(Delta::Nodes(change));
        self.publish(Delta::Fences(self.snapshot.fences.diff(fences, status)));
        self.announce_if_settled(notices, now);
    }

    fn publish_queues(&mut self, status: Status, now: Time) {
        let Some(scheduler) = &self.scheduler else { return };
        let mut queues = scheduler.queues.clone();
        queues::count_pending(&mut queues, &self.snapshot.apps);
        if scheduler.policy == Policy::Fair {
            let switched_on = self.identity.as_ref().and_then(|identity| identity.fair_preempts);
            queues
                .iter_mut()
                .for_each(|queue| queue.preemptable = queue.preemptable.zip(switched_on).map(|(a, b)| a && b));
        }
        let change = Change { gap: self.queues_gap.clone(), ..self.snapshot.queues.diff(queues, status) };
        let notices = changes::between(&self.snapshot.queues, &change, changes::queue);
        self.publish(Delta::Queues(change));
        self.announce_if_settled(notices, now);
    }

    /// For the apps and preemptions that were read before the queues were.
    fn respell_queues(&mut self) {
        let (apps, entries): (Vec<_>, Vec<_>) = {
            let path_of = queues::spelling(self.scheduler.as_ref());
            let app = |app: &Arc<App>| Some(App { queue: path_of(&app.queue)?, ..App::clone(app) });
            let entry = |entry: &Arc<Preemption>| {
                Some(Preemption { queue: path_of(&entry.queue)?, ..Preemption::clone(entry) })
            };
            (
                self.snapshot.apps.iter().filter_map(app).collect(),
                self.snapshot.preemptions.iter().filter_map(entry).collect(),
            )
        };
        if !apps.is_empty() {
            self.publish(Delta::Preemptions(Change::upsert(entries, self.snapshot.preemptions.status.clone())));
            let gap = self.snapshot.apps.gap.clone();
            self.publish(Delta::Apps(Change { gap, ..Change::upsert(apps, self.snapshot.apps.status.clone()) }));
        }
    }

    fn apps(&mut self, Listed { rows: mut apps, gap }: Listed<App>, status: Status, now: Time) {
        let before = &self.snapshot.apps;
        {
            let path_of = queues::spelling(self.scheduler.as_ref());
            for app in &mut apps {
                app.queue = path_of(&app.queue).unwrap_or_else(|| app.queue.clone());
                ages::date_asks(app, before.get(&app.id).map(AsRef::as_ref), now);
            }
        }
        let mut preempted = match before.status.read_at() {
            None => preemptions::so_far(&apps),
            Some(_) => preemptions::since(before, &apps, now),
        };
        // A recovered app's counters start from nothing and are then restored, which is not growth.
        preempted.retain(|entry| {
            now >= self.quiet_until || before.get(&entry.app).is_some_and(|app| app.state == AppState::Running)
        });
        let change = Change { gap, ..before.diff(apps, status.clone()) };
        let mut notices = changes::between(before, &change, changes::app);
        notices.extend(preempted.iter().filter(|entry| entry.time.is_some()).map(changes::preemption));
        for entry in &mut preempted {
            entry.serial = self.next_serial();
        }
        self.publish(Delta::Apps(change));
        if let Some(totals) = self.whole_totals().filter(|totals| Some(totals) != self.snapshot.totals.get()) {
            self.publish(Delta::Totals(Reading::new(totals, self.snapshot.totals.status.clone())));
        }
        self.publish(Delta::Preemptions(Change::upsert(preempted, status.clone())));
        self.publish(Delta::Events(Change::status(status)));
        self.publish_queues(self.snapshot.queues.status.clone(), now);
        self.announce_if_settled(notices, now);
    }

    fn tasks(&mut self, scope: TaskScope, list: TaskList, status: Status, now: Time) {
        let before = self.snapshot.tasks.get(&scope).cloned().unwrap_or_default();
        let ended = self.ended_tasks.entry(scope.clone()).or_default();
        ended.retain(|(at, _)| now.since(*at) < ENDED_TASKS_KEPT);
        // A task that is listed again wins, since a table takes the first row with an id.
        let mut change = before.diff(list.tasks.into_iter().chain(ended.iter().map(|(_, task)| task.clone())), status);
        change.removed.retain(|id| match before.get(id).filter(|task| task.state.is_placed() && list.gap.is_none()) {
            Some(task) => {
                let task = Task { state: TaskState::Ended, ..Task::clone(task) };
                ended.push_back((now, task.clone()));
                change.upserted.push(task.into());
                false
            }
            None => true,
        });
        change.gap = list.gap;
        self.publish(Delta::Tasks(scope, change));
    }

    fn announce_if_settled(&mut self, mut notices: Vec<Notice>, now: Time) {
        let is_recovery = |notice: &Notice| {
            ["node-up", "app-submitted", "app-accepted", "app-running"].contains(&notice.kind.as_str())
        };
        notices.retain(|notice| now >= self.quiet_until || !is_recovery(notice));
        self.announce(notices, now);
    }

    fn announce(&mut self, notices: Vec<Notice>, time: Time) {
        let event = |Notice { level, kind, subject, message }| Event {
            serial: self.next_serial(),
            time,
            level,
            kind: kind.into(),
            subject,
            message: message.into(),
        };
        let events: Vec<_> = notices.into_iter().map(event).collect();
        if !events.is_empty() {
            self.publish(Delta::Events(Change::upsert(events, self.snapshot.events.status.clone())));
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
