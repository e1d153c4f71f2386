//! An operator's actions on the embedded scheduler. Each is exact.

use std::collections::BTreeSet;

use crate::model::action::{Action, Ending, NodeChange, Outcome, Refusal, TargetResult, Verb};
use crate::model::app::AppId;
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::plan::{Plan, Target};
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::units::counted;
use crate::scheduler::keys::AppKey;
use crate::scheduler::rows;
use crate::scheduler::state::node::Service;
use crate::scheduler::state::run::Phase;
use crate::scheduler::state::{State, Whereabouts};
use crate::sim::world::World;
use crate::source::{capacity, lookup};

pub const VERBS: [Verb; 6] =
    [Verb::Disable, Verb::Drain, Verb::Enable, Verb::KillTask, Verb::PreemptTask, Verb::KillApp];

pub fn plan(world: &World, action: &Action) -> Result<Plan, Refusal> {
    match action {
        Action::Node { nodes, change, reason } => Ok(plan_nodes(world, nodes, change, reason.clone())),
        Action::Task { tasks, ending } => Ok(plan_tasks(world, tasks, *ending)),
        Action::KillApps(apps) => Ok(plan_apps(world, apps)),
        Action::MoveApp { .. } | Action::Reprioritise { .. } | Action::Queue { .. } => {
            let ((verb, object), policy) = (action.verb().words(), world.engine().policy().name());
            Err(Refusal::impossible(format!("{verb} {object}: the {policy} policy cannot do that")))
        }
    }
}

fn plan_nodes(world: &World, names: &[NodeId], change: &NodeChange, reason: Option<Text>) -> Plan {
    let state = world.state();
    let all: Vec<_> = state.nodes.keys().map(|key| rows::node(state, key)).collect();
    let (mut found, mut skipped) = lookup::find_nodes(names, &all);
    found.retain(|node| {
        let obstacle = obstacle(state, node, change);
        skipped.extend(obstacle.map(|why| Target::new(&node.id.0, why)));
        obstacle.is_none()
    });
    let nodes: Vec<_> = found.iter().map(|node| node.id.clone()).collect();
    let keys: Vec<_> = nodes.iter().filter_map(|id| state.nodes.find(id)).collect();
    let mut plan = Plan { skipped, ..Plan::new(Action::Node { nodes, change: change.clone(), reason }) };
    plan.targets = found.iter().map(|node| Target::new(&node.id.0, standing(node))).collect();
    plan.effects.push(match change {
        NodeChange::Disable => "No new task is placed there until it is enabled. Running ones continue.".into(),
        NodeChange::Enable { .. } => "Tasks are placed there again, and a drain is called off.".into(),
        NodeChange::Drain { deadline } => format!(
            "No new task is placed there until it is enabled. What still runs after {} of \
             simulated time is preempted, and runs again elsewhere.",
            humantime::format_duration(*deadline)
        )
        .into(),
    });
    if let NodeChange::Drain { .. } = change {
        let runs = keys.iter().flat_map(|key| &state.nodes[*key].runs);
        plan.victims = rows::tasks(world.engine(), runs.copied().map(Whereabouts::Placed)).collect();
    }
    if !matches!(change, NodeChange::Enable { .. }) {
        capacity::assess(&mut plan, &all, &found, None);
    }
    plan
}

/// Why a change does not apply to a node.
fn obstacle(state: &State, node: &Node, change: &NodeChange) -> Option<&'static str> {
    // A lost node's row hides that it was disabled, which it will still be when it returns.
    let service = state.nodes[state.nodes.find(&node.id)?].service;
    match (change, service) {
        (NodeChange::Enable { .. }, Service::Enabled) => Some("it is not disabled or draining"),
        (NodeChange::Enable { .. }, _) => None,
        _ if node.state == NodeState::Lost => Some("it is lost"),
        (NodeChange::Disable, Service::Disabled) => Some("it is disabled already"),
        (NodeChange::Disable, Service::Draining { .. }) => Some("it is draining; enable it to call that off"),
        _ => None,
    }
}

fn standing(node: &Node) -> String {
    format!("{}, {}", node.state.word(), counted(node.tasks.unwrap_or_default(), "task"))
}

fn plan_tasks(world: &World, ids: &[TaskId], ending: Ending) -> Plan {
    let state = world.state();
    let located = state.locate(ids);
    let (mut found, mut skipped) = (Vec::new(), Vec::new());
    for id in BTreeSet::from_iter(ids) {
        match (located.get(id), ending) {
            (None, _) => skipped.push(Target::new(&id.0, "it has ended, or there is no such task")),
            (Some(Whereabouts::Pending(..)), Ending::Preempt) => {
                skipped.push(Target::new(&id.0, "it is pending, and has no place to give back"));
            }
            (Some(Whereabouts::Placed(run)), Ending::Preempt) if state.runs[*run].phase == Phase::Preempted => {
                skipped.push(Target::new(&id.0, "it is being preempted already"));
            }
            (Some(task), _) => found.push(*task),
        }
    }
    let victims: Vec<_> = rows::tasks(world.engine(), found.into_iter()).collect();
    let tasks = victims.iter().map(|task| task.id.clone()).collect();
    let stop_time = humantime::format_duration(world.scenario().stop_time());
    let effect = match ending {
        Ending::Kill => "It ends at once and does not run again. Its app's other tasks go on.".into(),
        Ending::Preempt => {
            format!("It stops within {stop_time}, and is submitted again as a new task.")
        }
    };
    Plan {
        targets: victims.iter().map(|task| Target::new(&task.id.0, <&str>::from(task.state))).collect(),
        effects: vec![effect.into()],
        victims,
        skipped,
        ..Plan::new(Action::Task { tasks, ending })
    }
}

fn plan_apps(world: &World, ids: &[AppId]) -> Plan {
    let state = world.state();
    let (mut keys, mut targets, mut skipped) = (BTreeSet::new(), Vec::new(), Vec::new());
    for id in ids {
        match AppKey::from_id(id).and_then(|key| Some((key, state.apps.get(&key)?))) {
            None => skipped.push(Target::new(&id.0, "it has ended, or there is no such app")),
            Some((key, app)) if keys.insert(key) => {
                let (running, pending) = (app.account.running, app.account.pending);
                let note = format!("{}, {running} running and {pending} pending", app.name);
                targets.push(Target::new(&key.id().0, note));
            }
            Some(_) => {}
        }
    }
    let tasks = state.placed_of(&keys).chain(state.pending_of(&keys));
    Plan {
        targets,
        skipped,
        effects: vec!["Every task of it, running or pending, ends at once and for good.".into()],
        victims: rows::tasks(world.engine(), tasks).collect(),
        ..Plan::new(Action::KillApps(keys.iter().map(|key| key.id()).collect()))
    }
}

/// The cluster has moved on since `agreed` was drawn up, so the action is planned afresh.
pub fn carry_out(world: &mut World, agreed: &Plan) -> Outcome {
    let failed = |target: &Target, why| TargetResult { target: target.id.clone(), result: Err(why) };
    let fresh = match plan(world, &agreed.action) {
        Ok(fresh) => fresh,
        Err(refusal) => {
            let why = Text::from(refusal.to_string());
            return Outcome::Settled(agreed.targets.iter().map(|target| failed(target, why.clone())).collect());
        }
    };
    // Killing an app is consent to end whatever it runs; a drain's victims were named one by one.
    let named: BTreeSet<_> = agreed.victims.iter().map(|task| &task.id).collect();
    let unnamed = fresh.victims.iter().filter(|task| !named.contains(&task.id));
    if agreed.action.verb() == Verb::Drain && unnamed.count() > 0 {
        return fence_and_ask_again(world, fresh);
    }
    apply(world, &fresh.action);
    let done = fresh.targets.iter().map(|target| TargetResult {
        target: target.id.clone(),
        result: Ok(read_back(world.state(), &fresh.action, &target.id).into()),
    });
    Outcome::Settled(done.chain(fresh.skipped.iter().map(|skip| failed(skip, skip.note.clone()))).collect())
}

/// Disabling first means that the second list of victims can only shrink.
fn fence_and_ask_again(world: &mut World, mut fresh: Plan) -> Outcome {
    if let Action::Node { nodes, reason, .. } = &fresh.action {
        let disable = plan_nodes(world, nodes, &NodeChange::Disable, reason.clone());
        apply(world, &disable.action);
    }
    fresh.done_so_far = Some("More tasks started there meanwhile. It is now disabled, and nothing has ended.".into());
    Outcome::AskAgain(Box::new(fresh))
}

fn apply(world: &mut World, action: &Action) {
    match action {
        Action::Node { nodes, change, reason } => {
            let (service, reason) = match change {
                NodeChange::Disable => (Service::Disabled, reason.clone()),
                NodeChange::Drain { deadline } => {
                    (Service::Draining { deadline: world.now() + *deadline }, reason.clone())
                }
                NodeChange::Enable { .. } => (Service::Enabled, None),
            };
            let keys: Vec<_> = nodes.iter().filter_map(|id| world.state().nodes.find(id)).collect();
            world.command(|engine| {
                keys.iter().for_each(|key| engine.set_service(*key, service, reason.clone()));
            });
        }
        Action::Task { tasks, ending: Ending::Kill } => {
            world.kill_tasks(world.state().locate(tasks).into_values());
        }
        Action::Task { tasks, ending: Ending::Preempt } => world.command(|engine| {
            for task in engine.state().locate(tasks).into_values() {
                if let Whereabouts::Placed(run) = task {
                    engine.preempt(run);
                }
            }
        }),
        Action::KillApps(apps) => {
            world.kill_apps(&apps.iter().filter_map(AppKey::from_id).collect());
        }
        Action::MoveApp { .. } | Action::Reprioritise { .. } | Action::Queue { .. } => {}
    }
}

fn read_back(state: &State, action: &Action, target: &Text) -> String {
    match (state.nodes.find(&NodeId(target.clone())), action) {
        (Some(node), Action::Node { .. }) => standing(&rows::node(state, node)),
        (_, Action::Task { ending: Ending::Preempt, .. }) => "told to stop".into(),
        _ => "killed".into(),
    }
}
