//! The forms that a scheduler's settings come in.

use serde::Deserialize;

use super::finding::{Finding, Refused};
use crate::formats::hadoop_xml::{Place, Properties, Property};
use crate::formats::xml::{self, Lines};
use crate::model::text::Text;

const EXPECTED: &str = "give capacity-scheduler.xml, fair-scheduler.xml, key=value lines or the /scheduler-conf reply";

pub enum Form {
    /// `capacity-scheduler.xml`, and the XML reply of `/scheduler-conf`.
    Configuration,
    /// `fair-scheduler.xml`.
    Allocations,
    /// The JSON reply of `/scheduler-conf`.
    Reply,
    /// `key=value` lines, as Ambari shows them.
    Pairs,
}

impl Form {
    pub fn of(file: &str, text: &str) -> Result<Self, Refused> {
        let lines = Lines::of(file, text);
        match text.trim_start_matches('\u{feff}').trim_start().chars().next() {
            None => Err(Finding::new(Some(lines.at(0)), "the file is empty", EXPECTED).into()),
            Some('{') => Ok(Self::Reply),
            Some('<') => {
                let document = xml::parse(text, &lines)?;
                let root = document.root_element();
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
            Some(_) => Ok(Self::Pairs),
        }
    }
}

pub fn read_pairs(file: &str, text: &str, properties: &mut Properties) -> Result<(), Refused> {
    let file = Text::from(file);
    for (index, line) in text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).enumerate() {
        let place = Place { file: file.clone(), line: index + 1 };
        match line.split_once('=') {
            _ if line.trim().is_empty() || line.trim_start().starts_with('#') => {}
            Some((key, value)) => set(properties, key, value, place),
            None => return Err(Finding::new(Some(place), "this line is not key=value", EXPECTED).into()),
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    property: Vec<Pair<'a>>,
}

#[derive(Deserialize)]
struct Pair<'a> {
    /// Borrowed, which tells where in the text it is.
    name: &'a str,
    value: Option<String>,
}

pub fn read_reply(file: &str, text: &str, properties: &mut Properties) -> Result<(), Refused> {
    let (lines, text) = (Lines::of(file, text), text.trim_start_matches('\u{feff}'));
    let reply: Reply = serde_json::from_str(text).map_err(|error| {
        let place = Place { line: error.line().max(1), ..lines.at(0) };
        Finding::new(Some(place), format!("this is not a reply of /ws/v1/cluster/scheduler-conf: {error}"), EXPECTED)
    })?;
    for Pair { name, value } in reply.property {
        let offset = name.as_ptr().addr().saturating_sub(text.as_ptr().addr());
        set(properties, name, &value.unwrap_or_default(), lines.at(offset));
    }
    Ok(())
}

/// As in XML, an empty value sets nothing.
fn set(properties: &mut Properties, key: &str, value: &str, place: Place) {
    if !value.is_empty() {
        properties.set(key, Property { value: value.to_owned(), place, is_final: false });
    }
}
