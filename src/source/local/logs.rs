//! What tasks write, kept within bounds.
//!
//! A task that has written anything has a folder of at most two pieces, each named for where in the
//! whole output it starts. So a follower's place stays good when the older piece goes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use super::folder::{create_private_folder, private_file};
use crate::model::app::AppId;
use crate::model::log::Log;
use crate::model::task::TaskId;

/// What the least of files takes of a disk.
const BLOCK: u64 = 4096;
/// Standard output and standard error, in the order in which they were written.
pub const FILE: &str = "output";

#[derive(Clone)]
pub struct Logs {
    root: PathBuf,
    piece_bytes: u64,
    janitor: mpsc::Sender<Chore>,
}

enum Chore {
    Opened(PathBuf),
    Closed(PathBuf),
    RemoveApp(PathBuf),
}

/// One task's log.
#[derive(Clone)]
pub struct LogFolder(PathBuf);

/// Touches the disk only once there is something to write.
pub struct Writer {
    logs: Logs,
    folder: LogFolder,
    /// Goes first, if an earlier attempt wrote anything.
    heading: String,
    piece: Option<Piece>,
    pub written: u64,
}

struct Piece {
    file: File,
    start: u64,
    length: u64,
}

impl Logs {
    pub fn start(root: PathBuf, bytes_per_task: u64, bytes_in_all: u64) -> io::Result<Self> {
        let (janitor, chores) = mpsc::channel();
        let folder = root.clone();
        std::thread::Builder::new().name("logs".into()).spawn(move || keep_tidy(&folder, bytes_in_all, chores))?;
        Ok(Self { root, piece_bytes: bytes_per_task.div_ceil(2), janitor })
    }

    pub fn of(&self, app: &AppId, task: &TaskId) -> LogFolder {
        LogFolder(self.root.join(app.raw()).join(task.raw()))
    }

    pub fn writer(&self, folder: LogFolder, attempt: u32) -> Writer {
        let heading = format!("--- schedtop: attempt {attempt} ---\n");
        Writer { logs: self.clone(), folder, heading, piece: None, written: 0 }
    }

    pub fn remove(&self, app: &AppId) {
        let _ = self.janitor.send(Chore::RemoveApp(self.root.join(app.raw())));
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

impl LogFolder {
    fn piece(&self, start: u64) -> PathBuf {
        self.0.join(format!("{start:016}"))
    }

    /// Where each piece starts, and its length.
    fn pieces(&self) -> BTreeMap<u64, u64> {
        let piece =
            |entry: fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.metadata().ok()?.len()));
        entries(&self.0).filter_map(piece).collect()
    }

    /// How much has been written, whether or not it is all still here.
    pub fn length(&self) -> u64 {
        self.pieces().last_key_value().map_or(0, |(start, length)| start.saturating_add(*length))
    }

    /// At most `most` bytes, from `offset` or the first one after it that is still here.
    pub fn read(&self, offset: u64, most: u64) -> io::Result<Log> {
        let mut log = Log { files: vec![FILE.into()], file: FILE.into(), length: offset, ..Log::default() };
        for (start, length) in self.pieces() {
            let skipped = log.length.saturating_sub(start);
            if skipped >= length || (start > log.length && !log.tail.is_empty()) {
                continue;
            }
            let mut file = match File::open(self.piece(start)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                result => result?,
            };
            file.seek(SeekFrom::Start(skipped))?;
            let read = file.take(most - log.tail.len() as u64).read_to_end(&mut log.tail)?;
            log.length = start + skipped + read as u64;
            if log.tail.len() as u64 == most {
                break;
            }
        }
        Ok(log)
    }

    fn bytes_on_disk(&self) -> u64 {
        BLOCK + self.pieces().values().map(|length| length.next_multiple_of(BLOCK)).sum::<u64>()
    }
}

impl Writer {
    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut piece = match self.piece.take() {
                Some(piece) if piece.length < self.logs.piece_bytes => piece,
                Some(full) => self.turn_over(&full)?,
                None => self.open()?,
            };
            let room = self.logs.piece_bytes.saturating_sub(piece.length);
            let (now, later) = bytes.split_at(bytes.len().min(room.try_into().unwrap_or(usize::MAX)));
            piece.file.write_all(now)?;
            piece.length += now.len() as u64;
            self.written += now.len() as u64;
            (self.piece, bytes) = (Some(piece), later);
        }
        Ok(())
    }

    fn open(&mut self) -> io::Result<Piece> {
        let _ = self.logs.janitor.send(Chore::Opened(self.folder.0.clone()));
        create_private_folder(&self.folder.0)?;
        let (start, mut length) = self.folder.pieces().pop_last().unwrap_or_default();
        let (mut file, heading) = (private_file().open(self.folder.piece(start))?, std::mem::take(&mut self.heading));
        if start + length > 0 {
            file.write_all(heading.as_bytes())?;
            length += heading.len() as u64;
        }
        Ok(Piece { file, start, length })
    }

    fn turn_over(&self, full: &Piece) -> io::Result<Piece> {
        for start in self.folder.pieces().into_keys().filter(|start| *start < full.start) {
            fs::remove_file(self.folder.piece(start))?;
        }
        let start = full.start + full.length;
        Ok(Piece { file: private_file().open(self.folder.piece(start))?, start, length: 0 })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.written > 0 {
            let _ = self.logs.janitor.send(Chore::Closed(self.folder.0.clone()));
        }
    }
}

/// The logs that no task is writing, in the order in which they were closed.
#[derive(Default)]
struct Shelf {
    by_age: BTreeMap<u64, PathBuf>,
    /// With each one's place in `by_age`, and its size.
    by_path: BTreeMap<PathBuf, (u64, u64)>,
    bytes: u64,
}

impl Shelf {
    fn put(&mut self, path: PathBuf) {
        self.take(&path);
        let age = self.by_age.last_key_value().map_or(0, |(last, _)| last + 1);
        let bytes = LogFolder(path.clone()).bytes_on_disk();
        self.bytes += bytes;
        self.by_age.insert(age, path.clone());
        self.by_path.insert(path, (age, bytes));
    }

    fn take(&mut self, path: &Path) {
        if let Some((age, bytes)) = self.by_path.remove(path) {
            self.by_age.remove(&age);
            self.bytes -= bytes;
        }
    }
}

fn keep_tidy(root: &Path, limit: u64, chores: mpsc::Receiver<Chore>) {
    let mut found: Vec<_> = entries(root).flat_map(|app| entries(&app.path())).collect();
    found.sort_by_cached_key(|task| task.metadata().and_then(|folder| folder.modified()).ok());
    let mut shelf = Shelf::default();
    for chore in found.into_iter().map(|task| Chore::Closed(task.path())).chain(chores) {
        match chore {
            Chore::Opened(task) => shelf.take(&task),
            Chore::Closed(task) => shelf.put(task),
            Chore::RemoveApp(app) => {
                entries(&app).for_each(|task| shelf.take(&task.path()));
                let _ = fs::remove_dir_all(app);
            }
        }
        while let Some(oldest) = shelf.by_age.values().next().filter(|_| shelf.bytes > limit).cloned() {
            shelf.take(&oldest);
            let _ = fs::remove_dir_all(oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_end_and_its_offsets() {
        let root = tempfile::tempdir().unwrap();
        let logs = Logs::start(root.path().into(), 10, 1 << 20).unwrap();
        let folder = logs.of(&"app".into(), &"task".into());
        let mut writer = logs.writer(folder.clone(), 1);
        ["abc", "defghijklmnopqrst", "uvw"].iter().for_each(|text| writer.write(text.as_bytes()).unwrap());
        let read = |offset, most| folder.read(offset, most).map(|log| (log.start(), log.from(0))).unwrap();
        assert_eq!(folder.length(), 23);
        assert_eq!(read(0, 100), (15, "pqrstuvw".into()));
        assert_eq!(read(18, 4), (18, "stuv".into()));
        assert_eq!(read(0, 0), (15, String::new()));
        assert_eq!(read(23, 4), (23, String::new()));
    }
}
