//! An Apache Hadoop YARN cluster, over its REST API.

pub mod access;
mod act;
mod api;
mod doctor;
mod ledger;
mod logs;
mod masked;
mod tasks;
mod watch;
mod whole_lists;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc;

use self::access::Address;
use self::access::Managers;
use self::api::Api;
use self::ledger::Ledger;
use super::Source;
use super::doctor::Reporter;
use super::gate::Approved;
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::Interests;
use crate::model::plan::Plan;
use crate::model::snapshot::Delta;
use crate::model::text::Text;
use crate::net::connection::{Connection, SetupError};

/// What this machine knows of a cluster before it has asked the cluster anything.
#[derive(Clone, Debug)]
pub struct Site {
    /// The address of each ResourceManager.
    pub addresses: Vec<Address>,
    /// The folder of Hadoop's settings by which the cluster was named.
    pub conf_folder: Option<PathBuf>,
    /// Shell commands from the context, in which `{host}`, `{node}` and `{seconds}` are filled in.
    pub decommission: Vec<String>,
    pub recommission: Vec<String>,
}

/// Cloning it shares the connection.
#[derive(Clone)]
pub struct Yarn {
    name: Text,
    api: Arc<Api>,
    ledger: Arc<Ledger>,
    site: Site,
    /// Wakes every poller.
    refresh: tokio::sync::watch::Sender<()>,
}

impl Yarn {
    /// Sends nothing yet. The sizes of disabled nodes are kept below `state_dir`.
    pub fn new(name: Option<Text>, connection: &Connection, site: Site, state_dir: &Path) -> Result<Self, SetupError> {
        let managers = Managers::new(connection, &site.addresses)?;
        Ok(Self {
            name: name.unwrap_or_else(|| managers.active().address.to_string().into()),
            ledger: Arc::new(Ledger::new(state_dir, &site.addresses)),
            api: Arc::new(Api::new(managers)),
            site,
            refresh: tokio::sync::watch::Sender::default(),
        })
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

    async fn examine(&self, report: &Reporter) {
        self.run_checks(report).await;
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
