//! What tasks write, kept on disk.
//!
//! A task that has written anything has a folder of pieces, each named for where in the whole output it starts.
//! There is one piece, unless `--log-per-task` is set. Then there are at most two, and a follower's place stays good
//! when the older one goes.

mod budget;
mod disk;
mod writer;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use self::budget::{Budget, Chore};
pub use self::disk::Disk;
pub use self::writer::{Logged, Writer};
use crate::model::app::AppId;
use crate::model::log::Log;
use crate::model::task::TaskId;
use crate::settings::private;

/// What the least of files takes of a disk.
const BLOCK: u64 = 4096;
/// Standard output and standard error, in the order in which they were written.
pub const FILE: &str = "output";

/// How much output is kept, in bytes.
#[derive(Clone, Copy)]
pub struct LogLimits {
    pub per_task: Option<u64>,
    /// For the apps that have ended.
    pub in_all: u64,
    /// `None` goes by the size of the disk.
    pub keep_free: Option<u64>,
}

/// The logs of every task.
pub struct Logs {
    root: PathBuf,
    per_task: Option<u64>,
    pub disk: Disk,
    chores: mpsc::Sender<Chore>,
}

/// One task's log.
#[derive(Clone)]
pub struct LogFolder(PathBuf);

impl Logs {
    pub fn start(root: PathBuf, limits: LogLimits) -> io::Result<Self> {
        private::create_folder(&root)?;
        let (chores, queue) = mpsc::channel();
        let budget = Budget::default();
        let disk = Disk::new(&root, limits.keep_free, budget.clone())?;
        std::thread::Builder::new().name("logs".into()).spawn(move || budget.keep_within(limits.in_all, queue))?;
        Ok(Self { disk, root, per_task: limits.per_task, chores })
    }

    pub fn of(&self, app: &AppId, task: &TaskId) -> LogFolder {
        LogFolder(self.root.join(app.raw()).join(task.raw()))
    }

    pub fn writer(&self, folder: LogFolder, attempt: u32) -> Writer {
        Writer::new(folder, attempt, self.per_task, self.disk.clone())
    }

    /// The apps that have logs.
    pub fn apps(&self) -> impl Iterator<Item = AppId> + use<> {
        entries(&self.root).filter_map(|entry| Some(entry.file_name().to_str()?.into()))
    }

    /// From now on its logs count against the budget.
    pub fn note_ended(&self, app: &AppId) {
        let _ = self.chores.send(Chore::Count(self.root.join(app.raw())));
    }

    pub fn remove(&self, app: &AppId) {
        let _ = self.chores.send(Chore::Remove(self.root.join(app.raw())));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_end_and_its_offsets() {
        let root = tempfile::tempdir().unwrap();
        let logs = Logs::start(root.path().into(), LogLimits { per_task: Some(10), in_all: 1 << 20, keep_free: None })
            .unwrap();
        let folder = logs.of(&"app".into(), &"task".into());
        let mut writer = logs.writer(folder.clone(), 1);
        ["abc", "defghijklmnopqrst", "uvw"].iter().for_each(|text| writer.write(text.as_bytes()));
        assert!(writer.finish().loss.is_some());
        let read = |offset, most| folder.read(offset, most).map(|log| (log.start(), log.from(0))).unwrap();
        assert_eq!(folder.length(), 23);
        assert_eq!(read(0, 100), (15, "pqrstuvw".into()));
        assert_eq!(read(18, 4), (18, "stuv".into()));
        assert_eq!(read(0, 0), (15, String::new()));
        assert_eq!(read(23, 4), (23, String::new()));
    }
}
