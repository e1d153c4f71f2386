//! Handles the Capacity settings that YARN has and the embedded scheduler does not model.
//!
//! Each one that is in use gets a warning, and its syntax is checked.

use super::{key, key_of};
use crate::formats::scheduler::finding::ConfigFinding;
use crate::formats::scheduler::java_values;
use crate::formats::scheduler::key_reader::KeyReader;
use crate::scheduler::policy::capacity::config::{AutoCreation, CapacityConfig, CapacityQueueKind};

/// Parts of keys that YARN knows and that need no warning. They change no placement, or matter only with another
/// setting that gets its own warning.
const HARMLESS: &str = "user-metrics.enable, application.fail-fast, mapping-rule-json, multi-node-sorting., \
    workflow-priority-mappings-override, queue.auto.refresh., \
    queue-auto-removal., queue-expiration-time, reservation-, _reservations, show-reservations-as-queues, \
    average-capacity, instantaneous-max-capacity, underutilized-preemption.reserved-, underutilized-preemption.allow-";

/// For each feature that is not modelled: a part of its key, its description, and what the embedded scheduler does.
const UNMODELLED: [(&str, &str, &str); 7] = [
    ("multi-node-placement-enabled", "placement across several nodes", "each node is offered by itself"),
    ("skip-allocate-on-nodes-with-reserved", "skipping reserved nodes", "a reserved node tries its reservation"),
    ("underutilized-preemption.enabled", "preemption by queue priority", "preemption follows the guarantees"),
    (".max-queues", "this limit on queues", "a parent creates up to 1,000 queues"),
    ("maximum-queue-depth", "this limit on depth", "a parent creates up to two levels"),
    ("auto-create-child-queue.", "this rule for creating queues", "a leaf gets its template's share while any is left"),
    ("template.", "this template", "only a parent's own templates apply, and only to the leaves right below it"),
];

/// The ends of keys, each with the value that matches what the embedded scheduler does anyway.
const MODELLED_VALUES: [(&str, &str); 3] = [
    (".max-queues", "1000"),
    ("maximum-queue-depth", "2"),
    (".management-policy", "GuaranteedOrZeroCapacityOverTimePolicy"),
];

/// Parts of keys that apply only if their queue creates children in the given way.
const AUTO_CREATION_KEYS: [(&str, AutoCreation); 3] = [
    (".auto-queue-creation-v2.", AutoCreation::Flexible),
    (".auto-create-child-queue.", AutoCreation::Legacy),
    (".leaf-queue-template.", AutoCreation::Legacy),
];

/// Whether `name` is a key that YARN knows and the embedded scheduler ignores. Warns if the key would change a
/// placement.
pub fn is_known(keys: &mut KeyReader, config: &CapacityConfig, name: &str) -> bool {
    if java_values::items(HARMLESS).any(|part| name.contains(part)) {
        return true;
    }
    let Some((_, what, instead)) = UNMODELLED.iter().find(|(part, ..)| name.contains(part)) else { return false };
    let key = key(name);
    let value = keys.text(&key).unwrap_or_default();
    let is_modelled = MODELLED_VALUES
        .iter()
        .any(|(end, modelled)| name.ends_with(end) && value.trim().rsplit('.').next() == Some(modelled));
    let is_inactive = name.contains("underutilized-preemption") && config.preemption.is_none();
    match queue_without_auto_creation(config, name) {
        _ if is_modelled || is_inactive => {}
        Some(path) if name.contains("template.") => {
            let message =
                format!("{path} does not auto-create the kind of queue that this template is for, so it is ignored");
            keys.findings.warn(ConfigFinding::new(
                keys.location(&key),
                message,
                "remove it, or turn on that kind of auto-creation for the queue",
            ));
        }
        Some(_) => {}
        None => keys.warn_unmodelled(&key, what, instead),
    }
    true
}

/// If `name` is a setting for a kind of auto-creation that its queue does not have, returns the path of that queue.
fn queue_without_auto_creation<'a>(config: &CapacityConfig, name: &'a str) -> Option<&'a str> {
    let (path, creation) =
        AUTO_CREATION_KEYS.iter().find_map(|(part, creation)| Some((name.split_once(part)?.0, creation)))?;
    let queue = &config.queues[config.find(path)?];
    (!matches!(queue.kind, CapacityQueueKind::Parent(_, own) if own == *creation)).then_some(path)
}

/// Checks the syntax of workflow priorities, node sorting policies and ACLs on priorities.
pub fn check(keys: &mut KeyReader, config: &CapacityConfig) {
    let is_integer = |text: &str| text.trim().parse::<i32>().is_ok();
    let workflows = key("workflow-priority-mappings");
    keys.warn_unmodelled(&workflows, "priorities by workflow", "an app keeps the priority that it asks for");
    keys.parsed(&workflows, "a list of WORKFLOW:QUEUE:PRIORITY", |text| {
        let is_valid = |item: &str| matches!(item.split(':').collect::<Vec<_>>()[..], [_, _, last] if is_integer(last));
        java_values::items(text).all(is_valid).then_some(())
    });
    check_node_sorting(keys, &key("multi-node-sorting.policy"));
    for queue in &config.queues {
        check_node_sorting(keys, &key_of(queue.path.raw(), "multi-node-sorting.policy"));
        let acls = key_of(queue.path.raw(), "acl_application_max_priority");
        // Only text in brackets is a rule, so `*` restricts nothing.
        if queue.is_leaf() && keys.text(&acls).is_some_and(|text| text.contains('[') && text.contains('=')) {
            keys.warn_unmodelled(&acls, "ACLs on priorities", "anyone may ask for any priority");
        }
        keys.parsed(&acls, "in the form [user=NAME max_priority=2 default_priority=1]", |text| {
            let mut priorities = text.split([' ', '[', ']']).filter_map(|word| word.split_once("_priority="));
            (!queue.is_leaf() || priorities.all(|(_, number)| is_integer(number))).then_some(())
        });
    }
}

/// Checks that the node sorting policy which the key `choice` names has a class.
fn check_node_sorting(keys: &mut KeyReader, choice: &str) {
    let Some(policy) = keys.text(choice).filter(|policy| !policy.trim().is_empty()) else { return };
    let class = key(&format!("multi-node-sorting.policy.{}.class", policy.trim()));
    if !keys.is_set(&class) {
        keys.refuse(choice, "but no class is set for that policy", format!("set {class}"));
    }
}
