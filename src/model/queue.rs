//! The queue tree, with one row for each queue in each partition.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::resources::{Partition, Resources};
use super::table::Keyed;
use super::text::{Text, identifier};

identifier! {
    /// A queue's full name, such as `root.etl.daily`.
    QueuePath
}

impl QueuePath {
    /// The last part of the path, such as `daily`.
    pub fn name(&self) -> &str {
        self.raw().rsplit('.').next().unwrap_or_default()
    }

    /// The path of the queue directly above this one. The root has none.
    pub fn parent(&self) -> Option<&str> {
        self.raw().rsplit_once('.').map(|(parent, _)| parent)
    }

    /// How many levels the queue is below the root.
    pub fn depth(&self) -> usize {
        self.raw().matches('.').count()
    }

    /// Whether `other` is this queue or lies below it.
    pub fn contains(&self, other: &QueuePath) -> bool {
        other.raw().strip_prefix(self.raw()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// Identifies a queue's row in one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueKey {
    pub partition: Partition,
    pub path: QueuePath,
}

/// A queue's usage, limits and settings in one partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub path: QueuePath,
    pub partition: Partition,
    pub kind: QueueKind,
    pub state: QueueState,
    pub used: Option<Resources>,
    pub guaranteed: Option<Resources>,
    /// The queue's fair share among the queues that are busy now, if the scheduler computes one.
    pub share: Option<Resources>,
    /// The amount that the queue is given before any sharing, if that is not the same as its guarantee.
    pub minimum: Option<Resources>,
    pub max: Option<Resources>,
    pub reserved: Option<Resources>,
    pub pending_tasks: Option<i64>,
    pub apps: Option<i64>,
    /// The resources that the masters of the queue's apps hold.
    pub masters_used: Option<Resources>,
    /// The most that those masters may hold together.
    pub masters_limit: Option<Resources>,
    /// Whether the scheduler may preempt this queue's tasks to serve other queues.
    pub preemptable: Option<bool>,
    /// How many apps count towards `max_running_apps`.
    pub running_apps: Option<i64>,
    pub max_running_apps: Option<i64>,
    /// The policy by which the queue orders its apps or child queues, under the source's own name for it.
    pub order: Option<Text>,
    pub users: Vec<QueueUser>,
    /// The setting that controls each limit.
    pub settings: BTreeMap<Limit, Setting>,
    /// How the queue's settings spell a size, with `{mb}` and `{vcores}` as placeholders for the figures.
    pub size_form: Option<Text>,
    /// The units of the queue's guarantee, if the scheduler offers a choice of units.
    pub sizing: Option<Sizing>,
    pub origin: QueueOrigin,
}

/// The units in which a queue's settings give its guarantee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sizing {
    /// The guarantee and the maximum are percentages of the parent's.
    Percent,
    /// The guarantee is a weight relative to the queue's siblings. The maximum is a percentage.
    Weight,
    /// The guarantee and the maximum are amounts of memory and cores.
    Absolute,
}

/// How a queue was created, which decides which settings apply to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueOrigin {
    /// The queue is listed in the settings.
    #[default]
    Declared,
    /// The queue was created on demand, and its parent's template overrides any setting of its own.
    LeafTemplate,
    /// The queue was created on demand, and its parent's template only supplies defaults.
    Flexible,
}

/// One user's usage and limits in a queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueUser {
    pub name: Text,
    pub used: Option<Resources>,
    /// The user limit. The user is given no more tasks while holding more than this.
    pub limit: Option<Resources>,
    pub masters_used: Option<Resources>,
    pub masters_limit: Option<Resources>,
    /// How many of the user's apps wait because of a limit on masters.
    pub inactive_apps: Option<i64>,
    /// The factor by which this user's limits are larger than an ordinary user's.
    pub weight: Option<f64>,
}

/// A limit of a queue that a setting controls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    /// The queue's guarantee, as a percentage of its parent's.
    Guarantee,
    /// The queue's maximum, as a percentage of its parent's.
    Maximum,
    /// The fraction of the queue that masters may hold.
    MastersShare,
    /// How many times the guarantee one user may hold.
    UserFactor,
    /// The percentage that each user may hold however many others compete.
    UserMinimum,
    /// How many apps may run in the queue at once.
    RunningApps,
    /// How many apps one user may run at once.
    RunningAppsPerUser,
}

/// A scheduler setting, under the source's own name for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub name: Text,
    /// The present value. `None` if it is not known, or is not a plain number.
    pub value: Option<f64>,
}

/// Whether a queue holds apps (a leaf) or other queues (a parent).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueKind {
    #[default]
    Leaf,
    Parent,
}

/// Whether a queue accepts new apps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum QueueState {
    #[default]
    Running,
    /// The queue is stopped, but some of its apps are still running.
    Draining,
    /// The queue accepts no new apps.
    Stopped,
}

impl Keyed for Queue {
    type Key = QueueKey;
    type Summary = ();

    fn key(&self) -> QueueKey {
        QueueKey { partition: self.partition.clone(), path: self.path.clone() }
    }
}
