//! Chooses the few apps that are asked what they are doing, and puts their answers into words.
//!
//! Each question passes through the ResourceManager and reaches a user's own program, so no reader asks every app.

use std::cmp::Reverse;
use std::time::Duration;

use crate::listing::filter::Filter;
use crate::model::activity::Work;
use crate::model::app::{App, AppState};
use crate::model::framework::Framework;
use crate::model::interest::{Interest, Interests};
use crate::model::paragraph::{Paragraph, TextStyle};
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::time::Time;
use crate::model::units;

/// How many of the largest apps are asked for the sake of alerts and of `why`.
const LARGEST_ASKED: usize = 8;
/// How many more are asked among those that want tasks, as an app does that has just lost some.
const WANTING_ASKED: usize = 4;
/// The most apps that a filter which is applied again and again may have asked.
pub const MOST_ASKED_FOR_A_FILTER: usize = 40;
/// A shorter idle time is taken for a pause between two jobs, and no reason to name the app first.
const LEAST_IDLE_TIME: Duration = Duration::from_secs(30);

/// Whether `app` has a master that can say what it is doing.
pub fn can_be_asked(app: &App) -> bool {
    app.state == AppState::Running && Framework::of(app).is_understood()
}

/// The apps that can be asked, largest first. A source that publishes every change needs no asking.
fn askable(snapshot: &Snapshot) -> Vec<&App> {
    if matches!(snapshot.apps.status, Status::Fresh { good_until: None, .. }) {
        return Vec::new();
    }
    let mut apps: Vec<_> = snapshot.apps.iter().map(AsRef::as_ref).filter(|app| can_be_asked(app)).collect();
    apps.sort_by_key(|app| Reverse(app.used.as_ref().map(|used| used.memory_mb)));
    apps
}

/// The interest in the activity of `app`.
pub fn interest(app: &App) -> Interest {
    Interest::Activity(app.id.clone())
}

/// The interests in the apps that are likeliest to matter to others.
pub fn of_notable_apps(snapshot: &Snapshot) -> Interests {
    let apps = askable(snapshot);
    let wanting = apps.iter().skip(LARGEST_ASKED).filter(|app| app.pending_tasks() > Some(0)).take(WANTING_ASKED);
    apps.iter().take(LARGEST_ASKED).chain(wanting).map(|app| interest(app)).collect()
}

/// The interests in the apps that `filter` cannot judge without their activity, largest first.
pub fn needed_by(filter: &Filter, snapshot: &Snapshot, now: Time) -> Vec<Interest> {
    let is_needed = |app: &&App| match app.activity {
        // An app that has answered stays needed, or its answer would be dropped and asked for again without end.
        Some(_) => filter.verdict(&App { activity: None, ..App::clone(app) }, now).is_none(),
        None => filter.verdict(*app, now).is_none(),
    };
    askable(snapshot).into_iter().filter(is_needed).map(interest).collect()
}

/// For how long `app` had been idle when the cluster was last read.
pub fn idle_when_read(snapshot: &Snapshot, app: &App) -> Option<Duration> {
    let since = app.idle_since()?;
    let read_at = snapshot.apps.status.read_at().max(snapshot.status(&interest(app)).read_at())?;
    Some(read_at.since(since))
}

/// For how long `app` has been idle, if that is long enough to hold against it.
pub fn idle_time(snapshot: &Snapshot, app: &App) -> Option<Duration> {
    idle_when_read(snapshot, app).filter(|idle| *idle >= LEAST_IDLE_TIME)
}

/// What a running app is doing with what it holds, and what it could do without.
pub fn describe(snapshot: &Snapshot, app: &App, now: Time) -> Vec<Paragraph> {
    let Some(activity) = &app.activity else {
        let problem = snapshot.status(&interest(app)).problem().filter(|_| can_be_asked(app));
        return Vec::from_iter(
            problem.map(|why| TextStyle::Aside.paragraph(format!("What it is doing is not known: {why}."))),
        );
    };
    let held = app.used.as_ref().map_or("its tasks".into(), |used| units::memory(used.memory_mb));
    let mut text = match activity.work {
        Work::Idle { since, has_cached_data } => {
            let cache =
                if has_cached_data { " It has cached data, which would be lost with its executors." } else { "" };
            let idle = units::age(now.since(since));
            vec![
                TextStyle::Warning
                    .paragraph(format!("It has been idle for {idle}: it runs no job, and holds {held}.{cache}")),
                TextStyle::Advice.paragraph(
                    "Fix: ask its owner to close it, or kill it. With spark.dynamicAllocation.enabled, it would give \
                     idle executors back.",
                ),
            ]
        }
        Work::NoJob => vec![TextStyle::Plain.paragraph("It runs no job, and has no executors.")],
        Work::Jobs(tasks) => vec![TextStyle::Plain.paragraph(format!(
            "Its running job has finished {} of {}. More jobs may follow.",
            units::count(tasks.done),
            units::counted(tasks.total, "task")
        ))],
        Work::MapReduce { .. } => {
            vec![TextStyle::Plain.paragraph(format!("It has finished {}.", activity.work.label()))]
        }
    };
    text.extend(activity.spare.iter().map(|spare| {
        TextStyle::Plain.paragraph(format!("It could spare at most {}. {}", units::memory(spare.most_mb), spare.advice))
    }));
    text
}
