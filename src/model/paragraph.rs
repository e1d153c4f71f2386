//! Styled paragraphs of text, which the console and the command line each display in their own way.

use super::text::Text;

/// A piece of text that is wrapped and styled as a unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Paragraph {
    pub style: TextStyle,
    pub text: Text,
}

/// The role of a paragraph, which decides its indentation and its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextStyle {
    /// The title of a section.
    Heading,
    Plain,
    /// Plain text that holds a command or a quotation, so that no word of it may be changed.
    Verbatim,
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

impl TextStyle {
    /// Makes a paragraph of `text` in this style.
    pub fn paragraph(self, text: impl Into<Text>) -> Paragraph {
        Paragraph { style: self, text: text.into() }
    }
}

/// Breaks `paragraphs` into lines of at most `width` cells, with a blank line before each heading.
pub fn lay_out(paragraphs: &[Paragraph], width: usize) -> Vec<(TextStyle, String)> {
    let mut lines = Vec::new();
    for paragraph in paragraphs {
        let style = paragraph.style;
        let (first, rest) = match style {
            TextStyle::Item => ("  ", "    "),
            TextStyle::Warning | TextStyle::Danger => ("! ", "  "),
            TextStyle::Heading | TextStyle::Plain | TextStyle::Verbatim | TextStyle::Advice | TextStyle::Aside => {
                ("", "")
            }
        };
        if style == TextStyle::Heading && !lines.is_empty() {
            lines.push((TextStyle::Plain, String::new()));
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
