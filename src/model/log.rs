//! The tail of a task's output.

use serde::{Deserialize, Serialize};

use super::node::NodeId;
use super::task::TaskId;
use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LogRequest {
    pub task: TaskId,
    /// Where it ran, which the source may have forgotten once it has ended.
    pub node: Option<NodeId>,
    /// `None` leaves the choice to the source.
    pub file: Option<Text>,
    /// No more than this is read, from the end.
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    pub node: Option<NodeId>,
    pub files: Vec<Text>,
    pub file: Text,
    /// Where in the file `tail` ends.
    pub length: u64,
    pub tail: Vec<u8>,
    /// Its task is known to have ended, so nothing more will be added.
    pub is_final: bool,
}

impl Log {
    /// Where in the file `tail` begins.
    pub fn start(&self) -> u64 {
        self.length.saturating_sub(self.tail.len() as u64)
    }

    /// What `tail` holds from `offset` in the file onwards.
    pub fn bytes_from(&self, offset: u64) -> &[u8] {
        let skipped = usize::try_from(offset.saturating_sub(self.start())).unwrap_or(usize::MAX);
        self.tail.get(skipped..).unwrap_or_default()
    }

    /// The same, as text.
    pub fn from(&self, offset: u64) -> String {
        String::from_utf8_lossy(self.bytes_from(offset)).into_owned()
    }
}
