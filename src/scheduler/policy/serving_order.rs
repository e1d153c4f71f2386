//! The order in which sibling queues, or the apps of a leaf, are served. It is kept sorted as each member changes.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

/// The sort key of a queue or an app, which stands in for a policy's comparator. The first field that differs decides,
/// and the lower rank is served first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Separates the cases that the policy treats differently, such as queues below and above their minimum.
    pub class: u64,
    /// The figure that orders the members of one class.
    pub first: u64,
    /// The figure that breaks a tie in `first`.
    pub second: u64,
    /// Identifies the queue or the app, and breaks any remaining tie.
    pub id: u64,
}

/// An integer that sorts in the same way as `figure`, which must not be negative. NaN sorts as infinity.
pub fn sortable(figure: f64) -> u64 {
    if figure.is_nan() { f64::INFINITY } else { figure.abs() }.to_bits()
}

/// The ranks of the queues or apps that want resources. The first is served first.
#[derive(Default)]
pub struct ServingOrder(BTreeSet<Rank>);

impl ServingOrder {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> {
        self.0.iter().copied()
    }

    /// The rank that follows `last`, or the first rank if `last` is `None`. Unlike an iterator, this lets the caller
    /// change other data between steps.
    pub fn after(&self, last: Option<Rank>) -> Option<Rank> {
        match last {
            None => self.0.first().copied(),
            Some(last) => self.0.range((Excluded(last), Unbounded)).next().copied(),
        }
    }

    /// Changes a member's rank. `from` is `None` to add the member, and `to` is `None` to remove it.
    pub fn rerank(&mut self, from: Option<Rank>, to: Option<Rank>) {
        if from != to {
            // The member that was just served is usually the first, which is the cheapest to remove.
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
