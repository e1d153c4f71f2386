//! Reads a MapReduce job's progress and failures from its master.

use serde::Deserialize;

use crate::model::activity::{Activity, Completion, Work};
use crate::model::app::AppId;
use crate::model::text::Text;
use crate::source::yarn::api::YarnApi;

/// A job's failed attempts count as recent losses while there is one for every so many completed tasks. The master
/// does not say when they failed, and a long job collects a few in the ordinary way.
const COMPLETED_PER_FAILURE: i64 = 10;

#[derive(Deserialize)]
struct JobProgressReply {
    job: JobProgress,
}

/// The counts of a job's tasks.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobProgress {
    maps_total: u32,
    maps_completed: u32,
    reduces_total: u32,
    reduces_completed: u32,
    failed_map_attempts: u32,
    failed_reduce_attempts: u32,
}

pub async fn read(api: &YarnApi, app: &AppId) -> Result<Activity, Text> {
    let JobProgressReply { job } = api.ask_mapreduce(app, &[]).await?;
    let completion = |done: u32, total: u32| Completion { done: done.min(total).into(), total: total.into() };
    let maps = completion(job.maps_completed, job.maps_total);
    let reduces = completion(job.reduces_completed, job.reduces_total);
    let failed = i64::from(job.failed_map_attempts) + i64::from(job.failed_reduce_attempts);
    let recent_losses = if failed * COMPLETED_PER_FAILURE >= maps.done + reduces.done { failed } else { 0 };
    Ok(Activity { work: Work::MapReduce { maps, reduces }, recent_losses, spare: None })
}
