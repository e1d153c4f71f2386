//! The state of a task's log on the screen: following, wrapping and searching.

use std::sync::Arc;

use crate::model::log::{Log, LogRequest};
use crate::model::text::Text;

/// How much of the end of a log the console reads.
pub const TAIL_BYTES: u64 = 256 << 10;

const QUOTE_CHARS_SEARCHED: usize = 60;

/// A task's log as the user is reading it.
#[derive(Clone)]
pub struct LogView {
    pub request: LogRequest,
    pub position: LogPosition,
    pub wrapping: LineWrapping,
    /// The text that is being searched for, in lower case.
    pub search: String,
    /// The version of the log that is on the screen.
    shown: Option<Arc<Log>>,
    /// The lines of `shown`, made printable.
    text: Arc<[String]>,
}

/// Which part of a log is on the screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogPosition {
    /// The end of the log is shown, and new lines appear as they arrive.
    Following,
    /// The line with this index is at the top. The text is not updated meanwhile.
    At(usize),
    /// The line with this index is shown with what led up to it. The text is not updated meanwhile.
    Around(usize),
}

/// What happens to a line of a log that is wider than the screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineWrapping {
    Wrapped,
    /// The line is cut off, and this many cells are scrolled out of view on the left.
    Cut(u16),
}

impl LogView {
    pub fn new(request: LogRequest) -> Self {
        Self {
            request,
            position: LogPosition::Following,
            wrapping: LineWrapping::Wrapped,
            search: String::new(),
            shown: None,
            text: [].into(),
        }
    }

    /// A view that opens at the last line with `quote`, if the log has one.
    pub fn at_quote(request: LogRequest, quote: Option<&Text>) -> Self {
        // A quote may have been cut short, or joined from two lines.
        let start = |quote: &Text| quote.to_string().to_lowercase().chars().take(QUOTE_CHARS_SEARCHED).collect();
        Self { search: quote.map(start).unwrap_or_default(), ..Self::new(request) }
    }

    pub fn log(&self) -> Option<&Log> {
        self.shown.as_deref()
    }

    pub fn text(&self) -> &[String] {
        &self.text
    }

    /// Shows a newer version of the log, unless the user has scrolled away from its end.
    pub fn update_log(&mut self, log: &Arc<Log>) {
        if self.shown.is_none() || (self.position == LogPosition::Following && self.shown.as_ref() != Some(log)) {
            let text = log.text_from(0).replace('\t', "    ");
            // The tail of a longer log starts in the middle of a line, so that line is skipped.
            let lines = text.lines().skip(usize::from(log.start() > 0 && text.trim_end().contains('\n')));
            self.text = lines.map(|line| Text::from(line).to_string()).collect();
            if self.shown.replace(Arc::clone(log)).is_none() {
                self.go_to_quote();
            }
        }
    }

    /// Scrolls to the last match of the search that the view was opened with. If no line has all of it, the part before
    /// its first colon is tried, which is the name of an exception.
    fn go_to_quote(&mut self) {
        if self.matches().next().is_none() {
            self.search.truncate(self.search.find(':').unwrap_or(0));
        }
        let found = self.matches().next_back();
        match found {
            Some(line) => self.position = LogPosition::Around(line),
            None => self.search.clear(),
        }
    }

    /// The rows that `line` takes on a screen `width` cells wide.
    pub fn rows<'a>(&self, line: &'a str, width: usize) -> Vec<std::borrow::Cow<'a, str>> {
        match self.wrapping {
            LineWrapping::Wrapped => textwrap::wrap(
                line,
                textwrap::Options::new(width.max(1)).wrap_algorithm(textwrap::WrapAlgorithm::FirstFit),
            ),
            LineWrapping::Cut(_) => vec![line.into()],
        }
    }

    /// The index of the top line when the log is scrolled to its end.
    pub fn last_top(&self, width: usize, height: usize) -> usize {
        self.first_that_fits(self.text.len(), width, height).min(self.text.len().saturating_sub(1))
    }

    /// The index of the earliest line from which all lines before `end` fit in `height` rows.
    fn first_that_fits(&self, end: usize, width: usize, height: usize) -> usize {
        let mut rows = 0;
        let overflows = |line: &String| {
            rows += self.rows(line, width).len();
            rows > height
        };
        self.text.iter().take(end).rposition(overflows).map_or(0, |at| at + 1)
    }

    /// The index of the line at the top of the screen.
    pub fn top(&self, width: usize, height: usize) -> usize {
        match self.position {
            LogPosition::Following => self.last_top(width, height),
            LogPosition::At(line) => line,
            LogPosition::Around(line) => {
                self.first_that_fits(line, width, height / 3).min(self.last_top(width, height))
            }
        }
    }

    /// The indexes of the lines that contain the search text.
    pub fn matches(&self) -> impl DoubleEndedIterator<Item = usize> {
        let is_match = |at: &usize| !self.search.is_empty() && self.text[*at].to_lowercase().contains(&self.search);
        (0..self.text.len()).filter(is_match)
    }
}
