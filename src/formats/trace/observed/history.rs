//! Gathers, from a recording's changes, what each app asked for and ran.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::model::app::{App, AppId, AppState, Ask, AskPriority};
use crate::model::cluster::Counted;
use crate::model::node::{Node, NodeId};
use crate::model::queue::Queue;
use crate::model::resources::{Partition, Resources};
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Table};
use crate::model::task::{Role, Task, TaskId, TaskScope, TaskState};
use crate::model::time::Time;
use crate::scheduler::state::size::Size;
use crate::sim::scenario::limits;

/// A recorder reads the tasks of one running app in this time, and of all in no less than a second.
const POLL_PER_APP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct History {
    pub(super) snapshot: Snapshot,
    pub(super) start: Option<Time>,
    /// On the cluster's clock.
    now: Time,
    tasks_read: Option<Time>,
    /// The longest that an ended task can have gone unnoticed.
    pub(super) polling: Duration,
    pub(super) missed: Duration,
    pub(super) apps: BTreeMap<AppId, Seen>,
    pub(super) nodes: BTreeMap<NodeId, Node>,
    pub(super) nodes_changed: bool,
    /// As they first were with every queue there.
    pub(super) queues: Table<Queue>,
    pub(super) counted: Counted,
}

#[derive(Default)]
pub(super) struct Seen {
    pub app: Arc<App>,
    /// What it wanted while it ran, at each change.
    pub asks: Vec<(Time, Vec<Ask>)>,
    /// What it wanted before it ran.
    pub master_asked: Option<Size>,
    pub runs: BTreeMap<TaskId, Run>,
    /// A time for each task that its counter says it lost.
    pub preemptions: Vec<Time>,
    pub partition: Partition,
}

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub start: Time,
    pub end: Time,
    pub ending: Ending,
    pub size: Size,
    pub priority: AskPriority,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    NotYet,
    Ended,
    Preempted,
    /// The recording stopped first.
    Unseen,
}

/// Within the limits of a simulation.
pub fn size(amounts: Option<&Resources>) -> Size {
    let clamp = |amount: i64| amount.clamp(0, limits::MEMORY_MB);
    amounts.map_or(super::super::DEFAULT_SIZE, |size| Size::new(clamp(size.memory_mb), clamp(size.vcores)))
}

impl History {
    /// Takes one entry, written when the recorder's clock read `wall`.
    pub fn see(&mut self, wall: Time, deltas: Vec<Delta>) {
        let clock = deltas.iter().rev().find_map(|delta| match delta {
            Delta::Simulation(simulation) => Some(simulation.now),
            _ => None,
        });
        let now = clock.unwrap_or_else(|| self.snapshot.now(wall));
        if self.start.is_some() && matches!(deltas.first(), Some(Delta::Reset)) {
            self.break_off();
            self.missed += now.since(self.now);
        }
        self.now = now;
        self.start.get_or_insert(now);
        for delta in deltas {
            match &delta {
                Delta::Apps(change) => change.upserted.iter().for_each(|app| self.see_app(app)),
                Delta::Tasks(TaskScope::All, change) => self.see_tasks(change),
                Delta::Nodes(change) => self.see_nodes(change),
                _ => {}
            }
            self.snapshot.apply(delta);
        }
        let is_sized = |queues: &Table<Queue>| queues.iter().any(|queue| size(queue.guaranteed.as_ref()).memory_mb > 0);
        if self.snapshot.queues.len() > self.queues.len() || !is_sized(&self.queues) {
            self.queues = self.snapshot.queues.clone();
        }
        // It shows only once the scheduler has had work.
        if self.snapshot.cluster.get().is_some_and(|cluster| cluster.counted == Counted::Everything) {
            self.counted = Counted::Everything;
        }
    }

    /// Nothing more is known of what runs now, unless it is seen again.
    pub(super) fn break_off(&mut self) {
        let runs = self.apps.values_mut().flat_map(|seen| seen.runs.values_mut());
        for run in runs.filter(|run| run.ending == Ending::NotYet) {
            run.end = self.now;
            run.ending = Ending::Unseen;
        }
        self.tasks_read = None;
    }

    fn see_app(&mut self, app: &Arc<App>) {
        if !app.state.is_live() && app.finished < self.start && !self.apps.contains_key(&app.id) {
            return;
        }
        let seen = self.apps.entry(app.id.clone()).or_default();
        let lost = app.preempted_tasks.zip(seen.app.preempted_tasks).map_or(0, |(now, then)| now.saturating_sub(then));
        seen.preemptions.extend((0..lost.min(seen.runs.len() as i64)).map(|_| self.now));
        let asks = app.asks.as_deref().unwrap_or_default();
        if matches!(app.state, AppState::Submitted | AppState::Accepted) {
            seen.master_asked = asks.first().map(|ask| size(ask.size.as_ref())).or(seen.master_asked);
        } else if seen.app.state != app.state || seen.app.asks != app.asks {
            seen.asks.push((self.now, asks.to_vec()));
        }
        seen.app = Arc::clone(app);
    }

    fn see_tasks(&mut self, change: &Change<Task>) {
        let last_read = self.tasks_read.replace(self.now).map_or(Duration::ZERO, |last| self.now.since(last));
        let running = self.snapshot.totals.get().and_then(|totals| totals.running_apps).unwrap_or(0);
        let one_round = POLL_PER_APP * running.clamp(0, limits::APPS_AT_ONCE as i64) as u32;
        let listed = self.snapshot.tasks.get(&TaskScope::All).cloned().unwrap_or_default();
        for task in change.upserted.iter().filter(|task| task.state.is_placed()) {
            self.see_running(task);
        }
        let removed = change.removed.iter().filter_map(|id| listed.get(id));
        for task in change.upserted.iter().filter(|task| !task.state.is_placed()).chain(removed) {
            let run = self.apps.get_mut(&task.app).and_then(|seen| seen.runs.get_mut(&task.id));
            if let Some(run) = run.filter(|run| run.ending == Ending::NotYet) {
                let unnoticed = if task.state == TaskState::Ended { last_read.max(one_round) } else { last_read };
                self.polling = self.polling.max(unnoticed);
                run.end = self.now - unnoticed.min(self.now.since(run.start)) / 2;
                let was_preempted = matches!(task.state, TaskState::Preempted | TaskState::Preempting);
                run.ending = if was_preempted { Ending::Preempted } else { Ending::Ended };
            }
        }
    }

    fn see_running(&mut self, task: &Task) {
        let seen = self.apps.entry(task.app.clone()).or_default();
        let start = task.since.unwrap_or(self.now);
        let size = size(task.size.as_ref());
        let priority = task.priority.unwrap_or_default();
        seen.runs.insert(
            task.id.clone(),
            Run { start, end: start, ending: Ending::NotYet, size, priority, role: task.role },
        );
        if let Some(node) = task.node.as_ref().and_then(|id| self.nodes.get(id)).filter(|_| task.role != Role::Master) {
            seen.partition = node.partition.clone();
        }
    }

    fn see_nodes(&mut self, change: &Change<Node>) {
        let has_begun = !self.nodes.is_empty();
        for node in &change.upserted {
            let serves = node.state.is_in_service();
            self.nodes_changed |= has_begun && serves != self.nodes.contains_key(&node.id);
            if serves {
                self.nodes.entry(node.id.clone()).or_insert_with(|| Node::clone(node));
            }
        }
    }
}
