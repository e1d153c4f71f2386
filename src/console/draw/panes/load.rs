//! The load pane: the load class, the two figures that decide it, and charts of their history.

use ratatui::text::{Line, Span};

use crate::console::draw::time_axis::TimeAxis;
use crate::console::draw::{ConsoleScene, bars, cells};
use crate::console::look::theme::ThemeRole;
use crate::model::history::Metric;
use crate::model::load::{Load, LoadClass, LoadVerdict, SAMPLES_NEEDED};
use crate::model::table::Status;
use crate::model::units;

/// The width of a figure's name and value, to the left of its chart.
const LABEL_WIDTH: usize = 14;
const VALUE_WIDTH: usize = 6;

fn role(class: LoadClass) -> ThemeRole {
    match class {
        LoadClass::Unknown => ThemeRole::Muted,
        LoadClass::Light => ThemeRole::Good,
        LoadClass::Normal => ThemeRole::Chart,
        LoadClass::Busy => ThemeRole::Held,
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
        [scene.look.span(ThemeRole::Muted, "estimated"), scene.look.span(ThemeRole::Muted, how.to_string())]
    });
    [scene.look.span(role(class), class.to_string())].into_iter().chain(estimate).collect()
}

/// The lines of the load pane. With one line, the two figures share it. With more, the reason for the class comes first.
pub fn lines(scene: &ConsoleScene, width: usize, height: usize) -> Vec<Line<'static>> {
    let Some(load) = scene.snapshot.load.get() else { return Vec::new() };
    // The backlog chart is full where the class becomes HEAVY. The busy chart is full when the scheduler is never idle.
    let heavy = load.nodes.unwrap_or(0).max(1) as f64 * 0.1;
    let busy = LoadFigure { name: "busy", value: load.busy.map(units::percent), metric: Metric::Busy, least_top: 1.0 };
    let backlog = LoadFigure {
        name: "backlog",
        value: load.backlog.map(units::decimal),
        metric: Metric::Backlog,
        least_top: heavy,
    };
    if height == 1 {
        let halves = [
            busy.lines(scene, (width / 2).saturating_sub(2), 1),
            vec![Line::raw("  ")],
            backlog.lines(scene, width - width / 2, 1),
        ];
        return vec![halves.into_iter().flatten().flat_map(|line| line.spans).collect()];
    }
    let reason =
        (height > 2).then(|| scene.look.span(ThemeRole::Muted, cells::clip(scene.look, &reason(load), width)).into());
    let chart_height = (height.saturating_sub(1) / 2).max(1);
    reason
        .into_iter()
        .chain([busy, backlog].iter().flat_map(|figure| figure.lines(scene, width, chart_height)))
        .collect()
}

fn reason(load: &Load) -> String {
    match load.verdict() {
        LoadVerdict::TooFewSamples => format!("warming up: {} of {SAMPLES_NEEDED} samples", load.samples),
        verdict => verdict.reason().into(),
    }
}

/// One of the two figures that decide the load class.
struct LoadFigure {
    name: &'static str,
    value: Option<String>,
    metric: Metric,
    /// The value at the top of the chart, unless the history has a higher one.
    least_top: f64,
}

impl LoadFigure {
    /// The figure's chart, with its name and its value on the left of the last line.
    fn lines(&self, scene: &ConsoleScene, width: usize, height: usize) -> Vec<Line<'static>> {
        let look = scene.look;
        let charts = &scene.console.charts;
        let name_width =
            if height == 1 && width < 2 * LABEL_WIDTH { self.name.len() + 1 } else { LABEL_WIDTH - VALUE_WIDTH };
        let columns = width.saturating_sub(name_width + VALUE_WIDTH);
        let axis = TimeAxis::new(scene.clock.now, charts.window(scene.clock.now), columns);
        let values: Vec<_> = charts
            .values(&self.metric, axis.periods())
            .into_iter()
            .map(|value| Some((value?, ThemeRole::Chart)))
            .collect();
        let top = values.iter().flatten().map(|(value, _)| *value).fold(self.least_top, f64::max);
        let mut lines = bars::chart(look, &values, top, columns, height);
        for (level, line) in lines.iter_mut().rev().enumerate() {
            let (name, value) = if level == 0 { (self.name, self.value.as_deref().unwrap_or("?")) } else { ("", "") };
            let label = [
                look.span(ThemeRole::Muted, format!("{name:name_width$}")),
                Span::raw(cells::left(look, value, VALUE_WIDTH)),
            ];
            line.spans.splice(..0, label);
        }
        lines
    }
}
