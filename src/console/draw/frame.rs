//! The box around a pane, and what stands in for rows when there are none.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Widget};

use super::cells::{self, spans_width};
use super::{Scene, put_lines};
use crate::console::layout;
use crate::console::look::theme::Role;
use crate::console::view::TableView;
use crate::model::prose::{self, Voice};
use crate::model::table::Status;
use crate::model::units;

#[derive(Default)]
pub(super) struct Frame {
    pub title: Vec<Span<'static>>,
    /// Beside the title. The last ones are left out where there is no room.
    pub summary: Vec<Span<'static>>,
    /// At the top right, and never left out.
    pub flag: Option<Span<'static>>,
    pub foot: Vec<Span<'static>>,
    pub position: Option<String>,
}

impl Frame {
    /// Returns the area inside.
    pub fn draw(self, scene: &Scene, border: Role, area: Rect, buffer: &mut Buffer) -> Rect {
        let look = scene.look;
        Block::bordered().border_set(look.glyphs.border).border_style(look.style(border)).render(area, buffer);
        let room = usize::from(area.width).saturating_sub(4);
        let flag: Vec<_> = self.flag.into_iter().collect();
        let mut title = self.title;
        let parts = self.summary.into_iter().enumerate().map(|(at, part)| match at {
            0 => vec![Span::raw("  "), part],
            _ => vec![look.span(Role::Muted, format!(" {} ", look.glyphs.dot)), part],
        });
        title.extend(cells::whole_groups(
            parts,
            room.saturating_sub(spans_width(&title) + spans_width(&flag) + 2 * flag.len()),
        ));
        let position = Vec::from_iter(self.position.map(|position| look.span(Role::Muted, position)));
        let foot = cells::whole_groups(
            self.foot.into_iter().map(|span| vec![span]),
            room.saturating_sub(spans_width(&position) + 2),
        );
        if area.height >= 2 {
            for (y, start, end) in [(area.top(), title, flag), (area.bottom() - 1, foot, position)] {
                let edge = layout::padded(Rect { y, height: 1, ..area });
                let end_width = u16::try_from(spans_width(&end) + 2).unwrap_or(u16::MAX).min(edge.width);
                label(scene, start, edge, buffer);
                label(scene, end, Rect { x: edge.right() - end_width, width: end_width, ..edge }, buffer);
            }
        }
        layout::inside(area)
    }
}

/// Text set into a border, in its own style.
fn label(scene: &Scene, spans: Vec<Span<'static>>, area: Rect, buffer: &mut Buffer) {
    if !spans.is_empty() {
        let line = Line::from_iter([Span::raw(" ")].into_iter().chain(spans).chain([Span::raw(" ")]));
        put_lines(buffer, area, [line.style(ratatui::style::Style::reset().patch(scene.look.style(Role::Text)))]);
    }
}

/// What the top right corner says of data that is not fresh.
pub(super) fn flag(scene: &Scene, status: &Status) -> Option<Span<'static>> {
    let Status::Stale { at: Some(at), .. } = status.as_of(scene.clock.now) else { return None };
    // A virtual clock stops when its news does.
    let age = scene.snapshot.simulation.is_none().then(|| format!(" {}", units::age(scene.clock.now.since(at))));
    Some(scene.look.badge(Role::Changing, &format!("stale{}", age.unwrap_or_default())))
}

/// Why there is nothing to show, unless the source was read.
pub(super) fn absence(status: &Status) -> Option<(Role, String)> {
    match status {
        Status::Loading => Some((Role::Muted, "loading...".into())),
        Status::Stale { at: None, why } => Some((Role::Bad, format!("no data: {why}"))),
        Status::Refused(why) => Some((Role::Held, format!("refused: {why}"))),
        Status::Unsupported(why) => Some((Role::Muted, format!("not available: {why}"))),
        Status::Fresh { .. } | Status::Stale { .. } => None,
    }
}

/// Loading, refused, unsupported, empty and filtered to nothing each read differently.
pub(super) fn instead_of_rows(view: &TableView, when_empty: &str) -> Option<(Role, String)> {
    let Some(listing) = &view.listing else { return absence(&Status::Loading) };
    absence(&listing.status).or_else(|| match (listing.rows.len(), listing.total, &listing.gap) {
        (0, 0, Some(gap)) => Some((Role::Changing, format!("none could be listed: {gap}"))),
        (0, 0, None) => Some((Role::Muted, when_empty.to_owned())),
        (0, total, _) => {
            Some((Role::Waiting, format!("none of {} matches the filter; esc clears it", units::counted(total, "row"))))
        }
        _ => None,
    })
}

pub(super) fn put_message(scene: &Scene, (role, words): (Role, String), area: Rect, buffer: &mut Buffer) {
    let area = layout::padded(area);
    let lines = prose::lay_out(&[Voice::Plain.says(words)], area.width.into());
    let above = area.height.saturating_sub(lines.len() as u16) / 2;
    let centred = |(_, line): (Voice, String)| {
        let span = scene.look.span(role, line);
        Line::from(vec![Span::raw(" ".repeat(usize::from(area.width).saturating_sub(span.width()) / 2)), span])
    };
    put_lines(buffer, Rect { y: area.y + above, height: area.height - above, ..area }, lines.into_iter().map(centred));
}

/// The filter, the marks and any gap in the rows, for the bottom border.
pub(super) fn view_notes(scene: &Scene, view: &TableView, width: u16) -> Vec<Span<'static>> {
    let look = scene.look;
    let width = usize::from(width).saturating_sub(20);
    let listing = view.listing.as_ref();
    let filter = listing.filter(|_| !view.filter_text.is_empty()).map(|listing| {
        let text = cells::clip(look, &view.filter_text, width / 2);
        look.span(
            Role::Key,
            format!("/{text} {} of {}", units::count(listing.rows.len() as i64), units::count(listing.total as i64)),
        )
    });
    let marks = (!view.marks.is_empty())
        .then(|| look.span(Role::Marked, format!("{} marked", units::count(view.marks.len() as i64))));
    let mut notes: Vec<_> = marks.into_iter().chain(filter).collect();
    let room = width.saturating_sub(spans_width(&notes));
    notes.extend(
        listing
            .and_then(|listing| listing.gap.as_ref())
            .map(|gap| look.span(Role::Changing, cells::clip(look, &format!("incomplete: {gap}"), room))),
    );
    look.dotted(notes)
}
