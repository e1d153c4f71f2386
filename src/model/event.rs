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
    /// A code for scripts, such as `node-lost`.
    pub kind: Text,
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

impl Keyed for Event {
    type Key = u64;

    fn key(&self) -> u64 {
        self.serial
    }
}
