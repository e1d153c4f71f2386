//! XML from outside: parsed within limits, and with a line for each element.

use std::fmt;
use std::path::Path;

use regex::Regex;
use roxmltree::{Document, EntityResolver, Node, ParsingOptions};

use crate::model::text::Text;

const DEEPEST_ELEMENT: usize = 64;
pub const LARGEST_EXPANSION: usize = 64 << 20;
/// How many references the parser follows for each one in the document.
pub const NESTED_REFERENCES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Text,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Turns offsets in a text into places.
pub struct Lines {
    first: Place,
    ends: Vec<usize>,
}

impl Lines {
    pub fn of(file: &str, text: &str) -> Self {
        let breaks = text.match_indices(['\n', '\r']).map(|(offset, _)| offset);
        let ends = breaks.filter(|offset| !text[*offset..].starts_with("\r\n")).collect();
        Self { first: Place { file: file.into(), line: 1 }, ends }
    }

    /// For a text that is one string in another file.
    pub fn all_at(place: Place) -> Self {
        Self { first: place, ends: Vec::new() }
    }

    pub fn file(&self) -> &str {
        self.first.file.raw()
    }

    /// The place that is this many lines into the text.
    fn after(&self, lines: usize) -> Place {
        Place { file: self.first.file.clone(), line: self.first.line + lines.min(self.ends.len()) }
    }

    pub fn at(&self, offset: usize) -> Place {
        self.after(self.ends.partition_point(|end| *end < offset))
    }

    pub fn place(&self, node: Node) -> Place {
        self.at(node.range().start)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum XmlError {
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: Text, cause: Text },
    #[error("{} is not well-formed XML: {cause}", place.file)]
    Malformed { place: Place, cause: Text },
    #[error("{place} is past a limit: {limit}")]
    Excessive { place: Place, limit: String },
    #[error("{place} includes {file}, which cannot be read: {cause}")]
    Missing { place: Place, file: Text, cause: Text },
    #[error("{0} is included too deeply or too often; do the includes form a cycle?")]
    Cycle(Place),
    #[error("the value of {0} never stops expanding; do its ${{variables}} form a cycle?")]
    Expansion(Text),
}

/// External entities are left empty.
pub fn parse<'a>(text: &'a str, lines: &Lines) -> Result<Document<'a>, XmlError> {
    parse_with(text, lines, &|_, _| Ok(Some("")))
}

pub fn parse_with<'a>(
    text: &'a str,
    lines: &Lines,
    entities: &'a EntityResolver<'a>,
) -> Result<Document<'a>, XmlError> {
    if let Some(declaration) = text.find("<!ENTITY").filter(|_| could_explode(text)) {
        let limit = format!("its entities could expand to over {} MiB", LARGEST_EXPANSION >> 20);
        return Err(XmlError::Excessive { place: lines.at(declaration), limit });
    }
    let options = ParsingOptions { allow_dtd: true, entity_resolver: Some(entities), ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).map_err(|error| {
        let place = match error {
            roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
                lines.at(text.trim_end().len())
            }
            _ => lines.after((error.pos().row as usize).saturating_sub(1)),
        };
        XmlError::Malformed { place, cause: error.to_string().into() }
    })?;
    let too_deep = document.descendants().find(|node| node.ancestors().nth(DEEPEST_ELEMENT + 1).is_some());
    match too_deep.map(|node| lines.place(node)) {
        Some(place) => Err(XmlError::Excessive { place, limit: format!("elements nest over {DEEPEST_ELEMENT} deep") }),
        None => Ok(document),
    }
}

/// The parser limits how entities nest, but not how long they are, or how often they are used.
fn could_explode(text: &str) -> bool {
    let Ok(declaration) = Regex::new(r#"<!ENTITY[^"'>]*("[^"]*"|'[^']*')"#) else { return true };
    let starts = text.match_indices("<!ENTITY").take(NESTED_REFERENCES + 1);
    let values: Vec<_> = starts.filter_map(|(start, _)| declaration.find_at(text, start)).collect();
    let longest = values.iter().map(regex::Match::len).max().unwrap_or(0);
    let nesting = if values.iter().any(|value| value.as_str().contains('&')) { NESTED_REFERENCES } else { 1 };
    let references = text.matches('&').count();
    values.len() > NESTED_REFERENCES || longest.saturating_mul(nesting).saturating_mul(references) > LARGEST_EXPANSION
}

/// Whether it is `<property>` elements with nothing around them.
pub fn is_snippet(text: &str) -> bool {
    let mut rest = text.trim_start();
    while let Some((_, after)) = rest.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
        rest = after.trim_start();
    }
    rest.starts_with("<property")
}

/// A snippet as a whole file, on the same lines.
pub fn enclosed(snippet: &str) -> String {
    format!("<configuration>{snippet}</configuration>")
}

/// All the text inside an element.
pub fn text_of(element: Node) -> String {
    element.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
}

pub fn elements<'a, 'input>(parent: Node<'a, 'input>) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.children().filter(Node::is_element)
}

/// Gives the text of a file.
pub type Resolver<'a> = &'a dyn Fn(&str) -> Result<String, String>;

/// The file that `href` means, in the file `from`.
pub fn beside(from: &str, href: &str) -> String {
    let href = href.strip_prefix("file://").or(href.strip_prefix("file:")).unwrap_or(href);
    Path::new(from).with_file_name(href).to_string_lossy().into_owned()
}
