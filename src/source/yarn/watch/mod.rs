//! Keeps a snapshot fresh by polling: one loop for each feed that someone has an interest in.

mod ages;
mod census;
mod changes;
mod feed;
mod load;
mod pace;
mod preemption_total;
mod preemptions;
mod queues;
mod settings;
mod tracker;

use std::collections::BTreeMap;
use std::time::Instant;

use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};

use self::feed::{Feed, Memory, Observation};
use self::pace::Pace;
use self::tracker::{Report, Tracker};
use super::Yarn;
use crate::model::interest::Interests;
use crate::model::snapshot::Delta;
use crate::model::table::Status;
use crate::source::wall_clock;

pub(super) async fn run(yarn: &Yarn, mut interests: watch::Receiver<Interests>, deltas: mpsc::Sender<Vec<Delta>>) {
    let (reporter, mut reports) = mpsc::channel(4);
    let mut failovers = yarn.api.managers.changes();
    let mut tracker = Tracker::default();
    // Dropping the set ends every poller.
    let mut pollers = JoinSet::new();
    let mut running = BTreeMap::<Feed, AbortHandle>::new();
    interests.mark_changed();
    loop {
        let batch = tokio::select! {
            Ok(()) = interests.changed() => {
                let wanted = Feed::all_serving(&interests.borrow_and_update());
                let unwanted: Vec<_> = running.extract_if(.., |feed, _| !wanted.contains(feed)).collect();
                unwanted.iter().for_each(|(_, poller)| poller.abort());
                while pollers.try_join_next().is_some() {}
                for feed in wanted {
                    let start = || pollers.spawn(poll(yarn.clone(), feed.clone(), reporter.clone()));
                    running.entry(feed.clone()).or_insert_with(start);
                }
                unwanted.into_iter().flat_map(|(feed, _)| tracker.forget(&feed)).collect()
            }
            Some(report) = reports.recv() => {
                let report: Report = report;
                if running.contains_key(&report.feed) { tracker.take(report) } else { Vec::new() }
            }
            Ok(()) = failovers.changed() => {
                yarn.refresh.send_replace(());
                Vec::new()
            }
            () = deltas.closed() => return,
        };
        if !batch.is_empty() && deltas.send(batch).await.is_err() {
            return;
        }
    }
}

async fn poll(yarn: Yarn, feed: Feed, reporter: mpsc::Sender<Report>) {
    let mut refresh = yarn.refresh.subscribe();
    let mut pace = Pace::new(feed.interval());
    let mut memory = Memory::default();
    loop {
        let began = Instant::now();
        let result = feed.fetch(&yarn, &mut memory).await;
        let whole_time = began.elapsed();
        let took = whole_time.saturating_sub(std::mem::take(&mut memory.comparison.spent));
        let at = wall_clock();
        pace.allow_for(result.as_ref().map_or(0, Observation::rows));
        let (status, pause) = match &result {
            Ok(_) => (
                Status::Fresh { at, good_until: Some(at + pace.shelf_life(took) + (whole_time - took)) },
                pace.after_success(took),
            ),
            Err(fault) => (fault.status(), pace.after_failure()),
        };
        let term = yarn.api.managers.active().term;
        if reporter.send(Report { feed: feed.clone(), observation: result.ok(), status, at, term }).await.is_err() {
            return;
        }
        // Even a key held down on "refresh" leaves the cluster as long idle as it was busy.
        tokio::time::sleep(pace::LEAST_PAUSE.max(took).min(pause)).await;
        let rest = pause.saturating_sub(pace::LEAST_PAUSE.max(took));
        let _ = tokio::time::timeout(rest, refresh.changed()).await;
    }
}

#[cfg(test)]
mod tests;
