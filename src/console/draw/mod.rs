//! Draws the console. Nothing here changes it, and only visible rows are formatted.

pub mod banner;
mod bars;
mod cells;
mod footer;
mod frame;
mod header;
mod map;
mod overlays;
mod panes;
mod reading;
mod table;
mod timeline;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::layout;
use super::look::Look;
use super::look::theme::Role;
use super::state::{Console, Mode, Screen};
use crate::model::snapshot::Snapshot;
use crate::model::time::Clock;

/// What every part needs in order to draw itself.
struct Scene<'a> {
    console: &'a Console,
    snapshot: &'a Snapshot,
    look: &'a Look,
    clock: Clock,
}

impl<'a> Scene<'a> {
    fn of(console: &'a Console) -> Self {
        Self { console, snapshot: console.snapshot(), look: console.look(), clock: console.clock() }
    }
}

pub fn draw(console: &Console, buffer: &mut Buffer) {
    let scene = Scene::of(console);
    let regions = layout::regions(console);
    buffer.set_style(console.area, scene.look.style(Role::Text));
    put_lines(buffer, regions.header, header::lines(&scene, regions.header.width.into()));
    put_lines(buffer, regions.banner, banner::lines(console));
    match console.stack.last() {
        None => {
            for (at, area) in layout::panes(console, regions.body).into_iter().enumerate() {
                let place = if at == console.focus { panes::Place::Focused } else { panes::Place::Beside };
                panes::draw(&scene, &console.panes[at], place, area, buffer);
            }
        }
        Some(Screen::Table(view)) => panes::draw(&scene, view, panes::Place::Full, regions.body, buffer),
        Some(Screen::Map(view)) => map::draw(&scene, view, regions.body, buffer),
        Some(Screen::Page(page)) => reading::page(&scene, page, regions.body, buffer),
        Some(Screen::Log(view)) => reading::log(&scene, view, regions.body, buffer),
    }
    put_lines(buffer, regions.footer, [footer::line(&scene, regions.footer.width.into())]);
    overlays::notices(&scene, regions.body, buffer);
    match &console.mode {
        Mode::Menu(menu) => overlays::menu(&scene, menu, buffer),
        Mode::Dialog(dialog) => overlays::dialog(&scene, dialog, buffer),
        Mode::Leaving(departure) => overlays::leaving(&scene, departure, buffer),
        Mode::Browse | Mode::Prompt(_) => {}
    }
}

/// As many of `lines` as fit in `area`.
fn put_lines<'a>(buffer: &mut Buffer, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
    for (row, line) in area.intersection(buffer.area).rows().zip(lines) {
        buffer.set_line(row.x, row.y, &line, row.width);
    }
}
