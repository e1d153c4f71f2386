//! Joins apps to queues, which YARN reports apart and names differently.

use std::collections::BTreeMap;

use crate::model::app::App;
use crate::model::queue::{Queue, QueueKind, QueuePath};
use crate::model::table::Table;

/// Before 3.4 an app may name only the last part of its queue's path.
pub fn spell_out<'a>(apps: impl IntoIterator<Item = &'a mut App>, queues: &[Queue]) {
    let leaves = queues.iter().filter(|queue| queue.kind == QueueKind::Leaf);
    let paths: BTreeMap<&str, &QueuePath> = leaves.map(|queue| (queue.path.name(), &queue.path)).collect();
    for app in apps {
        if let Some(path) = paths.get(app.queue.raw()) {
            app.queue = (*path).clone();
        }
    }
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
