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
    pub fn name(&self) -> &str {
        self.raw().rsplit('.').next().unwrap_or_default()
    }

    pub fn depth(&self) -> usize {
        self.raw().matches('.').count()
    }

    /// Whether `other` is this queue or lies below it.
    pub fn contains(&self, other: &QueuePath) -> bool {
        other.raw().strip_prefix(self.raw()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueKey {
    pub partition: Partition,
    pub path: QueuePath,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub path: QueuePath,
    pub partition: Partition,
    pub kind: QueueKind,
    pub state: QueueState,
    pub used: Option<Resources>,
    pub guaranteed: Option<Resources>,
    /// What is fair among the queues that are busy now, where the scheduler works that out.
    pub share: Option<Resources>,
    /// What it is given before any sharing, where that is not its guarantee.
    pub minimum: Option<Resources>,
    pub max: Option<Resources>,
    pub reserved: Option<Resources>,
    pub pending_tasks: Option<i64>,
    pub apps: Option<i64>,
    /// What its apps' masters hold, and may hold.
    pub masters_used: Option<Resources>,
    pub masters_limit: Option<Resources>,
    /// Whether the scheduler takes tasks from it to serve other queues.
    pub preemptable: Option<bool>,
    /// Apps that count towards `max_running_apps`.
    pub running_apps: Option<i64>,
    pub max_running_apps: Option<i64>,
    /// How it orders what is in it, in the source's own word.
    pub order: Option<Text>,
    pub users: Vec<QueueUser>,
    /// What to change to lift each limit.
    pub settings: BTreeMap<Limit, Setting>,
    /// How its settings write a size, with `{mb}` and `{vcores}` for the figures.
    pub size_form: Option<Text>,
    /// The units of its guarantee, where the scheduler has a choice of them.
    pub sizing: Option<Sizing>,
    pub origin: QueueOrigin,
}

/// The units in which a queue's settings give its guarantee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sizing {
    /// A percentage of its parent's. So is its maximum.
    Percent,
    /// A weight beside its siblings'. Its maximum is a percentage.
    Weight,
    /// Memory and cores. So is its maximum.
    Absolute,
}

/// How a queue came to be, which decides whose settings count for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueOrigin {
    /// The settings list it.
    #[default]
    Declared,
    /// It was made on demand, and its parent's template overrules any setting of its own.
    LeafTemplate,
    /// It was made on demand, and its parent's template only gives defaults.
    Flexible,
}

/// One user's part of a queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueUser {
    pub name: Text,
    pub used: Option<Resources>,
    /// The user gets nothing more while holding more than this.
    pub limit: Option<Resources>,
    pub masters_used: Option<Resources>,
    pub masters_limit: Option<Resources>,
    /// Its apps that wait for room under a limit on masters.
    pub inactive_apps: Option<i64>,
    /// Its limits are this many times another user's.
    pub weight: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    /// The queue's guarantee, as a percentage of its parent's.
    Guarantee,
    /// Its maximum, as a percentage of its parent's.
    Maximum,
    /// The fraction that masters may hold.
    MastersShare,
    /// How many times the guarantee one user may hold.
    UserFactor,
    /// The percentage that each user may hold however many others compete.
    UserMinimum,
    RunningApps,
    RunningAppsPerUser,
}

/// A setting, in the source's own words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub name: Text,
    /// `None` if it is not known, or is not a plain number.
    pub value: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueKind {
    #[default]
    Leaf,
    Parent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum QueueState {
    #[default]
    Running,
    /// Stopped, with apps still running.
    Draining,
    /// It accepts no new apps.
    Stopped,
}

impl Keyed for Queue {
    type Key = QueueKey;

    fn key(&self) -> QueueKey {
        QueueKey { partition: self.partition.clone(), path: self.path.clone() }
    }
}
