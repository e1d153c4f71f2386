//! Conditions of the queues, the apps and the scheduler's own load.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Cadence, Caveat, Condition, Findings, History, View};
use crate::diagnose::why;
use crate::model::alert::Rule;
use crate::model::app::{App, AppState};
use crate::model::basis::Basis;
use crate::model::cause::{Cause, Wait};
use crate::model::event::Subject;
use crate::model::load::{Load, LoadClass, Verdict};
use crate::model::queue::{Queue, QueueKey, QueueKind};
use crate::model::snapshot::Snapshot;
use crate::model::table::Keyed;
use crate::model::time::{Since, Time};
use crate::model::units;

/// A rate of preemption is taken over at least this long, so that one burst is not a storm.
const RATE_WINDOW: Duration = Duration::from_secs(60);
/// The count of heartbeats moves only every ten seconds, so a rate over less than this would be far out.
const HEARTBEAT_WINDOW: Duration = Duration::from_secs(25);
/// A sample from this much later than the present shows that the clock has been set back.
const CLOCK_SET_BACK_MS: i64 = 60_000;
/// A queue is starved below this share of its guarantee.
const STARVED_BELOW: f64 = 0.9;

/// Work that its queue's own limits hold back is not starving.
pub(super) fn starved(view: &View) -> Vec<Condition> {
    let lacks_room = |wait: &&Wait| {
        matches!(wait.explanation.cause, Cause::ClusterFull | Cause::NoNodeFits | Cause::Reserved | Cause::Partition)
    };
    let apps = waits(view).filter(lacks_room).filter_map(|wait| view.snapshot.apps.get(&wait.app));
    let short: BTreeSet<_> = apps.map(|app| &app.queue).collect();
    let queues = view.snapshot.queues.iter().filter(|queue| short.contains(&queue.path));
    queues.filter_map(|queue| under_guarantee(view, queue)).collect()
}

/// None, unless all that they are worked out from is fresh.
fn waits<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Wait> + use<'a> {
    view.has_read(Basis::OF_WAITS).then(|| view.snapshot.waits.iter().map(AsRef::as_ref)).into_iter().flatten()
}

fn under_guarantee(view: &View, queue: &Queue) -> Option<Condition> {
    let waiting = queue.pending_tasks.filter(|tasks| *tasks > 0 && queue.kind == QueueKind::Leaf)?;
    let used = queue.used.as_ref()?.memory_mb;
    let guaranteed = queue.guaranteed.as_ref()?.memory_mb;
    units::ratio(used, guaranteed).filter(|share| *share < STARVED_BELOW)?;
    let used = units::memory(used);
    let guaranteed = units::memory(guaranteed);
    let waiting = units::counted(waiting, "task");
    Some(Condition {
        rule: Rule::QueueStarved,
        subject: Subject::Queue(queue.key()),
        message: format!("{} holds {used} of its guaranteed {guaranteed}, with {waiting} waiting", queue.path),
        hold: view.thresholds.starved_after,
    })
}

pub(super) fn stuck(view: &View) -> Findings {
    let causes: BTreeMap<_, _> = waits(view).map(|wait| (&wait.app, wait.explanation.cause)).collect();
    let mut findings = Findings::from(waits(view).filter_map(|wait| without_workers(view, wait)));
    let mut by_queue = BTreeMap::<_, Vec<(Duration, &App)>>::new();
    for app in view.snapshot.apps.iter().filter(|app| matches!(app.state, AppState::Submitted | AppState::Accepted)) {
        let since = why::waiting_since(app);
        match since.map(|since| view.now.since(since.time())) {
            Some(waited) if waited >= view.thresholds.stuck_after => {
                by_queue.entry(&app.queue).or_default().push((waited, app))
            }
            _ if matches!(since, Some(Since::Exactly(_))) || app.is_hidden() => findings.caveat = Some(Caveat::TooNew),
            // The cluster does not tell how long it has waited, so the time counts from when that was first seen.
            _ => findings.conditions.push(Condition {
                rule: Rule::AppsStuck,
                subject: Subject::App(app.id.clone()),
                message: format!(
                    "{} ({}) has not started after over {}",
                    app.id,
                    app.title(),
                    units::age(view.thresholds.stuck_after)
                ),
                hold: view.thresholds.stuck_after,
            }),
        }
    }
    for (path, apps) in by_queue {
        let Some((longest, app)) = apps.iter().max_by_key(|(waited, _)| *waited) else { continue };
        let cause = causes.get(&app.id).copied().or(app.held_by);
        let reason = match cause {
            _ if app.state == AppState::Submitted => ": not accepted by the scheduler".into(),
            Some(cause) => format!(": {cause}"),
            None => String::new(),
        };
        findings.conditions.push(Condition {
            rule: Rule::AppsStuck,
            subject: Subject::Queue(QueueKey { path: path.clone(), ..QueueKey::default() }),
            message: format!(
                "{path}: {} not started after {}{reason}",
                units::counted(apps.len(), "app"),
                units::age(*longest)
            ),
            // An old app whose master is being replaced passes through this state.
            hold: if cause == Some(Cause::AmLaunching) { view.thresholds.stuck_after } else { view.blip() },
        });
    }
    findings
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

pub(super) fn long_reservations(view: &View) -> Vec<Condition> {
    view.snapshot.apps.iter().filter_map(|app| long_reservation(view, app)).collect()
}

fn long_reservation(view: &View, app: &App) -> Option<Condition> {
    let reserved = app.reserved.as_ref().map(|reserved| reserved.memory_mb).filter(|mb| *mb > 0)?;
    let reserved = units::memory(reserved);
    let age = units::age(view.thresholds.reserved_after);
    Some(Condition {
        rule: Rule::LongReservation,
        subject: Subject::App(app.id.clone()),
        message: format!("{} has held reservations for over {age}, now {reserved}", app.id),
        hold: view.thresholds.reserved_after,
    })
}

pub(super) fn load(view: &View) -> Findings {
    let Some(load) = view.snapshot.load.get() else { return Findings::caveat(Caveat::NotOffered) };
    let verdict = match view.cadence {
        Cadence::Continuous => load.verdict(),
        Cadence::Occasional => {
            Load { busy: load.busy.or_else(|| busy_since_last_look(view, load)), ..load.clone() }.verdict_at_once()
        }
    };
    let estimated = if load.estimate.is_some() { " (estimated)" } else { "" };
    match verdict {
        Verdict::NoFigures if load.estimate.is_none() && load.backlog.is_none() => Findings::caveat(Caveat::NotOffered),
        Verdict::NoFigures | Verdict::TooFewSamples => Findings::caveat(Caveat::NoEarlierSample),
        _ => Findings::from((verdict.class() >= LoadClass::Busy).then(|| Condition {
            rule: Rule::SchedulerLoad,
            subject: Subject::Cluster,
            message: format!("scheduler load is {}{estimated}: {}", verdict.class(), verdict.reason()),
            hold: view.thresholds.load_after,
        })),
    }
}

/// An old cluster gives only a count of heartbeats, from which one reading makes no rate.
fn busy_since_last_look(view: &View, load: &Load) -> Option<f64> {
    let (then, count) = view.history.heartbeats?;
    let span = Some(view.now.since(Time(then))).filter(|span| *span >= HEARTBEAT_WINDOW)?;
    load.heartbeats?.busy_share(count, span)
}

pub(super) fn note_heartbeats(history: &mut History, snapshot: &Snapshot, now: Time) {
    let Some(heartbeats) = snapshot.load.get().and_then(|load| load.heartbeats) else { return };
    let is_too_recent = |(then, _): (i64, i64)| then <= now.0 && now.since(Time(then)) < HEARTBEAT_WINDOW;
    if !history.heartbeats.is_some_and(is_too_recent) {
        history.heartbeats = Some((now.0, heartbeats.count));
    }
}

pub(super) fn note_preemptions(history: &mut History, snapshot: &Snapshot) {
    let reading = &snapshot.preemption_totals;
    let (Some(totals), Some(at)) = (reading.get(), reading.status.read_at()) else { return };
    let samples = &mut history.preempted;
    if samples.back().is_some_and(|(last, count)| *count > totals.tasks || *last > at.0 + CLOCK_SET_BACK_MS) {
        samples.clear();
    }
    if samples.back().is_none_or(|(last, _)| at.since(Time(*last)) >= Duration::from_secs(1)) {
        samples.push_back((at.0, totals.tasks));
    }
    while samples.get(1).is_some_and(|(second, _)| at.since(Time(*second)) >= RATE_WINDOW) {
        samples.pop_front();
    }
}

pub(super) fn preemption_storm(view: &View) -> Findings {
    if view.history.preempted.len() < 2 { Findings::caveat(Caveat::NoEarlierSample) } else { storm(view).into() }
}

fn storm(view: &View) -> Option<Condition> {
    let (&(from, before), &(to, after)) = view.history.preempted.front().zip(view.history.preempted.back())?;
    // A count that can no longer be read says nothing of the present.
    let span = Some(Time(to).since(Time(from))).filter(|_| view.now.since(Time(to)) < RATE_WINDOW / 2)?;
    let tasks = after.saturating_sub(before);
    let bound = view.snapshot.preemption_totals.get().map_or("", |totals| totals.accuracy.prefix());
    let per_minute = tasks as f64 / span.max(RATE_WINDOW).as_secs_f64() * 60.0;
    (tasks > 0 && per_minute >= view.thresholds.preemptions_per_minute.into()).then(|| Condition {
        rule: Rule::PreemptionStorm,
        subject: Subject::Cluster,
        message: format!("{bound}{} preempted in {}", units::counted(tasks, "task"), units::age(span)),
        hold: Duration::ZERO,
    })
}
