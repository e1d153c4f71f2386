//! Turns what happened in the engine into deltas that cost what changed.

use std::collections::{BTreeSet, VecDeque};
use std::mem::take;
use std::time::Duration;

use super::actions;
use super::host::Host;
use super::task_feed::TaskFeed;
use crate::model::app::{App, AppId};
use crate::model::cause::Evidence;
use crate::model::cluster::Cluster;
use crate::model::event::Level;
use crate::model::interest::{Interest, Interests};
use crate::model::load::Load;
use crate::model::preemption::PreemptionTotals;
use crate::model::series::Series;
use crate::model::snapshot::{Delta, EVENTS_KEPT, LOAD_POINTS_KEPT, PREEMPTIONS_KEPT};
use crate::model::table::{Change, Reading, Status, Table};
use crate::model::time::Time;
use crate::scheduler::event::Event;
use crate::scheduler::keys::{AppKey, NodeKey};
use crate::scheduler::record::{Happening, Record};
use crate::scheduler::rows;
use crate::scheduler::state::run::Preemption;

const ENDED_APPS_KEPT: usize = 200;
/// Waiting apps take turns to have their explanations renewed, so many of them in a frame.
const EXPLAINED_AT_ONCE: usize = 1_000;

/// The newest of a stream, and how many of those the reader has yet to get.
struct Recent<T> {
    items: VecDeque<T>,
    unsent: usize,
    limit: usize,
}

impl<T> Recent<T> {
    fn new(limit: usize) -> Self {
        Self { items: VecDeque::new(), unsent: 0, limit }
    }

    /// Returns what fell out to make room.
    fn push(&mut self, item: T) -> Option<T> {
        let oldest = if self.items.len() == self.limit { self.items.pop_front() } else { None };
        self.items.push_back(item);
        self.unsent = (self.unsent + 1).min(self.limit);
        oldest
    }

    fn take(&mut self, reader: Reader) -> impl Iterator<Item = &T> {
        let unsent = take(&mut self.unsent);
        self.items.range(if reader == Reader::New { 0 } else { self.items.len() - unsent }..)
    }
}

/// Whether the reader has had a table before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    New,
    Current,
}

pub struct Publisher {
    /// The interests of the last batch.
    served: Interests,
    records_seen: u64,
    records_published: u64,
    /// Explanations count seconds down, so they age even when nothing happens.
    explained_at: Time,
    changed_nodes: BTreeSet<NodeKey>,
    changed_apps: BTreeSet<AppKey>,
    ended_apps: Recent<App>,
    /// The apps that the reader holds, and those of them that are to go.
    sent_apps: Table<App>,
    expired_apps: Vec<AppId>,
    last_explained: Option<AppKey>,
    preemptions: Recent<Preemption>,
    events: Recent<(u64, Record)>,
    loads: Recent<Reading<Load>>,
    /// What the engine counts, as rates.
    counters: Vec<(u64, Series)>,
    tasks: TaskFeed,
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
            ended_apps: Recent::new(ENDED_APPS_KEPT),
            sent_apps: Table::default(),
            last_explained: None,
            expired_apps: Vec::new(),
            preemptions: Recent::new(PREEMPTIONS_KEPT),
            events: Recent::new(EVENTS_KEPT),
            loads: Recent::new(LOAD_POINTS_KEPT),
            counters: Vec::new(),
            tasks: TaskFeed::default(),
        }
    }

    /// For a host that had `ended` apps before it started, and lists `limit` of such.
    pub fn remembering(limit: usize, ended: impl Iterator<Item = App>) -> Self {
        let mut ended_apps = Recent::new(limit);
        ended.for_each(|app| drop(ended_apps.push(app)));
        Self { ended_apps, ..Self::new() }
    }

    /// Rows have changed in a way that no event tells of.
    pub fn touch(&mut self) {
        self.records_seen += 1;
    }

    /// A node's row has changed in a way that no event tells of.
    pub fn touch_node(&mut self, node: NodeKey) {
        self.changed_nodes.insert(node);
        self.touch();
    }

    /// Stops listing an ended app sooner than it would have.
    pub fn forget_app(&mut self, id: &AppId) {
        let Recent { items, unsent, .. } = &mut self.ended_apps;
        items.retain(|app| app.id != *id);
        *unsent = items.len().min(*unsent);
        self.expired_apps.push(id.clone());
        self.touch();
    }

    pub fn note(&mut self, host: &impl Host, record: Record) {
        if let Happening::Scheduler(event) = &record.what {
            self.note_event(host, event);
        }
        self.records_seen += 1;
        if record.level() > Level::Debug || self.served.contains(&Interest::DebugEvents) {
            self.events.push((self.records_seen, record));
        }
    }

    fn note_event(&mut self, host: &impl Host, event: &Event) {
        self.changed_nodes.extend(event.node());
        self.changed_apps.extend(event.app());
        if let Some(preemption) = event.preemption() {
            self.preemptions.push(*preemption);
        }
        match event {
            Event::Task(task, event) => self.tasks.note(*task, *event),
            Event::AppRemoved { app, ending, record } => {
                self.changed_apps.remove(app);
                let row = rows::app(host.engine(), *app, record);
                let oldest = self.ended_apps.push(host.complete_app(rows::ended_app(row, *ending, host.state().now)));
                self.expired_apps.extend(oldest.map(|app| app.id).filter(|id| self.sent_apps.get(id).is_some()));
            }
            _ => {}
        }
    }

    /// Call it at each tick of the load meter.
    pub fn sample_load(&mut self, host: &impl Host) {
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

    pub fn publish(&mut self, host: &impl Host, interests: &Interests, batch: &mut Vec<Delta>) {
        let has_changed = self.records_seen != self.records_published;
        let has_aged =
            host.state().total.pending > 0 && host.state().now.since(self.explained_at) >= Duration::from_secs(1);
        let is_stale = has_changed || has_aged || self.last_explained.is_some();
        for interest in interests {
            let reader = if self.served.contains(interest) { Reader::Current } else { Reader::New };
            if reader == Reader::New || is_stale || *interest == Interest::Load {
                self.answer(host, interest, reader, batch);
            }
        }
        self.tasks.drop_unwanted(interests, batch);
        self.changed_nodes.clear();
        self.changed_apps.clear();
        self.records_published = self.records_seen;
        self.served.clone_from(interests);
        if is_stale {
            self.explained_at = host.state().now;
        }
    }

    fn answer(&mut self, host: &impl Host, interest: &Interest, reader: Reader, batch: &mut Vec<Delta>) {
        let engine = host.engine();
        let state = host.state();
        let status = Status::pushed(host.state().now);
        match interest {
            Interest::Cluster if reader == Reader::Current => {}
            Interest::Cluster => batch.push(Delta::Cluster(Reading::new(cluster(host), status))),
            Interest::Totals => {
                batch.push(Delta::Totals(Reading::new(rows::totals(engine), status)));
            }
            Interest::Queues => {
                batch.push(Delta::Queues(Change::upsert(rows::queues(engine), status)));
            }
            Interest::Nodes => {
                if reader == Reader::New {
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
            Interest::Fences => batch.push(Delta::Fences(Change::status(status))),
            Interest::Evidence(app) => {
                batch.push(Delta::Evidence(app.clone(), Reading::new(Evidence::default(), status)))
            }
            Interest::Log(request) => {
                let status = Status::Unsupported("a simulated task writes no log".into());
                batch.push(Delta::Log(request.clone(), Reading::status(status)));
            }
            Interest::Settings if reader == Reader::New => {
                batch.push(Delta::Settings(Reading::status(Status::Unsupported("it gives no settings".into()))));
            }
            Interest::Settings | Interest::Census | Interest::Waits | Interest::Alerts | Interest::Deeds => {}
            Interest::Load if reader == Reader::New && self.loads.items.is_empty() => {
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

    /// Those that changed, and those that wait: what holds them changes with the whole cluster.
    fn apps(&mut self, host: &impl Host, reader: Reader) -> Change<App> {
        let apps = &host.state().apps;
        let waiting = apps.iter().filter(|(key, app)| Some(**key) > self.last_explained && app.account.pending > 0);
        let due: Vec<_> = waiting.map(|(key, _)| *key).take(EXPLAINED_AT_ONCE).collect();
        self.last_explained = due.get(EXPLAINED_AT_ONCE - 1).copied();
        self.changed_apps.extend(if reader == Reader::New { apps.keys().copied().collect() } else { due });
        let live = self.changed_apps.iter().filter_map(|key| Some(rows::app(host.engine(), *key, apps.get(key)?)));
        let rows = live.map(|row| host.complete_app(row)).chain(self.ended_apps.take(reader).cloned());
        let is_news =
            |app: &App| reader == Reader::New || self.sent_apps.get(&app.id).is_none_or(|sent| **sent != *app);
        let change = Change::upsert(rows.filter(is_news), Status::pushed(host.state().now));
        let change = Change { removed: take(&mut self.expired_apps), ..change };
        self.sent_apps.apply(change.clone());
        change
    }
}

fn cluster(host: &impl Host) -> Cluster {
    let policy = host.engine().policy();
    Cluster {
        product: concat!("schedtop ", env!("CARGO_PKG_VERSION")).into(),
        policy: Some(policy.name().into()),
        ranking: policy.ranking(),
        verbs: actions::VERBS.into(),
        home: host.home(),
        ..Cluster::default()
    }
}
