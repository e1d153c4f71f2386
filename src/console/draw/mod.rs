//! Draws the console into a buffer. Drawing never changes the state, and formats only the rows that are visible.

pub mod banner;
mod bars;
mod cells;
mod footer;
mod frame;
mod header;
mod map;
mod overlays;
mod panes;
mod table;
mod text_screens;
mod timeline;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::layout;
use super::look::LookAndFeel;
use super::look::theme::ThemeRole;
use super::state::{Console, InputMode, Screen};
use crate::model::snapshot::Snapshot;
use crate::model::time::Clock;

/// What every drawing function needs: the console's state, and the snapshot, look and clock to draw it with.
struct ConsoleScene<'a> {
    console: &'a Console,
    snapshot: &'a Snapshot,
    look: &'a LookAndFeel,
    clock: Clock,
}

impl<'a> ConsoleScene<'a> {
    fn of(console: &'a Console) -> Self {
        Self { console, snapshot: console.snapshot(), look: console.look(), clock: console.clock() }
    }
}

/// Draws the whole screen.
pub fn draw(console: &Console, buffer: &mut Buffer) {
    let scene = ConsoleScene::of(console);
    let regions = layout::regions(console);
    buffer.set_style(console.area, scene.look.style(ThemeRole::Text));
    put_lines(buffer, regions.header, header::lines(&scene, regions.header.width.into()));
    put_lines(buffer, regions.banner, banner::lines(console));
    match console.stack.last() {
        None => {
            for (at, area) in layout::panes(console, regions.body).into_iter().enumerate() {
                let mode = if at == console.focus { panes::PaneMode::Focused } else { panes::PaneMode::Unfocused };
                panes::draw(&scene, &console.panes[at], mode, area, buffer);
            }
        }
        Some(Screen::Table(view)) => panes::draw(&scene, view, panes::PaneMode::FullScreen, regions.body, buffer),
        Some(Screen::Map(view)) => map::draw(&scene, view, regions.body, buffer),
        Some(Screen::Page(page)) => text_screens::page(&scene, page, regions.body, buffer),
        Some(Screen::Log(view)) => text_screens::log(&scene, view, regions.body, buffer),
    }
    put_lines(buffer, regions.footer, [footer::line(&scene, regions.footer.width.into())]);
    overlays::notices(&scene, regions.body, buffer);
    match &console.mode {
        InputMode::Menu(menu) => overlays::menu(&scene, menu, buffer),
        InputMode::Dialog(dialog) => overlays::dialog(&scene, dialog, buffer),
        InputMode::Leaving(leave) => overlays::leaving(&scene, leave, buffer),
        InputMode::Browse | InputMode::Prompt(_) => {}
    }
}

/// Writes as many of `lines` as fit in `area`.
fn put_lines<'a>(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (row, line) in area.intersection(buffer.area).rows().zip(lines) {
        buffer.set_line(row.x, row.y, &line, row.width);
    }
}
