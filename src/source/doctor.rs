//! What a source reports when it is asked to check its way to the cluster.

use tokio::sync::mpsc;

use crate::model::text::Text;
use crate::model::units;

const SKEW_WORTH_TELLING_MS: i64 = 5_000;

/// The result of one step of `schedtop doctor`.
pub struct Finding {
    pub step: &'static str,
    pub verdict: Verdict,
    /// What was found and, unless that is good, what to do.
    pub words: Text,
}

/// How a step went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Verdict {
    #[strum(serialize = "ok")]
    Good,
    /// Something will be missing, and the rest will work.
    #[strum(serialize = "warn")]
    Limited,
    #[strum(serialize = "FAIL")]
    Fail,
}

impl Finding {
    /// For a cluster whose clock is so far ahead of ours.
    pub fn of_clock(lead_ms: Option<i64>) -> Self {
        let (verdict, words) = match lead_ms {
            None => (Verdict::Limited, "the cluster has not told the time, so ages go by this machine's clock".into()),
            Some(lead) if lead.abs() < SKEW_WORTH_TELLING_MS => (Verdict::Good, "it agrees with this machine's".into()),
            Some(lead) => {
                let direction = if lead > 0 { "ahead of" } else { "behind" };
                let seconds = units::count((lead.abs() + 500) / 1000);
                let words = format!(
                    "the cluster's is {seconds} s {direction} this machine's. Ages allow for that skew, but Kerberos and \
                     the times in logs do not; set both by NTP"
                );
                (Verdict::Limited, words)
            }
        };
        Self { step: "clock", verdict, words: words.into() }
    }
}

/// Takes each finding as soon as it is made, since a later step may hang until its timeout.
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
