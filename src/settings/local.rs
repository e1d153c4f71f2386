//! The settings of `schedtop local` and `schedtop serve`. Each one is both a flag and a key in the `[local]` table.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use crate::model::text::Text;
use crate::model::units::parse_memory;

const MAX_DEVICES: u32 = 4096;

/// The local scheduler's policy, the resources that it offers, and how much output and history it keeps.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Scheduler")]
#[group(id = "scheduler")]
pub struct LocalSettings {
    /// The scheduling policy [default: priority, or the one that --scheduler-config is for]
    #[arg(long, ignore_case = true, value_name = "NAME")]
    pub policy: Option<LocalPolicyName>,
    /// Read the queues from a capacity-scheduler.xml or a fair-scheduler.xml
    #[arg(long, value_name = "FILE")]
    pub scheduler_config: Option<PathBuf>,
    /// How many cores to offer; a task takes one unless it asks for more [default: all of the machine's]
    #[arg(long, value_name = "N")]
    pub slots: Option<NonZeroU32>,
    /// How much memory to offer, in MiB or with a unit, such as 64GiB [default: all of the machine's]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Mebibytes>,
    /// Offer a named resource: gpu=4 for the ids 0 to 3, or gpu=2,3 for the ids 2 and 3
    #[arg(long = "resource", value_name = "NAME=IDS")]
    pub resources: Vec<Devices>,
    /// How long a task has between SIGTERM and SIGKILL [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub grace: Option<Duration>,
    /// Keep at most this much of each task's output; the oldest part is deleted [default: no limit]
    #[arg(long, value_name = "SIZE")]
    pub log_per_task: Option<Mebibytes>,
    /// Keep at most this much output of ended apps; the oldest app's output is deleted first, and the newest app's is
    /// always kept [default: 1GiB]
    #[arg(long, value_name = "SIZE")]
    pub logs_in_all: Option<Mebibytes>,
    /// When free disk space falls below this, stop the task that writes most [default: 1GiB, or a tenth of the disk if
    /// that is less]
    #[arg(long, value_name = "SIZE")]
    pub keep_free: Option<Mebibytes>,
    /// How many ended apps to remember [default: 10000]
    #[arg(long, value_name = "N")]
    pub history_apps: Option<NonZeroU32>,
    /// How many tasks the remembered apps may have in total [default: 500000]
    #[arg(long, value_name = "N")]
    pub history_tasks: Option<NonZeroU32>,
}

/// The scheduling policies that the local scheduler can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LocalPolicyName {
    Priority,
    Fifo,
    Capacity,
    Fair,
}

/// A size above zero, in MiB. It is written as a number of MiB, or with a unit.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "RawSize")]
pub struct Mebibytes(pub NonZeroU32);

/// A size as it is written in TOML, before it is checked.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a size, such as 512 or \"4GiB\"")]
enum RawSize {
    Number(u32),
    Text(String),
}

/// The units of a named resource such as `gpu`. Each unit has an id, which is passed to the task that gets the unit.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Devices {
    pub name: Text,
    pub ids: Vec<String>,
}

impl LocalSettings {
    /// Fills in from `file` whatever these settings leave out. `policy` and `scheduler_config` are taken together, from
    /// one or the other.
    pub fn with_defaults_from(self, file: Self) -> Self {
        let has_policy = self.policy.is_some() || self.scheduler_config.is_some();
        Self {
            policy: if has_policy { self.policy } else { file.policy },
            scheduler_config: if has_policy { self.scheduler_config } else { file.scheduler_config },
            slots: self.slots.or(file.slots),
            memory: self.memory.or(file.memory),
            resources: if self.resources.is_empty() { file.resources } else { self.resources },
            grace: self.grace.or(file.grace),
            log_per_task: self.log_per_task.or(file.log_per_task),
            logs_in_all: self.logs_in_all.or(file.logs_in_all),
            keep_free: self.keep_free.or(file.keep_free),
            history_apps: self.history_apps.or(file.history_apps),
            history_tasks: self.history_tasks.or(file.history_tasks),
        }
    }
}

impl FromStr for Mebibytes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let amount = parse_memory(text).filter(|mb| *mb <= i32::MAX.into());
        amount
            .and_then(|mb| NonZeroU32::new(mb.ceil() as u32))
            .map(Self)
            .ok_or("give a size above zero, such as 512MiB or 4GiB")
    }
}

impl TryFrom<RawSize> for Mebibytes {
    type Error = &'static str;

    fn try_from(amount: RawSize) -> Result<Self, Self::Error> {
        match amount {
            RawSize::Number(number) => number.to_string().parse(),
            RawSize::Text(text) => text.parse(),
        }
    }
}

impl FromStr for Devices {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, ids) = text.split_once('=').ok_or("give a name and its units, such as gpu=4 or gpu=2,3")?;
        let name = name.trim().to_ascii_lowercase();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(
                "a resource's name may have only letters, digits and `_`, since it names an environment variable"
                    .into(),
            );
        }
        let ids: Vec<_> = match ids.trim().parse::<u64>() {
            Ok(count) => (0..count.min((MAX_DEVICES + 1).into())).map(|id| id.to_string()).collect(),
            Err(_) => ids.split(',').map(str::trim).filter(|id| !id.is_empty()).map(Into::into).collect(),
        };
        if !(1..=MAX_DEVICES as usize).contains(&ids.len()) || BTreeSet::from_iter(&ids).len() < ids.len() {
            return Err(format!("a resource must have from 1 to {MAX_DEVICES} units, each with a different id"));
        }
        Ok(Self { name: name.into(), ids })
    }
}

impl TryFrom<String> for Devices {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
