//! Reads the Fair Scheduler's keys in `yarn-site.xml`.

use std::time::Duration;

use super::PREFIX;
use crate::formats::scheduler::finding::{ConfigFinding, nearest};
use crate::formats::scheduler::key_reader::{KeyReader, millis};
use crate::formats::scheduler::{java_values, site};
use crate::scheduler::policy::fair::config::{
    Assignments, FairConfig, FairLocalityDelay, FairPlacementRule, FairPreemptionConfig, FairQueueDefaults,
};
use crate::scheduler::state::resource_size::ResourceSize;

/// The keys that YARN knows, without their prefix.
const KNOWN: &str = "allocation.file, user-as-default-queue, allow-undeclared-pools, update-interval-ms, \
    sizebasedweight, assignmultiple, dynamic.max.assign, max.assign, locality.threshold.node, \
    locality.threshold.rack, locality-delay-node-ms, locality-delay-rack-ms, continuous-scheduling-enabled, \
    continuous-scheduling-sleep-ms, preemption, preemption.cluster-utilization-threshold, waitTimeBeforeKill, \
    waitTimeBeforeNextStarvationCheck, am.preemption, reservable-nodes, migration.mode, no-terminal-rule.check";

/// The full key of the setting `name`.
pub fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// Reads the site's settings. The result has no queues yet.
pub fn read(keys: &mut KeyReader) -> FairConfig {
    let default_config = FairConfig::default();
    let (min_allocation, max_allocation) =
        site::allocation_range(keys, (default_config.min_allocation, default_config.max_allocation), 0);
    let increment = increment(keys, default_config.increment);
    let multiple = keys.float("yarn.scheduler.reservation-threshold.increment-multiple").unwrap_or(2.0);
    let sleep = keys.millis(&key("continuous-scheduling-sleep-ms"), 5).max(Duration::from_millis(1));
    let continuous = keys.flag(&key("continuous-scheduling-enabled"), false).then_some(sleep);
    let interval = keys.long(&key("update-interval-ms")).filter(|ms| *ms >= 0);
    warn_of_unknown_keys(keys);
    FairConfig {
        defaults: FairQueueDefaults {
            masters_are_preemptable: keys.flag(&key("am.preemption"), true),
            ..default_config.defaults
        },
        rules: FairPlacementRule::standard(
            keys.flag(&key("user-as-default-queue"), true),
            keys.flag(&key("allow-undeclared-pools"), true),
        ),
        min_allocation,
        max_allocation,
        increment,
        update_interval: interval.map_or(default_config.update_interval, millis),
        weighs_by_size: keys.flag(&key("sizebasedweight"), false),
        per_heartbeat: assignments(keys),
        delay: delay(keys, continuous.is_some()),
        continuous,
        preemption: preemption(keys, continuous),
        reservable_nodes: keys.float(&key("reservable-nodes")).unwrap_or(default_config.reservable_nodes),
        reservation_threshold: increment
            .map(|amount| ((amount as f64 * f64::from(multiple)) as i64).clamp(0, site::MAX_AMOUNT)),
        ..default_config
    }
}

fn increment(keys: &mut KeyReader, default_config: ResourceSize) -> ResourceSize {
    let increment = site::allocation(keys, "increment", default_config);
    for (amount, unit) in [(increment.memory_mb, "mb"), (increment.vcores, "vcores")] {
        if amount <= 0 {
            keys.refuse(&format!("yarn.scheduler.increment-allocation-{unit}"), "which is not above 0", "raise it");
        }
    }
    increment
}

/// Reads how many tasks one heartbeat may place.
fn assignments(keys: &mut KeyReader) -> Assignments {
    let is_dynamic = keys.flag(&key("dynamic.max.assign"), true);
    let max = keys.int(&key("max.assign")).filter(|max| *max > 0);
    match keys.flag(&key("assignmultiple"), false) {
        false => Assignments::AtMost(1),
        true if is_dynamic => Assignments::HalfOfFree,
        true => max.map_or(Assignments::Unlimited, |max| Assignments::AtMost(max.unsigned_abs())),
    }
}

/// Reads the locality delay, which is a time if `is_by_time`, and otherwise a number of missed offers. The delay is off
/// if either its node setting or its rack setting is negative.
fn delay(keys: &mut KeyReader, is_by_time: bool) -> FairLocalityDelay {
    let offers = ["node", "rack"].map(|level| keys.float(&key(&format!("locality.threshold.{level}"))));
    let waits = ["node", "rack"].map(|level| keys.long(&key(&format!("locality-delay-{level}-ms"))));
    match (offers, waits) {
        (_, [Some(node @ 0..), Some(rack @ 0..)]) if is_by_time => {
            FairLocalityDelay::Time { node: millis(node), rack: millis(rack) }
        }
        ([Some(node @ 0.0..), Some(rack @ 0.0..)], _) if !is_by_time => FairLocalityDelay::Offers { node, rack },
        _ => FairLocalityDelay::Off,
    }
}

fn preemption(keys: &mut KeyReader, continuous: Option<Duration>) -> Option<FairPreemptionConfig> {
    let utilisation = keys.float(&key("preemption.cluster-utilization-threshold")).unwrap_or(0.8);
    keys.flag(&key("preemption"), false).then(|| {
        let wait_before_kill = keys.millis(&key("waitTimeBeforeKill"), 15_000);
        // YARN means to add four heartbeats otherwise, but reads their interval before it is set.
        let to_allocate = continuous.map_or(Duration::ZERO, |sleep| sleep * 10);
        let rest = keys.millis(&key("waitTimeBeforeNextStarvationCheck"), 10_000);
        FairPreemptionConfig { utilisation, wait_before_kill, cool_down: wait_before_kill + to_allocate + rest }
    })
}

fn warn_of_unknown_keys(keys: &mut KeyReader) {
    for (written, property) in keys.properties.with_prefix(PREFIX) {
        let name = &written[PREFIX.len()..];
        if !name.starts_with("am.preemption.") && !java_values::items(KNOWN).any(|known| known == name) {
            let meant = nearest(name, java_values::items(KNOWN));
            let fix = meant.map_or("remove it".into(), |meant| format!("did you mean {}?", key(meant)));
            let message = format!("YARN knows no key {written}, and ignores it");
            keys.findings.warn(ConfigFinding::new(Some(property.location.clone()), message, fix));
        }
    }
}
