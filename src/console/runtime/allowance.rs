//! Limits what a busy cluster sends to the terminal, so that on a slow link a key's answer does not queue behind it.

use std::time::Duration;

use tokio::time::Instant;

const BYTES_A_SECOND: u32 = 8_000;
/// This much can be sent at once, as the first screens are.
const BURST: Duration = Duration::from_secs(4);

pub struct Allowance {
    /// When a link of that speed would have sent it all.
    sent_by: Instant,
}

impl Allowance {
    pub fn new(now: Instant) -> Self {
        Self { sent_by: now }
    }

    pub fn is_left(&self, now: Instant) -> bool {
        self.sent_by <= now + BURST
    }

    pub fn spend(&mut self, bytes: usize, now: Instant) {
        self.sent_by = self.sent_by.max(now) + Duration::from_secs(bytes as u64) / BYTES_A_SECOND;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_screens_is_thinned_to_the_rate_after_a_burst() {
        let start = Instant::now();
        let mut allowance = Allowance::new(start);
        let mut send = |now: &Instant| allowance.is_left(*now).then(|| allowance.spend(8_000, *now)).is_some();
        let offered = (0..=100).map(|tenths| start + Duration::from_millis(tenths * 100));
        assert_eq!(offered.filter(&mut send).count(), 5 + 10);
    }
}
