//! Our own scheduler as a source.

pub mod actions;
mod catalogue;
pub mod host;
pub mod hub;
mod player;
pub mod publisher;
mod task_feed;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, Notify, mpsc, watch};
use tokio::time::{Instant, sleep};

pub use self::catalogue::{OpenError, built_in_scenarios, scenario};
use self::player::Player;
use super::Source;
use super::gate::Approved;
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::Delta;
use crate::model::text::Text;
use crate::sim::scenario::Scenario;

/// The real time between batches.
const FRAME: Duration = Duration::from_millis(250);

/// A simulated cluster, played in real time. It serves one [`Source::watch`] at a time, and its
/// clock runs only while it is watched.
pub struct Simulated {
    player: Arc<Mutex<Player>>,
    /// Brings the next batch forward, so that what a key did shows at once.
    touched: Notify,
}

impl Simulated {
    /// Opens a built-in scenario or a file, and plays its warm-up.
    pub fn open(name: Option<&str>) -> Result<Self, OpenError> {
        scenario(name).map(Self::of)
    }

    pub fn of(scenario: Scenario) -> Self {
        Self { player: Arc::new(Mutex::new(Player::new(scenario))), touched: Notify::new() }
    }
}

#[async_trait]
impl hub::Driver for Simulated {
    /// Plays `elapsed` of real time away from the runtime's threads: at speed it takes a while.
    async fn frame(&self, elapsed: Duration, interests: Interests) -> Option<Vec<Delta>> {
        let mut player = Arc::clone(&self.player).lock_owned().await;
        tokio::task::spawn_blocking(move || player.frame(elapsed, &interests)).await.ok()
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        actions::plan(self.player.lock().await.world(), action)
    }

    async fn carry_out(&self, plan: Plan) -> Outcome {
        self.player.lock().await.carry_out(&plan)
    }

    async fn steer(&self, control: Control) -> Result<Text, Refusal> {
        self.player.lock().await.steer(control).map(Into::into)
    }
}

#[async_trait]
impl Source for Simulated {
    fn name(&self) -> Text {
        "demo".into()
    }

    async fn watch(&self, mut interests: watch::Receiver<Interests>, deltas: mpsc::Sender<Vec<Delta>>) {
        self.player.lock().await.forget_reader();
        let mut last = Instant::now();
        loop {
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            let wanted = interests.borrow_and_update().clone();
            let Some(batch) = hub::Driver::frame(self, elapsed, wanted).await else { return };
            if !batch.is_empty() && deltas.send(batch).await.is_err() {
                return;
            }
            tokio::select! {
                () = sleep(FRAME) => {}
                () = self.touched.notified() => {}
                Ok(()) = interests.changed() => {}
                () = deltas.closed() => return,
            }
        }
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        hub::Driver::plan(self, action).await
    }

    async fn carry_out(&self, approved: Approved) -> Outcome {
        let outcome = hub::Driver::carry_out(self, approved.into_plan()).await;
        self.touched.notify_one();
        outcome
    }

    async fn steer(&self, control: Control) -> Result<Text, Refusal> {
        let said = hub::Driver::steer(self, control).await?;
        self.touched.notify_one();
        Ok(said)
    }
}
