//! Settings in the forms that EMR, Dataproc, Ambari and Cloudera Manager keep them in.
//!
//! Such a file describes a whole cluster, passwords included. Only YARN's own settings are taken from it.

mod cloudera;
mod command;
mod pools;
mod prefixed;
mod search;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::command::{emr_document, is_emr as is_emr_command};
pub use self::prefixed::{is_prefixed, read as read_prefixed};
pub use self::search::search;
use super::fair::{self, Release};
use super::finding::{Finding, Refused};
use super::keys::Keys;
use super::site::{SCHEDULER_CLASS, SchedulerClass};
use super::{Loaded, capacity, forms};
use crate::formats::document::Element;
use crate::formats::hadoop_xml::{Environment, Place, Properties};
use crate::formats::xml::Lines;
use crate::model::text::Text;

const QUEUES: &str = "yarn.scheduler.capacity.root.queues";
const DEFAULT_CAPACITY: &str = "yarn.scheduler.capacity.root.default.capacity";
/// A key with one of these in it is dropped, so that no `${variable}` can bring its value into a message.
const SECRET_WORDS: [&str; 6] = ["passw", "secret", "token", "credential", "private", ".key"];

/// What a platform's file says about scheduling.
#[derive(Default)]
pub struct Export {
    settings: Vec<Setting>,
    allocations: Option<Element>,
    pools: Option<Element>,
    /// Set if the platform lays these settings over Hadoop's own file, to where the first of them is.
    overlay: Option<usize>,
    warnings: Vec<Finding>,
}

struct Setting {
    origin: Origin,
    key: String,
    value: String,
    line: usize,
}

/// Where a setting ends up. The greater wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    file: HadoopFile,
    reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum HadoopFile {
    YarnSite,
    CapacityScheduler,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    #[default]
    Cluster,
    /// Only the ResourceManager's hosts.
    Manager,
    /// Cloudera Manager's safety valve for the ResourceManager, which overrules its other settings.
    SafetyValve,
}

impl HadoopFile {
    /// EMR's classification, Ambari's type, or Dataproc's prefix.
    fn named(name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "capacity-scheduler" => Some(Self::CapacityScheduler),
            "yarn-site" | "yarn" => Some(Self::YarnSite),
            _ => None,
        }
    }
}

impl Export {
    fn add(&mut self, origin: Origin, key: &str, value: &str, line: usize) {
        let key = key.trim();
        // A queue may be called anything, and the schedulers' own keys hold no secret.
        let is_secret =
            !key.starts_with("yarn.scheduler.") && SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word));
        if !is_secret {
            self.settings.push(Setting { origin, key: key.to_owned(), value: value.to_owned(), line });
        }
    }

    fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.allocations.is_none() && self.pools.is_none()
    }

    /// Judges the settings of the scheduler that they are for, with `site` beneath them.
    pub fn load(mut self, file: &str, mut site: Properties, environment: Environment) -> Result<Loaded, Refused> {
        let at = |line| Place { file: file.into(), line };
        if self.is_empty() {
            return Err(
                Finding::new(Some(at(1)), "this holds no settings of YARN or its schedulers", forms::EXPECTED).into()
            );
        }
        self.lay_over(&mut site, file);
        self.warn_of_unprefixed_keys(file);
        let has_capacity = self.settings.iter().any(|setting| setting.key.starts_with(capacity::PREFIX));
        let has_fair = self.allocations.is_some() || self.pools.is_some();
        let class = SchedulerClass::of(&site, environment)?;
        if has_capacity && has_fair && class.is_none() {
            let message =
                "this has settings for both schedulers and does not say which runs, so Fair's are the ones read";
            self.warnings.push(Finding::new(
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
                Loaded { notes, ..capacity::read(file, Keys::new(&site, environment))? }
            }
            (Some(valve), _) => {
                let text = valve.text().unwrap_or_default().trim();
                fair::read(text, Lines::all_at(at(valve.line)), Keys::new(&site, environment), Release::Cloudera)?
            }
            (None, Some(pools)) => pools::load(file, pools, &site, environment)?,
            (None, None) => {
                let place = site.property(SCHEDULER_CLASS).map(|class| class.place.clone());
                let message = "the cluster runs Fair, whose queues are in an allocation file that is not part of this";
                self.warnings.push(Finding::new(place, message, "check fair-scheduler.xml too, if there is one"));
                fair::without_file(Keys::new(&site, environment))?
            }
        };
        loaded.warnings.extend(self.warnings);
        Ok(loaded)
    }

    /// A host's value is meant to replace the cluster's, so the one that it replaces is dropped without a word.
    fn lay_over(&mut self, site: &mut Properties, file: &str) {
        self.settings.sort_by_key(|setting| setting.origin);
        let mut stronger = BTreeSet::new();
        for equals in self.settings.chunk_by(|one, next| one.origin == next.origin).rev() {
            for Setting { key, value, line, .. } in equals.iter().filter(|setting| !stronger.contains(&setting.key)) {
                forms::set(site, key, value, Place { file: file.into(), line: *line });
            }
            stronger.extend(equals.iter().map(|setting| &setting.key));
        }
    }

    /// Hadoop's own queue stays in force beneath such keys, so nothing else would show the slip.
    fn warn_of_unprefixed_keys(&mut self, file: &str) {
        let of_queues = self.settings.iter().filter(|setting| setting.origin.file == HadoopFile::CapacityScheduler);
        let mut strays = of_queues.filter(|setting| !setting.key.starts_with("yarn."));
        if let Some((stray, start)) = strays.find_map(|setting| Some((setting, setting.key.find("root.")?))) {
            let message = format!("YARN knows no key {}, and ignores it and any like it", stray.key);
            let fix = format!("did you mean {}{}?", capacity::PREFIX, &stray.key[start..]);
            self.warnings.push(Finding::new(Some(Place { file: file.into(), line: stray.line }), message, fix));
        }
    }

    /// Hadoop's own file has one queue, `default`, with everything. Returns a note if that matters here.
    fn add_default_queue(&self, site: &mut Properties, file: &str) -> Vec<Text> {
        let Some(line) = self.overlay else { return Vec::new() };
        let has_default =
            site.property(QUEUES).is_none_or(|list| list.value.split(',').any(|name| name.trim() == "default"));
        let mut notes = Vec::new();
        for (key, value) in [(QUEUES, "default"), (DEFAULT_CAPACITY, "100")] {
            if has_default && site.property(key).is_none() {
                forms::set(site, key, value, Place { file: file.into(), line });
                notes.push(format!("{key} is not set here, so it is taken to be {value}, as Hadoop ships it.").into());
            }
        }
        notes
    }
}
