//! Pending tasks: how many there are in all.

use ratatui::text::Span;

use crate::console::draw::Scene;
use crate::console::look::theme::Role;
use crate::model::units;

pub fn summary(scene: &Scene) -> Vec<Span<'static>> {
    let look = scene.look;
    let snapshot = scene.snapshot;
    let totals = snapshot.totals.get();
    // The sum of the rows, once there are rows: the totals are from another moment, and leave out labelled asks.
    let mut live = snapshot.apps.iter().filter(|app| app.state.is_live());
    let listed = snapshot
        .apps
        .status
        .read_at()
        .and(live.try_fold(0i64, |sum, app| Some(sum.saturating_add(app.pending_tasks()?))));
    let tasks = listed.or(totals.and_then(|totals| totals.pending_tasks));
    let delayed = totals.and_then(|totals| totals.delayed_tasks).filter(|tasks| *tasks > 0);
    [
        tasks
            .map(|tasks| look.span(if tasks > 0 { Role::Waiting } else { Role::Muted }, units::counted(tasks, "task"))),
        delayed.map(|tasks| look.span(Role::Muted, format!("{} in the delayed queue", units::count(tasks)))),
        tasks.filter(|tasks| *tasks > 0).map(|_| look.span(Role::Muted, "most urgent first")),
    ]
    .into_iter()
    .flatten()
    .collect()
}
