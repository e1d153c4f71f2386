//! Draws what lies over the screen: questions, menus and notices.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::frame::Frame;
use super::{ConsoleScene, banner, cells, pages, put_lines};
use crate::console::command::{Command, PlayCommand};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::state::{Expiry, Leave, Menu, MenuKind};
use crate::model::node::NodeId;
use crate::model::paragraph::{self, Paragraph, TextStyle};
use crate::model::text::Text;
use crate::model::units;

fn clear(scene: &ConsoleScene, area: Rect, buffer: &mut Buffer) {
    Clear.render(area, buffer);
    buffer.set_style(area, scene.look.style(ThemeRole::Text));
}

/// Dims the screen behind a dialog of `lines` lines, and returns the dialog's cleared area. A tour's caption stays bright.
pub(super) fn open_dialog(scene: &ConsoleScene, lines: usize, buffer: &mut Buffer) -> Rect {
    let screen = scene.console.area;
    let area = layout::dialog(screen, lines);
    buffer.set_style(screen, ratatui::style::Style::new().dim());
    clear(scene, area, buffer);
    if let Some(caption) = banner::tour_caption(scene, usize::from(screen.width).saturating_sub(2)) {
        let banner = layout::regions(scene.console).banner;
        let line = Rect { y: banner.bottom().saturating_sub(1).min(area.y.saturating_sub(1)), height: 1, ..banner };
        clear(scene, line, buffer);
        put_lines(buffer, line, [caption]);
    }
    area
}

/// Draws a question that `y` answers with `verb`.
fn question(scene: &ConsoleScene, title: &str, verb: &str, paragraphs: &[Paragraph], buffer: &mut Buffer) {
    let lines = pages::prose(scene, paragraphs, layout::dialog_width(scene.console.area).saturating_sub(4).into());
    let area = open_dialog(scene, lines.len(), buffer);
    let frame = Frame { title: vec![scene.look.span(ThemeRole::Title, title)], ..Frame::default() };
    let inner = layout::padded(frame.draw(scene, ThemeRole::Changing, area, buffer));
    let key_hints = [key_hint(scene, "y", verb), key_hint(scene, "esc", "cancel")].concat();
    put_lines(buffer, inner, lines.into_iter().chain([Line::default(), key_hints.into()]));
}

/// Draws the question that is asked before the scheduler in this process is stopped or suspended.
pub(super) fn leaving(scene: &ConsoleScene, leave: &Leave, buffer: &mut Buffer) {
    let (verb, paragraphs) = leave.describe(scene.console);
    question(scene, &format!("{verb}?"), &verb.to_lowercase(), &paragraphs, buffer);
}

/// Draws the question that is asked before a simulated node is made to fail.
pub(super) fn failing_node(scene: &ConsoleScene, id: &NodeId, buffer: &mut Buffer) {
    let tasks = scene.console.live.nodes.get(id).and_then(|node| node.tasks);
    let lost = tasks.map_or("Its tasks".into(), |tasks| units::counted(tasks, "task"));
    let restore = scene.console.preferences.bindings.hint(Command::Play(PlayCommand::RestoreNode));
    let paragraphs = [
        TextStyle::Warning.paragraph(format!("{lost} will be lost. An app whose master is there starts over.")),
        TextStyle::Plain.paragraph(format!("The simulated node leaves the cluster, until {restore} brings it back.")),
    ];
    question(scene, &format!("Make {id} fail?"), "make it fail", &paragraphs, buffer);
}

pub(super) fn key_hint(scene: &ConsoleScene, key: &str, label: &str) -> Vec<Span<'static>> {
    vec![scene.look.span(ThemeRole::Key, key), Span::raw(format!(" {label}   "))]
}

pub(super) fn menu(scene: &ConsoleScene, menu: &Menu, buffer: &mut Buffer) {
    let look = scene.look;
    let area = scene
        .console
        .area
        .centered(Constraint::Length(36), Constraint::Length(u16::try_from(menu.items.len() + 2).unwrap_or(u16::MAX)));
    let keys = if menu.kind == MenuKind::Columns { "space toggles, enter closes" } else { "enter chooses, esc closes" };
    let frame = Frame {
        title: vec![look.span(ThemeRole::Title, menu.kind.to_string())],
        foot: vec![look.span(ThemeRole::Muted, keys)],
        ..Frame::default()
    };
    clear(scene, area, buffer);
    let inner = frame.draw(scene, ThemeRole::Focus, area, buffer);
    let item = |(at, (name, is_selected)): (usize, &(Text, bool))| {
        let name = cells::left(look, &format!(" {name}"), usize::from(inner.width).saturating_sub(2));
        let (cursor, name) = match at == menu.index {
            true => (
                look.glyphs.cursor,
                Span::styled(name, look.style(ThemeRole::Selected).patch(look.style(ThemeRole::Cursor))),
            ),
            false => (" ", Span::raw(name)),
        };
        Line::from(vec![
            look.span(ThemeRole::Focus, cursor),
            look.span(ThemeRole::Good, if *is_selected { look.glyphs.mark } else { " " }),
            name,
        ])
    };
    put_lines(
        buffer,
        inner,
        menu.items.iter().enumerate().skip((menu.index + 1).saturating_sub(inner.height.into())).map(item),
    );
}

/// Draws the notices over the last lines of the body, so that nothing moves when one appears or disappears.
pub(super) fn notices(scene: &ConsoleScene, body: Rect, buffer: &mut Buffer) {
    let mut lines = Vec::new();
    for notice in &scene.console.notices {
        let (role, sign) = scene.look.tone(notice.tone);
        let ending = if notice.expiry == Expiry::WhenDismissed { " (esc dismisses)" } else { "" };
        let text =
            TextStyle::Plain.paragraph(format!("{sign} {}{ending}", scene.wording.quoting(&notice.text.to_string())));
        let wrapped = paragraph::lay_out(&[text], body.width.saturating_sub(2).into());
        lines.extend(wrapped.into_iter().map(|(_, line)| Line::from(scene.look.span(role, format!(" {line}")))));
    }
    let height = lines.len().min(usize::from(body.height / 2));
    // The notices leave the bottom border uncovered if it shows marks or a filter.
    let has_notes = scene.console.view().is_some_and(|view| !view.marks.is_empty() || !view.filter_text.is_empty());
    let area =
        Rect { y: (body.bottom() - height as u16).saturating_sub(has_notes.into()), height: height as u16, ..body };
    clear(scene, area, buffer);
    buffer.set_style(area, scene.look.style(ThemeRole::Selected));
    put_lines(buffer, area, lines.split_off(lines.len() - height));
}
