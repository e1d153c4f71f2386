//! A schedtop server as a source.

pub mod client;
pub mod either;
mod follow;
pub mod protocol;
mod resync;

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};

use self::client::Client;
use super::gate::Approved;
use super::{Source, failure};
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::Delta;
use crate::model::text::Text;

pub struct Remote {
    pub name: Text,
    pub client: Client,
}

#[async_trait]
impl Source for Remote {
    fn name(&self) -> Text {
        self.name.clone()
    }

    async fn watch(&self, interests: watch::Receiver<Interests>, deltas: mpsc::Sender<Vec<Delta>>) {
        follow::run(&self.client, interests, &deltas).await;
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        self.client.post(&["plan"], action).await.map_err(Into::into)
    }

    async fn carry_out(&self, approved: Approved) -> Outcome {
        let plan = approved.into_plan();
        self.client.post(&["carry-out"], &plan).await.unwrap_or_else(|error| {
            let doubt = if error.leaves_doubt() { "; it may have been done all the same" } else { "" };
            failure(&plan, &format!("{error}{doubt}"))
        })
    }

    async fn steer(&self, control: Control) -> Result<Text, Refusal> {
        self.client.post(&["steer"], &control).await.map_err(Into::into)
    }
}
