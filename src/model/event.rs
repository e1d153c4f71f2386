//! Changes of state, and the things that they happen to.

use serde::{Deserialize, Serialize};

use super::app::AppId;
use super::node::NodeId;
use super::queue::QueueKey;
use super::table::Keyed;
use super::task::TaskId;
use super::text::Text;
use super::time::Time;

/// Something on the cluster that a row, an event or an alert is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Cluster,
    Node(NodeId),
    Queue(QueueKey),
    User(Text),
    App(AppId),
    Task(TaskId),
}

impl Subject {
    pub fn name(&self) -> Text {
        match self {
            Self::Cluster => "cluster".into(),
            Self::Node(id) => id.0.clone(),
            Self::Queue(key) => key.path.0.clone(),
            Self::User(name) => name.clone(),
            Self::App(id) => id.0.clone(),
            Self::Task(id) => id.0.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Grows with each event.
    pub serial: u64,
    pub time: Time,
    pub level: Level,
    pub kind: EventKind,
    pub subject: Subject,
    pub message: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// What recurs. It is published only while someone asks for it.
    Debug,
    Info,
    Warning,
}

/// What an event is about. It is shown and stored as a code for scripts, such as `node-disabled`.
#[derive(Clone, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(from = "Text", into = "Text")]
#[strum(serialize_all = "kebab-case")]
pub enum EventKind {
    NodeUp,
    NodeEnabled,
    NodeDisabled,
    NodeDraining,
    NodeDecommissioning,
    NodeDecommissioned,
    AppSubmitted,
    AppAccepted,
    AppRunning,
    AppFinished,
    AppFailed,
    AppKilled,
    AppMoved,
    AppReprioritised,
    TaskKilled,
    QueueAdded,
    QueueRunning,
    QueueDraining,
    QueueStopped,
    Preempted,
    Failover,
    Restart,
    /// Any other code: sources name more kinds than are told apart here.
    #[strum(default)]
    Other(String),
}

impl EventKind {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Other(code) => code,
            known => known.into(),
        }
    }

    /// Whether only an operator brings it about, on this machine or on another.
    pub fn is_action(&self) -> bool {
        match self {
            Self::NodeEnabled
            | Self::NodeDisabled
            | Self::NodeDraining
            | Self::NodeDecommissioning
            | Self::NodeDecommissioned
            | Self::AppKilled
            | Self::AppMoved
            | Self::AppReprioritised
            | Self::TaskKilled
            | Self::QueueRunning
            | Self::QueueDraining
            | Self::QueueStopped => true,
            Self::NodeUp
            | Self::AppSubmitted
            | Self::AppAccepted
            | Self::AppRunning
            | Self::AppFinished
            | Self::AppFailed
            | Self::QueueAdded
            | Self::Preempted
            | Self::Failover
            | Self::Restart
            | Self::Other(_) => false,
        }
    }
}

impl From<EventKind> for Text {
    fn from(kind: EventKind) -> Self {
        kind.as_str().into()
    }
}

impl From<Text> for EventKind {
    fn from(code: Text) -> Self {
        code.raw().into()
    }
}

impl Keyed for Event {
    type Key = u64;

    fn key(&self) -> u64 {
        self.serial
    }
}
