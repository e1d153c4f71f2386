//! The alert rules that users write in their settings, each as a view, a filter and a duration.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;

use super::{Caveat, Condition, RuleContext, RuleResult};
use crate::diagnose::activity::{self, MOST_ASKED_FOR_A_FILTER};
use crate::listing::column::{Row, RowId};
use crate::listing::filter::Filter;
use crate::listing::topics::TopicKind;
use crate::listing::{Query, view_filter};
use crate::model::alert::{AlertName, Severity};
use crate::model::data_requirement::DataRequirement;
use crate::model::event::Subject;
use crate::model::interest::Interest;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::Time;

/// The views whose rows describe the present, and whose data is always read.
const VIEWS: [TopicKind; 5] =
    [TopicKind::Nodes, TopicKind::Queues, TopicKind::Users, TopicKind::Apps, TopicKind::Pending];
/// The most alerts that one rule raises. A filter that matches every node must not flood the list.
const MOST_ALERTS: usize = 20;

/// The `[[alerts.custom]]` tables of the settings file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<CustomRule>")]
pub struct CustomRules(Vec<CustomRule>);

/// One `[[alerts.custom]]` table, as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CustomRuleTable {
    name: Text,
    view: String,
    filter: String,
    #[serde(default, rename = "for", with = "humantime_serde")]
    duration: Duration,
    #[serde(default)]
    critical: bool,
}

/// A rule that raises an alert for each row of a view that has matched a filter for long enough.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "CustomRuleTable")]
pub struct CustomRule {
    pub(super) name: AlertName,
    pub(super) severity: Severity,
    view: TopicKind,
    filter: Filter,
    filter_text: Text,
    duration: Duration,
}

impl PartialEq for CustomRule {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.severity, self.view, &self.filter_text, self.duration)
            == (&other.name, other.severity, other.view, &other.filter_text, other.duration)
    }
}

impl TryFrom<CustomRuleTable> for CustomRule {
    type Error = String;

    fn try_from(table: CustomRuleTable) -> Result<Self, String> {
        let name = Text::from(table.name.raw().trim());
        if name.is_empty() || !name.raw().chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            return Err(format!("the alert's name `{name}` must be one word, such as long-idle"));
        }
        if matches!(AlertName::from(name.clone()), AlertName::BuiltIn(_)) {
            return Err(format!("`{name}` is the name of a built-in alert; choose another"));
        }
        let view = clap::ValueEnum::from_str(table.view.trim(), true).ok().filter(|view| VIEWS.contains(view));
        let view = view.ok_or_else(|| {
            format!("the view of the alert `{name}` must be one of {}", VIEWS.map(|view| view.to_string()).join(", "))
        })?;
        let filter = view_filter::parse(&table.filter, view)
            .map_err(|error| format!("in the filter of the alert `{name}`: {error}"))?;
        Ok(Self {
            filter: filter
                .ok_or_else(|| format!("the filter of the alert `{name}` is empty; give one such as `state=lost`"))?,
            name: AlertName::Custom(name),
            severity: if table.critical { Severity::Critical } else { Severity::Warning },
            view,
            filter_text: table.filter.trim().into(),
            duration: table.duration,
        })
    }
}

impl TryFrom<Vec<CustomRule>> for CustomRules {
    type Error = String;

    fn try_from(rules: Vec<CustomRule>) -> Result<Self, String> {
        let mut names = BTreeSet::new();
        if let Some(repeated) = rules.iter().find(|rule| !names.insert(&rule.name)) {
            return Err(format!("two alerts are called `{}`; give each its own name", repeated.name.as_str()));
        }
        Ok(Self(rules))
    }
}

impl CustomRules {
    pub(super) fn iter(&self) -> impl Iterator<Item = &CustomRule> {
        self.0.iter()
    }
}

impl CustomRule {
    pub(super) fn requirements(&self) -> Vec<DataRequirement> {
        let topic = self.view.unscoped();
        let figures = (topic.interest() == Interest::Apps).then_some(DataRequirement::AppFigures);
        [DataRequirement::Table(topic.interest())].into_iter().chain(topic.requirements()).chain(figures).collect()
    }

    pub(super) fn activity_interests(&self, snapshot: &Snapshot, now: Time) -> impl Iterator<Item = Interest> + use<> {
        let needed = (self.view == TopicKind::Apps).then(|| activity::needed_by(&self.filter, snapshot, now));
        needed.into_iter().flatten().take(MOST_ASKED_FOR_A_FILTER)
    }

    pub(super) fn run(&self, context: &RuleContext) -> RuleResult {
        let rows = Query::all(self.view.unscoped()).run(context.snapshot, context.now).rows;
        let verdicts: Vec<_> = rows.iter().map(|row| self.filter.verdict(row.as_ref(), context.now)).collect();
        let mut matching: Vec<_> = rows.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == Some(true)).collect();
        // The same rows must be chosen each time, or none of them would be seen to last.
        matching.sort_by_cached_key(|(row, _)| row.id());
        let more = Some(matching.len())
            .filter(|rows| *rows > MOST_ALERTS)
            .map(|rows| format!(", like {} other rows", rows - 1));
        let condition = |row: &dyn Row| {
            let (subject, name) = match row.id() {
                RowId::Subject(subject) => (subject.clone(), subject.name()),
                _ => (Subject::Cluster, "pending work".into()),
            };
            let message = format!("{}: {name} matches `{}`", self.name.as_str(), self.filter_text);
            Condition { subject, message: message + more.as_deref().unwrap_or_default(), min_duration: self.duration }
        };
        RuleResult {
            conditions: matching.iter().take(MOST_ALERTS).map(|(row, _)| condition(row.as_ref())).collect(),
            caveat: verdicts.contains(&None).then_some(Caveat::SomeUnknown),
        }
    }
}
