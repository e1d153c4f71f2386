//! The files of the Capacity and Fair schedulers, read as a ResourceManager of Hadoop 3.4.1 reads them.

mod capacity;
mod fair;
mod finding;
mod forms;
mod java;
mod keys;
mod platform;
mod site;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use self::fair::Release;
pub use self::finding::{Finding, Refused};
use self::forms::Form;
use self::keys::Keys;
pub use self::site::{SCHEDULER_CLASS, SchedulerClass};
use super::document::{self, DocumentError};
use super::hadoop_xml::{Environment, Place, Properties, Property, Resolver};
use super::xml::{self, Lines};
use crate::model::text::Text;
use crate::scheduler::policy::Settings;
use crate::scheduler::state::size::Size;

#[derive(Clone, Debug)]
pub struct Loaded {
    pub settings: Settings,
    /// What loads but is a mistake, and what the embedded scheduler leaves out.
    pub warnings: Vec<Finding>,
    /// Between a node's heartbeats, if the site says.
    pub heartbeat: Option<Duration>,
    /// What was assumed, where the file leaves something open.
    pub notes: Vec<Text>,
    places: Places,
    /// Cloudera's configuration sets, by name, which replace `settings` at certain hours.
    other_sets: Vec<(Text, Loaded)>,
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
    let lines = Lines::of(file, text);
    let malformed = |error: DocumentError| {
        Finding::new(Some(Place { file: file.into(), line: error.line }), error.to_string(), "mend the text here")
    };
    let export = match Form::of(text, &lines)? {
        Form::Allocations => return fair::read(text, lines, Keys::new(&site, environment), Release::Apache),
        Form::Json => Some(platform::search(file, &document::parse_json(text).map_err(malformed)?)?),
        Form::Yaml => Some(platform::search(file, &document::parse_yaml(text).map_err(malformed)?)?),
        Form::EmrCommand => Some(platform::search(file, &platform::emr_document(text, &lines)?)?),
        Form::Prefixed => Some(platform::read_prefixed(text, &lines)?),
        Form::Configuration => site.read(file, text, resolve).map(|()| None)?,
        Form::Snippet => site.read(file, &xml::enclosed(text), resolve).map(|()| None)?,
        Form::Pairs => forms::read_pairs(text, &lines, &mut site).map(|()| None)?,
    };
    match export {
        Some(export) => export.load(file, site, environment),
        None => capacity::read(file, Keys::new(&site, environment)),
    }
}

/// For a site whose scheduler has no file: Fair then has `root` alone, and Capacity the queues in the site's own keys.
pub fn read_site(file: &str, site: &Properties, environment: Environment) -> Result<Loaded, Refused> {
    match SchedulerClass::of(site, environment)? {
        Some(SchedulerClass::Fair) => fair::without_file(Keys::new(site, environment)),
        _ => capacity::read(file, Keys::new(site, environment)),
    }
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
        let usual: BTreeSet<_> = findings.iter().map(|finding| finding.message.clone()).collect();
        for (name, set) in &self.other_sets {
            let own = set.review(cluster).into_iter().filter(|finding| !usual.contains(&finding.message));
            findings.extend(own.map(|finding| finding.in_set(name.raw())));
        }
        findings.sort_by(|a, b| (a.place.is_none(), &a.place).cmp(&(b.place.is_none(), &b.place)));
        findings
    }
}

impl From<Settings> for Loaded {
    fn from(settings: Settings) -> Self {
        Self {
            settings,
            warnings: Vec::new(),
            heartbeat: None,
            notes: Vec::new(),
            places: Places::default(),
            other_sets: Vec::new(),
        }
    }
}
