//! Counts over all nodes and all apps that every frame shows. They are kept until the rows change.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::listing::topics::nodes::{temporary_state, tone};
use crate::listing::topics::pending;
use crate::listing::value::Tone;
use crate::model::app::{App, AppState};
use crate::model::node::Node;
use crate::model::snapshot::Snapshot;
use crate::model::table::Table;
use crate::model::text::Text;
use crate::model::time::Time;

/// How many nodes are in each state. A reserved or silent node also counts as up.
pub type NodeStateCounts = BTreeMap<(Tone, Text), i64>;

/// How many live apps are in each kind of state, and when each failed one has ended.
#[derive(Clone, Default)]
pub struct AppCounts {
    pub running: i64,
    pub not_started: i64,
    pub suspended: i64,
    pub failures: Vec<Time>,
}

/// Remembers each count with the table that it was taken from.
#[derive(Clone, Default)]
pub struct RowCounter {
    nodes: RefCell<Option<(Table<Node>, NodeStateCounts)>>,
    apps: RefCell<Option<(Table<App>, AppCounts)>>,
    pending: RefCell<Option<(Table<App>, Option<i64>)>>,
}

impl RowCounter {
    pub fn node_states(&self, snapshot: &Snapshot) -> NodeStateCounts {
        let mut known = self.nodes.borrow_mut();
        known.take_if(|(counted, _)| !counted.shares_rows_with(&snapshot.nodes));
        known.get_or_insert_with(|| (snapshot.nodes.clone(), count_states(&snapshot.nodes))).1.clone()
    }

    pub fn app_states(&self, snapshot: &Snapshot) -> AppCounts {
        let mut known = self.apps.borrow_mut();
        known.take_if(|(counted, _)| !counted.shares_rows_with(&snapshot.apps));
        known.get_or_insert_with(|| (snapshot.apps.clone(), count_apps(&snapshot.apps))).1.clone()
    }

    pub fn pending_tasks(&self, snapshot: &Snapshot) -> Option<i64> {
        let mut known = self.pending.borrow_mut();
        known.take_if(|(counted, _)| !counted.shares_rows_with(&snapshot.apps));
        let (_, listed) = known.get_or_insert_with(|| (snapshot.apps.clone(), pending::sum_over_apps(snapshot)));
        pending::total_given(snapshot, *listed)
    }
}

fn count_apps(apps: &Table<App>) -> AppCounts {
    let mut counts = AppCounts::default();
    for app in apps.iter() {
        match app.state {
            AppState::Running => counts.running += 1,
            AppState::Other(_) if app.batch.is_some() => counts.suspended += 1,
            AppState::Submitted | AppState::Accepted | AppState::Other(_) => counts.not_started += app.count(),
            AppState::Failed => counts.failures.extend(app.finished),
            AppState::Finished | AppState::Killed => {}
        }
    }
    counts
}

fn count_states(nodes: &Table<Node>) -> NodeStateCounts {
    let mut counts = BTreeMap::<(Tone, &str), i64>::new();
    for node in nodes.iter() {
        *counts.entry((tone(&node.state), node.state.word())).or_default() += 1;
        if let Some((word, tone, _)) = temporary_state(node) {
            *counts.entry((tone, word)).or_default() += 1;
        }
    }
    counts.into_iter().map(|((tone, word), count)| ((tone, word.into()), count)).collect()
}
