//! The tables and keys of a scenario file, version 1. `docs/scenarios.md` describes each key.

use std::collections::BTreeMap;

use serde::Deserialize;
use strum::{EnumString, VariantNames};
use toml::Spanned;

use super::Conduct;
use super::limits::{HOSTS_PER_TASK, NODES, TASKS_PER_APP};
use super::values::{Between, BoundedCount, BoundedDuration, EnumWord, Factor, HadoopValue, MemoryMb, Name, Parsed};
use crate::model::time::Time;
use crate::scheduler::policy::priority::{PreferredHostDelay, SlotRule};

/// The value of a key that may be left out.
pub type OptionalKey<T> = Option<Parsed<T>>;
/// A value with its position in the file, so that an error can point to it if other keys contradict it.
pub type SpannedValue<T> = Spanned<Parsed<T>>;

/// The top level of a scenario file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScenarioFile {
    pub version: Option<Spanned<i64>>,
    pub description: Option<String>,
    pub hint: Option<String>,
    #[serde(default)]
    pub seed: u64,
    pub warm_up: Option<SpannedValue<BoundedDuration<0>>>,
    pub heartbeat: OptionalKey<BoundedDuration<10>>,
    pub stop_time: OptionalKey<BoundedDuration<1>>,
    #[serde(default)]
    pub policy: PolicyTable,
    #[serde(default)]
    pub costs: CostsTable,
    #[serde(default)]
    pub shared_labels: Vec<SpannedValue<Name>>,
    #[serde(default)]
    pub nodes: Vec<NodesTable>,
    #[serde(default)]
    pub workloads: Vec<WorkloadTable>,
    #[serde(default)]
    pub tasks: Vec<ScriptedTaskTable>,
    #[serde(default)]
    pub endings: Vec<EndingTable>,
    #[serde(default)]
    pub faults: Vec<FaultTable>,
}

/// The `[policy]` table.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [policy] table")]
pub struct PolicyTable {
    pub name: Option<SpannedValue<EnumWord<ScenarioPolicy>>>,
    pub slots: Option<SpannedValue<SlotRule>>,
    pub locality_delay: Option<SpannedValue<PreferredHostDelay>>,
    pub backoff_min: Option<SpannedValue<BoundedDuration<1>>>,
    pub backoff_max: Option<SpannedValue<BoundedDuration<1>>>,
    pub backoff_factor: Option<SpannedValue<Factor>>,
    pub empty_cluster_timeout: Option<SpannedValue<BoundedDuration<1>>>,
    pub min_allocation: Option<SpannedValue<MemoryMb>>,
    pub max_allocation: Option<SpannedValue<MemoryMb>>,
    pub settings: Option<Spanned<BTreeMap<String, Parsed<HadoopValue>>>>,
    pub allocations: Option<Spanned<String>>,
}

/// The values of `name` in the `[policy]` table.
#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ScenarioPolicy {
    Priority,
    Fifo,
    Capacity,
    Fair,
}

/// The values of a workload's `only` key, which restricts its tasks to their preferred hosts or to those hosts' racks.
#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum LocalityConstraint {
    Hosts,
    Racks,
}

/// The `[costs]` table.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [costs] table")]
pub struct CostsTable {
    pub event: OptionalKey<BoundedDuration<0>>,
    pub call: OptionalKey<BoundedDuration<0>>,
}

/// One `[[nodes]]` table, which describes one node or several equal nodes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[nodes]] table")]
pub struct NodesTable {
    pub name: SpannedValue<Name>,
    pub count: OptionalKey<BoundedCount<1, NODES>>,
    pub host: OptionalKey<Name>,
    #[serde(default)]
    pub racks: Vec<Parsed<Name>>,
    pub label: Option<SpannedValue<Name>>,
    pub memory: OptionalKey<MemoryMb>,
    pub cores: OptionalKey<BoundedCount<0, 100_000>>,
    pub executors: OptionalKey<BoundedCount<1, 100_000>>,
    pub wait_queue: OptionalKey<BoundedCount<0, 100_000>>,
    pub at: OptionalKey<Time>,
}

/// One `[[workloads]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[workloads]] table")]
pub struct WorkloadTable {
    pub name: SpannedValue<Name>,
    pub user: OptionalKey<Name>,
    pub queue: Option<SpannedValue<Name>>,
    pub at: OptionalKey<Time>,
    pub every: OptionalKey<BoundedDuration<1>>,
    pub apps: OptionalKey<BoundedCount<0, 100_000_000>>,
    pub tasks: Parsed<Between<BoundedCount<1, TASKS_PER_APP>>>,
    pub duration: Parsed<Between<BoundedDuration<1>>>,
    pub priority: Option<i32>,
    pub memory: OptionalKey<MemoryMb>,
    pub cores: OptionalKey<BoundedCount<0, 100_000>>,
    pub hosts: Option<Spanned<Vec<Parsed<Name>>>>,
    pub prefer: OptionalKey<BoundedCount<1, HOSTS_PER_TASK>>,
    pub only: Option<SpannedValue<EnumWord<LocalityConstraint>>>,
    pub avoid: Option<Spanned<Vec<Parsed<Name>>>>,
    pub master: OptionalKey<MemoryMb>,
    #[serde(default)]
    pub groups: Vec<Parsed<Name>>,
    pub label: Option<SpannedValue<Name>>,
    pub app_priority: Option<Spanned<i32>>,
    pub conduct: OptionalKey<EnumWord<Conduct>>,
}

/// One `[[tasks]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[tasks]] table")]
pub struct ScriptedTaskTable {
    pub name: SpannedValue<Name>,
    pub app: OptionalKey<Name>,
    pub at: OptionalKey<Time>,
    pub duration: OptionalKey<BoundedDuration<1>>,
    pub priority: Option<i32>,
    pub memory: OptionalKey<MemoryMb>,
    pub cores: OptionalKey<BoundedCount<0, 100_000>>,
    pub hosts: Option<Spanned<Vec<Parsed<Name>>>>,
}

/// One `[[endings]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[endings]] table")]
pub struct EndingTable {
    pub task: SpannedValue<Name>,
    pub at: SpannedValue<Time>,
    pub outcome: Parsed<EnumWord<OutcomeName>>,
}

/// The values of `outcome` in an `[[endings]]` table.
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

/// One `[[faults]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[faults]] table")]
pub struct FaultTable {
    pub kind: SpannedValue<EnumWord<FaultName>>,
    pub at: Parsed<Time>,
    #[serde(rename = "for")]
    pub lasts: Option<SpannedValue<BoundedDuration<1>>>,
    pub every: Option<SpannedValue<BoundedDuration<1000>>>,
    pub nodes: Option<Spanned<Vec<SpannedValue<Name>>>>,
    pub factor: Option<SpannedValue<BoundedCount<2, 1000>>>,
    pub workload: Option<SpannedValue<Name>>,
}

/// The values of `kind` in a `[[faults]]` table.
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

/// Unwraps the value of an optional key.
pub fn given<T>(key: OptionalKey<T>) -> Option<T> {
    key.map(|parsed| parsed.0)
}

/// Copies a value without its position in the file.
pub fn value<T: Clone>(key: &SpannedValue<T>) -> T {
    key.get_ref().0.clone()
}
