//! Works out how many tasks have been preempted since the ResourceManager started.
//!
//! The Capacity Scheduler counts every order to kill a task, even for a task that it has already killed. A node that is
//! over its size repeats the order at each heartbeat until the task has stopped, so a drain of 4 tasks can count as 10.
//! Each app's own count is right, and the sum of those is the total for as long as the ResourceManager remembers every
//! app.

use crate::model::app::App;
use crate::model::preemption::{Accuracy, PreemptionTotals};
use crate::model::time::Time;
use crate::source::yarn::access::{RequestError, UnexpectedReply};
use crate::source::yarn::api::YarnApi;
use crate::source::yarn::wire::jmx::{self, PreemptionCounter};

/// The most apps whose counts are added up. Hadoop 3 remembers this many ended apps by default, and more would be too
/// many to read at each preemption.
const MOST_APPS_READ: i64 = 1_000;

/// Corrects the scheduler's preemption counter. It keeps its last reading, so that it reads the apps only when the
/// counter has moved.
#[derive(Default)]
pub struct PreemptionRecount(Option<CounterReading>);

/// One reading of the scheduler's counter, and the totals that were worked out from it.
struct CounterReading {
    manager_started: Option<Time>,
    counter: PreemptionCounter,
    totals: PreemptionTotals,
}

impl PreemptionRecount {
    pub async fn read(&mut self, api: &YarnApi) -> Result<PreemptionTotals, RequestError> {
        // This also finds the active manager: a standby would answer with its own idle figures.
        let manager_started = api.info().await?.started();
        let beans = api.beans(jmx::ROOT_QUEUE).await?;
        if beans.root_queue().is_none() {
            let server = api.managers.active().address.to_string().into();
            return Err(RequestError::NotYarn {
                server,
                what: UnexpectedReply::Other("a /jmx with no root queue".into()),
            });
        }
        let counter = beans
            .preempted()
            .ok_or_else(|| RequestError::Impossible("the cluster keeps no total of preemptions".into()))?;
        let last = self.0.as_ref().filter(|last| last.manager_started == manager_started);
        let totals = match last {
            _ if counter.tasks == 0 || !counter.counts_repeats => {
                PreemptionTotals { tasks: counter.tasks, memory_mb: counter.memory_mb, accuracy: Accuracy::Exact }
            }
            Some(last) if last.counter.tasks == counter.tasks => last.totals.clone(),
            _ => recount(api, &counter, manager_started).await.unwrap_or_else(|| upper_bound(&counter, last)),
        };
        self.0 = Some(CounterReading { manager_started, counter, totals: totals.clone() });
        Ok(totals)
    }
}

/// Adds up the preemptions of every app since the ResourceManager started, if there are few enough apps to read.
async fn recount(api: &YarnApi, counter: &PreemptionCounter, since: Option<Time>) -> Option<PreemptionTotals> {
    let submitted = counter.apps_submitted.filter(|apps| *apps <= MOST_APPS_READ)?;
    let live = api.live_apps().await.ok()?;
    let mut apps = api.ended_apps(api.clock().to_ours(since?)).await.ok()?;
    // An app that ended between the two calls is in both.
    apps.extend(live);
    apps.sort_by(|a, b| a.id.cmp(&b.id));
    apps.dedup_by(|a, b| a.id == b.id);
    sum(&apps, submitted)
}

/// The sum of the apps' own counts. `None` if an app has been forgotten, or hides its figures.
fn sum(apps: &[App], submitted: i64) -> Option<PreemptionTotals> {
    let total = |figure: fn(&App) -> Option<i64>| apps.iter().try_fold(0_i64, |sum, app| sum.checked_add(figure(app)?));
    let tasks = total(|app| app.preempted_tasks).filter(|_| apps.len() as i64 >= submitted)?;
    Some(PreemptionTotals { tasks, memory_mb: total(|app| app.preempted_mb), accuracy: Accuracy::Exact })
}

/// The counter, less the repeats that an earlier recount found.
fn upper_bound(counter: &PreemptionCounter, last: Option<&CounterReading>) -> PreemptionTotals {
    let repeats = last.map_or(0, |last| last.counter.tasks.saturating_sub(last.totals.tasks).max(0));
    let repeated_mb = last.and_then(|last| last.counter.memory_mb?.checked_sub(last.totals.memory_mb?)).unwrap_or(0);
    PreemptionTotals {
        tasks: counter.tasks.saturating_sub(repeats),
        memory_mb: counter.memory_mb.map(|mb| mb.saturating_sub(repeated_mb.max(0))),
        accuracy: Accuracy::AtMost,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_apps_give_the_total_only_if_all_are_there_and_readable() {
        let app = |tasks: Option<i64>| App { preempted_tasks: tasks, ..App::default() };
        assert_eq!(sum(&[app(Some(4)), app(Some(3))], 2).unwrap().tasks, 7);
        assert_eq!(sum(&[app(Some(4)), app(Some(3))], 3), None);
        assert_eq!(sum(&[app(Some(4)), app(None)], 2), None);
    }

    #[test]
    fn repeats_that_were_found_stay_out_of_a_later_bound() {
        let counter = |tasks| PreemptionCounter {
            tasks,
            memory_mb: Some(tasks * 1024),
            apps_submitted: None,
            counts_repeats: true,
        };
        let totals = PreemptionTotals { tasks: 4, memory_mb: Some(4096), accuracy: Accuracy::Exact };
        let last = CounterReading { manager_started: None, counter: counter(10), totals };
        let expected = PreemptionTotals { tasks: 6, memory_mb: Some(6144), accuracy: Accuracy::AtMost };
        assert_eq!(upper_bound(&counter(12), Some(&last)), expected);
    }
}
