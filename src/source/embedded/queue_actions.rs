//! Plans the actions that go through the policy: moving and reprioritising apps, and stopping, starting and resizing
//! queues.

use super::actions::find_app;
use super::host::EngineHost;
use crate::model::action::{Action, QueueChange, Refusal};
use crate::model::app::{App, AppId};
use crate::model::impact::{Harm, Impact};
use crate::model::plan::{Plan, Target};
use crate::model::queue::{Queue, QueuePath};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::units::memory;
use crate::scheduler::engine::Engine;
use crate::scheduler::policy::capacity::config::{ConfiguredCapacity, ConfiguredMaximum, ConfiguredQueueState};
use crate::scheduler::policy::{NewQueueBounds, OperatorChange, QueueResizing};
use crate::scheduler::rows;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::source::planning::lookup::find_queue;
use crate::source::planning::share_syntax::QueueShare;

/// The queues of the default partition.
fn queues(engine: &Engine) -> Vec<Queue> {
    rows::queues(engine).into_iter().filter(|queue| queue.partition.is_default()).collect()
}

fn memory_mb(resources: &Option<Resources>) -> i64 {
    resources.as_ref().map_or(0, |resources| resources.memory_mb)
}

/// The change that `action` asks for, with its app and its queues looked up.
pub fn change_for(engine: &Engine, action: &Action) -> Result<OperatorChange, Refusal> {
    let queues = queues(engine);
    let path = |name: &QueuePath| Ok::<_, Refusal>(find_queue(name, &queues)?.path.clone());
    let key = |app: &AppId| find_app(engine.state(), app).map_err(|why| Refusal::impossible(format!("{app}: {why}")));
    Ok(match action {
        Action::MoveApp { app, queue } => OperatorChange::MoveApp(key(app)?, path(queue)?),
        Action::Reprioritise { app, priority } => OperatorChange::Reprioritise(key(app)?, *priority),
        Action::Queue { queue, change: QueueChange::Stop } => {
            OperatorChange::SetQueueState(path(queue)?, ConfiguredQueueState::Stopped)
        }
        Action::Queue { queue, change: QueueChange::Start } => {
            OperatorChange::SetQueueState(path(queue)?, ConfiguredQueueState::Running)
        }
        Action::Queue { queue, change: QueueChange::Resize { capacity, maximum, siblings } } => {
            let given =
                capacity.iter().map(|share| (queue, share)).chain(siblings.iter().map(|(name, share)| (name, share)));
            let capacities =
                given.map(|(name, share)| Ok((path(name)?, parse_capacity(share)?))).collect::<Result<_, Refusal>>()?;
            let maximum = maximum.as_ref().map(parse_maximum).transpose()?;
            OperatorChange::Resize(QueueResizing { queue: path(queue)?, capacities, maximum })
        }
        Action::Node { .. } | Action::Task { .. } | Action::KillApps(_) | Action::Jobs { .. } => {
            return Err(Refusal::impossible("this action does not go through the policy"));
        }
    })
}

fn parse_capacity(text: &Text) -> Result<ConfiguredCapacity, Refusal> {
    Ok(match QueueShare::parse(text)? {
        QueueShare::Percent(percent) => ConfiguredCapacity::Percent(percent as f32),
        QueueShare::Weight(weight) => ConfiguredCapacity::Weight(weight as f32),
        QueueShare::Absolute(size) => ConfiguredCapacity::Absolute(ResourceSize::new(size.memory_mb, size.vcores)),
    })
}

fn parse_maximum(text: &Text) -> Result<ConfiguredMaximum, Refusal> {
    match parse_capacity(text)? {
        ConfiguredCapacity::Percent(percent) => Ok(ConfiguredMaximum::Percent(percent)),
        ConfiguredCapacity::Absolute(size) => Ok(ConfiguredMaximum::Absolute(size)),
        ConfiguredCapacity::Weight(_) | ConfiguredCapacity::Unset => {
            Err(Refusal::impossible("a maximum cannot be a weight; give a percentage or a size"))
        }
    }
}

pub fn plan(host: &impl EngineHost, action: &Action) -> Result<Plan, Refusal> {
    let engine = host.engine();
    let change = change_for(engine, action)?;
    let bounds =
        engine.policy().check_operator_change(engine.state(), &change).map_err(|why| Refusal::impossible(why.0))?;
    let queues = queues(engine);
    let app = change.app().map(|key| rows::app(engine, key, &engine.state().apps[&key]));
    let mut plan = Plan::new(action.clone());
    // The plan names its app by id, so that it cannot come to mean another app of the same name.
    if let (Action::MoveApp { app: id, .. } | Action::Reprioritise { app: id, .. }, Some(app)) =
        (&mut plan.action, &app)
    {
        *id = app.id.clone();
        plan.targets.push(Target::new(&app.id.0, format!("{}, in {}", app.title(), app.queue)));
    }
    match &change {
        OperatorChange::MoveApp(_, path) => {
            plan.effects.push(format!("It moves to {path} with its tasks.").into());
            let queue = find_queue(path, &queues)?;
            let after_mb = memory_mb(&queue.used) + app.as_ref().map_or(0, |app| memory_mb(&app.used));
            add_risk_of_preemption(engine, queue, after_mb, memory_mb(&queue.guaranteed), app.as_ref(), &mut plan);
        }
        OperatorChange::Reprioritise(_, priority) => {
            let before = app.and_then(|app| app.priority).unwrap_or_default().0;
            plan.effects.push(format!("Its priority goes from {before} to {}. Unless its queue is ordered fair, apps with a higher number are served first there.", priority.0).into());
        }
        OperatorChange::SetQueueState(path, wanted) => {
            plan.targets.push(Target::new(&path.0, <&str>::from(find_queue(path, &queues)?.state)));
            plan.effects.push(match wanted {
                ConfiguredQueueState::Stopped => {
                    "It and the queues below it accept no new apps. The apps that are there go on.".into()
                }
                ConfiguredQueueState::Running => "It and the queues below it accept apps again.".into(),
            });
        }
        OperatorChange::Resize(resizing) => {
            plan.targets
                .push(Target::new(&resizing.queue.0, <&str>::from(find_queue(&resizing.queue, &queues)?.state)));
            for new in &bounds {
                add_new_bounds(engine, find_queue(&new.queue, &queues)?, new, &mut plan);
            }
        }
    }
    Ok(plan)
}

fn add_new_bounds(engine: &Engine, queue: &Queue, new: &NewQueueBounds, plan: &mut Plan) {
    let bounds = [
        ("guarantee", memory_mb(&queue.guaranteed), new.guaranteed_mb),
        ("maximum", memory_mb(&queue.max), new.max_mb),
    ];
    let changed = bounds.into_iter().filter(|(_, before, after)| before != after);
    plan.effects.extend(changed.map(|(name, before, after)| {
        format!("The {name} of {} goes from {} to {}.", queue.path, memory(before), memory(after)).into()
    }));
    if let Some((_, _, lowered_mb)) = bounds.into_iter().find(|(_, before, after)| after < before) {
        add_risk_of_preemption(engine, queue, memory_mb(&queue.used), lowered_mb, None, plan);
    }
}

/// Names the apps that preemption may take tasks from, if `queue` will hold more than `safe_mb`. `arriving` is an app
/// that moves there.
fn add_risk_of_preemption(
    engine: &Engine,
    queue: &Queue,
    held_mb: i64,
    safe_mb: i64,
    arriving: Option<&App>,
    plan: &mut Plan,
) {
    if queue.preemptable != Some(true) || held_mb <= safe_mb {
        return;
    }
    let state = engine.state();
    let present = state
        .apps
        .iter()
        .filter(|(_, app)| state.queue(app.queue).path == queue.path)
        .map(|(key, app)| rows::app(engine, *key, app));
    let reason =
        format!("{} will hold {}, and what is above {} can be preempted", queue.path, memory(held_mb), memory(safe_mb));
    for app in present.chain(arriving.cloned()).filter(|app| app.running_tasks > Some(0)) {
        plan.add_impact(Impact::on(&app, Harm::MayLoseTasks, reason.as_str()));
    }
}

/// The state that the target `id` of `action` is in now.
pub fn read_back(engine: &Engine, action: &Action, id: &Text) -> Result<Text, Text> {
    let state = engine.state();
    let app = || find_app(state, &AppId(id.clone())).map(|key| &state.apps[&key]);
    let queues = queues(engine);
    let queue = || find_queue(&QueuePath(id.clone()), &queues).map_err(|refusal| Text::from(refusal.to_string()));
    Ok(match action {
        Action::MoveApp { .. } => format!("in {}", state.queue(app()?.queue).path),
        Action::Reprioritise { .. } => format!("priority {}", app()?.priority.unwrap_or_default().0),
        Action::Queue { change: QueueChange::Resize { .. }, .. } => {
            format!(
                "its guarantee is {}, and its maximum is {}",
                memory(memory_mb(&queue()?.guaranteed)),
                memory(memory_mb(&queue()?.max))
            )
        }
        _ => <&str>::from(queue()?.state).to_owned(),
    }
    .into())
}
