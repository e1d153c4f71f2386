//! Running text that the console and the command line each lay out in their own way.

use super::text::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Paragraph {
    pub voice: Voice,
    pub text: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    /// It starts a section.
    Heading,
    Plain,
    /// One of a list.
    Item,
    Warning,
    Danger,
    Advice,
    Aside,
}

impl Voice {
    pub fn says(self, text: impl Into<Text>) -> Paragraph {
        Paragraph { voice: self, text: text.into() }
    }
}

/// Breaks `paragraphs` into lines of at most `width` cells, with a blank line before each heading.
pub fn lay_out(paragraphs: &[Paragraph], width: usize) -> Vec<(Voice, String)> {
    let mut lines = Vec::new();
    for Paragraph { voice, text } in paragraphs {
        let (first, rest) = match voice {
            Voice::Item => ("  ", "    "),
            Voice::Warning | Voice::Danger => ("! ", "  "),
            Voice::Heading | Voice::Plain | Voice::Advice | Voice::Aside => ("", ""),
        };
        if *voice == Voice::Heading && !lines.is_empty() {
            lines.push((Voice::Plain, String::new()));
        }
        // Names and settings stay whole, so that they can be copied.
        let options = textwrap::Options::new(width.max(8))
            .initial_indent(first)
            .subsequent_indent(rest)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        lines.extend(textwrap::wrap(&text.to_string(), options).into_iter().map(|line| (*voice, line.into_owned())));
    }
    lines
}
