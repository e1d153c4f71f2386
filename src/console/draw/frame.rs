//! Draws the border around a pane, and the message that takes the place of rows when there are none.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Widget};

use super::cells::{self, spans_width};
use super::{ConsoleScene, put_lines};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::table_view::TableView;
use crate::model::paragraph::{self, TextStyle};
use crate::model::table::Status;
use crate::model::units;

/// The texts that are set into the border of a pane or a dialog.
#[derive(Default)]
pub(super) struct Frame {
    pub title: Vec<Span<'static>>,
    /// Figures to show after the title. The last ones are left out if there is no room.
    pub summary: Vec<Span<'static>>,
    /// A warning for the top right corner, which is never left out.
    pub flag: Option<Span<'static>>,
    /// Notes or a legend for the bottom left corner.
    pub foot: Vec<Span<'static>>,
    /// The scroll position, for the bottom right corner.
    pub position: Option<String>,
}

impl Frame {
    /// Draws the border with its texts, and returns the area inside it.
    pub fn draw(self, scene: &ConsoleScene, border: ThemeRole, area: Rect, buffer: &mut Buffer) -> Rect {
        let look = scene.look;
        Block::bordered().border_set(look.glyphs.border).border_style(look.style(border)).render(area, buffer);
        let room = usize::from(area.width).saturating_sub(4);
        let flag: Vec<_> = self.flag.into_iter().collect();
        let mut title = self.title;
        let parts = self.summary.into_iter().enumerate().map(|(at, part)| match at {
            0 => vec![Span::raw("  "), part],
            _ => vec![look.span(ThemeRole::Muted, format!(" {} ", look.glyphs.dot)), part],
        });
        title.extend(cells::whole_groups(
            parts,
            room.saturating_sub(spans_width(&title) + spans_width(&flag) + 2 * flag.len()),
        ));
        let position = Vec::from_iter(self.position.map(|position| look.span(ThemeRole::Muted, position)));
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

/// Draws text over a border, without inheriting the border's style.
fn label(scene: &ConsoleScene, spans: Vec<Span<'static>>, area: Rect, buffer: &mut Buffer) {
    if !spans.is_empty() {
        let line = Line::from_iter([Span::raw(" ")].into_iter().chain(spans).chain([Span::raw(" ")]));
        put_lines(buffer, area, [line.style(ratatui::style::Style::reset().patch(scene.look.style(ThemeRole::Text)))]);
    }
}

/// The badge for the top right corner if the data is stale.
pub(super) fn flag(scene: &ConsoleScene, status: &Status) -> Option<Span<'static>> {
    let Status::Stale { at: Some(at), .. } = status.as_of(scene.clock.now) else { return None };
    // A simulation's clock stops when its updates do, so an age would be meaningless.
    let age = scene.snapshot.simulation.is_none().then(|| format!(" {}", units::age(scene.clock.now.since(at))));
    Some(scene.look.badge(ThemeRole::Changing, &format!("stale{}", age.unwrap_or_default())))
}

/// The message that explains why there is no data, or `None` if the data has been read.
pub(super) fn no_data_message(status: &Status) -> Option<(ThemeRole, String)> {
    match status {
        Status::Loading => Some((ThemeRole::Muted, "loading...".into())),
        Status::Stale { at: None, why } => Some((ThemeRole::Bad, format!("no data: {why}"))),
        Status::Refused(why) => Some((ThemeRole::Held, format!("refused: {why}"))),
        Status::Unsupported(why) => Some((ThemeRole::Muted, format!("not available: {why}"))),
        Status::Fresh { .. } | Status::Stale { .. } => None,
    }
}

/// The message to show if a table has no rows. It differs for data that is loading, refused, unsupported, empty or
/// hidden by the filter.
pub(super) fn no_rows_message(view: &TableView, when_empty: &str) -> Option<(ThemeRole, String)> {
    let Some(listing) = &view.listing else { return no_data_message(&Status::Loading) };
    no_data_message(&listing.status).or_else(|| match (listing.rows.len(), listing.total, &listing.gap) {
        (0, 0, Some(gap)) => Some((ThemeRole::Changing, format!("none could be listed: {gap}"))),
        (0, 0, None) => Some((ThemeRole::Muted, when_empty.to_owned())),
        (0, total, _) => Some((
            ThemeRole::Waiting,
            format!("none of {} matches the filter; esc clears it", units::counted(total, "row")),
        )),
        _ => None,
    })
}

/// Draws a message in the centre of `area`.
pub(super) fn put_message(scene: &ConsoleScene, (role, message): (ThemeRole, String), area: Rect, buffer: &mut Buffer) {
    let area = layout::padded(area);
    let lines = paragraph::lay_out(&[TextStyle::Plain.paragraph(message)], area.width.into());
    let above = area.height.saturating_sub(lines.len() as u16) / 2;
    let centred = |(_, line): (TextStyle, String)| {
        let span = scene.look.span(role, line);
        Line::from(vec![Span::raw(" ".repeat(usize::from(area.width).saturating_sub(span.width()) / 2)), span])
    };
    put_lines(buffer, Rect { y: area.y + above, height: area.height - above, ..area }, lines.into_iter().map(centred));
}

/// The notes for a table's bottom border: its marks, its filter, and whether any rows are missing.
pub(super) fn view_notes(scene: &ConsoleScene, view: &TableView, width: u16) -> Vec<Span<'static>> {
    let look = scene.look;
    let width = usize::from(width).saturating_sub(20);
    let listing = view.listing.as_ref();
    let filter = listing.filter(|_| !view.filter_text.is_empty()).map(|listing| {
        let text = cells::clip(look, &view.filter_text, width / 2);
        look.span(
            ThemeRole::Key,
            format!("/{text} {} of {}", units::count(listing.rows.len() as i64), units::count(listing.total as i64)),
        )
    });
    let marks = (!view.marks.is_empty())
        .then(|| look.span(ThemeRole::Marked, format!("{} marked", units::count(view.marks.len() as i64))));
    let mut notes: Vec<_> = marks.into_iter().chain(filter).collect();
    let room = width.saturating_sub(spans_width(&notes));
    notes.extend(
        listing
            .and_then(|listing| listing.gap.as_ref())
            .map(|gap| look.span(ThemeRole::Changing, cells::clip(look, &format!("incomplete: {gap}"), room))),
    );
    look.dotted(notes)
}
