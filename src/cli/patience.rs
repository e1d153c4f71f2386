//! How long a command that runs on waits for a server that has stopped answering.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::warn;
use crate::net::client::ClientError;

/// Enough for a restart, or a failover.
const LONGEST_ABSENCE: Duration = Duration::from_mins(1);
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Patience {
    away_since: Option<Instant>,
}

impl Patience {
    pub fn heard(&mut self) {
        self.away_since = None;
    }

    /// Tells of the first failure, and fails once they have gone on for too long.
    pub fn failed(&mut self, why: &impl Display) -> anyhow::Result<()> {
        let since = self.away_since.get_or_insert_with(|| {
            warn(&format!("{why}; trying for a minute"));
            Instant::now()
        });
        ensure!(since.elapsed() < LONGEST_ABSENCE, "gave up after a minute: {why}");
        Ok(())
    }

    /// Returns when it is time to try again, unless that is of no use.
    pub async fn bear(&mut self, error: ClientError) -> anyhow::Result<()> {
        if !error.may_pass() {
            return Err(error.into());
        }
        self.failed(&error)?;
        tokio::time::sleep(PAUSE).await;
        Ok(())
    }
}
