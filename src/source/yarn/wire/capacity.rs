//! Parses the Capacity Scheduler's queue tree.

use std::collections::{BTreeMap, BTreeSet};

use super::capacity_keys::KeyNames;
use super::lenient::object;
use super::nodes::original_partition;
use super::scheduler::{MissingFigures, QueueInfo, fill_from_children, limit};
use super::{Resource, known, non_empty_text};
use crate::model::cluster::CountedResources;
use crate::model::queue::{Limit, Queue, QueueKind, QueueUser, Setting, Sizing};
use crate::model::resources::{Partition, Resources};
use crate::model::text::Text;

/// The start of every key of the Capacity Scheduler's configuration.
pub const PREFIX: &str = "yarn.scheduler.capacity";

object! {
    /// The wrapper around a queue's child queues.
    pub struct Children {
        "queue" => pub(super) all: Vec<QueueInfo>,
    }

    /// A queue's capacities in each partition.
    pub struct Capacities {
        "queueCapacitiesByPartition" => all: Vec<PartitionCapacityInfo>,
    }

    /// A queue's guaranteed and maximum capacity in one partition.
    struct PartitionCapacityInfo {
        "partitionName" => partition: Option<String>,
        "capacity" => capacity: Option<f64>,
        "maxCapacity" => max_capacity: Option<f64>,
        "absoluteCapacity" => absolute: Option<f64>,
        "absoluteMaxCapacity" => absolute_max: Option<f64>,
        "maxAMLimitPercentage" => masters_percent: Option<f64>,
        "configuredMinResource" => configured_min: Resource,
        "effectiveMinResource" => min: Resource,
        "effectiveMaxResource" => max: Resource,
    }

    /// What a queue or a user is using in each partition.
    pub struct Usages {
        "resourceUsagesByPartition" => all: Vec<PartitionUsageInfo>,
    }

    /// What a queue or a user is using in one partition, and the limits on its masters.
    struct PartitionUsageInfo {
        "partitionName" => partition: Option<String>,
        "used" => used: Resource,
        "reserved" => reserved: Resource,
        "amUsed" => masters_used: Resource,
        "amLimit" => masters_limit: Resource,
        "userAmLimit" => user_masters_limit: Resource,
    }

    /// The wrapper around a leaf queue's users.
    pub struct Users {
        "user" => all: Vec<UserInfo>,
    }

    /// One user's usage and limits in a leaf queue.
    struct UserInfo {
        "username" => name: Option<String>,
        "resourcesUsed" => used: Resource,
        "AMResourceUsed" => masters_used: Resource,
        "userResourceLimit" => limit: Resource,
        "numPendingApplications" => inactive_apps: Option<i64>,
        "userWeight" => weight: Option<f64>,
        "resources" => usages: Usages,
    }
}

impl Capacities {
    fn of(&self, partition: &str) -> Option<&PartitionCapacityInfo> {
        self.all.iter().find(|entry| entry.partition.as_deref().unwrap_or_default() == partition)
    }
}

impl Usages {
    /// One `field` of the usage in `partition`. A partition that is not listed has never been used. Before Hadoop 2.8
    /// there is no list, and `plain` is the only figure.
    fn figure(
        &self,
        partition: &str,
        field: fn(&PartitionUsageInfo) -> &Resource,
        plain: &Resource,
    ) -> Option<Resources> {
        match self.all.iter().find(|entry| entry.partition.as_deref().unwrap_or_default() == partition) {
            Some(entry) => field(entry).model(),
            None if self.all.is_empty() => plain.model(),
            None => Some(Resources::default()),
        }
    }
}

/// What must be read elsewhere to work out the queues' sizes. Before Hadoop 3.1, queues give only percentages.
pub(super) fn missing(root: &QueueInfo) -> MissingFigures {
    match root.capacities.all.as_slice() {
        [first, ..] if first.max.model().is_some() => MissingFigures::Nothing,
        [] | [_] => MissingFigures::Totals,
        _ => MissingFigures::PartitionSizes,
    }
}

/// Which resources the scheduler counts. YARN does not report its resource calculator, but the memory-only one never
/// works out a limit of several cores.
pub(super) fn counted(queues: &[Queue]) -> CountedResources {
    let users = queues.iter().flat_map(|queue| &queue.users).map(|user| &user.limit);
    let mut limits = queues.iter().map(|queue| &queue.masters_limit).chain(users).flatten();
    if limits.any(|limit| limit.vcores > 1) { CountedResources::Everything } else { CountedResources::MemoryOnly }
}

/// Every queue in every partition, each before its children. `sizes` gives the partitions' sizes, where the reply has
/// only percentages.
pub(super) fn queues(root: &QueueInfo, sizes: &BTreeMap<Partition, Resources>) -> Vec<Queue> {
    let mut partitions = BTreeSet::from([""]);
    partitions.extend(root.capacities.all.iter().filter_map(|entry| entry.partition.as_deref()));
    partitions.remove("*");
    // A label that disabled a node stays defined, and would repeat every queue as an empty row.
    let holds_tasks = |partition: &str| {
        let used = |queue: &QueueInfo| queue.usages.figure(partition, |usage| &usage.used, &Resource::default());
        root.children.all.iter().filter_map(used).any(|used| used.memory_mb > 0)
    };
    let has_labels = partitions.len() > 1;
    partitions.retain(|partition| original_partition(&(*partition).into()).is_none() || holds_tasks(partition));
    // The limit on running apps came with the flag for absolute sizes, in 3.3.
    let limits_running_apps =
        root.children.all.iter().any(|child| child.is_absolute.is_some() || child.max_parallel_apps.is_some());
    let tree = |partition: &str| {
        PartitionWalk { partition, size: sizes.get(&partition.into()), limits_running_apps, has_labels }
            .subtree(root, "root")
    };
    partitions.into_iter().flat_map(tree).collect()
}

/// How a queue's capacity is configured. Hadoop 3.4 names the mode, and 3.3 has a flag. Before that, only a configured
/// size tells.
fn sizing(info: &QueueInfo) -> Sizing {
    let has_size = |entry: &PartitionCapacityInfo| entry.configured_min.model().is_some_and(|size| size.memory_mb > 0);
    match (info.mode.as_deref(), info.is_absolute) {
        (Some("weight"), _) => Sizing::Weight,
        (Some("absolute"), _) | (None, Some(true)) => Sizing::Absolute,
        (None, None) if info.capacities.all.iter().any(has_size) => Sizing::Absolute,
        _ => Sizing::Percent,
    }
}

/// Converts the queue tree to the model, for one partition.
struct PartitionWalk<'a> {
    partition: &'a str,
    /// The partition's size, if it is needed to turn percentages into sizes.
    size: Option<&'a Resources>,
    /// Whether this release has `max-parallel-apps`.
    limits_running_apps: bool,
    has_labels: bool,
}

impl PartitionWalk<'_> {
    /// The queue at `path`, followed by everything below it.
    fn subtree(&self, info: &QueueInfo, path: &str) -> Vec<Queue> {
        let below = |child: &QueueInfo| Some(self.subtree(child, &format!("{path}.{}", child.name.as_deref()?)));
        let subtrees: Vec<_> = info.children.all.iter().filter_map(below).collect();
        let mut queue = self.queue(info, path);
        if queue.kind == QueueKind::Parent {
            fill_from_children(&mut queue, &subtrees.iter().filter_map(|subtree| subtree.first()).collect::<Vec<_>>());
        }
        std::iter::once(queue).chain(subtrees.into_iter().flatten()).collect()
    }

    fn queue(&self, info: &QueueInfo, path: &str) -> Queue {
        let is_default = self.partition.is_empty();
        let usage = |field, plain| info.usages.figure(self.partition, field, plain);
        let unreported = Resource::default();
        let (guaranteed, max) = self.bounds(info, path);
        let parent = Queue {
            path: path.into(),
            partition: self.partition.into(),
            kind: QueueKind::Parent,
            state: info.state(),
            used: usage(|usage| &usage.used, &info.used),
            guaranteed,
            size_form: Some(size_form(max.as_ref())),
            max,
            reserved: usage(|usage| &usage.reserved, &unreported),
            // This count leaves out asks with a label.
            pending_tasks: known(info.pending).filter(|_| is_default),
            apps: known(info.apps),
            max_running_apps: limit(info.max_parallel_apps),
            order: non_empty_text(info.order.as_deref()),
            settings: self.settings(info, &KeyNames { path, partition: self.partition, origin: info.origin() }),
            sizing: Some(sizing(info)),
            origin: info.origin(),
            ..Queue::default()
        };
        let Some(active_apps) = info.active_apps else { return parent };
        let user_masters_limit = usage(|usage| &usage.user_masters_limit, &info.user_masters_limit);
        let user_masters_limit = user_masters_limit.or_else(|| info.user_masters_limit.model());
        let user = |user: &UserInfo| QueueUser {
            name: user.name.as_deref().unwrap_or("?").into(),
            used: user.usages.figure(self.partition, |usage| &usage.used, &user.used),
            // The limit reads 0 for a user whom the scheduler has not had to limit. With node labels, it is for
            // whichever partition was scheduled last.
            limit: user.limit.model().filter(|limit| !self.has_labels && limit.memory_mb > 0),
            inactive_apps: known(user.inactive_apps),
            weight: user.weight.filter(|weight| *weight > 0.0),
            masters_used: user.usages.figure(self.partition, |usage| &usage.masters_used, &user.masters_used),
            masters_limit: user_masters_limit.clone(),
        };
        Queue {
            kind: QueueKind::Leaf,
            masters_used: usage(|usage| &usage.masters_used, &info.masters_used),
            masters_limit: usage(|usage| &usage.masters_limit, &info.masters_limit),
            preemptable: info.preemption_disabled.map(|disabled| !disabled),
            running_apps: Some(active_apps.saturating_add(info.inactive_apps.unwrap_or(0))),
            users: info.users.all.iter().map(user).collect(),
            ..parent
        }
    }

    /// The queue's guarantee and its maximum.
    fn bounds(&self, info: &QueueInfo, path: &str) -> (Option<Resources>, Option<Resources>) {
        let share = |percent: Option<f64>| {
            let size = self.size?;
            let percent = percent?;
            let part = |whole: i64| (whole as f64 * percent / 100.0).round() as i64;
            Some(Resources::new(part(size.memory_mb), part(size.vcores)))
        };
        match info.capacities.of(self.partition) {
            Some(entry) => (
                entry.min.model().or_else(|| share(entry.absolute)),
                entry.max.model().or_else(|| share(entry.absolute_max)),
            ),
            // The queue has no access to this partition.
            None if !self.partition.is_empty() => (Some(Resources::default()), Some(Resources::default())),
            None if path == "root" => (self.size.cloned(), self.size.cloned()),
            None => (share(info.absolute_capacity), share(info.absolute_max_capacity)),
        }
    }

    fn settings(&self, info: &QueueInfo, keys: &KeyNames) -> BTreeMap<Limit, Setting> {
        let entry = info.capacities.of(self.partition);
        let sizing = sizing(info);
        let capacity = entry.map_or(info.capacity, |entry| entry.capacity).filter(|_| sizing == Sizing::Percent);
        // A queue with no keys for a label has none of it, whatever it has of the default partition.
        let unlisted = if self.partition.is_empty() { info.max_capacity } else { Some(0.0) };
        let maximum = entry.map_or(unlisted, |entry| entry.max_capacity).filter(|_| sizing != Sizing::Absolute);
        let masters_share = entry.and_then(|entry| entry.masters_percent).map(|percent| percent / 100.0);
        let always = [
            (Limit::Guarantee, capacity),
            (Limit::Maximum, maximum),
            (Limit::MastersShare, masters_share),
            (Limit::UserFactor, info.user_factor),
            (Limit::UserMinimum, info.user_minimum),
        ];
        let running_apps =
            [(Limit::RunningApps, info.max_parallel_apps.map(|apps| apps as f64)), (Limit::RunningAppsPerUser, None)];
        let offered = always.into_iter().chain(running_apps.into_iter().filter(|_| self.limits_running_apps));
        offered.map(|(limit, value)| (limit, Setting { name: keys.name(limit).into(), value })).collect()
    }
}

/// The template for writing an absolute size. It keeps the other resource types, since a size that leaves them out
/// takes them away.
fn size_form(max: Option<&Resources>) -> Text {
    let extras = max.into_iter().flat_map(|max| &max.extras).map(|(name, amount)| format!(",{name}={amount}"));
    format!("[memory={{mb}},vcores={{vcores}}{}]", extras.collect::<String>()).into()
}
