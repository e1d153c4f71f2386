//! The summary of the pending pane: how many tasks are waiting in total.

use ratatui::text::Span;

use crate::console::draw::ConsoleScene;
use crate::console::look::theme::ThemeRole;
use crate::model::units;

pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let look = scene.look;
    let snapshot = scene.snapshot;
    let totals = snapshot.totals.get();
    // The sum over the apps is preferred once they have been read. The cluster's totals are from another moment, and
    // leave out asks for a node label.
    let mut live = snapshot.apps.iter().filter(|app| app.state.is_live());
    let listed = snapshot
        .apps
        .status
        .read_at()
        .and(live.try_fold(0i64, |sum, app| Some(sum.saturating_add(app.pending_tasks()?))));
    let tasks = listed.or(totals.and_then(|totals| totals.pending_tasks));
    let delayed = totals.and_then(|totals| totals.delayed_tasks).filter(|tasks| *tasks > 0);
    [
        tasks.map(|tasks| {
            look.span(if tasks > 0 { ThemeRole::Waiting } else { ThemeRole::Muted }, units::counted(tasks, "task"))
        }),
        delayed.map(|tasks| look.span(ThemeRole::Muted, format!("{} in the delayed queue", units::count(tasks)))),
        tasks.filter(|tasks| *tasks > 0).map(|_| look.span(ThemeRole::Muted, "most urgent first")),
    ]
    .into_iter()
    .flatten()
    .collect()
}
