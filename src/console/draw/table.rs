//! Draws the table of any topic.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::cells::{self, RowOrder};
use super::column_widths::{self, PlacedColumn};
use super::{ConsoleScene, put_lines};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::table_view::TableView;
use crate::listing::column::{ColumnKind, Row};
use crate::listing::value::Value;
use crate::listing::{Direction, Listing};
use crate::model::text::Text;

/// The cells to the left of each row, for the cursor and for a mark.
const GUTTER: usize = 2;

/// Draws the heading and the visible rows. A table without the cursor shows its first rows.
pub(super) fn draw(
    scene: &ConsoleScene,
    view: &TableView,
    listing: &Listing,
    has_cursor: bool,
    area: Rect,
    buffer: &mut Buffer,
) {
    let look = scene.look;
    let room = usize::from(area.width).saturating_sub(GUTTER + 1);
    let placed = column_widths::fit(scene, view, listing, room);
    let gap = column_widths::gap(room);
    let rows = layout::below_heading(area);
    put_lines(buffer, area, (rows.y > area.y).then(|| heading(scene, view, &placed, gap)));
    let top = if has_cursor { view.top(rows.height.into()) } else { 0 };
    for (line_area, (index, row)) in rows.rows().zip(listing.rows.iter().enumerate().skip(top)) {
        let is_selected = has_cursor && index == view.index;
        let is_marked = view.is_marked(row.as_ref());
        let mut cells = row_cells(scene, view, row.as_ref(), &placed, gap);
        let emphasis = [(is_marked, ThemeRole::Marked), (is_selected, ThemeRole::Cursor)]
            .into_iter()
            .filter(|(applies, _)| *applies);
        for (_, role) in emphasis {
            cells.first_mut().into_iter().flatten().for_each(|span| span.style = look.style(role));
        }
        let gutter = [
            if is_selected { look.span(ThemeRole::Focus, look.glyphs.cursor) } else { Span::raw(" ") },
            if is_marked { look.span(ThemeRole::Marked, look.glyphs.mark) } else { Span::raw(" ") },
        ];
        if is_selected {
            buffer.set_style(line_area, look.style(ThemeRole::Selected));
        }
        put_lines(
            buffer,
            line_area,
            [Line::from_iter(gutter.into_iter().chain(cells.join(&Span::raw(" ".repeat(gap)))))],
        );
    }
}

fn heading(scene: &ConsoleScene, view: &TableView, placed: &[PlacedColumn], gap: usize) -> Line<'static> {
    let look = scene.look;
    let title = |PlacedColumn { shown, heading, width, .. }: &PlacedColumn| {
        let arrow = match view.query.sort.filter(|sort| sort.column == shown.index).map(|sort| sort.direction) {
            Some(Direction::Ascending) => look.glyphs.ascending,
            Some(Direction::Descending) => look.glyphs.descending,
            None => "",
        };
        let is_figure =
            matches!(shown.column.kind, ColumnKind::Number | ColumnKind::Memory | ColumnKind::Share | ColumnKind::Age);
        let text = (if is_figure { cells::right } else { cells::left })(look, &format!("{heading}{arrow}"), *width);
        [
            Span::raw(" ".repeat(gap)),
            look.span(if arrow.is_empty() { ThemeRole::Heading } else { ThemeRole::Key }, text),
        ]
    };
    [Span::raw(" ".repeat(GUTTER))].into_iter().chain(placed.iter().flat_map(title).skip(1)).collect()
}

/// The spans of each cell in `row`. If the row has a remark that no column has room to show, the remark replaces the
/// row's figures.
fn row_cells(
    scene: &ConsoleScene,
    view: &TableView,
    row: &dyn Row,
    placed: &[PlacedColumn],
    gap: usize,
) -> Vec<Vec<Span<'static>>> {
    let order = if view.query.sort.is_none() && view.query.filter.is_none() {
        RowOrder::Default
    } else {
        RowOrder::SortedOrFiltered
    };
    let cell = |column: &PlacedColumn| cells::cell(scene, column, row, order);
    let is_shown = |remark: &Text| {
        placed.iter().any(|column| {
            column.width >= remark.raw().len() && row.value(column.shown.index) == Value::Text(remark.clone())
        })
    };
    let first_figure = placed.iter().position(|column| column.shown.column.kind == ColumnKind::Gauge);
    let Some((remark, at)) = row.remark().filter(|remark| !is_shown(remark)).zip(first_figure) else {
        return placed.iter().map(cell).collect();
    };
    let width = placed[at..].iter().map(|column| column.width + gap).sum::<usize>() - gap;
    let remark = scene.look.span(ThemeRole::Changing, cells::left(scene.look, &remark.to_string(), width));
    placed[..at].iter().map(cell).chain([vec![remark]]).collect()
}
