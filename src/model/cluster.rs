//! What a cluster is, and its headline figures.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::action::Verb;
use super::resources::{Partition, Resources};
use super::text::Text;
use super::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cluster {
    /// Such as `YARN 3.4.1`.
    pub product: Text,
    /// Such as `capacity`.
    pub policy: Option<Text>,
    /// Which of several managers is active, such as `rm2`.
    pub manager: Option<Text>,
    /// Who the cluster takes us for.
    pub identity: Option<Text>,
    /// When the active manager took over, on its own clock. That names its term.
    pub started: Option<Time>,
    /// The same moment on the clock of every other time here, where that is another.
    pub took_over: Option<Time>,
    /// How far the times in this snapshot are ahead of this machine's clock.
    pub times_lead_ms: i64,
    pub ranking: Ranking,
    pub counted: Counted,
    /// Sizes and limits are rounded up to a multiple of this.
    pub step_mb: Option<i64>,
    /// The actions that this source has.
    pub verbs: BTreeSet<Verb>,
    pub home: Home,
    /// The partitions that lend their idle nodes to tasks of the default one, though never to masters.
    pub open_partitions: BTreeSet<Partition>,
}

impl Cluster {
    /// When the active manager took over, to compare with other times.
    pub fn term_began(&self) -> Option<Time> {
        self.took_over.or(self.started)
    }
}

/// Where the scheduler runs, and so what leaving the console does to its tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Home {
    /// It goes on without us, or its tasks are only simulated.
    #[default]
    Elsewhere,
    /// It stops with us, and so do its tasks, which run again at its next start.
    ThisProcess,
}

/// Which priority decides between waiting work across the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ranking {
    /// The app's, larger first.
    #[default]
    ByApp,
    /// The ask's, smaller first.
    ByAsk,
}

/// What the scheduler looks at when it decides whether a task fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Counted {
    #[default]
    MemoryOnly,
    Everything,
}

/// From the source's cheapest call, and never summed from task rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Nodes that the scheduler knows as alive, whether or not they take tasks.
    pub live_nodes: Option<i64>,
    pub unhealthy_nodes: Option<i64>,
    pub lost_nodes: Option<i64>,
    pub size: Option<Resources>,
    pub used: Option<Resources>,
    pub running_tasks: Option<i64>,
    pub pending_tasks: Option<i64>,
    /// Alarms set for the end of a locality delay. One stays set when its task is placed early.
    pub delayed_tasks: Option<i64>,
    pub running_apps: Option<i64>,
    pub waiting_apps: Option<i64>,
}

/// The settings that decide what is scheduled, by the scheduler's own keys. Never a secret.
pub type SchedulerSettings = BTreeMap<Text, Text>;
