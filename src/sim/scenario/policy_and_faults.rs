//! Checks the `[policy]` and `[[faults]]` tables of a scenario file, whose allowed keys depend on the kind of policy or
//! fault.

use std::time::Duration;

use toml::Spanned;

use super::file::{self, FaultName, ScenarioPolicy, value};
use super::from_file::{NameIndex, error_at};
use super::{FaultEffect, InjectedFault, NodeFault, ReadPolicy, SpannedError};
use crate::scheduler::engine::EngineRules;
use crate::scheduler::policy::{PolicySettings, fifo, priority};
use crate::scheduler::state::backoff::BackoffRule;

/// Fails if the key is present. A key that would be ignored is an error, because its author expects it to have an
/// effect.
fn forbid<T>(key: &Option<Spanned<T>>, owner: &str) -> Result<(), SpannedError> {
    key.as_ref().map_or(Ok(()), |key| Err(error_at(key, format!("this key does not apply to {owner}"))))
}

pub fn policy_name(table: &file::PolicyTable) -> ScenarioPolicy {
    table.name.as_ref().map_or(ScenarioPolicy::Fifo, |name| value(name).0)
}

/// Fails if the key is present and the policy is not one of `owners`, the policies that use the key.
pub fn only_under<T>(
    key: &Option<Spanned<T>>,
    policy: ScenarioPolicy,
    owners: &[ScenarioPolicy],
) -> Result<(), SpannedError> {
    if owners.contains(&policy) {
        return Ok(());
    }
    forbid(key, &format!("the {policy} policy; remove it, or set name = \"{}\"", owners[0]))
}

/// Converts the `[policy]` table to the settings of the policy and the rules of the engine.
pub fn policy(table: &file::PolicyTable, read: ReadPolicy) -> Result<(PolicySettings, EngineRules), SpannedError> {
    use ScenarioPolicy::*;
    let name = policy_name(table);
    only_under(&table.slots, name, &[Priority])?;
    only_under(&table.locality_delay, name, &[Priority])?;
    only_under(&table.backoff_factor, name, &[Priority])?;
    for key in [&table.backoff_min, &table.backoff_max, &table.empty_cluster_timeout] {
        only_under(key, name, &[Priority])?;
    }
    for key in [&table.min_allocation, &table.max_allocation] {
        only_under(key, name, &[Fifo])?;
    }
    only_under(&table.settings, name, &[Capacity, Fair])?;
    only_under(&table.allocations, name, &[Fair])?;
    match name {
        Priority => Ok(priority(table)),
        Fifo => Ok((PolicySettings::Fifo(fifo(table)?), EngineRules::default())),
        Capacity | Fair => Ok((hadoop(table, name, read)?, EngineRules::default())),
    }
}

/// Reads the settings of the Capacity or Fair policy. A key that does not start with `yarn.` gets the prefix of that
/// scheduler.
fn hadoop(table: &file::PolicyTable, name: ScenarioPolicy, read: ReadPolicy) -> Result<PolicySettings, SpannedError> {
    let full_key =
        |key: &str| if key.starts_with("yarn.") { key.into() } else { format!("yarn.scheduler.{name}.{key}") };
    let given = table.settings.iter().flat_map(Spanned::get_ref);
    let mut site: Vec<_> = given.map(|(key, value)| (full_key(key), value.0.0.clone())).collect();
    if name == ScenarioPolicy::Capacity && !site.iter().any(|(key, _)| *key == full_key("root.queues")) {
        let one_queue = [("root.queues", "default"), ("root.default.capacity", "100")];
        site.splice(..0, one_queue.map(|(key, value)| (full_key(key), value.into())));
    }
    let empty = if name == ScenarioPolicy::Fair { "<allocations/>" } else { "<configuration/>" };
    let text = table.allocations.as_ref().map_or(empty, |text| text.get_ref());
    let spans = [table.allocations.as_ref().map(Spanned::span), table.settings.as_ref().map(Spanned::span)];
    read(text, &site)
        .map_err(|problem| SpannedError { span: spans.into_iter().flatten().next().unwrap_or_default(), problem })
}

/// The engine's rules under the priority policy, which are LLAP's defaults.
pub fn priority_rules() -> EngineRules {
    EngineRules {
        backoff: Some(BackoffRule::default()),
        empty_cluster_timeout: Some(Duration::from_secs(60)),
        ..EngineRules::default()
    }
}

fn priority(table: &file::PolicyTable) -> (PolicySettings, EngineRules) {
    let settings = priority::PrioritySettings {
        slots: table.slots.as_ref().map(value).unwrap_or_default(),
        locality_delay: table.locality_delay.as_ref().map(value).unwrap_or_default(),
    };
    let defaults = BackoffRule::default();
    let backoff = BackoffRule {
        min: table.backoff_min.as_ref().map_or(defaults.min, |key| value(key).0),
        max: table.backoff_max.as_ref().map_or(defaults.max, |key| value(key).0),
        factor: table.backoff_factor.as_ref().map_or(defaults.factor, |key| value(key).0),
    };
    let timeout = table.empty_cluster_timeout.as_ref().map(|key| value(key).0);
    let empty_cluster_timeout = timeout.or(priority_rules().empty_cluster_timeout);
    (
        PolicySettings::Priority(settings),
        EngineRules { backoff: Some(backoff), empty_cluster_timeout, ..EngineRules::default() },
    )
}

fn fifo(table: &file::PolicyTable) -> Result<fifo::FifoSettings, SpannedError> {
    let min = table.min_allocation.as_ref();
    let max = table.max_allocation.as_ref();
    let defaults = fifo::FifoSettings::default();
    let min_allocation_mb = min.map_or(defaults.min_allocation_mb, |key| value(key).0);
    let max_allocation_mb = max.map_or(defaults.max_allocation_mb, |key| value(key).0);
    match min.or(max) {
        Some(key) if !(1..=max_allocation_mb).contains(&min_allocation_mb) => {
            Err(error_at(key, "expected a min_allocation above 0, and no more than max_allocation"))
        }
        _ => Ok(fifo::FifoSettings { min_allocation_mb, max_allocation_mb }),
    }
}

/// Converts one `[[faults]]` table, and looks up the nodes or the workload that it names.
pub fn fault(
    table: &file::FaultTable,
    nodes: &NameIndex,
    workloads: &NameIndex,
) -> Result<InjectedFault, SpannedError> {
    let kind = value(&table.kind).0;
    let owner = format!("a \"{kind}\" fault");
    let missing = |key| error_at(&table.kind, format!("{owner} needs the key `{key}`"));
    match kind {
        FaultName::Lost => {}
        FaultName::Burst => forbid(&table.lasts, &owner)?,
        _ if table.lasts.is_none() => return Err(missing("for")),
        _ => {}
    }
    if !matches!(kind, FaultName::Slow | FaultName::Storm) {
        forbid(&table.factor, &owner)?;
    }
    if !matches!(kind, FaultName::Burst) {
        forbid(&table.workload, &owner)?;
    }
    if matches!(kind, FaultName::Burst | FaultName::Storm) {
        forbid(&table.nodes, &owner)?;
    }
    let factor = || table.factor.as_ref().map(|key| value(key).0).ok_or_else(|| missing("factor"));
    let on_nodes = |node_fault| {
        let names = table.nodes.as_ref().ok_or_else(|| missing("nodes"))?.get_ref();
        let nodes = names.iter().map(|name| nodes.find(name)).collect::<Result<_, _>>()?;
        Ok(FaultEffect::OnNodes { nodes, node_fault })
    };
    let effect = match kind {
        FaultName::Lost => on_nodes(NodeFault::Lost)?,
        FaultName::Slow => on_nodes(NodeFault::Slow(factor()?))?,
        FaultName::Silent => on_nodes(NodeFault::Silent)?,
        FaultName::Rejecting => on_nodes(NodeFault::Rejecting)?,
        FaultName::Unreachable => on_nodes(NodeFault::Unreachable)?,
        FaultName::Storm => FaultEffect::Storm { factor: factor()? },
        FaultName::Burst => {
            let name = table.workload.as_ref().ok_or_else(|| missing("workload"))?;
            FaultEffect::Burst { workload: workloads.find(name)? }
        }
    };
    let lasts = table.lasts.as_ref().map(|key| value(key).0);
    let is_timed = !matches!(kind, FaultName::Burst);
    match &table.every {
        Some(key) if is_timed && lasts.is_none_or(|lasts| lasts >= value(key).0) => {
            Err(error_at(key, "a fault that repeats needs a `for` that is shorter than its `every`"))
        }
        key => Ok(InjectedFault { at: table.at.0, lasts, every: key.as_ref().map(|key| value(key).0), effect }),
    }
}
