//! MapReduce's limits on failures, and how near a job is to them, from its master's REST API.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Obedience, Tolerance, ask_master};
use crate::model::app::App;
use crate::model::units;
use crate::source::yarn::Yarn;
use crate::source::yarn::wire::cluster::Settings;

const PREEMPTION_POLICY: &str = "yarn.app.mapreduce.am.preemption.policy";

#[derive(Deserialize)]
struct ConfReply {
    conf: JobConf,
}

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
    let job = app.id.raw().replacen("application_", "job_", 1);
    ask_master(yarn, app, &[&["ws", "v1", "mapreduce", "jobs", &job], below].concat(), None).await
}

async fn conf(yarn: &Yarn, app: &App) -> Option<JobConf> {
    Some(ask::<ConfReply>(yarn, app, &["conf"]).await?.conf)
}

pub async fn attempts(yarn: &Yarn, app: &App) -> Option<i64> {
    conf(yarn, app).await?.number("mapreduce.am.max-attempts")
}

/// The default policy does nothing. Where the job cannot be asked, the site's settings stand for it.
pub async fn obedience(yarn: &Yarn, app: &App, site: &Settings) -> Obedience {
    let own = conf(yarn, app).await;
    match own.as_ref().map_or_else(|| site.text(PREEMPTION_POLICY), |conf| conf.text(PREEMPTION_POLICY)) {
        Some(class) if !class.ends_with(".NoopAMPreemptionPolicy") => Obedience::Obeys,
        _ => Obedience::Ignores,
    }
}

/// `live_workers` is YARN's count, which falls before the job hears of a failure.
pub async fn tolerance(yarn: &Yarn, app: &App, live_workers: usize) -> Option<Tolerance> {
    let (conf, reply) = tokio::join!(conf(yarn, app), ask::<JobReply>(yarn, app, &[]));
    judge(&conf?, &reply?.job, live_workers as i64)
}

/// The failures so far are taken to be all one task's, and that task to be signalled.
fn judge(conf: &JobConf, counts: &AttemptCounts, live_workers: i64) -> Option<Tolerance> {
    let running = i64::from(counts.running_map_attempts) + i64::from(counts.running_reduce_attempts);
    let unheard = (running - live_workers).max(0);
    let standing = |key: &'static str, failed: u32| Some((key, conf.number(key)?, i64::from(failed) + unheard));
    let maps = standing("mapreduce.map.maxattempts", counts.failed_map_attempts)?;
    let reduces =
        standing("mapreduce.reduce.maxattempts", counts.failed_reduce_attempts).filter(|_| counts.reduces_total > 0);
    let (key, limit, failed) =
        reduces.into_iter().chain([maps]).min_by_key(|(_, limit, failed)| limit.saturating_sub(*failed))?;
    let words = format!(
        "MapReduce counts it as a failure, the job fails when one task has failed {} ({key}), and it has had {}",
        units::counted(limit, "time"),
        units::counted(failed, "failure")
    );
    Some(if failed + 1 < limit { Tolerance::Spare(words) } else { Tolerance::Unknown(words) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fourth_signal_may_fail_a_job_even_before_it_has_heard_of_the_third() {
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
            matches!(judge(&conf, &counts, live_workers), Some(Tolerance::Spare(_)))
        };
        assert_eq!([has_spare(2, 2), has_spare(3, 2), has_spare(2, 1)], [true, false, false]);
    }
}
