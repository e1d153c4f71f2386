//! Names the configuration key that takes effect for each limit of a Capacity Scheduler queue.

use super::capacity::PREFIX;
use crate::model::queue::{Limit, QueueOrigin};

/// Names the settings of one queue in one partition.
pub(super) struct KeyNames<'a> {
    pub path: &'a str,
    pub partition: &'a str,
    pub origin: QueueOrigin,
}

impl KeyNames<'_> {
    /// The full key that sets `limit`.
    pub fn name(&self, limit: Limit) -> String {
        let label = match self.partition {
            "" => String::new(),
            label => format!("accessible-node-labels.{label}."),
        };
        let key = match limit {
            Limit::Guarantee => format!("{label}capacity"),
            Limit::Maximum => format!("{label}maximum-capacity"),
            Limit::MastersShare => format!("{label}maximum-am-resource-percent"),
            Limit::UserFactor => "user-limit-factor".into(),
            Limit::UserMinimum => "minimum-user-limit-percent".into(),
            Limit::RunningApps => "max-parallel-apps".into(),
            Limit::RunningAppsPerUser => return format!("{PREFIX}.user.{{user}}.max-parallel-apps"),
        };
        format!("{PREFIX}.{}.{key}", self.owner(&key))
    }

    /// The path under which `key` takes effect: the queue's own, or that of a template which overrules it.
    fn owner(&self, key: &str) -> String {
        let parent = self.path.rsplit_once('.').map_or(self.path, |(parent, _)| parent);
        match (self.origin, key) {
            (QueueOrigin::LeafTemplate, _) => format!("{parent}.leaf-queue-template"),
            // YARN overwrites these two keys in a leaf that it creates. The template for leaves wins over the others.
            (QueueOrigin::Flexible, "user-limit-factor" | "maximum-am-resource-percent") => {
                format!("{parent}.auto-queue-creation-v2.leaf-template")
            }
            (QueueOrigin::Declared | QueueOrigin::Flexible, _) => self.path.into(),
        }
    }
}
