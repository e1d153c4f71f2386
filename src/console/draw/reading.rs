//! Screens of text: pages and logs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};

use super::frame::{self, Frame};
use super::{Scene, panes, put_lines};
use crate::console::layout;
use crate::console::logview::{Lines, LogView, Position};
use crate::console::look::theme::Role;
use crate::console::state::Page;
use crate::model::interest::Interest;
use crate::model::prose::{self, Voice};
use crate::model::units;

pub(super) fn prose_line(scene: &Scene, (voice, text): (Voice, String)) -> Line<'static> {
    let role = match voice {
        Voice::Heading => Role::Title,
        Voice::Plain | Voice::Item => Role::Text,
        Voice::Warning => Role::Changing,
        Voice::Danger => Role::Bad,
        Voice::Advice => Role::Good,
        Voice::Aside => Role::Muted,
    };
    scene.look.span(role, text).into()
}

pub(super) fn page(scene: &Scene, page: &Page, area: Rect, buffer: &mut Buffer) {
    let inner = layout::padded(layout::inside(area));
    let lines = prose::lay_out(&page.content.paragraphs(scene.console), inner.width.into());
    let hidden = lines.len().saturating_sub(inner.height.into());
    let top = page.top.min(hidden);
    let position = (hidden > 0).then(|| format!("{} more lines {}", hidden - top, scene.look.glyphs.descending));
    Frame { title: panes::breadcrumbs(scene, area), position, ..Frame::default() }.draw(
        scene,
        Role::Focus,
        area,
        buffer,
    );
    put_lines(buffer, inner, lines.into_iter().skip(top).map(|line| prose_line(scene, line)));
}

pub(super) fn log(scene: &Scene, view: &LogView, area: Rect, buffer: &mut Buffer) {
    let look = scene.look;
    let status = scene.console.unfrozen().0.status(&Interest::Log(view.request.clone()));
    let inner = layout::padded(layout::inside(area));
    let width = usize::from(inner.width);
    let height = usize::from(inner.height);
    let top = view.top(width, height);
    let mut summary = Vec::new();
    if let Some(log) = view.log() {
        summary.push(look.span(Role::Key, log.file.to_string()));
        summary.push(if view.position == Position::Following {
            look.span(Role::Good, "following")
        } else {
            look.span(Role::Changing, "held")
        });
        summary.extend((log.start() > 0).then(|| {
            look.span(
                Role::Muted,
                format!("the last {} KiB of {}", log.tail.len() >> 10, units::count(log.length as i64 >> 10)),
            )
        }));
    }
    let found = (!view.search.is_empty()).then(|| {
        look.span(Role::Key, format!("/{} in {}", view.search, units::counted(view.matches().count(), "line")))
    });
    let ended = status
        .problem()
        .filter(|_| view.log().is_some())
        .map(|why| look.span(Role::Changing, super::cells::clip(look, &why.to_string(), width * 2 / 3)));
    let frame = Frame {
        title: panes::breadcrumbs(scene, area),
        summary,
        flag: frame::flag(scene, status),
        foot: look.dotted(found.into_iter().chain(ended)),
        position: (!view.text().is_empty()).then(|| format!("line {} of {}", top + 1, view.text().len())),
    };
    frame.draw(scene, Role::Focus, area, buffer);
    if view.text().is_empty() {
        return frame::put_message(
            scene,
            frame::absence(status).unwrap_or((Role::Muted, "this log is empty".into())),
            inner,
            buffer,
        );
    }
    let rows = view.text().iter().skip(top).flat_map(|line| {
        let is_match = !view.search.is_empty() && line.to_lowercase().contains(&view.search);
        let style = look.style(if is_match { Role::Marked } else { Role::Text });
        view.rows(line, width).into_iter().map(move |row| Line::from(Span::styled(row, style)))
    });
    let skipped = if let Lines::Cut(cells) = view.lines { cells } else { 0 };
    Paragraph::new(rows.take(height).collect::<Vec<_>>())
        .scroll((0, skipped.min(u16::MAX - inner.width)))
        .render(inner, buffer);
}
