//! Styled paragraphs of text, which the console and the command line each display in their own way.

use super::text::Text;

/// A piece of text that is wrapped and styled as a unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Paragraph {
    pub voice: Voice,
    pub text: Text,
}

/// The role of a paragraph, which decides its indentation and its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    /// The title of a section.
    Heading,
    Plain,
    /// One item of a list.
    Item,
    Warning,
    /// A warning of serious harm.
    Danger,
    /// A suggested next step.
    Advice,
    /// A less important detail.
    Aside,
}

impl Voice {
    /// Makes a paragraph of `text` in this style.
    pub fn says(self, text: impl Into<Text>) -> Paragraph {
        Paragraph { voice: self, text: text.into() }
    }
}

/// Breaks `paragraphs` into lines of at most `width` cells, with a blank line before each heading.
pub fn lay_out(paragraphs: &[Paragraph], width: usize) -> Vec<(Voice, String)> {
    let mut lines = Vec::new();
    for paragraph in paragraphs {
        let style = paragraph.voice;
        let (first, rest) = match style {
            Voice::Item => ("  ", "    "),
            Voice::Warning | Voice::Danger => ("! ", "  "),
            Voice::Heading | Voice::Plain | Voice::Advice | Voice::Aside => ("", ""),
        };
        if style == Voice::Heading && !lines.is_empty() {
            lines.push((Voice::Plain, String::new()));
        }
        // Lines break only at spaces, so that names and settings stay whole and can be copied.
        let options = textwrap::Options::new(width.max(8))
            .initial_indent(first)
            .subsequent_indent(rest)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        let text = paragraph.text.to_string();
        lines.extend(textwrap::wrap(&text, options).into_iter().map(|line| (style, line.into_owned())));
    }
    lines
}
