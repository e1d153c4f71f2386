//! The console's tape, on a thread of its own so that no key waits for packing or seeking.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use tokio::sync::watch;

use super::RecordingError;
use super::moment::Moment;
use super::scribe::{Draft, Effort, Scribe};
use super::tape::Tape;
use super::timeline::Timeline;
use crate::debug_log::OkOrLog;
use crate::model::interest::{Interest, Interests};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::Status;
use crate::model::time::Time;
use crate::settings::private;

const KEPT_FOR: Duration = Duration::from_hours(1);
/// Past this, less than an hour is kept.
const MOST_BYTES: usize = 64 << 20;

type Job = Box<dyn FnOnce(&mut Works) + Send>;

/// Its thread does one job at a time, in order, and ends when this is dropped.
pub struct Deck {
    draft: Draft,
    jobs: mpsc::Sender<Job>,
    timeline: watch::Receiver<Option<Timeline>>,
}

struct Works {
    tape: Tape,
    scribe: Scribe,
    timeline: watch::Sender<Option<Timeline>>,
}

impl Deck {
    pub fn new(tape: Tape) -> Self {
        let (jobs, queue) = mpsc::channel::<Job>();
        let (sender, timeline) = watch::channel((!tape.is_empty()).then(|| tape.timeline.clone()));
        let draft = Draft::new(tape.name.clone());
        let mut works = Works { tape, scribe: Scribe::new(Effort::Light, Time(0)), timeline: sender };
        std::thread::spawn(move || queue.into_iter().for_each(|job| job(&mut works)));
        Self { draft, jobs, timeline }
    }

    fn order(&self, job: impl FnOnce(&mut Works) + Send + 'static) {
        let _ = self.jobs.send(Box::new(job));
    }

    /// `None` until something has been kept.
    pub fn timeline(&self) -> Option<Timeline> {
        self.timeline.borrow().clone()
    }

    /// Call it before `deltas` are applied to `before`.
    pub fn note(&mut self, at: Time, deltas: &[Delta], before: &Snapshot) {
        self.draft.note(at, deltas, before);
    }

    /// Adds what was noted to the tape. Call it at every [`BEAT`](super::BEAT).
    pub fn keep(&mut self, now: Time, live: &Snapshot) {
        let draft = self.draft.take();
        let live = live.clone();
        self.order(move |works| works.keep(draft, now, &live));
    }

    pub fn seek(
        &self,
        at: Time,
        interests: Interests,
        reply: impl FnOnce(Result<Moment, RecordingError>) + Send + 'static,
    ) {
        self.order(move |works| reply(works.tape.moment(at).map(|moment| moment.answering(&interests))));
    }

    /// Frees what makes the next seek quick.
    pub fn rest(&self) {
        self.order(|works| works.tape.cursor = None);
    }

    /// Writes the tape to a new file, and says how long it is.
    pub fn save(&self, path: PathBuf, reply: impl FnOnce(Result<Duration, RecordingError>) + Send + 'static) {
        self.order(|Works { tape, .. }| {
            let length = tape.timeline.end.since(tape.timeline.start);
            reply(save(tape, &path).map(|()| length).map_err(|cause| RecordingError::Unwritable { path, cause }));
        });
    }
}

impl Works {
    fn keep(&mut self, draft: Draft, now: Time, live: &Snapshot) {
        if self.tape.is_empty() && Interest::VITAL.iter().any(|interest| *live.status(interest) == Status::Loading) {
            return;
        }
        // What cannot be packed shows as a gap.
        for block in self.scribe.write(draft, now, live).ok_or_log("add to the rewind buffer").unwrap_or_default() {
            let _ = self.tape.push(block);
        }
        self.tape.trim(now - KEPT_FOR, MOST_BYTES);
        self.timeline.send_replace((!self.tape.is_empty()).then(|| self.tape.timeline.clone()));
    }
}

fn save(tape: &Tape, path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    private::create_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    tape.write_to(&mut file)?;
    file.flush()?;
    file.as_file().sync_all()?;
    Ok(file.persist_noclobber(path).map(drop)?)
}
