//! Gives each of the engine's events its level, its kind and its message.

use super::event::{AppEnding, EngineEvent, Locality, NodeEvent, TaskEvent, UnreserveReason};
use super::ids::NodeKey;
use super::policy::OperatorChange;
use super::policy::capacity::config::ConfiguredQueueState;
use super::state::SchedulerState;
use super::state::ask::{LocalityScope, TaskRef};
use super::state::backoff::FailureKind;
use super::state::node::ServiceState;
use super::state::task_run::{Beneficiary, TaskEnding, TaskOutcome, TaskPreemption};
use crate::model::event::{Level, Subject};
use crate::model::preemption::Stage;
use crate::model::queue::{QueueKey, QueuePath};
use crate::model::time::Time;
use crate::model::units::{counted, decimal, memory};

/// An event in words: everything that an event of the data model has, except its serial number, time and level.
pub struct EventText {
    /// The name of this kind of event. Scripts depend on these names.
    pub kind: &'static str,
    pub subject: Subject,
    pub message: String,
}

/// The `kind` and the `message` of an [`EventText`].
type KindAndMessage = (&'static str, String);

/// The level of an event. This is cheap to compute, so events that nobody will read can be dropped before they are put
/// into words.
pub fn level(event: &EngineEvent) -> Level {
    match event {
        EngineEvent::Pass { .. }
        | EngineEvent::Task(_, TaskEvent::StillWaiting { .. })
        | EngineEvent::Node(_, NodeEvent::StillReserved | NodeEvent::Skipped(_) | NodeEvent::ProposalChecked(_)) => {
            Level::Debug
        }
        EngineEvent::Node(_, NodeEvent::Lost | NodeEvent::BackedOff(_) | NodeEvent::HeartbeatOverdue(_))
        | EngineEvent::AppRejected { .. }
        | EngineEvent::AppExpired(_)
        | EngineEvent::AppRemoved { ending: AppEnding::Failed, .. }
        | EngineEvent::Task(_, TaskEvent::Ended { ending: TaskEnding::Reported(TaskOutcome::Failed(_)), .. })
        | EngineEvent::ClusterTimedOut => Level::Warning,
        _ => Level::Info,
    }
}

/// Puts into words an event that happened at `time`.
pub fn describe(state: &SchedulerState, time: Time, event: &EngineEvent) -> EventText {
    let task = |task: &TaskRef| Subject::Task(state.task_id(task.number));
    let (subject, (kind, message)) = match event {
        EngineEvent::Node(node, event) => {
            (Subject::Node(state.nodes[*node].spec.id.clone()), describe_node_event(state, time, *node, *event))
        }
        EngineEvent::AppAdded { app, name, queue } => {
            let message = format!("{name} entered {}", state.queue(*queue).path);
            (Subject::App(app.id()), ("app-added", message))
        }
        EngineEvent::AppRejected { name, why } => (Subject::Cluster, ("app-rejected", format!("{name}: {why}"))),
        EngineEvent::AppActivated(app) => (Subject::App(app.id()), ("app-activated", "may now be given tasks".into())),
        EngineEvent::Changed(change) => describe_change(change),
        EngineEvent::AppExpired(app) => {
            (Subject::App(app.id()), ("app-expired", "exceeded its queue's maximum app lifetime".into()))
        }
        EngineEvent::AppRemoved { app, ending, record } => {
            let kind = match ending {
                AppEnding::Finished => "app-finished",
                AppEnding::Failed => "app-failed",
                AppEnding::Killed => "app-killed",
            };
            let took = elapsed(record.submitted, time);
            let done = record.account.finished;
            let message = format!("{} ended after {took}, {} done", record.name, counted(done, "task"));
            (Subject::App(app.id()), (kind, message))
        }
        EngineEvent::Task(subject, event) => (task(subject), describe_task_event(state, *subject, *event)),
        EngineEvent::VictimChosen(_, preemption) | EngineEvent::Preemption(preemption) => {
            (task(&preemption.victim), describe_preemption(state, time, preemption))
        }
        EngineEvent::ClusterTimedOut => {
            (Subject::Cluster, ("cluster-timed-out", "no node joined in time: every app fails".into()))
        }
        EngineEvent::Pass { levels, pending, delayed } => {
            let delayed = delayed.map(|tasks| format!(", {tasks} delayed")).unwrap_or_default();
            let pending = counted(*pending, "task");
            let levels = counted(*levels, "priority level");
            (Subject::Cluster, ("pass", format!("{pending} pending at {levels}{delayed}")))
        }
    };
    EventText { kind, subject, message }
}

fn describe_preemption(state: &SchedulerState, time: Time, preemption: &TaskPreemption) -> KindAndMessage {
    let node = &state.nodes[preemption.node].spec.id;
    let beneficiary = describe_beneficiary(state, preemption);
    let victim = format!("priority {}, on {node}", preemption.victim.priority.0);
    let took = elapsed(preemption.since, time);
    match preemption.stage {
        Stage::Warned => {
            let notice = elapsed(time, preemption.deadline.unwrap_or(time));
            ("victim-warned", format!("{victim}: has {notice} to make way for {beneficiary}"))
        }
        Stage::Killable => ("victim-killable", format!("{victim}: keeps running until {beneficiary} needs the room")),
        Stage::Stopping => ("victim-chosen", format!("{victim}: told to stop for {beneficiary}")),
        Stage::Ended => ("preemption-ended", format!("released its resources after {took}")),
        Stage::Spared => ("victim-spared", format!("{victim}: not preempted after all, {took} after its warning")),
    }
}

/// Names the task, app, queue or other reason that a preemption makes room for.
pub fn describe_beneficiary(state: &SchedulerState, preemption: &TaskPreemption) -> String {
    match preemption.beneficiary {
        Beneficiary::Task(task) => {
            format!("{} (priority {})", state.task_id(task.number), task.priority.0)
        }
        Beneficiary::App(app) => app.id().to_string(),
        Beneficiary::Queue(queue) => state.queue(queue).path.to_string(),
        Beneficiary::Maximum => "a queue's maximum".into(),
        Beneficiary::Drain => format!("the drain of {}", state.nodes[preemption.node].spec.id),
        Beneficiary::Operator => "an operator".into(),
    }
}

/// Says why a node is backing off.
pub fn describe_failure(failure: FailureKind) -> &'static str {
    match failure {
        FailureKind::Rejected => "it rejected a task as busy",
        FailureKind::Unreachable => "it could not be reached",
        FailureKind::TaskFailed => "a task failed on it",
    }
}

/// Formats the time between two instants, in milliseconds if it is below ten seconds.
fn elapsed(from: Time, to: Time) -> String {
    match to.since(from).as_millis() {
        millis @ ..10_000 => format!("{millis} ms"),
        millis => format!("{} s", decimal(millis as f64 / 1000.0)),
    }
}

fn describe_node_event(state: &SchedulerState, time: Time, node: NodeKey, event: NodeEvent) -> KindAndMessage {
    match event {
        NodeEvent::Joined => ("node-joined", format!("joined with {}", memory(state.nodes[node].spec.size.memory_mb))),
        NodeEvent::Lost => ("node-lost", "left the cluster".into()),
        NodeEvent::ServiceSet(ServiceState::Enabled) => ("node-enabled", "is back in service".into()),
        NodeEvent::ServiceSet(ServiceState::Disabled) => ("node-disabled", "takes no new tasks".into()),
        NodeEvent::ServiceSet(ServiceState::Draining { deadline }) => {
            ("node-draining", format!("its remaining tasks are preempted in {}", elapsed(time, deadline)))
        }
        NodeEvent::Drained => ("node-drained", "is empty, and stays disabled".into()),
        NodeEvent::BackedOff(pause) => {
            let period = elapsed(time, pause.until);
            let why = describe_failure(pause.failure);
            ("node-backoff", format!("paused for {period}: {why}"))
        }
        NodeEvent::Resumed => ("node-resumed", "its backoff is over".into()),
        NodeEvent::Reserved(reservation) => {
            let size = memory(reservation.size.memory_mb);
            ("node-reserved", format!("reserved for a task of {} that needs {size}", reservation.app.id()))
        }
        NodeEvent::Unreserved(reservation, reason) => {
            let (kind, how) = match reason {
                UnreserveReason::Fulfilled => ("reservation-fulfilled", "started its task here"),
                UnreserveReason::Swapped => ("reservation-swapped", "started its task on another node"),
                UnreserveReason::Excess => ("reservation-released", "no longer needs the reservation"),
                UnreserveReason::Preempted => ("reservation-preempted", "lost the reservation to preemption"),
                UnreserveReason::OutOfService => {
                    ("reservation-released", "lost the reservation, as the node is out of service")
                }
            };
            (kind, format!("reserved for {}; {} {how}", elapsed(reservation.since, time), reservation.app.id()))
        }
        NodeEvent::HeartbeatOverdue(since) => ("node-silent", format!("no heartbeat for {}", elapsed(since, time))),
        NodeEvent::HeartbeatResumed => ("node-heard", "sends heartbeats again".into()),
        NodeEvent::StillReserved => ("node-still-reserved", "has no room yet, and stays reserved".into()),
        NodeEvent::Skipped(since) => ("node-skipped", format!("silent for {}", elapsed(since, time))),
        NodeEvent::ProposalChecked(Ok(())) => ("proposal-accepted", "committed".into()),
        NodeEvent::ProposalChecked(Err(stale)) => ("proposal-rejected", stale.reason().into()),
    }
}

fn describe_task_event(state: &SchedulerState, task: TaskRef, event: TaskEvent) -> KindAndMessage {
    let tasks = |count| format!("{} of {} at priority {}", counted(count, "task"), task.app.id(), task.priority.0);
    match event {
        TaskEvent::Submitted { count } => ("task-submitted", tasks(count)),
        TaskEvent::Waiting { count, cause } => ("task-waiting", format!("{}: {cause}", tasks(count))),
        TaskEvent::StillWaiting { count, cause } => ("task-still-waiting", format!("{}: {cause}", tasks(count))),
        TaskEvent::LocalityRelaxed { count, to } => {
            let which = if to == LocalityScope::Anywhere { "" } else { " on a preferred rack" };
            ("locality-relaxed", format!("{} will now take any node{which}", tasks(count)))
        }
        TaskEvent::Placed { node, locality, .. } => {
            let how = match locality {
                Locality::Local => ", a preferred host",
                Locality::Rack => ", not a preferred host but on its rack",
                Locality::NonLocal => ", not a preferred host",
                Locality::NoPreference => "",
            };
            ("task-placed", format!("on {}{how}", state.nodes[node].spec.id))
        }
        TaskEvent::Cancelled => ("task-cancelled", "withdrawn while pending".into()),
        TaskEvent::Ended { node, ending, queue, queue_used, .. } => {
            let node = &state.nodes[node].spec.id;
            let queue = &state.queue(queue).path;
            (ending_kind(ending), format!("on {node}; {queue} now uses {}", memory(queue_used.memory_mb)))
        }
    }
}

fn ending_kind(ending: TaskEnding) -> &'static str {
    match ending {
        TaskEnding::Preempted => "task-preempted",
        TaskEnding::Reported(TaskOutcome::Succeeded) => "task-finished",
        TaskEnding::Reported(TaskOutcome::Failed(FailureKind::Rejected)) => "task-rejected",
        TaskEnding::Reported(TaskOutcome::Failed(FailureKind::Unreachable)) => "task-unreachable",
        TaskEnding::Reported(TaskOutcome::Failed(FailureKind::TaskFailed)) => "task-failed",
        TaskEnding::Reported(TaskOutcome::Interrupted) => "task-lost",
        TaskEnding::Reported(TaskOutcome::Killed) => "task-killed",
    }
}

fn describe_change(change: &OperatorChange) -> (Subject, (&'static str, String)) {
    let queue = |path: &QueuePath| Subject::Queue(QueueKey { path: path.clone(), ..QueueKey::default() });
    match change {
        OperatorChange::MoveApp(app, path) => (Subject::App(app.id()), ("app-moved", format!("moved to {path}"))),
        OperatorChange::Reprioritise(app, priority) => {
            (Subject::App(app.id()), ("app-reprioritised", format!("now has priority {}", priority.0)))
        }
        OperatorChange::SetQueueState(path, ConfiguredQueueState::Stopped) => {
            (queue(path), ("queue-stopped", "accepts no new apps".into()))
        }
        OperatorChange::SetQueueState(path, ConfiguredQueueState::Running) => {
            (queue(path), ("queue-started", "accepts apps again".into()))
        }
        OperatorChange::Resize(resizing) => (queue(&resizing.queue), ("queue-resized", "has a new size".into())),
    }
}
