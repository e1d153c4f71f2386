//! The tail of a task's output.

use serde::{Deserialize, Serialize};

use super::node::NodeId;
use super::task::TaskId;
use super::text::Text;

/// Identifies the log file that a reader wants, and how much of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LogRequest {
    pub task: TaskId,
    /// The node that the task ran on. The source may have forgotten it once the task has ended.
    pub node: Option<NodeId>,
    /// The name of the log file. `None` leaves the choice to the source.
    pub file: Option<Text>,
    /// The most bytes to read, counted from the end of the file.
    pub bytes: u64,
}

/// The end of one of a task's log files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    pub node: Option<NodeId>,
    /// The names of all of the task's log files.
    pub files: Vec<Text>,
    /// The name of the file that `tail` comes from.
    pub file: Text,
    /// The offset in the file at which `tail` ends.
    pub length: u64,
    pub tail: Vec<u8>,
    /// Whether the task is known to have ended, so that nothing more will be added.
    pub is_final: bool,
}

impl Log {
    /// The offset in the file at which `tail` begins.
    pub fn start(&self) -> u64 {
        self.length.saturating_sub(self.tail.len() as u64)
    }

    /// The bytes of `tail` from the file offset `offset` onwards.
    pub fn bytes_from(&self, offset: u64) -> &[u8] {
        let skipped = usize::try_from(offset.saturating_sub(self.start())).unwrap_or(usize::MAX);
        self.tail.get(skipped..).unwrap_or_default()
    }

    /// Like [`Self::bytes_from`], but decoded as UTF-8 with invalid bytes replaced.
    pub fn text_from(&self, offset: u64) -> String {
        String::from_utf8_lossy(self.bytes_from(offset)).into_owned()
    }
}
