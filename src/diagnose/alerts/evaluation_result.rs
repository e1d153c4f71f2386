//! The result of evaluating the alert rules once.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::alert::{Alert, AlertName};
use crate::model::data_requirement::DataProblem;
use crate::model::text::Text;

/// The most rules that are named for one reason. If there are more, only their number is given.
const MAX_RULES_NAMED: usize = 6;

/// The active alerts, and the rules that raised no alert but could not confirm that all is well.
#[derive(Clone, Debug, Default)]
pub struct AlertEvaluation {
    pub alerts: Vec<Alert>,
    /// The rules whose data is missing or stale, grouped by the reason. The absence of their alerts means nothing.
    pub unevaluated: BTreeMap<Text, BTreeSet<AlertName>>,
    /// The rules that gave no clear answer for a harmless reason, grouped by that reason.
    pub caveats: BTreeMap<Caveat, BTreeSet<AlertName>>,
}

/// Why a rule gave no clear answer, although nothing has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    /// The rule's condition is true, but has not yet lasted as long as its threshold.
    TooNew,
    /// The rule compares two samples, and has only one so far.
    NoEarlierSample,
    /// Nodes and apps are still registering with a new manager.
    Settling,
    /// The cluster does not have the data that the rule needs.
    NotOffered,
    /// The rule needs a value that some apps or rows do not give, such as the idle time of an app with no web UI.
    SomeUnknown,
}

impl AlertEvaluation {
    /// Records why the rule `name` gave no clear answer, if there is a reason.
    pub(super) fn note(&mut self, name: &AlertName, problem: Option<DataProblem>, caveat: Option<Caveat>) {
        let rules = match (problem, caveat) {
            (Some(DataProblem::Unread(why) | DataProblem::Incomplete(why)), _) => {
                self.unevaluated.entry(why).or_default()
            }
            (Some(DataProblem::NotOffered(_)), _) => self.caveats.entry(Caveat::NotOffered).or_default(),
            (_, Some(caveat)) => self.caveats.entry(caveat).or_default(),
            (_, None) => return,
        };
        rules.insert(name.clone());
    }

    /// Says which rules could not be evaluated and why, since there may be problems that no alert shows.
    pub fn gap(&self) -> Option<Text> {
        let sentence = |(why, rules): (&Text, &BTreeSet<AlertName>)| match rules.len() {
            ..=MAX_RULES_NAMED => format!("cannot judge {}: {why}", names(rules)),
            many => format!("cannot judge {many} rules: {why}"),
        };
        let sentences: Vec<_> = self.unevaluated.iter().map(sentence).collect();
        (!sentences.is_empty()).then(|| sentences.join("; ").into())
    }

    /// One message for each kind of caveat, which names the rules that it applies to.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.caveats.iter().map(|(caveat, rules)| {
            let reason = match caveat {
                Caveat::TooNew => "detected, but too recent to raise an alert",
                Caveat::NoEarlierSample => "cannot be checked yet, with no earlier sample",
                Caveat::Settling => "cannot be checked so soon after a failover",
                Caveat::NotOffered => "cannot be checked on this cluster",
                Caveat::SomeUnknown => "checked only in part, because some values are not known",
            };
            format!("{reason}: {}", names(rules))
        })
    }
}

fn names(rules: &BTreeSet<AlertName>) -> String {
    rules.iter().map(AlertName::as_str).collect::<Vec<_>>().join(", ")
}
