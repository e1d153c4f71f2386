//! The load pane: the load class, the two figures that decide it, and charts of their history.

use ratatui::text::{Line, Span};

use crate::console::draw::{ConsoleScene, bars, cells};
use crate::console::look::theme::ThemeRole;
use crate::model::load::{Load, LoadClass, LoadPoint, LoadVerdict, SAMPLES_NEEDED};
use crate::model::table::Status;
use crate::model::units;

/// The width of a figure's name and value, to the left of its chart.
const LABEL_WIDTH: usize = 15;

fn role(class: LoadClass) -> ThemeRole {
    match class {
        LoadClass::Unknown => ThemeRole::Muted,
        LoadClass::Light => ThemeRole::Good,
        LoadClass::Normal => ThemeRole::Chart,
        LoadClass::Busy => ThemeRole::Changing,
        LoadClass::Heavy => ThemeRole::Bad,
    }
}

/// The load class for the header. It is unknown if the reading is stale, since that says nothing about the load now.
pub fn badge(scene: &ConsoleScene) -> Span<'static> {
    let reading = &scene.snapshot.load;
    let load = reading.get().filter(|_| matches!(reading.status.as_of(scene.clock.now), Status::Fresh { .. }));
    let class = load.map_or(LoadClass::Unknown, |load| load.verdict().class());
    let is_estimate = class != LoadClass::Unknown && load.is_some_and(|load| load.estimate.is_some());
    scene.look.badge(role(class), &format!("{class}{}", if is_estimate { " est." } else { "" }))
}

pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let Some(load) = scene.snapshot.load.get() else { return Vec::new() };
    let class = load.verdict().class();
    let estimate = load.estimate.iter().flat_map(|how| {
        [scene.look.span(ThemeRole::Changing, "estimated"), scene.look.span(ThemeRole::Muted, how.to_string())]
    });
    [scene.look.span(role(class), class.to_string())].into_iter().chain(estimate).collect()
}

pub fn chart(scene: &ConsoleScene, width: usize, height: usize) -> Vec<Line<'static>> {
    let Some(load) = scene.snapshot.load.get() else { return Vec::new() };
    let chart_height = (height.saturating_sub(1) / 2).max(1);
    let per_node = load.backlog_per_node().map(|share| format!("{share:.3}/node"));
    // The backlog chart is full where the class becomes HEAVY. The busy chart is full when the scheduler is never idle.
    let heavy = load.nodes.unwrap_or(0).max(1) as f64 * 0.1;
    let mut lines = vec![scene.look.span(ThemeRole::Muted, cells::clip(scene.look, &reason(load), width)).into()];
    lines.extend(figure(
        scene,
        ("backlog", load.backlog.map(units::decimal), per_node),
        |point| point.backlog,
        heavy,
        width,
        chart_height,
    ));
    lines.extend(figure(
        scene,
        ("busy", load.busy.map(units::percent), None),
        |point| point.busy,
        1.0,
        width,
        chart_height,
    ));
    lines
}

fn reason(load: &Load) -> String {
    match load.verdict() {
        LoadVerdict::TooFewSamples => format!("warming up: {} of {SAMPLES_NEEDED} samples", load.samples),
        verdict => verdict.reason().into(),
    }
}

/// One figure's chart, with its name, its value and an optional note on the left. The chart's top is `min_ceiling`, or
/// the largest value if that is higher.
fn figure(
    scene: &ConsoleScene,
    (name, value, note): (&str, Option<String>, Option<String>),
    read: fn(&LoadPoint) -> Option<f64>,
    min_ceiling: f64,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let look = scene.look;
    let width = width.saturating_sub(LABEL_WIDTH);
    let history = &scene.snapshot.load_history;
    let point = |point: &LoadPoint| Some((read(point)?, role(point.class)));
    let values: Vec<_> = history.iter().skip(history.len().saturating_sub(width)).map(point).collect();
    let ceiling = values.iter().flatten().map(|(value, _)| *value).fold(min_ceiling, f64::max);
    let mut lines = bars::chart(look, &values, ceiling, width, height);
    for (level, line) in lines.iter_mut().rev().enumerate() {
        let has_note = height > 1 && note.is_some();
        let label = match (level, has_note) {
            (0, true) => {
                vec![look.span(ThemeRole::Muted, cells::left(look, note.as_deref().unwrap_or_default(), LABEL_WIDTH))]
            }
            (0, false) | (1, true) => {
                let value = cells::left(look, value.as_deref().unwrap_or("?"), LABEL_WIDTH - 8);
                vec![Span::raw(format!("{name:8}")), look.span(ThemeRole::Title, value)]
            }
            _ => vec![Span::raw(" ".repeat(LABEL_WIDTH))],
        };
        line.spans.splice(..0, label);
    }
    lines
}
