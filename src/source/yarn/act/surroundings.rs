//! What kind of cluster this is, as far as that decides what an action does.

use std::path::Path;
use std::time::Duration;

use crate::formats::hadoop_xml::Properties;
use crate::inputs::hadoop_conf;
use crate::model::cluster::Counted;
use crate::model::queue::{Queue, QueueKind};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::scheduler::forecast::capacity::Monitor;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{Enforcement, Preemption};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::{Fault, Request};
use crate::source::yarn::api::if_offered;
use crate::source::yarn::wire::cluster::{Info, Settings, SettingsReply};
use crate::source::yarn::wire::scheduler::{Policy, Scheduler};

pub const MONITOR: &str = "yarn.resourcemanager.scheduler.monitor.enable";
pub const LAZY: &str = "yarn.scheduler.capacity.lazy-preemption-enabled";
pub const STORE: &str = "yarn.scheduler.configuration.store.class";
pub const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption";

/// The release, the settings and the queues, read together.
pub struct Surroundings {
    pub info: Info,
    /// Empty where they are closed to us.
    pub site: Settings,
    pub store: QueueStore,
    pub scheduler: Result<Scheduler, Fault>,
    /// Whether this machine's copy of the scheduler's file makes preemption lazy.
    is_lazy_by_copy: bool,
}

/// How the scheduler takes tasks back.
#[derive(Clone, Copy, Debug)]
pub enum Preemptor {
    Capacity(Monitor),
    Fair,
}

/// Where the scheduler keeps its own settings.
pub enum QueueStore {
    /// In a file, which it does not show.
    File,
    /// In a store that REST can read and change.
    Mutable(Settings),
    /// In such a store, which is closed to this caller.
    Closed(Fault),
}

/// Such as `Hadoop 3.4.1`.
pub fn release(info: &Info) -> String {
    format!("Hadoop {}", Text::from(info.version.as_deref().unwrap_or("?")))
}

/// A copy may be out of date, so it is believed only where that refuses an action.
fn sets_lazy(conf_folder: &Path) -> bool {
    let mut file = Properties::default();
    let loaded = file.load(&conf_folder.join("capacity-scheduler.xml").to_string_lossy(), &hadoop_conf::resolve);
    let value = loaded.and_then(|()| file.get(LAZY, &hadoop_conf::variable));
    value.is_ok_and(|value| value.is_some_and(|value| value.eq_ignore_ascii_case("true")))
}

impl Surroundings {
    pub async fn read(yarn: &Yarn) -> Result<Self, Fault> {
        let api = &yarn.api;
        let stored = api.get::<SettingsReply>(Request::get(&["scheduler-conf"]).large());
        let (info, site, stored, scheduler) = tokio::join!(api.info(), api.try_settings(), stored, api.scheduler());
        let site = site?;
        let is_file = site.text(STORE).is_some_and(|class| class.eq_ignore_ascii_case("file"));
        let store = match stored {
            Err(fault @ (Fault::Unauthenticated { .. } | Fault::Forbidden { .. })) if !is_file => {
                QueueStore::Closed(fault)
            }
            result => if_offered(result)?.map_or(QueueStore::File, QueueStore::Mutable),
        };
        let is_lazy_by_copy =
            matches!(store, QueueStore::File) && yarn.site.conf_folder.as_deref().is_some_and(sets_lazy);
        Ok(Self { info: info?, site, store, scheduler, is_lazy_by_copy })
    }

    pub fn stored(&self) -> Option<&Settings> {
        if let QueueStore::Mutable(stored) = &self.store { Some(stored) } else { None }
    }

    pub fn scheduler(&self) -> Result<&Scheduler, Fault> {
        self.scheduler.as_ref().map_err(Clone::clone)
    }

    pub fn policy(&self) -> Option<Policy> {
        Some(self.scheduler.as_ref().ok()?.policy)
    }

    pub fn queues(&self) -> &[Queue] {
        self.scheduler.as_ref().map_or(&[], |scheduler| &scheduler.queues)
    }

    /// The scheduler's own value, or else the site's.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.stored().and_then(|stored| stored.text(key)).or_else(|| self.site.text(key))
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.text(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn largest_task(&self) -> Option<Resources> {
        let limit = |what: &str| self.site.number(&format!("yarn.scheduler.maximum-allocation-{what}"));
        Some(Resources::new(limit("mb")?, limit("vcores")?))
    }

    /// `None` if nothing is ever preempted. What is not known counts as preempting.
    pub fn preemptor(&self) -> Option<Preemptor> {
        let leaves = || self.queues().iter().filter(|queue| queue.kind == QueueKind::Leaf);
        match self.policy() {
            Some(Policy::Fifo) => None,
            Some(Policy::Fair) => {
                (self.site.switch("yarn.scheduler.fair.preemption") != Some(false)).then_some(Preemptor::Fair)
            }
            // Each queue tells the truth even where the switch is in the scheduler's own file.
            Some(Policy::Capacity) | None => {
                let by_switch = self.site.switch(MONITOR) != Some(false);
                let preempts = leaves().any(|leaf| leaf.preemptable.unwrap_or(by_switch))
                    || (self.scheduler.is_err() && by_switch);
                (preempts && !self.is_on(&format!("{PREEMPTION}.observe_only")))
                    .then(|| Preemptor::Capacity(self.monitor()))
            }
        }
    }

    fn monitor(&self) -> Monitor {
        let number = |name: &str, default: f64| {
            let value = self.text(&format!("{PREEMPTION}.{name}")).and_then(|text| text.parse::<f64>().ok());
            value.filter(|value| (0.0..1e12).contains(value)).unwrap_or(default)
        };
        let counts_cores = self.scheduler.as_ref().is_ok_and(|scheduler| scheduler.counted == Counted::Everything);
        Monitor {
            rule: Preemption {
                interval: Duration::from_millis(number("monitoring_interval", 3_000.0) as u64),
                wait_before_kill: Duration::from_millis(number("max_wait_before_kill", 15_000.0) as u64),
                share_per_round: number("total_preemption_per_round", 0.1).min(1.0) as f32,
                dead_zone: number("max_ignored_over_capacity", 0.1),
                termination_factor: number("natural_termination_factor", 0.2).min(1.0),
                enforcement: if self.is_lazy() { Enforcement::Lazy } else { Enforcement::Kill },
            },
            calculator: if counts_cores { Calculator::Dominant } else { Calculator::Memory },
        }
    }

    /// Whether Capacity is known only to mark the tasks that it would otherwise end.
    pub fn is_lazy(&self) -> bool {
        self.policy() == Some(Policy::Capacity) && (self.is_on(LAZY) || self.is_lazy_by_copy)
    }

    /// Whether lazy preemption could be set where we cannot see it, in the scheduler's own file.
    pub fn may_be_lazy(&self) -> bool {
        self.stored().is_none() && matches!(self.preemptor(), Some(Preemptor::Capacity(_)))
    }
}
