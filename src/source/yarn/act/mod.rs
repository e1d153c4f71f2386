//! Actions on YARN. Planning only reads; carrying out writes each thing once and reads its effect back.

mod apps;
mod casualties;
mod forecast;
mod frameworks;
mod nodes;
mod queues;
mod surroundings;
mod tasks;

pub use self::nodes::describe_means;
use super::Yarn;
use crate::model::action::{Action, NodeChange, Outcome, Refusal, TargetResult, Verb};
use crate::model::plan::Plan;
use crate::model::text::Text;
use crate::source::planning::read_back::Done;

/// The actions that YARN offers. A plan may still refuse one on a given cluster.
pub const VERBS: [Verb; 11] = [
    Verb::Disable,
    Verb::Drain,
    Verb::Enable,
    Verb::KillTask,
    Verb::PreemptTask,
    Verb::KillApp,
    Verb::MoveApp,
    Verb::Reprioritise,
    Verb::StopQueue,
    Verb::StartQueue,
    Verb::ResizeQueue,
];

pub(super) async fn plan(yarn: &Yarn, action: &Action) -> Result<Plan, Refusal> {
    match action {
        Action::Node { nodes, change: NodeChange::Enable { size }, .. } => {
            nodes::enable::plan(yarn, nodes, size.as_ref()).await
        }
        Action::Node { nodes, change, reason } => {
            nodes::plan::plan(yarn, &nodes::Removal::new(nodes, change, reason.as_ref())).await
        }
        Action::Task { tasks, ending } => tasks::plan(yarn, tasks, *ending).await,
        Action::KillApps(names) => apps::plan_kill(yarn, names).await,
        Action::MoveApp { app, queue } => apps::plan_move(yarn, app, queue).await,
        Action::Reprioritise { app, priority } => apps::plan_priority(yarn, app, *priority).await,
        Action::Queue { queue, change } => queues::plan(yarn, queue, change).await,
    }
}

pub(super) async fn carry_out(yarn: &Yarn, plan: Plan) -> Outcome {
    Outcome::Settled(match &plan.action {
        Action::Node { nodes, change: NodeChange::Enable { size }, .. } => {
            nodes::enable::carry_out(yarn, nodes, size.as_ref()).await
        }
        Action::Node { nodes, change, reason } => {
            return nodes::take_out::carry_out(yarn, &plan, nodes::Removal::new(nodes, change, reason.as_ref())).await;
        }
        Action::Task { tasks, ending } => return tasks::carry_out(yarn, &plan, tasks, *ending).await,
        Action::KillApps(ids) => apps::kill(yarn, ids).await,
        Action::MoveApp { app, queue } => only(&app.0, apps::move_to(yarn, app, queue).await),
        Action::Reprioritise { app, priority } => only(&app.0, apps::reprioritise(yarn, app, *priority).await),
        Action::Queue { queue, change } => only(&queue.0, queues::carry_out(yarn, queue, change).await),
    })
}

fn only(target: &Text, result: Done) -> Vec<TargetResult> {
    vec![TargetResult { target: target.clone(), result }]
}

/// Quotes `word` for the shell steps that we print.
fn shell_word(word: &Text) -> String {
    let word = word.to_string();
    shlex::try_quote(&word).map_or_else(|_| "?".into(), Into::into)
}

fn by_hand(why: impl Into<Text>, steps: impl IntoIterator<Item = String>) -> Refusal {
    Refusal::ByHand { why: why.into(), steps: steps.into_iter().map(Text::from).collect() }
}
