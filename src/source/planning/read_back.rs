//! Settles a write by reading its effect, and never by sending it again.

use std::fmt::Display;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::text::Text;

/// How long a write has to show its effect. Some effects wait for a node's next heartbeat.
const PATIENCE: Duration = Duration::from_secs(20);
const INTERVAL: Duration = Duration::from_millis(200);

/// What was read back of one target, or why it failed.
pub type Done = Result<Text, Text>;

/// A source's error, from a write or from reading it back.
pub trait WriteError: Display {
    /// Whether a write that failed in this way may have been applied all the same.
    fn leaves_doubt(&self) -> bool;
}

/// What was seen on reading a write back.
pub enum Seen {
    /// The change, in words.
    Done(String),
    /// What stands in its place.
    NotYet(String),
}

pub async fn read_back<E: WriteError, F>(sent: Result<(), E>, look: impl Fn() -> F) -> Done
where
    F: Future<Output = Result<Seen, E>>,
{
    read_back_since(Instant::now(), sent, look).await
}

/// Writes that share `began` share one deadline, however many of them fail. Each is looked at once at least.
///
/// A write whose reply was lost or was a server error may have been applied, so it is read back as well.
pub async fn read_back_since<E: WriteError, F>(began: Instant, sent: Result<(), E>, look: impl Fn() -> F) -> Done
where
    F: Future<Output = Result<Seen, E>>,
{
    let patience = match &sent {
        Ok(()) => PATIENCE,
        Err(error) if error.leaves_doubt() => PATIENCE / 4,
        Err(error) => return Err(error.to_string().into()),
    };
    loop {
        let last = match look().await {
            Ok(Seen::Done(words)) => return Ok(words.into()),
            Ok(Seen::NotYet(words)) => words,
            Err(error) => format!("it cannot be read back ({error})"),
        };
        if began.elapsed() >= patience {
            let reply = sent.map_or_else(|error| error.to_string(), |()| "the request was accepted".into());
            return Err(format!("{reply}, and {} s later {last}; it was not sent again", patience.as_secs()).into());
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    impl WriteError for String {
        fn leaves_doubt(&self) -> bool {
            false
        }
    }

    #[tokio::test]
    async fn a_write_whose_time_is_up_is_still_looked_at_once() {
        let looks = Cell::new(0);
        let look = || async {
            looks.set(looks.get() + 1);
            Ok(Seen::NotYet("it is still running".into()))
        };
        let failure = read_back_since(Instant::now() - PATIENCE, Ok::<(), String>(()), look).await.unwrap_err();
        assert!(failure.raw().contains("20 s later it is still running") && looks.get() == 1, "{failure}");
    }
}
