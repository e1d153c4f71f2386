//! Who holds what an app is waiting for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::app::App;
use crate::model::queue::QueuePath;
use crate::model::snapshot::Snapshot;
use crate::model::units;

/// A sentence on the app with the most memory; empty if none holds any.
pub(super) fn largest(snapshot: &Snapshot, among: impl Fn(&App) -> bool) -> String {
    let holdings =
        snapshot.apps.iter().filter(|app| among(app)).filter_map(|app| Some((app.used.as_ref()?.memory_mb, app)));
    let largest = holdings.filter(|(mb, _)| *mb > 0).max_by_key(|(mb, _)| *mb);
    let sentence = |(mb, app): (i64, &Arc<App>)| {
        format!("Largest: {} ({} of {}, in {}) with {}.", app.id, app.name, app.user, app.queue, units::memory(mb))
    };
    largest.map(sentence).unwrap_or_default()
}

/// A sentence on the user with the most apps running in `queue`.
pub(super) fn most_apps(snapshot: &Snapshot, queue: &QueuePath) -> String {
    let mut by_user = BTreeMap::<_, Vec<&App>>::new();
    for app in snapshot.apps.iter().filter(|app| queue.contains(&app.queue) && app.running_tasks > Some(0)) {
        by_user.entry(&app.user).or_default().push(app);
    }
    let Some((user, apps)) = by_user.into_iter().max_by_key(|(_, apps)| apps.len()) else { return String::new() };
    let idle: Vec<_> =
        apps.iter().filter(|app| app.running_tasks == Some(1) && app.pending_tasks() == Some(0)).collect();
    let idle = idle.first().map(|app| format!(", {} with no task but the master, such as {}", idle.len(), app.id));
    format!("Largest: {} of user {user}{}.", units::counted(apps.len(), "app"), idle.unwrap_or_default())
}
