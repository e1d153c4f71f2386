//! Maps Cloudera Manager's settings, including its safety valves, to YARN's.

use super::find_settings::{SearchContext, SettingsSearch};
use super::{HadoopFile, SettingOrigin, SettingScope};
use crate::formats::hadoop_xml::Properties;
use crate::formats::json_yaml::{self, Element};
use crate::formats::scheduler::finding::InvalidConfig;
use crate::formats::scheduler::site::SCHEDULER_CLASS;
use crate::formats::xml::{self, LineIndex};

/// What one of Cloudera Manager's settings holds.
#[derive(Clone, Copy)]
enum SettingKind {
    /// The dynamic resource pools, as JSON.
    Pools,
    /// A whole `fair-scheduler.xml`.
    AllocationFile,
    /// A safety valve, whose `<property>` elements are added to this file.
    Properties(HadoopFile, SettingScope),
    /// The value of this key of `yarn-site.xml`.
    Key(&'static str),
}

/// The settings that matter to the scheduler, by Cloudera Manager's name for them.
const SETTINGS: [(&str, SettingKind); 22] = [
    ("yarn_fs_scheduled_allocations", SettingKind::Pools),
    ("resourcemanager_fair_scheduler_configuration", SettingKind::AllocationFile),
    (
        "resourcemanager_capacity_scheduler_configuration",
        SettingKind::Properties(HadoopFile::CapacityScheduler, SettingScope::SafetyValve),
    ),
    ("resourcemanager_config_safety_valve", SettingKind::Properties(HadoopFile::YarnSite, SettingScope::SafetyValve)),
    ("yarn_service_config_safety_valve", SettingKind::Properties(HadoopFile::YarnSite, SettingScope::Manager)),
    ("yarn_resourcemanager_scheduler_class", SettingKind::Key(SCHEDULER_CLASS)),
    ("yarn_acl_enable", SettingKind::Key("yarn.acl.enable")),
    ("yarn_scheduler_minimum_allocation_mb", SettingKind::Key("yarn.scheduler.minimum-allocation-mb")),
    ("yarn_scheduler_minimum_allocation_vcores", SettingKind::Key("yarn.scheduler.minimum-allocation-vcores")),
    ("yarn_scheduler_maximum_allocation_mb", SettingKind::Key("yarn.scheduler.maximum-allocation-mb")),
    ("yarn_scheduler_maximum_allocation_vcores", SettingKind::Key("yarn.scheduler.maximum-allocation-vcores")),
    ("yarn_scheduler_increment_allocation_mb", SettingKind::Key("yarn.scheduler.increment-allocation-mb")),
    ("yarn_scheduler_increment_allocation_vcores", SettingKind::Key("yarn.scheduler.increment-allocation-vcores")),
    ("resourcemanager_fair_scheduler_preemption", SettingKind::Key("yarn.scheduler.fair.preemption")),
    ("resourcemanager_fair_scheduler_assign_multiple", SettingKind::Key("yarn.scheduler.fair.assignmultiple")),
    ("resourcemanager_fair_scheduler_size_based_weight", SettingKind::Key("yarn.scheduler.fair.sizebasedweight")),
    (
        "resourcemanager_fair_scheduler_user_as_default_queue",
        SettingKind::Key("yarn.scheduler.fair.user-as-default-queue"),
    ),
    ("yarn_scheduler_fair_allow_undeclared_pools", SettingKind::Key("yarn.scheduler.fair.allow-undeclared-pools")),
    (
        "yarn_scheduler_fair_continuous_scheduling_enabled",
        SettingKind::Key("yarn.scheduler.fair.continuous-scheduling-enabled"),
    ),
    ("yarn_scheduler_fair_dynamic_max_assign", SettingKind::Key("yarn.scheduler.fair.dynamic.max.assign")),
    ("yarn_scheduler_fair_max_assign", SettingKind::Key("yarn.scheduler.fair.max.assign")),
    (
        "yarn_scheduler_fair_preemption_cluster_utilization_threshold",
        SettingKind::Key("yarn.scheduler.fair.preemption.cluster-utilization-threshold"),
    ),
];

fn kind_of(name: &str) -> Option<SettingKind> {
    SETTINGS.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind)
}

pub fn is_setting(name: &str) -> bool {
    kind_of(name).is_some()
}

/// Whether `map` has the shape of the value of `yarn_fs_scheduled_allocations`.
pub fn is_pools(map: &Element) -> bool {
    let is_pool =
        |pool: &Element| pool.text_of("name") == Some("root") || pool.field("schedulablePropertiesList").is_some();
    map.field("queuePlacementRules").is_some()
        || map.field("queues").is_some_and(|pools| pools.items().iter().any(is_pool))
}

/// Whether `text` may be the resource pools as a string of JSON.
pub fn is_pools_text(text: &str) -> bool {
    text.contains("schedulablePropertiesList")
}

/// Adds the Cloudera Manager setting `name` to the results of `search`.
pub(super) fn read(
    search: &mut SettingsSearch,
    name: &str,
    value: &Element,
    context: SearchContext,
) -> Result<(), InvalidConfig> {
    let text = value.text().unwrap_or_default();
    let Some(kind) = kind_of(name).filter(|_| !text.trim().is_empty() || is_pools(value)) else { return Ok(()) };
    search.check_same_cluster(value.line, context)?;
    match kind {
        SettingKind::Pools if is_pools(value) => search.export.pools = Some(value.clone()),
        SettingKind::Pools => {
            let invalid_json = |error| {
                search.error_at(value.line, &format!("in {name}, {error}"), "correct the JSON inside this string")
            };
            let mut pools = json_yaml::parse_json(text).map_err(invalid_json)?;
            pools.set_line(value.line);
            search.export.pools = Some(pools);
        }
        SettingKind::AllocationFile => search.export.allocations = Some(value.clone()),
        SettingKind::Properties(file, scope) => {
            let mut properties = Properties::default();
            let whole = if xml::is_snippet(text) { xml::wrap_snippet(text) } else { text.trim().to_owned() };
            let no_files =
                |_: &str| Err("the files that a safety valve includes exist only on the cluster's hosts".to_owned());
            properties.read_indexed(&whole, &LineIndex::all_at(search.location(value.line)), &no_files)?;
            for (key, property) in properties.with_prefix("") {
                search.add(SettingOrigin { file, scope }, key, &property.value, value.line, context)?;
            }
        }
        SettingKind::Key(key) => {
            search.add(
                SettingOrigin { file: HadoopFile::YarnSite, scope: SettingScope::Cluster },
                key,
                text,
                value.line,
                context,
            )?;
        }
    }
    Ok(())
}
