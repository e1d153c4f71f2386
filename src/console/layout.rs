//! Computes where each part goes on the screen. Drawing, paging and the mouse all use these functions, so they agree.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::draw::banner;
use super::state::{Console, Screen};
use crate::listing::topics::TopicKind;

/// The four horizontal bands of the screen, from top to bottom.
pub struct Regions {
    pub header: Rect,
    pub banner: Rect,
    pub body: Rect,
    pub footer: Rect,
}

pub fn regions(console: &Console) -> Regions {
    let banner = banner::lines(console).len() as u16;
    let heights = [Constraint::Length(2), Constraint::Length(banner), Constraint::Fill(1), Constraint::Length(1)];
    let [header, banner, body, footer] = Layout::vertical(heights).areas(console.area);
    Regions { header, banner, body, footer }
}

/// The areas of the overview's panes, in the order of `PANES`. A table with few rows gives up the lines that it does
/// not need.
pub fn panes(console: &Console, body: Rect) -> [Rect; 5] {
    let [left, right] = Layout::horizontal([Constraint::Percentage(56), Constraint::Fill(1)]).areas(body);
    let wanted = |pane: usize, min: u16, max: u16| {
        let rows =
            u16::try_from(console.panes[pane].listing.as_ref().map_or(0, |listing| listing.total)).unwrap_or(u16::MAX);
        rows.saturating_add(3).max(min).min(max)
    };
    let nodes_wanted = wanted(0, body.height / 2, body.height);
    let queues = wanted(2, body.height / 3, (body.height / 2).max(body.height - nodes_wanted));
    let nodes = nodes_wanted.min(body.height - queues);
    let [nodes, queues] = Layout::vertical([Constraint::Length(nodes), Constraint::Fill(1)]).areas(left);
    let load = (body.height * 3 / 10).clamp(5, 13);
    let pending = wanted(1, body.height * 3 / 10, body.height * 2 / 5);
    let [pending, preemptions, load] =
        Layout::vertical([Constraint::Length(pending), Constraint::Fill(1), Constraint::Length(load)]).areas(right);
    [nodes, pending, queues, preemptions, load]
}

/// The area within the border of `frame`.
pub fn inside(frame: Rect) -> Rect {
    frame.inner(Margin::new(1, 1))
}

/// Splits the inside of a pane into its chart and the table below. The chart has no height if the topic has none.
pub fn chart_and_table(kind: TopicKind, inner: Rect, is_full_screen: bool) -> [Rect; 2] {
    let chart = match kind {
        TopicKind::Load if is_full_screen => (inner.height / 2).min(14),
        TopicKind::Load => inner.height,
        TopicKind::Preemptions if is_full_screen => (inner.height / 4).min(7),
        TopicKind::Preemptions => {
            [(16, 4), (8, 2), (4, 1)].iter().find(|(min, _)| inner.height >= *min).map_or(0, |(_, rows)| *rows)
        }
        _ => 0,
    };
    Layout::vertical([Constraint::Length(chart), Constraint::Fill(1)]).areas(inner)
}

/// The area in which the focused screen draws its rows, map cells or lines of text.
pub fn content(console: &Console) -> Rect {
    let body = regions(console).body;
    let rows = |kind, frame, is_full_screen| below_heading(chart_and_table(kind, inside(frame), is_full_screen)[1]);
    match console.stack.last() {
        None => rows(console.panes[console.focus].kind(), panes(console, body)[console.focus], false),
        Some(Screen::Table(view)) => rows(view.kind(), body, true),
        Some(Screen::Map(_)) => padded(below_heading(inside(body))),
        Some(Screen::Page(_) | Screen::Log(_)) => padded(inside(body)),
    }
}

/// `area` without its first line.
pub fn below_heading(area: Rect) -> Rect {
    Rect { y: area.y + area.height.min(1), height: area.height.saturating_sub(1), ..area }
}

/// `area` with a margin of one cell on the left and on the right.
pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The frame of a dialog with `lines` lines of text. It has two more lines inside for the keys that answer it.
pub fn dialog(area: Rect, lines: usize) -> Rect {
    let height = u16::try_from(lines).unwrap_or(u16::MAX).saturating_add(4).min(area.height.saturating_sub(2));
    area.centered(Constraint::Length(dialog_width(area)), Constraint::Length(height))
}

pub fn dialog_width(area: Rect) -> u16 {
    area.width.saturating_sub(2).min(100)
}
