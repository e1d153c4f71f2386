//! What YARN does and the embedded scheduler does not. Each is named, and checked as far as its form goes.

use super::{key, key_of};
use crate::formats::scheduler::finding::Finding;
use crate::formats::scheduler::java;
use crate::formats::scheduler::keys::Keys;
use crate::scheduler::policy::capacity::config::{Config, Creation, Kind};

/// Parts of keys that YARN knows, and that change no placement or matter only with a switch that is named elsewhere.
const HARMLESS: &str = "user-metrics.enable, application.fail-fast, mapping-rule-json, multi-node-sorting., \
    workflow-priority-mappings-override, intra-queue-preemption.disable_preemption, queue.auto.refresh., \
    queue-auto-removal., queue-expiration-time, reservation-, _reservations, show-reservations-as-queues, \
    average-capacity, instantaneous-max-capacity, underutilized-preemption.reserved-, underutilized-preemption.allow-";

/// A part of a key, what it asks for, and what happens here.
const LEFT_OUT: [(&str, &str, &str); 7] = [
    ("multi-node-placement-enabled", "placement across several nodes", "each node is offered by itself"),
    ("skip-allocate-on-nodes-with-reserved", "skipping reserved nodes", "a reserved node tries its reservation"),
    ("underutilized-preemption.enabled", "preemption by queue priority", "preemption follows the guarantees"),
    (".max-queues", "this limit on queues", "a parent makes up to 1,000"),
    ("maximum-queue-depth", "this limit on depth", "a parent makes up to two levels"),
    ("auto-create-child-queue.", "this rule for making queues", "a leaf gets its template's share while any is left"),
    ("template.", "this template", "only a parent's own templates apply, and only to the leaves right below it"),
];

/// The end of a key, and the value with which it asks for just what happens here.
const USUAL: [(&str, &str); 3] = [
    (".max-queues", "1000"),
    ("maximum-queue-depth", "2"),
    (".management-policy", "GuaranteedOrZeroCapacityOverTimePolicy"),
];

/// What starts the part of a key that counts only where its queue makes children in this way.
const FOR_MAKING_QUEUES: [(&str, Creation); 3] = [
    (".auto-queue-creation-v2.", Creation::Flexible),
    (".auto-create-child-queue.", Creation::Legacy),
    (".leaf-queue-template.", Creation::Legacy),
];

/// Whether `name` is one of these. If it would change a placement, that is said.
pub fn is_known(keys: &mut Keys, config: &Config, name: &str) -> bool {
    if java::items(HARMLESS).any(|part| name.contains(part)) {
        return true;
    }
    let Some((_, what, instead)) = LEFT_OUT.iter().find(|(part, ..)| name.contains(part)) else { return false };
    let key = key(name);
    let value = keys.text(&key).unwrap_or_default();
    let is_usual =
        USUAL.iter().any(|(end, usual)| name.ends_with(end) && value.trim().rsplit('.').next() == Some(usual));
    let is_idle = name.contains("underutilized-preemption") && config.preemption.is_none();
    match queue_that_makes_none(config, name) {
        _ if is_usual || is_idle => {}
        Some(path) if name.contains("template.") => {
            let message = format!("{path} makes no queues of the kind that this template is for, so it is ignored");
            keys.findings.warn(Finding::new(
                keys.place(&key),
                message,
                "remove it, or turn on the making of queues there",
            ));
        }
        Some(_) => {}
        None => keys.leave_out(&key, what, instead),
    }
    true
}

/// The queue that `name` tells how to make children, if it makes none in that way.
fn queue_that_makes_none<'a>(config: &Config, name: &'a str) -> Option<&'a str> {
    let (path, creation) =
        FOR_MAKING_QUEUES.iter().find_map(|(part, creation)| Some((name.split_once(part)?.0, creation)))?;
    let queue = &config.queues[config.find(path)?];
    (!matches!(queue.kind, Kind::Parent(_, own) if own == *creation)).then_some(path)
}

pub fn check(keys: &mut Keys, config: &Config) {
    let is_whole = |text: &str| text.trim().parse::<i32>().is_ok();
    let workflows = key("workflow-priority-mappings");
    keys.leave_out(&workflows, "priorities by workflow", "an app keeps the priority that it asks for");
    keys.parsed(&workflows, "a list of WORKFLOW:QUEUE:PRIORITY", |text| {
        let is_sound = |item: &str| matches!(item.split(':').collect::<Vec<_>>()[..], [_, _, last] if is_whole(last));
        java::items(text).all(is_sound).then_some(())
    });
    node_sorting(keys, &key("multi-node-sorting.policy"));
    for queue in &config.queues {
        node_sorting(keys, &key_of(queue.path.raw(), "multi-node-sorting.policy"));
        let acls = key_of(queue.path.raw(), "acl_application_max_priority");
        // Only what stands in brackets is a rule, so `*` restricts nothing.
        if queue.is_leaf() && keys.text(&acls).is_some_and(|text| text.contains('[') && text.contains('=')) {
            keys.leave_out(&acls, "ACLs on priorities", "anyone may ask for any priority");
        }
        keys.parsed(&acls, "in the form [user=NAME max_priority=2 default_priority=1]", |text| {
            let mut priorities = text.split([' ', '[', ']']).filter_map(|word| word.split_once("_priority="));
            (!queue.is_leaf() || priorities.all(|(_, number)| is_whole(number))).then_some(())
        });
    }
}

fn node_sorting(keys: &mut Keys, choice: &str) {
    let Some(policy) = keys.text(choice).filter(|policy| !policy.trim().is_empty()) else { return };
    let class = key(&format!("multi-node-sorting.policy.{}.class", policy.trim()));
    if !keys.is_set(&class) {
        keys.refuse(choice, "but no class goes by that name", format!("set {class}"));
    }
}
