//! Reads the files of the Capacity and Fair schedulers in the same way as a ResourceManager of Hadoop 3.4.1.

mod capacity;
mod config_format;
mod fair;
mod finding;
mod java_values;
mod key_reader;
mod platform;
mod site;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use self::config_format::ConfigFormat;
use self::fair::HadoopDistribution;
pub use self::finding::{ConfigFinding, InvalidConfig};
use self::key_reader::KeyReader;
pub use self::site::{SCHEDULER_CLASS, SchedulerClass};
use super::hadoop_xml::{EnvLookup, FileLocation, Properties, PropertyValue, Resolver};
use super::json_yaml::{self, DocumentError};
use super::xml::{self, LineIndex};
use crate::model::text::Text;
use crate::scheduler::policy::PolicySettings;
use crate::scheduler::state::resource_size::ResourceSize;

/// A scheduler configuration that a ResourceManager would start with.
#[derive(Clone, Debug)]
pub struct LoadedConfig {
    pub settings: PolicySettings,
    /// Settings that load but are probably mistakes, and settings that the embedded scheduler does not model.
    pub warnings: Vec<ConfigFinding>,
    /// The interval between a node's heartbeats, if the site sets it.
    pub heartbeat: Option<Duration>,
    /// What was assumed, where the file leaves something open.
    pub notes: Vec<Text>,
    locations: SettingLocations,
    /// Cloudera's configuration sets, by name, which replace `settings` at certain hours.
    other_sets: Vec<(Text, LoadedConfig)>,
}

/// Where each setting was written, by its key. For an allocation file, the key is `root.a.weight` for a setting,
/// `root.a` for the queue itself, and `.queueMaxAppsDefault` for a top-level setting.
#[derive(Clone, Debug, Default)]
struct SettingLocations(BTreeMap<String, FileLocation>);

impl SettingLocations {
    /// The location of the first of `keys` that is set.
    fn of(&self, keys: &[&str]) -> Option<FileLocation> {
        keys.iter().find_map(|key| self.0.get(*key)).cloned()
    }
}

/// What a scheduler's file can refer to: the site's settings, other files and environment variables.
pub struct ReadContext<'a> {
    /// The properties of `yarn-site.xml` and of the site's other files.
    pub site: Properties,
    pub resolve: Resolver<'a>,
    pub environment: EnvLookup<'a>,
}

/// Reads `text`, the content of `file`, in whichever format it has.
pub fn read(file: &str, text: &str, context: ReadContext) -> Result<LoadedConfig, InvalidConfig> {
    let ReadContext { mut site, resolve, environment } = context;
    let lines = LineIndex::of(file, text);
    let malformed = |error: DocumentError| {
        ConfigFinding::new(
            Some(FileLocation { file: file.into(), line: error.line }),
            error.to_string(),
            "correct the syntax at this line",
        )
    };
    let export = match ConfigFormat::of(text, &lines)? {
        ConfigFormat::Allocations => {
            return fair::read(text, lines, KeyReader::new(&site, environment), HadoopDistribution::Apache);
        }
        ConfigFormat::Json => Some(platform::search(file, &json_yaml::parse_json(text).map_err(malformed)?)?),
        ConfigFormat::Yaml => Some(platform::search(file, &json_yaml::parse_yaml(text).map_err(malformed)?)?),
        ConfigFormat::EmrCommand => Some(platform::search(file, &platform::emr_document(text, &lines)?)?),
        ConfigFormat::Prefixed => Some(platform::read_prefixed(text, &lines)?),
        ConfigFormat::Configuration => site.read(file, text, resolve).map(|()| None)?,
        ConfigFormat::Snippet => site.read(file, &xml::wrap_snippet(text), resolve).map(|()| None)?,
        ConfigFormat::Pairs => config_format::read_pairs(text, &lines, &mut site).map(|()| None)?,
    };
    capacity::include_rule_file(&mut site, resolve);
    match export {
        Some(export) => export.load(file, site, environment),
        None => capacity::read(file, KeyReader::new(&site, environment)),
    }
}

/// Reads the settings of a site whose scheduler has no file. Fair then has only `root`, and Capacity has the queues in
/// the site's own keys.
pub fn read_site(file: &str, site: &Properties, environment: EnvLookup) -> Result<LoadedConfig, InvalidConfig> {
    match SchedulerClass::of(site, environment)? {
        Some(SchedulerClass::Fair) => fair::without_file(KeyReader::new(site, environment)),
        _ => capacity::read(file, KeyReader::new(site, environment)),
    }
}

/// Reads settings that come from no file. The text cannot include a file or refer to an environment variable.
pub fn from_text(text: &str, site: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<LoadedConfig, InvalidConfig> {
    let resolve = |_: &str| Err("includes work only in settings that are read from their own file".to_owned());
    read("settings", text, ReadContext { site: site_from_pairs(site), resolve: &resolve, environment: &|_| None })
}

/// Makes properties from site settings that come from no file.
pub fn site_from_pairs(site: &[(impl AsRef<str>, impl AsRef<str>)]) -> Properties {
    let mut properties = Properties::default();
    for (index, (key, value)) in site.iter().enumerate() {
        let location = FileLocation { file: "site".into(), line: index + 1 };
        properties.set(key.as_ref(), PropertyValue { value: value.as_ref().to_owned(), location, is_final: false });
    }
    properties
}

impl LoadedConfig {
    /// Returns the warnings, together with the settings that would do harm in a cluster of this size, in the order of
    /// the file.
    pub fn review(&self, cluster: ResourceSize) -> Vec<ConfigFinding> {
        let mut findings = self.warnings.clone();
        findings.extend(match &self.settings {
            PolicySettings::Capacity(config) => capacity::advise(config, &self.locations, cluster),
            PolicySettings::Fair(config) => fair::advise(config, &self.locations, cluster),
            PolicySettings::Priority(_) | PolicySettings::Fifo(_) => Vec::new(),
        });
        let already_reported: BTreeSet<_> = findings.iter().map(|finding| finding.message.clone()).collect();
        for (name, set) in &self.other_sets {
            let own = set.review(cluster).into_iter().filter(|finding| !already_reported.contains(&finding.message));
            findings.extend(own.map(|finding| finding.in_set(name.raw())));
        }
        findings.sort_by(|a, b| (a.location.is_none(), &a.location).cmp(&(b.location.is_none(), &b.location)));
        findings
    }
}

impl From<PolicySettings> for LoadedConfig {
    fn from(settings: PolicySettings) -> Self {
        Self {
            settings,
            warnings: Vec::new(),
            heartbeat: None,
            notes: Vec::new(),
            locations: SettingLocations::default(),
            other_sets: Vec::new(),
        }
    }
}
