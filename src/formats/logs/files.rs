//! How log4j names the files of one log, and pieces of such files in memory.

use super::LogInput;
use crate::model::text::Text;

/// Whole lines from one file of a log.
pub struct LogChunk {
    pub family: Text,
    /// Whether the lines that were written just before these are known to be missing.
    pub follows_hole: bool,
    pub bytes: Vec<u8>,
}

impl LogChunk {
    pub fn input(&self) -> LogInput<'_> {
        LogInput {
            name: self.family.clone(),
            family: self.family.clone(),
            follows_hole: self.follows_hole,
            text: Box::new(self.bytes.as_slice()),
        }
    }
}

/// What the rotated files of one log have in common, such as `rm` for `rm.log.2.gz`.
pub fn family_of(file_name: &str) -> &str {
    file_name.rsplit_once(".log").map_or(file_name, |(family, _)| family)
}

/// How often a file has been rotated, if its name has a number and not a date.
pub fn rotation_of(file_name: &str) -> Option<u16> {
    match file_name.rsplit_once(".log")?.1.trim_end_matches(".gz") {
        "" => Some(0),
        suffix => suffix.strip_prefix('.')?.parse().ok().filter(|rotation| *rotation < 1_000),
    }
}

/// `bytes` without a last line that is still being written.
pub fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1)]
}
