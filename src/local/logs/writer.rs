//! Writes one attempt's output to its log, and notes any that is not kept.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use super::disk::AllowanceShare;
use super::{Disk, LogFolder};
use crate::model::text::Text;
use crate::settings::private;

/// Touches the disk only once there is something to write.
pub struct Writer {
    folder: LogFolder,
    disk: Disk,
    piece_bytes: u64,
    /// Goes first, if an earlier attempt wrote anything.
    heading: String,
    piece: Option<Piece>,
    written: u64,
    /// How much had been written when the disk was last looked at, and when it last had room.
    checked_at: u64,
    had_room_at: u64,
    share: Option<AllowanceShare>,
    /// Why some output was not kept. The scheduler can see it while the task still runs.
    pub loss: Arc<OnceLock<Text>>,
}

/// What an attempt wrote.
#[derive(Default)]
pub struct Logged {
    pub bytes: u64,
    /// Why some of that is not in the log.
    pub loss: Option<Text>,
}

struct Piece {
    file: File,
    start: u64,
    length: u64,
}

impl Writer {
    pub(super) fn new(folder: LogFolder, attempt: u32, most_bytes: Option<u64>, disk: Disk) -> Self {
        Self {
            folder,
            disk,
            piece_bytes: most_bytes.map_or(u64::MAX, |bytes| bytes.div_ceil(2)),
            heading: format!("--- schedtop: attempt {attempt} ---\n"),
            piece: None,
            written: 0,
            checked_at: 0,
            had_room_at: 0,
            share: None,
            loss: Arc::default(),
        }
    }

    /// What cannot be written is noted as lost.
    pub fn write(&mut self, bytes: &[u8]) {
        if let Err(cause) = self.append(bytes) {
            self.lose(&cause.to_string());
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

    /// Whether it has used up what a task may write below the floor of free disk.
    pub fn is_out_of_room(&self) -> bool {
        self.checked_at - self.had_room_at > self.disk.allowance_bytes()
    }

    pub fn lack_of_room(&self) -> String {
        self.disk.lack_of_room(self.written)
    }

    pub fn finish(self) -> Logged {
        Logged { bytes: self.written, loss: self.loss.get().cloned() }
    }

    /// Opens the log now, where a write would have done so.
    pub fn open(&mut self) -> io::Result<()> {
        self.piece = Some(self.take_piece()?);
        Ok(())
    }

    fn lose(&self, why: &str) {
        self.loss.get_or_init(|| why.into());
    }

    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut piece = self.take_piece()?;
            let room = self.piece_bytes.saturating_sub(piece.length);
            let (now, later) = bytes.split_at(bytes.len().min(room.try_into().unwrap_or(usize::MAX)));
            piece.file.write_all(now)?;
            piece.length += now.len() as u64;
            self.piece = Some(piece);
            bytes = later;
        }
        Ok(())
    }

    fn take_piece(&mut self) -> io::Result<Piece> {
        let piece = self.piece.take().map_or_else(|| self.last_piece(), Ok)?;
        if piece.length < self.piece_bytes { Ok(piece) } else { self.piece_after(&piece) }
    }

    fn last_piece(&mut self) -> io::Result<Piece> {
        private::create_folder(&self.folder.0)?;
        let (start, mut length) = self.folder.pieces().pop_last().unwrap_or_default();
        let mut file = private::file().open(self.folder.piece(start))?;
        let heading = std::mem::take(&mut self.heading);
        if start + length > 0 {
            file.write_all(heading.as_bytes())?;
            length += heading.len() as u64;
        }
        Ok(Piece { file, start, length })
    }

    fn piece_after(&self, full: &Piece) -> io::Result<Piece> {
        for start in self.folder.pieces().into_keys().filter(|start| *start < full.start) {
            self.lose("it passed --log-per-task, so its start was removed");
            fs::remove_file(self.folder.piece(start))?;
        }
        let start = full.start + full.length;
        Ok(Piece { file: private::file().open(self.folder.piece(start))?, start, length: 0 })
    }
}
