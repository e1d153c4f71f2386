//! Copies what a task writes from its pipe to its log.

use std::io;
use std::time::{Duration, Instant};

use tokio::net::unix::pipe;

use super::logs::Writer;
use super::runner::is_shortage;

const CHUNK_BYTES: usize = 16 << 10;
/// As much as any pipe holds.
const PIPE_BYTES: usize = 1 << 20;
/// A log that cannot be opened for want of a descriptor is tried again for this long, while the task waits.
const SHORTAGE_PATIENCE: Duration = Duration::from_secs(30);
const SHORTAGE_PAUSE: Duration = Duration::from_millis(50);

/// One attempt's output.
pub struct Output {
    pipe: pipe::Receiver,
    pub log: Writer,
    /// Read from the pipe, and not yet in the log.
    unwritten: Vec<u8>,
}

impl Output {
    pub fn new(pipe: pipe::Receiver, log: Writer) -> Self {
        Self { pipe, log, unwritten: Vec::new() }
    }

    /// Returns only once the task has used up its room on the disk: a task may close its output and run on.
    pub async fn follow(&mut self) {
        self.flush().await;
        while !self.log.is_out_of_room() {
            if self.pipe.readable().await.is_err() || matches!(self.copy(pipe::Receiver::try_read).await, Ok(0)) {
                return std::future::pending().await;
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Follows for as long as `work` takes. A task that has no room left must wait, so that nothing is lost.
    pub async fn follow_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let follow = async {
            self.follow().await;
            std::future::pending().await
        };
        tokio::select! {
            result = work => result,
            never = follow => never,
        }
    }

    /// Copies what is in the pipe now, and says whether every process has closed it.
    pub async fn drain(&mut self) -> bool {
        self.flush().await;
        let mut copied = 0;
        while copied <= PIPE_BYTES {
            match self.copy(|pipe, chunk| Ok(rustix::io::read(pipe, chunk)?)).await {
                Ok(0) => return true,
                Ok(length) => copied += length,
                Err(_) => break,
            }
        }
        false
    }

    async fn copy(&mut self, read: fn(&pipe::Receiver, &mut [u8]) -> io::Result<usize>) -> io::Result<usize> {
        self.unwritten.resize(CHUNK_BYTES, 0);
        let result = read(&self.pipe, &mut self.unwritten);
        self.unwritten.truncate(*result.as_ref().unwrap_or(&0));
        self.flush().await;
        result
    }

    /// It may be cancelled without losing a byte.
    async fn flush(&mut self) {
        if self.unwritten.is_empty() {
            return;
        }
        let began = Instant::now();
        while self.log.open().is_err_and(|cause| is_shortage(&cause)) && began.elapsed() < SHORTAGE_PATIENCE {
            tokio::time::sleep(SHORTAGE_PAUSE).await;
        }
        self.log.write(&self.unwritten);
        self.unwritten.clear();
    }
}
