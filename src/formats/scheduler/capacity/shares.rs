//! Reads a queue's `capacity` and `maximum-capacity` in each partition.

use super::queue::QueueScope;
use crate::formats::scheduler::key_reader::KeyReader;
use crate::formats::scheduler::{java_values, site};
use crate::model::resources::{Partition, Resources};
use crate::scheduler::policy::capacity::config::{
    CapacityConfig, CapacityQueueConfig, ConfiguredCapacity, ConfiguredMaximum,
};
use crate::scheduler::state::resource_size::ResourceSize;

const MAX_WEIGHT: f32 = 10_000.0;
/// The fix for a capacity that cannot be parsed.
const FORMS: &str =
    "write a percentage such as 25, a weight such as 3w, or [memory=10240,vcores=4], with no spaces around it";

/// The last part of the key for `setting` in `partition`.
pub fn name(partition: &Partition, setting: &str) -> String {
    if partition.is_default() {
        setting.into()
    } else {
        format!("accessible-node-labels.{}.{setting}", partition.raw())
    }
}

/// A capacity or a maximum capacity, in the form in which it was written.
enum CapacityValue {
    Percent(f32),
    Weight(f32),
    /// An amount of each resource. An amount with no memory counts as zero.
    Absolute(ResourceSize),
    /// A percentage or a weight for each resource by itself.
    Vector,
}

impl CapacityValue {
    fn parse(text: &str) -> Option<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".,-_= /".contains(c);
        match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(list) if list.contains('=') && list.split(',').any(|item| item.ends_with(['w', '%'])) => {
                Some(Self::Vector)
            }
            Some(list) if !list.is_empty() && list.chars().all(is_plain) => absolute(list).map(Self::Absolute),

            _ => match text.strip_suffix('w') {
                Some(weight) => java_values::decimal(weight).map(Self::Weight),
                None => java_values::decimal(text).map(Self::Percent),
            },
        }
    }
}

/// Parses the inside of `[memory=10240,vcores=4]`. Unknown resources and units are skipped.
fn absolute(list: &str) -> Option<ResourceSize> {
    let mut size = ResourceSize::ZERO;
    for (name, value) in list.trim().split(',').filter_map(|item| item.split_once('=')) {
        let amount = match name.trim() {
            "memory" | "memory-mb" => &mut size.memory_mb,
            "vcores" => &mut size.vcores,
            _ => continue,
        };
        let (digits, unit) = java_values::split_unit(value);
        if !value.is_empty() && java_values::mebibytes(0, unit).is_some() {
            *amount = java_values::mebibytes(digits.parse().ok()?, unit)?.clamp(0, site::MAX_AMOUNT);
        }
    }
    Some(if size.memory_mb == 0 { ResourceSize::ZERO } else { size })
}

/// Reads the value of `key`, and reports a value that is invalid or counts as unset.
fn read_value(keys: &mut KeyReader, key: &str) -> Option<CapacityValue> {
    let value = CapacityValue::parse(&keys.text(key)?);
    match value {
        None => keys.refuse(key, "which is not a valid capacity", FORMS),
        Some(CapacityValue::Absolute(ResourceSize::ZERO))
            if keys.text(key).is_some_and(|text| !text.contains("memory=0")) =>
        {
            keys.warn(key, "which gives no memory that YARN can read, and counts as unset", FORMS);
        }
        Some(CapacityValue::Vector) => {
            keys.warn_unmodelled(key, "a separate capacity mode for each resource", "the value counts as unset")
        }
        Some(_) => {}
    }
    value
}

/// Reads the queue's share of each partition in `scope`, and checks it against the maximums that apply.
pub fn read(keys: &mut KeyReader, scope: &QueueScope, config: &CapacityConfig, queue: &mut CapacityQueueConfig) {
    for partition in &scope.partitions {
        let [min_key, max_key] = ["capacity", "maximum-capacity"].map(|of| scope.key(keys, &name(partition, of)));
        let mut share = queue.share(partition);
        share.capacity = capacity(keys, &min_key, queue.parent.is_none()).unwrap_or(share.capacity);
        share.maximum = maximum(keys, &max_key, queue.parent.is_none(), partition);

        let master_fraction = keys.float(&scope.key(keys, &name(partition, "maximum-am-resource-percent")));
        share.master_fraction = master_fraction.filter(|_| !partition.is_default());

        let inherited_max = queue.parent.and_then(|parent| config.absolute_max(parent, partition));
        let own = if let ConfiguredMaximum::Absolute(max) = share.maximum { Some(max) } else { None };
        let exceeds = |size, max| config.calculator.compare(ResourceSize::ZERO, size, max).is_gt();
        if let Some(inherited_max) =
            inherited_max.filter(|inherited_max| own.is_some_and(|own| exceeds(own, *inherited_max)))
        {
            keys.refuse(
                &max_key,
                &format!("above its parent's maximum of {}", Resources::from(inherited_max)),
                "lower it",
            );
        }
        match (share.capacity, share.maximum, own.or(inherited_max)) {
            (ConfiguredCapacity::Absolute(min), _, Some(max)) if exceeds(min, max) => {
                keys.refuse(&min_key, &format!("above its maximum of {}", Resources::from(max)), "lower it");
            }
            (ConfiguredCapacity::Absolute(_), ConfiguredMaximum::Percent(percent), _)
                if percent != 100.0 && queue.parent.is_some() =>
            {
                keys.warn(&max_key, "which is ignored, as the capacity is absolute", "write it as [memory=...]");
            }
            (ConfiguredCapacity::Percent(_) | ConfiguredCapacity::Weight(_), ConfiguredMaximum::Absolute(_), _)
                if queue.parent.is_some() =>
            {
                keys.warn(&max_key, "which is ignored, as the capacity is not absolute", "write it as a percentage");
            }
            _ => {}
        }
        queue.shares.insert(partition.clone(), share);
    }
    if let Some(parent) = queue.parent.filter(|_| !config.mixes_modes) {
        check_partitions(keys, scope, &config.queues[parent], queue);
    }
}

/// Checks that a queue's capacity is absolute in all of its partitions or in none, and is absolute only in partitions
/// that its parent has.
fn check_partitions(
    keys: &mut KeyReader,
    scope: &QueueScope,
    parent: &CapacityQueueConfig,
    queue: &CapacityQueueConfig,
) {
    let is_absolute =
        |partition: &Partition| matches!(queue.share(partition).capacity, ConfiguredCapacity::Absolute(_));
    let is_absolute_by_default = is_absolute(&Partition::default());
    for partition in &scope.partitions {
        let labelled = scope.key(keys, &name(partition, "capacity"));
        if is_absolute(partition) != is_absolute_by_default {
            let key = if is_absolute_by_default { scope.key(keys, "capacity") } else { labelled };
            let problem = format!("but {} is not absolute in every partition that its keys name", queue.path);
            keys.refuse(&key, &problem, format!("use the same form of capacity with and without label {partition}"));
        } else if is_absolute_by_default && !parent.shares.contains_key(partition) {
            keys.refuse(
                &labelled,
                &format!("but {} has no capacity on that label", parent.path),
                "give the parent some too",
            );
        }
    }
}

/// Reads a `capacity`. `root` has 100%, whatever percentage it is given.
fn capacity(keys: &mut KeyReader, key: &str, is_root: bool) -> Option<ConfiguredCapacity> {
    if is_root && keys.text(key).is_none_or(|text| !text.starts_with('[') && !text.ends_with('w')) {
        return Some(ConfiguredCapacity::Percent(100.0));
    }
    match read_value(keys, key)? {
        CapacityValue::Percent(percent) if !(0.0..=100.0).contains(&percent) => {
            keys.refuse(key, "which is not from 0 to 100", "write a percentage of the parent's capacity");
        }
        CapacityValue::Weight(-1.0) | CapacityValue::Vector => {}
        CapacityValue::Weight(weight) if !(0.0..=MAX_WEIGHT).contains(&weight) => {
            keys.refuse(key, &format!("which is not from 0w to {MAX_WEIGHT}w"), "scale the siblings' weights");
        }
        CapacityValue::Percent(percent) => return Some(ConfiguredCapacity::Percent(percent)),
        CapacityValue::Weight(weight) => return Some(ConfiguredCapacity::Weight(weight)),
        CapacityValue::Absolute(size) => return Some(ConfiguredCapacity::Absolute(size)),
    }
    None
}

/// Reads a `maximum-capacity`.
fn maximum(keys: &mut KeyReader, key: &str, is_root: bool, partition: &Partition) -> ConfiguredMaximum {
    let is_labelled = !partition.is_default();
    if is_root && is_labelled && keys.text(key).is_none_or(|text| !text.starts_with('[')) {
        return ConfiguredMaximum::Unset;
    }
    match read_value(keys, key) {
        Some(CapacityValue::Percent(percent)) if is_labelled && !(0.0..=100.0).contains(&percent) => {
            keys.refuse(key, "which is not from 0 to 100", "write a percentage of the parent's maximum");
        }
        Some(CapacityValue::Weight(_)) if !is_labelled => {
            keys.refuse(key, "but a maximum cannot be a weight", "write a percentage of the parent's maximum");
        }
        None
        | Some(
            CapacityValue::Percent(-1.0)
            | CapacityValue::Absolute(ResourceSize::ZERO)
            | CapacityValue::Weight(_)
            | CapacityValue::Vector,
        ) => {}
        Some(CapacityValue::Percent(percent)) => return ConfiguredMaximum::Percent(percent),
        Some(CapacityValue::Absolute(size)) => return ConfiguredMaximum::Absolute(size),
    }
    ConfiguredMaximum::Unset
}
