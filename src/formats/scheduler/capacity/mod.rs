//! Reads `capacity-scheduler.xml`. This file has the settings of the whole cluster, and its modules have the queues'.

mod advice;
mod auto_created;
mod json_rules;
mod mappings;
mod queue;
mod shares;
mod siblings;
mod tree;
mod unmodelled;
mod unused_keys;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::advice::advise;
pub use self::mappings::include_rule_file;
use super::finding::{ConfigFinding, InvalidConfig};
use super::key_reader::{KeyReader, count};
use super::{LoadedConfig, java_values, site};
use crate::model::app::AppPriority;
use crate::model::text::Text;
use crate::scheduler::policy::PolicySettings;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{
    AsyncScheduling, CapacityConfig, CapacityPreemptionConfig, LocalityDelay, PreemptionMode, WithinQueueConfig,
    WithinQueueOrder,
};

pub const PREFIX: &str = "yarn.scheduler.capacity.";
const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption.";
const MONITOR: &str = "yarn.resourcemanager.scheduler.monitor.enable";
const MAX_THREADS: i32 = 64;

/// The full key of a setting of the whole scheduler.
fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// The full key of a setting of the queue with the path `queue`.
fn key_of(queue: &str, name: &str) -> String {
    format!("{PREFIX}{queue}.{name}")
}

/// Reads and checks all the Capacity Scheduler's settings. `file` is used for an error that belongs to no key.
pub fn read(file: &str, mut keys: KeyReader) -> Result<LoadedConfig, InvalidConfig> {
    let mut config = cluster_settings(&mut keys);
    tree::read_queues(file, &mut keys, &mut config);
    mappings::read(&mut keys, &mut config);
    site::expect_scheduler(&mut keys, "CapacityScheduler");
    unmodelled::check(&mut keys, &config);
    unused_keys::report(&mut keys, &config);
    keys.finish(PolicySettings::Capacity(Box::new(config)), BTreeMap::new())
}

/// Reads the settings that belong to no queue. The result has no queues yet.
fn cluster_settings(keys: &mut KeyReader) -> CapacityConfig {
    let defaults = CapacityConfig::default();
    let (min_allocation, max_allocation) =
        site::allocation_range(keys, (defaults.min_allocation, defaults.max_allocation), 1);
    let assigns_multiple = keys.flag(&key("per-node-heartbeat.multiple-assignments-enabled"), true);
    let assignments = keys.int(&key("per-node-heartbeat.maximum-container-assignments")).unwrap_or(100);
    let off_switch = keys.int(&key("per-node-heartbeat.maximum-offswitch-assignments")).unwrap_or(1);
    CapacityConfig {
        calculator: calculator(keys),
        mixes_modes: !keys.flag(&key("legacy-queue-mode.enabled"), true),
        min_allocation,
        max_allocation,
        max_apps: keys.int(&key("maximum-applications")).map_or(defaults.max_apps, count),
        max_apps_per_queue: keys.int(&key("global-queue-max-application")).filter(|max| *max > 0).map(count),
        parallel_apps_by_user: parallel_apps_by_user(keys),
        parallel_apps_per_user: errors_as_warnings(keys, |keys| keys.int(&key("user.max-parallel-apps")).map(count)),
        max_priority: AppPriority::from(keys.int("yarn.cluster.max-application-priority").unwrap_or(0)),
        enforces_acls: keys.flag("yarn.acl.enable", false),
        labels_enabled: keys.flag("yarn.node-labels.enabled", false),
        masters_may_borrow: keys.flag("yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation", false),
        locality: LocalityDelay {
            node: keys.int(&key("node-locality-delay")).map_or(defaults.locality.node, i64::from),
            rack: keys.int(&key("rack-locality-additional-delay")).filter(|delay| *delay >= 0).map(i64::from),
            resets_on_rack: keys.flag(&key("rack-locality-full-reset"), true),
        },
        per_heartbeat: if assigns_multiple {
            (assignments != -1).then_some(assignments.max(1).unsigned_abs())
        } else {
            Some(1)
        },
        off_switch_per_heartbeat: off_switch.max(1).unsigned_abs(),
        continues_looking: keys.flag(&key("reservations-continue-look-all-nodes"), true),
        preemption: preemption(keys),
        asynchrony: asynchrony(keys),
        ..defaults
    }
}

/// Runs `read`, and turns its errors into warnings. This is for settings that YARN reads only once an app needs them,
/// so that a bad value does not stop it from starting.
fn errors_as_warnings<T>(keys: &mut KeyReader, read: impl FnOnce(&mut KeyReader) -> T) -> T {
    let earlier = std::mem::take(&mut keys.findings.errors);
    let value = read(keys);
    for error in std::mem::replace(&mut keys.findings.errors, earlier) {
        keys.findings.warn(error);
    }
    value
}

fn calculator(keys: &mut KeyReader) -> Calculator {
    const PACKAGE: &str = "org.apache.hadoop.yarn.util.resource.";
    let key = key("resource-calculator");
    match keys.text(&key).as_ref().map(|class| class.trim().strip_prefix(PACKAGE)) {
        None | Some(Some("DefaultResourceCalculator")) => Calculator::Memory,
        Some(Some("DominantResourceCalculator")) => Calculator::Dominant,
        Some(_) => {
            let fix = format!("write {PACKAGE}DefaultResourceCalculator or {PACKAGE}DominantResourceCalculator");
            keys.refuse(&key, "which is not one of YARN's resource calculators", fix);
            Calculator::Memory
        }
    }
}

fn parallel_apps_by_user(keys: &mut KeyReader) -> BTreeMap<Text, u64> {
    let prefix = key("user.");
    let properties = keys.properties;
    let limit = |(key, _): (&str, _)| {
        let user = key[prefix.len()..].strip_suffix(".max-parallel-apps")?;
        Some((user.into(), count(errors_as_warnings(keys, |keys| keys.int(key))?)))
    };
    properties.with_prefix(&prefix).filter_map(limit).collect()
}

/// Reads the settings of preemption. If it is off, warns about any that are set.
fn preemption(keys: &mut KeyReader) -> Option<CapacityPreemptionConfig> {
    const POLICIES: &str = "yarn.resourcemanager.scheduler.monitor.policies";
    let is_lazy = keys.flag(&key("lazy-preemption-enabled"), false);
    let is_listed = keys.text(POLICIES).is_none_or(|policies| {
        java_values::items(&policies).any(|class| class.ends_with(".ProportionalCapacityPreemptionPolicy"))
    });
    if !keys.flag(MONITOR, false) || !is_listed {
        let unused_key = keys.properties.with_prefix(PREEMPTION).next().map(|(key, _)| key.to_owned());
        if let Some(unused_key) = unused_key.or(is_lazy.then(|| key("lazy-preemption-enabled"))) {
            let fix = format!("set {MONITOR} to true, with ProportionalCapacityPreemptionPolicy in {POLICIES}");
            keys.findings.warn(ConfigFinding::new(
                keys.location(&unused_key),
                format!("{unused_key} is set, but preemption is off"),
                fix,
            ));
        }
        return None;
    }
    let key = |name: &str| format!("{PREEMPTION}{name}");
    for (name, what) in [
        ("select_based_on_reserved_containers", "preemption for reservations"),
        ("preemption-to-balance-queue-after-satisfied.enabled", "preemption above the guarantees"),
        ("conservative-drf", "conservative preemption"),
    ] {
        keys.warn_unmodelled(&key(name), what, "preemption only brings a queue up to its guarantee");
    }
    Some(CapacityPreemptionConfig {
        interval: keys.millis(&key("monitoring_interval"), 3000).max(Duration::from_millis(1)),
        wait_before_kill: keys.millis(&key("max_wait_before_kill"), 15_000),
        share_per_round: keys.float(&key("total_preemption_per_round")).unwrap_or(0.1),
        dead_zone: keys.double(&key("max_ignored_over_capacity")).unwrap_or(0.1),
        termination_factor: keys.double(&key("natural_termination_factor")).unwrap_or(0.2),
        enforcement: match (keys.flag(&key("observe_only"), false), is_lazy) {
            (true, _) => PreemptionMode::Observe,
            (false, true) => PreemptionMode::Lazy,
            (false, false) => PreemptionMode::Kill,
        },
        within_queues: preemption_within_queues(keys),
    })
}

/// Reads the settings of preemption within a queue, which are checked even if it is off.
fn preemption_within_queues(keys: &mut KeyReader) -> Option<WithinQueueConfig> {
    let key = |name: &str| format!("{PREEMPTION}intra-queue-preemption.{name}");
    let parse_order = |text: &str| match text.to_lowercase().as_str() {
        "userlimit_first" => Some(WithinQueueOrder::UserLimitFirst),
        "priority_first" => Some(WithinQueueOrder::PriorityFirst),
        _ => None,
    };
    let order = keys.parsed(&key("preemption-order-policy"), "userlimit_first or priority_first", parse_order);
    let config = WithinQueueConfig {
        least_use: keys.float(&key("minimum-threshold")).unwrap_or(0.5),
        share_per_round: keys.float(&key("max-allowable-limit")).unwrap_or(0.2),
        order: order.unwrap_or(WithinQueueOrder::UserLimitFirst),
    };
    keys.flag(&key("enabled"), false).then_some(config)
}

/// Reads the settings of asynchronous scheduling, which are checked even if it is off.
fn asynchrony(keys: &mut KeyReader) -> Option<AsyncScheduling> {
    let key = |name: &str| key(&format!("schedule-asynchronously.{name}"));
    let read = |keys: &mut KeyReader| AsyncScheduling {
        interval: keys.millis(&key("scheduling-interval-ms"), 5).max(Duration::from_millis(1)),
        threads: keys.int(&key("maximum-threads")).unwrap_or(1).clamp(1, MAX_THREADS).unsigned_abs(),
        backlog: keys.int(&key("maximum-pending-backlogs")).unwrap_or(100).max(0).unsigned_abs(),
        silent_heartbeats: keys.int("yarn.scheduler.skip.node.multiplier").unwrap_or(2).max(0).unsigned_abs(),
    };
    if keys.flag(&key("enable"), false) {
        return Some(read(keys));
    }

    errors_as_warnings(keys, read);
    None
}
