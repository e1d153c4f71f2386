//! Explains why an ask waits under the Fair policy, and which setting would end the wait.

use super::FairPolicy;
use super::usage::{FairAppState, FairAppStatus};
use crate::scheduler::policy::node_fit;
use crate::scheduler::policy::running_app_limits::{LimitedQueueTree, ReachedAppLimit};
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::{PendingAsk, TaskRequest};
use crate::scheduler::wait::{ReachedLimit, ReachedLimitKind, Remedy, WaitReason};

const QUEUE_APPS_SETTING: &str = "<maxRunningApps> of {queue} in the allocation file";
const USER_APPS_SETTING: &str = "<maxRunningApps> of user {user} in the allocation file";
const MASTERS_SETTING: &str = "<maxAMShare> of {queue} in the allocation file";
const MAXIMUM_SETTING: &str = "<maxResources> of {queue} in the allocation file";

impl FairPolicy {
    /// Why an ask waits. A limit is named only if a node has room, because raising it would otherwise change nothing.
    pub(super) fn wait_reason(&self, state: &SchedulerState, ask: &PendingAsk) -> WaitReason {
        let request = &ask.request;
        let app_state = &self.apps[&ask.request.app];
        node_fit::why_no_node(state, request, |_| true)
            .or_else(|| self.at_running_app_limit(app_state))
            .or_else(|| self.at_master_limit(app_state, request))
            .or_else(|| self.at_maximum(app_state, request))
            .or_else(|| self.delayed(state, app_state, request))
            .unwrap_or_else(|| {
                node_fit::why_not_placed_yet(state, ask, self.room_in(app_state.leaf).memory_mb, |_| true)
            })
    }

    /// A wait for a limit of `queue`, with the setting to raise and, if it is known, a value that would be enough.
    fn limit(&self, queue: usize, bound: ReachedLimitKind, setting: &'static str, value: Option<f64>) -> WaitReason {
        let queue = self.config.queues[queue].path.clone();
        WaitReason::Limit(Box::new(ReachedLimit { queue, kind: bound, remedy: Remedy { setting, value } }))
    }

    fn at_running_app_limit(&self, app_state: &FairAppState) -> Option<WaitReason> {
        let reached = self.running_apps.reached_limit(&self.config, app_state.leaf, &app_state.user);
        Some(match reached.filter(|_| app_state.status == FairAppStatus::NonRunnable)? {
            ReachedAppLimit::Queue(queue, cap) => {
                self.limit(queue, ReachedLimitKind::QueueApps(cap), QUEUE_APPS_SETTING, Some(cap as f64 + 1.0))
            }
            ReachedAppLimit::User(cap) => {
                self.limit(app_state.leaf, ReachedLimitKind::UserApps(cap), USER_APPS_SETTING, Some(cap as f64 + 1.0))
            }
        })
    }

    fn at_master_limit(&self, app_state: &FairAppState, request: &TaskRequest) -> Option<WaitReason> {
        let leaf = app_state.leaf;
        let needs = request.size;
        app_state.groups.get(request.priority, needs).filter(|group| !self.lets_master_start(leaf, group))?;
        let held = self.queues[leaf].masters;
        let base = self.master_base(leaf);
        let parts = (held + needs).amounts().into_iter().zip(base.amounts()).filter(|(wanted, _)| *wanted > 0);
        let share = parts.map(|(wanted, base)| wanted as f64 / base as f64).fold(0.0, f64::max);
        let value = Some((share * 100.0).ceil() / 100.0).filter(|share| *share <= 1.0);
        Some(self.limit(
            leaf,
            ReachedLimitKind::QueueMasters { held, needs, limit: self.master_limit(leaf)? },
            MASTERS_SETTING,
            value,
        ))
    }

    fn at_maximum(&self, app_state: &FairAppState, request: &TaskRequest) -> Option<WaitReason> {
        self.config.upwards(app_state.leaf).find_map(|queue| {
            let held = self.queues[queue].used;
            let limit = self.queues[queue].max;
            (!(held + request.size).fits_in(limit))
                .then(|| self.limit(queue, ReachedLimitKind::QueueMax { held, limit }, MAXIMUM_SETTING, None))
        })
    }

    /// The locality delay that a request is still waiting out, if any.
    fn delayed(&self, state: &SchedulerState, app_state: &FairAppState, request: &TaskRequest) -> Option<WaitReason> {
        let level = app_state
            .groups
            .get(request.priority, request.size)
            .filter(|group| group.preferred_locations() > 0)?
            .policy_data;
        let left = level.remaining_delay(self.config.delay, state.nodes.live(), state.now)?;
        Some(WaitReason::Delay { reach: level.reach(self.config.delay), left })
    }
}
