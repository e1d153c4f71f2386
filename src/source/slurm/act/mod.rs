//! Plans and carries out actions on Slurm. Each is read back, because Slurm's commands often succeed without an effect.

mod jobs;
mod nodes;
mod partitions;
mod pending_jobs;
mod targets;

use super::Slurm;
use super::access::SlurmError;
use crate::model::action::{Action, Ending, JobChange, NodeChange, Outcome, Refusal, TargetResult, Verb};
use crate::model::app::AppId;
use crate::model::plan::{COMMAND_PROMPT, Plan};
use crate::model::text::Text;
use crate::model::units::counted;

/// The most commands that a plan shows.
const MOST_COMMANDS_SHOWN: usize = 5;

#[rustfmt::skip]
pub const VERBS: [Verb; 13] = [
    Verb::Disable, Verb::Drain, Verb::Enable, Verb::KillTask, Verb::PreemptTask, Verb::KillApp, Verb::HoldApp, Verb::ReleaseApp,
    Verb::RequeueApp, Verb::MoveApp, Verb::Reprioritise, Verb::StopQueue, Verb::StartQueue,
];

pub async fn plan(slurm: &Slurm, action: &Action) -> Result<Plan, Refusal> {
    let client = &slurm.client;
    match action {
        Action::Node { nodes, change: NodeChange::Enable { size: None }, .. } => nodes::plan_enable(slurm, nodes).await,
        Action::Node { change: NodeChange::Enable { .. }, .. } => {
            Err(Refusal::impossible("Slurm keeps a drained node's size, so give none"))
        }
        Action::Node { nodes, change, reason } => nodes::plan_drain(slurm, nodes, change, reason.as_ref()).await,
        // A job's share of one node cannot be ended alone.
        Action::Task { tasks, ending } => {
            jobs::plan_end(client, &tasks.iter().map(|task| AppId(task.0.clone())).collect::<Vec<_>>(), *ending).await
        }
        Action::KillApps(apps) => jobs::plan_end(client, apps, Ending::Kill).await,
        Action::Jobs { apps, change: JobChange::Requeue } => jobs::plan_end(client, apps, Ending::Preempt).await,
        Action::Jobs { apps, change } => pending_jobs::plan_hold(client, apps, *change).await,
        Action::MoveApp { app, queue } => pending_jobs::plan_move(client, app, queue).await,
        Action::Reprioritise { app, priority } => pending_jobs::plan_priority(client, app, *priority).await,
        Action::Queue { queue, change } => partitions::plan(slurm, queue, change).await,
    }
}

pub async fn carry_out(slurm: &Slurm, plan: Plan) -> Outcome {
    let client = &slurm.client;
    if let Action::Node { change, reason, .. } = &plan.action {
        return Outcome::Settled(nodes::carry_out(slurm, &plan, change, reason.as_ref()).await);
    }
    let mut results = Vec::new();
    for target in &plan.targets {
        let id = &target.id;
        let result = match &plan.action {
            Action::KillApps(_) => jobs::kill(client, id).await,
            Action::Jobs { change: JobChange::Requeue, .. } => jobs::requeue(client, id, &plan).await,
            Action::Jobs { change, .. } => pending_jobs::hold_or_release(client, id, *change).await,
            Action::MoveApp { queue, .. } => pending_jobs::move_to(client, id, queue).await,
            Action::Reprioritise { priority, .. } => pending_jobs::set_priority(client, id, *priority).await,
            Action::Queue { queue, change } => partitions::carry_out(slurm, queue, change).await,
            Action::Node { .. } | Action::Task { .. } => Err("this plan was not made for Slurm".into()),
        };
        results.push(TargetResult { target: id.clone(), result });
    }
    Outcome::Settled(results)
}

/// A command as a plan shows it.
fn shown(words: &[impl AsRef<str>]) -> Text {
    format!("{COMMAND_PROMPT}{}", shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()).into()
}

/// The first few `commands` as a plan shows them, and how many more there are.
fn shown_commands(commands: impl IntoIterator<Item = Vec<String>>) -> impl Iterator<Item = Text> {
    let mut commands: Vec<_> = commands.into_iter().collect();
    commands.dedup();
    let more = commands.len().saturating_sub(MOST_COMMANDS_SHOWN);
    let note = (more > 0).then(|| format!("And {} of the same kind.", counted(more, "more command")).into());
    commands.into_iter().take(MOST_COMMANDS_SHOWN).map(|words| shown(&words)).chain(note)
}

impl Slurm {
    /// The command that changes a node or a partition, which needs an admin's rights.
    fn admin_update(&self, settings: &[String]) -> Vec<String> {
        self.admin_prefix
            .iter()
            .cloned()
            .chain(["scontrol".into(), "update".into()])
            .chain(settings.iter().cloned())
            .collect()
    }

    async fn run_as_admin(&self, words: &[String]) -> Result<(), SlurmError> {
        match self.client.commands.send(words).await {
            Err(SlurmError::Failed { program, message }) if message.raw().contains("Invalid user id") => {
                let advice =
                    "this needs root or a Slurm admin; a context's `admin_prefix` can name a command such as `sudo -n`";
                Err(SlurmError::Failed { program, message: format!("{} ({advice})", message.raw()).into() })
            }
            result => result,
        }
    }
}
