//! Recounts the policy's books from the engine's state.

use super::books::Standing;
use super::order::app_rank;
use super::{Capacity, ROOT};
use crate::scheduler::engine::audit::same;
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::state::State;
use crate::scheduler::state::node::Node;
use crate::scheduler::state::run::Phase;
use crate::scheduler::state::size::Size;

pub fn check(policy: &Capacity, state: &State) -> Result<(), String> {
    same("apps", (policy.tenants.len(), policy.branches[ROOT].apps as usize), (state.apps.len(), state.apps.len()))?;
    for (app, tenant) in &policy.tenants {
        let account = &state.apps[app].account;
        same(
            "an app's account",
            (tenant.used, tenant.reserved, tenant.pending_tasks),
            (account.used, account.reserved, account.pending),
        )?;
        same("an app's requests", tenant.groups.iter().map(|group| group.pending).sum(), account.pending)?;
        let is_in_line = tenant.standing == Standing::Active && account.pending > 0;
        same("an app's seat", tenant.seat, is_in_line.then(|| app_rank(&policy.config, *app, tenant)))?;
    }
    for (partition, lanes) in policy.lanes.iter().enumerate() {
        for (queue, lane) in lanes.iter().enumerate() {
            let belongs = |app, node: &Node| {
                node.partition.index() == partition
                    && policy.config.upwards(policy.tenants[&app].leaf).any(|other| other == queue)
            };
            let runs = || state.runs.values().filter(|run| belongs(run.request.app, &state.nodes[run.node]));
            let held =
                state.nodes.iter().filter_map(|node| node.reservation.as_ref().filter(|held| belongs(held.app, node)));
            let running: Size = runs().map(|run| run.request.size).sum();
            let reserved: Size = held.map(|held| held.size).sum();
            let killable = runs().filter(|run| run.phase == Phase::Killable).map(|run| run.request.size).sum();
            same(
                "a queue's usage",
                (lane.used, lane.reserved, lane.killable),
                (running + reserved, reserved, killable),
            )?;
            let rank = |parent| policy.queue_rank(partition, queue, parent);
            same("a queue's seat", lane.seat, policy.config.parent(queue).filter(|_| !lane.line.is_empty()).map(rank))?;
            if policy.config.queues[queue].is_leaf() {
                let holdings = || lane.holdings.iter().zip(&policy.branches[queue].users);
                same("its users' usage", holdings().map(|(holding, _)| holding.used).sum(), lane.used)?;
                let active = holdings().filter(|(_, user)| user.asking_apps > 0).map(|(holding, _)| holding.used).sum();
                same("its active users' usage", lane.used_by_active_users, active)?;
                same("its line", holdings().map(|(holding, _)| holding.apps_in_line).sum(), lane.line.len())?;
            }
        }
    }
    Ok(())
}
