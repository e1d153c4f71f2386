//! Handles rewinding to a time before the rewind buffer, which has to be fetched from the cluster.

use std::time::Duration;

use super::ConsoleEffect;
use crate::console::state::{Console, DataOrigin, EarlierTimes, TimeView};
use crate::listing::value::Tone;
use crate::model::cluster::Cluster;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;
use crate::session::earlier_past::PastReach;
use crate::source::{FetchProgress, MOST_LOG_BYTES};

/// A shorter gap is not worth a look in the scheduler's log. A failover leaves one in the log itself.
const SHORTEST_GAP_FETCHED: Duration = Duration::from_mins(1);

impl Console {
    /// Whether the cluster may know about times that the console has no data for.
    pub(super) fn can_fetch_earlier(&self) -> bool {
        let has_log = self.live.cluster.get().is_some_and(Cluster::is_yarn);
        self.origin == DataOrigin::Live && has_log && self.earlier != EarlierTimes::Exhausted
    }

    /// Starts to fetch the past around `target`. If a fetch is running, its result is shown at `target`.
    pub(super) fn fetch_earlier(&mut self, target: Time) -> Option<ConsoleEffect> {
        let running = match self.earlier {
            EarlierTimes::Fetching { requested, .. } => Some(requested),
            EarlierTimes::MayExist | EarlierTimes::Exhausted => None,
        };
        self.earlier = EarlierTimes::Fetching { requested: running.unwrap_or(target), target };
        self.notify(
            Tone::Waiting,
            format!("Looking in the ResourceManager's log; at most {} of it is fetched...", mebibytes(MOST_LOG_BYTES)),
        );
        running.is_none().then_some(ConsoleEffect::FetchPast(target))
    }

    pub(super) fn on_past_fetching(&mut self, FetchProgress { done, total }: FetchProgress) {
        let [done, total, most] = [done, total, MOST_LOG_BYTES].map(mebibytes);
        self.notify(
            Tone::Waiting,
            format!("Fetching the ResourceManager's log: {done} of {total}, and never more than {most}."),
        );
    }

    /// Whether the console has no data for the time `at`, apart from a gap that is too short to be worth a fetch.
    pub(super) fn lacks(&self, at: Time) -> bool {
        self.timeline.as_ref().is_some_and(|timeline| {
            let gap = timeline.unrecorded_at(at);
            at < timeline.start || gap.is_some_and(|gap| gap.to.since(gap.from) > SHORTEST_GAP_FETCHED)
        })
    }

    pub(super) fn on_past_fetched(&mut self, result: Result<PastReach, Text>) -> Option<ConsoleEffect> {
        let EarlierTimes::Fetching { requested, target } = self.earlier else { return None };
        let is_too_early = self.timeline.as_ref().is_some_and(|timeline| target < timeline.start);
        self.earlier = if result == Ok(PastReach::WholeLog) { EarlierTimes::Exhausted } else { EarlierTimes::MayExist };
        if result == Ok(PastReach::PartOfLog) && target != requested && self.lacks(target) {
            return self.fetch_earlier(target);
        }
        let start = self.timeline.as_ref().map(|timeline| self.wall.time_of_day(timeline.start)).unwrap_or_default();
        match result {
            Ok(PastReach::AppsOnly(why)) => {
                self.notify(Tone::Changing, format!("Only the apps are shown, as they are remembered now: {why}"))
            }
            Ok(_) if is_too_early => {
                self.notify(Tone::Waiting, format!("The ResourceManager's log goes back only to {start}."))
            }
            Ok(_) => self.notify(
                Tone::Good,
                format!(
                    "Rebuilt from the ResourceManager's log, back to {start}. A log does not show pending containers."
                ),
            ),
            Err(why) => {
                self.notify(Tone::Bad, why);
                return None;
            }
        }
        // The user may have returned to the present meanwhile.
        if let TimeView::Past(past) = &mut self.time_view {
            past.last_seek = None;
            self.charts.forget_scan();
            self.move_to(target);
        }
        None
    }
}

fn mebibytes(bytes: u64) -> String {
    units::memory(bytes.div_ceil(1 << 20) as i64)
}
