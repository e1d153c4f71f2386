//! The one table that every topic is drawn with.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::cells::{self, Order};
use super::{Scene, put_lines};
use crate::console::layout;
use crate::console::look::theme::Role;
use crate::console::view::{Columns, TableView};
use crate::listing::column::{Column, Importance, Kind, Row};
use crate::listing::value::Value;
use crate::listing::{Direction, Listing};
use crate::model::text::Text;

/// For the cursor and a mark.
const GUTTER: usize = 2;
/// With its figure.
const SHORTEST_BAR: usize = 9;
/// Longer text is a remark.
const LONGEST_NAME: usize = 44;
/// A figure further down that is wider still is clipped, and shows whole in its row's details.
const FIGURES_MEASURED: usize = 200;

struct Placed {
    /// Before it.
    gap: usize,
    index: usize,
    column: Column,
    width: usize,
    /// It is no use any wider.
    most: usize,
}

fn gap(room: usize) -> usize {
    if room < 48 { 1 } else { 2 }
}

fn measure(scene: &Scene, listing: &Listing, index: usize, room: usize) -> Placed {
    let column = listing.columns[index];
    let title = column.title.width();
    let extent = listing.extents[index].unwrap_or(0);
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
            .take(FIGURES_MEASURED)
            .map(|row| row.value(index).show(&scene.clock).width())
            .fold(4, usize::max)
    };
    let (least, most) = match column.kind {
        Kind::Text | Kind::Id if column.importance == Importance::Essential && extent > LONGEST_NAME => {
            (room / 3, extent)
        }
        Kind::Text | Kind::Id if column.importance == Importance::Essential => (extent.min(17).min(room / 3), extent),
        Kind::Text | Kind::Id => (extent.min(13).min(room * 2 / 5), extent),
        Kind::State => (extent + 2, extent + 2),
        Kind::Number => (widest_figure(), 0),
        Kind::Memory => (8, 8),
        Kind::Share => (4, 4),
        Kind::Age => (7, 8),
        Kind::Time => (longest().unwrap_or(0).max(8), 0),
        Kind::Gauge => ((title + 5).max((room / 6).min(24)), 48),
        Kind::Bar => ((room / 3).clamp(SHORTEST_BAR, 18), 48),
    };
    Placed { gap: gap(room), index, column, width: least.max(title), most: most.max(least).max(title) }
}

/// Drops the least important columns until the rest fit, and shares out the room that is left.
fn place(scene: &Scene, view: &TableView, listing: &Listing, room: usize) -> Vec<Placed> {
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
    let needed =
        |placed: &[Placed]| placed.iter().map(|shown| shown.width + shown.gap).sum::<usize>().saturating_sub(gap(room));
    let importance = |shown: &Placed| match view.columns {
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
        for bar in placed.iter_mut().filter(|shown| matches!(shown.column.kind, Kind::Bar | Kind::Gauge)) {
            bar.width = bar.width.min((bar.column.title.width() + 4).max(SHORTEST_BAR));
        }
    }
    // A narrow column may fit where the wide one before it did not.
    for shown in dropped.into_iter().rev().filter(|shown| shown.column.importance == Importance::Major) {
        if view.columns == Columns::Usual && needed(&placed) + shown.gap + shown.width <= room {
            placed.insert(placed.iter().take_while(|other| other.index < shown.index).count(), shown);
        }
    }
    while needed(&placed) > room {
        let Some(widest) = placed.iter_mut().filter(|shown| shown.width > 1).max_by_key(|shown| shown.width) else {
            break;
        };
        widest.width -= 1;
    }
    // Names are made whole before bars and remarks grow.
    let is_name = |shown: &Placed| matches!(shown.column.kind, Kind::Text | Kind::Id) && shown.most <= LONGEST_NAME;
    let mut spare = room.saturating_sub(needed(&placed));
    while spare > 0 {
        let growing = placed.iter_mut().filter(|shown| shown.width < shown.most);
        let Some(next) = growing.min_by_key(|shown| (!is_name(shown), shown.width)) else {
            break;
        };
        next.width += 1;
        spare -= 1;
    }
    placed
}

/// Without the cursor, a table shows its first rows.
pub(super) fn draw(
    scene: &Scene,
    view: &TableView,
    listing: &Listing,
    has_cursor: bool,
    area: Rect,
    buffer: &mut Buffer,
) {
    let look = scene.look;
    let room = usize::from(area.width).saturating_sub(GUTTER + 1);
    let placed = place(scene, view, listing, room);
    put_lines(buffer, area, [heading(scene, view, &placed)]);
    let rows = layout::below_heading(area);
    let top = if has_cursor { view.top(rows.height.into()) } else { 0 };
    for (line_area, (index, row)) in rows.rows().zip(listing.rows.iter().enumerate().skip(top)) {
        let is_selected = has_cursor && index == view.index;
        let is_marked = view.is_marked(row.as_ref());
        let mut cells = row_cells(scene, view, row.as_ref(), &placed);
        let emphasis =
            [(is_marked, Role::Marked), (is_selected, Role::Cursor)].into_iter().filter(|(applies, _)| *applies);
        for (_, role) in emphasis {
            cells.first_mut().into_iter().flatten().for_each(|span| span.style = look.style(role));
        }
        let gutter = [
            if is_selected { look.span(Role::Focus, look.glyphs.cursor) } else { Span::raw(" ") },
            if is_marked { look.span(Role::Marked, look.glyphs.mark) } else { Span::raw(" ") },
        ];
        if is_selected {
            buffer.set_style(line_area, look.style(Role::Selected));
        }
        put_lines(
            buffer,
            line_area,
            [Line::from_iter(gutter.into_iter().chain(cells.join(&Span::raw(" ".repeat(gap(room))))))],
        );
    }
}

fn heading(scene: &Scene, view: &TableView, placed: &[Placed]) -> Line<'static> {
    let look = scene.look;
    let title = |shown: &Placed| {
        let arrow = match view.query.sort.filter(|sort| sort.column == shown.index).map(|sort| sort.direction) {
            Some(Direction::Ascending) => look.glyphs.ascending,
            Some(Direction::Descending) => look.glyphs.descending,
            None => "",
        };
        let is_figure = matches!(shown.column.kind, Kind::Number | Kind::Memory | Kind::Share | Kind::Age);
        let text = (if is_figure { cells::right } else { cells::left })(
            look,
            &format!("{}{arrow}", shown.column.title),
            shown.width,
        );
        [Span::raw(" ".repeat(shown.gap)), look.span(if arrow.is_empty() { Role::Heading } else { Role::Key }, text)]
    };
    [Span::raw(" ".repeat(GUTTER))].into_iter().chain(placed.iter().flat_map(title).skip(1)).collect()
}

/// A row's remark replaces its figures, unless a column has room to show it.
fn row_cells(scene: &Scene, view: &TableView, row: &dyn Row, placed: &[Placed]) -> Vec<Vec<Span<'static>>> {
    let order = if view.query.sort.is_none() && view.query.filter.is_none() { Order::Own } else { Order::Disturbed };
    let cell = |shown: &Placed| cells::cell(scene, &shown.column, &row.value(shown.index), shown.width, order);
    let is_shown = |remark: &Text| {
        placed
            .iter()
            .any(|shown| shown.width >= remark.raw().len() && row.value(shown.index) == Value::Text(remark.clone()))
    };
    let first_figure = placed.iter().position(|shown| shown.column.kind == Kind::Gauge);
    let Some((remark, at)) = row.remark().filter(|remark| !is_shown(remark)).zip(first_figure) else {
        return placed.iter().map(cell).collect();
    };
    let width = placed[at..].iter().map(|shown| shown.width + shown.gap).sum::<usize>() - placed[at].gap;
    let remark = scene.look.span(Role::Changing, cells::left(scene.look, &remark.to_string(), width));
    placed[..at].iter().map(cell).chain([vec![remark]]).collect()
}
