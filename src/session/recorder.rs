//! Watches a source, and writes what it says to a file.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{Session, Subscription};
use crate::clock::{clock_set_back, wall_clock};
use crate::diagnose::why;
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::task::TaskScope;
use crate::model::text::Text;
use crate::model::units;
use crate::recording::RecordingError;
use crate::recording::Shelf;
use crate::recording::block::Block;
use crate::recording::scribe::{BEAT, Draft, Effort, Scribe};

/// How long the first entry waits for slow tables, so that a recording starts with all of them.
const FIRST_LOOK: Duration = Duration::from_secs(3);
/// A closer look costs the cluster two requests for each app.
const MOST_LOOKED_AT: usize = 3;
/// While the file cannot be written, this much waits in memory. What comes after it is a gap.
const MOST_UNWRITTEN_BYTES: usize = 32 << 20;
const SET_BACK_WORTH_TELLING: Duration = Duration::from_secs(5);

/// Records for `length`, or until `stop`. Only at the start does a cluster that is down, or a full disk, end it.
/// Later trouble is told to `warn`.
pub async fn record(
    session: &Session,
    shelf: Shelf,
    length: Option<Duration>,
    stop: impl Future<Output = ()>,
    warn: fn(&str),
) -> Result<(), RecordingError> {
    let mut stop = pin!(stop);
    let mut snapshot = Snapshot::default();
    let mut subscription = session.subscribe(interests(&snapshot));
    tokio::select! {
        result = first_look(&mut subscription, &mut snapshot) => result?,
        () = &mut stop => return Err(RecordingError::NoData("it was stopped before the cluster answered".into())),
    }
    let scribe = Scribe::new(Effort::Thorough, shelf.end().unwrap_or_default());
    let mut recorder = Recorder {
        shelf,
        scribe,
        draft: Draft::new(session.name()),
        unwritten: Vec::new(),
        last_failure: None,
        told_set_back: Duration::ZERO,
        warn,
    };
    recorder.write(&snapshot)?;

    let mut over = pin!(sleep(length.unwrap_or(Duration::MAX)));
    let mut beats = interval(BEAT);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    beats.reset();
    loop {
        tokio::select! {
            biased;
            () = &mut stop => break,
            () = &mut over => break,
            _ = beats.tick() => {
                recorder.beat(session.name(), &snapshot);
                subscription.want(interests(&snapshot));
            }
            batch = subscription.deltas.recv() => {
                let Some(batch) = batch else { break };
                recorder.draft.note(wall_clock(), &batch, &snapshot);
                batch.into_iter().for_each(|delta| snapshot.apply(delta));
            }
        }
    }
    recorder.write(&snapshot)?;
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
    /// The blocks that the file has yet to take.
    unwritten: Vec<Block>,
    last_failure: Option<String>,
    told_set_back: Duration,
    warn: fn(&str),
}

impl Recorder {
    /// Writes what is new, and rides out a failure.
    fn beat(&mut self, cluster: Text, snapshot: &Snapshot) {
        let written = self.write(snapshot);
        let result = written.and_then(|()| if self.shelf.is_full() { self.rotate(cluster, snapshot) } else { Ok(()) });
        let failure = result.err().map(|error| error.to_string());
        match &failure {
            _ if failure == self.last_failure => {}
            Some(why) => {
                (self.warn)(&format!("{why}; recording goes on in memory, and is written once that is mended"))
            }
            None => (self.warn)("the file is being written again"),
        }
        self.last_failure = failure;

        let set_back = clock_set_back();
        if set_back >= self.told_set_back + SET_BACK_WORTH_TELLING {
            self.told_set_back = set_back;
            (self.warn)(&format!(
                "this machine's clock was set back by {}; the recording keeps to the earlier clock, so its times are ahead",
                units::age(set_back)
            ));
        }
    }

    fn write(&mut self, snapshot: &Snapshot) -> Result<(), RecordingError> {
        let draft = self.draft.take();
        if self.unwritten.iter().map(|block| block.body.len()).sum::<usize>() < MOST_UNWRITTEN_BYTES {
            let blocks = self.scribe.write(draft, wall_clock(), snapshot);
            self.unwritten.extend(blocks.map_err(|cause| self.shelf.unwritable(cause))?);
        } else {
            self.scribe.start_afresh();
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<(), RecordingError> {
        self.shelf.append(&self.unwritten).map_err(|cause| self.shelf.unwritable(cause))?;
        self.unwritten.clear();
        Ok(())
    }

    fn close(&mut self) -> Result<(), RecordingError> {
        self.shelf.append(&[self.scribe.end()]).map_err(|cause| self.shelf.unwritable(cause))
    }

    /// The next file starts at the very time that this one ends, so the two join with no gap.
    fn rotate(&mut self, cluster: Text, snapshot: &Snapshot) -> Result<(), RecordingError> {
        self.close()?;
        let state = self.scribe.restate(cluster, self.shelf.end().unwrap_or_default(), snapshot);
        self.unwritten.push(state.map_err(|cause| self.shelf.unwritable(cause))?);
        self.shelf.rotate()?;
        self.flush()
    }
}
