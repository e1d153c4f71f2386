//! Checks the keys of an auto-created queue: one that is in no `queues` list, but whose parent creates it on demand.

use super::key_of;
use crate::formats::scheduler::key_reader::KeyReader;
use crate::scheduler::policy::capacity::config::{AutoCreation, CapacityQueueConfig, CapacityQueueKind};

/// The settings that YARN sets itself on each leaf that `auto-queue-creation-v2` creates, with their values. If the
/// leaf has its own key for one, YARN overwrites that key and then skips the template's value too.
const OVERWRITTEN: [(&str, &str); 2] =
    [("user-limit-factor", "-1, which is no limit"), ("maximum-am-resource-percent", "1")];

/// Returns whether `parent` would create `child` when an app asks for it. Most of such a queue's own keys apply; this
/// warns if `setting` is one that does not.
pub fn check(keys: &mut KeyReader, parent: &CapacityQueueConfig, child: &str, setting: &str) -> bool {
    let path = parent.path.raw();
    let key = key_of(path, &format!("{child}.{setting}"));
    match parent.kind {
        CapacityQueueKind::Parent(_, AutoCreation::Flexible | AutoCreation::FlexibleLeaves) => {
            let last = setting.rsplit('.').next().filter(|_| !setting.contains("accessible-node-labels."));
            if let Some((name, value)) = OVERWRITTEN.iter().find(|(name, _)| last == Some(name)) {
                let template = key_of(path, &format!("auto-queue-creation-v2.leaf-template.{name}"));
                let fix = format!("remove it and set {template}, or list the queue in {}", key_of(path, "queues"));
                keys.warn(&key, &format!("but YARN overwrites that with {value} when it creates the queue"), fix);
            }
            true
        }
        CapacityQueueKind::Parent(_, AutoCreation::Legacy) => {
            let template = key_of(path, &format!("leaf-queue-template.{setting}"));
            let is_share = ["capacity", "maximum-capacity"].contains(&setting.rsplit('.').next().unwrap_or_default());
            if is_share || keys.is_set(&template) {
                keys.warn(
                    &key,
                    &format!("but a queue that {path} creates takes this setting from the template"),
                    format!("set {template} instead"),
                );
            }
            true
        }
        CapacityQueueKind::Parent(_, AutoCreation::Never) | CapacityQueueKind::Leaf(_) => false,
    }
}
