//! Stops and starts a Capacity Scheduler queue, together with the queues below it.
//!
//! In YARN a stop reaches every descendant, but a start reaches only the one queue. YARN also refuses to stop a queue
//! while a descendant's settings say RUNNING.

use super::{QueueEdit, full_key};
use crate::model::action::{QueueChange, Refusal};
use crate::model::plan::Plan;
use crate::model::queue::{Queue, QueueOrigin, QueuePath, QueueState};
use crate::source::planning::read_back::{ReadBack, read_back};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::RequestError;
use crate::source::yarn::act::WriteResult;
use crate::source::yarn::act::cluster_profile::ClusterProfile;

/// The most queues that one message lists by name.
const MAX_QUEUES_LISTED: usize = 8;

/// A stop or a start of one queue, with the edits that it takes and the queues that it affects.
pub struct QueueStateChange {
    pub edits: Vec<QueueEdit>,
    desired: DesiredState,
    /// The queue itself, then each descendant that stops or starts with it.
    affected: Vec<QueuePath>,
    /// The descendants that a start leaves stopped, because their own settings say STOPPED.
    left_stopped: Vec<QueuePath>,
}

/// The state that the queue is to be put in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DesiredState {
    Running,
    Stopped,
}

impl QueueStateChange {
    pub fn new(cluster: &ClusterProfile, queue: &Queue, change: &QueueChange) -> Result<Self, Refusal> {
        let path = &queue.path;
        // Some releases list siblings in no fixed order.
        let mut in_order: Vec<_> = cluster.queues().iter().filter(|other| other.partition.is_default()).collect();
        in_order.sort_by_key(|other| &other.path);
        let queues = || in_order.iter().copied();
        let below = || queues().filter(|other| path.contains(&other.path) && other.path != *path);
        // Whether a queue's own settings give it this state. `None` means that they are in a file that we cannot see.
        let is_configured_as = |other: &Queue, state: &str| {
            let stored = cluster.stored_settings()?.text(&full_key(&other.path, "state"));
            Some(stored.is_some_and(|stored| stored.eq_ignore_ascii_case(state)))
        };
        let desired = if *change == QueueChange::Start { DesiredState::Running } else { DesiredState::Stopped };
        let has_fixed_state =
            |other: &&Queue| other.origin == QueueOrigin::LeafTemplate && cluster.info.is_before(3, 4);
        if let Some(created) = below()
            .chain([queue])
            .filter(has_fixed_state)
            .find(|created| desired == DesiredState::Stopped || created.state != QueueState::Running)
        {
            return Err(Refusal::impossible(format!(
                "{} was created from a template, and before Hadoop 3.4 such a queue cannot be stopped by itself or \
                 started again without a restart of the ResourceManager; to keep new apps out, change \
                 acl_submit_applications or the queue mappings",
                created.path
            )));
        }
        if desired == DesiredState::Stopped {
            let conflicting = below().filter(|other| is_configured_as(other, "RUNNING") != Some(false));
            let removals = conflicting.map(|other| QueueEdit { queue: other.path.clone(), key: "state", value: None });
            return Ok(Self {
                edits: [QueueEdit::new(path, "state", "STOPPED")].into_iter().chain(removals).collect(),
                desired,
                affected: [queue].into_iter().chain(below()).map(|other| other.path.clone()).collect(),
                left_stopped: Vec::new(),
            });
        }
        let is_stopped_above =
            |other: &&Queue| other.path.contains(path) && other.path != *path && other.state != QueueState::Running;
        if let Some(parent) = queues().find(is_stopped_above) {
            return Err(Refusal::impossible(format!("{path} cannot run while {0} is stopped; start {0}", parent.path)));
        }
        let left_stopped: Vec<_> = below()
            .filter(|other| is_configured_as(other, "STOPPED") == Some(true))
            .map(|other| other.path.clone())
            .collect();
        let follows = |other: &&Queue| {
            other.state != QueueState::Running && !left_stopped.iter().any(|stopped| stopped.contains(&other.path))
        };
        let affected: Vec<_> =
            [queue].into_iter().chain(below().filter(follows)).map(|other| other.path.clone()).collect();
        Ok(Self {
            edits: affected.iter().map(|path| QueueEdit::new(path, "state", "RUNNING")).collect(),
            desired,
            affected,
            left_stopped,
        })
    }

    /// Adds the effects and risks of the change to `plan`.
    pub fn describe(&self, plan: &mut Plan) {
        let queues = list_paths(&self.affected);
        match self.desired {
            DesiredState::Running => plan.effects.push(format!("Apps are accepted again by {queues}.").into()),
            DesiredState::Stopped => {
                plan.effects.push(format!("Stops {queues}.").into());
                plan.risks.push("Its apps keep running, but every app submitted to it from now on fails.".into());
            }
        }
        if !self.left_stopped.is_empty() {
            plan.risks.push(
                format!(
                    "Left stopped, because their own settings say STOPPED: {}. Start each one separately.",
                    list_paths(&self.left_stopped)
                )
                .into(),
            );
        }
    }

    /// Waits until every affected queue shows the new state. `sent` is the reply to the write.
    pub async fn read_back(&self, yarn: &Yarn, sent: Result<(), RequestError>) -> WriteResult {
        read_back(sent, || async {
            let queues = yarn.api.scheduler().await?.queues;
            let affected: Vec<_> = queues
                .iter()
                .filter(|queue| queue.partition.is_default() && self.affected.contains(&queue.path))
                .collect();
            let differs =
                |queue: &&&Queue| (queue.state == QueueState::Running) != (self.desired == DesiredState::Running);
            let below =
                if affected.len() > 1 { format!(", with {}", list_paths(&self.affected[1..])) } else { String::new() };
            Ok(match (affected.iter().find(differs), affected.first().map(|queue| queue.state)) {
                (Some(queue), _) => ReadBack::NotYet(format!("{} is still {}", queue.path, <&str>::from(queue.state))),
                (None, None) => ReadBack::NotYet("the queue is not listed".into()),
                (None, Some(QueueState::Draining)) => ReadBack::Applied(format!("stopped{below}; its apps run on")),
                (None, Some(state)) => ReadBack::Applied(format!("{}{below}", <&str>::from(state))),
            })
        })
        .await
    }
}

fn list_paths(paths: &[QueuePath]) -> String {
    let more = (paths.len() > MAX_QUEUES_LISTED).then(|| format!("{} more", paths.len() - MAX_QUEUES_LISTED));
    paths.iter().take(MAX_QUEUES_LISTED).map(ToString::to_string).chain(more).collect::<Vec<_>>().join(", ")
}
