//! The queue tree, with one row for each queue in each partition.

use super::resources::{Partition, Resources};
use super::table::Keyed;
use super::text::identifier;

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
        other
            .raw()
            .strip_prefix(self.raw())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueKey {
    pub partition: Partition,
    pub path: QueuePath,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    pub path: QueuePath,
    pub partition: Partition,
    pub kind: QueueKind,
    pub state: QueueState,
    pub used: Option<Resources>,
    pub guaranteed: Option<Resources>,
    pub max: Option<Resources>,
    pub reserved: Option<Resources>,
    pub pending_tasks: Option<i64>,
    pub apps: Option<i64>,
    /// What its apps' masters hold, and may hold.
    pub masters_used: Option<Resources>,
    pub masters_limit: Option<Resources>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueueKind {
    #[default]
    Leaf,
    Parent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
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
