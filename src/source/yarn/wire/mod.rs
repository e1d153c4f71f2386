//! YARN's replies, and how they become the model.

pub mod apps;
pub mod capacity;
mod capacity_keys;
pub mod cluster;
pub mod containers;
pub mod fair;
pub mod jmx;
pub mod logs;
mod loose;
pub mod nodes;
pub mod scheduler;

use self::loose::{Loose, MOST_LISTED_MIB, ParseError, object, take_room};
use super::access::{Fault, Reply};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::time::Time;

/// A whole reply, of which we keep what is inside its wrapper.
pub trait Document: Loose {
    type Content;

    /// `None` if the wrapper is missing: such a reply is not YARN's, and is not an empty list.
    fn content(self) -> Option<Self::Content>;

    /// For the one call that some releases answer in XML, whatever was asked for.
    fn from_xml(_text: &str) -> Option<Self::Content> {
        None
    }
}

impl Reply {
    pub fn read<D: Document>(&self) -> Result<D::Content, Fault> {
        self.parse::<D>().inspect_err(|error| tracing::warn!(%error, "could not understand a reply"))
    }

    fn parse<D: Document>(&self) -> Result<D::Content, Fault> {
        let what = match loose::parse::<D>(&self.body).map(D::content) {
            Ok(Some(content)) => return Ok(content),
            Ok(None) => "JSON of another shape".into(),
            Err(ParseError::TooManyRows) => {
                return Err(Fault::Endless { server: self.server.clone(), limit_mib: MOST_LISTED_MIB });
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
        Err(Fault::NotYarn { server: self.server.clone(), what })
    }
}

object! {
    pub struct Resource {
        "memory" => memory: Option<i64>,
        "vCores" | "virtualCores" => vcores: Option<i64>,
        "GPUs" => vendor_gpus: Option<i64>,
        "resourceInformations" => types: ResourceTypes,
    }

    struct ResourceTypes {
        "resourceInformation" => all: Extras,
    }

    struct ResourceType {
        "name" => name: Option<String>,
        "value" => value: Option<i64>,
    }
}

/// Resource types other than memory and cores, which every resource lists again.
#[derive(Default)]
struct Extras(Vec<(Text, i64)>);

impl Loose for Extras {
    fn object<'de, A: serde::de::MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error> {
        let mut entry = ResourceType::default();
        entry.object(map)?;
        if let (Some(name), Some(value)) = (entry.name, entry.value)
            && value != 0
            && !matches!(name.as_str(), "memory-mb" | "vcores")
            && take_room::<[(Text, i64); 4]>()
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

/// YARN writes -1, and sometimes a counter that has drifted below zero, for what it does not know.
fn known(figure: Option<i64>) -> Option<i64> {
    figure.filter(|figure| *figure >= 0)
}

fn amounts(memory_mb: Option<i64>, vcores: Option<i64>) -> Option<Resources> {
    Some(Resources::new(known(memory_mb)?, known(vcores)?))
}

fn time(millis: Option<i64>) -> Option<Time> {
    millis.filter(|millis| *millis > 0).map(Time)
}

fn words(text: Option<&str>) -> Option<Text> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(Text::from)
}

#[cfg(test)]
mod tests;
