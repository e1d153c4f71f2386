//! The site settings that both schedulers use.

use std::time::Duration;

use super::finding::Finding;
use super::java;
use super::keys::{Keys, millis};
use crate::formats::hadoop_xml::{Environment, Properties, XmlError};
use crate::scheduler::state::size::Size;

pub const SCHEDULER_CLASS: &str = "yarn.resourcemanager.scheduler.class";
pub const RESOURCE_TYPES: &str = "yarn.resource-types";
/// Of an amount in the settings, so that sums of them cannot overflow.
pub const LARGEST_AMOUNT: i64 = 1 << 40;

/// The scheduler that a site runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SchedulerClass {
    Capacity,
    Fair,
    Fifo,
    /// The last part of the class's name.
    Other(String),
}

impl SchedulerClass {
    /// `None` if the site does not say.
    pub fn of(site: &Properties, environment: Environment) -> Result<Option<Self>, XmlError> {
        Ok(site.get(SCHEDULER_CLASS, environment)?.map(|class| match class.rsplit('.').next().unwrap_or_default() {
            "CapacityScheduler" => Self::Capacity,
            "FairScheduler" => Self::Fair,
            "FifoScheduler" => Self::Fifo,
            other => Self::Other(other.to_owned()),
        }))
    }
}

/// `yarn.scheduler.{bound}-allocation-mb` and `-vcores`, unless the resource's own key is set.
pub fn allocation(keys: &mut Keys, bound: &str, default: Size) -> Size {
    let mut amount = |resource: &str, suffix: &str, default: i64| {
        let own = keys.parsed(&format!("{RESOURCE_TYPES}.{resource}.{bound}-allocation"), "an amount", |text| {
            let (digits, unit) = java::split_unit(text.trim());
            java::mebibytes(digits.trim().parse().ok()?, unit)
        });
        let amount = own.or_else(|| keys.int(&format!("yarn.scheduler.{bound}-allocation-{suffix}")).map(i64::from));
        amount.unwrap_or(default).clamp(-LARGEST_AMOUNT, LARGEST_AMOUNT)
    };
    let memory_mb = amount("memory-mb", "mb", default.memory_mb);
    Size { memory_mb, vcores: amount("vcores", "vcores", default.vcores), ..default }
}

/// The smallest and the largest task. The smallest may be no less than `floor` in any resource.
pub fn allocation_range(keys: &mut Keys, (min, max): (Size, Size), floor: i64) -> (Size, Size) {
    let min = allocation(keys, "minimum", min);
    let max = allocation(keys, "maximum", max);
    for (suffix, min, max) in [("mb", min.memory_mb, max.memory_mb), ("vcores", min.vcores, max.vcores)] {
        if min < floor || min > max {
            let [low, high] = ["minimum", "maximum"].map(|bound| format!("yarn.scheduler.{bound}-allocation-{suffix}"));
            let place = keys.place(&low).or_else(|| keys.place(&high));
            let fix = format!("make the minimum at least {floor}, and no more than the maximum");
            keys.findings.refuse(Finding::new(place, format!("{low} is {min}, and {high} is {max}"), fix));
        }
    }
    (min, max)
}

/// Resources other than memory and cores.
pub fn named_resources(keys: &mut Keys) -> Vec<String> {
    let listed = keys.text(RESOURCE_TYPES).unwrap_or_default();
    let named: Vec<_> =
        java::items(&listed).filter(|name| !["memory-mb", "vcores"].contains(name)).map(str::to_owned).collect();
    if !named.is_empty() {
        keys.leave_out(RESOURCE_TYPES, "limits on named resources", "only memory and cores are divided among queues");
    }
    named
}

pub fn heartbeat(keys: &mut Keys) -> Option<Duration> {
    const KEY: &str = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
    keys.long(KEY).filter(|ms| *ms > 0).map(millis)
}

/// Warns if the site runs a scheduler other than `class`.
pub fn expect_scheduler(keys: &mut Keys, class: &str) {
    if keys.text(SCHEDULER_CLASS).is_some_and(|name| !name.trim().ends_with(class)) {
        keys.warn(
            SCHEDULER_CLASS,
            "so this file is not the one in use",
            format!("name the {class} there, if it should be"),
        );
    }
}
