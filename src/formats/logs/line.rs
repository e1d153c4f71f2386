//! Splits the first line of a log entry into its time, its logger and its message, in each layout that sites use.

use std::ops::Range;

use jiff::civil::DateTime;

/// The start of an entry. Its ranges are positions in the line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LineHead {
    /// A log's times have no zone.
    pub local_time: DateTime,
    pub logger: Range<usize>,
    pub message_start: usize,
}

impl LineHead {
    /// Returns `None` for a line that continues the entry before it, or that is no part of a log.
    pub fn parse(line: &str) -> Option<Self> {
        let (local_time, rest) = time(line)?;
        let (level, rest) = rest.trim_start_matches(' ').split_once(' ')?;
        if !matches!(level.trim_matches(['[', ']']), "INFO" | "WARN" | "DEBUG" | "ERROR" | "FATAL" | "TRACE") {
            return None;
        }
        let rest = rest.trim_start_matches(' ');
        // Tez and Hive name the thread before the logger.
        let from_logger = if rest.starts_with('[') { rest.split_once("] ")?.1 } else { rest };
        let (logger, rest) = from_logger.split_once(' ').unwrap_or((from_logger, ""));
        let message = if logger.ends_with(':') { rest } else { after_separator(rest)? };
        let logger_start = line.len() - from_logger.len();
        Some(Self {
            local_time,
            logger: logger_start..logger_start + logger.len(),
            message_start: line.len() - message.len(),
        })
    }
}

/// The time of each entry in `text`, which may begin and end in the middle of a line.
pub fn local_times(text: &str) -> impl DoubleEndedIterator<Item = DateTime> {
    text.lines().filter_map(|line| Some(LineHead::parse(line)?.local_time))
}

/// The message in what follows the logger: `- MESSAGE`, EMR's `(THREAD): MESSAGE`, or Ambari's `(PLACE) - MESSAGE`.
fn after_separator(text: &str) -> Option<&str> {
    let after_bracket =
        |(at, _): (usize, &str)| text[at..].strip_prefix("): ").or_else(|| text[at..].strip_prefix(") - "));
    text.strip_prefix("- ").or_else(|| text.strip_prefix('(').and(text.match_indices(')').find_map(after_bracket)))
}

/// Reads `2026-12-26 21:14:33,631`, with or without its milliseconds, or `26/12/26 21:14:33`.
fn time(line: &str) -> Option<(DateTime, &str)> {
    let digits = |text: &[u8]| {
        text.iter().try_fold(0, |value: i16, byte| byte.is_ascii_digit().then(|| value * 10 + i16::from(byte - b'0')))
    };
    let (year, rest) = match line.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', ..] => (digits(&line.as_bytes()[..4])?, line.get(5..)?),
        [_, _, b'/', _, _, b'/', ..] => (2000 + digits(&line.as_bytes()[..2])?, line.get(3..)?),
        _ => return None,
    };
    let text @ [_, _, _, _, _, b' ' | b'T', _, _, b':', _, _, b':', _, _, fraction @ ..] = rest.as_bytes() else {
        return None;
    };
    let part = |at: usize| Some(digits(&text[at..at + 2])? as i8);
    let (milliseconds, length) = match fraction {
        [b',' | b'.', _, _, _, ..] => (digits(&fraction[1..4])?, 18),
        _ => (0, 14),
    };
    let nanoseconds = i32::from(milliseconds) * 1_000_000;
    let time = DateTime::new(year, part(0)?, part(3)?, part(6)?, part(9)?, part(12)?, nanoseconds).ok()?;
    Some((time, rest.get(length..)?))
}
