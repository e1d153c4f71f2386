//! The summary of the pending pane: how many tasks are waiting in total.

use ratatui::text::Span;

use crate::console::draw::{ConsoleScene, bars};
use crate::console::look::theme::ThemeRole;
use crate::listing::topics::pending;
use crate::model::event::Subject;
use crate::model::history::Metric;
use crate::model::units;

pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let look = scene.look;
    let snapshot = scene.snapshot;
    let totals = snapshot.totals.get();
    let tasks = pending::total(snapshot);
    let delayed = totals.and_then(|totals| totals.delayed_tasks).filter(|tasks| *tasks > 0);
    [
        tasks.map(|tasks| {
            look.span(
                if tasks > 0 { ThemeRole::Waiting } else { ThemeRole::Muted },
                scene.wording.own(&units::counted(tasks, "task")),
            )
        }),
        (tasks.is_none() && pending::is_uncounted(snapshot)).then(|| look.span(ThemeRole::Muted, "not logged")),
        delayed.map(|tasks| look.span(ThemeRole::Muted, format!("{} in the delayed queue", units::count(tasks)))),
        bars::sparkline(scene, |axis| scene.console.charts.values(&Metric::Pending(Subject::Cluster), axis.periods())),
    ]
    .into_iter()
    .flatten()
    .collect()
}
