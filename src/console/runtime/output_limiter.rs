//! Limits how much a busy cluster makes the console write, so that on a slow connection the response to a key does not
//! queue behind that output.

use std::time::Duration;

use tokio::time::Instant;

const BYTES_PER_SECOND: u32 = 8_000;
/// The output of this much time may be sent at once, which the first screens need.
const BURST: Duration = Duration::from_secs(4);

/// A rate limit on the bytes that are written to the terminal.
pub struct OutputLimiter {
    /// When a connection at the limit's speed would have finished sending everything so far.
    sent_by: Instant,
}

impl OutputLimiter {
    pub fn new(now: Instant) -> Self {
        Self { sent_by: now }
    }

    pub fn has_capacity(&self, now: Instant) -> bool {
        self.sent_by <= now + BURST
    }

    pub fn spend(&mut self, bytes: usize, now: Instant) {
        self.sent_by = self.sent_by.max(now) + Duration::from_secs(bytes as u64) / BYTES_PER_SECOND;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_screens_is_thinned_to_the_rate_after_a_burst() {
        let start = Instant::now();
        let mut limiter = OutputLimiter::new(start);
        let mut send = |now: &Instant| limiter.has_capacity(*now).then(|| limiter.spend(8_000, *now)).is_some();
        let offered = (0..=100).map(|tenths| start + Duration::from_millis(tenths * 100));
        assert_eq!(offered.filter(&mut send).count(), 5 + 10);
    }
}
