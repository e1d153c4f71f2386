//! Reads a cluster's scheduler file, and the site settings that go with it.

use std::path::Path;

use super::hadoop_conf::{YARN_SITE, env_var, resolve, site};
use crate::formats::hadoop_xml::{Properties, XmlError};
use crate::formats::scheduler::{
    self, ConfigFinding, InvalidConfig, LoadedConfig, ReadContext, SCHEDULER_CLASS, SchedulerClass,
};
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config as capacity;
use crate::scheduler::policy::fair::config as fair;
use crate::scheduler::policy::{PolicySettings, fifo};
use crate::scheduler::state::resource_size::ResourceSize;

/// The schedulers that have a configuration file of queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueScheduler {
    Capacity,
    Fair,
}

/// Reads the scheduler's file at `path`. `hadoop_conf` is the folder that holds `yarn-site.xml`; without it, the site
/// has YARN's defaults.
pub fn load(path: &Path, hadoop_conf: Option<&Path>) -> Result<LoadedConfig, InvalidConfig> {
    read(path, hadoop_conf.map(site).transpose()?.unwrap_or_default())
}

/// Like [`load`], with site settings that come from no file, such as those of a recording.
pub fn load_with_site(path: &Path, site: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<LoadedConfig, InvalidConfig> {
    read(path, scheduler::site_from_pairs(site))
}

/// Reads the settings of the scheduler that the site in `folder` runs, from the scheduler's file in the same folder.
pub fn from_site(folder: &Path) -> Result<LoadedConfig, InvalidConfig> {
    let site = site(folder)?;
    match SchedulerClass::of(&site, &env_var)?.unwrap_or(SchedulerClass::Capacity) {
        SchedulerClass::Capacity => {
            let file = folder.join("capacity-scheduler.xml");
            if !file.exists() && site.property("yarn.scheduler.capacity.root.queues").is_some() {
                return scheduler::read_site(&folder.join(YARN_SITE).to_string_lossy(), &site, &env_var);
            }
            read(&file, site)
        }
        SchedulerClass::Fair => fair_from_site(folder, site),
        SchedulerClass::Fifo => Ok(PolicySettings::Fifo(fifo::FifoSettings::default()).into()),
        SchedulerClass::Other(name) => {
            let location = site.property(SCHEDULER_CLASS).map(|property| property.location.clone());
            let message = format!("the site runs {name}, which schedtop does not model");
            Err(ConfigFinding::new(location, message, "give a capacity-scheduler.xml or a fair-scheduler.xml instead")
                .into())
        }
    }
}

/// Finds and reads the allocation file that `site` names.
fn fair_from_site(folder: &Path, site: Properties) -> Result<LoadedConfig, InvalidConfig> {
    const KEY: &str = "yarn.scheduler.fair.allocation.file";
    let written = site.get(KEY, &env_var)?;
    let name = written.as_deref().unwrap_or("fair-scheduler.xml");
    let named = folder.join(name.strip_prefix("file://").or(name.strip_prefix("file:")).unwrap_or(name));
    // If the folder was copied from the cluster, an absolute path does not exist here, but the folder may hold a copy.
    let copy = named.file_name().map(|name| folder.join(name));
    let file = copy.filter(|copy| copy.exists() && !named.exists()).unwrap_or(named);
    // YARN starts without a file that it looks for on its class path, but not without one at an absolute path.
    if file.exists() || name.starts_with('/') || name.contains(":/") {
        return read(&file, site);
    }
    let mut loaded = scheduler::read_site(&file.to_string_lossy(), &site, &env_var)?;
    match site.property(KEY) {
        Some(named) => {
            let message = format!("there is no {}, so Fair starts with root alone", file.display());
            loaded.warnings.push(ConfigFinding::new(Some(named.location.clone()), message, "put the file there"));
        }
        None => loaded.notes.push("There is no fair-scheduler.xml, so Fair starts with root alone.".into()),
    }
    Ok(loaded)
}

/// The settings for one machine that has no scheduler file. Each queue that a submitter names is created with an equal
/// share, and has no other limit.
pub fn default_for(scheduler: QueueScheduler) -> PolicySettings {
    let min_allocation = ResourceSize::new(1, 1);
    let max_allocation = ResourceSize::UNLIMITED;
    match scheduler {
        QueueScheduler::Capacity => {
            let everyone = capacity::QueueMapping {
                applies_to: capacity::MappingSubject::Everyone,
                action: capacity::MappingAction::PlaceBelowRoot,
                fallback: capacity::MappingFallback::Reject,
            };
            let mut config = capacity::CapacityConfig {
                calculator: Calculator::Dominant,
                min_allocation,
                max_allocation,
                max_apps: u64::MAX,
                max_apps_per_queue: Some(u64::MAX),
                mappings: vec![everyone],
                mappings_override: true,
                per_heartbeat: None,
                off_switch_per_heartbeat: u32::MAX,
                ..capacity::CapacityConfig::default()
            };
            let kind = capacity::CapacityQueueKind::Parent(
                capacity::QueueOrder::Utilisation,
                capacity::AutoCreation::Flexible,
            );
            config.add(capacity::CapacityQueueConfig { kind, max_allocation, ..capacity::CapacityQueueConfig::root() });
            PolicySettings::Capacity(Box::new(config))
        }
        QueueScheduler::Fair => {
            let default_config = fair::FairConfig::default();
            let mut config = fair::FairConfig {
                defaults: fair::FairQueueDefaults {
                    master_share: None,
                    order: fair::FairOrder::Drf,
                    ..default_config.defaults
                },
                rules: fair::FairPlacementRule::standard(false, true),
                min_allocation,
                max_allocation,
                increment: min_allocation,
                update_interval: std::time::Duration::ZERO,
                per_heartbeat: fair::Assignments::Unlimited,
                ..default_config
            };
            config.add(config.root());
            PolicySettings::Fair(Box::new(config))
        }
    }
}

fn read(path: &Path, site: Properties) -> Result<LoadedConfig, InvalidConfig> {
    let file = path.to_string_lossy();
    let text = resolve(&file).map_err(|cause| XmlError::Unreadable { file: (*file).into(), cause: cause.into() })?;
    scheduler::read(&file, &text, ReadContext { site, resolve: &resolve, environment: &env_var })
}
