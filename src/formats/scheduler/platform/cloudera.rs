//! Cloudera Manager's names for YARN's settings, and its safety valves.

use super::search::{Position, Search};
use super::{HadoopFile, Origin, Reach};
use crate::formats::document::{self, Element};
use crate::formats::hadoop_xml::Properties;
use crate::formats::scheduler::finding::Refused;
use crate::formats::scheduler::site::SCHEDULER_CLASS;
use crate::formats::xml::{self, Lines};

/// What one of Cloudera Manager's settings holds.
#[derive(Clone, Copy)]
enum Holds {
    Pools,
    AllocationFile,
    Properties(HadoopFile, Reach),
    /// The value of this key of `yarn-site.xml`.
    Key(&'static str),
}

#[rustfmt::skip]
const SETTINGS: [(&str, Holds); 22] = [
    ("yarn_fs_scheduled_allocations", Holds::Pools),
    ("resourcemanager_fair_scheduler_configuration", Holds::AllocationFile),
    ("resourcemanager_capacity_scheduler_configuration", Holds::Properties(HadoopFile::CapacityScheduler, Reach::SafetyValve)),
    ("resourcemanager_config_safety_valve", Holds::Properties(HadoopFile::YarnSite, Reach::SafetyValve)),
    ("yarn_service_config_safety_valve", Holds::Properties(HadoopFile::YarnSite, Reach::Manager)),
    ("yarn_resourcemanager_scheduler_class", Holds::Key(SCHEDULER_CLASS)),
    ("yarn_acl_enable", Holds::Key("yarn.acl.enable")),
    ("yarn_scheduler_minimum_allocation_mb", Holds::Key("yarn.scheduler.minimum-allocation-mb")),
    ("yarn_scheduler_minimum_allocation_vcores", Holds::Key("yarn.scheduler.minimum-allocation-vcores")),
    ("yarn_scheduler_maximum_allocation_mb", Holds::Key("yarn.scheduler.maximum-allocation-mb")),
    ("yarn_scheduler_maximum_allocation_vcores", Holds::Key("yarn.scheduler.maximum-allocation-vcores")),
    ("yarn_scheduler_increment_allocation_mb", Holds::Key("yarn.scheduler.increment-allocation-mb")),
    ("yarn_scheduler_increment_allocation_vcores", Holds::Key("yarn.scheduler.increment-allocation-vcores")),
    ("resourcemanager_fair_scheduler_preemption", Holds::Key("yarn.scheduler.fair.preemption")),
    ("resourcemanager_fair_scheduler_assign_multiple", Holds::Key("yarn.scheduler.fair.assignmultiple")),
    ("resourcemanager_fair_scheduler_size_based_weight", Holds::Key("yarn.scheduler.fair.sizebasedweight")),
    ("resourcemanager_fair_scheduler_user_as_default_queue", Holds::Key("yarn.scheduler.fair.user-as-default-queue")),
    ("yarn_scheduler_fair_allow_undeclared_pools", Holds::Key("yarn.scheduler.fair.allow-undeclared-pools")),
    ("yarn_scheduler_fair_continuous_scheduling_enabled", Holds::Key("yarn.scheduler.fair.continuous-scheduling-enabled")),
    ("yarn_scheduler_fair_dynamic_max_assign", Holds::Key("yarn.scheduler.fair.dynamic.max.assign")),
    ("yarn_scheduler_fair_max_assign", Holds::Key("yarn.scheduler.fair.max.assign")),
    ("yarn_scheduler_fair_preemption_cluster_utilization_threshold", Holds::Key("yarn.scheduler.fair.preemption.cluster-utilization-threshold")),
];

fn holds(name: &str) -> Option<Holds> {
    SETTINGS.iter().find(|(known, _)| *known == name).map(|(_, holds)| *holds)
}

pub fn is_setting(name: &str) -> bool {
    holds(name).is_some()
}

/// Whether it is the value of `yarn_fs_scheduled_allocations`.
pub fn is_pools(map: &Element) -> bool {
    let is_pool =
        |pool: &Element| pool.text_of("name") == Some("root") || pool.field("schedulablePropertiesList").is_some();
    map.field("queuePlacementRules").is_some()
        || map.field("queues").is_some_and(|pools| pools.items().iter().any(is_pool))
}

pub fn is_pools_text(text: &str) -> bool {
    text.contains("schedulablePropertiesList")
}

pub(super) fn read(search: &mut Search, name: &str, value: &Element, position: Position) -> Result<(), Refused> {
    let text = value.text().unwrap_or_default();
    let Some(holds) = holds(name).filter(|_| !text.trim().is_empty() || is_pools(value)) else { return Ok(()) };
    search.claim(value.line, position)?;
    match holds {
        Holds::Pools if is_pools(value) => search.export.pools = Some(value.clone()),
        Holds::Pools => {
            let fault =
                |error| search.fault(value.line, &format!("in {name}, {error}"), "mend the text inside this string");
            let mut pools = document::parse_json(text).map_err(fault)?;
            pools.move_to(value.line);
            search.export.pools = Some(pools);
        }
        Holds::AllocationFile => search.export.allocations = Some(value.clone()),
        Holds::Properties(file, reach) => {
            let mut properties = Properties::default();
            let whole = if xml::is_snippet(text) { xml::enclosed(text) } else { text.trim().to_owned() };
            let no_files = |_: &str| Err("a safety valve's includes are on the cluster's hosts".to_owned());
            properties.read_placed(&whole, &Lines::all_at(search.place(value.line)), &no_files)?;
            for (key, property) in properties.under("") {
                search.add(Origin { file, reach }, key, &property.value, value.line, position)?;
            }
        }
        Holds::Key(key) => {
            search.add(
                Origin { file: HadoopFile::YarnSite, reach: Reach::Cluster },
                key,
                text,
                value.line,
                position,
            )?;
        }
    }
    Ok(())
}
