//! Conditions of the queues, the apps and the scheduler's own load.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Cadence, Condition, History, View};
use crate::model::alert::Rule;
use crate::model::app::{App, AppState};
use crate::model::cause::{Cause, Wait};
use crate::model::event::Subject;
use crate::model::load::LoadClass;
use crate::model::queue::{Queue, QueueKey, QueueKind, QueuePath};
use crate::model::snapshot::Snapshot;
use crate::model::table::Keyed;
use crate::model::time::{Since, Time};
use crate::model::units;

/// A rate of preemption is taken over at least this long, so that one burst is not a storm.
const RATE_WINDOW: Duration = Duration::from_secs(60);
/// A queue is starved below this share of its guarantee.
const STARVED_BELOW: f64 = 0.9;

pub(super) fn conditions(view: &View) -> Vec<Condition> {
    let mut found: Vec<_> = [preemption_storm(view), load(view)].into_iter().flatten().collect();
    found.extend(view.snapshot.apps.iter().filter_map(|app| long_reservation(view, app)));
    // After a failover, running apps look as if they had never started.
    if !view.is_settling() {
        found.extend(view.snapshot.queues.iter().filter_map(|queue| starved(view, queue)));
        found.extend(stuck(view));
        found.extend(view.snapshot.waits.iter().filter_map(|wait| without_workers(view, wait)));
    }
    found
}

/// Work that its queue's own limits hold back is not starving.
fn starved(view: &View, queue: &Queue) -> Option<Condition> {
    let waiting = queue.pending_tasks.filter(|tasks| *tasks > 0 && queue.kind == QueueKind::Leaf)?;
    let (used, guaranteed) = (queue.used.as_ref()?.memory_mb, queue.guaranteed.as_ref()?.memory_mb);
    units::ratio(used, guaranteed).filter(|share| *share < STARVED_BELOW)?;
    let lacks_room = |wait: &Wait| {
        matches!(wait.explanation.cause, Cause::ClusterFull | Cause::NoNodeFits | Cause::Reserved | Cause::Partition)
            && view.snapshot.apps.get(&wait.app).is_some_and(|app| app.queue == queue.path)
    };
    view.snapshot.waits.iter().find(|wait| lacks_room(wait))?;
    let (used, guaranteed, waiting) = (units::memory(used), units::memory(guaranteed), units::counted(waiting, "task"));
    Some(Condition {
        rule: Rule::QueueStarved,
        subject: Subject::Queue(queue.key()),
        message: format!("{} holds {used} of its guaranteed {guaranteed}, with {waiting} waiting", queue.path),
        hold: view.thresholds.starved_after,
    })
}

/// Apps that have not started, by queue.
fn stuck(view: &View) -> Vec<Condition> {
    let mut by_queue = BTreeMap::<_, Vec<(Duration, Cause)>>::new();
    for wait in view.snapshot.waits.iter() {
        let app = view.snapshot.apps.get(&wait.app).filter(|app| app.state == AppState::Accepted);
        let waited =
            wait.since.map(|since| view.now.since(since.time())).filter(|age| *age >= view.thresholds.stuck_after);
        if let (Some(app), Some(waited)) = (app, waited) {
            by_queue.entry(&app.queue).or_default().push((waited, wait.explanation.cause));
        }
    }
    let condition = |(path, apps): (&QueuePath, Vec<(Duration, Cause)>)| {
        let (longest, cause) = apps.iter().max()?;
        Some(Condition {
            rule: Rule::AppsStuck,
            subject: Subject::Queue(QueueKey { path: path.clone(), ..QueueKey::default() }),
            message: format!(
                "{path}: {} not started after {}: {cause}",
                units::counted(apps.len(), "app"),
                units::age(*longest)
            ),
            // An old app whose master is being replaced passes through this state.
            hold: if *cause == Cause::AmLaunching { view.thresholds.stuck_after } else { view.blip() },
        })
    };
    by_queue.into_iter().filter_map(condition).collect()
}

/// Spark counts as running as soon as its master is up, so this is what stuck looks like there.
fn without_workers(view: &View, wait: &Wait) -> Option<Condition> {
    let app = view.snapshot.apps.get(&wait.app).filter(|app| app.state == AppState::Running && app.has_no_workers())?;
    let cause = wait.explanation.cause;
    // The cluster does not say when it asked. If it has never had a worker and something is in its way, its age will do.
    let alone_since = app.master.as_ref().and_then(|master| master.alone_since).filter(|_| cause != Cause::Unknown);
    let since = wait.since.map(Since::time).into_iter().chain(alone_since).min();
    let is_overdue = since.is_some_and(|since| view.now.since(since) >= view.thresholds.stuck_after);
    let asked = wait.tasks.map_or("tasks".into(), |tasks| units::counted(tasks, "task"));
    Some(Condition {
        rule: Rule::AppsStuck,
        subject: Subject::App(app.id.clone()),
        message: format!(
            "{} ({} of {}) is running with no worker, and waits for {asked}: {cause}",
            app.id, app.name, app.user
        ),
        hold: if is_overdue { view.blip().min(view.thresholds.stuck_after) } else { view.thresholds.stuck_after },
    })
}

fn long_reservation(view: &View, app: &App) -> Option<Condition> {
    let reserved = app.reserved.as_ref().map(|reserved| reserved.memory_mb).filter(|mb| *mb > 0)?;
    let (reserved, age) = (units::memory(reserved), units::age(view.thresholds.reserved_after));
    Some(Condition {
        rule: Rule::LongReservation,
        subject: Subject::App(app.id.clone()),
        message: format!("{} has held reservations for over {age}, now {reserved}", app.id),
        hold: view.thresholds.reserved_after,
    })
}

fn load(view: &View) -> Option<Condition> {
    let load = view.snapshot.load.get()?;
    let verdict = if view.cadence == Cadence::Continuous { load.verdict() } else { load.verdict_at_once() };
    let estimated = if load.estimate.is_some() { " (estimated)" } else { "" };
    (verdict.class() >= LoadClass::Busy).then(|| Condition {
        rule: Rule::SchedulerLoad,
        subject: Subject::Cluster,
        message: format!("scheduler load is {}{estimated}: {}", verdict.class(), verdict.reason()),
        hold: view.thresholds.load_after,
    })
}

pub(super) fn note_preemptions(history: &mut History, snapshot: &Snapshot) {
    let reading = &snapshot.preemption_totals;
    let (Some(totals), Some(at)) = (reading.get(), reading.status.read_at()) else { return };
    let samples = &mut history.preempted;
    if samples.back().is_some_and(|(_, count)| *count > totals.tasks) {
        samples.clear();
    }
    if samples.back().is_none_or(|(last, _)| at.since(Time(*last)) >= Duration::from_secs(1)) {
        samples.push_back((at.0, totals.tasks));
    }
    while samples.get(1).is_some_and(|(second, _)| at.since(Time(*second)) >= RATE_WINDOW) {
        samples.pop_front();
    }
}

fn preemption_storm(view: &View) -> Option<Condition> {
    let (&(from, before), &(to, after)) = view.history.preempted.front().zip(view.history.preempted.back())?;
    // A count that can no longer be read says nothing of the present.
    let span = Some(Time(to).since(Time(from))).filter(|_| view.now.since(Time(to)) < RATE_WINDOW / 2)?;
    let tasks = after.saturating_sub(before);
    let per_minute = tasks as f64 / span.max(RATE_WINDOW).as_secs_f64() * 60.0;
    (tasks > 0 && per_minute >= view.thresholds.preemptions_per_minute.into()).then(|| Condition {
        rule: Rule::PreemptionStorm,
        subject: Subject::Cluster,
        message: format!("{} preempted in {}", units::counted(tasks, "task"), units::age(span)),
        hold: Duration::ZERO,
    })
}
