//! Reads the settings of one Capacity queue, or of a template for queues.

use std::collections::BTreeSet;

use super::{key, key_of, shares};
use crate::formats::scheduler::key_reader::{KeyReader, count, millis};
use crate::formats::scheduler::{java_values, site};
use crate::model::app::AppPriority;
use crate::model::resources::Partition;
use crate::scheduler::policy::capacity::config::{
    AccessibleLabels, AppOrder, CapacityConfig, CapacityQueueConfig, CapacityQueueKind, ConfiguredQueueState,
};
use crate::scheduler::state::resource_size::ResourceSize;

const APP_POLICIES: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.";

/// The queue or the templates whose keys are being read.
pub struct QueueScope {
    /// A queue's path, or the paths of its templates with the one that takes precedence first.
    pub owners: Vec<String>,
    /// The partitions that the keys name, and the default partition.
    pub partitions: BTreeSet<Partition>,
    pub named_resources: Vec<String>,
}

impl QueueScope {
    /// The full key for the setting `name`, from the first owner that sets it. If none does, it is the first owner's.
    pub fn key(&self, keys: &KeyReader, name: &str) -> String {
        let mut candidates = self.owners.iter().map(|owner| key_of(owner, name));
        let first = candidates.next().unwrap_or_default();
        candidates.find(|other| !keys.is_set(&first) && keys.is_set(other)).unwrap_or(first)
    }

    fn get<'a, T>(
        &self,
        keys: &mut KeyReader<'a>,
        name: &str,
        read: fn(&mut KeyReader<'a>, &str) -> Option<T>,
    ) -> Option<T> {
        let key = self.key(keys, name);
        read(keys, &key)
    }

    /// The queue's own value for `name`, or else the value of the scheduler-wide key with the same name.
    fn own_or_global(&self, keys: &mut KeyReader, name: &str) -> Option<f32> {
        let global = keys.float(&key(name));
        self.get(keys, name, KeyReader::float).or(global)
    }
}

/// The limits on an app's lifetime that a queue passes on to its children, in seconds. A negative value means unset.
#[derive(Clone, Copy)]
pub struct Lifetimes {
    max: i64,
    default: i64,
    default_is_set: bool,
}

impl Lifetimes {
    pub const UNSET: Self = Self { max: -1, default: -1, default_is_set: false };
}

/// Reads the settings that both parents and leaves have. Returns the lifetimes that the queue's children inherit.
pub fn read(
    keys: &mut KeyReader,
    scope: &QueueScope,
    config: &CapacityConfig,
    queue: &mut CapacityQueueConfig,
    inherited: Lifetimes,
) -> Lifetimes {
    for (name, acl) in
        [("acl_submit_applications", &mut queue.submitters), ("acl_administer_queue", &mut queue.administrators)]
    {
        if let Some(text) = scope.get(keys, name, KeyReader::text) {
            *acl = java_values::acl(&text);
        }
    }
    labels(keys, scope, queue);
    shares::read(keys, scope, config, queue);
    max_allocation(keys, scope, config.max_allocation, queue);
    state(keys, scope, queue);
    user_weights(keys, scope, queue);
    queue.is_preemptable = !keys.flag(&scope.key(keys, "disable_preemption"), !queue.is_preemptable);
    queue.is_preemptable_within =
        !keys.flag(&scope.key(keys, "intra-queue-preemption.disable_preemption"), !queue.is_preemptable_within);
    queue.priority = scope.get(keys, "priority", KeyReader::int).unwrap_or(0);
    let parallel =
        keys.parsed(&scope.key(keys, "max-parallel-apps"), "a whole number with no spaces around it", |text| {
            text.parse().ok()
        });
    queue.max_parallel_apps = parallel.or_else(|| keys.int(&key("max-parallel-apps"))).map(count);
    lifetimes(keys, scope, queue, inherited)
}

/// Reads the settings that only leaves have.
pub fn read_leaf(keys: &mut KeyReader, scope: &QueueScope, config: &CapacityConfig, queue: &mut CapacityQueueConfig) {
    queue.kind = CapacityQueueKind::Leaf(app_order(keys, scope));
    queue.min_user_percent = scope.own_or_global(keys, "minimum-user-limit-percent").unwrap_or(100.0);
    // A leaf that `auto-queue-creation-v2` creates takes these two limits only from its template, and not from the
    // scheduler-wide keys.
    let is_flexible = queue.user_limit_factor.is_none();
    let mut limit =
        |name| if is_flexible { scope.get(keys, name, KeyReader::float) } else { scope.own_or_global(keys, name) };
    if let Some(factor) = limit("user-limit-factor") {
        queue.user_limit_factor = (factor != -1.0).then_some(factor);
    }
    queue.master_fraction = limit("maximum-am-resource-percent").unwrap_or(queue.master_fraction);

    queue.max_apps = scope.get(keys, "maximum-applications", KeyReader::int).filter(|max| *max >= 0).map(count);
    let priority = scope.get(keys, "default-application-priority", KeyReader::int).unwrap_or(0);
    queue.default_priority = AppPriority::from(priority).min(config.max_priority);

    let mut wanted = queue.default_label.raw().split("&&").map(str::trim);
    if let Some(label) = wanted.find(|label| !queue.labels.include(&(*label).into())) {
        let key = nearest_set(keys, config, queue, "default-node-label-expression");
        let fix = format!("add it to {}", scope.key(keys, "accessible-node-labels"));
        keys.refuse(&key, &format!("but {} has no access to {label}", queue.path), fix);
    }
    let max_weight = 100.0 / queue.min_user_percent.min(100.0);
    for (user, _) in queue.user_weights.iter().filter(|(_, weight)| **weight < 0.0 || **weight > max_weight) {
        let key = nearest_set(keys, config, queue, &format!("user-settings.{}.weight", user.raw()));
        let problem = format!("but a weight in {} must be from 0 to {max_weight}", queue.path);
        keys.refuse(&key, &problem, "change it, or lower the queue's minimum-user-limit-percent");
    }
}

/// The key that gave `queue` its value for `name`: its own, or an ancestor's.
fn nearest_set(keys: &KeyReader, config: &CapacityConfig, queue: &CapacityQueueConfig, name: &str) -> String {
    let ancestors = queue.parent.into_iter().flat_map(|parent| config.self_and_ancestors(parent));
    let mut candidates = [queue].into_iter().chain(ancestors).map(|queue| key_of(queue.path.raw(), name));
    candidates.find(|key| keys.is_set(key)).unwrap_or_else(|| key_of(queue.path.raw(), name))
}

fn app_order(keys: &mut KeyReader, scope: &QueueScope) -> AppOrder {
    let key = scope.key(keys, "ordering-policy");
    let by_size = keys.flag(&scope.key(keys, "ordering-policy.fair.enable-size-based-weight"), false);
    let Some(policy) = keys.text(&key) else { return AppOrder::Fifo };
    match (policy.trim(), policy.strip_prefix(APP_POLICIES)) {
        ("fifo", _) | (_, Some("FifoOrderingPolicy")) => {}
        ("fair", _) if by_size => return AppOrder::FairBySize,
        ("fair", _) | (_, Some("FairOrderingPolicy")) => return AppOrder::Fair,
        ("fifo-with-partitions" | "fifo-for-pending-apps", _)
        | (_, Some("FifoOrderingPolicyWithExclusivePartitions" | "FifoOrderingPolicyForPendingApps")) => {
            keys.warn_unmodelled(&key, "this ordering policy", "apps are served first in, first out");
        }
        _ => keys.refuse(&key, "which is not one of YARN's ordering policies for a leaf queue", "write fifo or fair"),
    }
    AppOrder::Fifo
}

/// Reads the queue's accessible node labels and its default label.
fn labels(keys: &mut KeyReader, scope: &QueueScope, queue: &mut CapacityQueueConfig) {
    let key = scope.key(keys, "accessible-node-labels");
    if let Some(text) = keys.text(&key).filter(|_| queue.parent.is_some()) {
        let names: BTreeSet<Partition> = java_values::items(&text).map(Partition::from).collect();
        let own = if names.contains(&"*".into()) { AccessibleLabels::All } else { AccessibleLabels::Only(names) };
        let (is_within_parents, has_all_of_parents) = match (&own, &queue.labels) {
            (own, AccessibleLabels::All) => (true, *own == AccessibleLabels::All),
            (AccessibleLabels::All, AccessibleLabels::Only(parents)) => (false, parents.is_empty()),
            (AccessibleLabels::Only(own), AccessibleLabels::Only(parents)) => {
                (own.is_subset(parents), own.is_superset(parents))
            }
        };
        if !is_within_parents {
            keys.refuse(
                &key,
                "but its parent does not have access to all of those labels",
                "give the parent those labels too",
            );
        }
        if !has_all_of_parents {
            queue.default_label = Partition::default();
        }
        queue.labels = own;
    }
    if let Some(label) = scope.get(keys, "default-node-label-expression", KeyReader::text) {
        queue.default_label = label.trim().into();
    }
}

fn max_allocation(keys: &mut KeyReader, scope: &QueueScope, cluster: ResourceSize, queue: &mut CapacityQueueConfig) {
    let [list, mb, vcores] = ["", "-mb", "-vcores"].map(|end| scope.key(keys, &format!("maximum-allocation{end}")));
    let listed = keys.parsed(&list, "a list such as memory-mb=4096,vcores=2", |text| resource_list(text, scope));
    let own = listed
        .map(|size| [(&list, size.memory_mb), (&list, size.vcores)])
        .unwrap_or_else(|| [&mb, &vcores].map(|key| (key, keys.int(key).map_or(-1, i64::from))));
    let ResourceSize { memory_mb, vcores, .. } = &mut queue.max_allocation;
    let limits = [(memory_mb, cluster.memory_mb, "mb"), (vcores, cluster.vcores, "vcores")];
    for ((key, own), (amount, cluster_max, unit)) in own.into_iter().zip(limits).filter(|((_, own), _)| *own != -1) {
        *amount = own;
        if own > cluster_max {
            let problem = format!("above the cluster's yarn.scheduler.maximum-allocation-{unit} of {cluster_max}");
            keys.refuse(
                key,
                &problem,
                "lower it, or raise that limit in the yarn-site.xml that --hadoop-conf points to",
            );
        }
    }
}

/// Parses a list such as `memory-mb=4096,vcores=2`. A resource that is left out is 0.
fn resource_list(text: &str, scope: &QueueScope) -> Option<ResourceSize> {
    text.trim().trim_end_matches(',').split(',').try_fold(ResourceSize::ZERO, |size, item| {
        let (name, value) = item.split_once('=')?;
        let (digits, unit) = java_values::split_unit(value.trim());
        let amount = i64::try_from(digits.trim_end().parse::<u64>().ok()?).ok()?;
        let unit = match unit {
            "" => "",
            "m" | "M" => "Mi",
            "g" | "G" => "Gi",
            _ => return None,
        };
        match name.trim() {
            "memory" | "memory-mb" => {
                Some(ResourceSize { memory_mb: java_values::mebibytes(amount, unit)?.min(site::MAX_AMOUNT), ..size })
            }
            "vcores" => Some(ResourceSize { vcores: amount.min(site::MAX_AMOUNT), ..size }),
            other => scope.named_resources.iter().any(|known| known == other).then_some(size),
        }
    })
}

fn state(keys: &mut KeyReader, scope: &QueueScope, queue: &mut CapacityQueueConfig) {
    let key = scope.key(keys, "state");
    match keys.text(&key).map(|text| text.to_uppercase()).as_deref() {
        None => {}
        Some("STOPPED") => queue.state = ConfiguredQueueState::Stopped,
        Some("RUNNING") if queue.state == ConfiguredQueueState::Running => {}
        Some("RUNNING") => keys.refuse(&key, "but its parent is stopped", "remove it, or start the parent"),
        Some(_) => {
            keys.refuse(&key, "which is not a queue state", "write RUNNING or STOPPED, with no spaces around it")
        }
    }
}

fn user_weights(keys: &mut KeyReader, scope: &QueueScope, queue: &mut CapacityQueueConfig) {
    for prefix in scope.owners.iter().rev().map(|owner| key_of(owner, "user-settings.")) {
        for (key, _) in keys.properties.with_prefix(&prefix) {
            let user = key[prefix.len()..].strip_suffix(".weight");
            queue.user_weights.extend(user.and_then(|user| Some((user.into(), keys.float(key)?))));
        }
    }
}

fn lifetimes(
    keys: &mut KeyReader,
    scope: &QueueScope,
    queue: &mut CapacityQueueConfig,
    parent: Lifetimes,
) -> Lifetimes {
    let [max_key, default_key] =
        ["maximum", "default"].map(|of| scope.key(keys, &format!("{of}-application-lifetime")));
    let [own_max, own_default] = [&max_key, &default_key].map(|key| keys.long(key).filter(|seconds| *seconds >= 0));
    let max = own_max.unwrap_or(parent.max);
    let default = own_default.unwrap_or(if parent.default_is_set { parent.default.min(max) } else { max });
    if max > 0 && default > max {
        keys.refuse(&default_key, &format!("above the queue's maximum lifetime of {max}"), "lower it");
    }
    let default = if default > 0 { default } else { max };
    queue.lifetime = (default > 0).then(|| millis(default.saturating_mul(1000)));
    Lifetimes { max, default, default_is_set: parent.default_is_set || own_default.is_some() }
}
