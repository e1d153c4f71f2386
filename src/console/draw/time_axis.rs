//! Maps a period of time to the columns of a chart, and labels it.

use std::time::Duration;

use crate::model::time::{Clock, Time};

/// The intervals between labels to choose from, in seconds.
const LABEL_INTERVALS: [i64; 16] =
    [5, 10, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200, 86_400, 604_800, 2_419_200];
/// The fewest columns from the start of one label to the start of the next.
const LABEL_SPACING: i64 = 12;

/// The columns of a chart. Each covers a fixed interval of the clock, so that it keeps its height as it moves left.
#[derive(Clone, Copy)]
pub(super) struct TimeAxis {
    end: Time,
    column_ms: i64,
    pub columns: usize,
}

impl TimeAxis {
    /// An axis of `columns` columns that covers `length`, and whose last column holds the time `end`.
    pub fn new(end: Time, length: Duration, columns: usize) -> Self {
        let column_ms = length.as_millis().div_ceil(columns.max(1) as u128).max(1);
        Self { end, column_ms: column_ms.try_into().unwrap_or(i64::MAX), columns }
    }

    /// The column that holds `time`. It is negative for a time before the axis.
    pub fn column_of(self, time: Time) -> i64 {
        let from_end = self.end.0.div_euclid(self.column_ms).saturating_sub(time.0.div_euclid(self.column_ms));
        (self.columns as i64 - 1).saturating_sub(from_end)
    }

    /// The start and the end of each column, from left to right.
    pub fn periods(self) -> impl Iterator<Item = (Time, Time)> {
        (0..self.columns as i64).rev().map(move |from_end| {
            let start = self.end.0.div_euclid(self.column_ms).saturating_sub(from_end).saturating_mul(self.column_ms);
            (Time(start), self.end.min(Time(start.saturating_add(self.column_ms - 1))))
        })
    }

    /// One line with round times below their columns, and with `last` at the right end.
    pub fn labels(self, clock: &Clock, last: &str) -> String {
        let wide_enough = |seconds: &i64| seconds * 1000 >= self.column_ms.saturating_mul(LABEL_SPACING);
        let seconds = LABEL_INTERVALS.into_iter().find(wide_enough).unwrap_or(i64::from(i32::MAX));
        let interval = Duration::from_secs(seconds as u64);
        let format = match seconds {
            ..60 => "%H:%M:%S",
            60..43_200 => "%H:%M",
            _ => "%b %d",
        };
        let room = self.columns.saturating_sub(last.len());
        let mut line = String::new();
        for (column, (from, to)) in self.periods().enumerate() {
            let round = Time(from.0.saturating_sub(1)).next_multiple_of(interval);
            // A simulation's clock starts at zero.
            let Some(at) = round.timestamp().filter(|_| round <= to && from >= Time(0)) else { continue };
            let label = at.to_zoned_datetime(clock.zone.clone()).strftime(format).to_string();
            if column >= line.len() && column + label.len() < room {
                line = format!("{line:column$}{label}");
            }
        }
        format!("{line:room$}{last}")
    }
}
