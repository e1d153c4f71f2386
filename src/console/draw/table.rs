//! Draws the table of any topic, and fits its columns to the width of the screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::cells::{self, RowOrder};
use super::{ConsoleScene, put_lines};
use crate::console::layout;
use crate::console::look::theme::ThemeRole;
use crate::console::table_view::{Columns, TableView};
use crate::listing::column::{Column, ColumnKind, Importance, Row};
use crate::listing::value::Value;
use crate::listing::{Direction, Listing};
use crate::model::text::Text;

/// The cells to the left of each row, for the cursor and for a mark.
const GUTTER: usize = 2;
/// The smallest width of a bar's column, including the number beside the bar.
const MIN_BAR_WIDTH: usize = 9;
/// A column with longer text than this is taken to hold remarks instead of names, and gets spare room last.
const MAX_NAME_WIDTH: usize = 44;
/// How many rows are measured to size a column of numbers. A wider number further down is clipped, but is shown in full
/// in its row's details.
const ROWS_MEASURED: usize = 200;

/// A column that is shown, with the width that it has been given.
struct PlacedColumn {
    /// The number of blank cells before the column.
    gap: usize,
    /// The column's index among all the columns of the topic.
    index: usize,
    column: Column,
    width: usize,
    /// The width beyond which the column gains nothing.
    max_width: usize,
}

/// The space between two columns in a table that is `room` cells wide.
fn gap(room: usize) -> usize {
    if room < 48 { 1 } else { 2 }
}

/// Gives the column `index` its smallest useful width.
fn measure(scene: &ConsoleScene, listing: &Listing, index: usize, room: usize) -> PlacedColumn {
    let column = listing.columns[index];
    let title = column.title.width();
    let extent = listing.text_widths[index].unwrap_or(0);
    let longest = || {
        [listing.rows.first(), listing.rows.last()]
            .into_iter()
            .flatten()
            .map(|row| row.value(index).show(&scene.clock).width())
            .max()
    };
    let widest_figure = || {
        listing
            .rows
            .iter()
            .take(ROWS_MEASURED)
            .map(|row| row.value(index).show(&scene.clock).width())
            .fold(4, usize::max)
    };
    let (min_width, max_width) = match column.kind {
        ColumnKind::Text | ColumnKind::Id if column.importance == Importance::Essential && extent > MAX_NAME_WIDTH => {
            (room / 3, extent)
        }
        ColumnKind::Text | ColumnKind::Id if column.importance == Importance::Essential => {
            (extent.min(17).min(room / 3), extent)
        }
        ColumnKind::Text | ColumnKind::Id => (extent.min(13).min(room * 2 / 5), extent),
        ColumnKind::State => (extent + 2, extent + 2),
        ColumnKind::Number => (widest_figure(), 0),
        ColumnKind::Memory => (8, 8),
        ColumnKind::Share => (4, 4),
        ColumnKind::Age => (7, 8),
        ColumnKind::Time => (longest().unwrap_or(0).max(8), 0),
        ColumnKind::Gauge => ((title + 5).max((room / 6).min(24)), 48),
        ColumnKind::Bar => ((room / 3).clamp(MIN_BAR_WIDTH, 18), 48),
    };
    PlacedColumn {
        gap: gap(room),
        index,
        column,
        width: min_width.max(title),
        max_width: max_width.max(min_width).max(title),
    }
}

/// Drops the least important columns until the rest fit, and shares out the room that is left.
fn fit_columns(scene: &ConsoleScene, view: &TableView, listing: &Listing, room: usize) -> Vec<PlacedColumn> {
    let mut placed: Vec<_> =
        view.wanted_columns().into_iter().map(|index| measure(scene, listing, index, room)).collect();
    let sorted = view.query.sort.map(|sort| sort.column);
    placed.extend(
        sorted
            .filter(|index| placed.iter().all(|shown| shown.index != *index))
            .map(|index| measure(scene, listing, index, room)),
    );
    for shown in placed.iter_mut().filter(|shown| Some(shown.index) == sorted) {
        shown.width = shown.width.max(shown.column.title.width() + 1);
    }
    let needed = |placed: &[PlacedColumn]| {
        placed.iter().map(|shown| shown.width + shown.gap).sum::<usize>().saturating_sub(gap(room))
    };
    let importance = |shown: &PlacedColumn| match view.columns {
        _ if Some(shown.index) == sorted => Importance::Essential,
        Columns::Chosen(_) => Importance::Major,
        _ => shown.column.importance,
    };
    let mut dropped = Vec::new();
    for kept in [Importance::Major, Importance::Essential] {
        while needed(&placed) > room {
            match placed.iter().enumerate().skip(1).max_by_key(|(_, shown)| importance(shown)) {
                Some((at, shown)) if importance(shown) > kept => dropped.push(placed.remove(at)),
                _ => break,
            }
        }
        // A long bar is worth more than a minor column, and less than a major one.
        for bar in placed.iter_mut().filter(|shown| matches!(shown.column.kind, ColumnKind::Bar | ColumnKind::Gauge)) {
            bar.width = bar.width.min((bar.column.title.width() + 4).max(MIN_BAR_WIDTH));
        }
    }
    // A narrow column may fit where the wide one before it did not.
    for shown in dropped.into_iter().rev().filter(|shown| shown.column.importance == Importance::Major) {
        if view.columns == Columns::Default && needed(&placed) + shown.gap + shown.width <= room {
            placed.insert(placed.iter().take_while(|other| other.index < shown.index).count(), shown);
        }
    }
    while needed(&placed) > room {
        let Some(widest) = placed.iter_mut().filter(|shown| shown.width > 1).max_by_key(|shown| shown.width) else {
            break;
        };
        widest.width -= 1;
    }
    // Names get their full width before bars and remarks grow.
    let is_name = |shown: &PlacedColumn| {
        matches!(shown.column.kind, ColumnKind::Text | ColumnKind::Id) && shown.max_width <= MAX_NAME_WIDTH
    };
    let mut spare = room.saturating_sub(needed(&placed));
    while spare > 0 {
        let growing = placed.iter_mut().filter(|shown| shown.width < shown.max_width);
        let Some(next) = growing.min_by_key(|shown| (!is_name(shown), shown.width)) else {
            break;
        };
        next.width += 1;
        spare -= 1;
    }
    placed
}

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
    let placed = fit_columns(scene, view, listing, room);
    put_lines(buffer, area, [heading(scene, view, &placed)]);
    let rows = layout::below_heading(area);
    let top = if has_cursor { view.top(rows.height.into()) } else { 0 };
    for (line_area, (index, row)) in rows.rows().zip(listing.rows.iter().enumerate().skip(top)) {
        let is_selected = has_cursor && index == view.index;
        let is_marked = view.is_marked(row.as_ref());
        let mut cells = row_cells(scene, view, row.as_ref(), &placed);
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
            [Line::from_iter(gutter.into_iter().chain(cells.join(&Span::raw(" ".repeat(gap(room))))))],
        );
    }
}

fn heading(scene: &ConsoleScene, view: &TableView, placed: &[PlacedColumn]) -> Line<'static> {
    let look = scene.look;
    let title = |shown: &PlacedColumn| {
        let arrow = match view.query.sort.filter(|sort| sort.column == shown.index).map(|sort| sort.direction) {
            Some(Direction::Ascending) => look.glyphs.ascending,
            Some(Direction::Descending) => look.glyphs.descending,
            None => "",
        };
        let is_figure =
            matches!(shown.column.kind, ColumnKind::Number | ColumnKind::Memory | ColumnKind::Share | ColumnKind::Age);
        let text = (if is_figure { cells::right } else { cells::left })(
            look,
            &format!("{}{arrow}", shown.column.title),
            shown.width,
        );
        [
            Span::raw(" ".repeat(shown.gap)),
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
) -> Vec<Vec<Span<'static>>> {
    let order = if view.query.sort.is_none() && view.query.filter.is_none() {
        RowOrder::Default
    } else {
        RowOrder::SortedOrFiltered
    };
    let cell = |shown: &PlacedColumn| cells::cell(scene, &shown.column, &row.value(shown.index), shown.width, order);
    let is_shown = |remark: &Text| {
        placed
            .iter()
            .any(|shown| shown.width >= remark.raw().len() && row.value(shown.index) == Value::Text(remark.clone()))
    };
    let first_figure = placed.iter().position(|shown| shown.column.kind == ColumnKind::Gauge);
    let Some((remark, at)) = row.remark().filter(|remark| !is_shown(remark)).zip(first_figure) else {
        return placed.iter().map(cell).collect();
    };
    let width = placed[at..].iter().map(|shown| shown.width + shown.gap).sum::<usize>() - placed[at].gap;
    let remark = scene.look.span(ThemeRole::Changing, cells::left(scene.look, &remark.to_string(), width));
    placed[..at].iter().map(cell).chain([vec![remark]]).collect()
}
