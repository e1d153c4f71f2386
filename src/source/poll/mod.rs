//! Keeps a snapshot fresh for a cluster that has to be polled, with one loop for each feed that someone is interested
//! in.
//!
//! A polled source implements [`Feed`] and [`Tracker`], and calls [`run`] from its `watch`.

pub mod ended_tasks;
pub mod outbox;
pub mod preemptions;
mod timer;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};

use self::outbox::Outbox;
use self::timer::PollTimer;
use crate::clock::wall_clock;
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::Delta;
use crate::model::table::Status;
use crate::model::time::Time;

/// One thing that is read from a cluster periodically, such as its list of nodes.
pub trait Feed: Clone + Debug + Ord + Send + Sync + 'static {
    /// The connection that feeds are read through.
    type Source: Clone + Send + Sync + 'static;
    /// What a feed keeps between polls, so that later polls can request less.
    type Cache: Default + Send;
    /// What one poll reads.
    type Observation: Send + 'static;

    /// After a poll, a feed pauses at least this many times as long as the reply took.
    const PAUSE_FACTOR: u32 = 10;

    /// The feeds that must run to answer `interests`.
    fn all_serving(interests: &Interests) -> BTreeSet<Self>;

    /// The tables that this feed fills. They go stale when a poll fails.
    fn tables(&self) -> Vec<Interest>;

    /// The time between polls while replies are quick.
    fn interval(&self) -> Duration;

    /// Reads the feed once. The error is the status that its tables get.
    fn poll(
        &self,
        source: &Self::Source,
        cache: &mut Self::Cache,
    ) -> impl Future<Output = Result<Polled<Self::Observation>, Status>> + Send;
}

/// The result of one poll, with the figures that set the pause before the next.
pub struct Polled<O> {
    pub observation: O,
    /// How many rows the reply had, if it grows with the cluster.
    pub rows: usize,
    /// The time spent on checking the reply. It is not counted as the cluster's response time.
    pub time_checking: Duration,
}

/// Turns what the feeds of one source read into deltas. It does no I/O.
pub trait Tracker<F: Feed> {
    /// The outbox that collects the tracker's deltas.
    fn outbox(&mut self) -> &mut Outbox;

    /// Publishes the changes and events that follow from one successful poll.
    fn observe(&mut self, observation: F::Observation, status: Status, now: Time);

    /// Drops what was kept for a feed that nobody wants any more.
    fn forget(&mut self, feed: &F);
}

/// What a feed's loop sends to [`run`] after each poll.
struct PollReport<F: Feed> {
    feed: F,
    /// `None` if the poll failed.
    observation: Option<F::Observation>,
    status: Status,
    at: Time,
}

/// Polls what `interests` asks for until `deltas` closes. A change of `refresh` makes every feed poll soon.
pub async fn run<F: Feed>(
    source: &F::Source,
    mut tracker: impl Tracker<F>,
    refresh: watch::Receiver<()>,
    mut interests: watch::Receiver<Interests>,
    deltas: mpsc::Sender<Vec<Delta>>,
) {
    let (reporter, mut reports) = mpsc::channel::<PollReport<F>>(4);
    // Dropping the set ends every loop.
    let mut loops = JoinSet::new();
    let mut running = BTreeMap::<F, AbortHandle>::new();
    let polling_began = Instant::now();
    interests.mark_changed();
    loop {
        tokio::select! {
            Ok(()) = interests.changed() => {
                let wanted = F::all_serving(&interests.borrow_and_update());
                for (feed, handle) in running.extract_if(.., |feed, _| !wanted.contains(feed)) {
                    handle.abort();
                    tracker.forget(&feed);
                    let scoped = feed.tables().into_iter().filter(Interest::is_scoped);
                    scoped.for_each(|table| tracker.outbox().publish(Delta::Forget(table)));
                }
                while loops.try_join_next().is_some() {}
                for feed in wanted {
                    running.entry(feed).or_insert_with_key(|feed| {
                        loops.spawn(poll_forever(source.clone(), feed.clone(), polling_began, refresh.clone(), reporter.clone()))
                    });
                }
            }
            Some(PollReport { feed, observation, status, at }) = reports.recv() => match observation {
                _ if !running.contains_key(&feed) => {}
                Some(observation) => tracker.observe(observation, status, at),
                None => {
                    for table in feed.tables() {
                        tracker.outbox().publish(Delta::status(table, status.clone()));
                    }
                }
            },
            () = deltas.closed() => return,
        }
        let batch = tracker.outbox().take_batch();
        if !batch.is_empty() && deltas.send(batch).await.is_err() {
            return;
        }
    }
}

/// Polls one feed and reports each result, until the task is aborted or `reporter` closes.
async fn poll_forever<F: Feed>(
    source: F::Source,
    feed: F,
    polling_began: Instant,
    mut refresh: watch::Receiver<()>,
    reporter: mpsc::Sender<PollReport<F>>,
) {
    let mut timer = PollTimer::new(feed.interval(), F::PAUSE_FACTOR);
    let mut cache = F::Cache::default();
    refresh.mark_unchanged();
    loop {
        let began = Instant::now();
        let result = feed.poll(&source, &mut cache).await;
        let time_checking = result.as_ref().map_or(Duration::ZERO, |polled| polled.time_checking);
        let took = began.elapsed().saturating_sub(time_checking);
        let at = wall_clock();
        let (observation, status, pause) = match result {
            Ok(Polled { observation, rows, .. }) => {
                timer.set_rows(rows);
                let pause = timer.after_success(took, polling_began.elapsed());
                let good_until = Some(at + timer::fresh_for(took, pause) + time_checking);
                (Some(observation), Status::Fresh { at, good_until }, pause)
            }
            Err(status) => {
                tracing::warn!(?feed, why = status.problem().map(tracing::field::display), "a poll failed");
                (None, status, timer.after_failure())
            }
        };
        if reporter.send(PollReport { feed: feed.clone(), observation, status, at }).await.is_err() {
            return;
        }
        // The pause is never shorter than the poll took, so that holding down the refresh key cannot overload the
        // cluster.
        let min_pause = timer::MIN_PAUSE.max(took);
        tokio::time::sleep(min_pause.min(pause)).await;
        let _ = tokio::time::timeout(pause.saturating_sub(min_pause), refresh.changed()).await;
    }
}
