//! Why an ask waits, and which setting would end the wait.

use super::Fair;
use super::books::{Standing, Tenant};
use crate::scheduler::policy::gate::{Caps, Full};
use crate::scheduler::policy::room;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::{Ask, Request};
use crate::scheduler::wait::{Bound, Limit, Remedy, Wait};

const QUEUE_APPS: &str = "<maxRunningApps> of {queue} in the allocation file";
const USER_APPS: &str = "<maxRunningApps> of user {user} in the allocation file";
const MASTERS: &str = "<maxAMShare> of {queue} in the allocation file";
const MAXIMUM: &str = "<maxResources> of {queue} in the allocation file";

impl Fair {
    /// A limit is named only where a node has room, since lifting it would otherwise change nothing.
    pub(super) fn why(&self, state: &State, ask: &Ask) -> Wait {
        let request = &ask.request;
        let tenant = &self.tenants[&ask.request.app];
        room::lack(state, request, |_| true)
            .or_else(|| self.parked(tenant))
            .or_else(|| self.at_master_limit(tenant, request))
            .or_else(|| self.at_maximum(tenant, request))
            .or_else(|| self.delayed(state, tenant, request))
            .unwrap_or_else(|| room::turn_to_come(state, ask, self.room_in(tenant.leaf).memory_mb, |_| true))
    }

    fn limit(&self, queue: usize, bound: Bound, setting: &'static str, value: Option<f64>) -> Wait {
        let queue = self.config.queues[queue].path.clone();
        Wait::Limit(Box::new(Limit { queue, bound, remedy: Remedy { setting, value } }))
    }

    fn parked(&self, tenant: &Tenant) -> Option<Wait> {
        let full = self.gate.obstacle(&self.config, tenant.leaf, &tenant.user);
        Some(match full.filter(|_| tenant.standing == Standing::Parked)? {
            Full::Queue(queue, cap) => self.limit(queue, Bound::QueueApps(cap), QUEUE_APPS, Some(cap as f64 + 1.0)),
            Full::User(cap) => self.limit(tenant.leaf, Bound::UserApps(cap), USER_APPS, Some(cap as f64 + 1.0)),
        })
    }

    fn at_master_limit(&self, tenant: &Tenant, request: &Request) -> Option<Wait> {
        let leaf = tenant.leaf;
        let needs = request.size;
        tenant.groups.get(request.priority, needs).filter(|group| !self.lets_master_start(leaf, group))?;
        let held = self.branches[leaf].masters;
        let base = self.master_base(leaf);
        let parts = (held + needs).amounts().into_iter().zip(base.amounts()).filter(|(wanted, _)| *wanted > 0);
        let share = parts.map(|(wanted, base)| wanted as f64 / base as f64).fold(0.0, f64::max);
        let value = Some((share * 100.0).ceil() / 100.0).filter(|share| *share <= 1.0);
        Some(self.limit(leaf, Bound::QueueMasters { held, needs, limit: self.master_limit(leaf)? }, MASTERS, value))
    }

    fn at_maximum(&self, tenant: &Tenant, request: &Request) -> Option<Wait> {
        self.config.upwards(tenant.leaf).find_map(|queue| {
            let held = self.branches[queue].used;
            let limit = self.branches[queue].max;
            (!(held + request.size).fits_in(limit))
                .then(|| self.limit(queue, Bound::QueueMax { held, limit }, MAXIMUM, None))
        })
    }

    fn delayed(&self, state: &State, tenant: &Tenant, request: &Request) -> Option<Wait> {
        let level = tenant.groups.get(request.priority, request.size).filter(|group| group.places_named() > 0)?.memo;
        let left = level.patience(self.config.delay, state.nodes.live(), state.now)?;
        Some(Wait::Delay { reach: level.reach(self.config.delay), left })
    }
}
