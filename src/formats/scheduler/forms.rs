//! The forms that a scheduler's settings come in.

use super::finding::{Finding, Refused};
use super::platform;
use crate::formats::entities;
use crate::formats::hadoop_xml::{Place, Properties, Property};
use crate::formats::xml::{self, Lines};

pub const EXPECTED: &str = "give capacity-scheduler.xml, fair-scheduler.xml, key=value lines, the /scheduler-conf \
    reply, or the settings as EMR, Dataproc, Ambari or Cloudera Manager keeps them";

/// What kind of text a file holds.
pub enum Form {
    /// `capacity-scheduler.xml`, and the XML reply of `/scheduler-conf`.
    Configuration,
    /// `<property>` elements with nothing around them, as in Cloudera Manager's safety valves.
    Snippet,
    /// `fair-scheduler.xml`.
    Allocations,
    Json,
    Yaml,
    /// Dataproc's `prefix:key=value`, alone or in a `gcloud` command.
    Prefixed,
    /// `aws emr create-cluster`, with its JSON written out.
    EmrCommand,
    /// `key=value` lines, as Ambari shows them.
    Pairs,
}

impl Form {
    pub fn of(text: &str, lines: &Lines) -> Result<Self, Refused> {
        let mut rows = text.split(['\n', '\r']).map(str::trim);
        let Some(first) = rows.find(|row| !row.is_empty() && !row.starts_with('#')) else {
            return Err(Finding::new(Some(lines.at(0)), "the file is empty", EXPECTED).into());
        };
        let first_word = first.split_whitespace().next().unwrap_or_default();
        Ok(match first.chars().next() {
            Some('<') if xml::is_snippet(text) => Self::Snippet,
            Some('<') => Self::of_xml(text, lines)?,
            Some('{' | '[') => Self::Json,
            _ if first.starts_with("\"{") || first.starts_with("\"[") => Self::Json,
            _ if ["---", "-"].contains(&first_word) || (first_word.ends_with(':') && !first_word.contains('=')) => {
                Self::Yaml
            }
            _ if platform::is_emr_command(text) => Self::EmrCommand,
            _ if platform::is_prefixed(text) => Self::Prefixed,
            _ => Self::Pairs,
        })
    }

    fn of_xml(text: &str, lines: &Lines) -> Result<Self, Refused> {
        let document = xml::parse(text, lines)?;
        let root = document.root_element();
        // A ResourceManager reads this file as a stream, and so does not know which folder it is in.
        if let Some(place) = entities::relative_use(text, lines) {
            let message = "a ResourceManager looks for an entity with a relative path in its working directory, not beside this file";
            return Err(Finding::new(Some(place), message, "give the absolute path, or use <xi:include>").into());
        }
        match root.tag_name().name() {
            "allocations" => Ok(Self::Allocations),
            "configuration" => Ok(Self::Configuration),
            _ if root.descendants().any(|node| node.has_tag_name("property")) => Ok(Self::Configuration),
            other => {
                let message = format!("the outermost element is <{other}>");
                let fix = "make it <configuration> for the Capacity Scheduler, or <allocations> for Fair";
                Err(Finding::new(Some(lines.place(root)), message, fix).into())
            }
        }
    }
}

pub fn read_pairs(text: &str, lines: &Lines, properties: &mut Properties) -> Result<(), Refused> {
    for (offset, line) in rows(text) {
        match line.split_once('=') {
            Some((key, value)) => set(properties, key, value, lines.at(offset)),
            None => return Err(Finding::new(Some(lines.at(offset)), "this line is not key=value", EXPECTED).into()),
        }
    }
    Ok(())
}

/// The lines that are neither blank nor comments, each with its offset.
pub fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let placed =
        text.split(['\n', '\r']).scan(0, |next, line| Some((std::mem::replace(next, *next + line.len() + 1), line)));
    placed.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
}

/// As in XML, an empty value sets nothing.
pub fn set(properties: &mut Properties, key: &str, value: &str, place: Place) {
    if !value.is_empty() {
        properties.set(key, Property { value: value.to_owned(), place, is_final: false });
    }
}
