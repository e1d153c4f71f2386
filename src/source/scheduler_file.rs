//! Reads a cluster's scheduler file, and the site settings that go with it.

use std::path::Path;

use crate::formats::hadoop_xml::{Properties, XmlError};
use crate::formats::scheduler::{self, Finding, Loaded, Refused, Surroundings};
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config as capacity;
use crate::scheduler::policy::fair::config as fair;
use crate::scheduler::policy::{Settings, fifo};
use crate::scheduler::state::size::Size;
use crate::settings::files::read_text;

/// The policies that a file can set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Capacity,
    Fair,
}

/// `hadoop_conf` is the folder that holds `yarn-site.xml`. With none, the site has YARN's defaults.
pub fn load(path: &Path, hadoop_conf: Option<&Path>) -> Result<Loaded, Refused> {
    read(path, hadoop_conf.map(site).transpose()?.unwrap_or_default())
}

/// With site settings that come from no file, such as those of a recording.
pub fn load_over(path: &Path, site: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Loaded, Refused> {
    read(path, scheduler::site_of(site))
}

/// The scheduler that the site runs, with its file from the same folder.
pub fn from_site(hadoop_conf: &Path) -> Result<Loaded, Refused> {
    const CLASS: &str = "yarn.resourcemanager.scheduler.class";
    let site = site(hadoop_conf)?;
    let class = site.get(CLASS, &variable)?;
    let file = match class.as_deref().and_then(|class| class.rsplit('.').next()) {
        None | Some("CapacityScheduler") => hadoop_conf.join("capacity-scheduler.xml"),
        Some("FairScheduler") => {
            let named = site.get("yarn.scheduler.fair.allocation.file", &variable)?;
            let named = hadoop_conf.join(named.as_deref().unwrap_or("fair-scheduler.xml"));
            // In a folder that was copied from the cluster, an absolute path leads nowhere.
            let copy = named.file_name().map(|name| hadoop_conf.join(name));
            copy.filter(|copy| copy.exists() && !named.exists()).unwrap_or(named)
        }
        Some("FifoScheduler") => return Ok(Settings::Fifo(fifo::Settings::default()).into()),
        Some(other) => {
            let place = site.property(CLASS).map(|property| property.place.clone());
            let message = format!("the site runs {other}, which schedtop does not model");
            return Err(Finding::new(place, message, "name a Capacity or a Fair file instead").into());
        }
    };
    read(&file, site)
}

/// For one machine with no file: each queue that a submitter names is made, with an equal share, and nothing else limits it.
pub fn default_for(scheduler: Scheduler) -> Settings {
    let (min_allocation, max_allocation) = (Size::new(1, 1), Size::UNLIMITED);
    match scheduler {
        Scheduler::Capacity => {
            let everyone = capacity::Mapping { applies_to: capacity::Party::Everyone, queue: "root.%specified".into() };
            let mut config = capacity::Config {
                calculator: Calculator::Dominant,
                min_allocation,
                max_allocation,
                max_apps: u64::MAX,
                max_apps_per_queue: Some(u64::MAX),
                mappings: vec![everyone],
                mappings_override: true,
                per_heartbeat: None,
                off_switch_per_heartbeat: u32::MAX,
                ..capacity::Config::default()
            };
            let kind = capacity::Kind::Parent(capacity::QueueOrder::Utilisation, capacity::Creation::Flexible);
            config.add(capacity::Queue { kind, max_allocation, ..capacity::Queue::root() });
            Settings::Capacity(Box::new(config))
        }
        Scheduler::Fair => {
            let usual = fair::Config::default();
            let mut config = fair::Config {
                defaults: fair::Defaults { master_share: None, order: fair::Order::Drf, ..usual.defaults },
                rules: fair::Rule::standard(false, true),
                min_allocation,
                max_allocation,
                increment: min_allocation,
                update_interval: std::time::Duration::ZERO,
                per_heartbeat: fair::Assignments::Unlimited,
                ..usual
            };
            config.add(config.root());
            Settings::Fair(Box::new(config))
        }
    }
}

fn read(path: &Path, site: Properties) -> Result<Loaded, Refused> {
    let file = path.to_string_lossy();
    let text = resolve(&file).map_err(|cause| XmlError::Unreadable { file: (*file).into(), cause: cause.into() })?;
    scheduler::read(&file, &text, Surroundings { site, resolve: &resolve, environment: &variable })
}

fn site(folder: &Path) -> Result<Properties, XmlError> {
    let mut site = Properties::default();
    let present = |name| Some(folder.join(name)).filter(|path| path.exists());
    let files = [present("core-site.xml"), Some(folder.join("yarn-site.xml")), present("resource-types.xml")];
    files.into_iter().flatten().try_for_each(|path| site.load(&path.to_string_lossy(), &resolve))?;
    Ok(site)
}

fn resolve(file: &str) -> Result<String, String> {
    read_text(Path::new(file)).map_err(|cause| cause.to_string())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
