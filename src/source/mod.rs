//! Where snapshots come from and actions go. Every change passes through the [`gate`].

pub mod capacity;
pub mod embedded;
pub mod gate;
pub mod hadoop_conf;
mod insight;
pub mod journal;
pub mod local;
pub mod lookup;
pub mod recording;
pub mod remote;
pub mod scheduler_file;
pub mod session;
pub mod target;
pub mod view_filter;
pub mod workload;
pub mod yarn;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};

use self::gate::Approved;
use crate::model::action::{Action, Outcome, Refusal, TargetResult};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::Delta;
use crate::model::text::Text;
use crate::model::time::Time;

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
fn failure(plan: &Plan, why: &impl ToString) -> Outcome {
    let why = Text::from(why.to_string());
    let failed = |id: &Text| TargetResult { target: id.clone(), result: Err(why.clone()) };
    Outcome::Settled(plan.targets.iter().map(|target| failed(&target.id)).collect())
}

/// The time now. It never goes back: if this machine's clock is set back, it carries on from where it was.
pub fn wall_clock() -> Time {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    /// The latest that the clock has implied for `STARTED`, in microseconds since 1970.
    static STARTED_AT: AtomicI64 = AtomicI64::new(i64::MIN);
    let system = jiff::Timestamp::now().as_microsecond();
    let elapsed = i64::try_from(STARTED.elapsed().as_micros()).unwrap_or_default();
    let implied = system - elapsed;
    Time((STARTED_AT.fetch_max(implied, Ordering::Relaxed).max(implied) + elapsed) / 1000)
}

/// How far this machine's clock has been set back since we started.
pub fn clock_set_back() -> Duration {
    wall_clock().since(Time(jiff::Timestamp::now().as_millisecond()))
}
