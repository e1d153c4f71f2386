//! What can be polled, how often, and with which calls.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::census::{Round, Step};
use super::preemption_total::Recount;
use super::{queues, settings};
use crate::clock::wall_clock;
use crate::model::app::{App, AppAttempt, AppId, AppState};
use crate::model::cause::Evidence;
use crate::model::cluster::{Cluster, SchedulerSettings};
use crate::model::interest::{Interest, Interests};
use crate::model::load::Heartbeats;
use crate::model::log::{Log, LogRequest};
use crate::model::node::{Fence, Node};
use crate::model::preemption::PreemptionTotals;
use crate::model::resources::Partition;
use crate::model::table::Status;
use crate::model::task::TaskScope;
use crate::model::time::Time;
use crate::source::poll::{Feed, Polled};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::act;
use crate::source::yarn::api::if_offered;
use crate::source::yarn::tasks::TaskList;
use crate::source::yarn::whole_lists::{Comparison, Listed};
use crate::source::yarn::wire::cluster::Metrics;
use crate::source::yarn::wire::jmx;
use crate::source::yarn::wire::scheduler::{Policy, Scheduler};

/// How long an ended app stays findable.
const ENDED_APPS_KEPT: Duration = Duration::from_secs(15 * 60);
/// Ended apps are asked for when a live one goes, and at least this often for those too brief to be seen.
const ENDED_APPS_INTERVAL: Duration = Duration::from_secs(30);
/// An app that has had a master and waits for one costs a request at each poll. After a failover all of them do.
const MOST_ATTEMPTS_READ: usize = 10;
/// An app is stored some time after the moment at which it is said to have ended.
const OVERLAP: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum YarnFeed {
    Info,
    Metrics,
    Nodes,
    Scheduler,
    Apps,
    Counters,
    Settings,
    Census,
    Tasks(TaskScope),
    Evidence(AppId),
    Log(LogRequest),
}

pub enum Observation {
    Info(Identity),
    /// With the heartbeats of a cluster that reports no busy share.
    Metrics(Box<Metrics>, Result<Option<Heartbeats>, Fault>),
    Nodes(Listed<Node>, Vec<Fence>),
    /// With the partitions that are open to all.
    Scheduler(Scheduler, Result<BTreeSet<Partition>, Fault>),
    Apps(Listed<App>),
    Counters(PreemptionTotals),
    Settings(SchedulerSettings),
    Census(Step),
    Tasks(TaskScope, TaskList),
    Evidence(AppId, Evidence),
    Log(LogRequest, Log),
}

/// An observation, with the term of the ResourceManager that was active. Each failover starts a new term.
pub struct TermObservation {
    pub term: u64,
    pub observation: Observation,
}

impl Observation {
    /// Of the two lists that grow with the cluster.
    fn rows(&self) -> usize {
        match self {
            Self::Nodes(nodes, _) => nodes.rows.len(),
            Self::Apps(apps) => apps.rows.iter().filter(|app| app.state.is_live()).count(),
            _ => 0,
        }
    }
}

/// What stays the same until another manager takes over.
#[derive(Clone)]
pub struct Identity {
    pub cluster: Cluster,
    /// Whether Fair's preemption is switched on, which its queues do not show.
    pub fair_preempts: Option<bool>,
}

/// What a poller keeps between polls, so as to ask for less.
#[derive(Default)]
pub struct Memory {
    identity: Option<Identity>,
    live: Vec<AppId>,
    ended: BTreeMap<AppId, App>,
    ended_read_at: Option<Time>,
    open_partitions: Option<BTreeSet<Partition>>,
    round: Round,
    recount: Recount,
    comparison: Comparison,
}

impl Feed for YarnFeed {
    type Source = Yarn;
    type Cache = Memory;
    type Observation = TermObservation;

    fn all_serving(interests: &Interests) -> BTreeSet<Self> {
        let mut feeds: BTreeSet<_> = interests.iter().flat_map(Self::serving).collect();
        if feeds.contains(&Self::Census) {
            feeds.remove(&Self::Tasks(TaskScope::All));
        }
        feeds
    }

    fn tables(&self) -> Vec<Interest> {
        match self {
            Self::Info => vec![Interest::Cluster],
            Self::Metrics => vec![Interest::Totals, Interest::Load],
            Self::Nodes => vec![Interest::Nodes, Interest::Fences],
            Self::Scheduler => vec![Interest::Queues],
            Self::Apps => vec![Interest::Apps, Interest::Preemptions, Interest::Events],
            Self::Counters => vec![Interest::PreemptionTotals],
            Self::Settings => vec![Interest::Settings],
            Self::Census => vec![Interest::Tasks(TaskScope::All)],
            Self::Tasks(scope) => vec![Interest::Tasks(scope.clone())],
            Self::Evidence(app) => vec![Interest::Evidence(app.clone())],
            Self::Log(request) => vec![Interest::Log(request.clone())],
        }
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Metrics | Self::Census => 1,
            Self::Log(_) => 2,
            Self::Nodes | Self::Apps | Self::Tasks(TaskScope::App(_) | TaskScope::Node(_)) | Self::Evidence(_) => 3,
            Self::Scheduler | Self::Info => 5,
            Self::Counters | Self::Tasks(TaskScope::All) => 10,
            Self::Settings => 60,
        })
    }

    async fn poll(&self, yarn: &Yarn, memory: &mut Memory) -> Result<Polled<TermObservation>, Status> {
        let result = self.fetch(yarn, memory).await;
        let time_checking = std::mem::take(&mut memory.comparison.spent);
        let observation = result.map_err(|fault| fault.status())?;
        let term = yarn.api.managers.active().term;
        Ok(Polled { rows: observation.rows(), time_checking, observation: TermObservation { term, observation } })
    }
}

impl YarnFeed {
    fn serving(interest: &Interest) -> Vec<Self> {
        match interest {
            Interest::Cluster => vec![Self::Info],
            Interest::Totals | Interest::Load => vec![Self::Metrics],
            Interest::Nodes | Interest::Fences => vec![Self::Nodes],
            Interest::Queues => vec![Self::Scheduler],
            Interest::Apps | Interest::Preemptions => vec![Self::Apps],
            Interest::PreemptionTotals => vec![Self::Counters],
            Interest::Settings => vec![Self::Settings],
            Interest::Census => vec![Self::Census],
            Interest::Waits | Interest::Alerts | Interest::Deeds => Vec::new(),
            Interest::Events | Interest::DebugEvents => vec![Self::Info, Self::Nodes, Self::Apps, Self::Scheduler],
            Interest::Tasks(scope) => vec![Self::Tasks(scope.clone())],
            Interest::Evidence(app) => vec![Self::Evidence(app.clone())],
            Interest::Log(request) => vec![Self::Log(request.clone())],
        }
    }

    async fn fetch(&self, yarn: &Yarn, memory: &mut Memory) -> Result<Observation, Fault> {
        let api = &yarn.api;
        Ok(match self {
            Self::Info => {
                let mut identity = identity(yarn, memory).await?;
                identity.cluster.took_over = identity.cluster.started.map(|started| api.clock().to_ours(started));
                Observation::Info(identity)
            }
            Self::Metrics => {
                let metrics = api.metrics().await?;
                let heartbeats = if metrics.busy_share().is_none() { heartbeats(yarn).await } else { Ok(None) };
                Observation::Metrics(Box::new(metrics), heartbeats)
            }
            Self::Nodes => {
                let listed = api.listed_nodes(&mut memory.comparison).await?;
                let mut rows = api.identify(&listed.rows).await;
                let disabled = yarn.apply_notes(&mut rows).await?;
                Observation::Nodes(Listed { rows, gap: listed.gap }, disabled)
            }
            Self::Scheduler => scheduler(yarn, memory).await?,
            Self::Apps => Observation::Apps(apps(yarn, memory).await?),
            Self::Counters => Observation::Counters(memory.recount.read(api).await?),
            Self::Settings => Observation::Settings(settings::read(api).await?),
            Self::Census => Observation::Census(memory.round.step(api).await?),
            Self::Tasks(scope) => Observation::Tasks(scope.clone(), api.tasks(scope).await?),
            Self::Evidence(app) => Observation::Evidence(app.clone(), api.evidence(app).await?),
            Self::Log(request) => Observation::Log(request.clone(), api.log(request).await?),
        })
    }
}

async fn identity(yarn: &Yarn, memory: &mut Memory) -> Result<Identity, Fault> {
    let info = yarn.api.info().await?;
    if let Some(known) = memory.identity.as_ref().filter(|known| known.cluster.started == info.started()) {
        return Ok(known.clone());
    }
    let (settings, caller) = tokio::join!(yarn.api.try_settings(), yarn.api.caller());
    let caller = if_offered(caller);
    let is_whole = settings.is_ok() && caller.is_ok();
    let settings = settings.unwrap_or_default();
    let managers = &yarn.api.managers;
    let address = managers.active().address.clone();
    let among_several = (managers.configured().len() > 1).then(|| address.to_string().into());
    let cluster = Cluster {
        product: format!("YARN {}", info.version.as_deref().unwrap_or("?")).into(),
        manager: address.id.or(settings.text("yarn.resourcemanager.ha.id").map(Into::into)).or(among_several),
        identity: caller.ok().flatten().map(Into::into),
        started: info.started(),
        step_mb: settings.number("yarn.scheduler.minimum-allocation-mb"),
        verbs: act::VERBS.into(),
        ..Cluster::default()
    };
    let identity = Identity { cluster, fair_preempts: settings.switch("yarn.scheduler.fair.preemption") };
    // What failed is asked for again at the next poll.
    memory.identity = is_whole.then(|| identity.clone());
    Ok(identity)
}

async fn scheduler(yarn: &Yarn, memory: &mut Memory) -> Result<Observation, Fault> {
    let mut scheduler = yarn.api.scheduler().await?;
    if scheduler.policy != Policy::Capacity {
        return Ok(Observation::Scheduler(scheduler, Ok(BTreeSet::new())));
    }
    // The queues are worth showing even if these two calls fail.
    let open = yarn.api.open_partitions().await.or_else(|fault| memory.open_partitions.clone().ok_or(fault));
    memory.open_partitions = open.as_ref().ok().cloned();
    if queues::hide_a_limit_on_running_apps(&scheduler.queues)
        && let Ok(stored) = settings::stored(&yarn.api).await
    {
        queues::add_limits_on_running_apps(&mut scheduler.queues, &stored);
    }
    Ok(Observation::Scheduler(scheduler, open))
}

async fn heartbeats(yarn: &Yarn) -> Result<Option<Heartbeats>, Fault> {
    for name in jmx::TIMINGS {
        match yarn.api.beans(name).await.map(|beans| beans.heartbeats()) {
            Ok(None) => {}
            Err(Fault::Impossible(_)) => break,
            found => return found,
        }
    }
    Ok(None)
}

async fn apps(yarn: &Yarn, memory: &mut Memory) -> Result<Listed<App>, Fault> {
    let now = wall_clock();
    let Listed { rows: mut apps, gap } = yarn.api.listed_apps(&mut memory.comparison).await?;
    apps.sort_by(|a, b| a.id.cmp(&b.id));
    let one_has_gone = memory.live.iter().any(|id| apps.binary_search_by(|app| app.id.cmp(id)).is_err());
    if one_has_gone || memory.ended_read_at.is_none_or(|at| now.since(at) >= ENDED_APPS_INTERVAL) {
        let since = memory.ended_read_at.map_or(now - ENDED_APPS_KEPT, |at| at - OVERLAP);
        let ended = yarn.api.ended_apps(since).await?;
        memory
            .ended
            .extend(ended.into_iter().map(|app| (app.id.clone(), App { finished: app.finished.or(Some(now)), ..app })));
        memory.ended.retain(|_, app| app.finished.is_some_and(|at| now.since(at) < ENDED_APPS_KEPT));
        memory.ended_read_at = Some(now);
    }
    let undated = apps.iter_mut().filter(|app| app.state == AppState::Accepted && app.attempt.is_none());
    for app in undated.filter(|app| app.submitted.is_some()).take(MOST_ATTEMPTS_READ) {
        // Without it, the wait is counted from when we first saw it.
        let attempt = yarn.api.current_attempt(&app.id).await.ok().flatten().and_then(|attempt| attempt.model());
        app.attempt =
            attempt.map(|attempt| AppAttempt { started: yarn.api.clock().to_ours(attempt.started), ..attempt });
    }
    memory.live = apps.iter().map(|app| app.id.clone()).collect();
    apps.retain(|app| !memory.ended.contains_key(&app.id));
    apps.extend(memory.ended.values().cloned());
    Ok(Listed { rows: apps, gap })
}
