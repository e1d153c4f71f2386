//! Keeps the logs of ended apps within `--logs-in-all`. An app's logs go together, so that none is left with a part.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use super::{LogFolder, entries};
use crate::debug_log::OkOrLog;

/// Work for the budget's own thread. Each names the folder of an app.
pub enum Chore {
    Count(PathBuf),
    Remove(PathBuf),
}

/// The logs of the apps that have ended. The oldest app goes first, and the newest that wrote anything always stays.
#[derive(Clone, Default)]
pub struct Budget(Arc<Mutex<EndedLogs>>);

#[derive(Default)]
struct EndedLogs {
    /// Each app's folder and its size, the first to end first.
    apps: VecDeque<(PathBuf, u64)>,
    total_bytes: u64,
}

impl Budget {
    fn lock(&self) -> MutexGuard<'_, EndedLogs> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once nobody can send another chore.
    pub fn keep_within(&self, limit_bytes: u64, chores: mpsc::Receiver<Chore>) {
        for chore in chores {
            match chore {
                Chore::Count(app) => self.count(app),
                Chore::Remove(app) => self.remove(&app),
            }
            while self.lock().total_bytes > limit_bytes && self.remove_oldest() {}
        }
    }

    fn count(&self, app: PathBuf) {
        let bytes: u64 = entries(&app).map(|task| LogFolder(task.path()).bytes_on_disk()).sum();
        let mut logs = self.lock();
        logs.total_bytes += bytes;
        logs.apps.extend((bytes > 0).then_some((app, bytes)));
    }

    fn remove(&self, app: &Path) {
        let mut logs = self.lock();
        let counted = logs.apps.iter().position(|(other, _)| other == app).and_then(|at| logs.apps.remove(at));
        logs.total_bytes -= counted.map_or(0, |(_, bytes)| bytes);
        drop(logs);
        if app.exists() {
            fs::remove_dir_all(app).ok_or_log("remove an app's output");
        }
    }

    /// How much all the apps but the newest hold.
    pub fn removable_bytes(&self) -> u64 {
        let logs = self.lock();
        logs.total_bytes - logs.apps.back().map_or(0, |(_, bytes)| *bytes)
    }

    /// False if only the newest app is left.
    pub fn remove_oldest(&self) -> bool {
        let logs = self.lock();
        let oldest = logs.apps.front().filter(|_| logs.apps.len() > 1).map(|(app, _)| app.clone());
        drop(logs);
        oldest.inspect(|app| self.remove(app)).is_some()
    }
}
