//! Turns what happened in the engine into deltas, at a cost that depends on what changed and not on the cluster's size.

use std::collections::{BTreeSet, VecDeque};
use std::mem::take;
use std::time::Duration;

use super::actions;
use super::host::EngineHost;
use super::resource_meter::ResourceMeter;
use super::task_feed::TaskFeed;
use crate::model::app::{App, AppId};
use crate::model::app_history::{AppHistory, HistoryReach};
use crate::model::cause::Evidence;
use crate::model::cluster::Cluster;
use crate::model::event::Level;
use crate::model::failure::FailureReport;
use crate::model::interest::{Interest, Interests};
use crate::model::load::Load;
use crate::model::preemption::PreemptionTotals;
use crate::model::series::Series;
use crate::model::snapshot::{Delta, EVENTS_KEPT, LOAD_POINTS_KEPT, PREEMPTIONS_KEPT};
use crate::model::table::{Change, Reading, Status, Table};
use crate::model::time::Time;
use crate::scheduler::event::EngineEvent;
use crate::scheduler::event_record::{EventRecord, RecordedEvent};
use crate::scheduler::ids::{AppKey, NodeKey};
use crate::scheduler::rows;
use crate::scheduler::state::task_run::TaskPreemption;

const ENDED_APPS_KEPT: usize = 200;
/// How many waiting apps have their explanations refreshed in one frame. If more are waiting, they take turns.
const EXPLANATIONS_PER_FRAME: usize = 1_000;

/// The newest items of a stream, and how many of them the reader has not received yet.
struct RecentItems<T> {
    items: VecDeque<T>,
    unsent: usize,
    limit: usize,
}

impl<T> RecentItems<T> {
    fn new(limit: usize) -> Self {
        Self { items: VecDeque::new(), unsent: 0, limit }
    }

    /// Appends `item`, and returns the oldest item if it was dropped to make room.
    fn push(&mut self, item: T) -> Option<T> {
        let oldest = if self.items.len() == self.limit { self.items.pop_front() } else { None };
        self.items.push_back(item);
        self.unsent = (self.unsent + 1).min(self.limit);
        oldest
    }

    /// The items to send: all of them to a new reader, and otherwise those not sent before.
    fn take(&mut self, reader: ReaderState) -> impl Iterator<Item = &T> {
        let unsent = take(&mut self.unsent);
        self.items.range(if reader == ReaderState::New { 0 } else { self.items.len() - unsent }..)
    }
}

/// Whether the reader has received a table before, and so needs only its changes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReaderState {
    New,
    Current,
}

/// Tracks which rows the engine has changed, and makes the deltas that bring a reader up to date.
pub struct Publisher {
    /// The interests of the last batch.
    served: Interests,
    records_seen: u64,
    records_published: u64,
    /// When the explanations were last refreshed. They count seconds down, so they go stale even when nothing happens.
    explained_at: Time,
    changed_nodes: BTreeSet<NodeKey>,
    changed_apps: BTreeSet<AppKey>,
    ended_apps: RecentItems<App>,
    /// The apps that the reader holds.
    sent_apps: Table<App>,
    /// The apps to remove from the reader's table in the next frame.
    expired_apps: Vec<AppId>,
    /// The app after which the refreshing of explanations continues in the next frame.
    last_explained: Option<AppKey>,
    preemptions: RecentItems<TaskPreemption>,
    events: RecentItems<(u64, EventRecord)>,
    loads: RecentItems<Reading<Load>>,
    /// For each of the engine's counters, its last value and its history as a rate.
    counters: Vec<(u64, Series)>,
    tasks: TaskFeed,
    meter: ResourceMeter,
}

impl Publisher {
    pub fn new() -> Self {
        Self {
            served: Interests::new(),
            records_seen: 0,
            records_published: 0,
            explained_at: Time(0),
            changed_nodes: BTreeSet::new(),
            changed_apps: BTreeSet::new(),
            ended_apps: RecentItems::new(ENDED_APPS_KEPT),
            sent_apps: Table::default(),
            last_explained: None,
            expired_apps: Vec::new(),
            preemptions: RecentItems::new(PREEMPTIONS_KEPT),
            events: RecentItems::new(EVENTS_KEPT),
            loads: RecentItems::new(LOAD_POINTS_KEPT),
            counters: Vec::new(),
            tasks: TaskFeed::default(),
            meter: ResourceMeter::default(),
        }
    }

    /// A publisher for a host that has `ended` apps from before it started, and that lists up to `limit` ended apps.
    pub fn with_ended_apps(limit: usize, ended: impl Iterator<Item = App>) -> Self {
        let mut ended_apps = RecentItems::new(limit);
        for app in ended {
            ended_apps.push(app);
        }
        Self { ended_apps, ..Self::new() }
    }

    /// Records that rows have changed in a way that no event reports.
    pub fn mark_dirty(&mut self) {
        self.records_seen += 1;
    }

    /// Records that a node's row has changed in a way that no event reports.
    pub fn mark_node_dirty(&mut self, node: NodeKey) {
        self.changed_nodes.insert(node);
        self.mark_dirty();
    }

    /// Removes an ended app from the list before it would have expired.
    pub fn forget_app(&mut self, id: &AppId) {
        let RecentItems { items, unsent, .. } = &mut self.ended_apps;
        items.retain(|app| app.id != *id);
        *unsent = items.len().min(*unsent);
        self.expired_apps.push(id.clone());
        self.mark_dirty();
    }

    /// Takes in one record from the host, and marks the rows that it changes.
    pub fn observe(&mut self, host: &impl EngineHost, record: EventRecord) {
        if let RecordedEvent::Engine(event) = &record.event {
            self.observe_event(host, event, record.time);
        }
        self.records_seen += 1;
        if record.level() > Level::Debug || self.served.contains(&Interest::DebugEvents) {
            self.events.push((self.records_seen, record));
        }
    }

    fn observe_event(&mut self, host: &impl EngineHost, event: &EngineEvent, time: Time) {
        self.changed_nodes.extend(event.node());
        self.changed_apps.extend(event.app());
        if let Some(preemption) = event.preemption() {
            self.preemptions.push(*preemption);
        }
        match event {
            EngineEvent::Task(task, event) => {
                self.tasks.observe(*task, *event, time);
                self.meter.observe(*task, *event, time);
            }
            EngineEvent::AppRemoved { app, ending, record } => {
                self.changed_apps.remove(app);
                let row = self.meter.complete(*app, rows::app(host.engine(), *app, record));
                self.meter.forget(*app);
                let oldest = self.ended_apps.push(host.complete_app(rows::ended_app(row, *ending, host.state().now)));
                self.expired_apps.extend(oldest.map(|app| app.id).filter(|id| self.sent_apps.get(id).is_some()));
            }
            _ => {}
        }
    }

    /// Adds a sample to the load history. The host calls this at each tick of its load meter.
    pub fn sample_load(&mut self, host: &impl EngineHost) {
        let counted = host.state().total.statistics.labelled();
        let counted = counted.into_iter().chain(host.engine().counters().labelled());
        let mut load = host.load();
        for (index, (label, count)) in counted.enumerate() {
            if index == self.counters.len() {
                self.counters.push((0, Series::new(label, "/s")));
            }
            let (before, series) = &mut self.counters[index];
            series.sample((count - std::mem::replace(before, count)) as f64, Duration::from_secs(1));
            load.series.push(series.clone());
        }
        self.loads.push(Reading::new(load, Status::pushed(host.state().now)));
    }

    /// Appends to `batch` the deltas for `interests` since the last call.
    pub fn publish(&mut self, host: &impl EngineHost, interests: &Interests, batch: &mut Vec<Delta>) {
        let has_changed = self.records_seen != self.records_published;
        let has_aged =
            host.state().total.pending > 0 && host.state().now.since(self.explained_at) >= Duration::from_secs(1);
        let is_stale = has_changed || has_aged || self.last_explained.is_some();
        for interest in interests {
            let reader = if self.served.contains(interest) { ReaderState::Current } else { ReaderState::New };
            if reader == ReaderState::New || is_stale || *interest == Interest::Load {
                self.publish_interest(host, interest, reader, batch);
            }
        }
        self.tasks.drop_unwanted(interests, batch);
        let unwanted =
            self.served.difference(interests).filter(|old| old.is_scoped() && !matches!(old, Interest::Tasks(_)));
        batch.extend(unwanted.cloned().map(Delta::Forget));
        self.changed_nodes.clear();
        self.changed_apps.clear();
        self.records_published = self.records_seen;
        self.served.clone_from(interests);
        if is_stale {
            self.explained_at = host.state().now;
        }
    }

    /// Appends to `batch` the deltas for one interest.
    fn publish_interest(
        &mut self,
        host: &impl EngineHost,
        interest: &Interest,
        reader: ReaderState,
        batch: &mut Vec<Delta>,
    ) {
        let engine = host.engine();
        let state = host.state();
        let status = Status::pushed(host.state().now);
        match interest {
            Interest::Cluster if reader == ReaderState::Current => {}
            Interest::Cluster => batch.push(Delta::Cluster(Reading::new(cluster(host), status))),
            Interest::Totals => {
                batch.push(Delta::Totals(Reading::new(rows::totals(engine), status)));
            }
            Interest::Queues => {
                batch.push(Delta::Queues(Change::upsert(rows::queues(engine), status)));
            }
            Interest::Nodes => {
                if reader == ReaderState::New {
                    self.changed_nodes.extend(state.nodes.keys());
                }
                let nodes = self.changed_nodes.iter().map(|node| host.complete_node(rows::node(state, *node)));
                batch.push(Delta::Nodes(Change::upsert(nodes, status)));
            }
            Interest::Apps => batch.push(Delta::Apps(self.apps(host, reader))),
            Interest::Preemptions => {
                let feed = self.preemptions.take(reader);
                let feed = feed.map(|preemption| rows::preemption(state, preemption));
                batch.push(Delta::Preemptions(Change::upsert(feed, status)));
            }
            Interest::PreemptionTotals => {
                let tasks = state.total.statistics.preempted as i64;
                let memory_mb = Some(state.total.preempted_mb);
                batch.push(Delta::PreemptionTotals(Reading::new(
                    PreemptionTotals { tasks, memory_mb, ..Default::default() },
                    status,
                )));
            }
            Interest::DisabledNodes => batch.push(Delta::DisabledNodes(Change::status(status))),
            Interest::Evidence(_) | Interest::Activity(_) if reader == ReaderState::Current => {}
            Interest::Activity(app) => batch.push(Delta::ActivityStatus(app.clone(), status)),
            Interest::Failure(scope) => {
                let report = FailureReport { failure: host.failure(scope), ..FailureReport::default() };
                batch.push(Delta::Failure(scope.clone(), Reading::new(report, status)));
            }
            Interest::AppHistory(since) => {
                let history = AppHistory { apps: Vec::new(), reach: self.reach(*since) };
                batch.push(Delta::AppHistory(*since, Reading::new(history, status)));
            }
            Interest::Evidence(app) => {
                batch.push(Delta::Evidence(app.clone(), Reading::new(Evidence::default(), status)))
            }
            Interest::Log(request) => {
                let status = Status::Unsupported("a simulated task writes no log".into());
                batch.push(Delta::Log(request.clone(), Reading::status(status)));
            }
            Interest::Settings if reader == ReaderState::New => {
                batch.push(Delta::Settings(Reading::status(Status::Unsupported(
                    "this scheduler does not show its settings".into(),
                ))));
            }
            Interest::Settings
            | Interest::TaskSweep
            | Interest::Accounts
            | Interest::Waits
            | Interest::Alerts
            | Interest::Actions => {}
            Interest::Load if reader == ReaderState::New && self.loads.items.is_empty() => {
                batch.push(Delta::Load(Reading::new(host.load(), status)));
            }
            Interest::Load => batch.extend(self.loads.take(reader).cloned().map(Delta::Load)),
            Interest::Events | Interest::DebugEvents => {
                let events = self.events.take(reader).map(|(serial, record)| record.to_event(state, *serial));
                batch.push(Delta::Events(Change::upsert(events, status)));
            }
            Interest::Tasks(scope) => batch.extend(self.tasks.publish(host, scope)),
        }
    }

    /// How much of the time from `since` the list of apps covers. Apps are numbered from 1, so a missing number shows
    /// that an app has been forgotten.
    fn reach(&self, since: Time) -> HistoryReach {
        let oldest = self.ended_apps.items.front().and_then(|app| app.finished).filter(|oldest| *oldest > since);
        let highest = || self.sent_apps.iter().filter_map(|app| AppKey::from_id(&app.id)).max();
        match oldest {
            Some(oldest) if highest() > Some(AppKey(self.sent_apps.len() as u64)) => {
                HistoryReach::ForgottenBefore(oldest)
            }
            _ => HistoryReach::WholePeriod,
        }
    }

    /// The change to the table of apps. Waiting apps are checked as well as changed ones, because the reason for a wait
    /// depends on the whole cluster.
    fn apps(&mut self, host: &impl EngineHost, reader: ReaderState) -> Change<App> {
        let apps = &host.state().apps;
        let waiting = apps.iter().filter(|(key, app)| Some(**key) > self.last_explained && app.account.pending > 0);
        let due: Vec<_> = waiting.map(|(key, _)| *key).take(EXPLANATIONS_PER_FRAME).collect();
        self.last_explained = due.get(EXPLANATIONS_PER_FRAME - 1).copied();
        self.changed_apps.extend(if reader == ReaderState::New { apps.keys().copied().collect() } else { due });
        let row = |key: &AppKey| Some(self.meter.complete(*key, rows::app(host.engine(), *key, apps.get(key)?)));
        let live = self.changed_apps.iter().filter_map(row);
        let rows = live.map(|row| host.complete_app(row)).chain(self.ended_apps.take(reader).cloned());
        let needs_sending =
            |app: &App| reader == ReaderState::New || self.sent_apps.get(&app.id).is_none_or(|sent| **sent != *app);
        let change = Change::upsert(rows.filter(needs_sending), Status::pushed(host.state().now));
        let change = Change { removed: take(&mut self.expired_apps), ..change };
        self.sent_apps.apply(change.clone());
        change
    }
}

fn cluster(host: &impl EngineHost) -> Cluster {
    let policy = host.engine().policy();
    Cluster {
        product: concat!("schedtop ", env!("CARGO_PKG_VERSION")).into(),
        policy: Some(policy.name().into()),
        ranking: policy.ranking(),
        verbs: actions::VERBS.iter().chain(host.policy_verbs()).copied().collect(),
        scheduler_location: host.home(),
        ..Cluster::default()
    }
}
