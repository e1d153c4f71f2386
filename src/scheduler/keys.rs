//! Small copyable names for what the engine holds.

use crate::model::app::{AppId, AskPriority};

slotmap::new_key_type! {
    /// Valid while any of the ask's tasks is pending, and never reused.
    pub struct AskKey;
    /// A task that holds a place. Valid until its end is reported, and never reused.
    pub struct RunKey;
}

macro_rules! position {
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

position! {
    /// In order of first joining. A node keeps its key when it is lost.
    NodeKey
}
position! {
    /// A host name, whether or not any node runs there.
    HostKey
}

position! {
    /// The default one holds every node that has no label.
    PartitionKey
}
position! {
    /// A leaf queue.
    LeafKey
}

/// The default one holds every host that names no rack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RackKey(pub(super) u32);

/// In order of submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppKey(pub u64);

impl AppKey {
    pub fn id(self) -> AppId {
        format!("app-{:04}", self.0).into()
    }

    pub fn from_id(id: &AppId) -> Option<Self> {
        id.raw().strip_prefix("app-")?.parse().ok().map(Self)
    }
}

/// In order of submission, across all apps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskNumber(pub u64);

/// Orders asks: the most urgent first, then by submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub priority: AskPriority,
    pub first: TaskNumber,
    /// Tells a task that is asked for again from the ask that it once headed.
    pub end: TaskNumber,
}

impl Turn {
    /// Sorts after every real turn.
    pub const LAST: Turn =
        Turn { priority: AskPriority(i32::MAX), first: TaskNumber(u64::MAX), end: TaskNumber(u64::MAX) };
}
