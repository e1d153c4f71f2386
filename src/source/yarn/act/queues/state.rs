//! Stops and starts a queue of Capacity's, with the queues below it.
//!
//! YARN's stop reaches every descendant, but its start reaches only the one queue. And it refuses to
//! stop a queue while a descendant's settings say RUNNING.

use super::{Edit, setting};
use crate::model::action::{QueueChange, Refusal};
use crate::model::plan::Plan;
use crate::model::queue::{Queue, QueueOrigin, QueuePath, QueueState};
use crate::source::planning::read_back::{Seen, read_back};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::act::Done;
use crate::source::yarn::act::surroundings::Surroundings;

/// Queues are named up to this many.
const QUEUES_NAMED: usize = 8;

/// A stop or a start, with everything that it reaches.
pub struct Switch {
    pub edits: Vec<Edit>,
    wanted: Wanted,
    /// The queue itself, then each descendant that follows it.
    reached: Vec<QueuePath>,
    /// Descendants that a start leaves alone, since they were stopped in their own right.
    left_stopped: Vec<QueuePath>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Running,
    Stopped,
}

impl Switch {
    pub fn new(surroundings: &Surroundings, queue: &Queue, change: &QueueChange) -> Result<Self, Refusal> {
        let path = &queue.path;
        // Some releases list siblings in no fixed order.
        let mut in_order: Vec<_> = surroundings.queues().iter().filter(|other| other.partition.is_default()).collect();
        in_order.sort_by_key(|other| &other.path);
        let queues = || in_order.iter().copied();
        let below = || queues().filter(|other| path.contains(&other.path) && other.path != *path);
        // `None` where the cluster keeps its settings in a file that we cannot see.
        let says = |other: &Queue, state: &str| {
            let stored = surroundings.stored()?.text(&setting(&other.path, "state"));
            Some(stored.is_some_and(|stored| stored.eq_ignore_ascii_case(state)))
        };
        let wanted = if *change == QueueChange::Start { Wanted::Running } else { Wanted::Stopped };
        let unmovable = |other: &&Queue| other.origin == QueueOrigin::LeafTemplate && surroundings.info.is_before(3, 4);
        if let Some(made) = below()
            .chain([queue])
            .filter(unmovable)
            .find(|made| wanted == Wanted::Stopped || made.state != QueueState::Running)
        {
            return Err(Refusal::impossible(format!(
                "{} was made from a template, and before Hadoop 3.4 such a queue cannot be stopped by itself or started again, \
                 short of a restart of the ResourceManager; to keep new apps out, change acl_submit_applications or the queue mappings",
                made.path
            )));
        }
        if wanted == Wanted::Stopped {
            let in_the_way = below().filter(|other| says(other, "RUNNING") != Some(false));
            let removals = in_the_way.map(|other| Edit { queue: other.path.clone(), key: "state", value: None });
            return Ok(Self {
                edits: [Edit::new(path, "state", "STOPPED")].into_iter().chain(removals).collect(),
                wanted,
                reached: [queue].into_iter().chain(below()).map(|other| other.path.clone()).collect(),
                left_stopped: Vec::new(),
            });
        }
        let is_stopped_above =
            |other: &&Queue| other.path.contains(path) && other.path != *path && other.state != QueueState::Running;
        if let Some(parent) = queues().find(is_stopped_above) {
            return Err(Refusal::impossible(format!("{path} cannot run while {0} is stopped; start {0}", parent.path)));
        }
        let left_stopped: Vec<_> =
            below().filter(|other| says(other, "STOPPED") == Some(true)).map(|other| other.path.clone()).collect();
        let follows = |other: &&Queue| {
            other.state != QueueState::Running && !left_stopped.iter().any(|stopped| stopped.contains(&other.path))
        };
        let reached: Vec<_> =
            [queue].into_iter().chain(below().filter(follows)).map(|other| other.path.clone()).collect();
        Ok(Self {
            edits: reached.iter().map(|path| Edit::new(path, "state", "RUNNING")).collect(),
            wanted,
            reached,
            left_stopped,
        })
    }

    pub fn describe(&self, plan: &mut Plan) {
        let queues = list(&self.reached);
        match self.wanted {
            Wanted::Running => plan.effects.push(format!("Apps are accepted again by {queues}.").into()),
            Wanted::Stopped => {
                plan.effects.push(format!("Stops {queues}.").into());
                plan.risks.push("Its apps run on, but every app submitted to it from now on fails.".into());
            }
        }
        if !self.left_stopped.is_empty() {
            plan.risks.push(
                format!("Left stopped, by settings of their own: {}. Start each by itself.", list(&self.left_stopped))
                    .into(),
            );
        }
    }

    pub async fn read_back(&self, yarn: &Yarn, sent: Result<(), Fault>) -> Done {
        read_back(sent, || async {
            let queues = yarn.api.scheduler().await?.queues;
            let reached: Vec<_> = queues
                .iter()
                .filter(|queue| queue.partition.is_default() && self.reached.contains(&queue.path))
                .collect();
            let differs = |queue: &&&Queue| (queue.state == QueueState::Running) != (self.wanted == Wanted::Running);
            let below = if reached.len() > 1 { format!(", with {}", list(&self.reached[1..])) } else { String::new() };
            Ok(match (reached.iter().find(differs), reached.first().map(|queue| queue.state)) {
                (Some(queue), _) => Seen::NotYet(format!("{} is still {}", queue.path, <&str>::from(queue.state))),
                (None, None) => Seen::NotYet("the queue is not listed".into()),
                (None, Some(QueueState::Draining)) => Seen::Done(format!("stopped{below}; its apps run on")),
                (None, Some(state)) => Seen::Done(format!("{}{below}", <&str>::from(state))),
            })
        })
        .await
    }
}

fn list(paths: &[QueuePath]) -> String {
    let more = (paths.len() > QUEUES_NAMED).then(|| format!("{} more", paths.len() - QUEUES_NAMED));
    paths.iter().take(QUEUES_NAMED).map(ToString::to_string).chain(more).collect::<Vec<_>>().join(", ")
}
