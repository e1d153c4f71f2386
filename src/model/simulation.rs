//! The state and the controls of a simulated cluster.

use serde::{Deserialize, Serialize};

use super::node::NodeId;
use super::text::Text;
use super::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Simulation {
    pub scenario: Text,
    /// The built-in scenarios that one can switch to.
    pub scenarios: Vec<Text>,
    /// What to try in this one.
    pub hint: Option<Text>,
    /// The virtual clock, which every other time in the snapshot is on.
    pub now: Time,
    /// Virtual seconds per real second.
    pub speed: f64,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pace {
    Running,
    Paused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    TogglePause,
    /// Pauses, then advances to the next change of state.
    Step,
    Speed(f64),
    /// Submits tasks at once. What is left out is the scenario's choice.
    Burst {
        priority: Option<i32>,
        tasks: Option<u32>,
    },
    AddNode,
    FailNode(NodeId),
    RestoreNode(NodeId),
    SwitchScenario(Text),
}

impl Control {
    /// Whether it acts on the cluster, and not only on how it is played.
    pub fn alters_the_cluster(&self) -> bool {
        matches!(self, Self::Burst { .. } | Self::AddNode | Self::FailNode(_) | Self::RestoreNode(_))
    }
}
