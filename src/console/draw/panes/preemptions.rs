//! The summary of the preemptions pane: the cluster's totals, and the rate over the last minutes.

use std::time::Duration;

use ratatui::text::Span;

use crate::console::draw::{ConsoleScene, bars, history_charts};
use crate::console::look::theme::ThemeRole;
use crate::model::preemption::Successor;
use crate::model::time::Time;
use crate::model::units;

/// The period that the rate covers.
const WINDOW: Duration = Duration::from_mins(5);

/// How much of the window the list of preemptions covers. Returns `None` if the list is stale, since it then says
/// nothing about the present rate.
fn observed_span(scene: &ConsoleScene) -> Option<Duration> {
    let is_fresh = scene.snapshot.preemptions.status.as_of(scene.clock.now).problem().is_none();
    is_fresh.then_some(scene.clock.now.since(scene.snapshot.preemptions_since?).min(WINDOW))
}

/// The time and the number of tasks of each preemption within the last `span`, newest first.
fn recent<'a>(scene: &ConsoleScene<'a>, span: Duration) -> impl Iterator<Item = (Time, i64)> + use<'a> {
    let start = scene.clock.now - span;
    let losses = scene.snapshot.preemptions.iter().rev().filter(|entry| entry.stage.is_a_loss());
    let timed = losses.filter_map(|entry| Some((entry.time?, entry.tasks)));
    timed.take_while(move |(time, _)| *time >= start)
}

pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let look = scene.look;
    let snapshot = scene.snapshot;
    let totals = snapshot.preemption_totals.get();
    let in_window = observed_span(scene).filter(|span| span.as_secs() > 0);
    let in_window =
        in_window.map(|span| (span, recent(scene, span).map(|(_, tasks)| tasks).fold(0, i64::saturating_add)));
    let total = match (totals, snapshot.preemption_totals.status.problem()) {
        // The total is read less often than the list of preemptions, and may lag behind it.
        (Some(totals), _) => {
            let tasks = in_window.map_or(totals.tasks, |(_, tasks)| tasks.max(totals.tasks));
            Some(Span::raw(format!("{}{} in all", totals.accuracy.prefix(), units::count(tasks))))
        }
        (None, Some(_)) => Some(look.span(ThemeRole::Muted, "total unknown")),
        (None, None) => None,
    };
    let rate = in_window.map(|(span, tasks)| {
        look.span(
            if tasks > 0 { ThemeRole::Text } else { ThemeRole::Muted },
            format!("{} in {}", units::count(tasks), units::age(span)),
        )
    });
    let under_way = snapshot.preemptions.iter().filter(|entry| entry.stage.is_under_way()).count();
    let under_way = (under_way > 0).then(|| look.span(ThemeRole::Waiting, format!("{under_way} under way")));
    let bound = totals.map_or("", |totals| totals.accuracy.prefix());
    let memory = totals.and_then(|totals| totals.memory_mb).filter(|mb| *mb > 0);
    [
        rate,
        total,
        bars::sparkline(scene, |axis| history_charts::preempted(scene, axis)),
        under_way,
        memory.map(|mb| look.span(ThemeRole::Muted, format!("{bound}{} taken back", units::memory(mb)))),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Says that the column of whom a preemption serves is inferred, since a narrow column cuts that word off.
pub fn legend(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let mut successors = scene.snapshot.preemptions.iter().rev().filter_map(|entry| entry.successor.as_ref());
    let is_inferred = successors.any(|successor| *successor != Successor::Drain);
    is_inferred.then(|| scene.look.span(ThemeRole::Muted, "FOR is inferred")).into_iter().collect()
}
