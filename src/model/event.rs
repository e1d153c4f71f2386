//! Events, which report changes of state, and the subjects that they are about.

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

/// One change of state on the cluster, as the event list shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Identifies the event. Later events have larger numbers.
    pub serial: u64,
    pub time: Time,
    pub level: Level,
    pub kind: EventKind,
    pub subject: Subject,
    pub message: Text,
}

/// How important an event is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// A routine event that happens often. Such events are published only while a reader asks for them.
    Debug,
    Info,
    Warning,
}

/// The kind of change that an event reports. It is shown and stored as a code for scripts, such as `node-disabled`.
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
    /// Any other code. Sources report more kinds of event than the code needs to tell apart.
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

    /// Whether this kind of event is always caused by an operator's action, from this machine or from another.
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
    type Summary = ();

    fn key(&self) -> u64 {
        self.serial
    }
}
