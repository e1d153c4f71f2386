//! Draws gauges, queues' quota bars and charts.

use ratatui::text::{Line, Span};

use crate::console::look::LookAndFeel;
use crate::console::look::theme::ThemeRole;
use crate::listing::value::QueueGauge;
use crate::model::units;

/// A gauge changes colour when it is at least this full.
const HIGH_SHARE: f64 = 0.9;

/// How many of `width` cells a bar fills for `share`. Any share above zero is visible, and only 100% fills the bar.
fn filled_cells(share: f64, width: usize) -> usize {
    let rounded = (share * width as f64).round() as usize;
    if share >= 1.0 { width } else { rounded.max(usize::from(share > 0.0)).min(width.saturating_sub(1)) }
}

/// A bar of `width` cells that is filled to `share`.
pub(super) fn gauge(look: &LookAndFeel, share: f64, width: usize) -> Vec<Span<'static>> {
    let filled = filled_cells(share, width);
    vec![
        look.span(
            if share >= HIGH_SHARE { ThemeRole::GaugeHigh } else { ThemeRole::Gauge },
            look.glyphs.filled.repeat(filled),
        ),
        look.span(ThemeRole::GaugeEmpty, look.glyphs.empty.repeat(width - filled)),
    ]
}

/// A space and then a bar, whose length shows `count` as a share of `largest`.
pub(super) fn amount(look: &LookAndFeel, count: i64, largest: i64, width: usize) -> Span<'static> {
    let filled = filled_cells(units::ratio(count, largest).unwrap_or(0.0), width.saturating_sub(1));
    look.span(
        ThemeRole::Chart,
        format!("{:width$}", format!("{}{}", &" "[..width.min(1)], look.glyphs.filled.repeat(filled))),
    )
}

/// A queue's usage on the scale of its whole partition, with marks at its guarantee and at its maximum.
pub(super) fn quota(look: &LookAndFeel, quota: &QueueGauge, width: usize) -> Vec<Span<'static>> {
    let glyphs = look.glyphs;
    let scale = width.saturating_sub(2);
    let at = |mb: i64| filled_cells(units::ratio(mb, quota.whole).unwrap_or(0.0), scale);
    let guarantee = quota.guaranteed.map(at);
    let maximum = quota.max.map(at);
    let is_borrowing = quota.guaranteed.is_some_and(|guaranteed| quota.used > guaranteed);
    // Even the smallest borrowed amount takes one cell, so that it is visible.
    let used = at(quota.used).max(guarantee.filter(|_| is_borrowing).map_or(0, |cell| cell + 1));
    let mut spans = Vec::new();
    for cell in 0..=scale {
        spans.extend((guarantee == Some(cell)).then(|| Span::raw(glyphs.guarantee)));
        spans.extend((maximum == Some(cell)).then(|| look.span(ThemeRole::Muted, glyphs.maximum)));
        spans.push(match (cell < used, guarantee.is_some_and(|guarantee| cell >= guarantee)) {
            _ if cell == scale => Span::raw(" "),
            (true, true) => look.span(ThemeRole::Borrowed, glyphs.borrowed),
            (true, false) => look.span(ThemeRole::Gauge, glyphs.filled),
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
