//! Reads the settings in `yarn-site.xml` that both schedulers use.

use std::time::Duration;

use super::finding::ConfigFinding;
use super::java_values;
use super::key_reader::{KeyReader, millis};
use crate::formats::hadoop_xml::{EnvLookup, Properties, XmlError};
use crate::scheduler::state::resource_size::ResourceSize;

pub const SCHEDULER_CLASS: &str = "yarn.resourcemanager.scheduler.class";
pub const RESOURCE_TYPES: &str = "yarn.resource-types";
/// The largest amount of a resource in the settings. Amounts are clamped to it, so that their sums cannot overflow.
pub const MAX_AMOUNT: i64 = 1 << 40;

/// The scheduler that a site runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SchedulerClass {
    Capacity,
    Fair,
    Fifo,
    /// Any other scheduler, with the last part of its class name.
    Other(String),
}

impl SchedulerClass {
    /// The scheduler that `site` names, or `None` if it names none.
    pub fn of(site: &Properties, environment: EnvLookup) -> Result<Option<Self>, XmlError> {
        Ok(site.get(SCHEDULER_CLASS, environment)?.map(|class| match class.rsplit('.').next().unwrap_or_default() {
            "CapacityScheduler" => Self::Capacity,
            "FairScheduler" => Self::Fair,
            "FifoScheduler" => Self::Fifo,
            other => Self::Other(other.to_owned()),
        }))
    }
}

/// Reads `yarn.scheduler.{bound}-allocation-mb` and `-vcores`. A resource's own key under `yarn.resource-types`
/// overrides them.
pub fn allocation(keys: &mut KeyReader, bound: &str, default: ResourceSize) -> ResourceSize {
    let mut amount = |resource: &str, suffix: &str, default: i64| {
        let own = keys.parsed(&format!("{RESOURCE_TYPES}.{resource}.{bound}-allocation"), "an amount", |text| {
            let (digits, unit) = java_values::split_unit(text.trim());
            java_values::mebibytes(digits.trim().parse().ok()?, unit)
        });
        let amount = own.or_else(|| keys.int(&format!("yarn.scheduler.{bound}-allocation-{suffix}")).map(i64::from));
        amount.unwrap_or(default).clamp(-MAX_AMOUNT, MAX_AMOUNT)
    };
    let memory_mb = amount("memory-mb", "mb", default.memory_mb);
    ResourceSize { memory_mb, vcores: amount("vcores", "vcores", default.vcores), ..default }
}

/// Reads the sizes of the smallest and the largest task. The smallest must have at least `floor` of each resource.
pub fn allocation_range(
    keys: &mut KeyReader,
    (min, max): (ResourceSize, ResourceSize),
    floor: i64,
) -> (ResourceSize, ResourceSize) {
    let min = allocation(keys, "minimum", min);
    let max = allocation(keys, "maximum", max);
    for (suffix, min, max) in [("mb", min.memory_mb, max.memory_mb), ("vcores", min.vcores, max.vcores)] {
        if min < floor || min > max {
            let [low, high] = ["minimum", "maximum"].map(|bound| format!("yarn.scheduler.{bound}-allocation-{suffix}"));
            let location = keys.location(&low).or_else(|| keys.location(&high));
            let fix = format!("make the minimum at least {floor}, and no more than the maximum");
            keys.findings.refuse(ConfigFinding::new(location, format!("{low} is {min}, and {high} is {max}"), fix));
        }
    }
    (min, max)
}

/// The site's resource types other than memory and cores. Warns that limits on them are not modelled.
pub fn named_resources(keys: &mut KeyReader) -> Vec<String> {
    let listed = keys.text(RESOURCE_TYPES).unwrap_or_default();
    let named: Vec<_> =
        java_values::items(&listed).filter(|name| !["memory-mb", "vcores"].contains(name)).map(str::to_owned).collect();
    if !named.is_empty() {
        keys.warn_unmodelled(
            RESOURCE_TYPES,
            "limits on named resources",
            "only memory and cores are divided among queues",
        );
    }
    named
}

/// The interval between a node's heartbeats, if the site sets it.
pub fn heartbeat(keys: &mut KeyReader) -> Option<Duration> {
    const KEY: &str = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
    keys.long(KEY).filter(|ms| *ms > 0).map(millis)
}

/// Warns if the site runs a scheduler other than `class`.
pub fn expect_scheduler(keys: &mut KeyReader, class: &str) {
    if keys.text(SCHEDULER_CLASS).is_some_and(|name| !name.trim().ends_with(class)) {
        keys.warn(
            SCHEDULER_CLASS,
            "so this file is not the one in use",
            format!("to use this file, set that key to the {class}"),
        );
    }
}
