//! The output of tasks: the tail of one log, and reads of many logs in a stream.

use serde::{Deserialize, Serialize};

use super::node::NodeId;
use super::task::TaskId;
use super::text::Text;

/// Identifies the log file that a reader wants, and how much of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LogRequest {
    /// The task. On YARN this can be any text that holds the id of a task, or of an app or an attempt for its master.
    pub task: TaskId,
    /// The node or the host that the task ran on. The source may have forgotten it once the task has ended.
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
    /// The id of the task, if the source had to work it out from the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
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

/// Which logs to read in a stream, and how much of each.
#[derive(Clone, Debug)]
pub struct LogSelection {
    /// Any text that holds the id of an app, an attempt or a task.
    pub target: Text,
    /// The node that the target ran on, if it is a task and the reader knows that.
    pub node: Option<NodeId>,
    pub tasks: LoggedTasks,
    pub files: LoggedFiles,
    pub extent: LogExtent,
}

/// Which tasks of an app or an attempt are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoggedTasks {
    Master,
    All,
}

/// Which of a task's log files are read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoggedFiles {
    /// The one file that someone on call would read first.
    Likeliest,
    /// The files that the task's program wrote, without the scripts and listings of its launch.
    Output,
    All,
    Named(Text),
}

/// How much of a log file is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogExtent {
    NameOnly,
    /// The last so many bytes.
    Tail(u64),
    Whole,
}

/// One item in a stream of logs.
#[derive(Debug)]
pub enum LogPiece {
    /// The start of a file.
    File(LogHeading),
    /// More of the file that started last.
    Bytes(Vec<u8>),
    /// Says what is missing from the stream, and why.
    Gap(Text),
}

/// The name, the place and the size of one log file.
#[derive(Clone, Debug)]
pub struct LogHeading {
    pub task: TaskId,
    pub node: Option<NodeId>,
    pub file: Text,
    pub bytes: Option<u64>,
}
