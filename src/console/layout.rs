//! Where things go on screen. Drawing, paging and the mouse all ask here.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::draw::banner;
use super::state::{Console, Screen};
use crate::listing::topics::TopicKind;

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

/// In the order of `PANES`. A short table gives the rows that it does not need to the one above.
pub fn panes(console: &Console, body: Rect) -> [Rect; 5] {
    let [left, right] = Layout::horizontal([Constraint::Percentage(56), Constraint::Fill(1)]).areas(body);
    let wanted = |pane: usize, least: u16, most: u16| {
        let rows =
            u16::try_from(console.panes[pane].listing.as_ref().map_or(0, |listing| listing.total)).unwrap_or(u16::MAX);
        rows.saturating_add(3).max(least).min(most)
    };
    let nodes_need = wanted(0, body.height / 2, body.height);
    let queues = wanted(2, body.height / 3, (body.height / 2).max(body.height - nodes_need));
    let nodes = nodes_need.min(body.height - queues);
    let [nodes, queues] = Layout::vertical([Constraint::Length(nodes), Constraint::Fill(1)]).areas(left);
    let load = (body.height * 3 / 10).clamp(5, 13);
    let pending = wanted(1, body.height * 3 / 10, body.height * 2 / 5);
    let [pending, preemptions, load] =
        Layout::vertical([Constraint::Length(pending), Constraint::Fill(1), Constraint::Length(load)]).areas(right);
    [nodes, pending, queues, preemptions, load]
}

pub fn inside(frame: Rect) -> Rect {
    frame.inner(Margin::new(1, 1))
}

/// A pane's chart, and the table below it.
pub fn chart_and_table(kind: TopicKind, inner: Rect, is_full: bool) -> [Rect; 2] {
    let chart = match kind {
        TopicKind::Load if is_full => (inner.height / 2).min(14),
        TopicKind::Load => inner.height,
        TopicKind::Preemptions if is_full => (inner.height / 4).min(7),
        TopicKind::Preemptions => {
            [(16, 4), (8, 2), (4, 1)].iter().find(|(least, _)| inner.height >= *least).map_or(0, |(_, rows)| *rows)
        }
        _ => 0,
    };
    Layout::vertical([Constraint::Length(chart), Constraint::Fill(1)]).areas(inner)
}

/// Where the rows, the cells or the lines under the cursor are drawn.
pub fn content(console: &Console) -> Rect {
    let body = regions(console).body;
    let rows = |kind, frame, is_full| below_heading(chart_and_table(kind, inside(frame), is_full)[1]);
    match console.stack.last() {
        None => rows(console.panes[console.focus].kind(), panes(console, body)[console.focus], false),
        Some(Screen::Table(view)) => rows(view.kind(), body, true),
        Some(Screen::Map(_)) => padded(below_heading(inside(body))),
        Some(Screen::Page(_) | Screen::Log(_)) => padded(inside(body)),
    }
}

pub fn below_heading(area: Rect) -> Rect {
    Rect { y: area.y + area.height.min(1), height: area.height.saturating_sub(1), ..area }
}

pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The frame of a dialog with `lines` lines of text, which has two more for its keys.
pub fn dialog(area: Rect, lines: usize) -> Rect {
    let height = u16::try_from(lines).unwrap_or(u16::MAX).saturating_add(4).min(area.height.saturating_sub(2));
    area.centered(Constraint::Length(dialog_width(area)), Constraint::Length(height))
}

pub fn dialog_width(area: Rect) -> u16 {
    area.width.saturating_sub(2).min(100)
}
