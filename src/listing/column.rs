//! Columns, and the rows that they read.

use std::cmp::Ordering;

use super::topics::pending::PendingGroup;
use super::value::Value;
use crate::model::alert::Rule;
use crate::model::event::Subject;
use crate::model::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its JSON field, and its name in filters and settings.
    pub name: &'static str,
    pub title: &'static str,
    pub kind: Kind,
    pub importance: Importance,
}

/// Decides how a column is sized, aligned and compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// Text whose end tells it from its neighbours, so a narrow column cuts its start.
    Id,
    State,
    Number,
    Memory,
    Share,
    Age,
    Time,
    /// A share, drawn as a bar.
    Gauge,
    /// A count, drawn with a bar.
    Bar,
}

impl Kind {
    /// Whether its values are words, which are aligned left and searched by a filter with no column.
    pub fn is_words(self) -> bool {
        matches!(self, Self::Text | Self::Id | Self::State)
    }
}

/// The least important columns are the first to go when there is no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    Essential,
    Major,
    Minor,
    /// Shown only on request.
    Wide,
}

/// A column, and how to read it from a row.
pub struct Field<R> {
    pub column: Column,
    read: fn(&R) -> Value,
}

pub const fn field<R>(
    name: &'static str,
    title: &'static str,
    kind: Kind,
    importance: Importance,
    read: fn(&R) -> Value,
) -> Field<R> {
    Field { column: Column { name, title, kind, importance }, read }
}

/// What keeps the cursor on the same row through refreshes, sorts and filters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowId {
    Subject(Subject),
    Pending(PendingGroup),
    Alert(Rule, Subject),
    Serial(u64),
    Name(Text),
}

impl RowId {
    /// What breaks a tie.
    pub fn order(&self, other: &RowId) -> Ordering {
        match (self, other) {
            (Self::Subject(a), Self::Subject(b)) => a.name().natural_cmp(&b.name()).then_with(|| a.cmp(b)),
            _ => self.cmp(other),
        }
    }
}

/// A kind of row. Implement this, and tables, filters, sorting and export all work.
pub trait Tabular: Sized + Send + Sync + 'static {
    const FIELDS: &'static [Field<Self>];

    fn id(&self) -> RowId;

    /// What the row is about, and so what keys act on.
    fn subject(&self) -> Option<Subject> {
        match self.id() {
            RowId::Subject(subject) => Some(subject),
            _ => None,
        }
    }

    /// Words that matter more than the row's figures, and may be drawn over them.
    fn remark(&self) -> Option<Text> {
        None
    }

    fn columns() -> Vec<Column> {
        Self::FIELDS.iter().map(|field| field.column).collect()
    }
}

/// [`Tabular`] with its type erased.
pub trait Row: Send + Sync {
    fn id(&self) -> RowId;
    fn subject(&self) -> Option<Subject>;
    fn remark(&self) -> Option<Text>;
    fn value(&self, column: usize) -> Value;
}

impl<R: Tabular> Row for R {
    fn id(&self) -> RowId {
        Tabular::id(self)
    }

    fn subject(&self) -> Option<Subject> {
        Tabular::subject(self)
    }

    fn remark(&self) -> Option<Text> {
        Tabular::remark(self)
    }

    fn value(&self, column: usize) -> Value {
        R::FIELDS.get(column).map_or(Value::Unknown, |field| (field.read)(self))
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("no column `{name}`; there are {known}")]
pub struct UnknownColumn {
    name: Text,
    known: String,
}

/// The column with this name or title, or else the first whose name begins so: `mem` is `memory_mb`.
pub fn find(columns: &[Column], name: &str) -> Result<usize, UnknownColumn> {
    let wanted = name.trim().to_lowercase();
    let by = |test: &dyn Fn(&Column) -> bool| columns.iter().position(test);
    by(&|column| column.name == wanted || column.name.strip_suffix("_mb") == Some(&wanted))
        .or_else(|| by(&|column| column.title.eq_ignore_ascii_case(&wanted)))
        .or_else(|| by(&|column| !wanted.is_empty() && column.name.starts_with(&wanted)))
        .ok_or_else(|| UnknownColumn {
            name: name.into(),
            known: columns.iter().map(|column| column.name).collect::<Vec<_>>().join(", "),
        })
}
