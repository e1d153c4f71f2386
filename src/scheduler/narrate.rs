//! The engine's events in words.

use super::event::{AppEnding, Event, Locality, NodeEvent, Release, TaskEvent};
use super::keys::NodeKey;
use super::state::State;
use super::state::ask::{Spread, TaskRef};
use super::state::backoff::Trouble;
use super::state::node::Service;
use super::state::run::{Beneficiary, Fate, Outcome, Preemption};
use crate::model::event::{Level, Subject};
use crate::model::preemption::Stage;
use crate::model::time::Time;
use crate::model::units::{counted, decimal, memory};

/// An event of the model, short of its serial and its time.
pub struct Line {
    /// A contract with scripts.
    pub kind: &'static str,
    pub subject: Subject,
    pub message: String,
}

type Words = (&'static str, String);

/// Cheap, so that what nobody will read is never put into words.
pub fn level(event: &Event) -> Level {
    match event {
        Event::Pass { .. }
        | Event::Task(_, TaskEvent::StillWaiting { .. })
        | Event::Node(_, NodeEvent::StillReserved | NodeEvent::Skipped(_) | NodeEvent::Judged(_)) => Level::Debug,
        Event::Node(_, NodeEvent::Lost | NodeEvent::BackedOff(_) | NodeEvent::FellSilent(_))
        | Event::AppRejected { .. }
        | Event::AppExpired(_)
        | Event::AppRemoved { ending: AppEnding::Failed, .. }
        | Event::Task(_, TaskEvent::Ended { fate: Fate::Reported(Outcome::Failed(_)), .. })
        | Event::ClusterTimedOut => Level::Warning,
        _ => Level::Info,
    }
}

pub fn line(state: &State, time: Time, event: &Event) -> Line {
    let task = |task: &TaskRef| Subject::Task(state.task_id(task.number));
    let (subject, (kind, message)) = match event {
        Event::Node(node, event) => {
            (Subject::Node(state.nodes[*node].spec.id.clone()), of_node(state, time, *node, *event))
        }
        Event::AppAdded { app, name, queue } => {
            let message = format!("{name} entered {}", state.queue(*queue).path);
            (Subject::App(app.id()), ("app-added", message))
        }
        Event::AppRejected { name, why } => (Subject::Cluster, ("app-rejected", format!("{name}: {why}"))),
        Event::AppActivated(app) => (Subject::App(app.id()), ("app-activated", "may now be given tasks".into())),
        Event::AppExpired(app) => {
            (Subject::App(app.id()), ("app-expired", "outlived its queue's lifetime for apps".into()))
        }
        Event::AppRemoved { app, ending, record } => {
            let kind = match ending {
                AppEnding::Finished => "app-finished",
                AppEnding::Failed => "app-failed",
                AppEnding::Killed => "app-killed",
            };
            let took = seconds(record.submitted, time);
            let done = record.account.finished;
            let message = format!("{} ended after {took}, {} done", record.name, counted(done, "task"));
            (Subject::App(app.id()), (kind, message))
        }
        Event::Task(subject, event) => (task(subject), of_task(state, *subject, *event)),
        Event::VictimChosen(_, preemption) | Event::Preemption(preemption) => {
            (task(&preemption.victim), of_preemption(state, time, preemption))
        }
        Event::ClusterTimedOut => {
            (Subject::Cluster, ("cluster-timed-out", "no node joined in time: every app fails".into()))
        }
        Event::Pass { levels, pending, delayed } => {
            let delayed = delayed.map(|tasks| format!(", {tasks} delayed")).unwrap_or_default();
            let pending = counted(*pending, "task");
            let levels = counted(*levels, "level");
            (Subject::Cluster, ("pass", format!("{pending} pending on {levels}{delayed}")))
        }
    };
    Line { kind, subject, message }
}

fn of_preemption(state: &State, time: Time, preemption: &Preemption) -> Words {
    let node = &state.nodes[preemption.node].spec.id;
    let serves = serves(state, preemption);
    let victim = format!("priority {}, on {node}", preemption.victim.priority.0);
    let took = seconds(preemption.since, time);
    match preemption.stage {
        Stage::Warned => {
            let notice = seconds(time, preemption.deadline.unwrap_or(time));
            ("victim-warned", format!("{victim}: has {notice} to make way for {serves}"))
        }
        Stage::Killable => ("victim-killable", format!("{victim}: runs on until {serves} needs its place")),
        Stage::Stopping => ("victim-chosen", format!("{victim}: told to stop for {serves}")),
        Stage::Ended => ("preemption-ended", format!("gave its place up after {took}")),
        Stage::Spared => ("victim-spared", format!("{victim}: not preempted after all, {took} after its warning")),
    }
}

/// Whom a preemption makes room for.
pub fn serves(state: &State, preemption: &Preemption) -> String {
    match preemption.serves {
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

pub fn trouble(trouble: Trouble) -> &'static str {
    match trouble {
        Trouble::Rejected => "it rejected a task as busy",
        Trouble::Unreachable => "it could not be reached",
        Trouble::TaskFailed => "a task failed on it",
    }
}

fn seconds(from: Time, to: Time) -> String {
    match to.since(from).as_millis() {
        millis @ ..10_000 => format!("{millis} ms"),
        millis => format!("{} s", decimal(millis as f64 / 1000.0)),
    }
}

fn of_node(state: &State, time: Time, node: NodeKey, event: NodeEvent) -> Words {
    match event {
        NodeEvent::Joined => ("node-joined", format!("joined with {}", memory(state.nodes[node].spec.size.memory_mb))),
        NodeEvent::Lost => ("node-lost", "left the cluster".into()),
        NodeEvent::ServiceSet(Service::Enabled) => ("node-enabled", "is back in service".into()),
        NodeEvent::ServiceSet(Service::Disabled) => ("node-disabled", "takes no new tasks".into()),
        NodeEvent::ServiceSet(Service::Draining { deadline }) => {
            ("node-draining", format!("what is left in {} is preempted", seconds(time, deadline)))
        }
        NodeEvent::Drained => ("node-drained", "is empty, and stays disabled".into()),
        NodeEvent::BackedOff(pause) => {
            let period = seconds(time, pause.until);
            let why = trouble(pause.trouble);
            ("node-backoff", format!("paused for {period}: {why}"))
        }
        NodeEvent::Resumed => ("node-resumed", "its backoff is over".into()),
        NodeEvent::Reserved(held) => {
            ("node-reserved", format!("holds out for {} of {}", memory(held.size.memory_mb), held.app.id()))
        }
        NodeEvent::Unreserved(held, release) => {
            let (kind, how) = match release {
                Release::Fulfilled => ("reservation-fulfilled", "got its place"),
                Release::Swapped => ("reservation-swapped", "found a place elsewhere"),
                Release::Excess => ("reservation-released", "no longer needs it"),
                Release::Preempted => ("reservation-preempted", "lost it to preemption"),
                Release::OutOfService => ("reservation-released", "lost it, as the node is out of service"),
            };
            (kind, format!("reserved for {}; {} {how}", seconds(held.since, time), held.app.id()))
        }
        NodeEvent::FellSilent(since) => ("node-silent", format!("no heartbeat for {}", seconds(since, time))),
        NodeEvent::Spoke => ("node-heard", "sends heartbeats again".into()),
        NodeEvent::StillReserved => ("node-still-reserved", "has no room yet, and is offered to nobody else".into()),
        NodeEvent::Skipped(since) => ("node-skipped", format!("silent for {}", seconds(since, time))),
        NodeEvent::Judged(Ok(())) => ("proposal-accepted", "committed".into()),
        NodeEvent::Judged(Err(stale)) => ("proposal-rejected", stale.reason().into()),
    }
}

fn of_task(state: &State, task: TaskRef, event: TaskEvent) -> Words {
    let batch = |count| format!("{} of {} at priority {}", counted(count, "task"), task.app.id(), task.priority.0);
    match event {
        TaskEvent::Submitted { count } => ("task-submitted", batch(count)),
        TaskEvent::Waiting { count, cause } => ("task-waiting", format!("{}: {cause}", batch(count))),
        TaskEvent::StillWaiting { count, cause } => ("task-still-waiting", format!("{}: {cause}", batch(count))),
        TaskEvent::LocalityRelaxed { count, to } => {
            let which = if to == Spread::Anywhere { "" } else { " on a preferred rack" };
            ("locality-relaxed", format!("{} will now take any node{which}", batch(count)))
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
        TaskEvent::Ended { node, fate, queue, queue_used, .. } => {
            let node = &state.nodes[node].spec.id;
            let queue = &state.queue(queue).path;
            (kind_of(fate), format!("on {node}; {queue} now uses {}", memory(queue_used.memory_mb)))
        }
    }
}

fn kind_of(fate: Fate) -> &'static str {
    match fate {
        Fate::Preempted => "task-preempted",
        Fate::Reported(Outcome::Succeeded) => "task-finished",
        Fate::Reported(Outcome::Failed(Trouble::Rejected)) => "task-rejected",
        Fate::Reported(Outcome::Failed(Trouble::Unreachable)) => "task-unreachable",
        Fate::Reported(Outcome::Failed(Trouble::TaskFailed)) => "task-failed",
        Fate::Reported(Outcome::Interrupted) => "task-lost",
        Fate::Reported(Outcome::Killed) => "task-killed",
    }
}
