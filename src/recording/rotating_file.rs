//! The file that a recorder appends to, and its rotation by size or age.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::RecordingError;
use super::block_encoder::FLUSH_INTERVAL;
use super::file_format::{Block, FIRST_LINE};
use super::file_scan::{FileContents, FileEnding};
use crate::clock::wall_clock;
use crate::debug_log::OkOrLog;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::settings::file_permissions;

/// The format of the start time in the name of a rotated file.
const TIMESTAMP_FORMAT: &str = "%Y%m%dT%H%M%S%3fZ";

/// When to rotate a recording's file, and how many rotated files to keep.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rotation {
    pub bytes: Option<u64>,
    pub age: Option<Duration>,
    /// How many rotated files to keep. `None` keeps them all.
    pub keep: Option<NonZeroUsize>,
}

/// A recording's file that is open for appending, and is renamed when it is full.
pub struct RotatingFile {
    path: PathBuf,
    rotation: Rotation,
    /// The current file. It is locked, so that two recorders never mix their blocks.
    file: File,
    /// The first and the last time in the current file, or `None` if it is empty.
    span: Option<(Time, Time)>,
}

impl RotatingFile {
    /// Opens or creates the file at `path`. A recording of the same cluster is continued, and nothing is ever
    /// overwritten.
    pub fn open(path: &Path, cluster: &Text, rotation: Rotation, now: Time) -> Result<Self, RecordingError> {
        let mut opened = Self { path: path.to_owned(), rotation, file: lock(path)?, span: None };
        let (start, end, ending) = match FileContents::read(path) {
            Ok(FileContents { name, .. }) if name != *cluster => {
                return Err(RecordingError::OtherCluster {
                    path: path.to_owned(),
                    found: name,
                    wanted: cluster.clone(),
                });
            }
            Ok(FileContents { start, end, ending, .. }) => (start, end, ending),
            Err(RecordingError::Empty(_)) if opened.bytes() == 0 => return opened.made_private(),
            Err(RecordingError::Empty(_)) => (opened.modified(), Time(0), FileEnding::Torn),
            Err(RecordingError::NotARecording(path)) => return Err(RecordingError::InTheWay(path)),
            Err(other) => return Err(other),
        };
        opened.span = Some((start, end));
        // Two kinds of file are rotated instead of continued. One with a torn end would cause a warning at every
        // reading. One that ends in the future, because the clock was set back, would have times that go backwards.
        if ending == FileEnding::Torn || end.since(now) > FLUSH_INTERVAL {
            file_permissions::restrict_permissions(path).map_err(|cause| opened.write_error(cause))?;
            opened.rotate()?;
        }
        opened.made_private()
    }

    fn made_private(self) -> Result<Self, RecordingError> {
        file_permissions::restrict_permissions(&self.path).map_err(|cause| self.write_error(cause))?;
        Ok(self)
    }

    /// When the file was last modified, or the present time if that is unknown.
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

    pub fn write_error(&self, cause: io::Error) -> RecordingError {
        RecordingError::Unwritable { path: self.path.clone(), cause }
    }

    /// Appends `blocks`, and returns once they would survive a power cut. After a failure the file is unchanged.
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

    /// Whether the file has reached the size or the age at which it is rotated.
    pub fn is_full(&self) -> bool {
        let is_old = |(age, (start, end)): (Duration, (Time, Time))| end.since(start) >= age;
        self.rotation.bytes.is_some_and(|limit| self.bytes() >= limit)
            || self.rotation.age.zip(self.span).is_some_and(is_old)
    }

    /// Renames the file after its start time, opens an empty one in its place, and deletes the oldest rotated files.
    pub fn rotate(&mut self) -> Result<(), RecordingError> {
        let start = self.span.map_or_else(wall_clock, |(start, _)| start);
        let name =
            |offset_ms| self.rotated_path(&Time(start.0.saturating_add(offset_ms)).timestamp().unwrap_or_default());
        let free = (0..1_000).map(name).find(|name| !name.exists());
        let rotated = free.ok_or_else(|| self.write_error(ErrorKind::AlreadyExists.into()))?;
        fs::rename(&self.path, &rotated).map_err(|cause| self.write_error(cause))?;
        self.file = lock(&self.path).inspect_err(|_| {
            fs::rename(&rotated, &self.path).ok_or_log("undo the rotation of the recording");
        })?;
        self.span = None;
        self.prune().map_err(|cause| self.write_error(cause))
    }

    /// The path that the file gets when it is rotated: `prod.rec` becomes `prod.20260301T031209000Z.rec`.
    fn rotated_path(&self, start: &jiff::Timestamp) -> PathBuf {
        let extension = self.path.extension().map(|extension| format!(".{}", extension.display()));
        self.path.with_extension(format!("{}{}", start.strftime(TIMESTAMP_FORMAT), extension.unwrap_or_default()))
    }

    /// Deletes the oldest rotated files. Only files with a name that `rotated_path` could have given are considered.
    fn prune(&self) -> io::Result<()> {
        let Some(keep) = self.rotation.keep else { return Ok(()) };
        let is_rotated_file = |name: &std::ffi::OsStr| {
            let start = |part| jiff::civil::DateTime::strptime(TIMESTAMP_FORMAT, part).ok();
            let starts = name.to_str().into_iter().flat_map(|name| name.split('.')).filter_map(start);
            starts
                .filter_map(|start| jiff::tz::TimeZone::UTC.to_timestamp(start).ok())
                .any(|start| self.rotated_path(&start).file_name() == Some(name))
        };
        let siblings = fs::read_dir(Path::new(".").join(&self.path).with_file_name(""))?.flatten();
        let mut older: Vec<_> =
            siblings.filter(|file| is_rotated_file(&file.file_name())).map(|file| file.path()).collect();
        older.sort();
        older.iter().rev().skip(keep.get()).try_for_each(fs::remove_file)
    }
}

impl Drop for RotatingFile {
    /// A recorder that never had anything to write leaves no file.
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|file| file.len() == 0) {
            fs::remove_file(&self.path).ok_or_log("remove an empty recording");
        }
    }
}

/// Opens or creates the file at `path`, and locks it against other recorders.
fn lock(path: &Path) -> Result<File, RecordingError> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(RecordingError::InTheWay(path.to_owned()));
    }
    let file = file_permissions::append_options().open(path);
    let file = file.map_err(|cause| RecordingError::Unwritable { path: path.to_owned(), cause })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(RecordingError::Busy(path.to_owned())),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}
