//! The alert rule about the load on the scheduler itself.

use std::time::Duration;

use super::{AlertState, Cadence, Caveat, Condition, RuleContext, RuleResult};
use crate::model::event::Subject;
use crate::model::load::{Load, LoadClass, LoadVerdict};
use crate::model::snapshot::Snapshot;
use crate::model::time::Time;

/// The rate of heartbeats is measured over at least this long. Their count is updated only every ten seconds, so a
/// shorter window would be very inaccurate.
const HEARTBEAT_WINDOW: Duration = Duration::from_secs(25);

pub(super) fn busy(context: &RuleContext) -> RuleResult {
    let Some(load) = context.snapshot.load.get() else { return RuleResult::caveat(Caveat::NotOffered) };
    let verdict = match context.cadence {
        Cadence::Continuous => load.verdict(),
        Cadence::Occasional => {
            Load { busy: load.busy.or_else(|| busy_since_last_evaluation(context, load)), ..load.clone() }
                .immediate_verdict()
        }
    };
    let estimated = if load.estimate.is_some() { " (estimated)" } else { "" };
    match verdict {
        LoadVerdict::NoFigures if load.estimate.is_none() && load.backlog.is_none() => {
            RuleResult::caveat(Caveat::NotOffered)
        }
        LoadVerdict::NoFigures | LoadVerdict::TooFewSamples => RuleResult::caveat(Caveat::NoEarlierSample),
        _ => RuleResult::from((verdict.class() >= LoadClass::Busy).then(|| Condition {
            subject: Subject::Cluster,
            message: format!("scheduler load is {}{estimated}: {}", verdict.class(), verdict.reason()),
            min_duration: context.thresholds.load_after,
        })),
    }
}

/// Estimates the busy share from the heartbeats since the last evaluation. An old Hadoop release reports only a count
/// of heartbeats, and a single reading of a count gives no rate.
fn busy_since_last_evaluation(context: &RuleContext, load: &Load) -> Option<f64> {
    let (then, count) = context.history.heartbeats?;
    let span = Some(context.now.since(Time(then))).filter(|span| *span >= HEARTBEAT_WINDOW)?;
    load.heartbeats?.busy_share(count, span)
}

/// Records the count of heartbeats, unless the previous count is too recent to have been used for a rate.
pub(super) fn record_heartbeats(history: &mut AlertState, snapshot: &Snapshot, now: Time) {
    let Some(heartbeats) = snapshot.load.get().and_then(|load| load.heartbeats) else { return };
    let is_too_recent = |(then, _): (i64, i64)| then <= now.0 && now.since(Time(then)) < HEARTBEAT_WINDOW;
    if !history.heartbeats.is_some_and(is_too_recent) {
        history.heartbeats = Some((now.0, heartbeats.count));
    }
}
