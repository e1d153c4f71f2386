//! Works out from the settings what this machine offers to tasks, under which policy, and how much history is kept.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::System;

use super::logs::LogLimits;
use super::open_file_limit::DescriptorLimit;
use super::store::records::AppParameters;
use crate::clock::wall_clock;
use crate::formats::scheduler::{ConfigFinding, InvalidConfig, LoadedConfig};
use crate::inputs::scheduler_file::{QueueScheduler, default_for, load};
use crate::model::text::Text;
use crate::model::units::{count, counted, memory};
use crate::scheduler::engine::{Engine, EngineRules, FitRule};
use crate::scheduler::ids::NodeKey;
use crate::scheduler::policy::{self, fifo, priority};
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::resource_size::{EXTRAS, ResourceSize};
use crate::settings::local::{Devices, LocalPolicyName, LocalSettings, Mebibytes};

const MOST_SLOTS: u32 = 4096;
/// The default for `--logs-in-all`.
const DEFAULT_LOG_BYTES: u64 = 1 << 30;

/// The resources, policy and limits of the local scheduler, with every default filled in.
pub struct LocalMachine {
    policy: policy::PolicySettings,
    host: Text,
    slots: u32,
    memory_mb: i64,
    /// The named resources, such as GPUs.
    pub devices: Vec<Devices>,
    /// How long a task that is being stopped has between SIGTERM and SIGKILL.
    pub grace: Duration,
    pub descriptors: DescriptorLimit,
    pub logs: LogLimits,
    /// How many ended apps are remembered.
    pub history_apps: usize,
    /// How many started tasks the remembered apps may have in all.
    pub history_tasks: u64,
    /// The warnings about the scheduler's configuration file.
    pub warnings: Vec<ConfigFinding>,
}

/// Why the settings do not describe a machine that can be used.
#[derive(Debug, thiserror::Error)]
pub enum MachineError {
    #[error("a server can offer at most {} slots; lower --slots", count(MOST_SLOTS.into()))]
    Slots,
    #[error("a server can offer at most {EXTRAS} named resources, and no name may be repeated")]
    Resources,
    #[error("cannot tell how many cores or how much memory this machine has ({0}); give --slots and --memory")]
    Unmeasured(String),
    #[error("{file} is for the {found} policy, not for {asked}; leave --policy out")]
    OtherPolicy { file: PathBuf, found: LocalPolicyName, asked: LocalPolicyName },
    #[error(transparent)]
    File(#[from] InvalidConfig),
}

impl LocalMachine {
    pub fn new(
        settings: &LocalSettings,
        hadoop_conf: Option<&Path>,
        descriptors: DescriptorLimit,
    ) -> Result<Self, MachineError> {
        let unmeasured = |cause: &dyn ToString| MachineError::Unmeasured(cause.to_string());
        let slots = match settings.slots {
            Some(slots) if slots.get() > MOST_SLOTS => return Err(MachineError::Slots),
            Some(slots) => slots.get(),
            None => std::thread::available_parallelism().map_err(|cause| unmeasured(&cause))?.get() as u32,
        };
        let memory_mb = match settings.memory {
            Some(Mebibytes(mb)) => mb.get().into(),
            None => memory_of_machine().map_err(|cause| unmeasured(&cause))?,
        };
        let devices = settings.resources.clone();
        let is_repeated = |(at, one): (usize, &Devices)| devices[..at].iter().any(|other| other.name == one.name);
        if devices.len() > EXTRAS || devices.iter().enumerate().any(is_repeated) {
            return Err(MachineError::Resources);
        }
        let bytes = |Mebibytes(size): Mebibytes| u64::from(size.get()) << 20;
        let LoadedConfig { settings: policy, warnings, .. } = policy(settings, hadoop_conf)?;
        Ok(Self {
            policy,
            host: System::host_name().ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "localhost".into()).into(),
            slots,
            memory_mb,
            devices,
            grace: settings.grace.unwrap_or(Duration::from_secs(10)),
            descriptors,
            logs: LogLimits {
                per_task: settings.log_per_task.map(bytes),
                in_all: settings.logs_in_all.map_or(DEFAULT_LOG_BYTES, bytes),
                keep_free: settings.keep_free.map(bytes),
            },
            history_apps: settings.history_apps.map_or(10_000, NonZeroU32::get) as usize,
            history_tasks: settings.history_tasks.map_or(500_000, NonZeroU32::get).into(),
            warnings,
        })
    }

    fn tasks_at_once(&self) -> u32 {
        self.slots.min(self.descriptors.most_tasks())
    }

    /// A warning, if the limit on open files leaves some slots unused.
    pub fn descriptor_warning(&self) -> Option<String> {
        (self.tasks_at_once() < self.slots).then(|| {
            format!(
                "only {} can run at once, since the limit on open files is {}; raise it with `ulimit -Hn`",
                counted(self.tasks_at_once(), "task"),
                self.descriptors.limit
            )
        })
    }

    /// Builds a scheduling engine with this machine as its one node.
    pub fn engine(&self) -> (Engine, NodeKey) {
        let rules = EngineRules { fit: FitRule::Exact { slots: Some(self.tasks_at_once()) }, ..EngineRules::default() };
        let mut engine = Engine::new(self.policy.build(0), rules);
        engine.advance(wall_clock());
        engine.set_extra_names(self.devices.iter().map(|devices| devices.name.clone()).collect());
        if let Some(leaf) = self.policy.flat_leaf("default") {
            engine.declare_queue(&leaf);
        }
        let mut size = ResourceSize::new(self.memory_mb, self.slots.into());
        size.extras.iter_mut().zip(&self.devices).for_each(|(amount, devices)| *amount = devices.ids.len() as i32);
        let id = self.host.raw().into();
        let host = self.host.clone();
        let node = engine.join(NodeSpec { id, host, size, executors: self.slots, ..NodeSpec::default() });
        (engine, node)
    }

    /// The memory of each task, in MiB: what was asked for, or else the share of the machine that goes with its cores.
    pub fn memory_of(&self, parameters: &AppParameters) -> i64 {
        let share = self.memory_mb * i64::from(parameters.cores.min(self.slots)) / i64::from(self.slots);
        parameters.memory_mb.map_or(share.max(1), Into::into)
    }

    /// The resources that each task takes, or why no such task could ever run here.
    pub fn size_of(&self, parameters: &AppParameters) -> Result<ResourceSize, String> {
        let too_much =
            |asked, offered, flag| format!("each task asks for {asked}, and this server offers {offered} (its {flag})");
        let mut size = ResourceSize::new(self.memory_of(parameters), parameters.cores.into());
        if parameters.cores > self.slots {
            return Err(too_much(counted(parameters.cores, "core"), self.slots.to_string(), "--slots"));
        }
        if size.memory_mb > self.memory_mb {
            return Err(too_much(memory(size.memory_mb), memory(self.memory_mb), "--memory"));
        }
        for (name, amount) in parameters.resources.iter().filter(|(_, amount)| **amount > 0) {
            match size.extras.iter_mut().zip(&self.devices).find(|(_, devices)| devices.name == *name) {
                Some((extra, devices)) if *amount as usize <= devices.ids.len() => *extra = *amount as i32,
                found => {
                    let offered = found.map_or("none".into(), |(_, devices)| devices.ids.len().to_string());
                    return Err(too_much(format!("{amount} {name}"), offered, "--resource"));
                }
            }
        }
        Ok(size)
    }
}

/// The machine's memory in MiB or, inside a container, the memory that the container may use.
fn memory_of_machine() -> Result<i64, sysinfo::Error> {
    let mut system = System::new()?;
    system.refresh_memory();
    let bytes = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    Ok((bytes >> 20).clamp(1, i32::MAX as u64) as i64)
}

/// Loads the policy's settings from the scheduler's file, or takes the defaults if there is no file.
fn policy(settings: &LocalSettings, hadoop_conf: Option<&Path>) -> Result<LoadedConfig, MachineError> {
    let Some(file) = &settings.scheduler_config else {
        return Ok(LoadedConfig::from(match settings.policy.unwrap_or(LocalPolicyName::Priority) {
            LocalPolicyName::Priority => policy::PolicySettings::Priority(priority::PrioritySettings::default()),
            LocalPolicyName::Fifo => policy::PolicySettings::Fifo(fifo::FifoSettings::default()),
            LocalPolicyName::Capacity => default_for(QueueScheduler::Capacity),
            LocalPolicyName::Fair => default_for(QueueScheduler::Fair),
        }));
    };
    let loaded = load(file, hadoop_conf)?;
    let found = match loaded.settings {
        policy::PolicySettings::Priority(_) => LocalPolicyName::Priority,
        policy::PolicySettings::Fifo(_) => LocalPolicyName::Fifo,
        policy::PolicySettings::Capacity(_) => LocalPolicyName::Capacity,
        policy::PolicySettings::Fair(_) => LocalPolicyName::Fair,
    };
    match settings.policy {
        Some(asked) if asked != found => Err(MachineError::OtherPolicy { file: file.clone(), found, asked }),
        _ => Ok(loaded),
    }
}
