//! One value in a given number of cells.

use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Scene, bars};
use crate::console::look::Look;
use crate::console::look::theme::Role;
use crate::listing::column::{Column, Kind};
use crate::listing::value::{Tone, Value};
use crate::model::text::Text;
use crate::model::units;

/// Room for `100%` or `999%`, and a space before it.
const SHARE_WIDTH: usize = 5;

/// Whether rows are in their own order, so that a tree can be drawn as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Own,
    Disturbed,
}

/// The spans of `value`, which take exactly `width` cells.
pub(super) fn cell(scene: &Scene, column: &Column, value: &Value, width: usize, order: Order) -> Vec<Span<'static>> {
    let look = scene.look;
    let words = value.show(&scene.clock);
    let with_bar = |bar: &dyn Fn(usize) -> Vec<Span<'static>>| {
        let mut spans = bar(width.saturating_sub(SHARE_WIDTH));
        spans.push(Span::raw(right(look, &words, width.min(SHARE_WIDTH))));
        spans
    };
    match value {
        Value::Gauge { used, size } => {
            with_bar(&|width| bars::gauge(look, units::ratio(*used, *size).unwrap_or(0.0), width))
        }
        Value::Quota(quota) => with_bar(&|width| bars::quota(look, quota, width)),
        Value::Bar { count, largest } => {
            let figure = units::count(*largest).len().min(width);
            vec![Span::raw(right(look, &words, figure)), bars::amount(look, *count, *largest, width - figure)]
        }
        Value::State(state) => {
            let (role, sign) = look.tone(state.tone);
            let word = left(look, &words, width.saturating_sub(2));
            vec![
                look.span(role, left(look, sign, width.min(2))),
                if state.tone == Tone::Good { Span::raw(word) } else { look.span(role, word) },
            ]
        }
        Value::Branch(path, levels) if order == Order::Own => {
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
            vec![look.span(Role::Border, left(look, &branch, indent)), Span::raw(left(look, &name, width - indent))]
        }
        _ => {
            let text = match column.kind {
                Kind::Id => left(look, &keep_end(look, &words, width), width),
                Kind::Text | Kind::State | Kind::Time => left(look, &words, width),
                _ => right(look, &words, width),
            };
            let is_faint = matches!(value, Value::Unknown | Value::Earlier | Value::Count(0) | Value::Memory(0));
            vec![if is_faint { look.span(Role::Muted, text) } else { Span::raw(text) }]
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

fn keep_end(look: &Look, text: &str, width: usize) -> String {
    // `host:port` is the exception.
    if text.width() <= width || width == 0 || text.contains(':') {
        return text.to_owned();
    }
    [look.glyphs.ellipsis].into_iter().chain(fitting(text.graphemes(true).rev(), width - 1).into_iter().rev()).collect()
}

pub(super) fn clip(look: &Look, text: &str, width: usize) -> String {
    match width {
        _ if text.width() <= width => text.to_owned(),
        0 => String::new(),
        _ => fitting(text.graphemes(true), width - 1).concat() + look.glyphs.ellipsis,
    }
}

pub(super) fn left(look: &Look, text: &str, width: usize) -> String {
    let text = clip(look, text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

pub(super) fn right(look: &Look, text: &str, width: usize) -> String {
    let text = clip(look, text, width);
    format!("{}{text}", " ".repeat(width.saturating_sub(text.width())))
}

/// As many whole `groups` as fit in `width` cells.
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
