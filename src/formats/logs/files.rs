//! How log4j names the files of one log, and pieces of such files in memory.

use std::cmp::Reverse;

use jiff::civil::Date;

use super::LogInput;
use crate::model::text::Text;

/// Whole lines from one file of a log.
pub struct LogChunk {
    pub family: Text,
    /// Whether the lines that were written just before these are known to be missing.
    pub follows_gap: bool,
    pub bytes: Vec<u8>,
}

impl LogChunk {
    pub fn input(&self) -> LogInput<'_> {
        LogInput {
            name: self.family.clone(),
            family: self.family.clone(),
            follows_gap: self.follows_gap,
            text: Box::new(self.bytes.as_slice()),
        }
    }
}

/// What the rotated files of one log have in common, such as `rm` for `rm.log.2.gz`.
pub fn family_of(file_name: &str) -> &str {
    file_name.rsplit_once(".log").map_or(file_name, |(family, _)| family)
}

/// A file's place among the rotated files of its log. The newest comes first in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogRotation {
    /// The file has been rotated this many times, as in `rm.log.2`.
    Count(u16),
    /// The file has this day's lines, as in `rm.log.2027-01-15`.
    Day(Reverse<Date>),
    Other,
}

impl LogRotation {
    pub fn of(file_name: &str) -> Self {
        let Some((_, suffix)) = file_name.trim_end_matches(".gz").rsplit_once(".log") else { return Self::Other };
        let Some(suffix) = suffix.get(1..) else { return Self::Count(0) };
        let count = suffix.parse().ok().filter(|count| *count < 1_000).map(Self::Count);
        count.or_else(|| Some(Self::Day(Reverse(Date::strptime("%F", suffix).ok()?)))).unwrap_or(Self::Other)
    }

    /// The suffix of the file that was written just before this one, if that is not among `all` although an older one
    /// is.
    pub fn missing_before(self, all: impl Iterator<Item = Self>) -> Option<String> {
        match (self, all.filter(|other| *other > self).min()?) {
            (Self::Count(own), Self::Count(older)) => (older > own + 1).then(|| (own + 1).to_string()),
            (Self::Day(Reverse(own)), Self::Day(Reverse(older))) => {
                own.yesterday().ok().filter(|day| *day > older).map(|day| day.to_string())
            }
            _ => None,
        }
    }
}

/// `bytes` without a last line that is still being written.
pub fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1)]
}
