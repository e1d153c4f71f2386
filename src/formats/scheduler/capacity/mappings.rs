//! Reads the rules that say which queue an app goes to: `queue-mappings`, or the rules in JSON.

use super::json_rules::JsonMappingRules;
use super::key;
use crate::formats::hadoop_xml::{FileLocation, Properties, PropertyValue, Resolver};
use crate::formats::scheduler::finding::ConfigFinding;
use crate::formats::scheduler::java_values;
use crate::formats::scheduler::key_reader::KeyReader;
use crate::scheduler::policy::capacity::config::{
    AutoCreation, CapacityConfig, CapacityQueueKind, MappingAction, MappingSubject, QueueCreation, QueueMapping,
};

const VARIABLES: [&str; 6] = ["%user", "%primary_group", "%secondary_group", "%specified", "%application", "%default"];
const BY_APP_NAME: &str = "yarn.scheduler.queue-placement-rules.app-name";
const INLINE_RULES: &str = "mapping-rule-json";
const RULE_FILE: &str = "mapping-rule-json-file";
/// The fix for a mapping to a queue that cannot take apps.
const BAD_TARGET_FIX: &str = "map to a leaf queue, or to a queue below a parent that auto-creates its children";

/// Makes the content of `mapping-rule-json-file` the value of `mapping-rule-json`, if that file is on this machine.
pub fn include_rule_file(site: &mut Properties, resolve: Resolver) {
    let value = |name| site.property(&key(name)).map(|property| property.value.trim());
    let is_used = value("mapping-rule-format") == Some("json") && value(INLINE_RULES).is_none();
    let Some(file) = value(RULE_FILE).filter(|_| is_used) else { return };
    let location = FileLocation { file: file.into(), line: 1 };
    if let Ok(value) = resolve(file) {
        site.set(&key(INLINE_RULES), PropertyValue { value, location, is_final: false });
    }
}

/// Reads the mappings. Their queues are checked only if there has been no error so far, since the tree of queues may
/// otherwise be incomplete.
pub fn read(keys: &mut KeyReader, config: &mut CapacityConfig) {
    let format = key("mapping-rule-format");
    config.mappings_override = keys.flag(&key("queue-mappings-override.enable"), false);
    let is_tree_valid = keys.findings.errors.is_empty();
    let written = match keys.text(&format).as_deref() {
        None | Some("legacy") => [by_user_or_group(keys), by_app_name(keys)].into_iter().flatten().collect(),
        Some("json") => in_json(keys),
        Some(_) => return keys.refuse(&format, "which is not a known format", "write legacy or json"),
    };
    for WrittenMapping { mapping, location, name } in written {
        if let MappingAction::Place(queue, _) = &mapping.action
            && let Some(why) = target_problem(config, queue.raw()).filter(|_| is_tree_valid)
        {
            keys.findings.refuse(ConfigFinding::new(location, format!("in {name}, {why}"), BAD_TARGET_FIX));
        }
        config.mappings.push(mapping);
    }
}

/// A mapping, with what an error needs to point to it.
struct WrittenMapping {
    mapping: QueueMapping,
    location: Option<FileLocation>,
    name: String,
}

fn by_user_or_group(keys: &mut KeyReader) -> Vec<WrittenMapping> {
    let list = key("queue-mappings");
    let mut mappings = Vec::new();
    for written in java_values::items(&keys.text(&list).unwrap_or_default()) {
        let location = keys.location(&list);
        let name = format!("mapping {written:?}");
        let fields: Vec<_> = written.split(':').filter(|field| !field.is_empty()).map(str::trim).collect();
        let (applies_to, queue) = match fields[..] {
            ["u", "%user", queue] => (MappingSubject::Everyone, queue),
            ["u", user, queue] if !user.is_empty() => (MappingSubject::User(user.into()), queue),
            ["g", group, queue] if !group.is_empty() => (MappingSubject::Group(group.into()), queue),
            _ => {
                let message = format!("in {name}, the syntax is wrong");
                keys.findings.refuse(ConfigFinding::new(location, message, "write u:USER:QUEUE or g:GROUP:QUEUE"));
                continue;
            }
        };
        mappings.push(WrittenMapping { mapping: QueueMapping::legacy(applies_to, queue), location, name });
    }
    mappings
}

fn by_app_name(keys: &mut KeyReader) -> Vec<WrittenMapping> {
    let location = keys.location(BY_APP_NAME);
    let parse = |item: &str| {
        let (app, queue) = item.split_once(':')?;
        let mapping = QueueMapping::legacy(MappingSubject::App(app.trim().into()), queue.trim());
        Some(WrittenMapping { mapping, location: location.clone(), name: BY_APP_NAME.into() })
    };
    keys.parsed(BY_APP_NAME, "a list of NAME:QUEUE", |text| java_values::items(text).map(parse).collect())
        .unwrap_or_default()
}

fn in_json(keys: &mut KeyReader) -> Vec<WrittenMapping> {
    let inline = key(INLINE_RULES);
    let location = keys.location(&inline);
    let Some(text) = keys.text(&inline) else {
        let instead = "an app goes to the queue that it names; copy the file to the same path here";
        keys.warn_unmodelled(&key(RULE_FILE), "a file of mapping rules that cannot be read here", instead);
        return Vec::new();
    };
    let mappings = JsonMappingRules::parse(&text).unwrap_or_else(|why| {
        let message = format!("{inline} is not a list of rules in JSON: {why}");
        keys.findings.refuse(ConfigFinding::new(location.clone(), message, "correct it, or remove it"));
        Vec::new()
    });
    let written = |(number, mapping)| WrittenMapping {
        mapping,
        location: location.clone(),
        name: format!("rule {number} of {inline}"),
    };
    (1..).zip(mappings).map(written).collect()
}

/// Why apps cannot be mapped to `queue`, if they cannot. If the path has a variable in it, only the part before the
/// variable can be checked.
fn target_problem(config: &CapacityConfig, queue: &str) -> Option<String> {
    let parts: Vec<_> = queue.split('.').collect();
    let variable = parts.iter().position(|part| VARIABLES.contains(part));
    let Some(fixed) = variable.map(|variable| &parts[..variable]) else {
        return config
            .check_target(queue, QueueCreation::Allowed)
            .err()
            .map(|why| why.0.raw().split(';').take(1).collect());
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
