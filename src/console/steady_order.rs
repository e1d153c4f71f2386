//! Keeps rows that are ordered by their size from swapping places at every refresh.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use crate::listing::column::{Row, RowId};

/// A row changes its place only once its size has grown or shrunk by this factor.
const FACTOR: i64 = 2;
/// Only this many of the first rows are kept steady, so that the cost does not grow with the cluster.
const ROWS_KEPT_STEADY: usize = 300;

/// The size by which each row was last placed.
#[derive(Clone, Default)]
pub struct SteadyOrder(HashMap<RowId, i64>);

impl SteadyOrder {
    /// Reorders each run of rows that have a `size`. A row without one stays where it is.
    pub fn apply(&mut self, rows: &mut [Arc<dyn Row>], size: impl Fn(&dyn Row) -> Option<i64>) {
        let count = rows.len().min(ROWS_KEPT_STEADY);
        let placing = |row: &Arc<dyn Row>| {
            let now = size(row.as_ref())?;
            let is_near = |before: &i64| now <= before.saturating_mul(FACTOR) && *before <= now.saturating_mul(FACTOR);
            Some((row.id(), self.0.get(&row.id()).copied().filter(is_near).unwrap_or(now)))
        };
        self.0 = rows[..count].iter().filter_map(placing).collect();
        let is_placed = |row: &Arc<dyn Row>| self.0.contains_key(&row.id());
        for run in rows[..count].chunk_by_mut(|one, next| is_placed(one) && is_placed(next)) {
            run.sort_by_cached_key(|row| (Reverse(self.0.get(&row.id()).copied()), row.id()));
        }
    }
}
