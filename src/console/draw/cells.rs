//! Formats one value to fit a given number of terminal cells.

use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{ConsoleScene, bars};
use crate::console::look::LookAndFeel;
use crate::console::look::theme::ThemeRole;
use crate::listing::column::{Column, ColumnKind};
use crate::listing::value::{Tone, Value};
use crate::model::text::Text;
use crate::model::units;

/// Room for `100%` or `999%`, and a space before it.
const SHARE_WIDTH: usize = 5;

/// Whether a table's rows are complete and in their default order. Only then can the queue tree be drawn as a tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowOrder {
    Default,
    SortedOrFiltered,
}

/// The spans of `value`, which take exactly `width` cells.
pub(super) fn cell(
    scene: &ConsoleScene,
    column: &Column,
    value: &Value,
    width: usize,
    order: RowOrder,
) -> Vec<Span<'static>> {
    let look = scene.look;
    let shown = value.show(&scene.clock);
    let with_bar = |bar: &dyn Fn(usize) -> Vec<Span<'static>>| {
        let mut spans = bar(width.saturating_sub(SHARE_WIDTH));
        spans.push(Span::raw(right(look, &shown, width.min(SHARE_WIDTH))));
        spans
    };
    match value {
        Value::Gauge { used, size } => {
            with_bar(&|width| bars::gauge(look, units::ratio(*used, *size).unwrap_or(0.0), width))
        }
        Value::Quota(quota) => with_bar(&|width| bars::quota(look, quota, width)),
        Value::Bar { count, largest } => {
            let figure = units::count(*largest).len().min(width);
            vec![Span::raw(right(look, &shown, figure)), bars::amount(look, *count, *largest, width - figure)]
        }
        Value::State(state) => {
            let (role, sign) = look.tone(state.tone);
            let word = left(look, &shown, width.saturating_sub(2));
            vec![
                look.span(role, left(look, sign, width.min(2))),
                if state.tone == Tone::Good { Span::raw(word) } else { look.span(role, word) },
            ]
        }
        Value::Branch(path, levels) if order == RowOrder::Default => {
            let [fork, end, line] = look.glyphs.tree;
            let piece = |(at, continues): (usize, &bool)| match (at + 1 == levels.len(), continues) {
                (true, true) => fork,
                (true, false) => end,
                (false, true) => line,
                (false, false) => "  ",
            };
            let branch: String = levels.iter().enumerate().map(piece).collect();
            let indent = branch.width().min(width / 2);
            let name = Text::from(path.name()).to_string();
            vec![
                look.span(ThemeRole::Border, left(look, &branch, indent)),
                Span::raw(left(look, &name, width - indent)),
            ]
        }
        _ => {
            let text = match column.kind {
                ColumnKind::Id => left(look, &keep_end(look, &shown, width), width),
                ColumnKind::Text | ColumnKind::State | ColumnKind::Time => left(look, &shown, width),
                _ => right(look, &shown, width),
            };
            let is_faint = matches!(value, Value::Unknown | Value::Earlier | Value::Count(0) | Value::Memory(0));
            vec![if is_faint { look.span(ThemeRole::Muted, text) } else { Span::raw(text) }]
        }
    }
}

/// As many of `graphemes` as fit in `width` cells.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, width: usize) -> Vec<&'a str> {
    let mut used = 0;
    graphemes
        .take_while(|grapheme| {
            used += grapheme.width();
            used <= width
        })
        .collect()
}

/// Shortens an id from the left, because ids differ at their ends.
fn keep_end(look: &LookAndFeel, text: &str, width: usize) -> String {
    // A `host:port` differs at its start, so it is left for the caller to clip from the right.
    if text.width() <= width || width == 0 || text.contains(':') {
        return text.to_owned();
    }
    [look.glyphs.ellipsis].into_iter().chain(fitting(text.graphemes(true).rev(), width - 1).into_iter().rev()).collect()
}

/// Shortens `text` to at most `width` cells, with an ellipsis if anything is cut off.
pub(super) fn clip(look: &LookAndFeel, text: &str, width: usize) -> String {
    match width {
        _ if text.width() <= width => text.to_owned(),
        0 => String::new(),
        _ => fitting(text.graphemes(true), width - 1).concat() + look.glyphs.ellipsis,
    }
}

/// Aligns `text` to the left in exactly `width` cells.
pub(super) fn left(look: &LookAndFeel, text: &str, width: usize) -> String {
    let text = clip(look, text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// Aligns `text` to the right in exactly `width` cells.
pub(super) fn right(look: &LookAndFeel, text: &str, width: usize) -> String {
    let text = clip(look, text, width);
    format!("{}{text}", " ".repeat(width.saturating_sub(text.width())))
}

/// The spans of as many of the first `groups` as fit in `width` cells. A group is never split.
pub(super) fn whole_groups(groups: impl IntoIterator<Item = Vec<Span<'static>>>, width: usize) -> Vec<Span<'static>> {
    let mut used = 0;
    let fits = |group: &Vec<Span>| {
        used += spans_width(group);
        used <= width
    };
    groups.into_iter().take_while(fits).flatten().collect()
}

pub(super) fn spans_width(spans: &[Span]) -> usize {
    spans.iter().map(Span::width).sum()
}
