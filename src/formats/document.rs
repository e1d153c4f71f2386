//! JSON or YAML from outside: parsed within limits, and with a line for each value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use saphyr_parser::{Event, Parser, ScalarStyle, Tag};
use serde::de::IgnoredAny;

const DEEPEST_VALUE: usize = 200;
/// Of all that YAML's aliases repeat.
const MOST_REPEATED_BYTES: usize = 16 << 20;

static JSON_STRING: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).ok());

/// A value, and the line on which it starts.
#[derive(Clone, Debug)]
pub struct Element {
    pub line: usize,
    pub content: Content,
}

/// Numbers and truth values stay as they were written, since Hadoop's settings are all text.
#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(String),
    List(Vec<Element>),
    Map(Vec<(String, Element)>),
}

/// Why a document cannot be read. It never quotes the document, which may hold secrets.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct DocumentError {
    pub line: usize,
    cause: String,
}

impl Element {
    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    /// Empty unless it is a list.
    pub fn items(&self) -> &[Element] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    /// Empty unless it is a map.
    pub fn fields(&self) -> &[(String, Element)] {
        if let Content::Map(fields) = &self.content { fields } else { &[] }
    }

    /// Whatever the case of its name, which differs between a platform's tools. A null is no field.
    pub fn field(&self, name: &str) -> Option<&Element> {
        let (_, found) = self.fields().iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(found).filter(|found| !matches!(found.content, Content::Null))
    }

    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.field(name)?.text()
    }

    /// For a document that is a string inside another.
    pub fn move_to(&mut self, line: usize) {
        self.line = line;
        match &mut self.content {
            Content::List(items) => items.iter_mut().for_each(|item| item.move_to(line)),
            Content::Map(fields) => fields.iter_mut().for_each(|(_, value)| value.move_to(line)),
            Content::Null | Content::Text(_) => {}
        }
    }

    /// About how many bytes it takes, and how deep it is.
    fn extent(&self) -> (usize, usize) {
        let own = size_of::<Self>() + self.text().map_or(0, str::len);
        let inner = self
            .items()
            .iter()
            .map(|item| (0, item))
            .chain(self.fields().iter().map(|(key, value)| (key.len(), value)));
        inner.fold((own, 1), |(bytes, depth), (key_bytes, element)| {
            let (more, below) = element.extent();
            (bytes + key_bytes + more, depth.max(below + 1))
        })
    }
}

pub fn parse_json(text: &str) -> Result<Element, DocumentError> {
    // YAML's parser knows lines and takes any JSON, but also much that no platform would.
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| DocumentError {
        line: error.line().max(1),
        cause: format!("this is not well-formed JSON: {error}"),
    })?;
    // YAML lacks one thing of JSON's, the pair of `\u` escapes for one character, so such strings are spelt out.
    let spelt_out = |string: &Captures| {
        let decoded = Some(&string[0])
            .filter(|string| string.contains("\\u"))
            .and_then(|string| serde_json::from_str(string).ok());
        decoded.map_or_else(|| string[0].to_owned(), |decoded: serde_json::Value| decoded.to_string())
    };
    parse_yaml(&JSON_STRING.as_ref().map_or(text.into(), |string| string.replace_all(text, spelt_out)))
}

/// Several documents in one text become a list.
pub fn parse_yaml(text: &str) -> Result<Element, DocumentError> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| DocumentError {
            line: error.marker().line(),
            cause: format!("this is not well-formed YAML: {}", error.info()),
        })?;
        builder.take(event, span.start.line())?;
    }
    Ok(match <[Element; 1]>::try_from(builder.documents) {
        Ok([only]) => only,
        Err(several) => Element { line: 1, content: Content::List(several) },
    })
}

#[derive(Default)]
struct Builder {
    /// The lists and maps that have begun and not ended, outermost first.
    open: Vec<Collection>,
    anchors: BTreeMap<usize, Element>,
    repeated_bytes: usize,
    documents: Vec<Element>,
}

struct Collection {
    line: usize,
    anchor: usize,
    function: Option<String>,
    /// In a map, keys and values take turns.
    members: Vec<Element>,
}

/// The name in a tag such as CloudFormation's `!Ref`.
fn function(tag: Option<&Tag>) -> Option<String> {
    tag.filter(|tag| !tag.is_yaml_core_schema()).map(|tag| tag.suffix.clone())
}

impl Builder {
    fn take(&mut self, event: Event, line: usize) -> Result<(), DocumentError> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_null = style == ScalarStyle::Plain && ["", "~", "null"].contains(&&*text);
                let content = if is_null { Content::Null } else { Content::Text(text.into_owned()) };
                self.add(Element { line, content }, anchor, function(tag.as_deref()))
            }
            Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                self.open.push(Collection { line, anchor, function: function(tag.as_deref()), members: Vec::new() });
                self.check_limits(0, line)
            }
            Event::SequenceEnd => self.close(Content::List),
            Event::MappingEnd => self.close(map_of),
            Event::Alias(anchor) => {
                let element = self.anchors.get(&anchor).cloned().unwrap_or(Element { line, content: Content::Null });
                self.count_copy(&element)?;
                self.add(element, 0, None)
            }
            _ => Ok(()),
        }
    }

    fn close(&mut self, content: fn(Vec<Element>) -> Content) -> Result<(), DocumentError> {
        let Some(Collection { line, anchor, function, members }) = self.open.pop() else { return Ok(()) };
        self.add(Element { line, content: content(members) }, anchor, function)
    }

    /// `!Ref x` is added as JSON writes it, `{"Ref": "x"}`.
    fn add(&mut self, mut element: Element, anchor: usize, function: Option<String>) -> Result<(), DocumentError> {
        if let Some(name) = function {
            element = Element { line: element.line, content: Content::Map(vec![(name, element)]) };
        }
        if anchor > 0 {
            self.count_copy(&element)?;
            self.anchors.insert(anchor, element.clone());
        }
        self.open.last_mut().map_or(&mut self.documents, |parent| &mut parent.members).push(element);
        Ok(())
    }

    fn count_copy(&mut self, element: &Element) -> Result<(), DocumentError> {
        let (bytes, depth) = element.extent();
        self.repeated_bytes += bytes;
        self.check_limits(depth, element.line)
    }

    fn check_limits(&self, further_depth: usize, line: usize) -> Result<(), DocumentError> {
        if self.open.len() + further_depth > DEEPEST_VALUE {
            Err(DocumentError { line, cause: format!("values nest over {DEEPEST_VALUE} deep") })
        } else if self.repeated_bytes > MOST_REPEATED_BYTES {
            Err(DocumentError { line, cause: format!("its aliases expand to over {} MiB", MOST_REPEATED_BYTES >> 20) })
        } else {
            Ok(())
        }
    }
}

/// What a `<<` key merges in comes first, so that the map's own fields win.
fn map_of(members: Vec<Element>) -> Content {
    let mut merged = Vec::new();
    let mut own = Vec::new();
    let mut members = members.into_iter();
    while let Some((key, value)) = members.next().zip(members.next()) {
        match key.text() {
            Some("<<") => merged.extend(value.items().iter().rev().chain([&value]).flat_map(Element::fields).cloned()),
            name => own.push((name.unwrap_or_default().to_owned(), value)),
        }
    }
    let own_names: BTreeSet<_> = own.iter().map(|(name, _)| name).collect();
    merged.retain(|(name, _)| !own_names.contains(name));
    merged.extend(own);
    Content::Map(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_lines_and_its_numbers_as_written() {
        let document = parse_json("{\r\n\t\"a\":\t1.50,\r\n\t\"B\":[null,\"\\ud83d\\ude00\\/\"]}").unwrap();
        assert_eq!((document.text_of("a"), document.field("b").unwrap().line), (Some("1.50"), 3));
        assert_eq!(document.field("b").unwrap().items()[1].text(), Some("😀/"));
    }

    #[test]
    fn yaml_has_aliases_merges_and_functions() {
        let document = parse_yaml("base: &b {x: 1, y: 2}\nown:\n  <<: *b\n  y: !Ref Share\n").unwrap();
        let own = document.field("own").unwrap();
        assert_eq!((own.text_of("x"), own.field("y").unwrap().text_of("Ref")), (Some("1"), Some("Share")));
    }

    #[test]
    fn a_document_past_a_limit_is_refused() {
        let laughs: String =
            (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10))).collect();
        assert!(parse_yaml(&format!("a0: &a0 ha\n{laughs}")).unwrap_err().cause.contains("aliases"));
        assert!(parse_yaml(&"- ".repeat(10_000)).unwrap_err().cause.contains("nest"));
    }
}
