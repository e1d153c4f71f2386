//! The source for a schedtop server, which is watched and operated through its HTTP API.

pub mod follow;
mod resync;

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};

use super::doctor::{DoctorFinding, DoctorVerdict, Reporter};
use super::gate::Approved;
use super::{Source, failure};
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::Delta;
use crate::model::text::Text;
use crate::net::client::{Client, ClientError, clock_lead_ms};

/// A connection to a schedtop server, with the name under which it is shown.
pub struct Remote {
    pub name: Text,
    pub client: Client,
}

impl Remote {
    /// The server's product name and version, and how many milliseconds its clock is ahead of ours.
    async fn product_and_clock_lead(&self) -> Result<(Text, Option<i64>), ClientError> {
        let about: serde_json::Value = self.client.get(&[], &()).await?;
        let lead_ms = clock_lead_ms(&self.client.open(&[], &()).await?);
        Ok((about["product"].as_str().unwrap_or_default().into(), lead_ms))
    }
}

#[async_trait]
impl Source for Remote {
    fn name(&self) -> Text {
        self.name.clone()
    }

    async fn watch(&self, interests: watch::Receiver<Interests>, deltas: mpsc::Sender<Vec<Delta>>) {
        follow::run(&self.client, interests, &deltas).await;
    }

    async fn run_checks(&self, report: &Reporter) {
        match self.product_and_clock_lead().await {
            Ok((product, lead_ms)) => {
                report.add("server", DoctorVerdict::Good, format!("{product} answers, and accepts the token"));
                report.send(DoctorFinding::for_clock_skew(lead_ms));
            }
            Err(error) => report.add("server", DoctorVerdict::Fail, error.to_string()),
        }
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        self.client.post(&["plan"], action).await.map_err(Into::into)
    }

    async fn carry_out(&self, approved: Approved) -> Outcome {
        let plan = approved.into_plan();
        self.client.post(&["carry-out"], &plan).await.unwrap_or_else(|error| {
            let caveat =
                if error.may_have_been_applied() { "; the action may have been carried out anyway" } else { "" };
            failure(&plan, &format!("{error}{caveat}"))
        })
    }

    async fn control(&self, control: Control) -> Result<Text, Refusal> {
        self.client.post(&["steer"], &control).await.map_err(Into::into)
    }
}
