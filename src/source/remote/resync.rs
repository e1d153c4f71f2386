//! Turns a server's fresh snapshot of the same cluster into ordinary changes.
//!
//! A server sends a reset to any reader that it cannot bring up to date frame by frame. If that reset were passed on,
//! the console would lose its views, marks and dialog, and the alerts would lose their history.

use std::sync::Arc;

use crate::model::interest::Interest;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Keyed, Table};

/// Whether a restarted server kept its database, judged by whether it still knows one of the apps that we know.
pub fn has_same_store(held: &Snapshot, restated: &[Delta]) -> bool {
    let mut apps = restated.iter().flat_map(|delta| match delta {
        Delta::Apps(change) => change.upserted.as_slice(),
        _ => &[],
    });
    // A simulation submits the same apps at the same times in every run, so a matching app proves nothing there.
    held.simulation.is_none()
        && apps.any(|app| held.apps.get(&app.id).is_some_and(|old| old.submitted == app.submitted))
}

/// Rewrites `restated`, which is a reset followed by a whole snapshot, as changes to the snapshot `held`.
pub fn changes(held: &Snapshot, restated: Vec<Delta>) -> Vec<Delta> {
    let is_dropped = |interest: &Interest| restated.iter().all(|delta| delta.interest().as_ref() != Some(interest));
    let mut changes: Vec<_> = held.scoped_interests().filter(is_dropped).map(Delta::Forget).collect();
    changes.extend(restated.into_iter().filter_map(|delta| {
        Some(match delta {
            Delta::Reset => return None,
            Delta::Nodes(whole) => Delta::Nodes(difference(&held.nodes, whole)),
            Delta::Queues(whole) => Delta::Queues(difference(&held.queues, whole)),
            Delta::Apps(whole) => Delta::Apps(difference(&held.apps, whole)),
            Delta::DisabledNodes(whole) => Delta::DisabledNodes(difference(&held.disabled_nodes, whole)),
            Delta::Preemptions(whole) => Delta::Preemptions(difference(&held.preemptions, whole)),
            Delta::Events(whole) => Delta::Events(difference(&held.events, whole)),
            Delta::Tasks(scope, whole) => {
                let change = difference(&held.tasks.get(&scope).cloned().unwrap_or_default(), whole);
                Delta::Tasks(scope, change)
            }
            other => other,
        })
    }));
    changes
}

/// The change that turns the table `held` into the rows of `whole`.
fn difference<R: Keyed + Clone>(held: &Table<R>, whole: Change<R>) -> Change<R> {
    Change { gap: whole.gap, ..held.diff(whole.upserted.into_iter().map(Arc::unwrap_or_clone), whole.status) }
}
