//! Reads `fair-scheduler.xml`, the Fair Scheduler's allocation file.

mod advice;
mod amounts;
mod element_reader;
mod placement_rules;
mod queues;
mod settings;

use roxmltree::Node;

pub use self::advice::advise;
use self::element_reader::ElementReader;
use super::finding::{ConfigFinding, InvalidConfig};
use super::key_reader::{KeyReader, count};
use super::{LoadedConfig, site};
use crate::formats::xml::{self, FileLocation, LineIndex};
use crate::scheduler::policy::PolicySettings;
use crate::scheduler::policy::fair::config::{FairConfig, FairOrder, FairQueueConfig};

const PREFIX: &str = "yarn.scheduler.fair.";

/// The distribution of Hadoop that the file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HadoopDistribution {
    Apache,
    /// CDH, which checks placement rules as Hadoop did before 3.3.
    Cloudera,
}

/// The settings of a site that has no allocation file. There is only `root`, and the queues that apps create.
pub fn without_file(keys: KeyReader) -> Result<LoadedConfig, InvalidConfig> {
    const EMPTY_FILE: &str = "<allocations/>";
    let location =
        keys.location(site::SCHEDULER_CLASS).unwrap_or(FileLocation { file: "yarn-site.xml".into(), line: 1 });
    read(EMPTY_FILE, LineIndex::all_at(location), keys, HadoopDistribution::Apache)
}

/// Reads and checks an allocation file. `keys` has the site's settings.
pub fn read(
    text: &str,
    lines: LineIndex,
    mut keys: KeyReader,
    distribution: HadoopDistribution,
) -> Result<LoadedConfig, InvalidConfig> {
    let document = xml::parse(text, &lines)?;
    let top = document.root_element();
    if let Some(doctype) = text[..top.range().start]
        .rfind("<!DOCTYPE")
        .filter(|&at| !document.root().children().any(|node| node.is_comment() && node.range().contains(&at)))
    {
        let message = "an allocation file must not have a DOCTYPE";
        return Err(ConfigFinding::new(Some(lines.at(doctype)), message, "remove it").into());
    }
    let mut config = settings::read(&mut keys);
    let mut reader = ElementReader::new(keys, lines);
    let root = read_top_level(&mut reader, top, &mut config);
    queues::read(&mut reader, top, root, &mut config);
    placement_rules::read(&mut reader, top, distribution, &mut config);
    site::expect_scheduler(&mut reader.keys, "FairScheduler");
    reader.keys.finish(PolicySettings::Fair(Box::new(config)), reader.locations)
}

/// Reads the top-level settings into `config`, and returns `root` with those that apply to it.
fn read_top_level(reader: &mut ElementReader, top: Node, config: &mut FairConfig) -> FairQueueConfig {
    let elements = reader.settings(&[top], "", element_reader::TOP_LEVEL_TAGS);
    let is_value =
        |element: &&Node| !["queue", "pool", "user", "queuePlacementPolicy"].contains(&element.tag_name().name());
    // An empty element is an error even if its value is never used, and reading its text reports that.
    for &element in elements.iter().filter(is_value) {
        reader.text(element);
    }
    let last = |tags: &[&str]| elements.iter().rfind(|element| tags.contains(&element.tag_name().name())).copied();
    let defaults = &mut config.defaults;
    defaults.max_running_apps = last(&["queueMaxAppsDefault"]).and_then(|element| reader.int(element)).map(count);
    if let Some(max) = last(&["queueMaxResourcesDefault"]).and_then(|element| reader.ceiling(element)) {
        defaults.max = max;
    }
    if let Some(share) = last(&["queueMaxAMShareDefault"]).and_then(|element| reader.master_share(element)) {
        defaults.master_share = share;
    }
    for &element in elements.iter().filter(|element| element.tag_name().name().starts_with("defaultQueueScheduling")) {
        match reader.order(element) {
            Some(FairOrder::Fifo) => reader.refuse(element, "which only a leaf queue may have", "set it on each leaf"),
            order => defaults.order = order.unwrap_or_default(),
        }
    }
    config.running_apps_per_user = last(&["userMaxAppsDefault"]).and_then(|element| reader.int(element)).map(count);
    for &user in elements.iter().filter(|element| element.has_tag_name("user")) {
        let name = user.attribute("name").unwrap_or_default();
        for limit in reader.settings(&[user], &format!("user {name}"), "maxRunningApps") {
            config.running_apps_by_user.extend(reader.int(limit).map(|max| (name.into(), count(max))));
        }
    }

    let root = config.root();
    let fair_share = last(&["defaultFairSharePreemptionTimeout"]).or(last(&["fairSharePreemptionTimeout"]));
    let threshold = last(&["defaultFairSharePreemptionThreshold"]).and_then(|element| reader.fraction(element));
    FairQueueConfig {
        min_share_timeout: last(&["defaultMinSharePreemptionTimeout"]).and_then(|element| reader.timeout(element)),
        fair_share_timeout: fair_share.and_then(|element| reader.timeout(element)),
        fair_share_threshold: threshold.unwrap_or(root.fair_share_threshold),
        ..root
    }
}
