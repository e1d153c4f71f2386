//! Keys that nothing read: misspelt, misplaced or overruled.

use std::collections::BTreeSet;

use super::{PREFIX, key, key_of, left_out, made};
use crate::formats::scheduler::finding::{Finding, nearest};
use crate::formats::scheduler::java;
use crate::formats::scheduler::keys::Keys;
use crate::scheduler::policy::capacity::config::Config;

const GENERAL: &str = "maximum-applications, global-queue-max-application, maximum-am-resource-percent, \
    user-limit-factor, minimum-user-limit-percent, max-parallel-apps, user.max-parallel-apps, resource-calculator, \
    node-locality-delay, rack-locality-additional-delay, rack-locality-full-reset, queue-mappings, \
    queue-mappings-override.enable, mapping-rule-format, reservations-continue-look-all-nodes, \
    lazy-preemption-enabled, legacy-queue-mode.enabled, per-node-heartbeat.multiple-assignments-enabled, \
    per-node-heartbeat.maximum-container-assignments, per-node-heartbeat.maximum-offswitch-assignments, \
    schedule-asynchronously.enable, schedule-asynchronously.scheduling-interval-ms, \
    schedule-asynchronously.maximum-threads, schedule-asynchronously.maximum-pending-backlogs";

const OF_ANY_QUEUE: &str = "queues, capacity, maximum-capacity, state, priority, ordering-policy, max-parallel-apps, \
    maximum-allocation, maximum-allocation-mb, maximum-allocation-vcores, acl_submit_applications, \
    acl_administer_queue, maximum-application-lifetime, default-application-lifetime, accessible-node-labels, \
    default-node-label-expression, disable_preemption, allow-zero-capacity-sum, auto-create-child-queue.enabled, \
    auto-queue-creation-v2.enabled";

/// With the value that changes nothing: tools write these for parents too.
const OF_A_LEAF: [(&str, f32); 6] = [
    ("user-limit-factor", 1.0),
    ("minimum-user-limit-percent", 100.0),
    ("maximum-am-resource-percent", 0.1),
    ("maximum-applications", -1.0),
    ("default-application-priority", 0.0),
    ("ordering-policy.fair.enable-size-based-weight", 0.0),
];

pub fn report(keys: &mut Keys, config: &Config) {
    for (key, loser) in &keys.properties.overruled {
        if let Some(winner) = keys.place(key).filter(|_| keys.was_consulted(key)) {
            let message = format!("{key} is {:?} here, but the value at {winner} is the one in force", loser.value);
            keys.findings.warn(Finding::new(Some(loser.place.clone()), message, "keep one of them"));
        }
    }
    for parent in config.queues.iter().filter(|queue| !queue.is_leaf()).map(|queue| &queue.path) {
        for (name, usual) in OF_A_LEAF {
            let key = key_of(parent.raw(), name);
            if keys.text(&key).and_then(|text| java::decimal::<f32>(&text)).is_some_and(|value| value != usual) {
                keys.warn(
                    &key,
                    &format!("but {parent} is a parent, and its leaves do not inherit that"),
                    "set it on each leaf",
                );
            }
        }
    }
    let mut orphans = BTreeSet::new();
    for (key, _) in keys.properties.under("") {
        if keys.was_consulted(key) || keys.findings.is_full() {
            continue;
        }
        match key.strip_prefix(PREFIX) {
            Some(name) if left_out::is_known(keys, config, name) => {}
            Some(name) => stray(keys, config, name, &mut orphans),
            None => misprefixed(keys, key),
        }
    }
}

fn queue_settings() -> impl Iterator<Item = &'static str> {
    java::items(OF_ANY_QUEUE).chain(OF_A_LEAF.map(|(name, _)| name))
}

fn unknown(keys: &mut Keys, key: &str, meant: Option<String>) {
    let fix = meant.map_or("remove it".into(), |meant| format!("did you mean {meant}?"));
    keys.findings.warn(Finding::new(keys.place(key), format!("YARN knows no key {key}, and ignores it"), fix));
}

fn misprefixed(keys: &mut Keys, written: &str) {
    let Some((end, _)) = written.match_indices('.').nth(2) else { return };
    if strsim::damerau_levenshtein(&written[..=end].to_lowercase(), PREFIX) <= 2 {
        unknown(keys, written, Some(key(&written[end + 1..])));
    }
}

fn stray(keys: &mut Keys, config: &Config, name: &str, orphans: &mut BTreeSet<String>) {
    let owned = |(dot, _)| {
        let queue = config.find(&name[..dot]).map(|queue| &config.queues[queue]);
        Some((queue.filter(|queue| queue.path.raw().len() == dot)?, &name[dot + 1..]))
    };
    let Some((queue, setting)) = name.match_indices('.').map_while(owned).last() else {
        let is_of_a_queue = name.split_once('.').is_some_and(|(first, _)| config.find(first).is_some());
        let general = nearest(name, java::items(GENERAL)).map(key);
        return unknown(keys, &key(name), general.or(is_of_a_queue.then(|| key_of("root", name))));
    };
    let path = &queue.path;
    let key = key(name);
    if let Some(child) = unlisted(setting) {
        let is_made = made::check(keys, queue, child, &setting[child.len() + 1..]);
        if !is_made && orphans.insert(format!("{path}.{child}")) {
            let siblings = queue.children.iter().map(|&sibling| config.queues[sibling].path.name());
            let or = nearest(child, siblings).map_or("remove its keys".into(), |name| format!("did you mean {name}?"));
            let message = format!("there is no queue {path}.{child}, so its keys are ignored");
            let fix = format!("add it to {}, or {or}", key_of(path.raw(), "queues"));
            keys.findings.warn(Finding::new(keys.place(&key), message, fix));
        }
    } else {
        let start = match setting.strip_prefix("accessible-node-labels.").and_then(|rest| rest.split_once('.')) {
            Some((_, last)) => setting.len() - last.len(),
            None => 0,
        };
        let (label, last) = setting.split_at(start);
        let older = last
            .strip_suffix("_jobs")
            .map(|acl| if acl.contains("submit") { "acl_submit_applications" } else { "acl_administer_queue" });
        match older.or_else(|| nearest(last, queue_settings())) {
            Some(known) if known == last => {}
            meant => unknown(keys, &key, meant.map(|meant| key_of(path.raw(), &format!("{label}{meant}")))),
        }
    }
}

/// The child that `setting` starts with, if the rest is a setting.
fn unlisted(setting: &str) -> Option<&str> {
    let (child, rest) = setting.split_once('.')?;
    let is_own = ["user-settings", "accessible-node-labels", "ordering-policy"].contains(&child);
    let is_setting = rest.starts_with("user-settings.") || queue_settings().any(|name| rest.ends_with(name));
    (!is_own && is_setting).then_some(child)
}
