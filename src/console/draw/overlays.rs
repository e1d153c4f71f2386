//! Draws what lies over the screen: dialogs, menus and notices.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::frame::Frame;
use super::text_screens::prose_line;
use super::{ConsoleScene, cells, put_lines};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::state::{Dialog, Expiry, Leave, Menu, MenuKind};
use crate::model::action::Verb;
use crate::model::paragraph::{self, TextStyle};
use crate::model::text::Text;

fn clear(scene: &ConsoleScene, area: Rect, buffer: &mut Buffer) {
    Clear.render(area, buffer);
    buffer.set_style(area, scene.look.style(ThemeRole::Text));
}

/// Draws an action's plan. The border has the warning colour if the plan harms anything or is incomplete.
pub(super) fn dialog(scene: &ConsoleScene, dialog: &Dialog, buffer: &mut Buffer) {
    let look = scene.look;
    let screen = scene.console.area;
    let lines = paragraph::lay_out(&dialog.paragraphs(), layout::dialog_width(screen).saturating_sub(4).into());
    let area = layout::dialog(screen, lines.len());
    let page = usize::from(area.height.saturating_sub(4));
    let top = dialog.top.min(lines.len().saturating_sub(page));
    let plan = dialog.plan.as_ref();
    let is_risky = plan.is_some_and(|plan| {
        !plan.victims.is_empty() || !plan.impacts.is_empty() || !plan.hazards.is_empty() || !plan.gaps.is_empty()
    });
    let border = if is_risky { ThemeRole::Bad } else { ThemeRole::Focus };
    let frame = Frame {
        title: vec![look.span(
            ThemeRole::Title,
            plan.map_or(dialog.action.verb().words().0.into(), |plan| plan.title(&scene.console.cluster)),
        )],
        // The count of victims is in the border, so that it stays visible however the text is scrolled.
        foot: Vec::from_iter(plan.filter(|_| is_risky).map(|plan| look.span(border, plan.loss_summary()))),
        position: (lines.len() > page)
            .then(|| format!("{} more lines {}", lines.len() - page - top, look.glyphs.descending)),
        ..Frame::default()
    };
    buffer.set_style(screen, ratatui::style::Style::new().dim());
    clear(scene, area, buffer);
    let inner = layout::padded(frame.draw(scene, border, area, buffer));
    let text = lines.into_iter().skip(top).take(page).map(|line| prose_line(scene, line));
    put_lines(buffer, inner, text.chain([Line::default(), key_hints(scene, dialog)]));
}

/// Draws the question that is asked before the scheduler in this process is stopped or suspended.
pub(super) fn leaving(scene: &ConsoleScene, leave: &Leave, buffer: &mut Buffer) {
    let look = scene.look;
    let screen = scene.console.area;
    let (verb, paragraphs) = leave.describe(scene.console);
    let lines = paragraph::lay_out(&paragraphs, layout::dialog_width(screen).saturating_sub(4).into());
    let area = layout::dialog(screen, lines.len());
    buffer.set_style(screen, ratatui::style::Style::new().dim());
    clear(scene, area, buffer);
    let frame = Frame { title: vec![look.span(ThemeRole::Title, format!("{verb}?"))], ..Frame::default() };
    let inner = layout::padded(frame.draw(scene, ThemeRole::Changing, area, buffer));
    let key_hints = [key_hint(scene, "y", &verb.to_lowercase()), key_hint(scene, "esc", "stay")].concat();
    put_lines(
        buffer,
        inner,
        lines.into_iter().map(|line| prose_line(scene, line)).chain([Line::default(), key_hints.into()]),
    );
}

fn key_hint(scene: &ConsoleScene, key: &str, label: &str) -> Vec<Span<'static>> {
    vec![scene.look.span(ThemeRole::Key, key), Span::raw(format!(" {label}   "))]
}

/// The last line of an action's dialog, which lists the keys that answer it.
fn key_hints(scene: &ConsoleScene, dialog: &Dialog) -> Line<'static> {
    let look = scene.look;
    let key = |key, label| key_hint(scene, key, label);
    let confirm = match (&dialog.plan, dialog.confirmation_word()) {
        (None, _) => Vec::new(),
        (Some(_), None) => key("y", "confirm"),
        (Some(_), Some(word)) => {
            let typed = format!(" and enter to confirm: {}{}   ", dialog.typed, look.glyphs.cursor);
            vec![Span::raw("type "), look.span(ThemeRole::Key, word), Span::raw(typed)]
        }
    };
    let is_first_drain =
        dialog.action.verb() == Verb::Drain && dialog.plan.as_ref().is_some_and(|plan| plan.done_so_far.is_none());
    [confirm, key("esc", "cancel"), if is_first_drain { key("+ -", "deadline") } else { Vec::new() }].concat().into()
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
        let text = TextStyle::Plain.paragraph(format!("{sign} {}{ending}", notice.text));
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
