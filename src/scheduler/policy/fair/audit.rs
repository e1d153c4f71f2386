//! Recounts the policy's books from the engine's state.

use super::Fair;
use crate::model::task::Role;
use crate::scheduler::engine::audit::same;
use crate::scheduler::policy::gate::Caps;
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Ask;
use crate::scheduler::state::size::Size;

pub fn check(policy: &Fair, state: &State) -> Result<(), String> {
    same("apps", policy.tenants.len(), state.apps.len())?;
    let eager = state.asks.values().filter(|ask| policy.is_eager(&ask.request));
    same("eager tasks", policy.eager_tasks, eager.map(Ask::pending).sum())?;
    for (app, tenant) in &policy.tenants {
        let account = &state.apps[app].account;
        same("an app's account", (tenant.used, tenant.reserved), (account.used, account.reserved))?;
        same("an app's requests", tenant.groups.iter().map(|group| group.pending).sum(), account.pending)?;
        same("an app's seat", tenant.seat, policy.app_seat(*app, tenant))?;
        same("an app's demand is out of date", tenant.is_stale || tenant.demand == tenant.used + tenant.pending, true)?;
    }
    for (queue, (branch, settings)) in policy.branches.iter().zip(&policy.config.queues).enumerate() {
        let leaf_of = |app| policy.tenants[&app].leaf;
        let tasks = || state.runs.values().map(|run| &run.request);
        let below = tasks().filter(|task| policy.config.upwards(leaf_of(task.app)).any(|other| other == queue));
        same("a queue's usage", branch.used, below.map(|task| task.size).sum())?;
        let masters = tasks().filter(|task| task.role == Role::Master && leaf_of(task.app) == queue);
        same("its masters", branch.masters, masters.map(|task| task.size).sum())?;
        let of_apps = policy.tenants.values().filter(|tenant| tenant.leaf == queue).map(|tenant| tenant.demand);
        let demand: Size = of_apps.chain(settings.children.iter().map(|child| policy.branches[*child].demand())).sum();
        same("its demand", branch.raw_demand, demand)?;
        same("its seat", branch.seat, policy.queue_seat(queue))?;
        same(
            "it runs too many apps",
            settings.max_running_apps.is_some_and(|cap| policy.gate.running(queue) > cap),
            false,
        )?;
    }
    Ok(())
}
