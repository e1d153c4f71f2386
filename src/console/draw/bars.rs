//! Gauges, quotas and charts.

use ratatui::text::{Line, Span};

use crate::console::look::Look;
use crate::console::look::theme::Role;
use crate::listing::value::Quota;
use crate::model::units;

/// From this share on, a gauge changes colour.
const HIGH: f64 = 0.9;

/// Anything above nothing shows, and only all of it fills the width.
fn cells(share: f64, width: usize) -> usize {
    let rounded = (share * width as f64).round() as usize;
    if share >= 1.0 { width } else { rounded.max(usize::from(share > 0.0)).min(width.saturating_sub(1)) }
}

pub(super) fn gauge(look: &Look, share: f64, width: usize) -> Vec<Span<'static>> {
    let filled = cells(share, width);
    vec![
        look.span(if share >= HIGH { Role::GaugeHigh } else { Role::Gauge }, look.glyphs.filled.repeat(filled)),
        look.span(Role::GaugeEmpty, look.glyphs.empty.repeat(width - filled)),
    ]
}

/// A space, then a bar as long as `count` is of `largest`.
pub(super) fn amount(look: &Look, count: i64, largest: i64, width: usize) -> Span<'static> {
    let filled = cells(units::ratio(count, largest).unwrap_or(0.0), width.saturating_sub(1));
    look.span(
        Role::Chart,
        format!("{:width$}", format!("{}{}", &" "[..width.min(1)], look.glyphs.filled.repeat(filled))),
    )
}

/// Use on the scale of the whole partition, with a mark at the guarantee and another at the maximum.
pub(super) fn quota(look: &Look, quota: &Quota, width: usize) -> Vec<Span<'static>> {
    let glyphs = look.glyphs;
    let scale = width.saturating_sub(2);
    let at = |mb: i64| cells(units::ratio(mb, quota.whole).unwrap_or(0.0), scale);
    let guarantee = quota.guaranteed.map(at);
    let maximum = quota.max.map(at);
    let is_borrowing = quota.guaranteed.is_some_and(|guaranteed| quota.used > guaranteed);
    // However little is borrowed, it shows.
    let used = at(quota.used).max(guarantee.filter(|_| is_borrowing).map_or(0, |cell| cell + 1));
    let mut spans = Vec::new();
    for cell in 0..=scale {
        spans.extend((guarantee == Some(cell)).then(|| Span::raw(glyphs.guarantee)));
        spans.extend((maximum == Some(cell)).then(|| look.span(Role::Muted, glyphs.maximum)));
        spans.push(match (cell < used, guarantee.is_some_and(|guarantee| cell >= guarantee)) {
            _ if cell == scale => Span::raw(" "),
            (true, true) => look.span(Role::Borrowed, glyphs.borrowed),
            (true, false) => look.span(Role::Gauge, glyphs.filled),
            _ if maximum.is_some_and(|maximum| cell >= maximum) => Span::raw(" "),
            _ => look.span(Role::GaugeEmpty, glyphs.empty),
        });
    }
    spans.resize(width, Span::raw(" "));
    spans
}

/// Columns `height` lines tall, with the last of `values` at the right. A gap is left blank, which zero is not.
pub(super) fn chart(
    look: &Look,
    values: &[Option<(f64, Role)>],
    ceiling: f64,
    width: usize,
    height: usize,
) -> Vec<Line<'static>> {
    let values = &values[values.len().saturating_sub(width)..];
    let line = |above_floor: usize| {
        let column = |value: &Option<(f64, Role)>| {
            let Some((value, role)) = value else { return Span::raw(" ") };
            let eighths = ((value / ceiling).min(1.0) * (height * 8) as f64).ceil() as usize;
            match eighths.saturating_sub(above_floor * 8).min(8) {
                0 if above_floor == 0 => look.span(Role::GaugeEmpty, look.glyphs.levels[0]),
                0 => Span::raw(" "),
                eighths => look.span(*role, look.glyphs.levels[eighths - 1]),
            }
        };
        Line::from_iter([Span::raw(" ".repeat(width - values.len()))].into_iter().chain(values.iter().map(column)))
    };
    (0..height).rev().map(line).collect()
}
