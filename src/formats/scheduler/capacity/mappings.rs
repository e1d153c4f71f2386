//! Reads `queue-mappings`, which say which queue a user's or a group's apps go to.

use serde::Deserialize;

use super::key;
use crate::formats::scheduler::finding::ConfigFinding;
use crate::formats::scheduler::java_values;
use crate::formats::scheduler::key_reader::KeyReader;
use crate::scheduler::policy::capacity::config::{
    AutoCreation, CapacityConfig, CapacityQueueKind, MappingSubject, QueueMapping,
};

/// The variables in a mapping's queue that the embedded scheduler substitutes.
const MODELLED_VARIABLES: [&str; 4] = ["%user", "%primary_group", "%secondary_group", "%specified"];
/// The variables that only YARN substitutes.
const UNMODELLED_VARIABLES: [&str; 2] = ["%application", "%default"];
const BY_APP_NAME: &str = "yarn.scheduler.queue-placement-rules.app-name";
/// The fix for a mapping to a queue that cannot take apps.
const BAD_TARGET_FIX: &str = "map to a leaf queue, or to a queue below a parent that auto-creates its children";
/// What the embedded scheduler does in place of a mapping that it does not model.
const INSTEAD: &str = "an app goes to the queue that it names";

/// Reads the mappings. Their queues are checked only if there has been no error so far, since the tree of queues may
/// otherwise be incomplete.
pub fn read(keys: &mut KeyReader, config: &mut CapacityConfig) {
    let [list, format] = ["queue-mappings", "mapping-rule-format"].map(key);
    config.mappings_override = keys.flag(&key("queue-mappings-override.enable"), false);
    let is_tree_valid = keys.findings.errors.is_empty();
    match keys.text(&format).as_deref() {
        None | Some("legacy") => {}
        Some("json") => {
            let rules = key("mapping-rule-json");
            let parsed = keys
                .parsed(&rules, "a list of rules in JSON", |text| serde_json::from_str::<JsonMappingRules>(text).ok());
            let targets = parsed.iter().flat_map(|parsed| &parsed.rules).filter_map(JsonMappingRule::target);
            check_targets(keys, config, &rules, targets.filter(|_| is_tree_valid));
            let is_in_a_file = keys.text(&key("mapping-rule-json-file")).is_some_and(|file| !file.trim().is_empty());
            if is_in_a_file || parsed.is_some_and(|parsed| !parsed.rules.is_empty()) {
                keys.warn_unmodelled(&format, "mapping rules in JSON", INSTEAD);
            }
            return;
        }
        Some(_) => return keys.refuse(&format, "which is not a known format", "write legacy or json"),
    }
    keys.warn_unmodelled(BY_APP_NAME, "mappings by an app's name", INSTEAD);
    let targets: Option<Vec<String>> = keys.parsed(BY_APP_NAME, "a list of NAME:QUEUE", |text| {
        java_values::items(text).map(|item| Some(item.split_once(':')?.1.trim().to_owned())).collect()
    });
    check_targets(keys, config, BY_APP_NAME, targets.into_iter().flatten().filter(|_| is_tree_valid));

    for written in java_values::items(&keys.text(&list).unwrap_or_default()) {
        let location = keys.location(&list);
        let finding =
            |why: &str, fix: &str| ConfigFinding::new(location.clone(), format!("in mapping {written:?}, {why}"), fix);
        let fields: Vec<_> = written.split(':').filter(|field| !field.is_empty()).map(str::trim).collect();
        let (applies_to, queue) = match fields[..] {
            ["u", "%user", queue] => (MappingSubject::Everyone, queue),
            ["u", user, queue] if !user.is_empty() => (MappingSubject::User(user.into()), queue),
            ["g", group, queue] if !group.is_empty() => (MappingSubject::Group(group.into()), queue),
            _ => {
                keys.findings.refuse(finding("the syntax is wrong", "write u:USER:QUEUE or g:GROUP:QUEUE"));
                continue;
            }
        };
        if let Some(why) = target_problem(config, queue).filter(|_| is_tree_valid) {
            keys.findings.refuse(finding(&why, BAD_TARGET_FIX));
        } else if queue.split('.').any(|part| UNMODELLED_VARIABLES.contains(&part)) {
            keys.findings.warn(ConfigFinding::unmodelled(location, &format!("the mapping {written}"), "it is skipped"));
        } else {
            config.mappings.push(QueueMapping { applies_to, queue: queue.into() });
        }
    }
}

fn check_targets(keys: &mut KeyReader, config: &CapacityConfig, key: &str, targets: impl Iterator<Item = String>) {
    for why in targets.filter_map(|queue| target_problem(config, &queue)) {
        keys.findings.refuse(ConfigFinding::new(keys.location(key), format!("in {key}, {why}"), BAD_TARGET_FIX));
    }
}

/// Why apps cannot be mapped to `queue`, if they cannot. If the path has a variable in it, only the part before the
/// variable can be checked.
fn target_problem(config: &CapacityConfig, queue: &str) -> Option<String> {
    let parts: Vec<_> = queue.split('.').collect();
    let variable =
        parts.iter().position(|part| MODELLED_VARIABLES.contains(part) || UNMODELLED_VARIABLES.contains(part));
    let Some(fixed) = variable.map(|variable| &parts[..variable]) else {
        return config.check_target(queue).err().map(|why| why.0.raw().split(';').take(1).collect());
    };
    let (_, above) = fixed.split_last()?;
    let kind = |parts: &[&str]| config.find_below(&parts.join(".")).map(|queue| config.queues[queue].kind);
    match (kind(fixed), kind(above)) {
        (Some(CapacityQueueKind::Parent(..)), _)
        | (None, Some(CapacityQueueKind::Parent(_, AutoCreation::Flexible))) => None,
        (Some(CapacityQueueKind::Leaf(_)), _) => {
            Some(format!("queue {} is a leaf, and cannot have queues below it", fixed.join(".")))
        }
        (None, _) => Some(format!("no queue, or more than one, is named {}", fixed.join("."))),
    }
}

/// The value of `mapping-rule-json`, read only as far as is needed to tell which queues it names.
#[derive(Deserialize)]
struct JsonMappingRules {
    #[serde(default)]
    rules: Vec<JsonMappingRule>,
}

/// One mapping rule in the JSON format.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonMappingRule {
    policy: JsonMappingPolicy,
    parent_queue: Option<String>,
    custom_placement: Option<String>,
}

/// How a JSON rule chooses its queue. Policies whose queues are checked in the same way share a variant.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum JsonMappingPolicy {
    Custom,
    #[serde(alias = "primaryGroup", alias = "secondaryGroup", alias = "applicationName")]
    #[serde(alias = "primaryGroupUser", alias = "secondaryGroupUser")]
    User,
    #[serde(alias = "reject", alias = "defaultQueue", alias = "setDefaultQueue")]
    Specified,
}

impl JsonMappingRule {
    /// The path of the queue that the rule names, if there is one to check.
    fn target(&self) -> Option<String> {
        match self.policy {
            JsonMappingPolicy::Custom => self.custom_placement.clone(),
            JsonMappingPolicy::User => self.parent_queue.as_ref().map(|parent| format!("{parent}.%user")),
            JsonMappingPolicy::Specified => None,
        }
    }
}
