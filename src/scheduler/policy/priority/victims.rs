//! Chooses the task to preempt: the least urgent one, then the one that started last, then the one submitted last.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use crate::model::app::AskPriority;
use crate::model::time::Time;
use crate::scheduler::ids::{RunKey, TaskNumber};
use crate::scheduler::state::SchedulerState;
use crate::scheduler::state::ask::TaskRequest;
use crate::scheduler::state::node::{NodeCapacity, SchedulerNode};
use crate::scheduler::state::task_run::RunPhase;

/// How many entries of ended tasks are tolerated before a sweep, on top of one for each running task.
const SPARE_ENTRIES: usize = 1024;

/// The task to preempt on a request's preferred hosts. `None` if one of those hosts already has a preemption under way.
pub fn on_hosts(state: &SchedulerState, request: &TaskRequest) -> Option<RunKey> {
    if request.hosts.iter().any(|host| state.nodes[*host].preempting > 0) {
        return None;
    }
    let runs = state.nodes.on_hosts(&request.hosts).flat_map(|node| &state.nodes[node].runs);
    let ranked = runs.filter(|key| is_candidate(state, **key, request)).map(|key| {
        let run = &state.runs[*key];
        (run.request.priority, run.started, run.number, *key)
    });
    ranked.max().filter(|(priority, ..)| *priority > request.priority).map(|(.., key)| key)
}

/// Whether a task may be preempted for `request`.
///
/// Tasks on a node that an operator took out of service are left alone. They were promised that they may go on, and no
/// other task could use their places.
fn is_candidate(state: &SchedulerState, key: RunKey, request: &TaskRequest) -> bool {
    let node = state.runs.get(key).filter(|run| run.phase == RunPhase::Running).map(|run| &state.nodes[run.node]);
    node.is_some_and(|node| node.is_in_service() && can_make_room(state, node, request))
}

/// Whether `request` would fit on `node` if all the less urgent tasks there were preempted. Where sizes count, even all
/// of them together may free too little.
fn can_make_room(state: &SchedulerState, node: &SchedulerNode, request: &TaskRequest) -> bool {
    let staying =
        || node.runs.iter().map(|run| &state.runs[*run].request).filter(|other| other.priority <= request.priority);
    !matches!(node.capacity, NodeCapacity::Everything { .. })
        || node.capacity.admits(request.size, node.size - staying().map(|other| other.size).sum(), staying().count())
}

/// The running tasks by priority level, with the likeliest victim last in each level.
///
/// The entries of ended tasks are swept out in bulk, so the end of a task costs nothing here.
#[derive(Default)]
pub struct VictimIndex {
    levels: BTreeMap<AskPriority, Vec<(Time, TaskNumber, RunKey)>>,
    added_since_sweep: usize,
}

impl VictimIndex {
    pub fn add(&mut self, state: &SchedulerState, key: RunKey) {
        let run = &state.runs[key];
        let entry = (run.started, run.number, key);
        let level = self.levels.entry(run.request.priority).or_default();
        if level.last().is_none_or(|last| *last < entry) {
            level.push(entry);
        } else {
            level.insert(level.partition_point(|other| *other < entry), entry);
        }
        self.added_since_sweep += 1;
        if self.added_since_sweep > state.runs.len() + SPARE_ENTRIES {
            self.sweep(state);
        }
    }

    fn sweep(&mut self, state: &SchedulerState) {
        self.added_since_sweep = 0;
        self.levels.retain(|_, level| {
            level.retain(|(.., key)| state.runs.contains_key(*key));
            !level.is_empty()
        });
    }

    /// The task to preempt for a request, on any host. `None` if a preemption is already under way.
    pub fn anywhere(&mut self, state: &SchedulerState, request: &TaskRequest) -> Option<RunKey> {
        if !state.preemptions.is_empty() || state.nodes.in_service() == 0 {
            return None;
        }
        self.levels.range_mut((Excluded(request.priority), Unbounded)).rev().find_map(|(_, level)| {
            while level.pop_if(|(.., key)| !state.runs.contains_key(*key)).is_some() {}
            level.iter().rev().map(|(.., key)| *key).find(|key| is_candidate(state, *key, request))
        })
    }
}
