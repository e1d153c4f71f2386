//! Checks the engine's invariants in tests, by recounting everything that the engine keeps totals of.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::iter::Sum;

use super::Engine;
use crate::scheduler::ids::{AppKey, NodeKey};
use crate::scheduler::state::ask::PendingAsk;
use crate::scheduler::state::node::{NodeCapacity, Presence, SchedulerNode};
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::{RunPhase, TaskRun};
use crate::scheduler::state::usage::UsageAccount;

/// Fails with a message about `what` unless the value that was kept equals the value that was counted.
pub fn same<T: PartialEq + Debug>(what: &str, kept: T, counted: T) -> Result<(), String> {
    (kept == counted).then_some(()).ok_or_else(move || format!("{what}: {kept:?}, not {counted:?}"))
}

impl Engine {
    /// Checks every total and index of the engine, and then those of the policy.
    pub fn audit(&self) -> Result<(), String> {
        let state = &self.state;
        state.nodes.keys().try_for_each(|node| self.audit_node(node))?;
        self.audit_totals()?;
        self.audit_tasks()?;
        for (key, app) in state.apps.iter() {
            self.audit_account(&app.account, |other| other == *key)?;
        }
        for (index, queue) in state.queues.iter().enumerate() {
            self.audit_account(&queue.account, |app| state.apps[&app].queue.index() == index)?;
        }
        self.audit_account(&state.total, |_| true)?;

        self.policy.audit(state)
    }

    /// Counts one preemption too many on a node's host, as LLAP once did at a host's first preemption. A test uses this
    /// to show that the audit finds such a bug.
    pub fn miscount_preemption(&mut self, node: NodeKey) {
        self.state.nodes.host_mut(self.state.nodes[node].host).preempting += 1;
    }

    fn audit_node(&self, key: NodeKey) -> Result<(), String> {
        let state = &self.state;
        let node = &self.state.nodes[key];
        for (index, run) in node.runs.iter().map(|run| &state.runs[*run]).enumerate() {
            same("a task's index on its node", (run.node, run.index_on_node as usize), (key, index))?;
        }
        let used = ResourceSize::sum(node.runs.iter().map(|run| state.runs[*run].request.size));
        same("a node's usage", node.used, used)?;
        let is_over = match node.capacity {
            NodeCapacity::Slots(slots) => node.runs.len() > slots as usize,
            NodeCapacity::Unlimited => false,
            NodeCapacity::Memory { .. } => used.memory_mb > node.size.memory_mb,
            NodeCapacity::Everything { .. } => !used.fits_in(node.size),
        };
        let killable = node.runs.iter().filter(|run| state.runs[**run].phase == RunPhase::Killable).count();
        same("a node's killable tasks", node.killable as usize, killable)?;
        let holders: Vec<_> = state.reservations.iter().filter(|(_, held)| *held == key).map(|(app, _)| *app).collect();
        same("a node's reservations", holders, node.reservation.iter().map(|held| held.app).collect())?;
        same("a node is over its capacity", is_over, false)?;
        same("a node is open", state.nodes.is_open(key), node.is_open())?;
        let hosts = [node.host];
        let on_host = state.nodes.on_hosts(&hosts).flat_map(|node| &state.nodes[node].runs);
        let marked = on_host.filter(|run| state.runs[**run].phase == RunPhase::Preempted).count();
        same("a host's preemptions", state.nodes[node.host].preempting as usize, marked)
    }

    fn audit_totals(&self) -> Result<(), String> {
        let state = &self.state;
        let nodes = &self.state.nodes;
        let live = || nodes.iter().filter(|node| node.presence == Presence::Live);
        let count = |test: fn(&SchedulerNode) -> bool| live().filter(|node| test(node)).count();
        same("live nodes", nodes.live(), live().count())?;
        same("nodes in service", nodes.in_service(), count(SchedulerNode::is_in_service))?;
        same("open nodes", nodes.open(), count(SchedulerNode::is_open))?;
        same("the cluster's size", nodes.live_size(), ResourceSize::sum(live().map(|node| node.spec.size)))?;
        same("tasks on nodes", nodes.iter().map(|node| node.runs.len()).sum(), state.runs.len())?;
        let marked = state.runs.values().filter(|run| run.phase != RunPhase::Running).count();
        for partition in nodes.partitions() {
            let members = nodes.iter().filter(|node| node.partition == partition);
            let size = ResourceSize::sum(members.map(|node| if node.is_in_service() { node.size } else { node.used }));
            same("a partition's size", nodes[partition].size, size)?;
        }
        same("preemptions under way", state.preemptions.len(), marked)
    }

    fn audit_tasks(&self) -> Result<(), String> {
        let state = &self.state;
        let mut levels = BTreeMap::new();
        let mut numbers: BTreeSet<_> = state.runs.values().map(|run| run.number).collect();
        for task in state.asks.values().flat_map(PendingAsk::pending_tasks) {
            *levels.entry(task.priority).or_default() += 1;
            numbers.insert(task.number);
        }
        same("pending tasks by level", &state.levels, &levels)?;
        same("distinct tasks", state.total.pending + state.total.running, numbers.len() as u64)?;
        same("empty asks", state.asks.values().filter(|ask| ask.pending() == 0).count(), 0)
    }

    fn audit_account(&self, account: &UsageAccount, owns: impl Fn(AppKey) -> bool) -> Result<(), String> {
        let state = &self.state;
        let asks = state.asks.values().filter(|ask| owns(ask.request.app));
        let tasks = || state.runs.values().map(TaskRun::task).filter(|task| owns(task.app));
        let apps = state.apps.keys().filter(|app| owns(**app)).count();
        same("apps", account.apps, apps as u64)?;
        same("pending tasks", account.pending, asks.map(PendingAsk::pending).sum())?;
        same("running tasks", account.running, tasks().count() as u64)?;
        same("usage", account.used, ResourceSize::sum(tasks().map(|task| task.size)))?;
        let reservations = state.nodes.iter().flat_map(|node| &node.reservation).filter(|held| owns(held.app));
        same("reserved", account.reserved, ResourceSize::sum(reservations.map(|held| held.size)))?;
        let counts = &account.statistics;
        same("placements", counts.placements, counts.local + counts.non_local + counts.no_preference)
    }
}
