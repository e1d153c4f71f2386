//! A check for tests, which recounts the Capacity policy's usage from the engine's state.

use super::order::app_rank;
use super::usage::CapacityAppStatus;
use super::{CapacityPolicy, ROOT};
use crate::scheduler::engine::audit::same;
use crate::scheduler::policy::running_app_limits::LimitedQueueTree;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::node::SchedulerNode;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::RunPhase;

/// Returns an error that names the first figure on which the policy and the state disagree.
pub fn check(policy: &CapacityPolicy, state: &SchedulerState) -> Result<(), String> {
    same("apps", (policy.apps.len(), policy.queues[ROOT].apps as usize), (state.apps.len(), state.apps.len()))?;
    for (app, app_state) in &policy.apps {
        let account = &state.apps[app].account;
        same(
            "an app's account",
            (app_state.used, app_state.reserved, app_state.pending_tasks),
            (account.used, account.reserved, account.pending),
        )?;
        same("an app's requests", app_state.groups.iter().map(|group| group.pending).sum(), account.pending)?;
        let has_rank = app_state.status == CapacityAppStatus::Active && account.pending > 0;
        same("an app's rank", app_state.rank, has_rank.then(|| app_rank(&policy.config, *app, app_state)))?;
    }
    for (partition, by_queue) in policy.usage.iter().enumerate() {
        for (queue, usage) in by_queue.iter().enumerate() {
            let belongs = |app, node: &SchedulerNode| {
                node.partition.index() == partition
                    && policy.config.upwards(policy.apps[&app].leaf).any(|other| other == queue)
            };
            let runs = || state.runs.values().filter(|run| belongs(run.request.app, &state.nodes[run.node]));
            let held =
                state.nodes.iter().filter_map(|node| node.reservation.as_ref().filter(|held| belongs(held.app, node)));
            let running: ResourceSize = runs().map(|run| run.request.size).sum();
            let reserved: ResourceSize = held.map(|held| held.size).sum();
            let killable = runs().filter(|run| run.phase == RunPhase::Killable).map(|run| run.request.size).sum();
            same(
                "a queue's usage",
                (usage.used, usage.reserved, usage.killable),
                (running + reserved, reserved, killable),
            )?;
            let expected_rank = |parent| policy.queue_rank(partition, queue, parent);
            same(
                "a queue's rank",
                usage.rank,
                policy.config.parent(queue).filter(|_| !usage.serving_order.is_empty()).map(expected_rank),
            )?;
            if policy.config.queues[queue].is_leaf() {
                let users = || usage.by_user.iter().zip(&policy.queues[queue].users);
                same("its users' usage", users().map(|(user_usage, _)| user_usage.used).sum(), usage.used)?;
                let active =
                    users().filter(|(_, user)| user.asking_apps > 0).map(|(user_usage, _)| user_usage.used).sum();
                same("its active users' usage", usage.used_by_active_users, active)?;
                same(
                    "its serving order",
                    users().map(|(user_usage, _)| user_usage.ranked_apps).sum(),
                    usage.serving_order.len(),
                )?;
            }
        }
    }
    Ok(())
}
