//! Derives preemptions from the growth of each app's counters, for a cluster that does not list them.

use crate::model::app::App;
use crate::model::preemption::Preemption;
use crate::model::table::Table;
use crate::model::time::Time;

/// One entry for each live app's total of preempted tasks. It is not known when they were preempted.
pub fn so_far(apps: &[App]) -> Vec<Preemption> {
    apps.iter().filter(|app| app.state.is_live()).filter_map(|app| growth(app, None, None)).collect()
}

/// What was preempted between `before` and `apps`.
pub fn since(before: &Table<App>, apps: &[App], now: Time) -> Vec<Preemption> {
    apps.iter().filter_map(|app| growth(app, before.get(&app.id).map(AsRef::as_ref), Some(now))).collect()
}

/// What `app` has lost to preemption since `before`. A counter that fell was reset, which is not a preemption.
fn growth(app: &App, before: Option<&App>, time: Option<Time>) -> Option<Preemption> {
    let grown = |counter: fn(&App) -> Option<i64>| counter(app)?.checked_sub(before.map_or(Some(0), counter)?);
    Some(Preemption {
        time,
        app: app.id.clone(),
        queue: app.queue.clone(),
        tasks: grown(|app| app.preempted_tasks).filter(|tasks| *tasks > 0)?,
        memory_mb: grown(|app| app.preempted_mb).filter(|mb| *mb >= 0),
        ..Preemption::default()
    })
}
