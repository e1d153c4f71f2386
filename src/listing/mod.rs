//! A snapshot as rows and columns: filtered, sorted and ready for a pane or for a script.

pub mod allocation;
pub mod column;
pub mod export;
pub mod filter;
pub mod text_table;
pub mod topics;
pub mod value;
pub mod view_filter;

use std::cmp::Ordering;
use std::sync::Arc;

use self::column::{Column, Importance, Kind, Row, RowId};
use self::filter::Filter;
use self::topics::Topic;
use self::value::Scalar;
use crate::model::basis::Basis;
use crate::model::interest::Interest;
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::text::Text;
use crate::model::time::Time;

/// Text columns are sized from this many rows, so that sizing does not grow with the cluster.
const ROWS_MEASURED: usize = 500;

#[derive(Clone, Debug)]
pub struct Query {
    pub topic: Topic,
    pub filter: Option<Filter>,
    /// `None` is the topic's own order, such as trouble first.
    pub sort: Option<Sort>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    pub column: usize,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

pub struct Listing {
    pub columns: Vec<Column>,
    /// For each column, the characters that its text needs; `None` if no row has anything in it.
    pub extents: Vec<Option<usize>>,
    pub rows: Vec<Arc<dyn Row>>,
    /// How many rows there are without the filter.
    pub total: usize,
    pub status: Status,
    pub gap: Option<Text>,
}

impl Query {
    pub fn all(topic: Topic) -> Self {
        Self { topic, filter: None, sort: None }
    }

    pub fn run(&self, snapshot: &Snapshot, now: Time) -> Listing {
        let columns = self.topic.kind().columns();
        let mut rows = self.topic.rows(snapshot);
        let interest = self.topic.interest();
        let status = snapshot.status(&interest).clone();
        // A list that is itself stale says so through its status, and still lacks what it lacked.
        let gap = match status.as_of(now) {
            Status::Fresh { .. } => snapshot.gap(&self.rests_on(&rows, now), now),
            _ => snapshot.missing_rows(&interest).cloned(),
        };
        let total = rows.len();
        let extents = columns.iter().enumerate().map(|(index, column)| extent(&rows, index, column.kind)).collect();
        if let Some(filter) = &self.filter {
            rows.retain(|row| filter.matches(row.as_ref(), now));
        }
        if let Some(sort) = self.sort {
            rows = sort.arrange(rows, now);
        }
        Listing { columns, extents, rows, total, status, gap }
    }

    /// A filter cannot tell whether a figure that is hidden would match.
    fn rests_on(&self, rows: &[Arc<dyn Row>], now: Time) -> Vec<Basis> {
        let filter = self.filter.as_ref().filter(|_| self.topic.interest() == Interest::Apps);
        let is_in_doubt = filter.is_some_and(|filter| rows.iter().any(|row| filter.lacks_figure(row.as_ref(), now)));
        self.topic.rests_on().into_iter().chain(is_in_doubt.then_some(Basis::AppFigures)).collect()
    }
}

fn extent(rows: &[Arc<dyn Row>], column: usize, kind: Kind) -> Option<usize> {
    let mut filled = rows.iter().map(|row| row.value(column)).filter(|value| !value.is_blank());
    match kind {
        _ if rows.is_empty() => Some(0),
        Kind::Text | Kind::Id | Kind::State => filled.take(ROWS_MEASURED).map(|value| value.characters()).max(),
        _ => filled.next().map(|_| 0),
    }
}

impl Sort {
    /// Figures start with the largest, and words with the first.
    pub fn by(column: usize, kind: Kind) -> Self {
        let words = kind.is_words();
        Self { column, direction: if words { Direction::Ascending } else { Direction::Descending } }
    }

    pub fn reversed(self) -> Self {
        let direction = match self.direction {
            Direction::Ascending => Direction::Descending,
            Direction::Descending => Direction::Ascending,
        };
        Self { direction, ..self }
    }

    fn arrange(self, rows: Vec<Arc<dyn Row>>, now: Time) -> Vec<Arc<dyn Row>> {
        let mut keyed: Vec<_> = rows.into_iter().map(|row| (row.value(self.column).rank(now), row.id(), row)).collect();
        keyed.sort_by(|a, b| self.compare(a.0.as_ref(), b.0.as_ref()).then_with(|| a.1.order(&b.1)));
        keyed.into_iter().map(|(.., row)| row).collect()
    }

    /// Unknown values come last in either direction.
    fn compare(self, a: Option<&Scalar>, b: Option<&Scalar>) -> Ordering {
        match (a, b, self.direction) {
            (Some(a), Some(b), Direction::Ascending) => a.order(b),
            (Some(a), Some(b), Direction::Descending) => b.order(a),
            _ => a.is_none().cmp(&b.is_none()),
        }
    }
}

impl Listing {
    /// The columns that are at least this important, and have something in them.
    pub fn filled_columns(&self, least: Importance) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|at| self.columns[*at].importance <= least && self.extents[*at].is_some())
            .collect()
    }

    pub fn position(&self, id: &RowId) -> Option<usize> {
        self.rows.iter().position(|row| row.id() == *id)
    }
}

#[cfg(test)]
mod tests;
