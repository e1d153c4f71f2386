//! What one look at the rules came to: the alerts, and each rule that could not give a clear "no".

use std::collections::{BTreeMap, BTreeSet};

use crate::model::alert::{Alert, Rule};
use crate::model::text::Text;

/// More rules than this with one reason are counted, and not named.
const RULES_NAMED: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub alerts: Vec<Alert>,
    /// The rules whose silence means nothing, by the reason for that.
    pub unjudged: BTreeMap<Text, BTreeSet<Rule>>,
    pub caveats: BTreeMap<Caveat, BTreeSet<Rule>>,
}

/// Why a rule is silent, where that is no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    /// Its condition is there, and is younger than its threshold.
    TooNew,
    NoEarlierSample,
    /// A new manager is still hearing from its nodes and apps.
    Settling,
    NotOffered,
}

impl Judgement {
    /// Why there may be trouble beyond the alerts.
    pub fn gap(&self) -> Option<Text> {
        let sentence = |(why, rules): (&Text, &BTreeSet<Rule>)| match rules.len() {
            ..=RULES_NAMED => format!("cannot judge {}: {why}", names(rules)),
            many => format!("cannot judge {many} rules: {why}"),
        };
        let sentences: Vec<_> = self.unjudged.iter().map(sentence).collect();
        (!sentences.is_empty()).then(|| sentences.join("; ").into())
    }

    /// Each kind of caveat, with its rules.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.caveats.iter().map(|(caveat, rules)| {
            let words = match caveat {
                Caveat::TooNew => "seen, but not for long enough yet",
                Caveat::NoEarlierSample => "not known yet, with no earlier sample",
                Caveat::Settling => "not known yet, so soon after a failover",
                Caveat::NotOffered => "not offered by this cluster",
            };
            format!("{words}: {}", names(rules))
        })
    }
}

fn names(rules: &BTreeSet<Rule>) -> String {
    rules.iter().map(|rule| rule.name()).collect::<Vec<_>>().join(", ")
}
