//! Actions on YARN. Planning only reads; carrying out writes each thing once and reads it back.

mod apps;
mod enable;
mod fence;
mod queues;
mod resize;
mod side_effects;
mod tasks;
mod victims;

use std::time::Duration;

use super::Yarn;
use super::access::Fault;
use crate::model::action::{Action, NodeChange, Outcome, Refusal, TargetResult};
use crate::model::plan::Plan;
use crate::model::text::Text;

/// How long a write has to show. Signals wait for a NodeManager's next heartbeat.
const READ_BACK_FOR: Duration = Duration::from_secs(20);
const READ_BACK_EVERY: Duration = Duration::from_millis(200);

pub(super) async fn plan(yarn: &Yarn, action: &Action) -> Result<Plan, Refusal> {
    match action {
        Action::Node { nodes, change: NodeChange::Enable { size }, .. } => {
            enable::plan(yarn, nodes, size.as_ref()).await
        }
        Action::Node { nodes, change, reason } => fence::plan(yarn, nodes, change, reason.as_ref()).await,
        Action::Task { tasks, ending } => tasks::plan(yarn, tasks, *ending).await,
        Action::KillApps(ids) => apps::plan_kill(yarn, ids).await,
        Action::MoveApp { app, queue } => apps::plan_move(yarn, app, queue).await,
        Action::Reprioritise { app, priority } => apps::plan_priority(yarn, app, *priority).await,
        Action::Queue { queue, change } => queues::plan(yarn, queue, change).await,
    }
}

pub(super) async fn carry_out(yarn: &Yarn, plan: Plan) -> Outcome {
    Outcome::Settled(match &plan.action {
        Action::Node { nodes, change: NodeChange::Enable { size }, .. } => {
            enable::carry_out(yarn, nodes, size.as_ref()).await
        }
        Action::Node { nodes, change: NodeChange::Disable, reason } => {
            fence::disable_all(yarn, nodes, reason.as_ref()).await
        }
        Action::Node { nodes, change: NodeChange::Drain { deadline }, reason } => {
            return fence::drain(yarn, &plan, nodes, *deadline, reason.as_ref()).await;
        }
        Action::Task { tasks, ending } => tasks::carry_out(yarn, tasks, *ending).await,
        Action::KillApps(ids) => apps::kill(yarn, ids).await,
        Action::MoveApp { app, queue } => only(&app.0, apps::move_to(yarn, app, queue).await),
        Action::Reprioritise { app, priority } => only(&app.0, apps::reprioritise(yarn, app, *priority).await),
        Action::Queue { queue, change } => only(&queue.0, queues::carry_out(yarn, queue, change).await),
    })
}

type Done = Result<Text, Text>;

fn only(target: &Text, result: Done) -> Vec<TargetResult> {
    vec![TargetResult { target: target.clone(), result }]
}

/// What was seen on reading a write back.
enum Seen {
    /// The change, in words.
    Done(String),
    /// What stands in its place.
    NotYet(String),
}

/// Settles a write by reading, never by sending it again. A write whose reply was lost or was a
/// server error may have been applied, so it is read back as well.
async fn read_back<F>(sent: Result<(), Fault>, look: impl Fn() -> F) -> Done
where
    F: Future<Output = Result<Seen, Fault>>,
{
    let patience = match &sent {
        Ok(()) => READ_BACK_FOR,
        Err(fault) if fault.leaves_doubt() => READ_BACK_FOR / 4,
        Err(fault) => return Err(fault.clone().into()),
    };
    let deadline = tokio::time::Instant::now() + patience;
    loop {
        let last = match look().await {
            Ok(Seen::Done(words)) => return Ok(words.into()),
            Ok(Seen::NotYet(words)) => words,
            Err(fault) => format!("it cannot be read back ({fault})"),
        };
        if tokio::time::Instant::now() >= deadline {
            let reply = sent.map_or_else(|fault| fault.to_string(), |()| "the request was accepted".into());
            return Err(format!("{reply}, and {} s later {last}; it was not sent again", patience.as_secs()).into());
        }
        tokio::time::sleep(READ_BACK_EVERY).await;
    }
}

/// Quotes `word` for the shell steps that we print.
fn shell_word(word: &Text) -> String {
    let word = word.to_string();
    shlex::try_quote(&word).map_or_else(|_| "?".into(), Into::into)
}
