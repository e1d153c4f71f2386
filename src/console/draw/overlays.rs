//! What is drawn over the screen: dialogs, menus and notices.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::frame::Frame;
use super::reading::prose_line;
use super::{Scene, cells, put_lines};
use crate::console::layout;
use crate::console::look::theme::Role;
use crate::console::state::{Choosing, Departure, Dialog, Menu, Stay};
use crate::model::action::Verb;
use crate::model::prose::{self, Voice};
use crate::model::text::Text;

fn clear(scene: &Scene, area: Rect, buffer: &mut Buffer) {
    Clear.render(area, buffer);
    buffer.set_style(area, scene.look.style(Role::Text));
}

pub(super) fn dialog(scene: &Scene, dialog: &Dialog, buffer: &mut Buffer) {
    let look = scene.look;
    let screen = scene.console.area;
    let lines = prose::lay_out(&dialog.paragraphs(), layout::dialog_width(screen).saturating_sub(4).into());
    let area = layout::dialog(screen, lines.len());
    let page = usize::from(area.height.saturating_sub(4));
    let top = dialog.top.min(lines.len().saturating_sub(page));
    let plan = dialog.plan.as_ref();
    let is_grave = plan.is_some_and(|plan| {
        !plan.victims.is_empty() || !plan.impacts.is_empty() || !plan.hazards.is_empty() || !plan.gaps.is_empty()
    });
    let border = if is_grave { Role::Bad } else { Role::Focus };
    let frame = Frame {
        title: vec![look.span(
            Role::Title,
            plan.map_or(dialog.action.verb().words().0.into(), |plan| plan.title(&scene.console.cluster)),
        )],
        // Whatever has scrolled out of sight, the count of victims has not.
        foot: Vec::from_iter(plan.filter(|_| is_grave).map(|plan| look.span(border, plan.toll()))),
        position: (lines.len() > page)
            .then(|| format!("{} more lines {}", lines.len() - page - top, look.glyphs.descending)),
        ..Frame::default()
    };
    buffer.set_style(screen, ratatui::style::Style::new().dim());
    clear(scene, area, buffer);
    let inner = layout::padded(frame.draw(scene, border, area, buffer));
    let text = lines.into_iter().skip(top).take(page).map(|line| prose_line(scene, line));
    put_lines(buffer, inner, text.chain([Line::default(), answers(scene, dialog)]));
}

pub(super) fn leaving(scene: &Scene, departure: &Departure, buffer: &mut Buffer) {
    let look = scene.look;
    let screen = scene.console.area;
    let (verb, paragraphs) = departure.describe(scene.console);
    let lines = prose::lay_out(&paragraphs, layout::dialog_width(screen).saturating_sub(4).into());
    let area = layout::dialog(screen, lines.len());
    buffer.set_style(screen, ratatui::style::Style::new().dim());
    clear(scene, area, buffer);
    let frame = Frame { title: vec![look.span(Role::Title, format!("{verb}?"))], ..Frame::default() };
    let inner = layout::padded(frame.draw(scene, Role::Changing, area, buffer));
    let answers = [answer(scene, "y", &verb.to_lowercase()), answer(scene, "esc", "stay")].concat();
    put_lines(
        buffer,
        inner,
        lines.into_iter().map(|line| prose_line(scene, line)).chain([Line::default(), answers.into()]),
    );
}

fn answer(scene: &Scene, key: &str, words: &str) -> Vec<Span<'static>> {
    vec![scene.look.span(Role::Key, key), Span::raw(format!(" {words}   "))]
}

fn answers(scene: &Scene, dialog: &Dialog) -> Line<'static> {
    let look = scene.look;
    let key = |key, words| answer(scene, key, words);
    let confirm = match (&dialog.plan, dialog.typed_answer()) {
        (None, _) => Vec::new(),
        (Some(_), None) => key("y", "confirm"),
        (Some(_), Some(word)) => {
            let typed = format!(" and enter to confirm: {}{}   ", dialog.typed, look.glyphs.cursor);
            vec![Span::raw("type "), look.span(Role::Key, word), Span::raw(typed)]
        }
    };
    let is_first_drain =
        dialog.action.verb() == Verb::Drain && dialog.plan.as_ref().is_some_and(|plan| plan.done_so_far.is_none());
    [confirm, key("esc", "cancel"), if is_first_drain { key("+ -", "deadline") } else { Vec::new() }].concat().into()
}

pub(super) fn menu(scene: &Scene, menu: &Menu, buffer: &mut Buffer) {
    let look = scene.look;
    let area = scene
        .console
        .area
        .centered(Constraint::Length(36), Constraint::Length(u16::try_from(menu.items.len() + 2).unwrap_or(u16::MAX)));
    let keys =
        if menu.choosing == Choosing::Columns { "space toggles, enter closes" } else { "enter chooses, esc closes" };
    let frame = Frame {
        title: vec![look.span(Role::Title, menu.choosing.to_string())],
        foot: vec![look.span(Role::Muted, keys)],
        ..Frame::default()
    };
    clear(scene, area, buffer);
    let inner = frame.draw(scene, Role::Focus, area, buffer);
    let item = |(at, (name, is_in_force)): (usize, &(Text, bool))| {
        let name = cells::left(look, &format!(" {name}"), usize::from(inner.width).saturating_sub(2));
        let (cursor, name) = match at == menu.index {
            true => {
                (look.glyphs.cursor, Span::styled(name, look.style(Role::Selected).patch(look.style(Role::Cursor))))
            }
            false => (" ", Span::raw(name)),
        };
        Line::from(vec![
            look.span(Role::Focus, cursor),
            look.span(Role::Good, if *is_in_force { look.glyphs.mark } else { " " }),
            name,
        ])
    };
    put_lines(
        buffer,
        inner,
        menu.items.iter().enumerate().skip((menu.index + 1).saturating_sub(inner.height.into())).map(item),
    );
}

/// Over the last lines of the body, so that nothing moves when one comes or goes.
pub(super) fn notices(scene: &Scene, body: Rect, buffer: &mut Buffer) {
    let mut lines = Vec::new();
    for notice in &scene.console.notices {
        let (role, sign) = scene.look.tone(notice.tone);
        let ending = if notice.stay == Stay::Dismissed { " (esc dismisses)" } else { "" };
        let text = Voice::Plain.says(format!("{sign} {}{ending}", notice.text));
        let wrapped = prose::lay_out(&[text], body.width.saturating_sub(2).into());
        lines.extend(wrapped.into_iter().map(|(_, line)| Line::from(scene.look.span(role, format!(" {line}")))));
    }
    let height = lines.len().min(usize::from(body.height / 2));
    // The bottom border counts the marks, and shows the filter.
    let has_notes = scene.console.view().is_some_and(|view| !view.marks.is_empty() || !view.filter_text.is_empty());
    let area =
        Rect { y: (body.bottom() - height as u16).saturating_sub(has_notes.into()), height: height as u16, ..body };
    clear(scene, area, buffer);
    buffer.set_style(area, scene.look.style(Role::Selected));
    put_lines(buffer, area, lines.split_off(lines.len() - height));
}
