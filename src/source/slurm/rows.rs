//! Turns Slurm's nodes, jobs, partitions and accounts into the model's rows.

use rustc_hash::FxHashMap;

use super::client::{JobCoverage, JobList};
use super::failure;
use super::wire::cluster::{PartitionState, SlurmPartition};
use super::wire::jobs::{JobShape, JobState, SlurmJob};
use super::wire::limits::{Association, AssociationKey, LimitCounter, SlurmLimits};
use super::wire::nodes::{NodeAmounts, SlurmNode};
use super::wire::tres;
use crate::model::account::Account;
use crate::model::app::{App, AppPriority, Ask};
use crate::model::app_history::ResourceTime;
use crate::model::batch_job::BatchJob;
use crate::model::cause::Explanation;
use crate::model::cluster::Totals;
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::queue::{Queue, QueuePath, QueueState};
use crate::model::resources::{GPU, LeadingResource, MemoryScheduling, Resources};
use crate::model::task::{Task, TaskState};
use crate::model::text::Text;
use crate::model::time::Since;

/// What the jobs of a list add up to.
pub struct JobCounts {
    /// How many jobs run on each node. `None` unless the list has every user's jobs.
    on_nodes: Option<FxHashMap<String, i64>>,
    totals: Totals,
}

fn resources(cpus: i64, memory_mb: Option<i64>, gpus: i64, memory: MemoryScheduling) -> Resources {
    let known_mb = memory_mb.filter(|_| memory.is_scheduled());
    Resources {
        memory_mb: known_mb.unwrap_or(0),
        vcores: cpus,
        extras: (gpus > 0).then(|| (GPU.into(), gpus)).into_iter().collect(),
        memory_scheduling: if known_mb.is_some() { MemoryScheduling::Scheduled } else { MemoryScheduling::Unscheduled },
    }
}

fn on_node(amounts: NodeAmounts, memory: MemoryScheduling) -> Resources {
    resources(amounts.cpus, Some(amounts.memory_mb), amounts.gpus, memory)
}

fn nothing(memory: MemoryScheduling) -> Resources {
    resources(0, Some(0), 0, memory)
}

pub fn whole_job(shape: JobShape, memory: MemoryScheduling) -> Resources {
    resources(shape.cpus, shape.memory_mb, shape.gpus, memory)
}

/// An even part of a job for one of its nodes. Slurm's lists do not say how a job is really divided.
fn per_node(shape: JobShape, memory: MemoryScheduling) -> Resources {
    let part = |whole: i64| whole.saturating_add(shape.nodes - 1) / shape.nodes;
    resources(part(shape.cpus), shape.memory_mb.map(part), part(shape.gpus), memory)
}

/// How many tasks a pending row asks for: one on each node of each element.
fn tasks_asked(job: &SlurmJob) -> i64 {
    job.shape.nodes.saturating_mul(job.count())
}

impl JobCounts {
    pub fn of(list: &JobList) -> Self {
        let running = || list.jobs.iter().filter(|job| job.state.holds_cpus());
        let pending = || list.jobs.iter().filter(|job| job.state == JobState::Pending);
        let mut on_nodes = FxHashMap::default();
        running().flat_map(SlurmJob::node_names).for_each(|name| *on_nodes.entry(name).or_default() += 1);
        let totals = Totals {
            running_tasks: Some(on_nodes.values().sum()),
            pending_tasks: Some(pending().map(tasks_asked).fold(0, i64::saturating_add)),
            running_apps: Some(running().count() as i64),
            waiting_apps: Some(pending().map(SlurmJob::count).sum()),
            ..Totals::default()
        };
        Self {
            on_nodes: (list.coverage == JobCoverage::Whole).then_some(on_nodes),
            totals: if list.coverage == JobCoverage::OwnByPrivacy { Totals::default() } else { totals },
        }
    }
}

pub fn node(node: &SlurmNode, counts: Option<&JobCounts>, memory: MemoryScheduling) -> Node {
    let counted = counts.and_then(|counts| counts.on_nodes.as_ref()).and_then(|counts| counts.get(node.name.raw()));
    // A node that is still ending a job has given its CPUs back already.
    let is_empty = node.used.cpus == 0 && !matches!(node.base_state(), "completing" | "draining");
    Node {
        id: NodeId(node.name.clone()),
        host: node.name.clone(),
        state: node.model_state(),
        size: Some(on_node(node.size, MemoryScheduling::Scheduled)),
        used: Some(on_node(node.used, memory)),
        tasks: if is_empty { Some(0) } else { counted.copied() },
        report: node.reason.as_ref().map(|reason| reason.describe().into()),
        leading: LeadingResource::Cpus,
        queues: node.partitions.iter().cloned().map(QueuePath).collect(),
        ..Node::default()
    }
}

pub fn totals(nodes: &[Node], counts: Option<&JobCounts>) -> Totals {
    let present = || nodes.iter().filter(|node| !node.state.has_left());
    let in_state = |state: NodeState| nodes.iter().filter(|node| node.state == state).count() as i64;
    Totals {
        live_nodes: Some(present().count() as i64 - in_state(NodeState::Unhealthy)),
        unhealthy_nodes: Some(in_state(NodeState::Unhealthy)),
        lost_nodes: Some(in_state(NodeState::Lost)),
        size: present().map(|node| node.size.as_ref()).sum(),
        used: present().map(|node| node.used.as_ref()).sum(),
        ..counts.map(|counts| counts.totals.clone()).unwrap_or_default()
    }
}

pub fn app(job: &SlurmJob, explanation: Option<Explanation>, memory: MemoryScheduling) -> App {
    let state = job.state.model();
    let is_pending = job.state == JobState::Pending;
    let size = whole_job(job.shape, memory);
    let launched = job.start.filter(|_| !is_pending && job.nodes.is_some());
    let finished = job.end.filter(|_| !state.is_live());
    let ask = || Ask {
        count: tasks_asked(job),
        size: Some(per_node(job.shape, memory)),
        since: job.submitted.map(Since::Exactly),
        explanation,
        ..Ask::default()
    };
    let batch = BatchJob {
        number: job.number,
        account: job.account.clone(),
        qos: job.qos.clone(),
        asked: is_pending.then(|| size.clone()),
        time_limit: job.time_limit,
        reason: job.reason.clone().filter(|_| is_pending),
        expected_start: job.start.filter(|_| is_pending),
        nodes: job.nodes.clone(),
        failure: failure::from_record(job).map(Box::new),
    };
    let counted = launched.map(|until| ResourceTime { until, ..ResourceTime::default() });
    App {
        id: job.id.clone(),
        name: job.name.clone(),
        user: job.user.clone(),
        queue: QueuePath(job.partitions.clone()),
        priority: job.priority.map(AppPriority),
        submitted: job.submitted,
        launched,
        finished,
        running_tasks: Some(if job.state.holds_cpus() { job.shape.nodes } else { 0 }),
        asks: Some(Vec::from_iter(is_pending.then(ask))),
        attempts: job
            .restarts
            .map(|restarts| restarts.saturating_add(launched.is_some().into()))
            .or(launched.is_none().then_some(0)),
        resource_time: counted
            .map(|counted| finished.map_or(counted, |end| counted.advanced(&size, end)))
            .or(job.submitted.map(|until| ResourceTime { until, ..ResourceTime::default() })),
        used: Some(if job.state.holds_cpus() { size } else { nothing(memory) }),
        batch: Some(Box::new(batch)),
        state,
        ..App::default()
    }
}

/// A task for each node of a job that has nodes.
pub fn tasks(job: &SlurmJob, memory: MemoryScheduling) -> impl Iterator<Item = Task> {
    let state = match job.state {
        JobState::Running if job.warned.is_some() => TaskState::Preempting,
        JobState::Running | JobState::Suspended => TaskState::Running,
        JobState::Completing => TaskState::Stopping,
        JobState::Completed => TaskState::Finished,
        JobState::Cancelled => TaskState::Killed,
        JobState::Preempted => TaskState::Preempted,
        JobState::Pending | JobState::Requeued | JobState::Other(_) => TaskState::Unknown,
        _ => TaskState::Failed,
    };
    let note = match job.state {
        JobState::Suspended => Some("suspended"),
        _ => (job.shape.nodes > 1).then_some("the size is an even part of the job's"),
    };
    job.node_names().into_iter().filter(|_| job.state != JobState::Pending).map(move |node| Task {
        id: format!("{}@{node}", job.id.raw()).into(),
        app: job.id.clone(),
        node: Some(node.into()),
        state,
        size: Some(per_node(job.shape, memory)),
        since: job.start,
        ended: job.end.filter(|_| state.has_ended()),
        index: job.elements.as_ref().and_then(|elements| elements.indexes().next()).map(u64::from),
        note: note.map(Text::from),
        ..Task::default()
    })
}

pub fn queue(partition: &SlurmPartition, nodes: &[SlurmNode], list: &JobList, memory: MemoryScheduling) -> Queue {
    let members =
        || nodes.iter().filter(|node| node.is_in(partition.name.raw()) && node.model_state() != NodeState::Lost);
    let jobs = || {
        list.jobs.iter().filter(|job| job.partitions().any(|name| name == partition.name.raw()) && job.state.is_live())
    };
    let sum = |parts: Vec<Resources>| parts.iter().chain([&nothing(memory)]).sum::<Resources>();
    // Where other users' jobs are hidden, only the nodes show what is in use, and they include other partitions' jobs.
    let used = match list.coverage {
        JobCoverage::OwnByPrivacy => sum(members().map(|node| on_node(node.used, memory)).collect()),
        _ => sum(jobs().filter(|job| job.state.holds_cpus()).map(|job| whole_job(job.shape, memory)).collect()),
    };
    let apps = jobs().map(SlurmJob::count).sum();
    let sizes: Vec<_> = members().map(|node| on_node(node.size, MemoryScheduling::Scheduled)).collect();
    Queue {
        path: QueuePath(partition.name.clone()),
        state: match partition.state {
            PartitionState::Up => QueueState::Running,
            PartitionState::Drain if apps > 0 => QueueState::Draining,
            _ => QueueState::Stopped,
        },
        used: Some(used),
        max: Some(sizes.iter().sum()),
        pending_tasks: Some(
            jobs().filter(|job| job.state == JobState::Pending).map(tasks_asked).fold(0, i64::saturating_add),
        ),
        apps: Some(apps),
        preemptable: Some(partition.is_preemptible),
        ..Queue::default()
    }
}

pub fn accounts(limits: &SlurmLimits, memory: MemoryScheduling) -> impl Iterator<Item = Account> {
    let show_limit = |counter: &LimitCounter| {
        let resource = counter.resource.as_ref().map(|name| format!("{}=", name.raw())).unwrap_or_default();
        Some(Text::from(format!("{}={resource}{}", counter.setting.raw(), counter.limit?)))
    };
    limits.associations.iter().map(move |(key, association): (&AssociationKey, &Association)| {
        let used = |resource| association.used("GrpTRES", Some(resource)).unwrap_or(0);
        let mut path: Vec<_> = limits.lineage(&key.account).cloned().collect();
        path.reverse();
        Account {
            path,
            user: key.user.clone(),
            queue: key.partition.clone(),
            shares: association.shares,
            share: association.share,
            recent_use: association.recent_use,
            fair_share: association.fair_share,
            used: Some(resources(used(tres::CPU), Some(used(tres::MEMORY)), used(tres::GPU), memory)),
            running_apps: Some(association.used("GrpJobs", None).unwrap_or(0)),
            limits: association.counters.iter().filter_map(show_limit).collect(),
        }
    })
}
