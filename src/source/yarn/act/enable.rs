//! Enable: gives a shrunk node its size back.

use super::Done;
use super::resize::{FAR_MS, Roster, obstacle, resizable_now, resize, shell_step};
use crate::model::action::{Action, NodeChange, Refusal, TargetResult};
use crate::model::node::{Node, NodeId};
use crate::model::plan::{Plan, Target};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::{Fault, Request};
use crate::source::yarn::wire::cluster::SettingsReply;
use crate::source::yarn::wire::nodes::{DRAINING_MB, is_shrunk};
use crate::source::{lookup, wall_clock};

pub async fn plan(yarn: &Yarn, names: &[NodeId], given: Option<&Resources>) -> Result<Plan, Refusal> {
    if given.is_some_and(|size| size.memory_mb <= DRAINING_MB || size.vcores < 1) {
        return Err(Refusal::impossible("a node needs some memory and at least one core to be enabled"));
    }
    let roster = Roster::read(yarn).await?;
    let started = roster.info.started();
    let (found, missing) = lookup::find_nodes(names, &roster.nodes);
    if !found.is_empty() {
        roster.require_resizing(|| found.iter().map(|node| shell_step(node, "MEMORY_MB", "VCORES")).collect())?;
    }
    let enabling = |nodes| Action::Node { nodes, change: NodeChange::Enable { size: given.cloned() }, reason: None };
    let mut plan = Plan::new(enabling(Vec::new()));
    let is_noted = |id: &Text| yarn.ledger.entry(&NodeId(id.clone()), started).is_some();
    for target in missing {
        match is_noted(&target.id) {
            true => plan.targets.push(Target::new(&target.id, "not in the cluster; only our note of it is dropped")),
            false => plan.skipped.push(target),
        }
    }
    for node in found {
        let note = match obstacle(node).or_else(|| (!is_shrunk(node)).then(|| "it is not disabled".into())) {
            Some(why) if is_noted(&node.id.0) && !is_shrunk(node) => {
                Ok(format!("{why}; only our note of it is dropped"))
            }
            Some(why) => Err(why.into()),
            None => size_for(yarn, node, given, started).await.map(|(size, origin)| {
                plan.risks.extend(too_small(node, &size));
                format!("{}, back to {size}, {origin}", node.state.word())
            }),
        };
        match note {
            Ok(note) => plan.targets.push(Target::new(&node.id.0, note)),
            Err(why) => plan.skipped.push(Target::new(&node.id.0, why)),
        }
    }
    plan.action = enabling(plan.targets.iter().map(|target| NodeId(target.id.clone())).collect());
    plan.effects.push("Tasks start there again, and any drain is called off.".into());
    Ok(plan)
}

fn too_small(node: &Node, size: &Resources) -> Option<Text> {
    let used = node.used.as_ref().filter(|used| used.memory_mb > size.memory_mb)?;
    let (id, used) = (&node.id, units::memory(used.memory_mb));
    Some(
        format!("{id} holds {used}, more than this size: masters that obey YARN's notice give the excess back.").into(),
    )
}

/// The size to restore, and where it comes from.
async fn size_for(
    yarn: &Yarn,
    node: &Node,
    given: Option<&Resources>,
    started: Option<Time>,
) -> Result<(Resources, String), Text> {
    if let Some(size) = given {
        return Ok((size.clone(), "as given".into()));
    }
    if let Some((size, entry)) = yarn.ledger.entry(&node.id, started).and_then(|entry| Some((entry.size()?, entry))) {
        return Ok((size, format!("as saved {} ago", units::age(wall_clock().since(entry.since())))));
    }
    let advice =
        |why: &str| format!("its size was not saved on this machine, and {why}; give --memory and --vcores").into();
    match configured_size(yarn, &node.id).await {
        Ok(Some(size)) => Ok((size, "from its NodeManager's settings".into())),
        Ok(None) => Err(advice("its NodeManager works its size out by itself")),
        Err(fault) => Err(advice(&format!("its NodeManager's settings cannot be read ({fault})"))),
    }
}

/// A resize changes what the NodeManager reports, but not its settings.
async fn configured_size(yarn: &Yarn, id: &NodeId) -> Result<Option<Resources>, Fault> {
    let info = yarn.api.node_info(id).await?;
    let settings = yarn.api.ask_node(&info, &Request::get(&["conf"])).await?.read::<SettingsReply>()?;
    let amount =
        |what: &str| settings.number(&format!("yarn.nodemanager.resource.{what}")).filter(|amount| *amount > 0);
    Ok(amount("memory-mb").zip(amount("cpu-vcores")).map(|(memory_mb, vcores)| Resources::new(memory_mb, vcores)))
}

pub async fn carry_out(yarn: &Yarn, nodes: &[NodeId], given: Option<&Resources>) -> Vec<TargetResult> {
    let mut results = Vec::new();
    for node in nodes {
        results.push(TargetResult { target: node.0.clone(), result: enable(yarn, node, given).await });
    }
    results
}

async fn enable(yarn: &Yarn, id: &NodeId, given: Option<&Resources>) -> Done {
    let started = yarn.api.info().await?.started();
    let done = match yarn.api.node(id).await {
        Ok(node) if is_shrunk(&node) => {
            let (size, _) = size_for(yarn, &resizable_now(yarn, id).await?, given, started).await?;
            format!("enabled, with {}", resize(yarn, id, &size, FAR_MS).await?)
        }
        Ok(node) => format!("{}; our note of it is dropped", node.state.word()),
        Err(Fault::Gone(_)) => "not in the cluster; our note of it is dropped".into(),
        Err(fault) => return Err(fault.into()),
    };
    yarn.ledger.forget(id, started).map_err(|error| format!("{done}, but {error}"))?;
    Ok(done.into())
}
