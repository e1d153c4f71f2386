//! Joins apps to queues, which YARN reports apart and names differently.

use std::collections::BTreeMap;

use crate::model::app::App;
use crate::model::queue::{Queue, QueueKind, QueuePath};
use crate::model::table::Table;
use crate::source::yarn::wire::scheduler::{Policy, Scheduler};

/// Gives the path of the queue that an app names otherwise. Before 3.4 an app may name only the
/// last part of it, and under FIFO it may name anything.
pub fn spelling(scheduler: Option<&Scheduler>) -> impl Fn(&QueuePath) -> Option<QueuePath> {
    let leaves = scheduler.iter().flat_map(|scheduler| &scheduler.queues).filter(|queue| queue.kind == QueueKind::Leaf);
    let paths: BTreeMap<&str, &QueuePath> = leaves.map(|queue| (queue.path.name(), &queue.path)).collect();
    let only = scheduler.filter(|scheduler| scheduler.policy == Policy::Fifo).and(paths.values().next().copied());
    move |name| only.or_else(|| paths.get(name.raw()).copied()).filter(|path| *path != name).cloned()
}

/// Counts pending tasks from the apps' asks, for the queues that give no count of their own.
pub fn count_pending(queues: &mut [Queue], apps: &Table<App>) {
    if apps.status.read_at().is_none() {
        return;
    }
    for queue in queues.iter_mut().filter(|queue| queue.pending_tasks.is_none()) {
        let mut members = apps.iter().filter(|app| app.state.is_live() && queue.path.contains(&app.queue));
        queue.pending_tasks = members.try_fold(0i64, |total, app| {
            let here = app.asks.as_ref()?.iter().filter(|ask| ask.partition == queue.partition);
            Some(here.fold(total, |total, ask| total.saturating_add(ask.count)))
        });
    }
}
