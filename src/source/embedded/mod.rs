//! schedtop's own scheduler as a source, whether it runs a simulation or real commands.

pub mod actions;
pub mod host;
pub mod hub;
pub mod publisher;
mod queue_actions;
mod resource_meter;
mod simulation_player;
mod task_feed;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;

use self::hub::{FrameRetention, Hub};
use self::simulation_player::Player;
use crate::debug_log::OkOrLog;
use crate::inputs::scenario::{self, OpenError};
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::Delta;
use crate::model::text::Text;
use crate::sim::scenario::Scenario;

/// A simulated cluster, played in real time.
pub struct Simulated {
    player: Arc<Mutex<Player>>,
}

impl Simulated {
    /// Opens a built-in scenario or a file, and plays its warm-up.
    pub fn open(name: Option<&str>) -> Result<Self, OpenError> {
        scenario::open(name).map(Self::of)
    }

    pub fn of(scenario: Scenario) -> Self {
        Self { player: Arc::new(Mutex::new(Player::new(scenario))) }
    }

    /// Starts the simulation's clock, and returns the source through which it is watched.
    pub fn start(self, retention: FrameRetention) -> Hub {
        Hub::start("demo".into(), Arc::new(self), retention)
    }
}

#[async_trait]
impl hub::Driver for Simulated {
    /// Plays `elapsed` of real time on a blocking thread, because at a high speed that takes a while.
    async fn frame(&self, elapsed: Duration, interests: Interests) -> Option<Vec<Delta>> {
        let mut player = Arc::clone(&self.player).lock_owned().await;
        tokio::task::spawn_blocking(move || player.frame(elapsed, &interests)).await.ok_or_log("play the simulation")
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        actions::plan(self.player.lock().await.world(), action)
    }

    async fn carry_out(&self, plan: Plan) -> Outcome {
        self.player.lock().await.carry_out(&plan)
    }

    async fn control(&self, control: Control) -> Result<Text, Refusal> {
        self.player.lock().await.control(control).map(Into::into)
    }
}
