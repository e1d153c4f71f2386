//! Converts the engine's state to the rows of the data model.

use std::collections::BTreeMap;

use super::engine::Engine;
use super::event::AppEnding;
use super::event_text;
use super::ids::{AppKey, AskKey, NodeKey};
use super::state::ask::TaskRef;
use super::state::node::{NodeCapacity, Presence, ServiceState};
use super::state::resource_size::ResourceSize;
use super::state::task_run::{self, RunPhase, TaskEnding, TaskOutcome};
use super::state::usage::UsageAccount;
use super::state::{self, SchedulerState, TaskLocation};
use crate::model::app::{App, AppState, Ask};
use crate::model::cause::Explanation;
use crate::model::cluster::Totals;
use crate::model::node::{Node, NodeState, Reservation, Slots};
use crate::model::preemption::Preemption;
use crate::model::queue::{Queue, QueueKind, QueuePath};
use crate::model::task::{Task, TaskState};
use crate::model::time::{Since, Time};
use crate::model::units;

/// Converts a count for a field of the model, in which `None` means unknown.
fn known(count: impl TryInto<i64>) -> Option<i64> {
    count.try_into().ok()
}

pub fn totals(engine: &Engine) -> Totals {
    let state = engine.state();
    let started = state.apps.values().filter(|app| has_started(app)).count();
    Totals {
        live_nodes: known(state.nodes.live()),
        // The engine knows no health reports, so it never holds a node to be unhealthy.
        unhealthy_nodes: Some(0),
        lost_nodes: known(state.nodes.known() - state.nodes.live()),
        size: Some(state.resources(state.nodes.live_size())),
        used: Some(state.resources(state.total.used)),
        running_tasks: known(state.total.running),
        pending_tasks: known(state.total.pending),
        delayed_tasks: engine.policy().delayed_tasks().and_then(known),
        running_apps: known(started),
        waiting_apps: known(state.apps.len() - started),
    }
}

pub fn node(state: &SchedulerState, key: NodeKey) -> Node {
    let node = &state.nodes[key];
    let pause = node.backoff.pause;
    Node {
        id: node.spec.id.clone(),
        host: node.spec.host.clone(),
        state: match (node.presence, node.service, pause) {
            (Presence::Lost, ..) => NodeState::Lost,
            (_, ServiceState::Disabled, _) => NodeState::Disabled,
            (_, ServiceState::Draining { deadline }, _) => NodeState::Draining { deadline: Some(deadline) },
            (_, ServiceState::Enabled, Some(pause)) => NodeState::Backoff { until: pause.until },
            (_, ServiceState::Enabled, None) => NodeState::Up,
        },
        rack: node.spec.rack.clone(),
        partition: node.spec.partition.clone(),
        size: Some(state.resources(node.size)),
        used: Some(state.resources(node.used)),
        reservation: node.reservation.as_ref().map(|reservation| Reservation {
            app: reservation.app.id(),
            size: Some(state.resources(reservation.size)),
            since: reservation.since,
        }),
        killable_tasks: known(node.killable),
        silent_since: node.silent_since,
        slots: match node.capacity {
            NodeCapacity::Slots(slots) => Some(Slots::Limited(slots.into())),
            NodeCapacity::Unlimited => Some(Slots::Unlimited),
            NodeCapacity::Memory { .. } => None,
            NodeCapacity::Everything { slots, .. } => slots.map(|slots| Slots::Limited(slots.into())),
        },
        tasks: known(node.runs.len()),
        report: node.reason.clone().or_else(|| Some(event_text::describe_failure(pause?.failure).into())),
        ..Node::default()
    }
}

pub fn queues(engine: &Engine) -> Vec<Queue> {
    engine.policy().queues(engine.state())
}

/// The rows of `root` and then of its leaves, for a policy that has no queue tree of its own.
pub fn flat_queues(state: &SchedulerState, guarantee: Option<ResourceSize>) -> Vec<Queue> {
    let size = state.nodes.live_size();
    let row = |path: QueuePath, kind, account: &UsageAccount| Queue {
        path,
        kind,
        used: Some(state.resources(account.used)),
        guaranteed: match kind {
            QueueKind::Parent => Some(state.resources(size)),
            QueueKind::Leaf => guarantee.map(|size| state.resources(size)),
        },
        max: Some(state.resources(size)),
        pending_tasks: known(account.pending),
        apps: known(account.apps),
        ..Queue::default()
    };
    let leaves = state.queues.iter().map(|leaf| row(leaf.path.clone(), QueueKind::Leaf, &leaf.account));
    [row("root".into(), QueueKind::Parent, &state.total)].into_iter().chain(leaves).collect()
}

fn has_started(app: &state::SchedulerApp) -> bool {
    app.account.statistics.placements > 0
}

pub fn app(engine: &Engine, key: AppKey, app: &state::SchedulerApp) -> App {
    let account = &app.account;
    let counts = account.statistics.labelled().into_iter().filter(|(_, count)| *count > 0);
    let headroom = engine.policy().headroom(engine.state(), key).filter(|_| engine.state().apps.contains_key(&key));
    let headroom = headroom.map(|size| format!("headroom {}", units::memory(size.memory_mb)));
    let counts: Vec<_> = counts.map(|(label, count)| format!("{label} {count}")).chain(headroom).collect();
    let tasks = account.finished + account.running + account.pending;
    App {
        id: key.id(),
        name: app.name.clone(),
        user: app.user.clone(),
        queue: engine.state().queue(app.queue).path.clone(),
        state: if has_started(app) { AppState::Running } else { AppState::Accepted },
        submitted: Some(app.submitted),
        progress: units::ratio(account.finished as i64, tasks as i64),
        priority: app.priority,
        used: Some(engine.state().resources(account.used)),
        reserved: Some(engine.state().resources(account.reserved)),
        running_tasks: known(account.running),
        asks: Some(asks(engine, app)),
        preempted_tasks: known(account.statistics.preempted),
        preempted_mb: Some(account.preempted_mb),
        diagnostics: Some(counts.join(", ").into()),
        ..App::default()
    }
}

/// Turns the last row of a live app into the row of an app that ended at `time`.
pub fn ended_app(live: App, ending: AppEnding, time: Time) -> App {
    let (state, progress) = match ending {
        AppEnding::Finished => (AppState::Finished, live.progress),
        AppEnding::Failed => (AppState::Failed, None),
        AppEnding::Killed => (AppState::Killed, None),
    };
    App { state, progress, finished: Some(time), ..live }
}

/// One row for each priority, size and cause of waiting. The oldest ask of each row gives its explanation.
fn asks(engine: &Engine, app: &state::SchedulerApp) -> Vec<Ask> {
    let state = engine.state();
    let mut rows = BTreeMap::new();
    for key in app.asks.values() {
        let ask = &state.asks[*key];
        let wait = engine.policy().explain(state, *key);
        let priority = ask.request.priority;
        let size = ask.request.size;
        let row = rows.entry((priority, size, wait.cause())).or_insert_with(|| Ask {
            priority,
            size: Some(state.resources(size)),
            partition: state.nodes[app.partition].name.clone(),
            since: Some(Since::Exactly(ask.submitted)),
            explanation: Some(wait.explanation(state, ask)),
            ..Ask::default()
        });
        row.count += ask.pending() as i64;
    }
    rows.into_values().collect()
}

fn task(state: &SchedulerState, task: TaskRef, task_state: TaskState, node: Option<NodeKey>, since: Time) -> Task {
    Task {
        id: state.task_id(task.number),
        app: task.app.id(),
        node: node.map(|node| state.nodes[node].spec.id.clone()),
        state: task_state,
        role: task.role,
        size: Some(state.resources(task.size)),
        priority: Some(task.priority),
        since: Some(since),
        ..Task::default()
    }
}

/// The rows of tasks that have not ended. Consecutive tasks of one ask share one explanation.
pub fn tasks(engine: &Engine, tasks: impl Iterator<Item = TaskLocation>) -> impl Iterator<Item = Task> {
    let state = engine.state();
    let mut explained: Option<(AskKey, Explanation)> = None;
    tasks.map(move |location| match location {
        TaskLocation::Placed(key) => {
            let run = &state.runs[key];
            let task_state = match run.phase {
                RunPhase::Running | RunPhase::Warned => TaskState::Running,
                RunPhase::Killable => TaskState::Killable,
                RunPhase::Preempted => TaskState::Preempting,
            };
            task(state, run.task(), task_state, Some(run.node), run.started)
        }
        TaskLocation::Pending(key, number) => {
            let ask = &state.asks[key];
            explained.take_if(|(last, _)| *last != key);
            let explain = || (key, engine.policy().explain(state, key).explanation(state, ask));
            let explanation = Some(explained.get_or_insert_with(explain).1.clone());
            Task { explanation, ..task(state, ask.task(number), TaskState::Pending, None, ask.submitted) }
        }
    })
}

/// The row of a task that has ended. `placement` is `None` for a task that was cancelled while pending.
pub fn ended_task(state: &SchedulerState, ended: TaskRef, placement: Option<(NodeKey, TaskEnding)>) -> Task {
    let task_state = match placement.map(|(_, ending)| ending) {
        Some(TaskEnding::Preempted) => TaskState::Preempted,
        Some(TaskEnding::Reported(TaskOutcome::Succeeded)) => TaskState::Finished,
        Some(TaskEnding::Reported(TaskOutcome::Failed(_) | TaskOutcome::Interrupted)) => TaskState::Failed,
        Some(TaskEnding::Reported(TaskOutcome::Killed)) | None => TaskState::Killed,
    };
    Task { since: None, ..task(state, ended, task_state, placement.map(|(node, _)| node), state.now) }
}

pub fn preemption(state: &SchedulerState, preemption: &task_run::TaskPreemption) -> Preemption {
    Preemption {
        serial: preemption.serial,
        time: Some(preemption.since),
        app: preemption.victim.app.id(),
        queue: state.queue(preemption.queue).path.clone(),
        tasks: 1,
        memory_mb: Some(preemption.victim.size.memory_mb),
        victim: Some(state.task_id(preemption.victim.number)),
        node: Some(state.nodes[preemption.node].spec.id.clone()),
        beneficiary: Some(event_text::describe_beneficiary(state, preemption).into()),
        successor: None,
        stage: preemption.stage,
        deadline: preemption.deadline,
    }
}
