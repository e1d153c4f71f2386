//! What can be listed. Each topic has a file with its columns and its own order.

pub mod alerts;
pub mod apps;
pub mod deeds;
pub mod events;
pub mod load;
pub mod nodes;
pub mod pending;
pub mod preemptions;
pub mod queues;
pub mod tasks;
pub mod users;

use std::sync::Arc;

use self::apps::AppScope;
use super::column::{Column, Row, Tabular};
use crate::model::action_record::Deed;
use crate::model::alert::Alert;
use crate::model::app::App;
use crate::model::basis::Basis;
use crate::model::event::{Event, Level};
use crate::model::interest::{Interest, Interests};
use crate::model::node::{Node, NodeId};
use crate::model::preemption::Preemption;
use crate::model::series::Series;
use crate::model::snapshot::Snapshot;
use crate::model::table::Table;
use crate::model::task::{Task, TaskScope};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Every node, or one.
    Nodes(Option<NodeId>),
    Pending,
    Queues,
    Preemptions,
    Load,
    Apps(AppScope),
    Users,
    Tasks(TaskScope),
    /// From this level up.
    Events(Level),
    Alerts,
    Actions,
}

/// A topic, whatever its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TopicKind {
    #[value(alias = "node")]
    Nodes,
    #[value(alias = "queue")]
    Queues,
    #[value(alias = "user")]
    Users,
    #[value(aliases = ["app", "applications", "application"])]
    Apps,
    #[value(aliases = ["task", "containers", "container"])]
    Tasks,
    Pending,
    Preemptions,
    Load,
    Events,
    Alerts,
    Actions,
}

impl TopicKind {
    pub fn columns(self) -> Vec<Column> {
        match self {
            Self::Nodes => Node::columns(),
            Self::Queues => queues::QueueRow::columns(),
            Self::Users => users::User::columns(),
            Self::Apps => App::columns(),
            Self::Tasks => Task::columns(),
            Self::Pending => pending::PendingRow::columns(),
            Self::Preemptions => Preemption::columns(),
            Self::Load => Series::columns(),
            Self::Events => Event::columns(),
            Self::Alerts => Alert::columns(),
            Self::Actions => Deed::columns(),
        }
    }

    /// The topic across the whole cluster.
    pub fn whole(self) -> Topic {
        match self {
            Self::Nodes => Topic::Nodes(None),
            Self::Queues => Topic::Queues,
            Self::Users => Topic::Users,
            Self::Apps => Topic::Apps(AppScope::All),
            Self::Tasks => Topic::Tasks(TaskScope::All),
            Self::Pending => Topic::Pending,
            Self::Preemptions => Topic::Preemptions,
            Self::Load => Topic::Load,
            Self::Events => Topic::Events(Level::Info),
            Self::Alerts => Topic::Alerts,
            Self::Actions => Topic::Actions,
        }
    }
}

impl Topic {
    pub fn kind(&self) -> TopicKind {
        match self {
            Self::Nodes(_) => TopicKind::Nodes,
            Self::Pending => TopicKind::Pending,
            Self::Queues => TopicKind::Queues,
            Self::Preemptions => TopicKind::Preemptions,
            Self::Load => TopicKind::Load,
            Self::Apps(_) => TopicKind::Apps,
            Self::Users => TopicKind::Users,
            Self::Tasks(_) => TopicKind::Tasks,
            Self::Events(_) => TopicKind::Events,
            Self::Alerts => TopicKind::Alerts,
            Self::Actions => TopicKind::Actions,
        }
    }

    /// The table that its rows come from, and whose state it shares.
    pub fn interest(&self) -> Interest {
        match self {
            Self::Nodes(_) => Interest::Nodes,
            Self::Pending | Self::Apps(_) | Self::Users => Interest::Apps,
            Self::Queues => Interest::Queues,
            Self::Preemptions => Interest::Preemptions,
            Self::Load => Interest::Load,
            Self::Tasks(scope) => Interest::Tasks(scope.clone()),
            Self::Events(Level::Debug) => Interest::DebugEvents,
            Self::Events(_) => Interest::Events,
            Self::Alerts => Interest::Alerts,
            Self::Actions => Interest::Deeds,
        }
    }

    /// That table, and those that fill in its figures.
    pub fn interests(&self) -> Interests {
        let extras: &[Interest] = match self {
            Self::Alerts => return Interest::overview(),
            Self::Pending => &[Interest::Cluster, Interest::Queues, Interest::Nodes, Interest::Waits],
            Self::Apps(_) | Self::Preemptions => &[Interest::Queues],
            Self::Users => &[Interest::Totals],
            Self::Queues => &[Interest::Apps],
            Self::Events(_) => &[Interest::Nodes, Interest::Apps, Interest::Queues],
            Self::Nodes(_) | Self::Load | Self::Tasks(_) | Self::Actions => &[],
        };
        extras.iter().cloned().chain([self.interest()]).collect()
    }

    /// What must hold if no row is to be missing. A table that only fills in figures is not among these.
    pub fn rests_on(&self) -> Vec<Basis> {
        let others = match self {
            Self::Pending => vec![Basis::PendingCounts],
            Self::Preemptions => vec![Basis::Table(Interest::Apps), Basis::AppFigures],
            Self::Events(_) => [Interest::Nodes, Interest::Apps, Interest::Queues].map(Basis::Table).into(),
            _ => Vec::new(),
        };
        others.into_iter().chain([Basis::Table(self.interest())]).collect()
    }

    /// Whether news for `interest` can change its rows.
    pub fn depends_on(&self, interest: &Interest) -> bool {
        match (self, interest) {
            (Self::Pending, Interest::Cluster | Interest::Queues | Interest::Waits)
            | (Self::Users, Interest::Totals)
            | (Self::Events(_), Interest::Events) => true,
            _ => self.rests_on().iter().any(|basis| basis.depends_on(interest)),
        }
    }

    /// About how many rows listing it has to go through.
    pub fn weight(&self, snapshot: &Snapshot) -> usize {
        match self {
            Self::Nodes(_) => snapshot.nodes.len(),
            Self::Pending | Self::Apps(_) | Self::Users => snapshot.apps.len(),
            Self::Queues => snapshot.queues.len(),
            Self::Preemptions => snapshot.preemptions.len(),
            Self::Load | Self::Alerts => 0,
            Self::Actions => snapshot.deeds.len(),
            Self::Tasks(scope) => snapshot.tasks.get(scope).map_or(0, Table::len),
            Self::Events(_) => snapshot.events.len(),
        }
    }

    /// Its rows in their own order.
    pub(super) fn rows(&self, snapshot: &Snapshot) -> Vec<Arc<dyn Row>> {
        match self {
            Self::Nodes(only) => erased(nodes::rows(snapshot, only.as_ref())),
            Self::Pending => erased(pending::rows(snapshot)),
            Self::Queues => erased(queues::rows(snapshot)),
            Self::Preemptions => erased(preemptions::rows(snapshot)),
            Self::Load => erased(load::rows(snapshot)),
            Self::Alerts => erased(snapshot.alerts.iter().cloned().collect()),
            Self::Actions => erased(snapshot.deeds.iter().rev().cloned().collect()),
            Self::Apps(scope) => erased(apps::rows(snapshot, scope)),
            Self::Users => erased(users::rows(snapshot)),
            Self::Tasks(scope) => snapshot.tasks.get(scope).map(|table| erased(tasks::rows(table))).unwrap_or_default(),
            Self::Events(least) => erased(events::rows(snapshot, *least)),
        }
    }
}

fn erased<R: Tabular>(rows: Vec<Arc<R>>) -> Vec<Arc<dyn Row>> {
    rows.into_iter().map(|row| row as Arc<dyn Row>).collect()
}
