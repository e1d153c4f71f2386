//! Disable and drain, which YARN lacks, built from shrinking a node.

use std::time::Duration;

use super::resize::{FAR_MS, Roster, obstacle, resizable_now, resize, shell_step};
use super::side_effects::Surroundings;
use super::{Done, shell_word, victims};
use crate::model::action::{Action, NodeChange, Outcome, Refusal, TargetResult};
use crate::model::node::{Node, NodeId};
use crate::model::plan::{Plan, Target};
use crate::model::resources::Resources;
use crate::model::task::{Role, Task};
use crate::model::text::Text;
use crate::model::units;
use crate::source::yarn::Yarn;
use crate::source::yarn::ledger::Phase;
use crate::source::yarn::wire::nodes::{DISABLED_MB, DRAINING_MB};
use crate::source::{capacity, lookup, wall_clock};

pub async fn plan(yarn: &Yarn, names: &[NodeId], change: &NodeChange, reason: Option<&Text>) -> Result<Plan, Refusal> {
    let roster = Roster::read(yarn).await?;
    let (found, mut skipped) = lookup::find_nodes(names, &roster.nodes);
    let deadline = if let NodeChange::Drain { deadline } = change { Some(*deadline) } else { None };
    if deadline.is_some_and(|deadline| deadline.as_millis() > FAR_MS as u128) {
        return Err(Refusal::impossible("YARN takes a deadline of 24 days at most"));
    }
    if !found.is_empty() {
        roster.require_resizing(|| shell_steps(&found, deadline))?;
    }
    skipped.extend(found.iter().filter_map(|node| Some(Target::new(&node.id.0, obstacle(node)?))));
    let nodes: Vec<&Node> = found.into_iter().filter(|node| obstacle(node).is_none()).collect();

    let ids = nodes.iter().map(|node| node.id.clone()).collect();
    let mut plan =
        Plan { skipped, ..Plan::new(Action::Node { nodes: ids, change: change.clone(), reason: reason.cloned() }) };
    let mut residents = Vec::new();
    for node in &nodes {
        plan.targets.push(Target::new(&node.id.0, describe(node)));
        match yarn.api.node_tasks(&node.id).await {
            Ok(list) => {
                residents.extend(list.tasks);
                plan.gaps.extend(list.gap);
            }
            Err(fault) => plan.gaps.push(format!("the tasks on {} cannot be listed: {fault}", node.id).into()),
        }
        if let Some((name, _)) = node.size.iter().flat_map(|size| &size.extras).next() {
            plan.hazards.push(format!("{} would lose its {name} until its NodeManager restarts", node.id).into());
        }
    }
    plan.effects = effects(deadline);
    let surroundings = Surroundings::read(yarn).await;
    capacity::assess(&mut plan, &roster.nodes, &nodes, surroundings.largest_task().as_ref());
    surroundings.warn(&mut plan, &roster.nodes, &nodes, &residents);
    if deadline.is_some() {
        victims::add(yarn, &mut plan, residents).await;
    }
    Ok(plan)
}

fn describe(node: &Node) -> String {
    let size =
        node.capacity().filter(|size| size.memory_mb > DRAINING_MB).map_or("size unknown".into(), ToString::to_string);
    let tasks = node.tasks.map_or("tasks unknown".into(), |tasks| units::counted(tasks, "task"));
    format!("{}, {size}, {tasks}", node.state.word())
}

fn effects(deadline: Option<Duration>) -> Vec<Text> {
    let first = match deadline {
        None => "No new task starts there. YARN has no disable, so the size is set to 0 with a deadline 24 days off, \
                 which also calls off any drain. Until then YARN kills nothing."
            .to_owned(),
        Some(deadline) => format!(
            "No new task starts there, and YARN preempts what is left after {}. It has no drain, so the size is set \
             to almost 0 with that deadline.",
            humantime::format_duration(deadline)
        ),
    };
    vec![
        first.into(),
        "The size is saved first. Enabling restores it, and so does a restart of the NodeManager.".into(),
    ]
}

fn shell_steps(nodes: &[&Node], deadline: Option<Duration>) -> Vec<String> {
    let Some(deadline) = deadline else {
        let note = |node: &Node| format!("# note the size of {} first: {}", node.id, describe(node));
        return nodes.iter().flat_map(|node| [note(node), shell_step(node, "0", "0")]).collect();
    };
    let hosts = nodes.iter().map(|node| format!("echo {} >> \"$EXCLUDE_FILE\"", shell_word(&node.host)));
    let first =
        "# on every ResourceManager; EXCLUDE_FILE is named by yarn.resourcemanager.nodes.exclude-path".to_owned();
    [first]
        .into_iter()
        .chain(hosts)
        .chain([format!("yarn rmadmin -refreshNodes -g {} -server", deadline.as_secs())])
        .collect()
}

pub async fn disable_all(yarn: &Yarn, nodes: &[NodeId], reason: Option<&Text>) -> Vec<TargetResult> {
    let mut results = Vec::new();
    for node in nodes {
        results.push(TargetResult { target: node.0.clone(), result: disable(yarn, node, reason).await });
    }
    results
}

async fn disable(yarn: &Yarn, id: &NodeId, reason: Option<&Text>) -> Done {
    let node = resizable_now(yarn, id).await?;
    let mut entry = yarn.ledger.open(&node, yarn.api.info().await?.started(), wall_clock());
    entry.reason = reason.map(|reason| reason.raw().to_owned()).or(entry.reason);
    yarn.ledger.save(&entry).map_err(|error| error.to_string())?;
    // Another tool may have drained it to 0, and a request for the current size would leave that deadline.
    if node.size.is_some_and(|size| size.memory_mb == DISABLED_MB) {
        resize(yarn, id, &Resources::new(DRAINING_MB, 0), FAR_MS).await?;
    }
    resize(yarn, id, &Resources::new(DISABLED_MB, 0), FAR_MS).await?;
    entry.phase = Phase::Disabled;
    yarn.ledger.save(&entry).map_err(|error| format!("disabled, but {error}"))?;
    Ok("disabled".into())
}

/// Tasks can start while the dialog is open. So the nodes are disabled first, and no deadline is
/// set until every task that is then on them has been agreed to.
pub async fn drain(yarn: &Yarn, agreed: &Plan, nodes: &[NodeId], deadline: Duration, reason: Option<&Text>) -> Outcome {
    let (disabled, mut results): (Vec<_>, Vec<_>) =
        disable_all(yarn, nodes, reason).await.into_iter().partition(|done| done.result.is_ok());
    let ids: Vec<_> = disabled.into_iter().map(|done| NodeId(done.target)).collect();
    let afresh = plan(yarn, &ids, &NodeChange::Drain { deadline }, reason).await;
    if let Ok(afresh) = &afresh
        && has_grown(agreed, afresh)
    {
        let failures = results.iter().filter_map(|done| Some(Target::new(&done.target, done.result.clone().err()?)));
        return Outcome::AskAgain(Box::new(Plan {
            done_so_far: Some("Disabled, with no deadline yet: the list of tasks has changed since you agreed.".into()),
            skipped: afresh.skipped.iter().cloned().chain(failures).collect(),
            ..afresh.clone()
        }));
    }
    for id in ids {
        let result = match &afresh {
            Ok(_) => arm(yarn, &id, deadline).await,
            Err(refusal) => Err(format!("its tasks cannot be listed afresh ({refusal})").into()),
        };
        results
            .push(TargetResult { target: id.0, result: result.map_err(|why| format!("disabled, but {why}").into()) });
    }
    Outcome::Settled(results)
}

/// Agreeing to a master's end covers whatever its app has started since.
fn has_grown(agreed: &Plan, afresh: &Plan) -> bool {
    let is_covered = |task: &Task| {
        agreed.victims.iter().any(|known| known.id == task.id || (known.role == Role::Master && known.app == task.app))
    };
    !afresh.victims.iter().all(is_covered) || (agreed.gaps.is_empty() && !afresh.gaps.is_empty())
}

async fn arm(yarn: &Yarn, id: &NodeId, deadline: Duration) -> Done {
    let node = resizable_now(yarn, id).await?;
    if node.size.as_ref().is_none_or(|size| size.memory_mb != DISABLED_MB) {
        return Err("someone has resized it since".into());
    }
    let mut entry = yarn.ledger.open(&node, yarn.api.info().await?.started(), wall_clock());
    entry.phase = Phase::Draining { deadline: (wall_clock() + deadline).0 };
    yarn.ledger.save(&entry).map_err(|error| error.to_string())?;
    resize(yarn, id, &Resources::new(DRAINING_MB, 0), deadline.as_millis().try_into().unwrap_or(FAR_MS)).await?;
    Ok(format!("draining, with the deadline in {}", humantime::format_duration(deadline)).into())
}
