//! Writes one attempt's output to its log, and notes any that is not kept.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use super::free_space::AllowanceShare;
use super::{Disk, LogFolder};
use crate::model::text::Text;
use crate::settings::file_permissions;

/// Appends one attempt's output to its task's log. It touches the disk only once there is something to write.
pub struct LogWriter {
    folder: LogFolder,
    disk: Disk,
    /// The size at which a segment is full.
    segment_bytes: u64,
    /// The line that is written first, if an earlier attempt wrote anything.
    heading: String,
    segment: Option<LogSegment>,
    written: u64,
    /// How many bytes had been written when the free space was last checked.
    checked_at: u64,
    /// How many bytes had been written when the disk was last found to be above the floor.
    had_room_at: u64,
    /// Held while this task writes below the floor.
    share: Option<AllowanceShare>,
    /// Why some output was not kept. The scheduler can see it while the task still runs.
    pub loss: Arc<OnceLock<Text>>,
}

/// How much an attempt wrote, and whether all of it was kept.
#[derive(Default)]
pub struct LogSummary {
    pub bytes: u64,
    /// Why some of the output is not in the log.
    pub loss: Option<Text>,
}

/// The open file of one segment of a log.
struct LogSegment {
    file: File,
    /// The offset of the segment's first byte in the whole output.
    start: u64,
    length: u64,
}

impl LogWriter {
    pub(super) fn new(folder: LogFolder, attempt: u32, most_bytes: Option<u64>, disk: Disk) -> Self {
        Self {
            folder,
            disk,
            segment_bytes: most_bytes.map_or(u64::MAX, |bytes| bytes.div_ceil(2)),
            heading: format!("--- schedtop: attempt {attempt} ---\n"),
            segment: None,
            written: 0,
            checked_at: 0,
            had_room_at: 0,
            share: None,
            loss: Arc::default(),
        }
    }

    /// Appends `bytes` to the log. Whatever cannot be written is noted as lost.
    pub fn write(&mut self, bytes: &[u8]) {
        if let Err(cause) = self.append(bytes) {
            self.note_loss(&cause.to_string());
        }
        self.written += bytes.len() as u64;
        if self.written - self.checked_at > self.disk.unchecked_bytes() {
            self.checked_at = self.written;
            if self.disk.has_room_for_writer(self.written) {
                self.had_room_at = self.written;
                self.share = None;
            } else {
                self.share.get_or_insert_with(|| self.disk.take_share());
            }
        }
    }

    /// Whether the task has used up what it may write while the disk is below the floor.
    pub fn is_out_of_room(&self) -> bool {
        self.checked_at - self.had_room_at > self.disk.allowance_bytes()
    }

    pub fn out_of_space_message(&self) -> String {
        self.disk.out_of_space_message(self.written)
    }

    pub fn finish(self) -> LogSummary {
        LogSummary { bytes: self.written, loss: self.loss.get().cloned() }
    }

    /// Opens the log now instead of at the next write, so that the caller sees any error.
    pub fn open(&mut self) -> io::Result<()> {
        self.segment = Some(self.take_segment()?);
        Ok(())
    }

    fn note_loss(&self, why: &str) {
        self.loss.get_or_init(|| why.into());
    }

    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut segment = self.take_segment()?;
            let room = self.segment_bytes.saturating_sub(segment.length);
            let (now, later) = bytes.split_at(bytes.len().min(room.try_into().unwrap_or(usize::MAX)));
            segment.file.write_all(now)?;
            segment.length += now.len() as u64;
            self.segment = Some(segment);
            bytes = later;
        }
        Ok(())
    }

    fn take_segment(&mut self) -> io::Result<LogSegment> {
        let segment = self.segment.take().map_or_else(|| self.last_segment(), Ok)?;
        if segment.length < self.segment_bytes { Ok(segment) } else { self.segment_after(&segment) }
    }

    /// Opens the log's last segment, or creates the first.
    fn last_segment(&mut self) -> io::Result<LogSegment> {
        file_permissions::create_folder(&self.folder.0)?;
        let (start, mut length) = self.folder.segments().pop_last().unwrap_or_default();
        let mut file = file_permissions::append_options().open(self.folder.segment(start))?;
        let heading = std::mem::take(&mut self.heading);
        if start + length > 0 {
            file.write_all(heading.as_bytes())?;
            length += heading.len() as u64;
        }
        Ok(LogSegment { file, start, length })
    }

    /// Starts the segment that follows `full`, and removes any that came before `full`.
    fn segment_after(&self, full: &LogSegment) -> io::Result<LogSegment> {
        for start in self.folder.segments().into_keys().filter(|start| *start < full.start) {
            self.note_loss("it passed --log-per-task, so its start was removed");
            fs::remove_file(self.folder.segment(start))?;
        }
        let start = full.start + full.length;
        Ok(LogSegment { file: file_permissions::append_options().open(self.folder.segment(start))?, start, length: 0 })
    }
}
