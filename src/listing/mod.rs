//! Turns a snapshot into filtered and sorted rows and columns, for a console pane or for a script.

pub mod allocation;
pub mod column;
pub mod export;
pub mod filter;
pub mod history_sample;
pub mod text_table;
pub mod topics;
pub mod value;
pub mod view_filter;

use std::cmp::Ordering;
use std::sync::Arc;

use self::column::{Column, ColumnKind, Importance, Row, RowId};
use self::filter::Filter;
use self::topics::Topic;
use self::value::Scalar;
use crate::model::app::{AppId, app_id_in};
use crate::model::app_history::HistoryReach;
use crate::model::data_requirement::DataRequirement;
use crate::model::interest::Interest;
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;

/// The width of a text column is measured on this many rows, so that the cost does not grow with the cluster.
const ROWS_MEASURED: usize = 500;

/// A request for a [`Listing`]: what to list, which rows to keep, and how to sort them.
#[derive(Clone, Debug)]
pub struct Query {
    pub topic: Topic,
    pub filter: Option<Filter>,
    /// The sort order. `None` keeps the topic's default order, such as nodes with problems first.
    pub sort: Option<Sort>,
    /// The start of the period to list, for a topic that [takes one](topics::TopicKind::takes_period).
    pub since: Option<Time>,
}

/// An order of rows by one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    /// The index of the column among the topic's columns.
    pub column: usize,
    pub direction: Direction,
}

/// The direction of a [`Sort`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

/// The result of a [`Query`]: the rows that matched, and how far they can be trusted.
pub struct Listing {
    pub columns: Vec<Column>,
    /// For each column, how many characters its text needs. `None` if the column is blank in every row.
    pub text_widths: Vec<Option<usize>>,
    pub rows: Vec<Arc<dyn Row>>,
    /// How many rows there are without the filter.
    pub total: usize,
    pub status: Status,
    /// Describes the rows that may be missing.
    pub gap: Option<Text>,
    pub is_slurm: bool,
}

impl Query {
    /// A query for every row of `topic`, in the default order.
    pub fn all(topic: Topic) -> Self {
        Self { topic, filter: None, sort: None, since: None }
    }

    /// The one app that the filter asks for by its id, which the list of apps may no longer have.
    pub fn named_app(&self) -> Option<AppId> {
        const ID_COLUMN: usize = 0;
        app_id_in(self.filter.as_ref().filter(|_| matches!(self.topic, Topic::Apps(_)))?.required(ID_COLUMN)?)
    }

    /// The interests for the part of the past that the query lists.
    pub fn past_interests(&self) -> impl Iterator<Item = Interest> + use<> {
        self.since.map(Interest::AppHistory).into_iter().chain(self.named_app().map(Interest::Evidence))
    }

    /// Whether an update for `interest` can change the query's rows.
    pub fn depends_on(&self, interest: &Interest) -> bool {
        self.topic.depends_on(interest) || (interest.is_scoped() && self.past_interests().any(|own| own == *interest))
    }

    /// Roughly how many rows must be examined to run the query.
    pub fn estimated_rows(&self, snapshot: &Snapshot) -> usize {
        let history = self.since.and_then(|since| snapshot.app_history(since));
        self.topic.estimated_rows(snapshot) + history.map_or(0, |history| history.apps.len())
    }

    /// How much of the query's period the cluster remembers.
    pub fn reach(&self, snapshot: &Snapshot) -> Option<HistoryReach> {
        Some(snapshot.app_history(self.since?)?.reach)
    }

    pub fn run(&self, snapshot: &Snapshot, now: Time) -> Listing {
        let columns = self.topic.kind().columns();
        let mut rows = self.topic.rows(snapshot, self, now);
        let interest = self.topic.interest();
        let history = self.since.map(|since| snapshot.status(&Interest::AppHistory(since)));
        let unread_history = history.filter(|status| !matches!(status, Status::Fresh { .. }));
        let status = unread_history.unwrap_or(snapshot.status(&interest)).clone();
        // A stale list reports that through its status, so its gap names only the rows that it already lacked.
        let gap = match status.as_of(now) {
            Status::Fresh { .. } => snapshot.gap(&self.requirements(&rows, now), now),
            _ => snapshot.missing_rows(&interest).cloned(),
        };
        let gap = gap.or_else(|| self.forgotten_rows(snapshot, now));
        let total = rows.len();
        let is_slurm = snapshot.is_slurm();
        let text_widths = text_widths(&rows, &columns, is_slurm);
        if let Some(filter) = &self.filter {
            rows.retain(|row| filter.matches(row.as_ref(), now));
        }
        if let Some(sort) = self.sort {
            rows = sort.sort_rows(rows, now);
        }
        Listing { columns, text_widths, rows, total, status, gap, is_slurm }
    }

    /// Describes the rows that are missing because the cluster has forgotten their apps. Usage lacks none, because each
    /// of its rows gives the period that it covers.
    fn forgotten_rows(&self, snapshot: &Snapshot, now: Time) -> Option<Text> {
        let HistoryReach::ForgottenBefore(time) = self.reach(snapshot)? else { return None };
        let gap = format!("the cluster remembers only the apps that ended in the last {}", units::age(now.since(time)));
        (!matches!(self.topic, Topic::Usage(_))).then(|| gap.into())
    }

    /// The data that this query requires to be complete. If the filter compares a figure that some app lacks, it also
    /// requires that no app's figures are hidden, because a hidden figure might have matched.
    fn requirements(&self, rows: &[Arc<dyn Row>], now: Time) -> Vec<DataRequirement> {
        let filter = self.filter.as_ref().filter(|_| self.topic.interest() == Interest::Apps);
        let may_miss_rows =
            filter.is_some_and(|filter| rows.iter().any(|row| filter.compares_unknown(row.as_ref(), now)));
        self.topic.requirements().into_iter().chain(may_miss_rows.then_some(DataRequirement::AppFigures)).collect()
    }
}

/// How many characters the text of each column needs, which is zero for a numeric column. `None` for a column that is
/// blank in every row, or that the cluster does not have.
fn text_widths(rows: &[Arc<dyn Row>], columns: &[Column], is_slurm: bool) -> Vec<Option<usize>> {
    let is_offered = |column: &Column| is_slurm || !column.is_for_slurm;
    let mut widths: Vec<_> =
        columns.iter().map(|column| (rows.is_empty() && is_offered(column)).then_some(0)).collect();
    // Each column that is still being measured, with how many more of its cells are needed. The rows are read in one pass,
    // since a column that is blank takes all of them.
    let cells_needed = |column: &Column| if column.kind.is_text() { ROWS_MEASURED } else { 1 };
    let offered = columns.iter().enumerate().filter(|(_, column)| is_offered(column));
    let mut unfinished: Vec<_> = offered.map(|(index, column)| (index, cells_needed(column))).collect();
    for row in rows {
        unfinished.retain_mut(|(index, cells)| {
            let value = row.value(*index);
            if !value.is_blank() {
                let width = if columns[*index].kind.is_text() { value.text_width() } else { 0 };
                widths[*index] = widths[*index].max(Some(width));
                *cells -= 1;
            }
            *cells > 0
        });
    }
    widths
}

impl Sort {
    /// The initial sort for a column: descending for numbers, and ascending for text.
    pub fn by(column: usize, kind: ColumnKind) -> Self {
        Self { column, direction: if kind.is_text() { Direction::Ascending } else { Direction::Descending } }
    }

    pub fn reversed(self) -> Self {
        let direction = match self.direction {
            Direction::Ascending => Direction::Descending,
            Direction::Descending => Direction::Ascending,
        };
        Self { direction, ..self }
    }

    /// Sorts `rows`. Ties are broken by row id, so that the order stays the same from one refresh to the next.
    fn sort_rows(self, rows: Vec<Arc<dyn Row>>, now: Time) -> Vec<Arc<dyn Row>> {
        let mut keyed: Vec<_> = rows.into_iter().map(|row| (row.value(self.column).rank(now), row.id(), row)).collect();
        keyed.sort_by(|a, b| self.compare(a.0.as_ref(), b.0.as_ref()).then_with(|| a.1.order(&b.1)));
        keyed.into_iter().map(|(.., row)| row).collect()
    }

    /// Compares two cells. Unknown values come last in either direction.
    fn compare(self, a: Option<&Scalar>, b: Option<&Scalar>) -> Ordering {
        match (a, b, self.direction) {
            (Some(a), Some(b), Direction::Ascending) => a.order(b),
            (Some(a), Some(b), Direction::Descending) => b.order(a),
            _ => a.is_none().cmp(&b.is_none()),
        }
    }
}

impl Listing {
    /// The indexes of the columns that are at least as important as `least`, and are not blank in every row.
    pub fn filled_columns(&self, least: Importance) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|at| self.columns[*at].importance <= least && self.text_widths[*at].is_some())
            .collect()
    }

    /// Each column that this cluster has, with its index.
    pub fn offered_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.columns.iter().enumerate().filter(|(_, column)| self.is_slurm || !column.is_for_slurm)
    }

    pub fn position(&self, id: &RowId) -> Option<usize> {
        self.rows.iter().position(|row| row.id() == *id)
    }
}

#[cfg(test)]
mod tests;
