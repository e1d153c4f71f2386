//! Watches a source, and writes what it says to a file.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::RecordingError;
use super::scribe::{BEAT, Draft, Effort, Scribe};
use super::shelf::Shelf;
use crate::diagnose::why;
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::task::TaskScope;
use crate::model::time::Time;
use crate::source::session::{Session, Subscription};
use crate::source::wall_clock;

/// How long the first entry waits for slow tables, so that a recording starts with all of them.
const FIRST_LOOK: Duration = Duration::from_secs(3);
/// A closer look costs the cluster two requests for each app.
const MOST_LOOKED_AT: usize = 3;

/// Records for `length`, or until `stop`. Only at the start does a cluster that is down end it.
pub async fn record(
    session: &Session,
    shelf: Shelf,
    length: Option<Duration>,
    stop: impl Future<Output = ()>,
) -> Result<(), RecordingError> {
    let (mut stop, mut snapshot) = (pin!(stop), Snapshot::default());
    let mut subscription = session.subscribe(interests(&snapshot));
    tokio::select! {
        result = first_look(&mut subscription, &mut snapshot) => result?,
        () = &mut stop => return Err(RecordingError::NoData("it was stopped before the cluster answered".into())),
    }
    let scribe = Scribe::new(Effort::Thorough, shelf.end().unwrap_or_default());
    let mut recorder = Recorder { shelf, scribe, draft: Draft::new(session.name()) };
    recorder.write(wall_clock(), &snapshot)?;

    let (mut over, mut beats) = (pin!(sleep(length.unwrap_or(Duration::MAX))), interval(BEAT));
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    beats.reset();
    loop {
        tokio::select! {
            biased;
            () = &mut stop => break,
            () = &mut over => break,
            _ = beats.tick() => {
                recorder.write(wall_clock(), &snapshot)?;
                if recorder.shelf.is_full() {
                    recorder.rotate(session, &snapshot)?;
                }
                let wanted = interests(&snapshot);
                if *subscription.interests.borrow() != wanted {
                    subscription.interests.send_replace(wanted);
                }
            }
            batch = subscription.deltas.recv() => {
                let Some(batch) = batch else { break };
                recorder.draft.note(wall_clock(), &batch, &snapshot);
                batch.into_iter().for_each(|delta| snapshot.apply(delta));
            }
        }
    }
    recorder.write(wall_clock(), &snapshot)?;
    recorder.close()
}

fn interests(snapshot: &Snapshot) -> Interests {
    let unclear = snapshot.waits.iter().filter(|wait| why::needs_evidence(wait)).take(MOST_LOOKED_AT);
    let always = [Interest::Tasks(TaskScope::All), Interest::Census, Interest::Settings, Interest::Deeds];
    let evidence = unclear.map(|wait| Interest::Evidence(wait.app.clone()));
    Interest::overview().into_iter().chain(always).chain(evidence).collect()
}

async fn first_look(subscription: &mut Subscription, snapshot: &mut Snapshot) -> Result<(), RecordingError> {
    let _ = timeout(FIRST_LOOK, subscription.settle(snapshot)).await;
    while Interest::VITAL.iter().all(|interest| snapshot.status(interest).read_at().is_none()) {
        let is_awaited = Interest::VITAL.iter().any(|interest| *snapshot.status(interest) == Status::Loading);
        if !is_awaited || !subscription.advance(snapshot).await {
            let why = snapshot.totals.status.problem().cloned();
            return Err(RecordingError::NoData(why.unwrap_or_else(|| "the cluster said nothing".into())));
        }
    }
    Ok(())
}

struct Recorder {
    shelf: Shelf,
    scribe: Scribe,
    draft: Draft,
}

impl Recorder {
    fn write(&mut self, now: Time, snapshot: &Snapshot) -> Result<(), RecordingError> {
        let blocks = self.scribe.write(self.draft.take(), now, snapshot);
        blocks.and_then(|blocks| self.shelf.append(&blocks)).map_err(|cause| self.shelf.unwritable(cause))
    }

    fn close(&mut self) -> Result<(), RecordingError> {
        self.shelf.append(&[self.scribe.end()]).map_err(|cause| self.shelf.unwritable(cause))
    }

    /// The next file starts at the very time that this one ends, so the two join with no gap.
    fn rotate(&mut self, session: &Session, snapshot: &Snapshot) -> Result<(), RecordingError> {
        let state = self.scribe.restate(session.name(), self.shelf.end().unwrap_or_default(), snapshot);
        self.close()?;
        self.shelf.rotate()?;
        state.and_then(|state| self.shelf.append(&[state])).map_err(|cause| self.shelf.unwritable(cause))
    }
}
