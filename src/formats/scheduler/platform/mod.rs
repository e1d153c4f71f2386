//! Reads scheduler settings from the files of EMR, Dataproc, Ambari and Cloudera Manager.
//!
//! Such a file describes a whole cluster, passwords included. Only YARN's own settings are taken from it.

mod cloudera;
mod cloudera_pools;
mod dataproc;
mod find_settings;
mod shell_command;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::dataproc::{is_prefixed, read as read_prefixed};
pub use self::find_settings::search;
pub use self::shell_command::{emr_document, is_emr as is_emr_command};
use super::fair::{self, HadoopDistribution};
use super::finding::{ConfigFinding, InvalidConfig};
use super::key_reader::KeyReader;
use super::site::{SCHEDULER_CLASS, SchedulerClass};
use super::{LoadedConfig, capacity, config_format};
use crate::formats::hadoop_xml::{EnvLookup, FileLocation, Properties};
use crate::formats::json_yaml::Element;
use crate::formats::xml::LineIndex;
use crate::model::text::Text;

const QUEUES: &str = "yarn.scheduler.capacity.root.queues";
const DEFAULT_CAPACITY: &str = "yarn.scheduler.capacity.root.default.capacity";
/// A key that contains one of these words is dropped, so that no `${variable}` can bring its value into a message.
const SECRET_WORDS: [&str; 6] = ["passw", "secret", "token", "credential", "private", ".key"];

/// What a platform's file says about scheduling.
#[derive(Default)]
pub struct PlatformExport {
    settings: Vec<PlatformSetting>,
    /// Cloudera Manager's safety valve that holds a whole allocation file.
    allocations: Option<Element>,
    /// Cloudera Manager's dynamic resource pools.
    pools: Option<Element>,
    /// The line of the first setting, if the platform applies its settings on top of the file that Hadoop ships.
    overlay_line: Option<usize>,
    warnings: Vec<ConfigFinding>,
}

/// One Hadoop property from a platform's file.
struct PlatformSetting {
    origin: SettingOrigin,
    key: String,
    value: String,
    line: usize,
}

/// The file and the hosts that a setting is for. If a key has several values, the one with the greatest origin wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct SettingOrigin {
    file: HadoopFile,
    scope: SettingScope,
}

/// The Hadoop files whose settings matter to the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum HadoopFile {
    YarnSite,
    CapacityScheduler,
}

/// The hosts that a setting applies to, from the lowest precedence to the highest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum SettingScope {
    #[default]
    Cluster,
    /// Only the ResourceManager's hosts.
    Manager,
    /// Cloudera Manager's safety valve for the ResourceManager, which overrules its other settings.
    SafetyValve,
}

impl HadoopFile {
    /// The file that `name` stands for, where `name` is an EMR classification, an Ambari type or a Dataproc prefix.
    fn named(name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "capacity-scheduler" => Some(Self::CapacityScheduler),
            "yarn-site" | "yarn" => Some(Self::YarnSite),
            _ => None,
        }
    }
}

impl PlatformExport {
    /// Adds a setting, unless its key suggests that it holds a secret.
    fn add(&mut self, origin: SettingOrigin, key: &str, value: &str, line: usize) {
        let key = key.trim();
        // A queue may be called anything, and the schedulers' own keys hold no secret.
        let is_secret =
            !key.starts_with("yarn.scheduler.") && SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word));
        if !is_secret {
            self.settings.push(PlatformSetting { origin, key: key.to_owned(), value: value.to_owned(), line });
        }
    }

    fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.allocations.is_none() && self.pools.is_none()
    }

    /// Applies these settings on top of `site`, decides which scheduler they are for, and reads that scheduler's
    /// settings.
    pub fn load(
        mut self,
        file: &str,
        mut site: Properties,
        environment: EnvLookup,
    ) -> Result<LoadedConfig, InvalidConfig> {
        let at = |line| FileLocation { file: file.into(), line };
        if self.is_empty() {
            return Err(ConfigFinding::new(
                Some(at(1)),
                "this file holds no settings of YARN or its schedulers",
                config_format::EXPECTED,
            )
            .into());
        }
        self.apply_to(&mut site, file);
        self.warn_of_unprefixed_keys(file);
        let has_capacity = self.settings.iter().any(|setting| setting.key.starts_with(capacity::PREFIX));
        let has_fair = self.allocations.is_some() || self.pools.is_some();
        let class = SchedulerClass::of(&site, environment)?;
        if has_capacity && has_fair && class.is_none() {
            let message =
                "this file has settings for both schedulers and does not say which one runs, so only Fair's are read";
            self.warnings.push(ConfigFinding::new(
                Some(at(1)),
                message,
                format!("set {SCHEDULER_CLASS}, here or in --hadoop-conf"),
            ));
        }
        let is_fair = match (has_capacity, has_fair) {
            (true, false) => false,
            (false, true) => true,
            (true, true) => class != Some(SchedulerClass::Capacity),
            (false, false) => class == Some(SchedulerClass::Fair),
        };
        let mut loaded = match (&self.allocations, &self.pools) {
            _ if !is_fair => {
                let notes = self.add_default_queue(&mut site, file);
                LoadedConfig { notes, ..capacity::read(file, KeyReader::new(&site, environment))? }
            }
            (Some(valve), _) => {
                let text = valve.text().unwrap_or_default().trim();
                fair::read(
                    text,
                    LineIndex::all_at(at(valve.line)),
                    KeyReader::new(&site, environment),
                    HadoopDistribution::Cloudera,
                )?
            }
            (None, Some(pools)) => cloudera_pools::load(file, pools, &site, environment)?,
            (None, None) => {
                let location = site.property(SCHEDULER_CLASS).map(|class| class.location.clone());
                let message = "the cluster runs Fair, whose queues are in a separate allocation file";
                self.warnings.push(ConfigFinding::new(
                    location,
                    message,
                    "check fair-scheduler.xml too, if there is one",
                ));
                fair::without_file(KeyReader::new(&site, environment))?
            }
        };
        loaded.warnings.extend(self.warnings);
        Ok(loaded)
    }

    /// Copies the settings into `site`. A value for the ResourceManager's hosts is meant to replace the cluster's
    /// value, so the replaced value is dropped without a warning.
    fn apply_to(&mut self, site: &mut Properties, file: &str) {
        self.settings.sort_by_key(|setting| setting.origin);
        let mut overridden_keys = BTreeSet::new();
        for same_origin in self.settings.chunk_by(|one, next| one.origin == next.origin).rev() {
            for PlatformSetting { key, value, line, .. } in
                same_origin.iter().filter(|setting| !overridden_keys.contains(&setting.key))
            {
                config_format::set(site, key, value, FileLocation { file: file.into(), line: *line });
            }
            overridden_keys.extend(same_origin.iter().map(|setting| &setting.key));
        }
    }

    /// Warns about a queue's key that lacks `yarn.scheduler.capacity.`. Hadoop's default queue stays in force in that
    /// case, so the file loads and nothing else would show the mistake.
    fn warn_of_unprefixed_keys(&mut self, file: &str) {
        let queue_settings =
            self.settings.iter().filter(|setting| setting.origin.file == HadoopFile::CapacityScheduler);
        let mut unprefixed = queue_settings.filter(|setting| !setting.key.starts_with("yarn."));
        if let Some((misnamed, start)) = unprefixed.find_map(|setting| Some((setting, setting.key.find("root.")?))) {
            let message = format!("YARN knows no key {}, and ignores it and any similar keys", misnamed.key);
            let fix = format!("did you mean {}{}?", capacity::PREFIX, &misnamed.key[start..]);
            self.warnings.push(ConfigFinding::new(
                Some(FileLocation { file: file.into(), line: misnamed.line }),
                message,
                fix,
            ));
        }
    }

    /// Fills in what Hadoop's own file would supply: one queue, `default`, with all the capacity. Returns a note for
    /// each key that was filled in.
    fn add_default_queue(&self, site: &mut Properties, file: &str) -> Vec<Text> {
        let Some(line) = self.overlay_line else { return Vec::new() };
        let has_default =
            site.property(QUEUES).is_none_or(|list| list.value.split(',').any(|name| name.trim() == "default"));
        let mut notes = Vec::new();
        for (key, value) in [(QUEUES, "default"), (DEFAULT_CAPACITY, "100")] {
            if has_default && site.property(key).is_none() {
                config_format::set(site, key, value, FileLocation { file: file.into(), line });
                notes.push(
                    format!("{key} is not set here, so it is assumed to be {value}, as in Hadoop's own file.").into(),
                );
            }
        }
        notes
    }
}
