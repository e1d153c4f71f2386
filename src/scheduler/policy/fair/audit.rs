//! A check for tests, which recounts the Fair policy's usage from the engine's state.

use super::FairPolicy;
use crate::model::task::Role;
use crate::scheduler::engine::audit::same;
use crate::scheduler::policy::running_app_limits::LimitedQueueTree;
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::PendingAsk;
use crate::scheduler::state::resource_size::ResourceSize;

/// Returns an error that names the first figure on which the policy and the state disagree.
pub fn check(policy: &FairPolicy, state: &SchedulerState) -> Result<(), String> {
    same("apps", policy.apps.len(), state.apps.len())?;
    let asks = state.asks.values().filter(|ask| policy.wants_full_nodes(&ask.request));
    same("tasks that want full nodes", policy.tasks_wanting_full_nodes, asks.map(PendingAsk::pending).sum())?;
    for (app, app_state) in &policy.apps {
        let account = &state.apps[app].account;
        same("an app's account", (app_state.used, app_state.reserved), (account.used, account.reserved))?;
        same("an app's requests", app_state.groups.iter().map(|group| group.pending).sum(), account.pending)?;
        same("an app's rank", app_state.rank, policy.app_rank(*app, app_state))?;
        same(
            "an app's demand is out of date",
            app_state.is_stale || app_state.demand == app_state.used + app_state.pending,
            true,
        )?;
    }
    for (queue, (queue_state, settings)) in policy.queues.iter().zip(&policy.config.queues).enumerate() {
        let leaf_of = |app| policy.apps[&app].leaf;
        let tasks = || state.runs.values().map(|run| &run.request);
        let below = tasks().filter(|task| policy.config.upwards(leaf_of(task.app)).any(|other| other == queue));
        same("a queue's usage", queue_state.used, below.map(|task| task.size).sum())?;
        let masters = tasks().filter(|task| task.role == Role::Master && leaf_of(task.app) == queue);
        same("its masters", queue_state.masters, masters.map(|task| task.size).sum())?;
        let of_apps =
            policy.apps.values().filter(|app_state| app_state.leaf == queue).map(|app_state| app_state.demand);
        let demand: ResourceSize =
            of_apps.chain(settings.children.iter().map(|child| policy.queues[*child].demand())).sum();
        same("its demand", queue_state.raw_demand, demand)?;
        same("its rank", queue_state.rank, policy.queue_rank(queue))?;
        same(
            "it runs too many apps",
            settings.max_running_apps.is_some_and(|cap| policy.running_apps.running(queue) > cap),
            false,
        )?;
    }
    Ok(())
}
