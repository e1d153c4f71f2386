//! A task's log on screen: following, wrapping and searching.

use std::sync::Arc;

use crate::model::log::{Log, LogRequest};
use crate::model::text::Text;

/// How much of the end of a log the console reads.
pub const TAIL_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub struct LogView {
    pub request: LogRequest,
    pub position: Position,
    pub lines: Lines,
    /// In lower case.
    pub search: String,
    /// The log on screen, and its lines made printable.
    shown: Option<Arc<Log>>,
    text: Arc<[String]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Following,
    /// With this line at the top. The text holds still meanwhile.
    At(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lines {
    Wrapped,
    /// With this many cells scrolled off to the left.
    Cut(u16),
}

impl LogView {
    pub fn new(request: LogRequest) -> Self {
        Self {
            request,
            position: Position::Following,
            lines: Lines::Wrapped,
            search: String::new(),
            shown: None,
            text: [].into(),
        }
    }

    pub fn log(&self) -> Option<&Log> {
        self.shown.as_deref()
    }

    pub fn text(&self) -> &[String] {
        &self.text
    }

    pub fn offer(&mut self, log: &Arc<Log>) {
        if self.shown.is_none() || (self.position == Position::Following && self.shown.as_ref() != Some(log)) {
            let text = log.from(0).replace('\t', "    ");
            // A tail begins in the middle of a line.
            let lines = text.lines().skip(usize::from(log.start() > 0 && text.trim_end().contains('\n')));
            self.text = lines.map(|line| Text::from(line).to_string()).collect();
            self.shown = Some(Arc::clone(log));
        }
    }

    /// The rows that `line` takes on a screen `width` cells wide.
    pub fn rows<'a>(&self, line: &'a str, width: usize) -> Vec<std::borrow::Cow<'a, str>> {
        match self.lines {
            Lines::Wrapped => textwrap::wrap(
                line,
                textwrap::Options::new(width.max(1)).wrap_algorithm(textwrap::WrapAlgorithm::FirstFit),
            ),
            Lines::Cut(_) => vec![line.into()],
        }
    }

    /// The line at the top when the last is at the bottom.
    pub fn last_top(&self, width: usize, height: usize) -> usize {
        let mut rows = 0;
        let overflows = |line: &String| {
            rows += self.rows(line, width).len();
            rows > height
        };
        self.text.iter().rposition(overflows).map_or(0, |at| (at + 1).min(self.text.len() - 1))
    }

    pub fn top(&self, width: usize, height: usize) -> usize {
        match self.position {
            Position::Following => self.last_top(width, height),
            Position::At(line) => line,
        }
    }

    pub fn matches(&self) -> impl DoubleEndedIterator<Item = usize> {
        let is_match = |at: &usize| !self.search.is_empty() && self.text[*at].to_lowercase().contains(&self.search);
        (0..self.text.len()).filter(is_match)
    }
}
