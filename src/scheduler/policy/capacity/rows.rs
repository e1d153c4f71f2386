//! Converts the Capacity policy's queues into rows of the model.

use super::config::{self, CapacityQueueKind};
use super::limits::UserScope;
use super::{CapacityPolicy, UNLABELLED};
use crate::model::queue::{Limit, Queue, QueueKind, QueueState, QueueUser, Setting};
use crate::model::resources::Partition;
use crate::scheduler::ids::PartitionKey;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::resource_size::ResourceSize;

impl CapacityPolicy {
    /// One row for each queue in each partition that it has access to, or in which it has borrowed nodes.
    pub(super) fn rows(&self, state: &SchedulerState) -> Vec<Queue> {
        let partitions = state.nodes.partitions().take(self.usage.len());
        let pairs = partitions.flat_map(|partition| (0..self.queues.len()).map(move |queue| (partition, queue)));
        let belongs = |&(partition, queue): &(PartitionKey, usize)| {
            let has_borrowed = self.usage[partition.index()][queue].used != ResourceSize::ZERO;
            has_borrowed || self.config.queues[queue].labels.include(&state.nodes[partition].name)
        };
        pairs.filter(belongs).map(|(partition, queue)| self.row(state, partition, queue)).collect()
    }

    fn row(&self, state: &SchedulerState, key: PartitionKey, queue: usize) -> Queue {
        let partition = key.index();
        let settings = &self.config.queues[queue];
        let usage = &self.usage[partition][queue];
        let queue_state = &self.queues[queue];
        let is_leaf = matches!(settings.kind, CapacityQueueKind::Leaf(_));
        let known = |size| Some(state.resources(size));
        let users = queue_state.users.iter().enumerate().filter(|(_, user)| user.apps > 0);
        let users = users.map(|(position, user)| QueueUser {
            name: user.name.clone(),
            used: known(usage.by_user[position].used),
            limit: known(self.compute_user_limit(
                partition,
                queue,
                position,
                self.user_cap(partition, queue),
                UserScope::Active,
            )),
            masters_used: known(usage.by_user[position].masters),
            masters_limit: known(self.user_master_limit(partition, queue, position)),
            ..QueueUser::default()
        });
        Queue {
            path: settings.path.clone(),
            partition: state.nodes[key].name.clone(),
            kind: if is_leaf { QueueKind::Leaf } else { QueueKind::Parent },
            state: match settings.state {
                config::ConfiguredQueueState::Running => QueueState::Running,
                config::ConfiguredQueueState::Stopped if queue_state.apps > 0 => QueueState::Draining,
                config::ConfiguredQueueState::Stopped => QueueState::Stopped,
            },
            used: known(usage.used),
            guaranteed: known(usage.entitlement.guaranteed),
            max: known(usage.entitlement.max),
            reserved: known(usage.reserved),
            pending_tasks: Some(usage.pending_tasks as i64),
            apps: (partition == UNLABELLED).then_some(queue_state.apps as i64),
            masters_used: known(usage.masters).filter(|_| is_leaf),
            masters_limit: known(self.master_limit(partition, queue)).filter(|_| is_leaf),
            preemptable: Some(self.config.preemption.is_some() && settings.is_preemptable),
            running_apps: Some(self.running_apps.running(queue) as i64),
            max_running_apps: settings.max_parallel_apps.and_then(|cap| cap.try_into().ok()),
            users: users.collect(),
            settings: maximum_setting(settings).filter(|_| partition == UNLABELLED).into_iter().collect(),
            ..Queue::default()
        }
    }
}

/// The setting for a queue's maximum, if it is a percentage that could be raised. It lets `why` offer that as an action.
fn maximum_setting(queue: &config::CapacityQueueConfig) -> Option<(Limit, Setting)> {
    let config::ConfiguredMaximum::Percent(percent @ 0.0..100.0) = queue.share(&Partition::default()).maximum else {
        return None;
    };
    let name = format!("yarn.scheduler.capacity.{}.maximum-capacity", queue.path.raw());
    Some((Limit::Maximum, Setting { name: name.into(), value: Some(percent.into()) }))
}
