//! The topics that can be listed. Each topic has a file that defines its columns and its default order.

pub mod accounts;
pub mod actions;
pub mod alerts;
pub mod apps;
pub mod events;
pub mod load;
pub mod nodes;
pub mod pending;
pub mod preemptions;
pub mod queues;
pub mod tasks;
pub mod usage;
pub mod users;

use std::sync::Arc;

use self::apps::AppScope;
use self::usage::UsageGrouping;
use super::Query;
use super::column::{Column, Row, Tabular};
use crate::model::action_record::ActionRecord;
use crate::model::alert::Alert;
use crate::model::app::App;
use crate::model::data_requirement::DataRequirement;
use crate::model::event::{Event, Level};
use crate::model::interest::{Interest, Interests};
use crate::model::node::{Node, NodeId};
use crate::model::preemption::Preemption;
use crate::model::series::Series;
use crate::model::snapshot::Snapshot;
use crate::model::table::Table;
use crate::model::task::{Task, TaskScope};
use crate::model::time::Time;

/// Something that can be listed, with the scope that narrows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Every node, or one.
    Nodes(Option<NodeId>),
    Pending,
    Queues,
    Accounts,
    Preemptions,
    Load,
    Apps(AppScope),
    Users,
    Usage(UsageGrouping),
    Tasks(TaskScope),
    /// The events of this level and above.
    Events(Level),
    Alerts,
    Actions,
}

/// A [`Topic`] without its scope, as commands and settings name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TopicKind {
    #[value(alias = "node")]
    Nodes,
    #[value(aliases = ["queue", "partitions", "partition"])]
    Queues,
    #[value(alias = "account")]
    Accounts,
    #[value(alias = "user")]
    Users,
    Usage,
    #[value(aliases = ["app", "applications", "application", "jobs", "job"])]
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
            Self::Queues => queues::QueueTreeRow::columns(),
            Self::Accounts => accounts::AccountTreeRow::columns(),
            Self::Users => users::UserRow::columns(),
            Self::Usage => usage::UsageRow::columns(),
            Self::Apps => App::columns(),
            Self::Tasks => Task::columns(),
            Self::Pending => pending::PendingRow::columns(),
            Self::Preemptions => Preemption::columns(),
            Self::Load => Series::columns(),
            Self::Events => Event::columns(),
            Self::Alerts => Alert::columns(),
            Self::Actions => ActionRecord::columns(),
        }
    }

    /// The columns, and after them the fields that only a filter can name.
    pub fn filter_columns(self) -> Vec<Column> {
        match self {
            Self::Nodes => Node::filter_columns(),
            Self::Apps => App::filter_columns(),
            _ => self.columns(),
        }
    }

    /// Whether the view can reach into the past that the cluster remembers.
    pub fn takes_period(self) -> bool {
        matches!(self, Self::Apps | Self::Events | Self::Usage)
    }

    /// The topic across the whole cluster.
    pub fn unscoped(self) -> Topic {
        match self {
            Self::Nodes => Topic::Nodes(None),
            Self::Queues => Topic::Queues,
            Self::Accounts => Topic::Accounts,
            Self::Users => Topic::Users,
            Self::Usage => Topic::Usage(UsageGrouping::default()),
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
            Self::Accounts => TopicKind::Accounts,
            Self::Preemptions => TopicKind::Preemptions,
            Self::Load => TopicKind::Load,
            Self::Apps(_) => TopicKind::Apps,
            Self::Users => TopicKind::Users,
            Self::Usage(_) => TopicKind::Usage,
            Self::Tasks(_) => TopicKind::Tasks,
            Self::Events(_) => TopicKind::Events,
            Self::Alerts => TopicKind::Alerts,
            Self::Actions => TopicKind::Actions,
        }
    }

    /// The interest for the table that the topic's rows come from. The listing has the same status as that table.
    pub fn interest(&self) -> Interest {
        match self {
            Self::Nodes(_) => Interest::Nodes,
            Self::Pending | Self::Apps(_) | Self::Users | Self::Usage(_) => Interest::Apps,
            Self::Queues => Interest::Queues,
            Self::Accounts => Interest::Accounts,
            Self::Preemptions => Interest::Preemptions,
            Self::Load => Interest::Load,
            Self::Tasks(scope) => Interest::Tasks(scope.clone()),
            Self::Events(Level::Debug) => Interest::DebugEvents,
            Self::Events(_) => Interest::Events,
            Self::Alerts => Interest::Alerts,
            Self::Actions => Interest::Actions,
        }
    }

    /// The interests for the topic's own table, and for the other tables that supply some of its figures.
    pub fn interests(&self) -> Interests {
        let extras: &[Interest] = match self {
            Self::Alerts => return Interest::overview(),
            Self::Pending => &[Interest::Cluster, Interest::Queues, Interest::Nodes, Interest::Waits],
            Self::Apps(_) | Self::Usage(_) | Self::Preemptions => &[Interest::Queues],
            Self::Users => &[Interest::Totals],
            Self::Queues => &[Interest::Apps],
            Self::Accounts => &[Interest::Cluster],
            Self::Events(_) => &[Interest::Nodes, Interest::Apps, Interest::Queues],
            Self::Nodes(_) | Self::Load | Self::Tasks(_) | Self::Actions => &[],
        };
        extras.iter().cloned().chain([self.interest()]).collect()
    }

    /// The data that is required for no row to be missing. Tables that only supply extra figures are not included.
    pub fn requirements(&self) -> Vec<DataRequirement> {
        let others = match self {
            Self::Pending => vec![DataRequirement::PendingCounts],
            Self::Preemptions => vec![DataRequirement::Table(Interest::Apps), DataRequirement::AppFigures],
            Self::Events(_) => [Interest::Nodes, Interest::Apps, Interest::Queues].map(DataRequirement::Table).into(),
            _ => Vec::new(),
        };
        others.into_iter().chain([DataRequirement::Table(self.interest())]).collect()
    }

    /// Whether an update for `interest` can change the topic's rows.
    pub fn depends_on(&self, interest: &Interest) -> bool {
        match (self, interest) {
            (Self::Pending, Interest::Cluster | Interest::Queues | Interest::Waits)
            | (Self::Apps(AppScope::Notable), Interest::Waits)
            | (Self::Queues, Interest::Cluster)
            | (Self::Users, Interest::Totals)
            | (Self::Events(_), Interest::Events) => true,
            _ => self.requirements().iter().any(|requirement| requirement.depends_on(interest)),
        }
    }

    /// Roughly how many rows must be examined to list the topic.
    pub fn estimated_rows(&self, snapshot: &Snapshot) -> usize {
        match self {
            Self::Nodes(_) => snapshot.nodes.len(),
            Self::Pending | Self::Apps(_) | Self::Users | Self::Usage(_) => snapshot.apps.len(),
            Self::Queues => snapshot.queues.len(),
            Self::Accounts => snapshot.accounts.len(),
            Self::Preemptions => snapshot.preemptions.len(),
            Self::Load | Self::Alerts => 0,
            Self::Actions => snapshot.actions.len(),
            Self::Tasks(scope) => snapshot.tasks.get(scope).map_or(0, Table::len),
            Self::Events(_) => snapshot.events.len(),
        }
    }

    /// The topic's rows for the period of `query`, in their default order.
    pub(super) fn rows(&self, snapshot: &Snapshot, query: &Query, now: Time) -> Vec<Arc<dyn Row>> {
        match self {
            Self::Nodes(only) => into_dyn_rows(nodes::rows(snapshot, only.as_ref())),
            Self::Pending => into_dyn_rows(pending::rows(snapshot)),
            Self::Queues => into_dyn_rows(queues::rows(snapshot)),
            Self::Accounts => into_dyn_rows(accounts::rows(snapshot)),
            Self::Preemptions => into_dyn_rows(preemptions::rows(snapshot)),
            Self::Load => into_dyn_rows(load::rows(snapshot)),
            Self::Alerts => into_dyn_rows(snapshot.alerts.iter().cloned().collect()),
            Self::Actions => into_dyn_rows(snapshot.actions.iter().rev().cloned().collect()),
            Self::Apps(scope) => into_dyn_rows(apps::rows(snapshot, scope, query.since, query.named_app().as_ref())),
            Self::Users => into_dyn_rows(users::rows(snapshot)),
            Self::Usage(grouping) => {
                into_dyn_rows(usage::rows(snapshot, *grouping, query.since.unwrap_or_default(), now))
            }
            Self::Tasks(scope) => {
                snapshot.tasks.get(scope).map(|table| into_dyn_rows(tasks::rows(table))).unwrap_or_default()
            }
            Self::Events(least) => into_dyn_rows(events::rows(snapshot, *least, query.since)),
        }
    }
}

fn into_dyn_rows<R: Tabular>(rows: Vec<Arc<R>>) -> Vec<Arc<dyn Row>> {
    rows.into_iter().map(|row| row as Arc<dyn Row>).collect()
}
