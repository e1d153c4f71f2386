//! Reads MapReduce's limits on failures, and how near a job is to them, from its master's REST API.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{FailureTolerance, NoticeResponse};
use crate::debug_log::OkOrLog;
use crate::model::app::App;
use crate::model::units;
use crate::source::yarn::Yarn;
use crate::source::yarn::wire::cluster::DaemonConf;

const PREEMPTION_POLICY_KEY: &str = "yarn.app.mapreduce.am.preemption.policy";

#[derive(Deserialize)]
struct ConfReply {
    conf: JobConf,
}

/// A job's configuration, as its master reports it.
#[derive(Deserialize)]
struct JobConf {
    property: Vec<JobProperty>,
}

#[derive(Deserialize)]
struct JobProperty {
    name: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
struct JobReply {
    job: AttemptCounts,
}

/// How many of a job's map and reduce attempts have failed or are running.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttemptCounts {
    failed_map_attempts: u32,
    failed_reduce_attempts: u32,
    running_map_attempts: u32,
    running_reduce_attempts: u32,
    reduces_total: u32,
}

impl JobConf {
    fn text(&self, key: &str) -> Option<&str> {
        self.property.iter().find(|property| property.name == key).map(|property| property.value.trim())
    }

    fn number(&self, key: &str) -> Option<i64> {
        self.text(key)?.parse().ok()
    }
}

async fn ask<T: DeserializeOwned>(yarn: &Yarn, app: &App, below: &[&str]) -> Option<T> {
    yarn.api.ask_mapreduce(&app.id, below).await.ok_or_log("ask MapReduce")
}

async fn conf(yarn: &Yarn, app: &App) -> Option<JobConf> {
    Some(ask::<ConfReply>(yarn, app, &["conf"]).await?.conf)
}

/// The job's own limit on attempts of its master, or `None` if it cannot be read.
pub async fn max_attempts(yarn: &Yarn, app: &App) -> Option<i64> {
    conf(yarn, app).await?.number("mapreduce.am.max-attempts")
}

/// How the job responds to a preemption notice. The default policy ignores it. If the job's settings cannot be read,
/// the ResourceManager's are used in their place.
pub async fn notice_response(yarn: &Yarn, app: &App, site: &DaemonConf) -> NoticeResponse {
    let own = conf(yarn, app).await;
    match own.as_ref().map_or_else(|| site.text(PREEMPTION_POLICY_KEY), |conf| conf.text(PREEMPTION_POLICY_KEY)) {
        Some(class) if !class.ends_with(".NoopAMPreemptionPolicy") => NoticeResponse::ReleasesTasks,
        _ => NoticeResponse::Ignores,
    }
}

/// Whether the job survives one more failure. `live_workers` is YARN's count of its workers, which falls before the job
/// learns of a failure.
pub async fn failure_tolerance(yarn: &Yarn, app: &App, live_workers: usize) -> Option<FailureTolerance> {
    let (conf, reply) = tokio::join!(conf(yarn, app), ask::<JobReply>(yarn, app, &[]));
    compare_with_limits(&conf?, &reply?.job, live_workers as i64)
}

/// Compares the job's failures with its limits, in the worst case: that all failures so far were of one task, and that
/// the same task is now signalled.
fn compare_with_limits(conf: &JobConf, counts: &AttemptCounts, live_workers: i64) -> Option<FailureTolerance> {
    let running = i64::from(counts.running_map_attempts) + i64::from(counts.running_reduce_attempts);
    let unreported = (running - live_workers).max(0);
    let limit_and_failures =
        |key: &'static str, failed: u32| Some((key, conf.number(key)?, i64::from(failed) + unreported));
    let maps = limit_and_failures("mapreduce.map.maxattempts", counts.failed_map_attempts)?;
    let reduces = limit_and_failures("mapreduce.reduce.maxattempts", counts.failed_reduce_attempts)
        .filter(|_| counts.reduces_total > 0);
    let (key, limit, failed) =
        reduces.into_iter().chain([maps]).min_by_key(|(_, limit, failed)| limit.saturating_sub(*failed))?;
    let reason = format!(
        "MapReduce counts it as a failure, the job fails when one task has failed {} ({key}), and it has had {}",
        units::counted(limit, "time"),
        units::counted(failed, "failure")
    );
    Some(if failed + 1 < limit { FailureTolerance::WithinLimit(reason) } else { FailureTolerance::Unknown(reason) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fourth_signal_may_fail_a_job_even_before_it_has_counted_the_third() {
        let conf =
            JobConf { property: vec![JobProperty { name: "mapreduce.map.maxattempts".into(), value: "4".into() }] };
        let has_spare = |failed_map_attempts, live_workers| {
            let counts = AttemptCounts {
                failed_map_attempts,
                failed_reduce_attempts: 0,
                running_map_attempts: 2,
                running_reduce_attempts: 0,
                reduces_total: 0,
            };
            matches!(compare_with_limits(&conf, &counts, live_workers), Some(FailureTolerance::WithinLimit(_)))
        };
        assert_eq!([has_spare(2, 2), has_spare(3, 2), has_spare(2, 1)], [true, false, false]);
    }
}
