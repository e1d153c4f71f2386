//! `queue-mappings`: which queue a user's or a group's apps go to.

use serde::Deserialize;

use super::key;
use crate::formats::scheduler::finding::Finding;
use crate::formats::scheduler::java;
use crate::formats::scheduler::keys::Keys;
use crate::scheduler::policy::capacity::config::{Config, Creation, Kind, Mapping, Party};

const MODELLED: [&str; 4] = ["%user", "%primary_group", "%secondary_group", "%specified"];
const LEFT_OUT: [&str; 2] = ["%application", "%default"];
const BY_APP_NAME: &str = "yarn.scheduler.queue-placement-rules.app-name";
const RETARGET: &str = "map to a leaf, or below a parent that makes its children";
const INSTEAD: &str = "an app goes to the queue that it names";

pub fn read(keys: &mut Keys, config: &mut Config) {
    let [list, format] = ["queue-mappings", "mapping-rule-format"].map(key);
    config.mappings_override = keys.flag(&key("queue-mappings-override.enable"), false);
    let is_tree_sound = keys.findings.errors.is_empty();
    match keys.text(&format).as_deref() {
        None | Some("legacy") => {}
        Some("json") => {
            let rules = key("mapping-rule-json");
            let parsed =
                keys.parsed(&rules, "a list of rules in JSON", |text| serde_json::from_str::<Rules>(text).ok());
            let targets = parsed.iter().flat_map(|parsed| &parsed.rules).filter_map(Rule::target);
            check_targets(keys, config, &rules, targets.filter(|_| is_tree_sound));
            let is_in_a_file = keys.text(&key("mapping-rule-json-file")).is_some_and(|file| !file.trim().is_empty());
            if is_in_a_file || parsed.is_some_and(|parsed| !parsed.rules.is_empty()) {
                keys.leave_out(&format, "mapping rules in JSON", INSTEAD);
            }
            return;
        }
        Some(_) => return keys.refuse(&format, "which is no format", "write legacy or json"),
    }
    keys.leave_out(BY_APP_NAME, "mappings by an app's name", INSTEAD);
    let targets: Option<Vec<String>> = keys.parsed(BY_APP_NAME, "a list of NAME:QUEUE", |text| {
        java::items(text).map(|item| Some(item.split_once(':')?.1.trim().to_owned())).collect()
    });
    check_targets(keys, config, BY_APP_NAME, targets.into_iter().flatten().filter(|_| is_tree_sound));

    for written in java::items(&keys.text(&list).unwrap_or_default()) {
        let place = keys.place(&list);
        let fault = |why: &str, fix: &str| Finding::new(place.clone(), format!("in mapping {written:?}, {why}"), fix);
        let fields: Vec<_> = written.split(':').filter(|field| !field.is_empty()).map(str::trim).collect();
        let (applies_to, queue) = match fields[..] {
            ["u", "%user", queue] => (Party::Everyone, queue),
            ["u", user, queue] if !user.is_empty() => (Party::User(user.into()), queue),
            ["g", group, queue] if !group.is_empty() => (Party::Group(group.into()), queue),
            _ => {
                keys.findings.refuse(fault("the form is wrong", "write u:USER:QUEUE or g:GROUP:QUEUE"));
                continue;
            }
        };
        if let Some(why) = unusable(config, queue).filter(|_| is_tree_sound) {
            keys.findings.refuse(fault(&why, RETARGET));
        } else if queue.split('.').any(|part| LEFT_OUT.contains(&part)) {
            keys.findings.warn(Finding::unmodelled(place, &format!("the mapping {written}"), "it is skipped"));
        } else {
            config.mappings.push(Mapping { applies_to, queue: queue.into() });
        }
    }
}

fn check_targets(keys: &mut Keys, config: &Config, key: &str, targets: impl Iterator<Item = String>) {
    for why in targets.filter_map(|queue| unusable(config, &queue)) {
        keys.findings.refuse(Finding::new(keys.place(key), format!("in {key}, {why}"), RETARGET));
    }
}

/// Of a path with a variable in it, only the part before that can be checked.
fn unusable(config: &Config, queue: &str) -> Option<String> {
    let parts: Vec<_> = queue.split('.').collect();
    let variable = parts.iter().position(|part| MODELLED.contains(part) || LEFT_OUT.contains(part));
    let Some(fixed) = variable.map(|variable| &parts[..variable]) else {
        return config.check_target(queue).err().map(|why| why.0.raw().split(';').take(1).collect());
    };
    let (_, above) = fixed.split_last()?;
    let kind = |parts: &[&str]| config.find_below(&parts.join(".")).map(|queue| config.queues[queue].kind);
    match (kind(fixed), kind(above)) {
        (Some(Kind::Parent(..)), _) | (None, Some(Kind::Parent(_, Creation::Flexible))) => None,
        (Some(Kind::Leaf(_)), _) => Some(format!("queue {} is a leaf, and can have none below it", fixed.join("."))),
        (None, _) => Some(format!("no one queue is named {}", fixed.join("."))),
    }
}

/// As much of the JSON format as tells which queues it names.
#[derive(Deserialize)]
struct Rules {
    #[serde(default)]
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    policy: Policy,
    parent_queue: Option<String>,
    custom_placement: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Policy {
    Custom,
    #[serde(alias = "primaryGroup", alias = "secondaryGroup", alias = "applicationName")]
    #[serde(alias = "primaryGroupUser", alias = "secondaryGroupUser")]
    User,
    #[serde(alias = "reject", alias = "defaultQueue", alias = "setDefaultQueue")]
    Specified,
}

impl Rule {
    fn target(&self) -> Option<String> {
        match self.policy {
            Policy::Custom => self.custom_placement.clone(),
            Policy::User => self.parent_queue.as_ref().map(|parent| format!("{parent}.%user")),
            Policy::Specified => None,
        }
    }
}
