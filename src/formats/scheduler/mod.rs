//! The files of the Capacity and Fair schedulers, read as a ResourceManager of Hadoop 3.4.1 reads them.

mod capacity;
mod fair;
mod finding;
mod forms;
mod java;
mod keys;
mod site;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::finding::{Finding, Refused};
use self::forms::Form;
use self::keys::Keys;
use super::hadoop_xml::{Environment, Place, Properties, Property, Resolver};
use crate::scheduler::policy::Settings;
use crate::scheduler::state::size::Size;

#[derive(Clone, Debug)]
pub struct Loaded {
    pub settings: Settings,
    /// What loads but is a mistake, and what the embedded scheduler leaves out.
    pub warnings: Vec<Finding>,
    /// Between a node's heartbeats, if the site says.
    pub heartbeat: Option<Duration>,
    places: Places,
}

/// Where each setting was written, by its key. In an allocation file that is `root.a.weight`, or `root.a` for the queue.
#[derive(Clone, Debug, Default)]
struct Places(BTreeMap<String, Place>);

impl Places {
    /// Of the first of `keys` that is set.
    fn of(&self, keys: &[&str]) -> Option<Place> {
        keys.iter().find_map(|key| self.0.get(*key)).cloned()
    }
}

/// What a scheduler's file can refer to.
pub struct Surroundings<'a> {
    /// From `yarn-site.xml` and its companions.
    pub site: Properties,
    pub resolve: Resolver<'a>,
    pub environment: Environment<'a>,
}

/// Reads `text`, the content of `file`, in whichever form it has.
pub fn read(file: &str, text: &str, surroundings: Surroundings) -> Result<Loaded, Refused> {
    let Surroundings { mut site, resolve, environment } = surroundings;
    match Form::of(file, text)? {
        Form::Allocations => return fair::read(file, text, Keys::new(&site, environment)),
        Form::Configuration => site.read(file, text, resolve)?,
        Form::Reply => forms::read_reply(file, text, &mut site)?,
        Form::Pairs => forms::read_pairs(file, text, &mut site)?,
    }
    capacity::read(file, Keys::new(&site, environment))
}

/// For text that includes no file and refers to no environment variable.
pub fn from_text(text: &str, site: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Loaded, Refused> {
    let resolve = |_: &str| Err("only a file of its own can include another".to_owned());
    read("settings", text, Surroundings { site: site_of(site), resolve: &resolve, environment: &|_| None })
}

/// Site settings that come from no file.
pub fn site_of(site: &[(impl AsRef<str>, impl AsRef<str>)]) -> Properties {
    let mut properties = Properties::default();
    for (index, (key, value)) in site.iter().enumerate() {
        let place = Place { file: "site".into(), line: index + 1 };
        properties.set(key.as_ref(), Property { value: value.as_ref().to_owned(), place, is_final: false });
    }
    properties
}

impl Loaded {
    /// The warnings, with what would hurt in a cluster of this size, in the order of the file.
    pub fn review(&self, cluster: Size) -> Vec<Finding> {
        let mut findings = self.warnings.clone();
        findings.extend(match &self.settings {
            Settings::Capacity(config) => capacity::advise(config, &self.places, cluster),
            Settings::Fair(config) => fair::advise(config, &self.places, cluster),
            Settings::Priority(_) | Settings::Fifo(_) => Vec::new(),
        });
        findings.sort_by(|a, b| (a.place.is_none(), &a.place).cmp(&(b.place.is_none(), &b.place)));
        findings
    }
}

impl From<Settings> for Loaded {
    fn from(settings: Settings) -> Self {
        Self { settings, warnings: Vec::new(), heartbeat: None, places: Places::default() }
    }
}
