//! Handles rewinding to a time before the rewind buffer, which has to be fetched from the cluster.

use super::ConsoleEffect;
use crate::console::state::{Console, DataOrigin, EarlierTimes, TimeView};
use crate::listing::value::Tone;
use crate::model::cluster::Cluster;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units;
use crate::session::earlier_past::PastReach;
use crate::source::{FetchProgress, MOST_LOG_BYTES};

impl Console {
    /// Whether the cluster may know about times that the console has no data for.
    pub(super) fn can_fetch_earlier(&self) -> bool {
        let has_log = self.live.cluster.get().is_some_and(Cluster::is_yarn);
        self.origin == DataOrigin::Live && has_log && self.earlier != EarlierTimes::Exhausted
    }

    /// Starts to fetch the past around `target`. If a fetch is running, its result is shown at `target`.
    pub(super) fn fetch_earlier(&mut self, target: Time) -> Option<ConsoleEffect> {
        let is_running =
            matches!(std::mem::replace(&mut self.earlier, EarlierTimes::Fetching(target)), EarlierTimes::Fetching(_));
        self.notify(
            Tone::Waiting,
            format!("Looking in the ResourceManager's log; at most {} of it is fetched...", mebibytes(MOST_LOG_BYTES)),
        );
        (!is_running).then_some(ConsoleEffect::FetchPast(target))
    }

    pub(super) fn on_past_fetching(&mut self, FetchProgress { done, total }: FetchProgress) {
        let [done, total, most] = [done, total, MOST_LOG_BYTES].map(mebibytes);
        self.notify(
            Tone::Waiting,
            format!("Fetching the ResourceManager's log: {done} of {total}, and never more than {most}."),
        );
    }

    pub(super) fn on_past_fetched(&mut self, result: Result<PastReach, Text>) {
        let EarlierTimes::Fetching(target) = self.earlier else { return };
        let is_too_early = self.timeline.as_ref().is_some_and(|timeline| target < timeline.start);
        let is_exhausted = result.as_ref().is_ok_and(|reach| *reach == PastReach::WholeLog || is_too_early);
        self.earlier = if is_exhausted { EarlierTimes::Exhausted } else { EarlierTimes::MayExist };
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
            Err(why) => return self.notify(Tone::Bad, why),
        }
        // The user may have returned to the present meanwhile.
        if let TimeView::Past(past) = &mut self.time_view {
            past.last_seek = None;
            self.charts.forget_scan();
            self.move_to(target);
        }
    }
}

fn mebibytes(bytes: u64) -> String {
    units::memory(bytes.div_ceil(1 << 20) as i64)
}
