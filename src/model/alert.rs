//! Alerts: problems that the person on call should be told about without having to look for them.

use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantArray;

use super::data_requirement::DataRequirement;
use super::event::Subject;
use super::interest::Interest;
use super::table::Keyed;
use super::text::Text;
use super::time::Time;

/// The rules that can raise an alert, most urgent first. Scripts and settings files rely on their names.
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
    PreemptionStorm,
    LongReservation,
    SchedulerLoad,
    NodeLeftDisabled,
    /// A rule that only a later release of schedtop knows. A settings file cannot name it.
    #[serde(skip_deserializing)]
    Unknown,
}

impl Rule {
    /// Every rule that this release of schedtop can evaluate.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(|rule| *rule != Self::Unknown)
    }

    fn deserialize_or_unknown<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Ok(Self::all().find(|rule| rule.name() == name).unwrap_or(Self::Unknown))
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
            Self::QueueStarved | Self::AppsStuck => [Apps, Nodes, Queues, Cluster]
                .map(DataRequirement::Table)
                .into_iter()
                .chain([DataRequirement::AppFigures])
                .collect(),
            Self::LongReservation => vec![DataRequirement::Table(Apps), DataRequirement::AppFigures],
            Self::PreemptionStorm => vec![DataRequirement::Table(PreemptionTotals)],
            Self::SchedulerLoad => vec![DataRequirement::Table(Load)],
            Self::Unknown => Vec::new(),
        }
    }
}

/// How serious an alert is. The most serious sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
}

/// A problem that a rule has found, and that has lasted long enough to be reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    #[serde(deserialize_with = "Rule::deserialize_or_unknown")]
    pub rule: Rule,
    pub severity: Severity,
    pub subject: Subject,
    /// When the alert's condition was first seen.
    pub since: Time,
    pub message: Text,
}

impl Keyed for Alert {
    type Key = (Severity, Rule, Subject);

    fn key(&self) -> Self::Key {
        (self.severity, self.rule, self.subject.clone())
    }
}
