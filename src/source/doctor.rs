//! The results that a source reports when `schedtop doctor` checks its connection to the cluster.

use tokio::sync::mpsc;

use crate::model::text::Text;
use crate::model::units;

/// A smaller difference between the cluster's clock and ours is not reported.
const MIN_REPORTED_SKEW_MS: i64 = 5_000;

/// The result of one step of `schedtop doctor`.
pub struct Finding {
    pub step: &'static str,
    pub verdict: Verdict,
    /// What the check found and, if that is a problem, what to do about it.
    pub words: Text,
}

/// Whether one step of `schedtop doctor` passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Verdict {
    #[strum(serialize = "ok")]
    Good,
    /// Some features will be missing, and the rest will work.
    #[strum(serialize = "warn")]
    Limited,
    #[strum(serialize = "FAIL")]
    Fail,
}

impl Finding {
    /// The finding for a cluster whose clock is `lead_ms` ahead of ours. `None` means that its time is not known.
    pub fn of_clock(lead_ms: Option<i64>) -> Self {
        let (verdict, words) = match lead_ms {
            None => (Verdict::Limited, "the cluster's time is not known, so ages use this machine's clock".into()),
            Some(lead) if lead.abs() < MIN_REPORTED_SKEW_MS => (Verdict::Good, "it agrees with this machine's".into()),
            Some(lead) => {
                let direction = if lead > 0 { "ahead of" } else { "behind" };
                let seconds = units::count((lead.abs() + 500) / 1000);
                let words = format!(
                    "the cluster's is {seconds} s {direction} this machine's. Ages are corrected for that skew, but \
                     Kerberos and the times in logs are not; synchronise both clocks with NTP"
                );
                (Verdict::Limited, words)
            }
        };
        Self { step: "clock", verdict, words: words.into() }
    }
}

/// Passes each finding on as soon as it is made, since a later step may hang until its timeout.
pub struct Reporter(pub mpsc::UnboundedSender<Finding>);

impl Reporter {
    pub fn send(&self, finding: Finding) {
        // The checks run to their end even if nobody reads them.
        let _ = self.0.send(finding);
    }

    pub fn say(&self, step: &'static str, verdict: Verdict, words: impl Into<Text>) {
        self.send(Finding { step, verdict, words: words.into() });
    }
}
