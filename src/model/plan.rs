//! What an action would do, worked out before anything is written.

use super::action::Action;
use super::resources::Partition;
use super::task::Task;
use super::text::Text;

/// The promise of every dialog: it names each task that will end, and each way in which others
/// may be lost.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// With its targets resolved to ids, and those that were skipped left out.
    pub action: Action,
    pub targets: Vec<Target>,
    /// Targets that have gone or cannot be acted on, each with the reason.
    pub skipped: Vec<Target>,
    /// What will happen, including what the source only approximates.
    pub effects: Vec<Text>,
    /// The tasks that will end.
    pub victims: Vec<Task>,
    /// Why `victims` may be incomplete.
    pub gaps: Vec<Text>,
    /// Ways in which other work may be lost.
    pub risks: Vec<Text>,
    pub losses: Vec<CapacityLoss>,
    /// Why this needs `--force`; empty if it does not.
    pub hazards: Vec<Text>,
    /// What has been done already, when consent is asked a second time.
    pub done_so_far: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub id: Text,
    pub note: Text,
}

/// What a partition has out of service once the action is done.
#[derive(Clone, Debug, PartialEq)]
pub struct CapacityLoss {
    pub partition: Partition,
    /// Taken out by this action.
    pub taken_mb: i64,
    /// Out of service before it.
    pub already_mb: i64,
    pub total_mb: i64,
    /// Nodes that are out, with a size that had to be estimated.
    pub estimated_nodes: usize,
}

impl Plan {
    pub fn new(action: Action) -> Self {
        Self {
            action,
            targets: Vec::new(),
            skipped: Vec::new(),
            effects: Vec::new(),
            victims: Vec::new(),
            gaps: Vec::new(),
            risks: Vec::new(),
            losses: Vec::new(),
            hazards: Vec::new(),
            done_so_far: None,
        }
    }
}

impl Target {
    pub fn new(id: &Text, note: impl Into<Text>) -> Self {
        Self { id: id.clone(), note: note.into() }
    }
}
