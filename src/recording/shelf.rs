//! The file that a recorder writes, and the older ones that it has set aside.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::RecordingError;
use super::block::{Block, FIRST_LINE};
use super::contents::{Contents, Ending};
use super::scribe::BEAT;
use crate::clock::wall_clock;
use crate::debug_log::OkOrLog;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::settings::private;

const STAMP: &str = "%Y%m%dT%H%M%S%3fZ";

/// When to set a file aside and begin another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rotation {
    pub bytes: Option<u64>,
    pub age: Option<Duration>,
    /// How many of those set aside to keep; `None` keeps them all.
    pub keep: Option<NonZeroUsize>,
}

pub struct Shelf {
    path: PathBuf,
    rotation: Rotation,
    /// Locked, so that two recorders never mix their blocks.
    file: File,
    /// The first and the last time in it.
    span: Option<(Time, Time)>,
}

impl Shelf {
    /// A recording of the same cluster is carried on, and nothing is ever overwritten.
    pub fn open(path: &Path, cluster: &Text, rotation: Rotation, now: Time) -> Result<Self, RecordingError> {
        let mut shelf = Self { path: path.to_owned(), rotation, file: lock(path)?, span: None };
        let (start, end, ending) = match Contents::read(path) {
            Ok(Contents { name, .. }) if name != *cluster => {
                return Err(RecordingError::OtherCluster {
                    path: path.to_owned(),
                    found: name,
                    wanted: cluster.clone(),
                });
            }
            Ok(Contents { start, end, ending, .. }) => (start, end, ending),
            Err(RecordingError::Empty(_)) if shelf.bytes() == 0 => return shelf.made_private(),
            Err(RecordingError::Empty(_)) => (shelf.modified(), Time(0), Ending::Torn),
            Err(RecordingError::NotARecording(path)) => return Err(RecordingError::InTheWay(path)),
            Err(other) => return Err(other),
        };
        shelf.span = Some((start, end));
        // A tear would be warned of at every reading. And times in one file never go back, as the clock may have.
        if ending == Ending::Torn || end.since(now) > BEAT {
            private::tighten(path).map_err(|cause| shelf.unwritable(cause))?;
            shelf.rotate()?;
        }
        shelf.made_private()
    }

    fn made_private(self) -> Result<Self, RecordingError> {
        private::tighten(&self.path).map_err(|cause| self.unwritable(cause))?;
        Ok(self)
    }

    fn modified(&self) -> Time {
        let modified = self.file.metadata().and_then(|file| file.modified()).ok();
        modified
            .and_then(|time| jiff::Timestamp::try_from(time).ok())
            .map_or_else(wall_clock, |time| Time(time.as_millisecond()))
    }

    /// The last time in the file, if it has any.
    pub fn end(&self) -> Option<Time> {
        self.span.map(|(_, end)| end)
    }

    fn bytes(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    pub fn unwritable(&self, cause: io::Error) -> RecordingError {
        RecordingError::Unwritable { path: self.path.clone(), cause }
    }

    /// Returns once they would survive a power cut. If it fails, the file is as it was.
    pub fn append(&mut self, blocks: &[Block]) -> io::Result<()> {
        let mut bytes = if self.span.is_none() { FIRST_LINE.to_vec() } else { Vec::new() };
        for block in blocks {
            bytes.extend(block.to_bytes()?);
        }
        let length = self.file.metadata()?.len();
        if let Err(cause) = self.file.write_all(&bytes).and_then(|()| self.file.sync_data()) {
            self.file.set_len(length).ok_or_log("remove a half-written block from the recording");
            return Err(cause);
        }
        for until in blocks.iter().map(|block| block.head.until) {
            self.span = Some((self.span.map_or(until, |(start, _)| start), until));
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        let is_old = |(age, (start, end)): (Duration, (Time, Time))| end.since(start) >= age;
        self.rotation.bytes.is_some_and(|most| self.bytes() >= most)
            || self.rotation.age.zip(self.span).is_some_and(is_old)
    }

    /// Names the file after its start, and begins an empty one.
    pub fn rotate(&mut self) -> Result<(), RecordingError> {
        let start = self.span.map_or_else(wall_clock, |(start, _)| start);
        let name = |later| self.aside(&Time(start.0.saturating_add(later)).timestamp().unwrap_or_default());
        let free = (0..1_000).map(name).find(|name| !name.exists());
        let aside = free.ok_or_else(|| self.unwritable(ErrorKind::AlreadyExists.into()))?;
        fs::rename(&self.path, &aside).map_err(|cause| self.unwritable(cause))?;
        self.file = lock(&self.path).inspect_err(|_| {
            fs::rename(&aside, &self.path).ok_or_log("undo the rotation of the recording");
        })?;
        self.span = None;
        self.prune().map_err(|cause| self.unwritable(cause))
    }

    /// `prod.rec` becomes `prod.20260301T031209000Z.rec`.
    fn aside(&self, start: &jiff::Timestamp) -> PathBuf {
        let extension = self.path.extension().map(|extension| format!(".{}", extension.display()));
        self.path.with_extension(format!("{}{}", start.strftime(STAMP), extension.unwrap_or_default()))
    }

    /// Removes only files with a name that `aside` could have given.
    fn prune(&self) -> io::Result<()> {
        let Some(keep) = self.rotation.keep else { return Ok(()) };
        let is_ours = |name: &std::ffi::OsStr| {
            let start = |part| jiff::civil::DateTime::strptime(STAMP, part).ok();
            let starts = name.to_str().into_iter().flat_map(|name| name.split('.')).filter_map(start);
            starts
                .filter_map(|start| jiff::tz::TimeZone::UTC.to_timestamp(start).ok())
                .any(|start| self.aside(&start).file_name() == Some(name))
        };
        let siblings = fs::read_dir(Path::new(".").join(&self.path).with_file_name(""))?.flatten();
        let mut older: Vec<_> = siblings.filter(|file| is_ours(&file.file_name())).map(|file| file.path()).collect();
        older.sort();
        older.iter().rev().skip(keep.get()).try_for_each(fs::remove_file)
    }
}

impl Drop for Shelf {
    /// A recorder that never had anything to write leaves no file.
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|file| file.len() == 0) {
            fs::remove_file(&self.path).ok_or_log("remove an empty recording");
        }
    }
}

fn lock(path: &Path) -> Result<File, RecordingError> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(RecordingError::InTheWay(path.to_owned()));
    }
    let file = private::file().open(path);
    let file = file.map_err(|cause| RecordingError::Unwritable { path: path.to_owned(), cause })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(RecordingError::Busy(path.to_owned())),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}
