//! The result of evaluating the alert rules once.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::alert::{Alert, Rule};
use crate::model::text::Text;

/// The most rules that are named for one reason. If there are more, only their number is given.
const MAX_RULES_NAMED: usize = 6;

/// The active alerts, and the rules that raised no alert but could not confirm that all is well.
#[derive(Clone, Debug, Default)]
pub struct AlertEvaluation {
    pub alerts: Vec<Alert>,
    /// The rules whose data is missing or stale, grouped by the reason. The absence of their alerts means nothing.
    pub unevaluated: BTreeMap<Text, BTreeSet<Rule>>,
    /// The rules that gave no clear answer for a harmless reason, grouped by that reason.
    pub caveats: BTreeMap<Caveat, BTreeSet<Rule>>,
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
}

impl AlertEvaluation {
    /// Says which rules could not be evaluated and why, since there may be problems that no alert shows.
    pub fn gap(&self) -> Option<Text> {
        let sentence = |(why, rules): (&Text, &BTreeSet<Rule>)| match rules.len() {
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
            };
            format!("{reason}: {}", names(rules))
        })
    }
}

fn names(rules: &BTreeSet<Rule>) -> String {
    rules.iter().map(|rule| rule.name()).collect::<Vec<_>>().join(", ")
}
