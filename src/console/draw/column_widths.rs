//! Chooses which of a table's columns fit on the screen, and how wide each of them is.

use unicode_width::UnicodeWidthStr;

use super::{ConsoleScene, cells};
use crate::console::screen_columns::{CellForm, ScreenColumn};
use crate::console::table_view::{Columns, TableView};
use crate::listing::Listing;
use crate::listing::column::{ColumnKind, Importance};
use crate::listing::value::Value;
use crate::model::resources::LeadingResource;

/// The smallest width of a bar's column, including the number beside the bar.
const MIN_BAR_WIDTH: usize = 9;
/// Room for the cause of a wait or a failure, with its sign.
const MIN_STATUS_WIDTH: usize = 17;
/// A column with longer text than this is taken to hold remarks instead of names, and gets spare room last.
const MAX_NAME_WIDTH: usize = 44;
/// How many rows are measured to size a column of numbers. A wider number further down is clipped, but is shown in full
/// in its row's details.
const ROWS_MEASURED: usize = 200;

/// A column that is shown, with the width that it has been given.
pub(super) struct PlacedColumn {
    pub shown: ScreenColumn,
    pub heading: String,
    pub width: usize,
    /// The room for two amounts, such as `190 of 287 GiB`, beside a bar.
    pub amounts_width: usize,
    /// The width beyond which the column gains nothing.
    max_width: usize,
    /// The column's place from the left, among all that were wanted.
    position: usize,
    /// The column's importance in this table, which decides when it is left out.
    importance: Importance,
}

/// The space between two columns in a table that is `room` cells wide.
pub(super) fn gap(room: usize) -> usize {
    if room < 48 { 1 } else { 2 }
}

/// The smallest useful width of a column, and the width beyond which it gains nothing.
fn widths(scene: &ConsoleScene, listing: &Listing, shown: &ScreenColumn, room: usize) -> (usize, usize) {
    let ScreenColumn { index, column, form, .. } = *shown;
    let text_widths =
        || listing.rows.iter().map(|row| cells::text(scene, form, row.as_ref(), &row.value(index)).width());
    let extent = listing.text_widths[index].unwrap_or(0);
    match (form, column.kind) {
        (CellForm::AppName, _) => (20, 26),
        (CellForm::StatusLabel, _) => (28, 36),
        (CellForm::QueueName, _) if listing.is_slurm => (extent.min(10), extent),
        (CellForm::QueueName, _) => {
            (extent.saturating_sub("root.".len()).min(10), extent.saturating_sub("root.".len()))
        }
        _ if column.name == "cause" => (15, 19),
        // The names of the load's series begin alike, so they need their ends.
        _ if column.name == "series" => (extent.min(room / 2), extent),
        (_, ColumnKind::Text | ColumnKind::Id) => match column.importance {
            Importance::Essential if extent > MAX_NAME_WIDTH => (room / 3, extent),
            Importance::Essential => (extent.min(17).min(room / 3), extent),
            _ => (extent.min(13).min(room * 2 / 5), extent),
        },
        (_, ColumnKind::State) => (extent + 2, extent + 2),
        (_, ColumnKind::Number) => (text_widths().take(ROWS_MEASURED).fold(4, usize::max), 0),
        (_, ColumnKind::Memory) => (8, 8),
        (_, ColumnKind::Share) => (4, 4),
        (_, ColumnKind::Age) => (7, 8),
        (_, ColumnKind::Time) => (text_widths().next().max(text_widths().next_back()).unwrap_or(0).max(8), 0),
        (_, ColumnKind::Gauge) => ((room * 3 / 5).clamp(MIN_BAR_WIDTH, 32), 56),
        (_, ColumnKind::Bar) => ((room / 4).clamp(MIN_BAR_WIDTH, 18), 48),
    }
}

/// The room that a column of bars needs for its amounts. It goes by their sizes, so that it does not change as they fill.
fn amounts_width(listing: &Listing, shown: &ScreenColumn) -> usize {
    let size_of = |value| match value {
        Value::Gauge { size, .. } => size,
        Value::Quota(quota) => quota.whole,
        _ => 0,
    };
    let largest = listing.rows.iter().take(ROWS_MEASURED).map(|row| size_of(row.value(shown.index))).max();
    if listing.is_slurm {
        let cpus = largest.unwrap_or(0);
        return LeadingResource::Cpus.show_part(cpus, cpus).len() + 1;
    }
    if largest >= Some(1 << 20) { " 12.5 GiB of 1.4 TiB".len() } else { " 12.5 of 128 GiB".len() }
}

/// Whether a column of names says the same in each of several rows.
fn is_uniform(listing: &Listing, shown: &ScreenColumn) -> bool {
    let mut values = listing.rows.iter().take(ROWS_MEASURED).map(|row| row.value(shown.index));
    let first = values.next().filter(|first| matches!(first, Value::Text(_) | Value::Queue(_) | Value::Priority(_)));
    listing.rows.len() > 1 && first.is_some_and(|first| values.all(|value| value == first))
}

/// Gives each column that `view` wants its smallest useful width. The sorted column is always among them.
fn measure(scene: &ConsoleScene, view: &TableView, listing: &Listing, room: usize) -> Vec<PlacedColumn> {
    let sorted = view.query.sort.map(|sort| sort.column);
    let mut wanted = view.wanted_columns();
    if wanted.iter().all(|shown| Some(shown.index) != sorted) {
        wanted.extend(view.all_columns().into_iter().filter(|shown| Some(shown.index) == sorted));
    }
    let place = |(position, shown): (usize, ScreenColumn)| {
        let is_sorted = Some(shown.index) == sorted;
        let heading = scene.wording.heading(shown.column.title);
        let (least, most) = widths(scene, listing, &shown, room);
        let width = least.max(heading.width() + usize::from(is_sorted));
        let importance = match (&view.columns, shown.column.importance) {
            _ if is_sorted => Importance::Essential,
            (Columns::Chosen(_), _) => Importance::Major,
            (_, Importance::Major | Importance::Minor) if is_uniform(listing, &shown) => Importance::Wide,
            (_, importance) => importance,
        };
        let amounts_width = if shown.column.kind == ColumnKind::Gauge { amounts_width(listing, &shown) } else { 0 };
        PlacedColumn { shown, heading, width, amounts_width, max_width: most.max(width), position, importance }
    };
    wanted.into_iter().enumerate().map(place).collect()
}

/// Drops the least important columns until the rest fit in `room` cells, and shares out the room that is left.
pub(super) fn fit(scene: &ConsoleScene, view: &TableView, listing: &Listing, room: usize) -> Vec<PlacedColumn> {
    let mut placed = measure(scene, view, listing, room);
    let needed = |placed: &[PlacedColumn]| {
        placed.iter().map(|column| column.width + gap(room)).sum::<usize>().saturating_sub(gap(room))
    };
    let mut dropped = Vec::new();
    for kept in [Importance::Major, Importance::Essential] {
        while needed(&placed) > room {
            match placed.iter().enumerate().skip(1).max_by_key(|(_, column)| column.importance) {
                Some((at, column)) if column.importance > kept => dropped.push(placed.remove(at)),
                _ => break,
            }
        }
        // A long bar or a full status is worth more than a minor column, and less than a major one.
        for column in &mut placed {
            let least = match (column.shown.form, column.shown.column.kind) {
                (CellForm::StatusLabel, _) => MIN_STATUS_WIDTH,
                (_, ColumnKind::Bar | ColumnKind::Gauge) => (column.heading.width() + 1).max(MIN_BAR_WIDTH),
                _ => column.width,
            };
            column.width = column.width.min(least);
        }
    }
    // A narrow column may fit where the wide one before it did not.
    for column in dropped.into_iter().rev().filter(|column| column.importance == Importance::Major) {
        if view.columns == Columns::Default && needed(&placed) + gap(room) + column.width <= room {
            placed.insert(placed.iter().take_while(|other| other.position < column.position).count(), column);
        }
    }
    while needed(&placed) > room {
        let Some(widest) = placed.iter_mut().filter(|column| column.width > 1).max_by_key(|column| column.width) else {
            break;
        };
        widest.width -= 1;
    }
    // Names get their full width before bars and remarks grow.
    let is_name = |column: &PlacedColumn| column.shown.column.kind.is_text() && column.max_width <= MAX_NAME_WIDTH;
    for _ in 0..room.saturating_sub(needed(&placed)) {
        let growing = placed.iter_mut().filter(|column| column.width < column.max_width);
        let Some(next) = growing.min_by_key(|column| (!is_name(column), column.width)) else { break };
        next.width += 1;
    }
    placed
}
