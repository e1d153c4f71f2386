//! Lets a long-running command retry for a while when its server stops answering.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::warn;
use crate::net::client::ClientError;

/// How long to keep retrying. This is enough for a restart or a failover.
const MAX_OUTAGE: Duration = Duration::from_mins(1);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Tracks how long requests have been failing, and gives up after [`MAX_OUTAGE`].
#[derive(Default)]
pub struct RetryWindow {
    failing_since: Option<Instant>,
}

impl RetryWindow {
    /// Notes that the server has answered, so that the next failure starts a new window.
    pub fn reset(&mut self) {
        self.failing_since = None;
    }

    /// Notes a failure. Warns about the first one, and returns an error once the failures have gone on for too long.
    pub fn note_failure(&mut self, why: &impl Display) -> anyhow::Result<()> {
        let since = self.failing_since.get_or_insert_with(|| {
            warn(&format!("{why}; trying for a minute"));
            Instant::now()
        });
        ensure!(since.elapsed() < MAX_OUTAGE, "gave up after a minute: {why}");
        Ok(())
    }

    /// Notes `error`, and sleeps until it is time to retry. Fails if the error is permanent or the window has run out.
    pub async fn wait_to_retry(&mut self, error: ClientError) -> anyhow::Result<()> {
        if !error.is_transient() {
            return Err(error.into());
        }
        self.note_failure(&error)?;
        tokio::time::sleep(RETRY_DELAY).await;
        Ok(())
    }
}
