//! Siblings in the order in which they are served, kept sorted as each one changes.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

/// A policy's comparison, flattened: the first field that differs decides, and less goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub class: u64,
    pub first: u64,
    pub second: u64,
    /// Whose it is.
    pub id: u64,
}

/// Sorts as `figure` does, which is not negative. What is not a number goes with infinity.
pub fn sortable(figure: f64) -> u64 {
    if figure.is_nan() { f64::INFINITY } else { figure.abs() }.to_bits()
}

#[derive(Default)]
pub struct Line(BTreeSet<Rank>);

impl Line {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> {
        self.0.iter().copied()
    }

    /// A cursor, for a walk that changes other things as it goes.
    pub fn after(&self, last: Option<Rank>) -> Option<Rank> {
        match last {
            None => self.0.first().copied(),
            Some(last) => self.0.range((Excluded(last), Unbounded)).next().copied(),
        }
    }

    /// Moves a member from one seat to another. `None` is out of the line.
    pub fn reseat(&mut self, from: Option<Rank>, to: Option<Rank>) {
        if from != to {
            // The one that was just served is the first, and the cheapest to take out.
            if from.is_some() && from == self.after(None) {
                self.0.pop_first();
            } else if let Some(from) = from {
                self.0.remove(&from);
            }
            if let Some(to) = to {
                self.0.insert(to);
            }
        }
    }
}
