//! Keeps the logs of ended apps within `--logs-in-all`. An app's logs go together, so that none is left with a part.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;

use super::{LogFolder, entries};

/// Each names the folder of an app.
pub enum Chore {
    Count(PathBuf),
    Remove(PathBuf),
}

/// The oldest app goes first, and the newest that wrote anything always stays.
pub fn keep(limit_bytes: u64, chores: mpsc::Receiver<Chore>) {
    let mut kept = VecDeque::<(PathBuf, u64)>::new();
    let mut total_bytes = 0;
    for chore in chores {
        match chore {
            Chore::Count(app) => {
                let bytes: u64 = entries(&app).map(|task| LogFolder(task.path()).bytes_on_disk()).sum();
                total_bytes += bytes;
                kept.extend((bytes > 0).then_some((app, bytes)));
            }
            Chore::Remove(app) => {
                let counted = kept.iter().position(|(other, _)| *other == app).and_then(|at| kept.remove(at));
                total_bytes -= counted.map_or(0, |(_, bytes)| bytes);
                let _ = fs::remove_dir_all(app);
            }
        }
        while total_bytes > limit_bytes
            && kept.len() > 1
            && let Some((oldest, bytes)) = kept.pop_front()
        {
            total_bytes -= bytes;
            let _ = fs::remove_dir_all(oldest);
        }
    }
}
