//! The state and the controls of a simulated cluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::node::NodeId;
use super::text::Text;
use super::time::Time;

/// The name of the scenario that the demo opens with, and that its guided tour is written for.
pub const DEMO_SCENARIO: &str = "on-call";

/// The scenario that a simulated cluster is playing, and the state of its clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Simulation {
    pub scenario: Text,
    /// The built-in scenarios that the user can switch to.
    pub scenarios: Vec<Text>,
    /// A suggestion of what to try in this scenario.
    pub hint: Option<Text>,
    /// The time on the virtual clock. Every other time in the snapshot uses the same clock.
    pub now: Time,
    /// Virtual seconds per real second.
    pub speed: f64,
    #[serde(rename = "pace")]
    pub run_state: SimulationRunState,
    /// The figures of the warm-up, with which the charts begin. Only a reader in the same process gets them.
    #[serde(skip)]
    pub warm_up_history: Option<Arc<History>>,
}

impl Simulation {
    /// Whether this process plays the simulation itself, and does not get it from a server or a recording.
    pub fn is_in_this_process(&self) -> bool {
        self.warm_up_history.is_some()
    }
}

/// Whether a simulation's clock is advancing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SimulationRunState {
    Running,
    Paused,
}

/// A command that changes how a simulation is played, or that injects an event into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    TogglePause,
    /// Pauses, then advances to the next change of state.
    Step,
    Speed(f64),
    /// Submits a batch of tasks at once. The scenario chooses any value that is `None`.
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
    /// Whether the command changes the simulated cluster, and not only the playback.
    pub fn alters_the_cluster(&self) -> bool {
        matches!(self, Self::Burst { .. } | Self::AddNode | Self::FailNode(_) | Self::RestoreNode(_))
    }
}
