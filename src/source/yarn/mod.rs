//! An Apache Hadoop YARN cluster, over its REST API.

pub mod access;
mod act;
mod api;
pub mod doctor;
mod ledger;
mod logs;
mod masked;
mod tasks;
mod watch;
mod wire;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc;

use self::access::{Connection, Managers, SetupError};
pub use self::act::SiteCommands;
use self::api::Api;
use self::ledger::Ledger;
use super::Source;
use super::gate::Approved;
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::snapshot::Delta;
use crate::model::text::Text;

/// Cloning it shares the connection.
#[derive(Clone)]
pub struct Yarn {
    name: Text,
    api: Arc<Api>,
    ledger: Arc<Ledger>,
    site_commands: SiteCommands,
    /// Wakes every poller.
    refresh: tokio::sync::watch::Sender<()>,
}

impl Yarn {
    /// Sends nothing yet. The sizes of disabled nodes are kept below `state_dir`.
    pub fn new(name: Option<Text>, connection: &Connection, state_dir: &Path) -> Result<Self, SetupError> {
        let managers = Managers::new(connection)?;
        Ok(Self {
            name: name.unwrap_or_else(|| managers.active().address.to_string().into()),
            ledger: Arc::new(Ledger::new(state_dir, &connection.addresses)),
            api: Arc::new(Api::new(managers)),
            site_commands: SiteCommands::default(),
            refresh: tokio::sync::watch::Sender::default(),
        })
    }

    pub fn with_site_commands(self, site_commands: SiteCommands) -> Self {
        Self { site_commands, ..self }
    }
}

#[async_trait]
impl Source for Yarn {
    fn name(&self) -> Text {
        self.name.clone()
    }

    async fn watch(&self, interests: tokio::sync::watch::Receiver<Interests>, deltas: mpsc::Sender<Vec<Delta>>) {
        watch::run(self, interests, deltas).await;
    }

    fn refresh(&self) {
        self.refresh.send_replace(());
    }

    async fn identity(&self) -> Option<Text> {
        self.api.caller().await.ok().map(Into::into)
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        act::plan(self, action).await
    }

    async fn carry_out(&self, approved: Approved) -> Outcome {
        let outcome = act::carry_out(self, approved.into_plan()).await;
        self.refresh();
        outcome
    }
}
