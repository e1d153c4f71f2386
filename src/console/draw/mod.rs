//! Draws the console into a buffer. Drawing never changes the state, and formats only the rows that are visible.

mod app_lines;
pub mod app_summary;
mod app_timeline;
mod area_chart;
pub mod banner;
mod bars;
mod cells;
mod column_widths;
pub mod dialog;
pub mod footer;
mod frame;
mod header;
mod history_charts;
mod log;
mod map;
mod overlays;
pub mod pages;
mod panes;
mod row_panel;
mod table;
mod time_axis;
mod timeline;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::layout;
use super::look::LookAndFeel;
use super::look::theme::ThemeRole;
use super::state::{Console, InputMode, Screen};
use super::table_view::TableView;
use super::wording::Wording;
use crate::model::event::Subject;
use crate::model::snapshot::Snapshot;
use crate::model::time::Clock;

/// What every drawing function needs: the console's state, and the snapshot, look and clock to draw it with.
struct ConsoleScene<'a> {
    console: &'a Console,
    snapshot: &'a Snapshot,
    look: &'a LookAndFeel,
    clock: Clock,
    wording: Wording<'a>,
}

impl<'a> ConsoleScene<'a> {
    fn of(console: &'a Console) -> Self {
        let snapshot = console.snapshot();
        Self { console, snapshot, look: console.look(), clock: console.clock(), wording: Wording::of(snapshot) }
    }

    /// The colour of a queue, or of the queue that an app is in.
    fn colour_of(&self, subject: &Subject) -> Option<ThemeRole> {
        match subject {
            Subject::Queue(key) => self.console.queue_colours.of_queue(key),
            Subject::App(id) => self.console.queue_colours.of_path(&self.snapshot.app(id)?.queue),
            _ => None,
        }
    }
}

/// Draws the whole screen.
pub fn draw(console: &Console, buffer: &mut Buffer) {
    let scene = ConsoleScene::of(console);
    let regions = layout::regions(console);
    buffer.set_style(console.area, scene.look.style(ThemeRole::Text));
    put_lines(buffer, regions.header, header::lines(&scene, regions.header.width.into()));
    put_lines(buffer, regions.banner, banner::lines(&scene));
    match console.stack.last() {
        None => overview(&scene, regions.body, buffer),
        Some(Screen::Table(view)) => full_view(&scene, view, regions.body, buffer),
        Some(Screen::Map(view)) => map::draw(&scene, view, regions.body, buffer),
        Some(Screen::Page(page)) => pages::draw(&scene, page, regions.body, buffer),
        Some(Screen::Log(view)) => log::draw(&scene, view, regions.body, buffer),
    }
    put_lines(buffer, regions.footer, [footer::line(&scene, regions.footer.width.into())]);
    overlays::notices(&scene, regions.body, buffer);
    match &console.mode {
        InputMode::Menu(menu) => overlays::menu(&scene, menu, buffer),
        InputMode::Dialog(dialog) => dialog::draw(&scene, dialog, buffer),
        InputMode::Leaving(leave) => overlays::leaving(&scene, leave, buffer),
        InputMode::FailingNode(node) => overlays::failing_node(&scene, node, buffer),
        InputMode::Browse | InputMode::Prompt(_) => {}
    }
}

fn overview(scene: &ConsoleScene, body: Rect, buffer: &mut Buffer) {
    let console = scene.console;
    let arranged = layout::overview::arrange(console, body);
    for (at, area) in arranged.panes.into_iter().enumerate().filter(|(_, area)| !area.is_empty()) {
        let mode = if at == console.focus { panes::PaneMode::Focused } else { panes::PaneMode::Unfocused };
        panes::draw(scene, &console.panes[at], mode, area, buffer);
    }
    history_charts::draw(scene, &history_charts::for_overview(scene), arranged.charts, buffer);
}

/// Draws a table, a panel on the row under its cursor, and that row's history.
fn full_view(scene: &ConsoleScene, view: &TableView, body: Rect, buffer: &mut Buffer) {
    let arranged = layout::full_view(scene.console, view, body);
    if let Some(app) = view.app() {
        app_summary::draw(scene, app, view, arranged.summary, buffer);
    }
    panes::draw(scene, view, panes::PaneMode::FullScreen, arranged.table, buffer);
    if !arranged.panel.is_empty() {
        row_panel::draw(scene, view, arranged.panel, buffer);
    }
    history_charts::draw(scene, &history_charts::for_row(scene, view), arranged.charts, buffer);
}

/// Writes as many of `lines` as fit in `area`.
fn put_lines<'a>(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (row, line) in area.intersection(buffer.area).rows().zip(lines) {
        buffer.set_line(row.x, row.y, &line, row.width);
    }
}
