//! Converts the Fair policy's queues into rows of the model, and calculates an app's headroom.

use std::time::Duration;

use super::config::{FairOrder, FairQueueOrigin};
use super::usage::FairAppState;
use super::{FairPolicy, ROOT};
use crate::model::queue::{Queue, QueueKind};
use crate::scheduler::ids::AppKey;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::resource_size::ResourceSize;

/// How often YARN deletes the dynamic queues that have become empty.
const EMPTY_QUEUE_REMOVAL_INTERVAL: Duration = Duration::from_secs(10);

impl FairPolicy {
    /// One row for each queue. A dynamic queue that YARN would have deleted stays in the list, but has no share.
    pub(super) fn rows(&self, state: &SchedulerState) -> Vec<Queue> {
        let exists = |queue: usize| {
            let queue_state = self.queues.get(queue);
            let is_in_use = queue_state.is_none_or(|queue_state| {
                queue_state.apps > 0
                    || state.now < queue_state.last_app_left.next_multiple_of(EMPTY_QUEUE_REMOVAL_INTERVAL)
            });
            is_in_use || self.config.queues[queue].origin == FairQueueOrigin::Declared
        };
        let steady = self.config.shares(self.cluster, exists);
        let known = |size| Some(state.resources(size));
        let rows = self.config.queues.iter().zip(&self.queues).zip(steady).enumerate();
        let rows = rows.map(|(queue, ((settings, queue_state), steady))| {
            let is_leaf = settings.kind == QueueKind::Leaf;
            Queue {
                path: settings.path.clone(),
                kind: settings.kind,
                used: known(queue_state.used),
                guaranteed: known(steady),
                share: known(queue_state.share),
                max: known(queue_state.max.min_each(self.cluster)),
                reserved: known(queue_state.reserved),
                pending_tasks: Some(queue_state.pending_tasks as i64),
                apps: Some(queue_state.apps as i64),
                masters_used: known(queue_state.masters).filter(|_| is_leaf),
                masters_limit: self.master_limit(queue).filter(|_| is_leaf).and_then(known),
                preemptable: Some(self.config.preemption.is_some() && settings.is_preemptable),
                running_apps: Some(self.running_apps.running(queue) as i64),
                max_running_apps: settings.max_running_apps.and_then(|cap| cap.try_into().ok()),
                ..Queue::default()
            }
        });
        rows.collect()
    }

    /// What is left of the leaf's fair share, up to what is free on the hosts that the app accepts. Only DRF limits
    /// resources other than memory by the share.
    pub(super) fn headroom_of(&self, state: &SchedulerState, app: AppKey, app_state: &FairAppState) -> ResourceSize {
        let on_avoided_hosts: ResourceSize =
            state.nodes.on_hosts(&state.apps[&app].avoided).map(|node| state.nodes[node].free()).sum();
        let leaf = &self.queues[app_state.leaf];
        let available = (self.cluster - self.queues[ROOT].used - on_avoided_hosts)
            .min_each(leaf.max - leaf.used)
            .max_each(ResourceSize::ZERO);
        let fair = available.min_each((leaf.share - leaf.used).max_each(ResourceSize::ZERO));
        if self.config.queues[app_state.leaf].order == FairOrder::Drf {
            fair
        } else {
            ResourceSize { memory_mb: fair.memory_mb, ..available }
        }
    }
}
