//! Reads from a snapshot the figures whose history is kept.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::allocation::{self, ClusterAllocation};
use super::topics::pending::{self, Urgency};
use crate::model::app::App;
use crate::model::cluster::Ranking;
use crate::model::event::Subject;
use crate::model::history::{History, Metric};
use crate::model::interest::Interest;
use crate::model::queue::Queue;
use crate::model::snapshot::Snapshot;
use crate::model::table::{Keyed, Status};
use crate::model::time::Time;

/// The most queues whose history is kept without being asked for. If there are more, these are the largest.
const MOST_QUEUES: usize = 120;

/// Figures of one sample. `None` is a figure that the source does not report.
type Figures = Vec<(Metric, Option<i64>)>;

/// Adds to `history` the figures of the cluster, of its queues and priorities, and of `subjects`, at the time `now`.
/// Stale data is left out, so that an outage shows as a gap.
pub fn add_to(history: &mut History, snapshot: &Snapshot, subjects: &[Subject], now: Time) {
    let is_fresh = |interest| matches!(snapshot.status(&interest).as_of(now), Status::Fresh { .. });
    let of_subject = |subject: &Subject| match subject {
        Subject::Node(_) if is_fresh(Interest::Nodes) => of_node(snapshot, subject),
        Subject::Queue(key) if is_fresh(Interest::Queues) => {
            snapshot.queues.get(key).map(|queue| of_queue(snapshot, queue)).unwrap_or_default()
        }
        Subject::App(_) | Subject::User(_) if is_fresh(Interest::Apps) => of_apps(snapshot, subject),
        _ => Vec::new(),
    };
    let mut figures: Figures = subjects.iter().flat_map(of_subject).collect();
    if is_fresh(Interest::Queues) {
        figures.extend(of_queues(snapshot));
    }
    if is_fresh(Interest::Apps) {
        figures.extend(of_priorities(snapshot));
    }
    add_load(history, snapshot, is_fresh(Interest::Load), now);
    history.add_sample(now, figures.into_iter().filter_map(|(metric, value)| Some((metric, value? as f64))).collect());
}

/// Copies the source's own samples of the load, which may reach back to before anyone watched.
fn add_load(history: &mut History, snapshot: &Snapshot, is_fresh: bool, now: Time) {
    let points = &snapshot.load_history;
    let unseen = points.iter().rev().take_while(|point| Some(point.time) >= history.until()).count();
    // The latest sample is copied in any case, because it may have been taken before the last call and arrived after it.
    let first = points.len().saturating_sub(unseen.max(1));
    for point in (first..points.len()).filter_map(|index| points.get(index)).filter(|_| is_fresh) {
        let time = history.until().map_or(point.time, |until| until.max(point.time)).min(now);
        history.add_value(Metric::Busy, time, point.busy);
        history.add_value(Metric::Backlog, time, point.backlog);
    }
    if !is_fresh {
        history.add_value(Metric::Busy, now, None);
        history.add_value(Metric::Backlog, now, None);
    }
}

fn of_queues(snapshot: &Snapshot) -> Figures {
    let whole = ClusterAllocation::of_root_queues(snapshot);
    let mut figures = vec![
        (Metric::Held(Subject::Cluster), whole.map(|whole| whole.allocated)),
        (Metric::Size(Subject::Cluster), whole.map(|whole| whole.size)),
    ];
    let mut queues: Vec<_> = snapshot.queues.iter().collect();
    queues.sort_by_key(|queue| Reverse(allocation::held(snapshot, queue)));
    figures.extend(queues.into_iter().take(MOST_QUEUES).flat_map(|queue| of_queue(snapshot, queue)));
    figures
}

fn of_queue(snapshot: &Snapshot, queue: &Queue) -> Figures {
    let subject = Subject::Queue(queue.key());
    vec![
        (Metric::Held(subject.clone()), allocation::held(snapshot, queue)),
        (Metric::Size(subject.clone()), queue.guaranteed.as_ref().map(|guaranteed| guaranteed.memory_mb)),
        (Metric::Pending(subject), queue.pending_tasks),
    ]
}

fn of_priorities(snapshot: &Snapshot) -> Figures {
    let ranking = snapshot.cluster.get().map(|cluster| cluster.ranking).unwrap_or_default();
    // Where only the asks of masters are known, a series for each priority would pass for the whole. Bands change
    // their names all the time, so they have no series either.
    let total = (Metric::Pending(Subject::Cluster), pending::total(snapshot));
    if pending::is_uncounted(snapshot) || ranking == Ranking::AppsInBands {
        return vec![total];
    }
    let mut by_priority = BTreeMap::<i64, i64>::new();
    for app in snapshot.apps.iter().filter(|app| app.state.is_live()) {
        for ask in app.asks.iter().flatten() {
            let Some(priority) = Urgency::of(ranking, app, ask).number() else { continue };
            let tasks = by_priority.entry(priority).or_default();
            *tasks = tasks.saturating_add(ask.count);
        }
    }
    let priorities =
        by_priority.into_iter().map(|(priority, tasks)| (Metric::PendingAtPriority(priority), Some(tasks)));
    [total].into_iter().chain(priorities).collect()
}

fn of_node(snapshot: &Snapshot, subject: &Subject) -> Figures {
    let Subject::Node(id) = subject else { return Vec::new() };
    let Some(node) = snapshot.nodes.get(id).filter(|node| !node.state.has_left()) else { return Vec::new() };
    vec![
        (Metric::Held(subject.clone()), node.used.as_ref().map(|used| node.leading.amount(used))),
        (Metric::Size(subject.clone()), node.capacity().map(|size| node.leading.amount(size))),
        (Metric::InUse(subject.clone()), node.measured.map(|measured| measured.memory_mb)),
    ]
}

/// The figures of one app, or the sums over the apps of one user.
fn of_apps(snapshot: &Snapshot, subject: &Subject) -> Figures {
    let apps: Vec<_> = match subject {
        Subject::App(id) => snapshot.apps.get(id).into_iter().collect(),
        _ => snapshot.apps.iter().filter(|app| app.user == subject.name()).collect(),
    };
    let sum = |figure: &dyn Fn(&App) -> Option<i64>| {
        let mut live = apps.iter().filter(|app| app.state.is_live());
        live.try_fold(0, |sum: i64, app| Some(sum.saturating_add(figure(app)?)))
    };
    vec![
        (Metric::Held(subject.clone()), sum(&|app| Some(snapshot.leading().amount(app.used.as_ref()?)))),
        (Metric::Pending(subject.clone()), sum(&App::pending_tasks)),
    ]
}
