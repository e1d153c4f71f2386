//! The ways in which shrinking a node can lose work, and which of them apply here.

use std::collections::BTreeSet;

use crate::model::action::Verb;
use crate::model::node::Node;
use crate::model::plan::{CapacityLoss, Plan};
use crate::model::queue::{Queue, QueueKind};
use crate::model::resources::Resources;
use crate::model::task::Task;
use crate::model::units;
use crate::source::capacity::lost_largest;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::wire::cluster::Settings;
use crate::source::yarn::wire::scheduler::{Policy, Scheduler};

pub struct Surroundings {
    pub settings: Settings,
    pub scheduler: Result<Scheduler, Fault>,
}

impl Surroundings {
    pub async fn read(yarn: &Yarn) -> Self {
        let (settings, scheduler) = tokio::join!(yarn.api.settings(), yarn.api.scheduler());
        Self { settings, scheduler }
    }

    pub fn largest_task(&self) -> Option<Resources> {
        let limit = |what: &str| self.settings.number(&format!("yarn.scheduler.maximum-allocation-{what}"));
        Some(Resources::new(limit("mb")?, limit("vcores")?))
    }

    /// Whether `queue` can lose tasks to preemption. What is not known counts as yes.
    pub fn may_preempt(&self, queue: &Queue) -> bool {
        let is_fair = self.scheduler.as_ref().is_ok_and(|scheduler| scheduler.policy == Policy::Fair);
        let switch =
            if is_fair { "yarn.scheduler.fair.preemption" } else { "yarn.resourcemanager.scheduler.monitor.enable" };
        queue.kind == QueueKind::Leaf && queue.preemptable != Some(false) && self.settings.switch(switch) != Some(false)
    }

    /// Adds the risks of shrinking `taken`, on which `residents` run, to a plan that has its losses.
    pub fn warn(&self, plan: &mut Plan, nodes: &[Node], taken: &[&Node], residents: &[Task]) {
        let is_occupied = !residents.is_empty() || !plan.gaps.is_empty();
        let mut risks = Vec::new();
        if is_occupied {
            risks.push(notices(residents));
        }
        risks.extend(self.failover(is_occupied));
        risks.extend(plan.losses.iter().flat_map(|loss| self.squeezed_queues(loss)));
        risks.extend(self.smaller_largest_task(nodes, taken));
        if plan.action.verb() == Verb::Drain {
            risks.push(
                "Running apps may still need shuffle data from there, even once it is empty. If you then stop the \
                 NodeManager, they must redo that work."
                    .into(),
            );
        }
        plan.risks.extend(risks.into_iter().map(Into::into));
    }

    fn failover(&self, is_occupied: bool) -> Option<String> {
        let least = |what: &str| self.settings.number(&format!("yarn.scheduler.minimum-allocation-{what}"));
        if least("mb") == Some(0) && least("vcores") == Some(0) {
            return None;
        }
        let loss = if is_occupied { "its tasks are lost, and someone" } else { "someone" };
        Some(format!(
            "A failover or a restart of the ResourceManager shuts a zero-size node down: {loss} must start it again on \
             the host."
        ))
    }

    /// Limits shrink with the partition, while the tasks on a shrunk node still count as used.
    fn squeezed_queues(&self, loss: &CapacityLoss) -> Vec<String> {
        let queues = match &self.scheduler {
            Ok(scheduler) => {
                scheduler.queues.iter().filter(|queue| queue.partition == loss.partition).collect::<Vec<_>>()
            }
            Err(fault) => {
                return vec![format!(
                    "A queue pushed over its maximum may be preempted; queues cannot be read: {fault}"
                )];
            }
        };
        let remaining = 1.0 - units::ratio(loss.taken_mb, loss.total_mb - loss.already_mb).unwrap_or(1.0);
        let memory = |of: &Option<Resources>| of.as_ref().map(|resources| resources.memory_mb);
        let can_lose =
            |queue: &Queue| queues.iter().any(|leaf| queue.path.contains(&leaf.path) && self.may_preempt(leaf));
        let over = |queue: &Queue, limit: &Option<Resources>| {
            let (used, shrunk) = (memory(&queue.used)?, (memory(limit)? as f64 * remaining) as i64);
            let words = || format!("{} ({} held, {} allowed)", queue.path, units::memory(used), units::memory(shrunk));
            (used > shrunk && can_lose(queue)).then(words)
        };
        let leaves = || queues.iter().filter(|queue| queue.kind == QueueKind::Leaf);
        let others_wait =
            |queue: &Queue| leaves().any(|other| other.path != queue.path && other.pending_tasks != Some(0));
        let over_maximum = queues.iter().filter_map(|queue| over(queue, &queue.max));
        let over_guarantee =
            leaves().filter(|queue| others_wait(queue)).filter_map(|queue| over(queue, &queue.guaranteed));
        [
            (
                "Limits shrink with the cluster, and a queue over its maximum is preempted, on any node",
                Vec::from_iter(over_maximum),
            ),
            (
                "A queue over its shrunken guarantee may be preempted for those that wait",
                Vec::from_iter(over_guarantee),
            ),
        ]
        .into_iter()
        .filter(|(_, queues)| !queues.is_empty())
        .map(|(risk, queues)| format!("{risk}: {}.", queues.join(", ")))
        .collect()
    }

    /// The largest task that YARN accepts follows its largest node, at once.
    fn smaller_largest_task(&self, nodes: &[Node], taken: &[&Node]) -> Option<String> {
        let in_service = nodes.iter().filter(|node| node.state.is_in_service());
        let (leaving, staying): (Vec<_>, Vec<_>) =
            in_service.partition(|node| taken.iter().any(|other| other.id == node.id));
        let lost = lost_largest(&leaving, &staying, self.largest_task().as_ref())?;
        Some(format!("YARN stops accepting tasks as large as {lost}, and a running app that asks for one can fail."))
    }
}

fn notices(residents: &[Task]) -> String {
    let apps: BTreeSet<_> = residents.iter().map(|task| task.app.to_string()).collect();
    let affected = match residents.len() {
        0 => String::new(),
        tasks => format!(": up to {} of {}", units::counted(tasks, "task"), Vec::from_iter(apps).join(", ")),
    };
    format!(
        "Masters get a preemption notice now, and those that obey it give their tasks there back at once{affected}."
    )
}
