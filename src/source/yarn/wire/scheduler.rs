//! Parses the reply of `/scheduler`, which has a different shape for each of YARN's schedulers.

use std::collections::BTreeMap;

use super::capacity::{self, Capacities, Children, Usages, Users};
use super::fair::{self, FairQueue};
use super::lenient::{Present, object};
use super::{Document, Resource};
use crate::model::cluster::{CountedResources, Totals};
use crate::model::queue::{Queue, QueueKind, QueueOrigin, QueueState};
use crate::model::resources::{Partition, Resources};

/// Which of YARN's schedulers a cluster runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum YarnPolicy {
    Capacity,
    Fair,
    Fifo,
}

object! {
    /// The reply of `/scheduler`.
    pub struct SchedulerReply {
        "scheduler" => scheduler: SchedulerWrapper,
    }

    struct SchedulerWrapper {
        "schedulerInfo" => root: Present<QueueInfo>,
    }

    /// The top of the reply, or any queue of the Capacity Scheduler. Under that scheduler the top is the root queue.
    pub struct QueueInfo {
        "type" => kind: Option<String>,
        "rootQueue" => fair_root: Present<FairQueue>,
        "queueName" => pub(super) name: Option<String>,
        "state" | "qstate" => state: Option<String>,
        "queues" => pub(super) children: Children,
        "mode" => pub(super) mode: Option<String>,
        "isAbsoluteResource" => pub(super) is_absolute: Option<bool>,
        "creationMethod" => creation_method: Option<String>,
        "isAutoCreatedLeafQueue" => is_from_leaf_template: Option<bool>,
        "capacity" => pub(super) capacity: Option<f64>,
        "maxCapacity" => pub(super) max_capacity: Option<f64>,
        "absoluteCapacity" => pub(super) absolute_capacity: Option<f64>,
        "absoluteMaxCapacity" => pub(super) absolute_max_capacity: Option<f64>,
        "resourcesUsed" => pub(super) used: Resource,
        "capacities" => pub(super) capacities: Capacities,
        "resources" => pub(super) usages: Usages,
        "pendingContainers" => pub(super) pending: Option<i64>,
        "numApplications" => pub(super) apps: Option<i64>,
        "numActiveApplications" => pub(super) active_apps: Option<i64>,
        "numPendingApplications" => pub(super) inactive_apps: Option<i64>,
        "maxParallelApps" => pub(super) max_parallel_apps: Option<i64>,
        "AMResourceLimit" => pub(super) masters_limit: Resource,
        "usedAMResource" => pub(super) masters_used: Resource,
        "userAMResourceLimit" => pub(super) user_masters_limit: Resource,
        "userLimit" => pub(super) user_minimum: Option<f64>,
        "userLimitFactor" => pub(super) user_factor: Option<f64>,
        "preemptionDisabled" => pub(super) preemption_disabled: Option<bool>,
        "orderingPolicyInfo" => pub(super) order: Option<String>,
        "users" => pub(super) users: Users,
    }
}

impl Document for SchedulerReply {
    type Content = QueueInfo;

    fn content(self) -> Option<QueueInfo> {
        // A scheduler always has a queue, so a reply with none is not a scheduler with none.
        let has_queues = |root: &QueueInfo| root.policy() != YarnPolicy::Capacity || !root.children.all.is_empty();
        self.scheduler.root.0.filter(has_queues)
    }
}

/// What the reply of `/scheduler` leaves out, so that it must be read from another call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingFigures {
    Nothing,
    /// The default partition's totals.
    Totals,
    /// The size of every partition.
    PartitionSizes,
}

/// The queue tree in the model's terms, and what it shows about the scheduler.
#[derive(Clone, Debug)]
pub struct ReportedScheduler {
    pub policy: YarnPolicy,
    pub counted: CountedResources,
    pub queues: Vec<Queue>,
}

impl QueueInfo {
    /// A stand-in for the FIFO Scheduler's reply, of which only the type matters.
    pub fn of_fifo() -> Self {
        Self { kind: Some("fifoScheduler".into()), ..Self::default() }
    }

    fn policy(&self) -> YarnPolicy {
        match self.kind.as_deref() {
            _ if self.fair_root.0.is_some() => YarnPolicy::Fair,
            Some("fifoScheduler") => YarnPolicy::Fifo,
            _ => YarnPolicy::Capacity,
        }
    }

    pub(super) fn state(&self) -> QueueState {
        match self.state.as_deref() {
            Some("STOPPED") => QueueState::Stopped,
            Some("DRAINING") => QueueState::Draining,
            _ => QueueState::Running,
        }
    }

    pub(super) fn origin(&self) -> QueueOrigin {
        match self.creation_method.as_deref() {
            Some("dynamicFlexible") => QueueOrigin::Flexible,
            Some("dynamicLegacy") => QueueOrigin::LeafTemplate,
            _ if self.is_from_leaf_template == Some(true) => QueueOrigin::LeafTemplate,
            _ => QueueOrigin::Declared,
        }
    }

    pub fn missing(&self) -> MissingFigures {
        match self.policy() {
            YarnPolicy::Fair => MissingFigures::Nothing,
            YarnPolicy::Fifo => MissingFigures::Totals,
            YarnPolicy::Capacity => capacity::missing(self),
        }
    }

    pub fn model(&self, totals: &Totals, sizes: &BTreeMap<Partition, Resources>) -> ReportedScheduler {
        let policy = self.policy();
        let (counted, queues) = match (policy, &self.fair_root.0) {
            (_, Some(root)) => (CountedResources::Everything, fair::queues(root)),
            (YarnPolicy::Fifo, _) => (CountedResources::MemoryOnly, self.fifo_queues(totals)),
            _ => {
                let queues = capacity::queues(self, sizes);
                (capacity::counted(&queues), queues)
            }
        };
        ReportedScheduler { policy, counted, queues }
    }

    /// The FIFO Scheduler's one queue, which has the whole cluster, under a root.
    fn fifo_queues(&self, totals: &Totals) -> Vec<Queue> {
        let queue = |path: &str, kind| Queue {
            path: path.into(),
            kind,
            state: self.state(),
            used: totals.used.clone(),
            guaranteed: totals.size.clone(),
            max: totals.size.clone(),
            reserved: Some(Resources::default()),
            pending_tasks: totals.pending_tasks,
            apps: totals
                .running_apps
                .zip(totals.waiting_apps)
                .map(|(running, waiting)| running.saturating_add(waiting)),
            preemptable: Some(false),
            ..Queue::default()
        };
        vec![queue("root", QueueKind::Parent), queue("root.default", QueueKind::Leaf)]
    }
}

/// A limit on a count, or `None` for the largest 32-bit integer, which is how YARN writes "no limit".
pub(super) fn limit(count: Option<i64>) -> Option<i64> {
    count.filter(|count| (0..i64::from(i32::MAX)).contains(count))
}

/// Gives a parent the figures that only its children report.
pub(super) fn fill_from_children(parent: &mut Queue, children: &[&Queue]) {
    let count = |figure: fn(&Queue) -> Option<i64>| {
        children.iter().try_fold(0i64, |total, child| Some(total.saturating_add(figure(child)?)))
    };
    let total = |figure: fn(&Queue) -> Option<&Resources>| children.iter().map(|child| figure(child)).sum();
    parent.used = parent.used.take().or_else(|| total(|child| child.used.as_ref()));
    parent.reserved = parent.reserved.take().or_else(|| total(|child| child.reserved.as_ref()));
    parent.pending_tasks = parent.pending_tasks.or_else(|| count(|child| child.pending_tasks));
    parent.apps = parent.apps.or_else(|| count(|child| child.apps));
    parent.running_apps = count(|child| child.running_apps);
}
