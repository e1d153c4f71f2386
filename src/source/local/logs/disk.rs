//! The disk that holds the logs, and the floor of free space that output may not use up.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;
use rustix::fs::fstatvfs;

const DEFAULT_FLOOR_BYTES: u64 = 1 << 30;
/// On a small disk the floor is this part of it.
const SMALL_DISK_PARTS: u64 = 10;
const MOST_ALLOWANCE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Disk {
    folder: Arc<File>,
    floor_bytes: u64,
}

impl Disk {
    pub fn new(folder: &Path, floor_bytes: Option<u64>) -> io::Result<Self> {
        let folder = File::open(folder)?;
        let figures = fstatvfs(&folder)?;
        let default = DEFAULT_FLOOR_BYTES.min(figures.f_blocks.saturating_mul(figures.f_frsize) / SMALL_DISK_PARTS);
        Ok(Self { folder: folder.into(), floor_bytes: floor_bytes.unwrap_or(default) })
    }

    fn free_bytes(&self) -> Option<u64> {
        fstatvfs(&*self.folder).ok().map(|figures| figures.f_bavail.saturating_mul(figures.f_frsize))
    }

    pub fn is_below_floor(&self) -> bool {
        self.free_bytes().is_some_and(|free| free < self.floor_bytes)
    }

    /// What each task may still write below the floor. The one that writes most is the first to use it up.
    pub fn allowance_bytes(&self) -> u64 {
        MOST_ALLOWANCE_BYTES.min(self.floor_bytes / 8)
    }

    /// Why a task was stopped for its output.
    pub fn lack_of_room(&self, written_bytes: u64) -> String {
        format!(
            "stopped after writing {}, as the disk has less than {} free; free some space, or lower --keep-free",
            ByteSize(written_bytes),
            ByteSize(self.floor_bytes)
        )
    }

    /// Why no task may start, if there is so little room that even small outputs could be lost.
    pub fn obstacle(&self) -> Option<String> {
        let least_bytes = self.floor_bytes / 4;
        self.free_bytes().filter(|free| *free < least_bytes)?;
        Some(format!(
            "the disk that holds the logs has less than {} free; free some space, or lower --keep-free",
            ByteSize(least_bytes)
        ))
    }
}
