//! The tree as rows of the model.

use std::time::Duration;

use super::books::Tenant;
use super::config::{Order, Origin};
use super::{Fair, ROOT};
use crate::model::queue::{Queue, QueueKind};
use crate::scheduler::keys::AppKey;
use crate::scheduler::state::State;
use crate::scheduler::state::size::Size;

/// How often YARN deletes the empty queues that it made for apps.
const TIDYING: Duration = Duration::from_secs(10);

impl Fair {
    /// A queue that YARN would have deleted stays in the list, with no share.
    pub(super) fn rows(&self, state: &State) -> Vec<Queue> {
        let exists = |queue: usize| {
            let branch = self.branches.get(queue);
            let is_in_use = branch
                .is_none_or(|branch| branch.apps > 0 || state.now < branch.last_app_left.next_multiple_of(TIDYING));
            is_in_use || self.config.queues[queue].origin == Origin::Declared
        };
        let steady = self.config.shares(self.cluster, exists);
        let known = |size| Some(state.resources(size));
        let rows = self.config.queues.iter().zip(&self.branches).zip(steady).enumerate();
        let rows = rows.map(|(queue, ((settings, branch), steady))| {
            let is_leaf = settings.kind == QueueKind::Leaf;
            Queue {
                path: settings.path.clone(),
                kind: settings.kind,
                used: known(branch.used),
                guaranteed: known(steady),
                share: known(branch.share),
                max: known(branch.max.least(self.cluster)),
                reserved: known(branch.reserved),
                pending_tasks: Some(branch.pending_tasks as i64),
                apps: Some(branch.apps as i64),
                masters_used: known(branch.masters).filter(|_| is_leaf),
                masters_limit: self.master_limit(queue).filter(|_| is_leaf).and_then(known),
                preemptable: Some(self.config.preemption.is_some() && settings.is_preemptable),
                running_apps: Some(self.gate.running(queue) as i64),
                max_running_apps: settings.max_running_apps.and_then(|cap| cap.try_into().ok()),
                ..Queue::default()
            }
        });
        rows.collect()
    }

    pub(super) fn headroom_of(&self, state: &State, app: AppKey, tenant: &Tenant) -> Size {
        let refused: Size = state.nodes.on_hosts(&state.apps[&app].avoided).map(|node| state.nodes[node].free()).sum();
        let leaf = &self.branches[tenant.leaf];
        let available =
            (self.cluster - self.branches[ROOT].used - refused).least(leaf.max - leaf.used).most(Size::ZERO);
        let fair = available.least((leaf.share - leaf.used).most(Size::ZERO));
        if self.config.queues[tenant.leaf].order == Order::Drf {
            fair
        } else {
            Size { memory_mb: fair.memory_mb, ..available }
        }
    }
}
