//! A real preemption of chosen tasks.
//!
//! When a node is shrunk below what it holds, YARN preempts its newest workers, and then its newest
//! masters, until the rest fit. So tasks that are first in that order can be preempted, and only they.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;

use crate::clock::wall_clock;
use crate::model::action::Action;
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::plan::Plan;
use crate::model::resources::Resources;
use crate::model::task::{Role, Task, TaskId};
use crate::model::text::Text;
use crate::source::planning::capacity_loss::lost_largest;
use crate::source::planning::read_back::{Seen, read_back};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::act::forecast::{self, Step};
use crate::source::yarn::act::nodes::resize::{FAR_MS, resize};
use crate::source::yarn::act::nodes::roster::Roster;
use crate::source::yarn::act::surroundings::Surroundings;
use crate::source::yarn::ledger::ClusterMark;
use crate::source::yarn::wire::nodes::DRAINING_MB;
use crate::source::yarn::wire::scheduler::Policy;

/// The node is given its size back after this long at the latest. YARN acts at once.
const SHRUNK_AT_MOST: Duration = Duration::from_secs(3);

fn by_node(tasks: &[Task]) -> BTreeMap<NodeId, Vec<Task>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for task in tasks {
        groups.entry(task.node.clone().unwrap_or_default()).or_default().push(task.clone());
    }
    groups
}

/// For the tasks of each node, whether they can be preempted safely, or what is in the way.
pub async fn assess(yarn: &Yarn, surroundings: &Surroundings, tasks: &[Task]) -> Vec<(Vec<Task>, Result<(), String>)> {
    let roster = match (against_cluster(surroundings), Roster::read(yarn).await) {
        (None, Ok(roster)) if !roster.is_masked => roster,
        (obstacle, _) => return vec![(tasks.to_vec(), Err(obstacle.unwrap_or("its node cannot be read").into()))],
    };
    let groups = by_node(tasks);
    let mut verdicts = Vec::new();
    for (id, targets) in &groups {
        let staying: Vec<_> =
            roster.nodes.iter().filter(|node| node.state == NodeState::Up && !groups.contains_key(&node.id)).collect();
        let verdict = match roster.nodes.iter().find(|node| node.id == *id) {
            Some(node) => assess_node(yarn, surroundings, &roster, node, targets, &staying).await,
            None => Err("its node cannot be read".into()),
        };
        verdicts.push((targets.clone(), verdict));
    }
    verdicts
}

fn against_cluster(surroundings: &Surroundings) -> Option<&'static str> {
    match surroundings.policy() {
        None => Some("the kind of scheduler cannot be read"),
        Some(Policy::Fifo) => Some("the FIFO scheduler preempts nothing"),
        _ if surroundings.is_lazy() => Some("lazy preemption would only mark it"),
        _ if surroundings.is_on("yarn.resourcemanager.opportunistic-container-allocation.enabled") => {
            Some("YARN would take opportunistic containers first, and does not show which those are")
        }
        _ => None,
    }
}

async fn assess_node(
    yarn: &Yarn,
    surroundings: &Surroundings,
    roster: &Roster,
    node: &Node,
    targets: &[Task],
    staying: &[&Node],
) -> Result<(), String> {
    let size = own_size(node)?;
    let reduced = Resources::new(aimed_size_mb(yarn, &node.id, targets).await?, size.vcores);
    let while_reduced = Node { size: Some(reduced.clone()), ..node.clone() };
    if lost_largest(&[node], &[staying, &[&while_reduced]].concat(), surroundings.largest_task().as_ref()).is_some() {
        return Err("its node is the largest, and shrinking it could fail an app that asks for a large task".into());
    }
    // Under Fair a smaller cluster starves nobody, since every share shrinks with it.
    if surroundings.policy() == Some(Policy::Fair) {
        return Ok(());
    }
    let mut trial = Plan { victims: targets.to_vec(), ..Plan::new(Action::KillApps(Vec::new())) };
    let steps =
        [Step::Shrink(node.partition.clone(), Resources::new(size.memory_mb - reduced.memory_mb, 0)), Step::EndVictims];
    forecast::assess(yarn, surroundings, &roster.nodes, &steps, &mut trial).await;
    if trial.hazards.is_empty() { Ok(()) } else { Err("shrinking its node could make YARN preempt other tasks".into()) }
}

/// The size that the node must be given back.
fn own_size(node: &Node) -> Result<&Resources, String> {
    match &node.size {
        Some(size) if !size.extras.is_empty() => {
            Err("resizing its node would lose the node's GPUs or other named resources".into())
        }
        Some(size) if node.state == NodeState::Up && node.full_size.is_none() => Ok(size),
        _ => Err("its node is not in full service".into()),
    }
}

async fn aimed_size_mb(yarn: &Yarn, node: &NodeId, targets: &[Task]) -> Result<i64, String> {
    let list = yarn.api.node_tasks(node).await.ok().filter(|list| list.gap.is_none());
    size_that_preempts(list.ok_or("the tasks on its node cannot all be listed")?.tasks, targets)
}

/// The largest size but one at which YARN takes exactly `targets` from `residents`.
fn size_that_preempts(mut residents: Vec<Task>, targets: &[Task]) -> Result<i64, String> {
    if residents.iter().any(|task| task.role == Role::Unknown || task.since.is_none() || task.size.is_none()) {
        return Err("the order of the tasks on its node is not known".into());
    }
    let turn = |task: &Task| (task.role == Role::Master, Reverse(task.since));
    let is_target = |task: &Task| targets.iter().any(|target| target.id == task.id);
    // Tasks that started in the same millisecond go in any order, so the worst is assumed.
    residents.sort_by_key(|task| (turn(task), is_target(task)));
    let first = residents.iter().take_while(|task| is_target(task)).count();
    if first < targets.len() {
        return Err("YARN takes a node's newest worker first, and another is newer".into());
    }
    let memory_mb = |task: &Task| task.size.as_ref().map_or(0, |size| size.memory_mb);
    let kept_mb = residents[first..].iter().map(memory_mb).fold(0, i64::saturating_add);
    let smallest_mb = residents[..first].iter().map(memory_mb).min().unwrap_or(0);
    Some(kept_mb.saturating_add(smallest_mb) - 2)
        .filter(|mb| *mb > DRAINING_MB.max(kept_mb))
        .ok_or_else(|| "it is too small".into())
}

/// Why a task was not preempted.
#[derive(Clone)]
pub enum Miss {
    /// YARN was told to, and left it running.
    OnlyMarked,
    Other(Text),
}

impl From<Text> for Miss {
    fn from(why: Text) -> Self {
        Self::Other(why)
    }
}

pub async fn preempt(yarn: &Yarn, tasks: &[Task]) -> Vec<(TaskId, Result<(), Miss>)> {
    if tasks.is_empty() {
        return Vec::new();
    }
    let roster = Roster::read(yarn).await.map_err(|refusal| Text::from(refusal.to_string()));
    let on_node = async |(id, targets): (NodeId, Vec<Task>)| {
        let node = roster.as_ref().map_err(Clone::clone).and_then(|roster| {
            let node = roster.nodes.iter().find(|node| node.id == id).ok_or("its node has left the cluster")?;
            Ok((node, &roster.mark))
        });
        let result = match node {
            Ok((node, mark)) => shrink_and_restore(yarn, mark, node, &targets).await,
            Err(why) => Err(Miss::Other(why)),
        };
        targets.into_iter().map(|task| (task.id, result.clone())).collect::<Vec<_>>()
    };
    join_all(by_node(tasks).into_iter().map(on_node)).await.concat()
}

async fn shrink_and_restore(yarn: &Yarn, mark: &ClusterMark, node: &Node, targets: &[Task]) -> Result<(), Miss> {
    let id = &node.id;
    let size = own_size(node).map_err(not_done)?;
    let reduced = Resources::new(aimed_size_mb(yarn, id, targets).await.map_err(not_done)?, size.vcores);
    let mut entry = yarn.ledger.open(node, mark, wall_clock());
    entry.reduced_to_mb = Some(reduced.memory_mb);
    yarn.ledger.save(&entry).map_err(|error| Text::from(error.to_string()))?;

    let shrunk = shrink(yarn, id, &reduced, targets).await;
    if let Err(why) = resize(yarn, id, size, FAR_MS).await {
        return Err(Miss::Other(
            format!("{id} may be left with {reduced} ({why}); run `schedtop node enable {id}`").into(),
        ));
    }
    let _ = yarn.ledger.forget(id, mark);
    shrunk
}

/// The first resize stops new tasks and only warns. The order is checked again before the second one preempts.
async fn shrink(yarn: &Yarn, id: &NodeId, reduced: &Resources, targets: &[Task]) -> Result<(), Miss> {
    resize(yarn, id, &Resources::new(reduced.memory_mb + 1, reduced.vcores), FAR_MS).await?;
    let gone = || async {
        for task in targets {
            if super::runs(yarn, &task.id).await? {
                return Ok(Seen::NotYet("it is still running".into()));
            }
        }
        Ok(Seen::Done("preempted".into()))
    };
    match aimed_size_mb(yarn, id, targets).await {
        Ok(memory_mb) if memory_mb == reduced.memory_mb => {}
        // A master that obeys the warning has given it back already.
        _ if matches!(gone().await, Ok(Seen::Done(_))) => return Ok(()),
        _ => return Err(not_done("the tasks on its node have changed")),
    }
    resize(yarn, id, reduced, 0).await?;
    match tokio::time::timeout(SHRUNK_AT_MOST, read_back(Ok::<(), Fault>(()), gone)).await {
        Ok(result) => Ok(result.map(drop)?),
        Err(_) => Err(Miss::OnlyMarked),
    }
}

fn not_done(obstacle: impl std::fmt::Display) -> Miss {
    Miss::Other(format!("it was not preempted, as {obstacle}; ask again for a new plan").into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::time::Time;

    #[test]
    fn only_the_tasks_that_yarn_takes_first_can_be_aimed_at() {
        let task = |id: &str, role, started, memory_mb| Task {
            id: id.into(),
            role,
            since: Some(Time(started)),
            size: Some(Resources::new(memory_mb, 1)),
            ..Task::default()
        };
        let residents = vec![
            task("old", Role::Worker, 1, 1024),
            task("twin", Role::Worker, 1, 1024),
            task("middle", Role::Worker, 2, 4096),
            task("new", Role::Worker, 3, 2048),
            task("master", Role::Master, 4, 1024),
        ];
        let size = |ids: &[&str]| {
            let targets: Vec<_> = residents.iter().filter(|task| ids.contains(&task.id.raw())).cloned().collect();
            size_that_preempts(residents.clone(), &targets).ok()
        };
        assert_eq!([size(&["new"]), size(&["new", "middle"])], [Some(9214), Some(5118)]);
        assert_eq!([size(&["middle"]), size(&["master"]), size(&["new", "middle", "old"])], [None; 3]);
    }
}
