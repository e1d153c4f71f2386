//! Confirms a write by reading its effect back from the cluster. A write is never sent twice.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::text::Text;

/// How long to wait for a write to show its effect. Some effects appear only after a node's next heartbeat.
const TIMEOUT: Duration = Duration::from_secs(20);
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// The result of a write to one target: a description of its effect, or why it failed.
pub type WriteResult = Result<Text, Text>;

/// A source's error, from a write or from reading it back.
pub trait WriteError: Display {
    /// Whether a write that failed in this way may have been applied anyway.
    fn may_have_been_applied(&self) -> bool;
}

/// What one check of the cluster shows after a write.
pub enum ReadBack {
    /// The write has taken effect. The text describes the change.
    Applied(String),
    /// The write has not taken effect yet. The text describes what the cluster shows instead.
    NotYet(String),
}

/// Calls `check` until it sees the effect of a write or the time is up. `sent` is the reply to the write.
///
/// A write whose reply was lost or was a server error may have been applied, so it is read back as well.
pub async fn read_back<E: WriteError, F>(sent: Result<(), E>, check: impl Fn() -> F) -> WriteResult
where
    F: Future<Output = Result<ReadBack, E>>,
{
    read_back_since(Instant::now(), sent, check).await
}

/// Like [`read_back`], with the timeout counted from `began`.
///
/// Writes that share `began` share one deadline, however many of them fail. Each is still checked at least once.
pub async fn read_back_since<E: WriteError, F>(
    began: Instant,
    sent: Result<(), E>,
    check: impl Fn() -> F,
) -> WriteResult
where
    F: Future<Output = Result<ReadBack, E>>,
{
    let timeout = match &sent {
        Ok(()) => TIMEOUT,
        Err(error) if error.may_have_been_applied() => TIMEOUT / 4,
        Err(error) => return Err(error.to_string().into()),
    };
    loop {
        let last = match check().await {
            Ok(ReadBack::Applied(description)) => return Ok(description.into()),
            Ok(ReadBack::NotYet(description)) => description,
            Err(error) => format!("it cannot be read back ({error})"),
        };
        if began.elapsed() >= timeout {
            let reply = sent.map_or_else(|error| error.to_string(), |()| "the request was accepted".into());
            return Err(format!("{reply}, and {} s later {last}; it was not sent again", timeout.as_secs()).into());
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    impl WriteError for String {
        fn may_have_been_applied(&self) -> bool {
            false
        }
    }

    #[tokio::test]
    async fn a_write_whose_time_is_up_is_still_checked_once() {
        let checks = Cell::new(0);
        let check = || async {
            checks.set(checks.get() + 1);
            Ok(ReadBack::NotYet("it is still running".into()))
        };
        let failure = read_back_since(Instant::now() - TIMEOUT, Ok::<(), String>(()), check).await.unwrap_err();
        assert!(failure.raw().contains("20 s later it is still running") && checks.get() == 1, "{failure}");
    }
}
