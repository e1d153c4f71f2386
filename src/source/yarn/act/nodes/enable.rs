//! Enable: undoes whatever took a node out of service.

use std::time::Duration;

use super::means::{FIFO_BREAKS, Means};
use super::resize::{FAR_MS, LASTING_DEADLINE, obstacle, resize, shell_step};
use super::roster::Roster;
use super::{for_each_node, label, site};
use crate::clock::wall_clock;
use crate::model::action::{Action, NodeChange, Refusal, TargetResult};
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::plan::{Plan, Target};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::units;
use crate::source::planning::lookup;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::{Fault, Request};
use crate::source::yarn::act::surroundings::Surroundings;
use crate::source::yarn::act::{Done, by_hand};
use crate::source::yarn::wire::cluster::SettingsReply;
use crate::source::yarn::wire::nodes::{DRAINING_MB, is_shrunk};
use crate::source::yarn::wire::scheduler::Policy;

/// Whether it has less than its own size, by a disable, a drain or a preemption that was cut short.
fn needs_size(node: &Node) -> bool {
    is_shrunk(node) || node.full_size.is_some()
}

fn is_excluded(node: &Node) -> bool {
    matches!(node.state, NodeState::Decommissioning | NodeState::Decommissioned)
}

pub async fn plan(yarn: &Yarn, names: &[NodeId], given: Option<&Resources>) -> Result<Plan, Refusal> {
    if given.is_some_and(|size| size.memory_mb <= DRAINING_MB || size.vcores < 1) {
        return Err(Refusal::impossible("a node needs some memory and at least one core to be enabled"));
    }
    let roster = Roster::read_unmasked(yarn).await?;
    let (found, missing) = lookup::find_nodes(names, &roster.nodes);
    let shrunk: Vec<_> = found.iter().copied().filter(|node| needs_size(node) && obstacle(node).is_none()).collect();
    let mut plan = Plan::new(Action::KillApps(Vec::new()));
    if !shrunk.is_empty() {
        let surroundings = Surroundings::read(yarn).await?;
        require_resizing(&Means::find(yarn, &surroundings, &roster).await, &shrunk)?;
        if surroundings.is_lazy() && shrunk.iter().any(|node| matches!(node.state, NodeState::Draining { .. })) {
            plan.risks.push(
                "Tasks that a passed deadline marked stay marked, and end once a starved queue wants their room."
                    .into(),
            );
        }
        plan.risks.push(LASTING_DEADLINE.into());
    }
    let is_noted = |id: &Text| yarn.ledger.entry(&NodeId(id.clone()), &roster.mark).is_some();
    for target in missing {
        match is_noted(&target.id) {
            true => plan.targets.push(Target::new(&target.id, "not in the cluster; only our note of it is dropped")),
            false => plan.skipped.push(target),
        }
    }
    for node in found {
        match what_returns(yarn, &roster, node, given, &mut plan).await {
            Ok(note) => plan.targets.push(Target::new(&node.id.0, format!("{}, {note}", node.state.word()))),
            Err(why) if is_noted(&node.id.0) && !shrunk.contains(&node) && !is_excluded(node) => {
                plan.targets.push(Target::new(&node.id.0, format!("{why}; only our note of it is dropped")));
            }
            Err(why) => plan.skipped.push(Target::new(&node.id.0, why)),
        }
    }
    let nodes = plan.targets.iter().map(|target| NodeId(target.id.clone())).collect();
    plan.action = Action::Node { nodes, change: NodeChange::Enable { size: given.cloned() }, reason: None };
    plan.effects.push("Tasks start there again, and a deadline that has not passed is called off.".into());
    Ok(plan)
}

fn require_resizing(means: &Means, nodes: &[&Node]) -> Result<(), Refusal> {
    let Some(why) = means.against_resize() else { return Ok(()) };
    Err(match means.surroundings.policy() {
        Some(Policy::Fifo) => {
            Refusal::impossible(format!("{FIFO_BREAKS}; restart the node's NodeManager, which gives it its size back"))
        }
        None if !means.surroundings.info.is_before(3, 3) => Refusal::impossible(format!("{why}; try again")),
        _ => by_hand(
            format!("{why}, so nothing was changed; an admin can do it in a shell"),
            nodes.iter().map(|node| shell_step(node, "MEMORY_MB", "VCORES")),
        ),
    })
}

/// What enabling gives back to `node`, or why it cannot be enabled.
async fn what_returns(
    yarn: &Yarn,
    roster: &Roster,
    node: &Node,
    given: Option<&Resources>,
    plan: &mut Plan,
) -> Result<String, Text> {
    let mut parts = Vec::new();
    if is_excluded(node) && yarn.site.recommission.is_empty() {
        let how = "take it out of the exclude file and run `yarn rmadmin -refreshNodes`, or name such commands as `recommission` in the context";
        return Err(format!("it is {}; {how}", node.state.word()).into());
    } else if is_excluded(node) {
        plan.effects.extend(site::preview(&yarn.site.recommission, &[node], Duration::ZERO)?);
        parts.push("back by the context's `recommission` commands".to_owned());
    } else if needs_size(node) && obstacle(node).is_none() {
        let (size, origin) = size_for(yarn, roster, node, given).await?;
        plan.risks.extend(too_small(node, &size));
        parts.push(format!("back to {size}, {origin}"));
    }
    parts.extend(roster.is_labelled(node).then(|| format!("back to partition {}", node.partition.label())));
    if parts.is_empty() {
        return Err(obstacle(node).unwrap_or_else(|| "it is not disabled".into()).into());
    }
    Ok(parts.join(", and "))
}

fn too_small(node: &Node, size: &Resources) -> Option<Text> {
    let used = node.used.as_ref().filter(|used| used.memory_mb > size.memory_mb)?;
    let id = &node.id;
    let used = units::memory(used.memory_mb);
    Some(
        format!("{id} holds {used}, more than this size: masters that obey YARN's notice give the excess back.").into(),
    )
}

/// The size to restore, and where it comes from.
async fn size_for(
    yarn: &Yarn,
    roster: &Roster,
    node: &Node,
    given: Option<&Resources>,
) -> Result<(Resources, String), Text> {
    if let Some(size) = given {
        return Ok((size.clone(), "as given".into()));
    }
    if let Some((size, entry)) = node.full_size.clone().zip(yarn.ledger.entry(&node.id, &roster.mark)) {
        return Ok((size, format!("as saved {} ago", units::age(wall_clock().since(entry.since())))));
    }
    let advice = |why: &str| {
        format!("its size was not saved on this machine since the ResourceManager started, and {why}; give --memory and --vcores").into()
    };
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
    let roster = Roster::read_unmasked(yarn).await.map_err(|refusal| Text::from(refusal.to_string()));
    // The site's commands usually edit one shared file.
    let one_at_a_time = tokio::sync::Mutex::new(());
    for_each_node(nodes, async |id| {
        let roster = roster.as_ref().map_err(Clone::clone)?;
        let done = match roster.nodes.iter().find(|node| node.id == id) {
            Some(node) if is_excluded(node) => {
                let _turn = one_at_a_time.lock().await;
                site::recommission(yarn, node).await?;
                restore(yarn, roster, node, None).await?
            }
            Some(node) if roster.is_labelled(node) || (needs_size(node) && obstacle(node).is_none()) => {
                restore(yarn, roster, node, given).await?
            }
            Some(node) => format!("{}; our note of it is dropped", node.state.word()).into(),
            None => "not in the cluster; our note of it is dropped".into(),
        };
        yarn.ledger.forget(&id, &roster.mark).map_err(|error| format!("{done}, but {error}"))?;
        Ok(done)
    })
    .await
}

/// The size comes first, so that the node never takes tasks with a deadline in force.
async fn restore(yarn: &Yarn, roster: &Roster, node: &Node, given: Option<&Resources>) -> Done {
    let mut done = "enabled".to_owned();
    if needs_size(node) && obstacle(node).is_none() {
        let (size, _) = size_for(yarn, roster, node, given).await?;
        done += &format!(", with {}", resize(yarn, &node.id, &size, FAR_MS).await?);
    }
    if roster.is_labelled(node) {
        done += &format!(", {}", label::relabel(yarn, &node.id, &node.partition).await?);
    }
    Ok(done.into())
}
