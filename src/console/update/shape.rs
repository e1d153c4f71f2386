//! Filtering, sorting and marking the table under the cursor.

use super::Handled;
use crate::console::command::Shape;
use crate::console::state::{Choosing, Console, Purpose, Screen};
use crate::console::view::{Columns, TableView};
use crate::listing::topics::Topic;
use crate::listing::{Sort, column};
use crate::model::event::Level;

impl Console {
    pub(super) fn shape(&mut self, change: Shape, argument: &str) -> Handled<()> {
        let is_map = matches!(self.stack.last(), Some(Screen::Map(_)));
        let view = self.view_mut().ok_or("that needs a table")?;
        let columns = view.kind().columns();
        match change {
            Shape::Sort | Shape::SortLeft | Shape::SortRight | Shape::Columns | Shape::Wide if is_map => {
                return Err("the map has no columns; z groups it by rack or by partition".into());
            }
            Shape::Filter if argument.is_empty() => {
                let text = view.filter_text.clone();
                self.prompt(Purpose::Filter, text);
            }
            Shape::Filter => view.set_filter(argument)?,
            Shape::Sort if argument.is_empty() => {
                let sorted = view.query.sort.map(|sort| sort.column);
                let items = columns.iter().enumerate().map(|(at, column)| (column.name.into(), sorted == Some(at)));
                self.menu(
                    Choosing::Sort,
                    [("(the usual order)".into(), sorted.is_none())].into_iter().chain(items).collect(),
                )?;
            }
            Shape::Sort => sort_by(view, column::find(&columns, argument)?),
            Shape::SortLeft | Shape::SortRight => {
                let mut ring: Vec<_> = [None].into_iter().chain(view.wanted_columns().into_iter().map(Some)).collect();
                if change == Shape::SortLeft {
                    ring.reverse();
                }
                let at = ring.iter().position(|column| *column == view.query.sort.map(|sort| sort.column)).unwrap_or(0);
                view.set_sort(ring[(at + 1) % ring.len()].map(|column| Sort::by(column, columns[column].kind)));
            }
            Shape::Reverse => {
                view.set_sort(Some(view.query.sort.ok_or("choose a column to sort by first")?.reversed()))
            }
            Shape::Columns => {
                let shown = view.wanted_columns();
                self.menu(
                    Choosing::Columns,
                    columns.iter().enumerate().map(|(at, column)| (column.name.into(), shown.contains(&at))).collect(),
                )?;
            }
            Shape::Wide => view.columns = if view.columns == Columns::Wide { Columns::Usual } else { Columns::Wide },
            Shape::Variant => vary(view, is_map)?,
            Shape::Mark => {
                let subject = view
                    .row()
                    .and_then(|row| TableView::markable(row.as_ref()))
                    .ok_or("only nodes, apps and tasks can be marked")?;
                if !view.marks.remove(&subject) {
                    view.marks.insert(subject);
                }
                view.point_at(view.index + 1);
            }
            Shape::MarkRange => {
                let marked = (0..view.rows().len()).filter(|at| view.is_marked(view.rows()[*at].as_ref()));
                let from =
                    marked.min_by_key(|at| at.abs_diff(view.index)).ok_or("mark the first row of the range first")?;
                let range = &view.rows()[from.min(view.index)..=from.max(view.index)];
                let subjects: Vec<_> = range.iter().filter_map(|row| TableView::markable(row.as_ref())).collect();
                view.marks.extend(subjects);
            }
            Shape::Unmark => view.marks.clear(),
        }
        Ok(())
    }
}

/// The same column again reverses it.
pub(super) fn sort_by(view: &mut TableView, column: usize) {
    let again = view.query.sort.filter(|sort| sort.column == column).map(Sort::reversed);
    view.set_sort(again.or(view.kind().columns().get(column).map(|found| Sort::by(column, found.kind))));
}

fn vary(view: &mut TableView, is_map: bool) -> Handled<()> {
    match &mut view.query.topic {
        _ if is_map => {
            let columns = view.kind().columns();
            let rack = column::find(&columns, "rack")?;
            let partition = column::find(&columns, "partition")?;
            sort_by(view, if view.query.sort.is_some_and(|sort| sort.column == rack) { partition } else { rack });
        }
        Topic::Events(least) => {
            *least = if *least == Level::Debug { Level::Info } else { Level::Debug };
            view.invalidate();
        }
        _ => return Err("only the map and the events have a variant".into()),
    }
    Ok(())
}
