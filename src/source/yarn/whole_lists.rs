//! Holds the lists of apps and nodes against the cluster's own totals.
//!
//! YARN leaves out the apps that a caller may not view, and does not say so. A list and the totals are read at
//! different moments, so a list is called short only after it has been read again, between two readings of the totals.

use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::access::Fault;
use super::api::Api;
use super::wire::cluster::Metrics;
use super::wire::nodes::NodeInfo;
use crate::clock::wall_clock;
use crate::debug_log::OkOrLog;
use crate::model::app::App;
use crate::model::cluster::Totals;
use crate::model::node::NodeState;
use crate::model::text::Text;
use crate::model::units::{count, counted};
use crate::source::planning::lookup::has_left;

const REREADS: usize = 2;
pub const REREAD_PAUSE: Duration = Duration::from_millis(400);
/// After the first time, a list that has come is not kept waiting longer than this for the totals.
const TOTALS_PATIENCE: Duration = Duration::from_secs(5);
/// A poller pays for rereading, or for totals that do not come, no more often than this.
const VERDICT_KEPT: Duration = Duration::from_secs(30);
/// An app is listed as finished once its master has said so, and is counted as running until that has exited.
const LONGEST_FINISHING: Duration = Duration::from_mins(10);

/// Rows, and why some may be missing.
pub struct Listed<T> {
    pub rows: Vec<T>,
    pub gap: Option<Text>,
}

/// What a poller remembers of its last comparison.
#[derive(Default)]
pub struct Comparison {
    /// When the list was last read again, and what that showed.
    verdict: Option<(Instant, Option<Text>)>,
    totals_failed_at: Option<Instant>,
    has_asked_for_totals: bool,
    /// The time that has gone on comparing, which says nothing of how slow the list is.
    pub spent: Duration,
}

/// A list that the totals count.
trait Counted: Sized {
    fn read(api: &Api) -> impl Future<Output = Result<Vec<Self>, Fault>> + Send;

    /// How many the totals may count that are rightly not in the list.
    fn leaving(_api: &Api) -> impl Future<Output = Result<i64, Fault>> + Send {
        async { Ok(0) }
    }

    /// Why `rows` cannot be taken as whole, when the totals could not be read.
    fn doubt_without_totals(api: &Api, rows: &[Self], fault: &Fault) -> impl Future<Output = Option<String>> + Send;

    /// What is missing from `rows`, which were read between the two totals.
    fn shortfall(rows: &[Self], totals: [&Metrics; 2], leaving: i64) -> Option<String>;
}

impl<T> Listed<T> {
    /// For a plan, which would be wrong if it were made from a part.
    pub fn whole(self) -> Result<Vec<T>, Fault> {
        self.gap.map_or(Ok(self.rows), |gap| Err(Fault::Impossible(gap)))
    }
}

impl Api {
    pub async fn listed_apps(&self, comparison: &mut Comparison) -> Result<Listed<App>, Fault> {
        compare(self, comparison).await
    }

    pub async fn listed_nodes(&self, comparison: &mut Comparison) -> Result<Listed<NodeInfo>, Fault> {
        compare(self, comparison).await
    }
}

async fn compare<T: Counted>(api: &Api, comparison: &mut Comparison) -> Result<Listed<T>, Fault> {
    let is_recent = |at: Instant| at.elapsed() < VERDICT_KEPT;
    if comparison.totals_failed_at.is_some_and(is_recent) {
        let gap = comparison.verdict.as_ref().and_then(|(_, gap)| gap.clone());
        return Ok(Listed { rows: T::read(api).await?, gap });
    }
    // A command that reads once has no later chance to compare.
    let patience = if comparison.has_asked_for_totals { TOTALS_PATIENCE } else { Duration::MAX };
    comparison.has_asked_for_totals = true;
    let timed_read = async { Ok((T::read(api).await?, Instant::now())) };
    let ((rows, came_at), first) =
        tokio::try_join!(timed_read, async { Ok::<_, Fault>(timeout(patience, api.metrics()).await) })?;
    let first = match first {
        Ok(Ok(totals)) => totals,
        failure => {
            comparison.totals_failed_at = Some(Instant::now());
            if let Ok(Err(fault)) = failure {
                let gap = T::doubt_without_totals(api, &rows, &fault).await.map(Text::from);
                comparison.verdict = Some((Instant::now(), gap));
            }
            comparison.spent += came_at.elapsed();
            return Ok(Listed { rows, gap: comparison.verdict.as_ref().and_then(|(_, gap)| gap.clone()) });
        }
    };
    comparison.totals_failed_at = None;
    let shortfall = T::shortfall(&rows, [&first, &first], 0);
    let listed = match (shortfall, &comparison.verdict) {
        (None, _) => {
            comparison.verdict.take_if(|(_, gap)| gap.is_some());
            Listed { rows, gap: None }
        }
        (Some(_), Some((at, gap))) if is_recent(*at) => Listed { rows, gap: gap.clone() },
        (Some(shortfall), _) => {
            let listed = reread(api, Listed { rows, gap: Some(shortfall.into()) }).await?;
            comparison.verdict = Some((Instant::now(), listed.gap.clone()));
            listed
        }
    };
    comparison.spent += came_at.elapsed();
    Ok(listed)
}

async fn totals(api: &Api) -> Option<Metrics> {
    timeout(TOTALS_PATIENCE, api.metrics()).await.ok_or_log("read the cluster's totals")?.ok()
}

async fn reread<T: Counted>(api: &Api, mut listed: Listed<T>) -> Result<Listed<T>, Fault> {
    for _ in 0..REREADS {
        tokio::time::sleep(REREAD_PAUSE).await;
        let Some(before) = totals(api).await else { break };
        let rows = T::read(api).await?;
        let leaving = T::leaving(api).await?;
        let Some(after) = totals(api).await else { break };
        listed = Listed { gap: T::shortfall(&rows, [&before, &after], leaving).map(Text::from), rows };
        if listed.gap.is_none() {
            break;
        }
    }
    Ok(listed)
}

/// The lower of two readings of a figure.
fn least(totals: [&Metrics; 2], figure: fn(&Totals) -> Option<i64>) -> i64 {
    totals.into_iter().map(|metrics| figure(&metrics.totals()).unwrap_or(0)).min().unwrap_or(0)
}

impl Counted for App {
    async fn read(api: &Api) -> Result<Vec<Self>, Fault> {
        api.live_apps().await
    }

    async fn leaving(api: &Api) -> Result<i64, Fault> {
        let ended = api.ended_apps(wall_clock() - LONGEST_FINISHING).await?;
        Ok(ended.iter().filter(|app| app.running_tasks > Some(0)).count() as i64)
    }

    /// The queues count their apps too.
    async fn doubt_without_totals(api: &Api, rows: &[Self], fault: &Fault) -> Option<String> {
        let in_queues = api.apps_in_queues().await.ok().flatten();
        let is_whole = in_queues.is_some_and(|apps| apps <= rows.len() as i64);
        (!is_whole).then(|| format!("the list may leave out apps, and the cluster's own count cannot be read: {fault}"))
    }

    /// The two count states differently, so all live apps are compared together.
    fn shortfall(rows: &[Self], [before, after]: [&Metrics; 2], leaving: i64) -> Option<String> {
        let live = least([before, after], |totals| {
            Some(totals.running_apps.unwrap_or(0).saturating_add(totals.waiting_apps.unwrap_or(0)))
        });
        let ended_meanwhile = after.ended_apps().saturating_sub(before.ended_apps()).max(0);
        ((rows.len() as i64).saturating_add(leaving).saturating_add(ended_meanwhile) < live).then(|| {
            format!(
                "the cluster counts {} and lists only {} to us; give --user a name that may view them all",
                counted(live, "live app"),
                count(rows.len() as i64)
            )
        })
    }
}

impl Counted for NodeInfo {
    async fn read(api: &Api) -> Result<Vec<Self>, Fault> {
        api.node_infos().await
    }

    /// YARN hides no node from anyone, so only an empty list is in doubt.
    async fn doubt_without_totals(_api: &Api, rows: &[Self], fault: &Fault) -> Option<String> {
        rows.is_empty().then(|| format!("no node is listed, and the cluster's own count cannot be read: {fault}"))
    }

    fn shortfall(rows: &[Self], totals: [&Metrics; 2], _leaving: i64) -> Option<String> {
        let nodes: Vec<_> = rows.iter().filter_map(NodeInfo::model).collect();
        let listed = nodes.iter().filter(|node| !has_left(node)).count() as i64;
        let present =
            least(totals, |totals| Some(totals.live_nodes?.saturating_add(totals.unhealthy_nodes.unwrap_or(0))));
        // Old releases list one lost node for each host, and count them all.
        let lost = least(totals, |totals| totals.lost_nodes);
        if listed < present {
            Some(format!("the cluster counts {} and lists only {}", counted(present, "node"), count(listed)))
        } else if lost > 0 && nodes.iter().all(|node| node.state != NodeState::Lost) {
            Some(format!("the cluster counts {} and lists none", counted(lost, "lost node")))
        } else {
            None
        }
    }
}
