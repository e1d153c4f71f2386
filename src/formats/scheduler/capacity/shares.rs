//! A queue's `capacity` and `maximum-capacity`, in each partition.

use super::queue::Scope;
use crate::formats::scheduler::keys::Keys;
use crate::formats::scheduler::{java, site};
use crate::model::resources::{Partition, Resources};
use crate::scheduler::policy::capacity::config::{Capacity, Config, Maximum, Queue};
use crate::scheduler::state::size::Size;

const HEAVIEST: f32 = 10_000.0;
const FORMS: &str =
    "write a percentage such as 25, a weight such as 3w, or [memory=10240,vcores=4], with no blank around";

/// The last part of the key for `setting` in `partition`.
pub fn name(partition: &Partition, setting: &str) -> String {
    if partition.is_default() {
        setting.into()
    } else {
        format!("accessible-node-labels.{}.{setting}", partition.raw())
    }
}

/// One way of writing an amount.
enum Written {
    Percent(f32),
    Weight(f32),
    /// With no memory, it counts as zero.
    Absolute(Size),
    /// A percentage or a weight for each resource by itself.
    Vector,
}

impl Written {
    fn parse(text: &str) -> Option<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".,-_= /".contains(c);
        match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(list) if list.contains('=') && list.split(',').any(|item| item.ends_with(['w', '%'])) => {
                Some(Self::Vector)
            }
            Some(list) if !list.is_empty() && list.chars().all(is_plain) => absolute(list).map(Self::Absolute),

            _ => match text.strip_suffix('w') {
                Some(weight) => java::decimal(weight).map(Self::Weight),
                None => java::decimal(text).map(Self::Percent),
            },
        }
    }
}

/// Unknown resources and units are skipped.
fn absolute(list: &str) -> Option<Size> {
    let mut size = Size::ZERO;
    for (name, value) in list.trim().split(',').filter_map(|item| item.split_once('=')) {
        let amount = match name.trim() {
            "memory" | "memory-mb" => &mut size.memory_mb,
            "vcores" => &mut size.vcores,
            _ => continue,
        };
        let (digits, unit) = java::split_unit(value);
        if !value.is_empty() && java::mebibytes(0, unit).is_some() {
            *amount = java::mebibytes(digits.parse().ok()?, unit)?.clamp(0, site::LARGEST_AMOUNT);
        }
    }
    Some(if size.memory_mb == 0 { Size::ZERO } else { size })
}

fn written(keys: &mut Keys, key: &str) -> Option<Written> {
    let written = Written::parse(&keys.text(key)?);
    match written {
        None => keys.refuse(key, "which is no amount", FORMS),
        Some(Written::Absolute(Size::ZERO)) if keys.text(key).is_some_and(|text| !text.contains("memory=0")) => {
            keys.warn(key, "which gives no memory that YARN can read, and counts as unset", FORMS);
        }
        Some(Written::Vector) => keys.leave_out(key, "a mode for each resource", "the value counts as unset"),
        Some(_) => {}
    }
    written
}

pub fn read(keys: &mut Keys, scope: &Scope, config: &Config, queue: &mut Queue) {
    for partition in &scope.partitions {
        let [min_key, max_key] = ["capacity", "maximum-capacity"].map(|of| scope.key(keys, &name(partition, of)));
        let mut share = queue.share(partition);
        share.capacity = capacity(keys, &min_key, queue.parent.is_none()).unwrap_or(share.capacity);
        share.maximum = maximum(keys, &max_key, queue.parent.is_none(), partition);

        let masters = keys.float(&scope.key(keys, &name(partition, "maximum-am-resource-percent")));
        share.master_fraction = masters.filter(|_| !partition.is_default());

        let above = queue.parent.and_then(|parent| config.absolute_max(parent, partition));
        let own = if let Maximum::Absolute(max) = share.maximum { Some(max) } else { None };
        let exceeds = |size, max| config.calculator.compare(Size::ZERO, size, max).is_gt();
        if let Some(above) = above.filter(|above| own.is_some_and(|own| exceeds(own, *above))) {
            keys.refuse(&max_key, &format!("above its parent's maximum of {}", Resources::from(above)), "lower it");
        }
        match (share.capacity, share.maximum, own.or(above)) {
            (Capacity::Absolute(min), _, Some(max)) if exceeds(min, max) => {
                keys.refuse(&min_key, &format!("above its maximum of {}", Resources::from(max)), "lower it");
            }
            (Capacity::Absolute(_), Maximum::Percent(percent), _) if percent != 100.0 && queue.parent.is_some() => {
                keys.warn(&max_key, "which is ignored, as the capacity is absolute", "write it as [memory=...]");
            }
            (Capacity::Percent(_) | Capacity::Weight(_), Maximum::Absolute(_), _) if queue.parent.is_some() => {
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

/// A queue is absolute in all of its partitions or in none, and only in those that its parent has.
fn check_partitions(keys: &mut Keys, scope: &Scope, parent: &Queue, queue: &Queue) {
    let is_absolute = |partition: &Partition| matches!(queue.share(partition).capacity, Capacity::Absolute(_));
    let mode = is_absolute(&Partition::default());
    for partition in &scope.partitions {
        let labelled = scope.key(keys, &name(partition, "capacity"));
        if is_absolute(partition) != mode {
            let key = if mode { scope.key(keys, "capacity") } else { labelled };
            let fault = format!("but {} is not absolute in every partition that its keys name", queue.path);
            keys.refuse(&key, &fault, format!("use one mode with and without label {partition}"));
        } else if mode && !parent.shares.contains_key(partition) {
            keys.refuse(&labelled, &format!("but {} has none of that label", parent.path), "give the parent some too");
        }
    }
}

/// Whatever number `root` is given, it has everything.
fn capacity(keys: &mut Keys, key: &str, is_root: bool) -> Option<Capacity> {
    if is_root && keys.text(key).is_none_or(|text| !text.starts_with('[') && !text.ends_with('w')) {
        return Some(Capacity::Percent(100.0));
    }
    match written(keys, key)? {
        Written::Percent(percent) if !(0.0..=100.0).contains(&percent) => {
            keys.refuse(key, "which is not from 0 to 100", "write a percentage of the parent's capacity");
        }
        Written::Weight(-1.0) | Written::Vector => {}
        Written::Weight(weight) if !(0.0..=HEAVIEST).contains(&weight) => {
            keys.refuse(key, &format!("which is not from 0w to {HEAVIEST}w"), "scale the siblings' weights");
        }
        Written::Percent(percent) => return Some(Capacity::Percent(percent)),
        Written::Weight(weight) => return Some(Capacity::Weight(weight)),
        Written::Absolute(size) => return Some(Capacity::Absolute(size)),
    }
    None
}

fn maximum(keys: &mut Keys, key: &str, is_root: bool, partition: &Partition) -> Maximum {
    let is_labelled = !partition.is_default();
    if is_root && is_labelled && keys.text(key).is_none_or(|text| !text.starts_with('[')) {
        return Maximum::Unset;
    }
    match written(keys, key) {
        Some(Written::Percent(percent)) if is_labelled && !(0.0..=100.0).contains(&percent) => {
            keys.refuse(key, "which is not from 0 to 100", "write a percentage of the parent's maximum");
        }
        Some(Written::Weight(_)) if !is_labelled => {
            keys.refuse(key, "but a maximum cannot be a weight", "write a percentage of the parent's maximum");
        }
        None | Some(Written::Percent(-1.0) | Written::Absolute(Size::ZERO) | Written::Weight(_) | Written::Vector) => {}
        Some(Written::Percent(percent)) => return Maximum::Percent(percent),
        Some(Written::Absolute(size)) => return Maximum::Absolute(size),
    }
    Maximum::Unset
}
