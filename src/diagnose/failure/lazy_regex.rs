//! A regular expression that is compiled when it is first used.

use std::sync::OnceLock;

use regex::{Captures, Regex};

/// A fixed pattern. An invalid one matches nothing, which the tests of its rule would show.
pub(super) struct TextPattern {
    source: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

impl TextPattern {
    pub const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }

    pub fn all<'t>(&self, text: &'t str) -> impl Iterator<Item = Captures<'t>> {
        self.compiled.get_or_init(|| Regex::new(self.source).ok()).iter().flat_map(|regex| regex.captures_iter(text))
    }

    pub fn first<'t>(&self, text: &'t str) -> Option<Captures<'t>> {
        self.all(text).next()
    }

    /// The text of the first group in the first match.
    pub fn group<'t>(&self, text: &'t str) -> Option<&'t str> {
        Some(self.first(text)?.get(1)?.as_str())
    }
}
