//! Computes where each part goes on the screen. Drawing, paging and the mouse all use these functions, so they agree.

pub mod overview;

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::draw::{app_summary, banner};
use super::state::{Console, Screen};
use super::table_view::TableView;

/// The lines that a pane needs beside its rows: two for its border, and one for its heading.
const TABLE_OVERHEAD: u16 = 3;
/// The fewest lines in which a row's panel and its chart are worth drawing.
const MIN_PANEL_HEIGHT: u16 = 7;
/// The fewest lines that a table keeps if it shares the screen.
const MIN_TABLE_HEIGHT: u16 = 6;

/// The height of a panel that has a chart below it, and the fewest lines for that chart.
const FULL_PANEL_HEIGHT: u16 = 12;
const MIN_WIDE_CHART_HEIGHT: u16 = 8;

/// The four horizontal bands of the screen, from top to bottom.
pub struct Regions {
    pub header: Rect,
    pub banner: Rect,
    pub body: Rect,
    pub footer: Rect,
}

/// The parts of a full view. A part that has no room has no height.
#[derive(Default)]
pub struct FullView {
    /// What an app's page says above the app's tasks.
    pub summary: Rect,
    pub table: Rect,
    /// The facts about the row under the cursor.
    pub panel: Rect,
    /// The main chart, and a second one.
    pub charts: [Rect; 2],
}

pub fn regions(console: &Console) -> Regions {
    let banner = banner::height(console);
    let heights = [Constraint::Length(2), Constraint::Length(banner), Constraint::Fill(1), Constraint::Length(1)];
    let [header, banner, body, footer] = Layout::vertical(heights).areas(console.area);
    Regions { header, banner, body, footer }
}

/// Divides `body` between the table of `view` and what goes with it. The table gives up the lines that it does not need.
pub fn full_view(console: &Console, view: &TableView, body: Rect) -> FullView {
    let summary_height = view.app().map_or(0, |app| app_summary::height(console, app, view, body));
    let (summary, rest) = split_top(body, summary_height.min(body.height.saturating_sub(MIN_TABLE_HEIGHT)));
    let least_below = if summary.is_empty() { (rest.height / 3).clamp(MIN_PANEL_HEIGHT, 14) } else { 0 };
    let spare = rest.height.saturating_sub(table_height(view.recent_rows.get()).max(MIN_TABLE_HEIGHT));
    let below_height = spare.max(least_below);
    if below_height < MIN_PANEL_HEIGHT || rest.height < below_height + MIN_TABLE_HEIGHT {
        return FullView { summary, table: rest, ..FullView::default() };
    }
    let (table, below) = split_top(rest, rest.height - below_height);
    let is_tall = below.height >= FULL_PANEL_HEIGHT + MIN_WIDE_CHART_HEIGHT;
    let (band, wide_chart) =
        split_top(below, if is_tall { FULL_PANEL_HEIGHT.max(below.height * 2 / 5) } else { below.height });
    let (panel, beside_panel) = split_left(band, if view.row().is_some() { (band.width / 2).min(92) } else { 0 });
    let charts = if is_tall { [wide_chart, beside_panel] } else { [beside_panel, wide_chart] };
    FullView { summary, table, panel, charts }
}

/// The height of a pane that shows all of `rows`.
fn table_height(rows: usize) -> u16 {
    u16::try_from(rows).unwrap_or(u16::MAX).saturating_add(TABLE_OVERHEAD)
}

/// The first `height` lines of `area`, and the rest.
pub fn split_top(area: Rect, height: u16) -> (Rect, Rect) {
    let top = Rect { height: height.min(area.height), ..area };
    (top, Rect { y: top.bottom(), height: area.height - top.height, ..area })
}

/// The first `width` columns of `area`, and the rest.
pub fn split_left(area: Rect, width: u16) -> (Rect, Rect) {
    let left = Rect { width: width.min(area.width), ..area };
    (left, Rect { x: left.right(), width: area.width - left.width, ..area })
}

/// The area within the border of `frame`.
pub fn inside(frame: Rect) -> Rect {
    frame.inner(Margin::new(1, 1))
}

/// The area in which the focused screen draws its rows, map cells or lines of text.
pub fn content(console: &Console) -> Rect {
    let body = regions(console).body;
    match console.stack.last() {
        None => below_heading(inside(overview::arrange(console, body).panes[console.focus])),
        Some(Screen::Table(view)) => below_heading(inside(full_view(console, view, body).table)),
        Some(Screen::Map(_)) => padded(below_heading(inside(body))),
        Some(Screen::Page(_) | Screen::Log(_)) => padded(inside(body)),
    }
}

/// `area` without the line for its heading. An area of one line has no heading.
pub fn below_heading(area: Rect) -> Rect {
    split_top(area, u16::from(area.height > 1)).1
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
