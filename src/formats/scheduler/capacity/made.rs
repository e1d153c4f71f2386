//! Keys of a queue that no list names, below a parent that makes its children.

use super::key_of;
use crate::formats::scheduler::keys::Keys;
use crate::scheduler::policy::capacity::config::{Creation, Kind, Queue};

/// YARN sets these itself on each leaf that `auto-queue-creation-v2` makes, and then skips the template's.
const OVERWRITTEN: [(&str, &str); 2] =
    [("user-limit-factor", "-1, which is no limit"), ("maximum-am-resource-percent", "1")];

/// Whether `parent` would make `child` when an app asks for it. Such a queue's own keys count, and those that do not are named.
pub fn check(keys: &mut Keys, parent: &Queue, child: &str, setting: &str) -> bool {
    let path = parent.path.raw();
    let key = key_of(path, &format!("{child}.{setting}"));
    match parent.kind {
        Kind::Parent(_, Creation::Flexible) => {
            let last = setting.rsplit('.').next().filter(|_| !setting.contains("accessible-node-labels."));
            if let Some((name, value)) = OVERWRITTEN.iter().find(|(name, _)| last == Some(name)) {
                let template = key_of(path, &format!("auto-queue-creation-v2.leaf-template.{name}"));
                let fix = format!("remove it and set {template}, or list the queue in {}", key_of(path, "queues"));
                keys.warn(&key, &format!("but YARN overwrites that with {value} when it makes the queue"), fix);
            }
            true
        }
        Kind::Parent(_, Creation::Legacy) => {
            let template = key_of(path, &format!("leaf-queue-template.{setting}"));
            let is_share = ["capacity", "maximum-capacity"].contains(&setting.rsplit('.').next().unwrap_or_default());
            if is_share || keys.is_set(&template) {
                keys.warn(
                    &key,
                    &format!("but a queue that {path} makes takes that from the template"),
                    format!("set {template} instead"),
                );
            }
            true
        }
        Kind::Parent(_, Creation::Never) | Kind::Leaf(_) => false,
    }
}
