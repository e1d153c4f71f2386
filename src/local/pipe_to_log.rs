//! Copies what a task writes from its pipe to its log.

use std::io;
use std::time::{Duration, Instant};

use tokio::net::unix::pipe;

use super::logs::LogWriter;
use super::runner::is_shortage;

const CHUNK_BYTES: usize = 16 << 10;
/// The most that any pipe holds.
const PIPE_BYTES: usize = 1 << 20;
/// How long to keep trying to open a log when descriptors have run out. The task waits meanwhile.
const OPEN_RETRY_TIMEOUT: Duration = Duration::from_secs(30);
const OPEN_RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// The pipe that one attempt writes to, and the log that it is copied to.
pub struct TaskOutput {
    pipe: pipe::Receiver,
    pub log: LogWriter,
    /// The bytes that have been read from the pipe and are not yet in the log.
    unwritten: Vec<u8>,
}

impl TaskOutput {
    pub fn new(pipe: pipe::Receiver, log: LogWriter) -> Self {
        Self { pipe, log, unwritten: Vec::new() }
    }

    /// Copies output as it comes, and returns only if the task uses up the disk space that it is allowed. The end of
    /// the pipe is no reason to return, since a task may close its output and keep running.
    pub async fn follow(&mut self) {
        self.flush().await;
        while !self.log.is_out_of_room() {
            if self.pipe.readable().await.is_err() || matches!(self.copy(pipe::Receiver::try_read).await, Ok(0)) {
                return std::future::pending().await;
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Copies output for as long as `work` takes. A task that has no disk space left is made to wait, so that nothing
    /// is lost.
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

    /// Writes the unwritten bytes to the log. This may be cancelled without losing any.
    async fn flush(&mut self) {
        if self.unwritten.is_empty() {
            return;
        }
        let began = Instant::now();
        while self.log.open().is_err_and(|cause| is_shortage(&cause)) && began.elapsed() < OPEN_RETRY_TIMEOUT {
            tokio::time::sleep(OPEN_RETRY_INTERVAL).await;
        }
        self.log.write(&self.unwritten);
        self.unwritten.clear();
    }
}
