//! Parses YARN's replies, and converts them to the model.

pub mod apps;
pub mod capacity;
mod capacity_keys;
pub mod cluster;
pub mod containers;
pub mod fair;
pub mod jmx;
pub mod job_history;
mod lenient;
pub mod log_stream;
pub mod logs;
pub mod nodes;
pub mod scheduler;

use self::lenient::{Lenient, MOST_LISTED_MIB, ParseError, object, reserve_memory};
use super::access::{RequestError, RestReply, UnexpectedReply};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::time::Time;

/// The whole reply to one call, from which we keep only what is inside its wrapper.
pub trait Document: Lenient {
    type Content;

    /// The content of the reply. `None` if the wrapper is missing: such a reply is not YARN's, and must not be taken
    /// for an empty list.
    fn content(self) -> Option<Self::Content>;

    /// Parses the reply as XML. This is for the one call that some releases answer in XML, whatever format was asked
    /// for.
    fn from_xml(_text: &str) -> Option<Self::Content> {
        None
    }
}

impl RestReply {
    /// Parses the body as a `D`, and returns its content.
    pub fn read<D: Document>(&self) -> Result<D::Content, RequestError> {
        self.parse::<D>().inspect_err(|error| tracing::warn!(%error, "could not understand a reply"))
    }

    fn parse<D: Document>(&self) -> Result<D::Content, RequestError> {
        let what = match lenient::parse::<D>(&self.body).map(D::content) {
            Ok(Some(content)) => return Ok(content),
            Ok(None) => "JSON of another shape".into(),
            Err(ParseError::TooManyRows) => {
                return Err(RequestError::TooLarge { server: self.server.clone(), limit_mib: MOST_LISTED_MIB });
            }
            Err(_) if self.body.trim_ascii_start().starts_with(b"<") => {
                match D::from_xml(&String::from_utf8_lossy(&self.body)) {
                    Some(content) => return Ok(content),
                    None => "an HTML page".into(),
                }
            }
            Err(_) if self.body.is_empty() => "an empty reply".into(),
            Err(ParseError::Malformed(error)) => format!("broken JSON ({error})").into(),
        };
        Err(RequestError::NotYarn { server: self.server.clone(), what: UnexpectedReply::Other(what) })
    }
}

object! {
    /// An amount of memory, vcores and any other resource types.
    pub struct Resource {
        "memory" => memory: Option<i64>,
        "vCores" | "virtualCores" => vcores: Option<i64>,
        "GPUs" => vendor_gpus: Option<i64>,
        "resourceInformations" => types: ResourceTypes,
    }

    /// The wrapper around the list of all resource types.
    struct ResourceTypes {
        "resourceInformation" => all: Extras,
    }

    /// The amount of one resource type.
    struct ResourceType {
        "name" => name: Option<String>,
        "value" => value: Option<i64>,
    }
}

/// The resource types other than memory and vcores. YARN lists those two again among the rest, and they are skipped.
#[derive(Default)]
struct Extras(Vec<(Text, i64)>);

impl Lenient for Extras {
    fn object<'de, A: serde::de::MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        let mut entry = ResourceType::default();
        entry.object(map)?;
        if let Some(name) = entry.name
            && let Some(value) = entry.value
            && value != 0
            && !matches!(name.as_str(), "memory-mb" | "vcores")
            && reserve_memory::<[(Text, i64); 4]>()
        {
            self.0.push((name.into(), value));
        }
        Ok(())
    }
}

impl Resource {
    pub fn model(&self) -> Option<Resources> {
        let mut resources = amounts(self.memory, self.vcores)?;
        resources.extras.extend(self.types.all.0.iter().cloned());
        resources.extras.extend(self.vendor_gpus.filter(|gpus| *gpus > 0).map(|gpus| ("GPUs".into(), gpus)));
        Some(resources)
    }
}

/// Treats a negative figure as unknown. YARN writes -1 for what it does not know, and its counters sometimes drift
/// below zero.
fn known(figure: Option<i64>) -> Option<i64> {
    figure.filter(|figure| *figure >= 0)
}

fn amounts(memory_mb: Option<i64>, vcores: Option<i64>) -> Option<Resources> {
    Some(Resources::new(known(memory_mb)?, known(vcores)?))
}

/// Converts milliseconds since 1970. YARN writes 0 for a time that has not come.
fn time(millis: Option<i64>) -> Option<Time> {
    millis.filter(|millis| *millis > 0).map(Time)
}

/// The trimmed text, unless it is empty.
fn non_empty_text(text: Option<&str>) -> Option<Text> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(Text::from)
}

#[cfg(test)]
mod tests;
