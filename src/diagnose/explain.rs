//! Tells someone why work waits, in a few paragraphs.

use std::collections::BTreeMap;

use crate::listing::topics::apps::AppScope;
use crate::listing::value::Value;
use crate::model::app::{App, AppId, AppState};
use crate::model::basis::Basis;
use crate::model::cause::{Cause, Explanation};
use crate::model::interest::Interest;
use crate::model::prose::{Paragraph, Voice};
use crate::model::snapshot::Snapshot;
use crate::model::task::Task;
use crate::model::text::Text;
use crate::model::time::{Clock, Since, Time};
use crate::model::units;

/// Others that wait for the same reason are named up to this many.
const OTHERS_NAMED: usize = 5;

/// Of an app that has ended.
pub const NO_REASON: &str = "The cluster gives no reason.";

/// An app that ended long ago, or that the list leaves out, is known only from a closer look.
pub fn find<'a>(snapshot: &'a Snapshot, id: &AppId) -> Option<&'a App> {
    snapshot.apps.get(id).map(AsRef::as_ref).or_else(|| snapshot.evidence.get(id)?.get()?.app.as_deref())
}

/// Why the account of this app, or with `None` of all that waits, may be wrong or incomplete.
pub fn gap(snapshot: &Snapshot, app: Option<&App>, now: Time) -> Option<Text> {
    let tables = || Interest::BEHIND_WAITS.map(Basis::Table);
    match app {
        None => snapshot.gap(Basis::OF_WAITS, now),
        Some(app) if !app.state.is_live() => None,
        Some(app) if snapshot.apps.get(&app.id).is_none() => {
            Some(format!("the cluster's list of apps leaves out {}; it may be new, or hidden from us", app.id).into())
        }
        Some(app) if app.is_hidden() => {
            Some(format!("the figures of {} are hidden from us; give --user a name that may view it", app.id).into())
        }
        Some(_) => snapshot.gap(&tables(), now),
    }
}

fn caution(gap: Option<Text>) -> Option<Paragraph> {
    gap.map(|gap| Voice::Warning.says(format!("This may not be the whole story: {gap}.")))
}

pub fn of_app(snapshot: &Snapshot, id: &AppId, clock: &Clock) -> Vec<Paragraph> {
    let mut text = story_of(snapshot, id, clock);
    text.extend(caution(gap(snapshot, find(snapshot, id), clock.now)));
    text
}

fn story_of(snapshot: &Snapshot, id: &AppId, clock: &Clock) -> Vec<Paragraph> {
    let app = find(snapshot, id);
    match (snapshot.waits.get(id), app) {
        (Some(wait), _) => {
            let mut text = one(&id.to_string(), wait.since, &wait.explanation, clock);
            let raw = app.and_then(|app| app.diagnostics.as_ref()).filter(|_| wait.explanation.cause != Cause::Unknown);
            text.extend(raw.map(|raw| Voice::Aside.says(format!("The scheduler's own words: {raw}"))));
            text
        }
        (None, Some(app)) if !app.state.is_live() => {
            let ago =
                app.finished.map(|time| format!(" {} ago", units::age(clock.now.since(time)))).unwrap_or_default();
            let verb = if app.state == AppState::Killed { "was killed" } else { app.state.word() };
            let reason = app.diagnostics.as_ref().map(|reason| format!("The cluster's reason: {reason}"));
            vec![
                Voice::Heading.says(format!("{id} {verb}{ago}")),
                Voice::Plain.says(reason.unwrap_or(NO_REASON.into())),
            ]
        }
        (None, Some(app)) if app.asks.is_none() => {
            vec![
                Voice::Plain
                    .says(format!("{id} is {}, and the cluster does not show what it asks for.", app.state.word())),
            ]
        }
        (None, Some(app)) if snapshot.apps.get(id).is_none() || snapshot.waits.status.problem().is_some() => {
            vec![Voice::Plain.says(format!("{id} is {}.", app.state.word()))]
        }
        (None, Some(app)) => {
            vec![Voice::Plain.says(format!("{id} is {}, and is not waiting for anything.", app.state.word()))]
        }
        (None, None) => vec![Voice::Plain.says(format!("{id} is not among the cluster's apps."))],
    }
}

pub fn of_task(task: &Task, clock: &Clock) -> Vec<Paragraph> {
    match &task.explanation {
        Some(why) => one(&task.id.to_string(), task.since.map(Since::Exactly), why, clock),
        None => vec![Voice::Plain.says(format!(
            "{} is {}, and is not waiting for anything.",
            task.id,
            <&str>::from(task.state)
        ))],
    }
}

/// For each cause in each queue, largest first, the app that has waited longest.
pub fn of_scope(snapshot: &Snapshot, scope: &AppScope, clock: &Clock) -> Vec<Paragraph> {
    struct Waiter<'a> {
        app: &'a App,
        since: Option<Since>,
        tasks: i64,
        why: &'a Explanation,
    }
    let mut groups = BTreeMap::<_, Vec<Waiter>>::new();
    for (app, wait) in snapshot
        .apps
        .iter()
        .filter(|app| scope.includes(app))
        .filter_map(|app| Some((app, snapshot.waits.get(&app.id)?)))
    {
        let mut waiter = Waiter { app, since: wait.since, tasks: wait.tasks.unwrap_or(0), why: &wait.explanation };
        // An app can wait for different things at different priorities.
        if let AppScope::Pending(group) = scope
            && let Some(ask) = group.asks(app).next()
        {
            let tasks = group.asks(app).map(|ask| ask.count).fold(0, i64::saturating_add);
            waiter = Waiter { since: ask.since, tasks, why: ask.explanation.as_ref().unwrap_or(waiter.why), app };
        }
        groups.entry((waiter.why.cause, &app.queue)).or_default().push(waiter);
    }
    let tasks = |waiters: &[Waiter]| waiters.iter().map(|waiter| waiter.tasks).fold(0, i64::saturating_add);
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|waiters| std::cmp::Reverse(tasks(waiters)));

    let mut text = Vec::new();
    for mut waiters in groups {
        waiters.sort_by_key(|waiter| waiter.since.map(Since::time));
        let [first, others @ ..] = waiters.as_slice() else { continue };
        text.extend(one(&first.app.id.to_string(), first.since, first.why, clock));
        if !others.is_empty() {
            let named: Vec<_> = others.iter().take(OTHERS_NAMED).map(|other| other.app.id.to_string()).collect();
            let apps = units::counted(others.len(), "more app");
            let tasks = units::counted(tasks(others), "task");
            let more = if others.len() > OTHERS_NAMED { ", ..." } else { "" };
            text.push(Voice::Aside.says(format!(
                "The same holds {apps} in {}, with {tasks}: {}{more}",
                first.app.queue,
                named.join(", ")
            )));
        }
    }
    text.extend(caution(gap(snapshot, None, clock.now)).or_else(|| unshown_asks(snapshot, scope)));
    if text.is_empty() {
        text.push(Voice::Plain.says("Nothing is waiting."));
    }
    text
}

/// Old releases do not always show what an app asks for, to anyone.
fn unshown_asks(snapshot: &Snapshot, scope: &AppScope) -> Option<Paragraph> {
    let unshown = snapshot.unshown_pending();
    let may_wait = |app: &App| {
        app.state == AppState::Running && app.asks.is_none() && unshown.get(&app.queue).is_none_or(|tasks| *tasks > 0)
    };
    let apps = Some(snapshot.apps.iter().filter(|app| scope.includes(app) && may_wait(app)).count())
        .filter(|apps| *apps > 0)?;
    let apps = units::counted(apps, "running app");
    Some(
        Voice::Warning
            .says(format!("For {apps}, the cluster does not show what is asked for, so more may be waiting.")),
    )
}

fn one(name: &str, since: Option<Since>, why: &Explanation, clock: &Clock) -> Vec<Paragraph> {
    let waited = match since {
        // We have only just looked, so its age says nothing.
        Some(Since::AtLeast(time)) if clock.now.since(time).as_secs() < 5 => "is waiting".into(),
        Some(since) => format!("has waited {}", Value::Age(since).show(clock).replace('>', "over ")),
        None => "is waiting".into(),
    };
    let mut text =
        vec![Voice::Heading.says(format!("{name} {waited}: {}", why.cause)), Voice::Plain.says(why.detail.clone())];
    text.extend(why.fix.iter().map(|fix| Voice::Advice.says(format!("Fix: {}.", fix.raw().trim_end_matches('.')))));
    text
}
