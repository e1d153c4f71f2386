//! The shape of a scenario file, version 1. `docs/scenarios.md` describes each key.

use std::collections::BTreeMap;

use serde::Deserialize;
use strum::{EnumString, VariantNames};
use toml::Spanned;

use super::limits::{HOSTS_PER_TASK, NODES, TASKS_PER_APP};
use super::values::{Between, Count, Factor, Memory, Name, Read, Setting, Span, Word};
use crate::model::time::Time;
use crate::scheduler::policy::priority::{Delay, SlotRule};

pub type Maybe<T> = Option<Read<T>>;
/// A value that other keys may turn out to contradict, with its place in the file.
pub type Placed<T> = Spanned<Read<T>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub version: Option<Spanned<i64>>,
    pub description: Option<String>,
    pub hint: Option<String>,
    #[serde(default)]
    pub seed: u64,
    pub warm_up: Option<Placed<Span<0>>>,
    pub heartbeat: Maybe<Span<10>>,
    pub stop_time: Maybe<Span<1>>,
    #[serde(default)]
    pub policy: Policy,
    #[serde(default)]
    pub costs: Costs,
    #[serde(default)]
    pub shared_labels: Vec<Placed<Name>>,
    #[serde(default)]
    pub nodes: Vec<Nodes>,
    #[serde(default)]
    pub workloads: Vec<Workload>,
    #[serde(default)]
    pub tasks: Vec<Task>,
    #[serde(default)]
    pub endings: Vec<Ending>,
    #[serde(default)]
    pub faults: Vec<Fault>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub name: Option<Placed<Word<PolicyName>>>,
    pub slots: Option<Placed<SlotRule>>,
    pub locality_delay: Option<Placed<Delay>>,
    pub backoff_min: Option<Placed<Span<1>>>,
    pub backoff_max: Option<Placed<Span<1>>>,
    pub backoff_factor: Option<Placed<Factor>>,
    pub empty_cluster_timeout: Option<Placed<Span<1>>>,
    pub min_allocation: Option<Placed<Memory>>,
    pub max_allocation: Option<Placed<Memory>>,
    pub settings: Option<Spanned<BTreeMap<String, Read<Setting>>>>,
    pub allocations: Option<Spanned<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum PolicyName {
    Priority,
    Fifo,
    Capacity,
    Fair,
}

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Insistence {
    Hosts,
    Racks,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    pub event: Maybe<Span<0>>,
    pub call: Maybe<Span<0>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nodes {
    pub name: Placed<Name>,
    pub count: Maybe<Count<1, NODES>>,
    pub host: Maybe<Name>,
    #[serde(default)]
    pub racks: Vec<Read<Name>>,
    pub label: Option<Placed<Name>>,
    pub memory: Maybe<Memory>,
    pub cores: Maybe<Count<0, 100_000>>,
    pub executors: Maybe<Count<1, 100_000>>,
    pub wait_queue: Maybe<Count<0, 100_000>>,
    pub at: Maybe<Time>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub name: Placed<Name>,
    pub user: Maybe<Name>,
    pub queue: Option<Placed<Name>>,
    pub at: Maybe<Time>,
    pub every: Maybe<Span<1>>,
    pub apps: Maybe<Count<0, 100_000_000>>,
    pub tasks: Read<Between<Count<1, TASKS_PER_APP>>>,
    pub duration: Read<Between<Span<1>>>,
    pub priority: Option<i32>,
    pub memory: Maybe<Memory>,
    pub cores: Maybe<Count<0, 100_000>>,
    pub hosts: Option<Spanned<Vec<Read<Name>>>>,
    pub prefer: Maybe<Count<1, HOSTS_PER_TASK>>,
    pub only: Option<Placed<Word<Insistence>>>,
    pub avoid: Option<Spanned<Vec<Read<Name>>>>,
    pub master: Maybe<Memory>,
    #[serde(default)]
    pub groups: Vec<Read<Name>>,
    pub label: Option<Placed<Name>>,
    pub app_priority: Option<Spanned<i32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub name: Placed<Name>,
    pub app: Maybe<Name>,
    pub at: Maybe<Time>,
    pub duration: Maybe<Span<1>>,
    pub priority: Option<i32>,
    pub memory: Maybe<Memory>,
    pub cores: Maybe<Count<0, 100_000>>,
    pub hosts: Option<Spanned<Vec<Read<Name>>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    pub task: Placed<Name>,
    pub at: Placed<Time>,
    pub outcome: Read<Word<OutcomeName>>,
}

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum OutcomeName {
    Succeeded,
    Failed,
    Rejected,
    Unreachable,
    Stopped,
    Killed,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub kind: Placed<Word<FaultName>>,
    pub at: Read<Time>,
    #[serde(rename = "for")]
    pub lasts: Option<Placed<Span<1>>>,
    pub every: Option<Placed<Span<1000>>>,
    pub nodes: Option<Spanned<Vec<Placed<Name>>>>,
    pub factor: Option<Placed<Count<2, 1000>>>,
    pub workload: Option<Placed<Name>>,
}

#[derive(Clone, Copy, EnumString, VariantNames, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FaultName {
    Lost,
    Slow,
    Silent,
    Rejecting,
    Unreachable,
    Burst,
    Storm,
}

/// The value of a key that may be left out.
pub fn given<T>(key: Maybe<T>) -> Option<T> {
    key.map(|read| read.0)
}

pub fn value<T: Clone>(key: &Placed<T>) -> T {
    key.get_ref().0.clone()
}
