//! The filter language, alike in the console and on the command line.
//!
//! ```text
//! etl  !spark  w-0[0-4]  queue=etl mem>4GiB  (user=bob or user~^svc) and age>=10m
//! ```

mod parse;

use std::cmp::Ordering;

use regex::Regex;

use super::column::{Column, Row};
use super::value::Value;
use crate::model::time::Time;

pub use self::parse::FilterError;

#[derive(Clone, Debug)]
pub struct Filter(Term);

#[derive(Clone, Debug)]
enum Term {
    All(Vec<Term>),
    Any(Vec<Term>),
    Not(Box<Term>),
    /// A pattern found in one of these columns.
    Search(Vec<usize>, Regex),
    /// In lower case.
    Is(usize, String),
    Compare(usize, &'static [Ordering], f64),
}

impl Filter {
    /// `None` if there is nothing in `text` to filter by.
    pub fn parse(text: &str, columns: &[Column]) -> Result<Option<Filter>, FilterError> {
        Ok(parse::parse(text, columns)?.map(Filter))
    }

    pub fn matches(&self, row: &dyn Row, now: Time) -> bool {
        self.0.matches(row, now)
    }

    /// Whether it compares a figure that `row` lacks.
    pub fn lacks_figure(&self, row: &dyn Row, now: Time) -> bool {
        self.0.lacks_figure(row, now)
    }

    /// The one value that every matching row has in `column`, so that a source can fetch less.
    pub fn required(&self, column: usize) -> Option<&str> {
        self.0.required(column)
    }

    /// Replaces each value that `column` is said to equal, where `replacement` has one for it.
    pub fn replace_values(&mut self, column: usize, replacement: &dyn Fn(&str) -> Option<String>) {
        self.0.replace_values(column, replacement);
    }
}

impl Term {
    fn matches(&self, row: &dyn Row, now: Time) -> bool {
        match self {
            Self::All(terms) => terms.iter().all(|term| term.matches(row, now)),
            Self::Any(terms) => terms.iter().any(|term| term.matches(row, now)),
            Self::Not(term) => !term.matches(row, now),
            Self::Search(columns, pattern) => {
                columns.iter().filter_map(|column| row.value(*column).text()).any(|text| pattern.is_match(text.raw()))
            }
            Self::Is(column, wanted) => is(&row.value(*column), wanted),
            Self::Compare(column, accepted, limit) => (row.value(*column).number(now))
                .and_then(|number| number.partial_cmp(limit))
                .is_some_and(|order| accepted.contains(&order)),
        }
    }

    fn lacks_figure(&self, row: &dyn Row, now: Time) -> bool {
        match self {
            Self::All(terms) | Self::Any(terms) => terms.iter().any(|term| term.lacks_figure(row, now)),
            Self::Not(term) => term.lacks_figure(row, now),
            Self::Compare(column, ..) => row.value(*column).number(now).is_none(),
            Self::Is(..) | Self::Search(..) => false,
        }
    }

    fn required(&self, column: usize) -> Option<&str> {
        match self {
            Self::Is(at, wanted) if *at == column => Some(wanted),
            Self::All(terms) => terms.iter().find_map(|term| term.required(column)),
            _ => None,
        }
    }

    fn replace_values(&mut self, column: usize, replacement: &dyn Fn(&str) -> Option<String>) {
        match self {
            Self::All(terms) | Self::Any(terms) => {
                terms.iter_mut().for_each(|term| term.replace_values(column, replacement))
            }
            Self::Not(term) => term.replace_values(column, replacement),
            Self::Is(at, wanted) if *at == column => {
                *wanted = replacement(wanted).as_ref().unwrap_or(wanted).to_lowercase()
            }
            Self::Is(..) | Self::Search(..) | Self::Compare(..) => {}
        }
    }
}

fn is(value: &Value, wanted: &str) -> bool {
    let text = value.text().unwrap_or_default().raw().to_lowercase();
    match value {
        // `etl` is `root.etl` and everything below it.
        Value::Queue(_) | Value::Branch(..) => format!(".{text}.").contains(&format!(".{wanted}.")),
        // A host stands for `host:port`.
        _ => {
            text == wanted
                || text.rsplit_once(':').is_some_and(|(host, port)| host == wanted && port.parse::<u16>().is_ok())
        }
    }
}
