//! Keeps the output of tasks on disk.
//!
//! A task that has written anything has a folder of segment files, each named for the offset in the whole output at
//! which it starts. There is one segment, unless `--log-per-task` is set. Then there are at most two, and a follower's
//! offset stays valid when the older one is removed.

mod budget;
mod free_space;
mod writer;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use self::budget::{BudgetRequest, LogBudget};
pub use self::free_space::Disk;
pub use self::writer::{LogSummary, LogWriter};
use crate::model::app::AppId;
use crate::model::log::Log;
use crate::model::task::TaskId;
use crate::settings::file_permissions;

/// The disk space that even the smallest file takes, in bytes.
const BLOCK: u64 = 4096;
/// The name of a task's only log. It holds standard output and standard error, in the order in which they were written.
pub const FILE: &str = "output";

/// How much output is kept, in bytes.
#[derive(Clone, Copy)]
pub struct LogLimits {
    /// The limit for one task's log.
    pub per_task: Option<u64>,
    /// The limit for the logs of all ended apps together.
    pub in_all: u64,
    /// The disk space that logs must leave free. With `None`, it depends on the size of the disk.
    pub keep_free: Option<u64>,
}

/// The logs of every task.
pub struct Logs {
    root: PathBuf,
    per_task: Option<u64>,
    pub disk: Disk,
    /// Sends work to the thread that removes old logs.
    requests: mpsc::Sender<BudgetRequest>,
}

/// The folder that holds one task's log.
#[derive(Clone)]
pub struct LogFolder(PathBuf);

impl Logs {
    /// Creates the folder `root`, and starts the thread that removes old logs.
    pub fn start(root: PathBuf, limits: LogLimits) -> io::Result<Self> {
        file_permissions::create_folder(&root)?;
        let (requests, queue) = mpsc::channel();
        let budget = LogBudget::default();
        let disk = Disk::new(&root, limits.keep_free, budget.clone())?;
        std::thread::Builder::new().name("logs".into()).spawn(move || budget.keep_within(limits.in_all, queue))?;
        Ok(Self { disk, root, per_task: limits.per_task, requests })
    }

    pub fn of(&self, app: &AppId, task: &TaskId) -> LogFolder {
        LogFolder(self.root.join(app.raw()).join(task.raw()))
    }

    pub fn writer(&self, folder: LogFolder, attempt: u32) -> LogWriter {
        LogWriter::new(folder, attempt, self.per_task, self.disk.clone())
    }

    /// The apps that have logs.
    pub fn apps(&self) -> impl Iterator<Item = AppId> + use<> {
        entries(&self.root).filter_map(|entry| Some(entry.file_name().to_str()?.into()))
    }

    /// Notes that `app` has ended, so that its logs count against the budget from now on.
    pub fn note_ended(&self, app: &AppId) {
        let _ = self.requests.send(BudgetRequest::Count(self.root.join(app.raw())));
    }

    pub fn remove(&self, app: &AppId) {
        let _ = self.requests.send(BudgetRequest::Remove(self.root.join(app.raw())));
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

impl LogFolder {
    fn segment(&self, start: u64) -> PathBuf {
        self.0.join(format!("{start:016}"))
    }

    /// The length of each segment, by the offset at which it starts.
    fn segments(&self) -> BTreeMap<u64, u64> {
        let segment =
            |entry: fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.metadata().ok()?.len()));
        entries(&self.0).filter_map(segment).collect()
    }

    /// How much has been written, whether or not it is all still here.
    pub fn length(&self) -> u64 {
        self.segments().last_key_value().map_or(0, |(start, length)| start.saturating_add(*length))
    }

    /// Reads at most `most` bytes, from `offset` or, if that part has been removed, from the first byte after it that
    /// is still here.
    pub fn read(&self, offset: u64, most: u64) -> io::Result<Log> {
        let mut log = Log { files: vec![FILE.into()], file: FILE.into(), length: offset, ..Log::default() };
        for (start, length) in self.segments() {
            let skipped = log.length.saturating_sub(start);
            if skipped >= length || (start > log.length && !log.tail.is_empty()) {
                continue;
            }
            let mut file = match File::open(self.segment(start)) {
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
        BLOCK + self.segments().values().map(|length| length.next_multiple_of(BLOCK)).sum::<u64>()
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
        let read = |offset, most| folder.read(offset, most).map(|log| (log.start(), log.text_from(0))).unwrap();
        assert_eq!(folder.length(), 23);
        assert_eq!(read(0, 100), (15, "pqrstuvw".into()));
        assert_eq!(read(18, 4), (18, "stuv".into()));
        assert_eq!(read(0, 0), (15, String::new()));
        assert_eq!(read(23, 4), (23, String::new()));
    }
}
