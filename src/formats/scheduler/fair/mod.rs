//! `fair-scheduler.xml`, the allocation file.

mod advice;
mod amounts;
mod elements;
mod queues;
mod rules;
mod settings;

use roxmltree::Node;

pub use self::advice::advise;
use self::elements::Reader;
use super::finding::{Finding, Refused};
use super::keys::{Keys, count};
use super::{Loaded, site};
use crate::formats::xml::{self, Lines, Place};
use crate::scheduler::policy::Settings;
use crate::scheduler::policy::fair::config::{Config, Order, Queue};

const PREFIX: &str = "yarn.scheduler.fair.";

/// Whose Hadoop the file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Apache,
    /// CDH, which checks placement rules as Hadoop did before 3.3.
    Cloudera,
}

/// With no allocation file there is `root` alone, and the queues that apps make.
pub fn without_file(keys: Keys) -> Result<Loaded, Refused> {
    const NOTHING: &str = "<allocations/>";
    let place = keys.place(site::SCHEDULER_CLASS).unwrap_or(Place { file: "yarn-site.xml".into(), line: 1 });
    read(NOTHING, Lines::all_at(place), keys, Release::Apache)
}

pub fn read(text: &str, lines: Lines, mut keys: Keys, release: Release) -> Result<Loaded, Refused> {
    let document = xml::parse(text, &lines)?;
    let top = document.root_element();
    if let Some(doctype) = text[..top.range().start]
        .rfind("<!DOCTYPE")
        .filter(|&at| !document.root().children().any(|node| node.is_comment() && node.range().contains(&at)))
    {
        let message = "an allocation file may have no DOCTYPE";
        return Err(Finding::new(Some(lines.at(doctype)), message, "remove it").into());
    }
    let mut config = settings::read(&mut keys);
    let mut reader = Reader::new(keys, lines);
    let root = general(&mut reader, top, &mut config);
    queues::read(&mut reader, top, root, &mut config);
    rules::read(&mut reader, top, release, &mut config);
    site::expect_scheduler(&mut reader.keys, "FairScheduler");
    reader.keys.finish(Settings::Fair(Box::new(config)), reader.places)
}

/// Reads the top-level settings, and gives `root` as they leave it.
fn general(reader: &mut Reader, top: Node, config: &mut Config) -> Queue {
    let elements = reader.settings(&[top], "", elements::GENERAL);
    let is_value =
        |element: &&Node| !["queue", "pool", "user", "queuePlacementPolicy"].contains(&element.tag_name().name());
    elements.iter().filter(is_value).for_each(|element| drop(reader.text(*element)));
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
            Some(Order::Fifo) => reader.refuse(element, "which only a leaf may have", "set it on each leaf"),
            order => defaults.order = order.unwrap_or_default(),
        }
    }
    config.running_apps_per_user = last(&["userMaxAppsDefault"]).and_then(|element| reader.int(element)).map(count);
    for &user in elements.iter().filter(|element| element.has_tag_name("user")) {
        let name = user.attribute("name").unwrap_or_default();
        for limit in reader.settings(&[user], &format!("user {name}"), "maxRunningApps") {
            config.running_apps_by_user.extend(reader.int(limit).map(|most| (name.into(), count(most))));
        }
    }

    let root = config.root();
    let fair_share = last(&["defaultFairSharePreemptionTimeout"]).or(last(&["fairSharePreemptionTimeout"]));
    let threshold = last(&["defaultFairSharePreemptionThreshold"]).and_then(|element| reader.fraction(element));
    Queue {
        min_share_timeout: last(&["defaultMinSharePreemptionTimeout"]).and_then(|element| reader.timeout(element)),
        fair_share_timeout: fair_share.and_then(|element| reader.timeout(element)),
        fair_share_threshold: threshold.unwrap_or(root.fair_share_threshold),
        ..root
    }
}
