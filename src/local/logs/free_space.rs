//! Watches the free space on the disk that holds the logs.
//!
//! The floor is the free space that `--keep-free` asks for. Once the disk is below it, tasks may write only a small
//! allowance more.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytesize::ByteSize;
use rustix::fs::fstatvfs;

use super::budget::LogBudget;

const DEFAULT_FLOOR_BYTES: u64 = 1 << 30;
/// On a small disk, the default floor is the disk's size divided by this.
const SMALL_DISK_PARTS: u64 = 10;
/// The most that one task may write while the disk is below the floor.
const MOST_ALLOWANCE_BYTES: u64 = 16 << 20;
/// The most that one task may write between two checks of the free space.
const MOST_UNCHECKED_BYTES: u64 = 256 << 10;

/// The disk that holds the logs. Clones share their state.
#[derive(Clone)]
pub struct Disk {
    folder: Arc<File>,
    floor_bytes: u64,
    ended_logs: LogBudget,
    /// How many tasks are writing while the disk is below the floor.
    sharers: Arc<AtomicU64>,
}

/// Counts a task among those that share the allowance, until it is dropped.
pub struct AllowanceShare(Arc<AtomicU64>);

impl Drop for AllowanceShare {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Disk {
    pub fn new(folder: &Path, floor_bytes: Option<u64>, ended_logs: LogBudget) -> io::Result<Self> {
        let folder = File::open(folder)?;
        let figures = fstatvfs(&folder)?;
        let default = DEFAULT_FLOOR_BYTES.min(figures.f_blocks.saturating_mul(figures.f_frsize) / SMALL_DISK_PARTS);
        let floor_bytes = floor_bytes.unwrap_or(default);
        Ok(Self { folder: folder.into(), floor_bytes, ended_logs, sharers: Arc::default() })
    }

    /// How far the free space is below `wanted_bytes`.
    fn shortfall(&self, wanted_bytes: u64) -> Option<u64> {
        let figures = fstatvfs(&*self.folder).ok()?;
        wanted_bytes.checked_sub(figures.f_bavail.saturating_mul(figures.f_frsize)).filter(|bytes| *bytes > 0)
    }

    /// Returns whether `wanted_bytes` are free, after removing the logs of ended apps if need be.
    ///
    /// Logs are removed only if that would free enough, and if they hold more than `written_bytes`. A runaway task is
    /// thus stopped instead of erasing other apps' output.
    fn make_room(&self, wanted_bytes: u64, written_bytes: u64) -> bool {
        while let Some(shortfall) = self.shortfall(wanted_bytes) {
            if self.ended_logs.removable_bytes() < shortfall.max(written_bytes) || !self.ended_logs.remove_oldest() {
                return false;
            }
        }
        true
    }

    /// Whether the disk is above the floor, or can be brought there for a task that has written `written_bytes`.
    pub fn has_room_for_writer(&self, written_bytes: u64) -> bool {
        self.make_room(self.floor_bytes, written_bytes)
    }

    pub fn take_share(&self) -> AllowanceShare {
        self.sharers.fetch_add(1, Ordering::Relaxed);
        AllowanceShare(Arc::clone(&self.sharers))
    }

    /// How much each task may still write below the floor. The tasks share a quarter of the floor, so that many cannot
    /// fill the disk together, and the one that writes most is the first to use up its part.
    pub fn allowance_bytes(&self) -> u64 {
        let sharers = self.sharers.load(Ordering::Relaxed).max(1);
        MOST_ALLOWANCE_BYTES.min(self.floor_bytes / 4 / sharers)
    }

    /// How much a task may write between two looks at the disk.
    pub fn unchecked_bytes(&self) -> u64 {
        MOST_UNCHECKED_BYTES.min(self.floor_bytes / 256)
    }

    /// The message for a task that was stopped because of its output.
    pub fn out_of_space_message(&self, written_bytes: u64) -> String {
        format!(
            "stopped after writing {}, as the disk has less than {} free; free some space, or lower --keep-free",
            ByteSize(written_bytes),
            ByteSize(self.floor_bytes)
        )
    }

    /// Why no task may start, if there is so little room that even small outputs could be lost.
    pub fn obstacle(&self) -> Option<String> {
        let least_bytes = self.floor_bytes / 4;
        (!self.make_room(least_bytes, 0)).then(|| {
            format!(
                "the disk that holds the logs has less than {} free; free some space, or lower --keep-free",
                ByteSize(least_bytes)
            )
        })
    }
}
