//! The results that a source reports when `schedtop doctor` checks its connection to the cluster.

use tokio::sync::mpsc;

use crate::model::text::Text;
use crate::model::units;

/// A smaller difference between the cluster's clock and ours is not reported.
const MIN_REPORTED_SKEW_MS: i64 = 5_000;

/// The result of one step of `schedtop doctor`.
pub struct DoctorFinding {
    pub step: &'static str,
    pub verdict: DoctorVerdict,
    /// What the check found and, if that is a problem, what to do about it.
    pub message: Text,
}

/// Whether one step of `schedtop doctor` passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum DoctorVerdict {
    #[strum(serialize = "ok")]
    Good,
    /// Some features will be missing, and the rest will work.
    #[strum(serialize = "warn")]
    Limited,
    #[strum(serialize = "FAIL")]
    Fail,
}

impl DoctorFinding {
    /// The finding for a cluster whose clock is `lead_ms` ahead of ours. `None` means that its time is not known.
    pub fn for_clock_skew(lead_ms: Option<i64>) -> Self {
        let (verdict, words) = match lead_ms {
            None => {
                (DoctorVerdict::Limited, "the cluster's time is not known, so ages use this machine's clock".into())
            }
            Some(lead) if lead.abs() < MIN_REPORTED_SKEW_MS => {
                (DoctorVerdict::Good, "it agrees with this machine's".into())
            }
            Some(lead) => {
                let direction = if lead > 0 { "ahead of" } else { "behind" };
                let seconds = units::count((lead.abs() + 500) / 1000);
                let words = format!(
                    "the cluster's is {seconds} s {direction} this machine's. Ages are corrected for that skew, but \
                     Kerberos and the times in logs are not; synchronise both clocks with NTP"
                );
                (DoctorVerdict::Limited, words)
            }
        };
        Self { step: "clock", verdict, message: words.into() }
    }
}

/// Passes each finding on as soon as it is made, since a later step may hang until its timeout.
pub struct Reporter(pub mpsc::UnboundedSender<DoctorFinding>);

impl Reporter {
    pub fn send(&self, finding: DoctorFinding) {
        // The checks run to their end even if nobody reads them.
        let _ = self.0.send(finding);
    }

    pub fn add(&self, step: &'static str, verdict: DoctorVerdict, words: impl Into<Text>) {
        self.send(DoctorFinding { step, verdict, message: words.into() });
    }
}
