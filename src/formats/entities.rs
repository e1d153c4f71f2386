//! The files that a document's external entities stand for.
//!
//! Hadoop reads any address. Here only local files are read, and from outside the document's folder only
//! markup, so that a stranger's file cannot bring a key or a password into a message.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Component, Path};

use roxmltree::Node;

use super::xml::{self, LARGEST_EXPANSION, Lines, NESTED_REFERENCES, Place, Resolver, XmlError};

const MOST_ENTITIES: usize = 100;

/// The external entities of one document, by the address that it gives for each.
#[derive(Default)]
pub struct Entities {
    files: BTreeMap<String, (String, Lines)>,
    /// Of the first that could not be read. It matters only if that one is used.
    failure: Option<XmlError>,
}

impl Entities {
    pub fn of(text: &str, lines: &Lines, resolve: Resolver) -> Result<Self, XmlError> {
        let mut entities = Self::default();
        let Some(declaration) = text.find("<!ENTITY") else { return Ok(entities) };
        let addresses = RefCell::new(Vec::new());
        let note = |_: Option<&str>, address: &str| {
            addresses.borrow_mut().push(address.to_owned());
            Ok(Some(""))
        };
        xml::parse_with(text, lines, &note)?;
        let place = lines.at(declaration);
        let addresses = addresses.take();
        let references = text.matches('&').count();
        for address in &addresses {
            let file = xml::beside(lines.file(), address);
            match read(address, &file, lines.file(), resolve) {
                Ok(content) => {
                    let nesting = if content.contains('&') || text.matches("<!ENTITY").count() > addresses.len() {
                        NESTED_REFERENCES
                    } else {
                        1
                    };
                    if addresses.len() > MOST_ENTITIES
                        || content.len().saturating_mul(nesting).saturating_mul(references) > LARGEST_EXPANSION
                    {
                        let limit = format!(
                            "its entities could expand to over {} MiB, or {MOST_ENTITIES} files",
                            LARGEST_EXPANSION >> 20
                        );
                        return Err(XmlError::Excessive { place, limit });
                    }
                    let lines = Lines::of(&file, &content);
                    entities.files.insert(address.clone(), (content, lines));
                }
                Err(cause) => {
                    let file = if address.contains("://") {
                        address.rsplit('@').next().unwrap_or_default().into()
                    } else {
                        file.into()
                    };
                    entities.failure.get_or_insert(XmlError::Missing {
                        place: place.clone(),
                        file,
                        cause: cause.into(),
                    });
                }
            }
        }
        Ok(entities)
    }

    pub fn text(&self, address: &str) -> Option<&str> {
        self.files.get(address).map(|(text, _)| text.as_str())
    }

    /// The better explanation, where the parser failed for want of an entity.
    pub fn explain(&self, error: XmlError) -> XmlError {
        let is_unknown = matches!(&error, XmlError::Malformed { cause, .. } if cause.raw().contains("unknown entity"));
        self.failure.clone().filter(|_| is_unknown).unwrap_or(error)
    }

    /// An element's range is within the text that it came from, which the parser does not name.
    pub fn place(&self, element: Node, lines: &Lines) -> Place {
        let opening = format!("<{}", element.tag_name().name());
        let holds = |text: &str| {
            text.get(element.range()).is_some_and(|found| found.starts_with(&opening) && found.ends_with('>'))
        };
        let entity = self.files.values().find(|(text, _)| !holds(element.document().input_text()) && holds(text));
        entity.map_or(lines, |(_, lines)| lines).place(element)
    }
}

/// Where a document declares entities, if it uses one that it names by a relative path.
pub fn relative_use(text: &str, lines: &Lines) -> Option<Place> {
    let declaration = text.find("<!ENTITY")?;
    let only_absolute =
        |_: Option<&str>, address: &str| Ok((address.starts_with('/') || address.contains(":/")).then_some(""));
    xml::parse_with(text, lines, &only_absolute).is_err().then(|| lines.at(declaration))
}

fn read(address: &str, file: &str, document: &str, resolve: Resolver) -> Result<String, String> {
    if address.contains("://") && !address.starts_with("file://") {
        return Err("only local files are read".into());
    }
    let whole = resolve(file)?;
    // The parser counts offsets from the end of a declaration.
    let declared = whole.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>"));
    let content = declared.map_or(whole.as_str(), |(_, rest)| rest).to_owned();
    let below = Path::new(document).parent().and_then(|folder| Path::new(file).strip_prefix(folder).ok());
    let is_near = below
        .is_some_and(|rest| rest.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)));
    if is_near || content.trim_start().starts_with('<') {
        Ok(content)
    } else {
        Err("plain text is read only from the folder of the file that names it".into())
    }
}
