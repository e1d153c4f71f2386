//! The tree as rows of the model.

use super::config::{self, Kind};
use super::limits::Rivals;
use super::{Capacity, UNLABELLED};
use crate::model::queue::{Queue, QueueKind, QueueState, QueueUser};
use crate::scheduler::keys::PartitionKey;
use crate::scheduler::state::State;
use crate::scheduler::state::size::Size;

impl Capacity {
    pub(super) fn rows(&self, state: &State) -> Vec<Queue> {
        let partitions = state.nodes.partitions().take(self.lanes.len());
        let pairs = partitions.flat_map(|partition| (0..self.branches.len()).map(move |queue| (partition, queue)));
        let belongs = |&(partition, queue): &(PartitionKey, usize)| {
            let has_borrowed = self.lanes[partition.index()][queue].used != Size::ZERO;
            has_borrowed || self.config.queues[queue].labels.include(&state.nodes[partition].name)
        };
        pairs.filter(belongs).map(|(partition, queue)| self.row(state, partition, queue)).collect()
    }

    fn row(&self, state: &State, key: PartitionKey, queue: usize) -> Queue {
        let partition = key.index();
        let settings = &self.config.queues[queue];
        let lane = &self.lanes[partition][queue];
        let branch = &self.branches[queue];
        let is_leaf = matches!(settings.kind, Kind::Leaf(_));
        let known = |size| Some(state.resources(size));
        let users = branch.users.iter().enumerate().filter(|(_, user)| user.apps > 0);
        let users = users.map(|(position, user)| QueueUser {
            name: user.name.clone(),
            used: known(lane.holdings[position].used),
            limit: known(self.limit_of(partition, queue, position, self.user_cap(partition, queue), Rivals::Active)),
            masters_used: known(lane.holdings[position].masters),
            masters_limit: known(self.user_master_limit(partition, queue, position)),
            ..QueueUser::default()
        });
        Queue {
            path: settings.path.clone(),
            partition: state.nodes[key].name.clone(),
            kind: if is_leaf { QueueKind::Leaf } else { QueueKind::Parent },
            state: match settings.state {
                config::State::Running => QueueState::Running,
                config::State::Stopped if branch.apps > 0 => QueueState::Draining,
                config::State::Stopped => QueueState::Stopped,
            },
            used: known(lane.used),
            guaranteed: known(lane.due.guaranteed),
            max: known(lane.due.max),
            reserved: known(lane.reserved),
            pending_tasks: Some(lane.pending_tasks as i64),
            apps: (partition == UNLABELLED).then_some(branch.apps as i64),
            masters_used: known(lane.masters).filter(|_| is_leaf),
            masters_limit: known(self.master_limit(partition, queue)).filter(|_| is_leaf),
            preemptable: Some(self.config.preemption.is_some() && settings.is_preemptable),
            running_apps: Some(self.gate.running(queue) as i64),
            max_running_apps: settings.max_parallel_apps.and_then(|cap| cap.try_into().ok()),
            users: users.collect(),
            ..Queue::default()
        }
    }
}
