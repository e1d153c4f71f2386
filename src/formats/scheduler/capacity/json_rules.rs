//! Parses queue mappings in the JSON format of `mapping-rule-json`.

use serde::Deserialize;

use crate::model::text::Text;
use crate::scheduler::policy::capacity::config::{
    MappingAction, MappingFallback, MappingSubject, QueueCreation, QueueMapping,
};

/// The whole document.
#[derive(Deserialize)]
pub struct JsonMappingRules {
    #[serde(default)]
    rules: Vec<JsonMappingRule>,
}

/// One rule, as it is written.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonMappingRule {
    #[serde(rename = "type")]
    subject: JsonMappingSubject,
    matches: Text,
    policy: JsonMappingPolicy,
    parent_queue: Option<Text>,
    fallback_result: Option<MappingFallback>,
    create: Option<bool>,
    /// The new default queue, for `setDefaultQueue`.
    value: Option<Text>,
    custom_placement: Option<Text>,
}

/// What a rule's `matches` is compared with.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum JsonMappingSubject {
    User,
    Group,
    Application,
}

/// How a rule chooses its queue.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum JsonMappingPolicy {
    Specified,
    Reject,
    DefaultQueue,
    User,
    PrimaryGroup,
    SecondaryGroup,
    PrimaryGroupUser,
    SecondaryGroupUser,
    ApplicationName,
    SetDefaultQueue,
    Custom,
}

impl JsonMappingRules {
    /// The mappings in `text`, or why a ResourceManager would refuse them.
    pub fn parse(text: &str) -> Result<Vec<QueueMapping>, String> {
        let Self { rules } = serde_json::from_str(text).map_err(|error| error.to_string())?;
        (1..).zip(rules).map(|(number, rule)| rule.mapping().map_err(|why| format!("rule {number} {why}"))).collect()
    }
}

impl JsonMappingRule {
    fn mapping(&self) -> Result<QueueMapping, &'static str> {
        let name = self.matches.clone();
        let applies_to = match (&self.subject, self.matches.raw()) {
            (_, "") => return Err("has an empty `matches`"),
            (JsonMappingSubject::User, "*") => MappingSubject::Everyone,
            (JsonMappingSubject::Group, "*") => return Err("matches the group `*`, which only a user can be"),
            (JsonMappingSubject::User, _) => MappingSubject::User(name),
            (JsonMappingSubject::Group, _) => MappingSubject::Group(name),
            (JsonMappingSubject::Application, _) => MappingSubject::App(name),
        };
        Ok(QueueMapping { applies_to, action: self.action()?, fallback: self.fallback_result.unwrap_or_default() })
    }

    fn action(&self) -> Result<MappingAction, &'static str> {
        let creation = if self.create == Some(false) { QueueCreation::Forbidden } else { QueueCreation::Allowed };
        let below_parent = |path: &str| {
            let parent = self.parent_queue.as_ref().map(|parent| format!("{}.", parent.raw())).unwrap_or_default();
            MappingAction::Place((parent + path).into(), creation)
        };
        Ok(match self.policy {
            JsonMappingPolicy::Specified => MappingAction::Place("%specified".into(), creation),
            JsonMappingPolicy::Reject => MappingAction::Reject,
            JsonMappingPolicy::DefaultQueue => MappingAction::Place("%default".into(), QueueCreation::Forbidden),
            JsonMappingPolicy::User => below_parent("%user"),
            JsonMappingPolicy::PrimaryGroup => below_parent("%primary_group"),
            JsonMappingPolicy::SecondaryGroup => below_parent("%secondary_group"),
            JsonMappingPolicy::PrimaryGroupUser => below_parent("%primary_group.%user"),
            JsonMappingPolicy::SecondaryGroupUser => below_parent("%secondary_group.%user"),
            JsonMappingPolicy::ApplicationName => below_parent("%application"),
            JsonMappingPolicy::SetDefaultQueue => {
                MappingAction::SetDefault(self.value.clone().ok_or("has no `value`")?)
            }
            JsonMappingPolicy::Custom => {
                MappingAction::Place(self.custom_placement.clone().ok_or("has no `customPlacement`")?, creation)
            }
        })
    }
}
