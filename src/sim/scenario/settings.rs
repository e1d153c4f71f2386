//! Checks the tables whose keys depend on a kind: the policy and the faults.

use std::time::Duration;

use toml::Spanned;

use super::check::{Positions, flaw};
use super::file::{self, FaultName, PolicyName, value};
use super::{Affliction, Effect, Fault, Flaw, ReadPolicy};
use crate::scheduler::engine::Rules;
use crate::scheduler::policy::{Settings, fifo, priority};
use crate::scheduler::state::backoff::BackoffRule;

/// A key that would be ignored is an error, since its author expects something of it.
fn forbid<T>(key: &Option<Spanned<T>>, owner: &str) -> Result<(), Flaw> {
    key.as_ref().map_or(Ok(()), |key| Err(flaw(key, format!("this key does not apply to {owner}"))))
}

pub fn policy_name(table: &file::Policy) -> PolicyName {
    table.name.as_ref().map_or(PolicyName::Fifo, |name| value(name).0)
}

/// Refuses a key unless the policy is one of its `owners`.
pub fn only_under<T>(key: &Option<Spanned<T>>, policy: PolicyName, owners: &[PolicyName]) -> Result<(), Flaw> {
    if owners.contains(&policy) {
        return Ok(());
    }
    forbid(key, &format!("the {policy} policy; remove it, or set name = \"{}\"", owners[0]))
}

pub fn policy(table: &file::Policy, read: ReadPolicy) -> Result<(Settings, Rules), Flaw> {
    use PolicyName::*;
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
        Fifo => Ok((Settings::Fifo(fifo(table)?), Rules::default())),
        Capacity | Fair => Ok((hadoop(table, name, read)?, Rules::default())),
    }
}

/// A key that does not start with `yarn.` is one of the policy's own.
fn hadoop(table: &file::Policy, name: PolicyName, read: ReadPolicy) -> Result<Settings, Flaw> {
    let in_full =
        |key: &str| if key.starts_with("yarn.") { key.into() } else { format!("yarn.scheduler.{name}.{key}") };
    let given = table.settings.iter().flat_map(Spanned::get_ref);
    let mut site: Vec<_> = given.map(|(key, value)| (in_full(key), value.0.0.clone())).collect();
    if name == PolicyName::Capacity && !site.iter().any(|(key, _)| *key == in_full("root.queues")) {
        let one_queue = [("root.queues", "default"), ("root.default.capacity", "100")];
        site.splice(..0, one_queue.map(|(key, value)| (in_full(key), value.into())));
    }
    let empty = if name == PolicyName::Fair { "<allocations/>" } else { "<configuration/>" };
    let text = table.allocations.as_ref().map_or(empty, |text| text.get_ref());
    let places = [table.allocations.as_ref().map(Spanned::span), table.settings.as_ref().map(Spanned::span)];
    read(text, &site).map_err(|problem| Flaw { span: places.into_iter().flatten().next().unwrap_or_default(), problem })
}

/// LLAP's own.
pub fn priority_rules() -> Rules {
    Rules {
        backoff: Some(BackoffRule::default()),
        empty_cluster_timeout: Some(Duration::from_secs(60)),
        ..Rules::default()
    }
}

fn priority(table: &file::Policy) -> (Settings, Rules) {
    let settings = priority::Settings {
        slots: table.slots.as_ref().map(value).unwrap_or_default(),
        locality_delay: table.locality_delay.as_ref().map(value).unwrap_or_default(),
    };
    let usual = BackoffRule::default();
    let backoff = BackoffRule {
        min: table.backoff_min.as_ref().map_or(usual.min, |key| value(key).0),
        max: table.backoff_max.as_ref().map_or(usual.max, |key| value(key).0),
        factor: table.backoff_factor.as_ref().map_or(usual.factor, |key| value(key).0),
    };
    let timeout = table.empty_cluster_timeout.as_ref().map(|key| value(key).0);
    let empty_cluster_timeout = timeout.or(priority_rules().empty_cluster_timeout);
    (Settings::Priority(settings), Rules { backoff: Some(backoff), empty_cluster_timeout, ..Rules::default() })
}

fn fifo(table: &file::Policy) -> Result<fifo::Settings, Flaw> {
    let min = table.min_allocation.as_ref();
    let max = table.max_allocation.as_ref();
    let usual = fifo::Settings::default();
    let min_allocation_mb = min.map_or(usual.min_allocation_mb, |key| value(key).0);
    let max_allocation_mb = max.map_or(usual.max_allocation_mb, |key| value(key).0);
    match min.or(max) {
        Some(key) if !(1..=max_allocation_mb).contains(&min_allocation_mb) => {
            Err(flaw(key, "expected a min_allocation above 0, and no more than max_allocation"))
        }
        _ => Ok(fifo::Settings { min_allocation_mb, max_allocation_mb }),
    }
}

pub fn fault(table: &file::Fault, nodes: &Positions, workloads: &Positions) -> Result<Fault, Flaw> {
    let kind = value(&table.kind).0;
    let owner = format!("a \"{kind}\" fault");
    let missing = |key| flaw(&table.kind, format!("{owner} needs the key `{key}`"));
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
    let afflict = |with| {
        let names = table.nodes.as_ref().ok_or_else(|| missing("nodes"))?.get_ref();
        let nodes = names.iter().map(|name| nodes.find(name)).collect::<Result<_, _>>()?;
        Ok(Effect::Afflict { nodes, with })
    };
    let effect = match kind {
        FaultName::Lost => afflict(Affliction::Lost)?,
        FaultName::Slow => afflict(Affliction::Slow(factor()?))?,
        FaultName::Silent => afflict(Affliction::Silent)?,
        FaultName::Rejecting => afflict(Affliction::Rejecting)?,
        FaultName::Unreachable => afflict(Affliction::Unreachable)?,
        FaultName::Storm => Effect::Storm { factor: factor()? },
        FaultName::Burst => {
            let name = table.workload.as_ref().ok_or_else(|| missing("workload"))?;
            Effect::Burst { workload: workloads.find(name)? }
        }
    };
    let lasts = table.lasts.as_ref().map(|key| value(key).0);
    let is_timed = !matches!(kind, FaultName::Burst);
    match &table.every {
        Some(key) if is_timed && lasts.is_none_or(|lasts| lasts >= value(key).0) => {
            Err(flaw(key, "a fault that repeats needs a `for` that is shorter than its `every`"))
        }
        key => Ok(Fault { at: table.at.0, lasts, every: key.as_ref().map(|key| value(key).0), effect }),
    }
}
