//! Small, copyable keys for the apps, tasks, nodes and queues that the engine holds.

use crate::model::app::{AppId, AskPriority};

slotmap::new_key_type! {
    /// Identifies an ask. The key is valid while any of the ask's tasks is pending, and is never reused.
    pub struct AskKey;
    /// Identifies a placed task. The key is valid until the task's end is reported, and is never reused.
    pub struct RunKey;
}

/// Defines a key that is an index into a vector.
macro_rules! index_key {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub(super) fn at(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_key! {
    /// Identifies a node. Keys are given out in the order in which nodes first join, and a lost node keeps its key.
    NodeKey
}
index_key! {
    /// Identifies a host name, whether or not any node runs on that host.
    HostKey
}

index_key! {
    /// Identifies a partition. The default key is the partition of every node that has no label.
    PartitionKey
}
index_key! {
    /// Identifies a leaf queue.
    LeafKey
}

/// Identifies a rack. The default key is the rack of every host that names no rack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RackKey(pub(super) u32);

/// Identifies an app. Keys are given out in order of submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppKey(pub u64);

impl AppKey {
    /// The id that users see, such as `app-0001`.
    pub fn id(self) -> AppId {
        format!("app-{:04}", self.0).into()
    }

    pub fn from_id(id: &AppId) -> Option<Self> {
        id.raw().strip_prefix("app-")?.parse().ok().map(Self)
    }
}

/// Identifies a task. Numbers are given out in order of submission, across all apps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskNumber(pub u64);

/// The sort key of an ask: the most urgent priority comes first, and then the earliest submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AskOrder {
    pub priority: AskPriority,
    /// The number of the first task that the ask was submitted with.
    pub first: TaskNumber,
    /// One past the number of the ask's last task. When a task is submitted again under its old number, this field
    /// tells the new ask from the old ask that began with the same number.
    pub end: TaskNumber,
}

impl AskOrder {
    /// A key that sorts after the key of every real ask.
    pub const LAST: AskOrder =
        AskOrder { priority: AskPriority(i32::MAX), first: TaskNumber(u64::MAX), end: TaskNumber(u64::MAX) };
}
