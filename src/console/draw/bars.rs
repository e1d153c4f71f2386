//! Draws gauges, queues' quota bars and charts.

use ratatui::text::{Line, Span};

use super::ConsoleScene;
use super::time_axis::TimeAxis;
use crate::console::look::LookAndFeel;
use crate::console::look::theme::ThemeRole;
use crate::diagnose::limit_and_holders::LimitUse;
use crate::listing::allocation::ClusterAllocation;
use crate::listing::value::QueueGauge;
use crate::model::units;

/// How many of `width` cells a bar fills for `share`. Any share above zero is visible, and only 100% fills the bar.
fn filled_cells(share: f64, width: usize) -> usize {
    let rounded = (share * width as f64).round() as usize;
    if share >= 1.0 { width } else { rounded.max(usize::from(share > 0.0)).min(width.saturating_sub(1)) }
}

/// A bar of `width` cells that is filled to `share`.
pub(super) fn gauge(look: &LookAndFeel, share: f64, width: usize) -> Vec<Span<'static>> {
    let filled = filled_cells(share, width);
    vec![
        look.span(ThemeRole::Gauge, look.glyphs.filled.repeat(filled)),
        look.span(ThemeRole::GaugeEmpty, look.glyphs.empty.repeat(width - filled)),
    ]
}

/// A bar of `width` cells for the whole cluster: what is held, then what is reserved, then what is free.
pub(super) fn allocation(look: &LookAndFeel, whole: ClusterAllocation, width: usize) -> Vec<Span<'static>> {
    let cells = |amount| filled_cells(units::ratio(amount, whole.size).unwrap_or(0.0), width);
    let held = cells(whole.allocated);
    let taken = cells(whole.allocated.saturating_add(whole.reserved)).max(held);
    vec![
        look.span(ThemeRole::Gauge, look.glyphs.filled.repeat(held)),
        look.span(ThemeRole::Waiting, look.glyphs.claimed.repeat(taken - held)),
        look.span(ThemeRole::GaugeEmpty, look.glyphs.empty.repeat(width - taken)),
    ]
}

/// A bar of about `width` cells with what is held, then what is asked for, and a mark at the limit.
pub(super) fn limit(look: &LookAndFeel, limit: LimitUse, width: usize) -> Vec<Span<'static>> {
    let wanted = limit.held.saturating_add(limit.asked);
    let cells = |amount| filled_cells(units::ratio(amount, wanted.max(limit.allowed)).unwrap_or(0.0), width);
    let held = cells(limit.held);
    // Even the smallest request takes one cell, and one that exceeds the limit reaches past its mark.
    let mark = cells(limit.allowed);
    let end = cells(wanted).max(held + 1).max(if wanted > limit.allowed { mark + 1 } else { 0 });
    let cell = |at: usize| match at {
        _ if at < held => look.span(ThemeRole::Gauge, look.glyphs.filled),
        _ if at < end => look.span(ThemeRole::GaugeHigh, look.glyphs.claimed),
        _ => look.span(ThemeRole::GaugeEmpty, look.glyphs.empty),
    };
    let mut spans: Vec<_> = (0..end.max(mark)).map(cell).collect();
    spans.insert(mark, look.span(ThemeRole::Title, look.glyphs.limit));
    spans
}

/// A space and then a bar, whose length shows `count` as a share of `largest`.
pub(super) fn amount(look: &LookAndFeel, count: i64, largest: i64, width: usize) -> Span<'static> {
    let filled = filled_cells(units::ratio(count, largest).unwrap_or(0.0), width.saturating_sub(1));
    look.span(
        ThemeRole::Chart,
        format!("{:width$}", format!("{}{}", &" "[..width.min(1)], look.glyphs.filled.repeat(filled))),
    )
}

/// What a queue holds on the scale of its whole partition, with marks at its guarantee and at its maximum. `colour` is
/// the queue's own, if it has one.
pub(super) fn quota(
    look: &LookAndFeel,
    quota: &QueueGauge,
    colour: Option<ThemeRole>,
    width: usize,
) -> Vec<Span<'static>> {
    let glyphs = look.glyphs;
    let scale = width.saturating_sub(2);
    let at = |mb: i64| filled_cells(units::ratio(mb, quota.whole).unwrap_or(0.0), scale);
    let guarantee = quota.guaranteed.map(at);
    let maximum = quota.max.filter(|max| *max < quota.whole).map(at);
    let is_borrowing = quota.guaranteed.is_some_and(|guaranteed| quota.held > guaranteed);
    // Even the smallest borrowed amount takes one cell, so that it is visible.
    let used = at(quota.held).max(guarantee.filter(|_| is_borrowing).map_or(0, |cell| cell + 1));
    let mut spans = Vec::new();
    for cell in 0..=scale {
        spans.extend((guarantee == Some(cell)).then(|| Span::raw(glyphs.guarantee)));
        spans.extend((maximum == Some(cell)).then(|| look.span(ThemeRole::Muted, glyphs.maximum)));
        spans.push(match (cell < used, guarantee.is_some_and(|guarantee| cell >= guarantee)) {
            _ if cell == scale => Span::raw(" "),
            (true, true) => look.span(colour.unwrap_or(ThemeRole::Borrowed), glyphs.borrowed),
            (true, false) => look.span(colour.unwrap_or(ThemeRole::Gauge), glyphs.filled),
            _ if maximum.is_some_and(|maximum| cell >= maximum) => Span::raw(" "),
            _ => look.span(ThemeRole::GaugeEmpty, glyphs.empty),
        });
    }
    spans.resize(width, Span::raw(" "));
    spans
}

/// A column chart that is `height` lines tall, with the last of `values` on the right. A missing value is left blank,
/// while zero is drawn as a baseline.
pub(super) fn chart(
    look: &LookAndFeel,
    values: &[Option<(f64, ThemeRole)>],
    ceiling: f64,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let values = &values[values.len().saturating_sub(width)..];
    let line = |level: usize| {
        let column = |value: &Option<(f64, ThemeRole)>| {
            let Some((value, role)) = value else { return Span::raw(" ") };
            let eighths = ((value / ceiling).min(1.0) * (height * 8) as f64).ceil() as usize;
            match eighths.saturating_sub(level * 8).min(8) {
                0 if level == 0 => look.span(ThemeRole::GaugeEmpty, look.glyphs.levels[0]),
                0 => Span::raw(" "),
                eighths => look.span(*role, look.glyphs.levels[eighths - 1]),
            }
        };
        Line::from_iter([Span::raw(" ".repeat(width - values.len()))].into_iter().chain(values.iter().map(column)))
    };
    (0..height).rev().map(line).collect()
}

/// A chart of one line for a pane's title, over the window that all charts share. `None` if it would be flat at zero.
pub(super) fn sparkline(scene: &ConsoleScene, read: impl Fn(TimeAxis) -> Vec<Option<f64>>) -> Option<Span<'static>> {
    const COLUMNS: usize = 12;
    let values = read(TimeAxis::new(scene.clock.now, scene.console.charts.window(scene.clock.now), COLUMNS));
    let peak = values.iter().flatten().copied().reduce(f64::max).filter(|peak| *peak > 0.0)?;
    let levels = scene.look.glyphs.levels;
    let level = |value: &f64| levels[((value / peak * 4.0).ceil() as usize).min(levels.len() - 1)];
    Some(scene.look.span(
        ThemeRole::Chart,
        values.iter().map(|value| value.as_ref().map_or(" ", level)).collect::<String>().trim_start(),
    ))
}
