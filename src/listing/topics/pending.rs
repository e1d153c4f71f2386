//! The list of pending tasks, grouped by priority, most urgent first.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::Value;
use crate::model::app::{App, AppId, AppPriority, Ask, AskPriority};
use crate::model::cause::Cause;
use crate::model::cluster::Ranking;
use crate::model::queue::QueuePath;
use crate::model::resources::Resources;
use crate::model::snapshot::Snapshot;
use crate::model::time::Since;

/// An app's or an ask's priority, whichever the cluster ranks work by. The most urgent sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Urgency {
    App(std::cmp::Reverse<AppPriority>),
    /// The apps whose priorities lie between these two. The band is named by the first, which is the higher.
    Band(std::cmp::Reverse<AppPriority>, AppPriority),
    Ask(AskPriority),
    Unknown,
}

impl Urgency {
    pub fn of(ranking: Ranking, app: &App, ask: &Ask) -> Self {
        match ranking {
            Ranking::ByApp | Ranking::AppsInBands => {
                app.priority.map_or(Self::Unknown, |priority| Self::App(std::cmp::Reverse(priority)))
            }
            Ranking::ByAsk => Self::Ask(ask.priority),
        }
    }

    /// The priority as the source numbers it.
    pub fn number(self) -> Option<i64> {
        match self {
            Self::App(priority) | Self::Band(priority, _) => Some(priority.0.0),
            Self::Ask(priority) => Some(priority.0.into()),
            Self::Unknown => None,
        }
    }

    fn includes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Band(highest, lowest), Self::App(priority)) => (lowest..=highest.0).contains(&priority.0),
            _ => self == other,
        }
    }
}

/// Identifies the pending tasks that one row of the list counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PendingGroup {
    pub urgency: Urgency,
    /// The group's queue. Tasks are grouped by queue only if they all have the same priority, or if their priority is
    /// unknown.
    pub queue: Option<QueuePath>,
}

impl PendingGroup {
    /// The asks of `app` that count towards this group.
    pub fn asks<'a>(&self, app: &'a App) -> impl Iterator<Item = &'a Ask> {
        let ranking = if matches!(self.urgency, Urgency::Ask(_)) { Ranking::ByAsk } else { Ranking::ByApp };
        app.asks
            .iter()
            .flatten()
            .filter(move |ask| self.covers(&app.queue) && self.urgency.includes(Urgency::of(ranking, app, ask)))
    }

    /// Whether `app` has pending tasks in this group, or may have some that it does not show.
    pub fn includes(&self, app: &App) -> bool {
        let may_be_hidden_here = self.urgency == Urgency::Unknown && app.asks.is_none() && self.covers(&app.queue);
        app.state.is_live() && (may_be_hidden_here || self.asks(app).next().is_some())
    }

    fn covers(&self, queue: &QueuePath) -> bool {
        self.queue.as_ref().is_none_or(|own| own == queue)
    }
}

/// One row of the list of pending tasks.
pub struct PendingRow {
    group: PendingGroup,
    /// `None` if the source does not count the pending tasks of these apps.
    totals: Option<PendingTotals>,
    /// The number of tasks in the largest row, to which this row's bar is scaled.
    largest: i64,
}

/// The totals over the asks of one [`PendingGroup`].
#[derive(Default)]
struct PendingTotals {
    tasks: i64,
    /// The memory that the tasks ask for. `None` if the size of any ask is unknown.
    memory_mb: Option<i64>,
    /// The cores that they ask for, which is `None` in the same case.
    vcores: Option<i64>,
    apps: FxHashSet<AppId>,
    oldest: Option<Since>,
    /// How many tasks wait for each cause.
    causes: BTreeMap<Cause, i64>,
}

impl Tabular for PendingRow {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("priority", "PRIO", ColumnKind::Number, Essential, |row| row.group.urgency.number().map_or(Value::Unknown, Value::Priority)),
        field("queue", "QUEUE", ColumnKind::Id, Essential, |row| row.group.queue.clone().map_or(Value::Blank, Value::Queue)),
        field("tasks", "TASKS", ColumnKind::Bar, Essential, |row: &Self| row.figure(|totals| Some(Value::Bar { count: totals.tasks, largest: row.largest }))).also_called("pending"),
        field("oldest_s", "OLDEST", ColumnKind::Age, Minor, |row| row.figure(|totals| totals.oldest.map(Value::Age))),
        field("memory_mb", "MEMORY", ColumnKind::Memory, Minor, |row: &Self| row.figure(|totals| totals.memory_mb.map(Value::Memory))).also_called("asked"),
        field("apps", "APPS", ColumnKind::Number, Minor, |row| row.figure(|totals| totals.apps.len().try_into().ok().filter(|n| *n > 0).map(Value::Count))),
        field("cause", "MOSTLY", ColumnKind::Text, Major, leading_cause).also_called("why"),
        field("vcores", "CORES", ColumnKind::Number, Minor, |row: &Self| row.figure(|totals| totals.vcores.map(Value::Count))).for_slurm(),
    ];

    fn id(&self) -> RowId {
        RowId::Pending(self.group.clone())
    }
}

impl PendingRow {
    fn figure(&self, read: impl Fn(&PendingTotals) -> Option<Value>) -> Value {
        self.totals.as_ref().and_then(read).unwrap_or(Value::Unknown)
    }
}

pub fn rows(snapshot: &Snapshot) -> Vec<Arc<PendingRow>> {
    let ranking = snapshot.cluster.get().map(|cluster| cluster.ranking).unwrap_or_default();
    let live = || snapshot.apps.iter().filter(|app| app.state.is_live());
    let asks = || live().flat_map(|app| app.asks.iter().flatten().map(move |ask| (app, ask)));
    let priorities: BTreeSet<_> = asks().map(|(app, ask)| Urgency::of(ranking, app, ask)).collect();

    let bands = if ranking == Ranking::AppsInBands { bands(&priorities) } else { Vec::new() };

    let mut groups = BTreeMap::<PendingGroup, PendingTotals>::new();
    for (app, ask) in asks() {
        let queue = (priorities.len() == 1).then(|| app.queue.clone());
        let own = Urgency::of(ranking, app, ask);
        let urgency = bands.iter().copied().find(|band| band.includes(own)).unwrap_or(own);
        groups.entry(PendingGroup { urgency, queue }).or_default().add(snapshot, app, ask);
    }
    // If an app does not show its asks, its queue still counts the pending tasks.
    let unshown = LazyCell::new(|| snapshot.unshown_pending());
    let unshown_queues: BTreeSet<_> = snapshot.apps.summary().without_asks.iter().map(|app| &app.queue).collect();
    for &path in &unshown_queues {
        if let Some(tasks) = unshown.get(path).filter(|tasks| **tasks > 0) {
            let totals =
                groups.entry(PendingGroup { urgency: Urgency::Unknown, queue: Some(path.clone()) }).or_default();
            *totals = PendingTotals { tasks: totals.tasks.saturating_add(*tasks), ..PendingTotals::default() };
        }
    }
    let largest = groups.values().map(|totals| totals.tasks).max().unwrap_or(0);
    let mut rows: BTreeMap<_, _> = groups.into_iter().map(|(group, totals)| (group, Some(totals))).collect();
    for path in unshown_queues.into_iter().filter(|_| is_uncounted(snapshot)) {
        rows.insert(PendingGroup { urgency: Urgency::Unknown, queue: Some(path.clone()) }, None);
    }
    rows.into_iter().map(|(group, totals)| Arc::new(PendingRow { group, totals, largest })).collect()
}

/// Divides the apps' `priorities` into bands that each have about as many. Zero, which holds a job, stays by itself.
fn bands(priorities: &BTreeSet<Urgency>) -> Vec<Urgency> {
    const MOST_BANDS: usize = 6;
    let numbers = priorities.iter().filter_map(|urgency| urgency.number());
    let descending: Vec<_> = numbers.filter(|number| *number != 0).map(AppPriority).collect();
    let band = |members: &[AppPriority]| Some(Urgency::Band(std::cmp::Reverse(*members.first()?), *members.last()?));
    let held = band(&[AppPriority(0)]);
    descending.chunks(descending.len().div_ceil(MOST_BANDS).max(1)).filter_map(band).chain(held).collect()
}

/// Whether the source has no count of pending tasks at all, as in a past that was rebuilt from a ResourceManager's log.
pub fn is_uncounted(snapshot: &Snapshot) -> bool {
    let is_rebuilt = snapshot.cluster.get().is_some_and(|cluster| cluster.rebuilt_from.is_some());
    is_rebuilt && snapshot.totals.get().is_none_or(|totals| totals.pending_tasks.is_none())
}

/// The pending tasks of the whole cluster. The sum over the apps is preferred once they have been read, because the
/// cluster's totals are from another moment, and leave out asks for a node label.
pub fn total(snapshot: &Snapshot) -> Option<i64> {
    let may_lack_apps = snapshot.apps.gap.is_some() && is_uncounted(snapshot);
    snapshot
        .apps
        .status
        .read_at()
        .and(snapshot.apps.summary().pending_tasks())
        .filter(|_| !may_lack_apps)
        .or_else(|| snapshot.totals.get()?.pending_tasks)
}

impl PendingTotals {
    fn add(&mut self, snapshot: &Snapshot, app: &App, ask: &Ask) {
        let is_first = self.apps.is_empty();
        let with_ask = |total: Option<i64>, each: Option<i64>| {
            let so_far = if is_first { 0 } else { total? };
            Some(so_far.saturating_add(each?.saturating_mul(ask.count)))
        };
        self.memory_mb = with_ask(self.memory_mb, ask.size.as_ref().and_then(Resources::known_memory_mb));
        self.vcores = with_ask(self.vcores, ask.size.as_ref().map(|size| size.vcores));
        self.tasks = self.tasks.saturating_add(ask.count);
        self.apps.insert(app.id.clone());
        self.oldest = self.oldest.into_iter().chain(ask.since).min_by_key(|since| since.time());
        let reported = ask.explanation.as_ref().map(|why| why.cause);
        if let Some(cause) = reported.or_else(|| Some(snapshot.waits.get(&app.id)?.cause())) {
            let tasks = self.causes.entry(cause).or_default();
            *tasks = tasks.saturating_add(ask.count);
        }
    }
}

/// The cause for which most of the row's tasks wait.
fn leading_cause(row: &PendingRow) -> Value {
    let leading = row.totals.iter().flat_map(|totals| totals.causes.iter().rev()).max_by_key(|(_, tasks)| **tasks);
    leading.map_or(Value::Blank, |(cause, _)| Value::Cause(*cause))
}
