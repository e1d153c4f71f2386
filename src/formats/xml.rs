//! XML from outside: parsed within limits, and with a line for each element.

use std::fmt;
use std::path::Path;

use regex::Regex;
use roxmltree::{Document, Node, ParsingOptions};

use crate::model::text::Text;

const DEEPEST_ELEMENT: usize = 64;
const LARGEST_EXPANSION: usize = 64 << 20;
/// How many references the parser follows for each one in the document.
const NESTED_REFERENCES: usize = 256;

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
    file: Text,
    ends: Vec<usize>,
}

impl Lines {
    pub fn of(file: &str, text: &str) -> Self {
        let breaks = text.match_indices(['\n', '\r']).map(|(offset, _)| offset);
        Self { file: file.into(), ends: breaks.filter(|offset| !text[*offset..].starts_with("\r\n")).collect() }
    }

    pub fn at(&self, offset: usize) -> Place {
        Place { file: self.file.clone(), line: self.ends.partition_point(|end| *end < offset) + 1 }
    }

    pub fn place(&self, node: Node) -> Place {
        self.at(node.range().start)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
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

pub fn parse<'a>(text: &'a str, lines: &Lines) -> Result<Document<'a>, XmlError> {
    if let Some(declaration) = text.find("<!ENTITY").filter(|_| could_explode(text)) {
        let limit = format!("its entities could expand to over {} MiB", LARGEST_EXPANSION >> 20);
        return Err(XmlError::Excessive { place: lines.at(declaration), limit });
    }
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).map_err(|error| {
        let place = match error {
            roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
                lines.at(text.trim_end().len())
            }
            _ => Place { line: error.pos().row as usize, ..lines.at(0) },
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
