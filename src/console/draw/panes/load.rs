//! Load: the class, the two figures that decide it, and their history.

use ratatui::text::{Line, Span};

use crate::console::draw::{Scene, bars, cells};
use crate::console::look::theme::Role;
use crate::model::load::{Load, LoadClass, LoadPoint, SAMPLES_NEEDED, Verdict};
use crate::model::table::Status;
use crate::model::units;

/// For a figure's name and value, left of its chart.
const LABEL_WIDTH: usize = 15;

fn role(class: LoadClass) -> Role {
    match class {
        LoadClass::Unknown => Role::Muted,
        LoadClass::Light => Role::Good,
        LoadClass::Normal => Role::Chart,
        LoadClass::Busy => Role::Changing,
        LoadClass::Heavy => Role::Bad,
    }
}

/// An old reading says nothing of the load now.
pub fn badge(scene: &Scene) -> Span<'static> {
    let reading = &scene.snapshot.load;
    let load = reading.get().filter(|_| matches!(reading.status.as_of(scene.clock.now), Status::Fresh { .. }));
    let class = load.map_or(LoadClass::Unknown, |load| load.verdict().class());
    let is_estimate = class != LoadClass::Unknown && load.is_some_and(|load| load.estimate.is_some());
    scene.look.badge(role(class), &format!("{class}{}", if is_estimate { " est." } else { "" }))
}

pub fn summary(scene: &Scene) -> Vec<Span<'static>> {
    let Some(load) = scene.snapshot.load.get() else { return Vec::new() };
    let class = load.verdict().class();
    let estimate = load
        .estimate
        .iter()
        .flat_map(|how| [scene.look.span(Role::Changing, "estimated"), scene.look.span(Role::Muted, how.to_string())]);
    [scene.look.span(role(class), class.to_string())].into_iter().chain(estimate).collect()
}

pub fn chart(scene: &Scene, width: usize, height: usize) -> Vec<Line<'static>> {
    let Some(load) = scene.snapshot.load.get() else { return Vec::new() };
    let each = (height.saturating_sub(1) / 2).max(1);
    let per_node = load.backlog_per_node().map(|share| format!("{share:.3}/node"));
    // The chart is full where the class turns HEAVY, and where the scheduler never rests.
    let heavy = load.nodes.unwrap_or(0).max(1) as f64 * 0.1;
    let mut lines = vec![scene.look.span(Role::Muted, cells::clip(scene.look, &reason(load), width)).into()];
    lines.extend(figure(
        scene,
        ("backlog", load.backlog.map(units::decimal), per_node),
        |point| point.backlog,
        heavy,
        width,
        each,
    ));
    lines.extend(figure(scene, ("busy", load.busy.map(units::percent), None), |point| point.busy, 1.0, width, each));
    lines
}

fn reason(load: &Load) -> String {
    match load.verdict() {
        Verdict::TooFewSamples => format!("warming up: {} of {SAMPLES_NEEDED} samples", load.samples),
        verdict => verdict.reason().into(),
    }
}

fn figure(
    scene: &Scene,
    (name, value, aside): (&str, Option<String>, Option<String>),
    read: fn(&LoadPoint) -> Option<f64>,
    least_ceiling: f64,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let look = scene.look;
    let width = width.saturating_sub(LABEL_WIDTH);
    let history = &scene.snapshot.load_history;
    let point = |point: &LoadPoint| Some((read(point)?, role(point.class)));
    let values: Vec<_> = history.iter().skip(history.len().saturating_sub(width)).map(point).collect();
    let ceiling = values.iter().flatten().map(|(value, _)| *value).fold(least_ceiling, f64::max);
    let mut lines = bars::chart(look, &values, ceiling, width, height);
    for (above_floor, line) in lines.iter_mut().rev().enumerate() {
        let has_aside = height > 1 && aside.is_some();
        let label = match (above_floor, has_aside) {
            (0, true) => {
                vec![look.span(Role::Muted, cells::left(look, aside.as_deref().unwrap_or_default(), LABEL_WIDTH))]
            }
            (0, false) | (1, true) => {
                let value = cells::left(look, value.as_deref().unwrap_or("?"), LABEL_WIDTH - 8);
                vec![Span::raw(format!("{name:8}")), look.span(Role::Title, value)]
            }
            _ => vec![Span::raw(" ".repeat(LABEL_WIDTH))],
        };
        line.spans.splice(..0, label);
    }
    lines
}
