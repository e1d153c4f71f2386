//! Turns a server's fresh snapshot of the same cluster into ordinary changes.
//!
//! A server sends a reset to any reader that it cannot bring up to date frame by frame. Passed on, that
//! would cost a console its views, marks and dialog, and the alerts their history.

use std::sync::Arc;

use crate::model::interest::Interest;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Keyed, Table};

/// Whether a server that has started again kept its store: it still knows one of the apps that we do.
pub fn has_same_store(held: &Snapshot, restated: &[Delta]) -> bool {
    let mut apps = restated.iter().flat_map(|delta| match delta {
        Delta::Apps(change) => change.upserted.as_slice(),
        _ => &[],
    });
    // A simulation makes the same apps at the same times whenever it is played.
    held.simulation.is_none()
        && apps.any(|app| held.apps.get(&app.id).is_some_and(|old| old.submitted == app.submitted))
}

/// The changes that bring `held` to where `restated`, a reset and a snapshot, would.
pub fn changes(held: &Snapshot, restated: Vec<Delta>) -> Vec<Delta> {
    let tasks = held.tasks.keys().cloned().map(Interest::Tasks);
    let evidence = held.evidence.keys().cloned().map(Interest::Evidence);
    let logs = held.logs.keys().cloned().map(Interest::Log);
    let is_dropped = |interest: &Interest| restated.iter().all(|delta| delta.answers().as_ref() != Some(interest));
    let mut changes: Vec<_> = tasks.chain(evidence).chain(logs).filter(is_dropped).map(Delta::Forget).collect();
    changes.extend(restated.into_iter().filter_map(|delta| {
        Some(match delta {
            Delta::Reset => return None,
            Delta::Nodes(whole) => Delta::Nodes(difference(&held.nodes, whole)),
            Delta::Queues(whole) => Delta::Queues(difference(&held.queues, whole)),
            Delta::Apps(whole) => Delta::Apps(difference(&held.apps, whole)),
            Delta::Fences(whole) => Delta::Fences(difference(&held.fences, whole)),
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

fn difference<R: Keyed + Clone>(held: &Table<R>, whole: Change<R>) -> Change<R> {
    Change { gap: whole.gap, ..held.diff(whole.upserted.into_iter().map(Arc::unwrap_or_clone), whole.status) }
}
