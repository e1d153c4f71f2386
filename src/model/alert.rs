//! Alerts: problems that the person on call should be told about without having to look for them.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::data_requirement::DataRequirement;
use super::event::Subject;
use super::interest::Interest;
use super::table::Keyed;
use super::text::Text;
use super::time::Time;

/// The built-in rules that can raise an alert, most urgent first. Scripts and settings files rely on their names.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    NoUsableNodes,
    MostNodesGone,
    NodesUnhealthy,
    NodesLost,
    Failover,
    NodeShutDown,
    NodeReenabled,
    QueueStarved,
    AppsStuck,
    AppsFailing,
    AppLosingTasks,
    IdleHolder,
    PreemptionStorm,
    LongReservation,
    SchedulerLoad,
    NodeLeftDisabled,
}

/// The name of the rule behind an alert. It is stored as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Text", into = "Text")]
pub enum AlertName {
    BuiltIn(Rule),
    /// A rule from the user's settings, or one that only a later release of schedtop knows.
    Custom(Text),
}

impl AlertName {
    pub fn as_str(&self) -> &str {
        match self {
            Self::BuiltIn(rule) => rule.name(),
            Self::Custom(name) => name.raw(),
        }
    }
}

impl From<Text> for AlertName {
    fn from(name: Text) -> Self {
        Rule::all().find(|rule| rule.name() == name.raw()).map_or(Self::Custom(name), Self::BuiltIn)
    }
}

impl From<AlertName> for Text {
    fn from(name: AlertName) -> Self {
        name.as_str().into()
    }
}

impl Rule {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The data that the rule needs before the absence of an alert means that all is well. The first requirement alone
    /// is enough for the rule to run, and to find some problems.
    pub fn requirements(self) -> Vec<DataRequirement> {
        use Interest::{Apps, Cluster, Load, Nodes, PreemptionTotals, Queues};
        match self {
            Self::NoUsableNodes
            | Self::MostNodesGone
            | Self::NodesUnhealthy
            | Self::NodesLost
            | Self::NodeReenabled
            | Self::NodeLeftDisabled => vec![DataRequirement::Table(Nodes)],
            Self::NodeShutDown => vec![DataRequirement::Table(Nodes), DataRequirement::Table(Cluster)],
            Self::Failover => vec![DataRequirement::Table(Cluster)],
            Self::QueueStarved | Self::AppsStuck | Self::IdleHolder => [Apps, Nodes, Queues, Cluster]
                .map(DataRequirement::Table)
                .into_iter()
                .chain([DataRequirement::AppFigures])
                .collect(),
            Self::AppsFailing => vec![DataRequirement::Table(Apps)],
            Self::LongReservation | Self::AppLosingTasks => {
                vec![DataRequirement::Table(Apps), DataRequirement::AppFigures]
            }
            Self::PreemptionStorm => vec![DataRequirement::Table(PreemptionTotals)],
            Self::SchedulerLoad => vec![DataRequirement::Table(Load)],
        }
    }
}

/// How serious an alert is. The most serious sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
}

/// A problem that a rule has found, and that has lasted long enough to be reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    #[serde(rename = "rule")]
    pub name: AlertName,
    pub severity: Severity,
    pub subject: Subject,
    /// When the alert's condition was first seen.
    pub since: Time,
    pub message: Text,
}

impl Keyed for Alert {
    type Key = (Severity, AlertName, Subject);
    type Summary = ();

    fn key(&self) -> Self::Key {
        (self.severity, self.name.clone(), self.subject.clone())
    }
}
