//! Where snapshots come from and actions go. Every change passes through the [`gate`].

pub mod action_log;
pub mod doctor;
pub mod embedded;
pub mod gate;
pub mod planning;
pub mod poll;
pub mod remote;
pub mod yarn;

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};

use self::doctor::Reporter;
use self::gate::Approved;
use crate::model::action::{Action, Outcome, Refusal, TargetResult};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::Delta;
use crate::model::text::Text;

#[async_trait]
pub trait Source: Send + Sync {
    /// What dialogs and the header call this cluster.
    fn name(&self) -> Text;

    /// Publishes what `interests` asks for, starting from an empty snapshot, until `deltas`
    /// closes. Every interest leaves `Loading`, if only to say what went wrong.
    async fn watch(&self, interests: watch::Receiver<Interests>, deltas: mpsc::Sender<Vec<Delta>>);

    /// Asks for fresh data now, from a source that polls.
    fn refresh(&self) {}

    /// Who the cluster takes us for, for the log of actions.
    async fn identity(&self) -> Option<Text> {
        None
    }

    /// Checks, step by step, everything that must work to watch and operate the cluster.
    async fn examine(&self, report: &Reporter);

    /// Works out what `action` would do, from fresh data, and changes nothing.
    async fn plan(&self, action: &Action) -> Result<Plan, Refusal>;

    /// Does it, and reads the result back.
    async fn carry_out(&self, approved: Approved) -> Outcome;

    /// Controls a simulation, and says what happened.
    async fn steer(&self, _control: Control) -> Result<Text, Refusal> {
        Err(Refusal::impossible("only a simulated cluster can do that"))
    }
}

/// The outcome of a plan that failed as a whole.
pub fn failure(plan: &Plan, why: &impl ToString) -> Outcome {
    let why = Text::from(why.to_string());
    let failed = |id: &Text| TargetResult { target: id.clone(), result: Err(why.clone()) };
    Outcome::Settled(plan.targets.iter().map(|target| failed(&target.id)).collect())
}
