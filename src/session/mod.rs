//! A source as the console and the commands use it: behind the gate, and with its snapshot diagnosed.

mod auto_detect;
pub mod deriver;
pub mod recorder;
pub mod target;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use self::auto_detect::Either;
use self::deriver::Insight;
use self::target::{Backend, Target, TargetError};
use crate::clock::wall_clock;
use crate::diagnose::alerts::Thresholds;
use crate::model::action::Access;
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::Status;
use crate::model::text::Text;
use crate::net::client::{Client, Door};
use crate::settings::Settings;
use crate::settings::paths::Paths;
use crate::source::Source;
use crate::source::action_log::Journal;
use crate::source::doctor::{Finding, Reporter};
use crate::source::gate::Gate;
use crate::source::remote::Remote;
use crate::source::yarn::{Site, Yarn};

#[derive(Clone)]
pub struct Session {
    source: Arc<dyn Source>,
    journal: Option<Journal>,
    thresholds: Thresholds,
    pub gate: Gate,
}

/// A running watch, which ends when this is dropped.
pub struct Subscription {
    pub interests: watch::Sender<Interests>,
    pub deltas: mpsc::Receiver<Vec<Delta>>,
}

impl Session {
    pub fn open(target: &Target, settings: &Settings, paths: &Paths) -> Result<Self, TargetError> {
        let yarn = |site: &Site| Yarn::new(target.name.clone(), &target.connection, site.clone(), &paths.state_dir);
        let remote = |door: &Door| {
            let name = target.name.clone().unwrap_or_else(|| "local".into());
            Client::new(door.clone(), &target.connection).map(|client| Remote { name, client })
        };
        let source: Arc<dyn Source> = match &target.backend {
            Backend::Yarn(site) => Arc::new(yarn(site)?),
            Backend::Server(door) => Arc::new(remote(door)?),
            Backend::Detect(door, site) => Arc::new(Either::new(remote(door)?, yarn(site)?)),
        };
        Ok(Self::new(source, target.access, Some(Journal(paths.action_log())), settings))
    }

    /// Without a `journal`, as for a simulation, actions leave no record.
    pub fn new(source: Arc<dyn Source>, access: Access, journal: Option<Journal>, settings: &Settings) -> Self {
        Self {
            gate: Gate::new(Arc::clone(&source), access, journal.clone()),
            source,
            journal,
            thresholds: settings.alerts.clone(),
        }
    }

    pub fn name(&self) -> Text {
        self.source.name()
    }

    pub fn refresh(&self) {
        self.source.refresh();
    }

    /// Starts the source's checks. The channel closes after the last finding.
    pub fn examine(&self) -> mpsc::UnboundedReceiver<Finding> {
        let (sender, findings) = mpsc::unbounded_channel();
        let source = Arc::clone(&self.source);
        tokio::spawn(async move { source.examine(&Reporter(sender)).await });
        findings
    }

    pub fn subscribe(&self, interests: Interests) -> Subscription {
        let (interests, wanted) = watch::channel(interests);
        let (raw_sender, mut raw) = mpsc::channel(4);
        let (sender, deltas) = mpsc::channel(4);
        let mut insight = Insight::new(self.thresholds.clone(), self.journal.clone());
        let source = Arc::clone(&self.source);
        tokio::spawn(async move {
            let enrich = async {
                while let Some(mut batch) = raw.recv().await {
                    insight.extend(&mut batch, &wanted.borrow(), wall_clock());
                    if sender.send(batch).await.is_err() {
                        return;
                    }
                }
            };
            tokio::select! {
                () = source.watch(wanted.clone(), raw_sender) => {}
                () = enrich => {}
                () = sender.closed() => {}
            }
        });
        Subscription { interests, deltas }
    }

    /// A snapshot in which every interest has been answered, after watching for `window`.
    pub async fn read(&self, interests: Interests, window: Duration) -> Snapshot {
        let mut subscription = self.subscribe(interests);
        let mut snapshot = Snapshot::default();
        subscription.settle(&mut snapshot).await;
        subscription.watch_for(window, &mut snapshot).await;
        snapshot
    }
}

impl Subscription {
    /// The source hears of it only if that is a change.
    pub fn want(&self, interests: Interests) {
        self.interests.send_if_modified(|held| std::mem::replace(held, interests) != *held);
    }

    /// Applies the next batch. False once the source has ended.
    pub async fn advance(&mut self, snapshot: &mut Snapshot) -> bool {
        self.deltas.recv().await.map(|batch| batch.into_iter().for_each(|delta| snapshot.apply(delta))).is_some()
    }

    pub async fn watch_for(&mut self, window: Duration, snapshot: &mut Snapshot) {
        if !window.is_zero() {
            let _ = tokio::time::timeout(window, async { while self.advance(snapshot).await {} }).await;
            self.settle(snapshot).await;
        }
    }

    /// Applies batches until nothing that is wanted is still loading, or has a reply that is overdue.
    pub async fn settle(&mut self, snapshot: &mut Snapshot) {
        let wanted = self.interests.borrow().clone();
        let is_awaited = |snapshot: &Snapshot, interest: &Interest| match snapshot.status(interest) {
            Status::Loading => true,
            status => status.as_of(snapshot.now(wall_clock())) != *status,
        };
        while wanted.iter().any(|interest| is_awaited(snapshot, interest)) && self.advance(snapshot).await {}
    }
}
