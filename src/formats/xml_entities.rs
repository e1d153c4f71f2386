//! Reads the files that the external entities of an XML document refer to.
//!
//! Hadoop reads any address. Here only local files are read, and a file outside the document's folder is read only if
//! it holds markup. This way, an untrusted document cannot bring a key or a password into a message.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Component, Path};

use roxmltree::Node;

use super::xml::{self, FileLocation, LineIndex, MAX_EXPANSION_BYTES, NESTED_REFERENCES, Resolver, XmlError};

const MAX_ENTITIES: usize = 100;

/// The external entities of one document.
#[derive(Default)]
pub struct Entities {
    /// The content of each entity, by the address that the document gives for it.
    files: BTreeMap<String, (String, LineIndex)>,
    /// The error for the first entity that could not be read. It is reported only if the document uses that entity.
    failure: Option<XmlError>,
}

impl Entities {
    /// Reads every external entity that `text` declares.
    pub fn of(text: &str, lines: &LineIndex, resolve: Resolver) -> Result<Self, XmlError> {
        let mut entities = Self::default();
        let Some(declaration) = text.find("<!ENTITY") else { return Ok(entities) };
        let addresses = RefCell::new(Vec::new());
        let collect_address = |_: Option<&str>, address: &str| {
            addresses.borrow_mut().push(address.to_owned());
            Ok(Some(""))
        };
        xml::parse_with(text, lines, &collect_address)?;
        let location = lines.at(declaration);
        let addresses = addresses.take();
        let references = text.matches('&').count();
        for address in &addresses {
            let file = xml::resolve_href(lines.file(), address);
            match read(address, &file, lines.file(), resolve) {
                Ok(content) => {
                    let nesting = if content.contains('&') || text.matches("<!ENTITY").count() > addresses.len() {
                        NESTED_REFERENCES
                    } else {
                        1
                    };
                    if addresses.len() > MAX_ENTITIES
                        || content.len().saturating_mul(nesting).saturating_mul(references) > MAX_EXPANSION_BYTES
                    {
                        let limit = format!(
                            "its entities could expand to more than {} MiB, or to more than {MAX_ENTITIES} files",
                            MAX_EXPANSION_BYTES >> 20
                        );
                        return Err(XmlError::OverLimit { location, limit });
                    }
                    let lines = LineIndex::of(&file, &content);
                    entities.files.insert(address.clone(), (content, lines));
                }
                Err(cause) => {
                    let file = if address.contains("://") {
                        address.rsplit('@').next().unwrap_or_default().into()
                    } else {
                        file.into()
                    };
                    entities.failure.get_or_insert(XmlError::MissingInclude {
                        location: location.clone(),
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

    /// Replaces the parser's "unknown entity" error with the reason why the entity could not be read.
    pub fn explain(&self, error: XmlError) -> XmlError {
        let is_unknown = matches!(&error, XmlError::Malformed { cause, .. } if cause.raw().contains("unknown entity"));
        self.failure.clone().filter(|_| is_unknown).unwrap_or(error)
    }

    /// Finds where `element` was written: in the document, or in one of its entities. The parser gives a range but does
    /// not say which text the range is in, so this looks for the text that has the element there.
    pub fn location(&self, element: Node, lines: &LineIndex) -> FileLocation {
        let opening = format!("<{}", element.tag_name().name());
        let has_element = |text: &str| {
            text.get(element.range()).is_some_and(|found| found.starts_with(&opening) && found.ends_with('>'))
        };
        let entity =
            self.files.values().find(|(text, _)| !has_element(element.document().input_text()) && has_element(text));
        entity.map_or(lines, |(_, lines)| lines).location(element)
    }
}

/// If the document uses an entity that has a relative path, returns the location of its first entity declaration.
pub fn relative_use(text: &str, lines: &LineIndex) -> Option<FileLocation> {
    let declaration = text.find("<!ENTITY")?;
    let only_absolute =
        |_: Option<&str>, address: &str| Ok((address.starts_with('/') || address.contains(":/")).then_some(""));
    xml::parse_with(text, lines, &only_absolute).is_err().then(|| lines.at(declaration))
}

/// Reads the entity at `address`, which resolves to `file`, if the rules at the top of this module allow it.
fn read(address: &str, file: &str, document: &str, resolve: Resolver) -> Result<String, String> {
    if address.contains("://") && !address.starts_with("file://") {
        return Err("only local files are read".into());
    }
    let whole = resolve(file)?;
    // Drop the XML declaration, because the parser counts offsets from its end.
    let declared = whole.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>"));
    let content = declared.map_or(whole.as_str(), |(_, rest)| rest).to_owned();
    let below = Path::new(document).parent().and_then(|folder| Path::new(file).strip_prefix(folder).ok());
    let is_in_folder = below
        .is_some_and(|rest| rest.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)));
    if is_in_folder || content.trim_start().starts_with('<') {
        Ok(content)
    } else {
        Err("plain text is read only from the folder of the file that names it".into())
    }
}
