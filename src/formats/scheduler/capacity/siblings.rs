//! Checks the capacities of a parent's children against each other and against the parent's.

use super::{key_of, shares};
use crate::formats::scheduler::finding::ConfigFinding;
use crate::formats::scheduler::key_reader::KeyReader;
use crate::model::resources::{Partition, Resources};
use crate::scheduler::policy::capacity::config::{CapacityConfig, CapacityQueueConfig, ConfiguredCapacity};
use crate::scheduler::state::resource_size::ResourceSize;

/// How far a sum of fractions may be from 0 or 1, and still count as equal to it.
const TOLERANCE: f32 = 0.0005;
/// The most siblings that a message lists.
const MAX_LISTED: usize = 8;

/// The form in which a queue's capacity is given.
#[derive(Clone, Copy, PartialEq, strum::Display)]
enum CapacityMode {
    #[strum(to_string = "percentages")]
    Percent,
    #[strum(to_string = "weights")]
    Weight,
    #[strum(to_string = "absolute amounts")]
    Absolute,
}

/// A parent queue and its children, as positions in `config`.
pub struct SiblingGroup<'a> {
    pub config: &'a CapacityConfig,
    pub parent: usize,
    /// The children in the order of the `queues` list, with any repeats.
    pub children: &'a [usize],
}

impl SiblingGroup<'_> {
    /// Reports capacities that mix modes or do not add up.
    pub fn check(&self, keys: &mut KeyReader) {
        let parent = &self.config.queues[self.parent];
        let allows_zero = keys.flag(&key_of(parent.path.raw(), "allow-zero-capacity-sum"), false);
        if self.children.is_empty() {
            return;
        }
        let own = self.modes(&[self.parent]);
        let child_modes = self.modes(self.children);
        let leading = |modes: &[CapacityMode]| modes.first().copied().unwrap_or(CapacityMode::Percent);
        let child_mode = leading(&child_modes);
        let is_root = parent.parent.is_none();
        let mut refuse = |message: String, fix: &str| {
            let location = keys.location(&key_of(parent.path.raw(), "queues"));
            let location = location.or_else(|| keys.location(&key_of(parent.path.raw(), "capacity")));
            keys.findings.refuse(ConfigFinding::new(location, message, fix));
        };
        if let [one, other, ..] = child_modes[..] {
            let message = format!("the children of {} mix {one} with {other}", parent.path);
            return refuse(message, "give all their capacities in one form, under every label");
        }
        if let ([one, other, ..], false) = (&own[..], is_root) {
            return refuse(format!("{} mixes {one} with {other}", parent.path), "use one form under every label");
        }
        let own_mode = leading(&own);
        if (own_mode == CapacityMode::Absolute) != (child_mode == CapacityMode::Absolute) && !is_root {
            let message = format!("{} uses {own_mode}, and its children {child_mode}", parent.path);
            return refuse(message, "make the capacities of both absolute, or of neither");
        }
        for partition in parent.shares.keys() {
            self.check_amounts(keys, partition);
            if child_mode == CapacityMode::Percent {
                self.check_sum(keys, partition, allows_zero || own_mode != CapacityMode::Percent);
            }
        }
    }

    /// The modes that `queues` use, starting with the one that YARN goes by. As in YARN, an absolute amount hides the
    /// percentages that come before it.
    fn modes(&self, queues: &[usize]) -> Vec<CapacityMode> {
        let mut percent = false;
        let mut weight = false;
        let mut absolute = false;
        for queue in queues.iter().map(|&queue| &self.config.queues[queue]) {
            for partition in self.config.queues[self.parent].shares.keys() {
                match queue.share(partition).capacity {
                    ConfiguredCapacity::Percent(amount) => percent |= amount > 0.0,
                    ConfiguredCapacity::Weight(_) => weight = true,
                    ConfiguredCapacity::Unset | ConfiguredCapacity::Absolute(ResourceSize::ZERO) => {}
                    ConfiguredCapacity::Absolute(_) => {
                        absolute = true;
                        percent = false;
                    }
                }
            }
        }
        let used =
            [(weight, CapacityMode::Weight), (absolute, CapacityMode::Absolute), (percent, CapacityMode::Percent)];
        used.into_iter().filter_map(|(is_used, mode)| is_used.then_some(mode)).collect()
    }

    fn children(&self) -> impl Iterator<Item = &CapacityQueueConfig> {
        self.children.iter().map(|&child| &self.config.queues[child])
    }

    /// Checks that the children's absolute capacities fit in the parent's.
    fn check_amounts(&self, keys: &mut KeyReader, partition: &Partition) {
        let parent = &self.config.queues[self.parent];
        let amount = |queue: &CapacityQueueConfig| match queue.share(partition).capacity {
            ConfiguredCapacity::Absolute(size) => size,
            _ => ResourceSize::ZERO,
        };
        let parent_amount = amount(parent);
        let children_amount = self.children().map(amount).sum();
        if parent_amount != ResourceSize::ZERO
            && self.config.calculator.compare(ResourceSize::ZERO, parent_amount, children_amount).is_lt()
        {
            let key = key_of(parent.path.raw(), &shares::name(partition, "capacity"));
            let problem = format!("but its children's capacities add up to {}", Resources::from(children_amount));
            keys.refuse(&key, &problem, "raise it, or lower theirs");
        }
    }

    /// Checks that the children's percentages add up to 100, or to 0 if the parent has 0. With `allows_either_sum`,
    /// both sums are valid whatever the parent has.
    fn check_sum(&self, keys: &mut KeyReader, partition: &Partition, allows_either_sum: bool) {
        let parent = &self.config.queues[self.parent];
        let percent = |queue: &CapacityQueueConfig| match queue.share(partition).capacity {
            ConfiguredCapacity::Percent(percent) => percent,
            _ => 0.0,
        };
        let sum = self.children().fold(0.0, |sum, child| sum + percent(child) / 100.0);
        let own = percent(parent) / 100.0;
        let name = shares::name(partition, "capacity");
        let is_not_100 = (1.0 - sum).abs() > TOLERANCE;
        let is_not_zero = sum.abs() > TOLERANCE;
        let fix = match (is_not_100, is_not_zero) {
            (true, true) => "make them add up to 100".to_owned(),
            _ if allows_either_sum => return,
            (true, false) if own > TOLERANCE => format!("set each child's {name} so that they add up to 100"),
            (false, _) if own <= 0.0 => {
                format!("{} has 0 itself: give it a {name}, or give its children 0", parent.path)
            }
            _ => return,
        };
        let mut terms: Vec<_> =
            self.children().take(MAX_LISTED).map(|child| format!("{} {}", child.path.name(), percent(child))).collect();
        terms.extend((self.children.len() > MAX_LISTED).then(|| "...".into()));
        let under = if partition.is_default() { String::new() } else { format!(" under label {partition}") };
        let total = (f64::from(sum) * 1e5).round() / 1e3;
        let message = format!("the children of {} add up to {total}%{under}: {}", parent.path, terms.join(", "));
        let mut written = self.children().chain([parent]).map(|queue| key_of(queue.path.raw(), &name));
        let location = written.find_map(|key| keys.location(&key));
        let location = location.or_else(|| keys.location(&key_of(parent.path.raw(), "queues")));
        keys.findings.refuse(ConfigFinding::new(location, message, fix));
    }
}

/// Checks that a parent with `auto-create-child-queue` has an absolute capacity if its leaf template has one.
pub fn check_template(keys: &mut KeyReader, parent: &CapacityQueueConfig, template: &CapacityQueueConfig) {
    let is_absolute = |queue: &CapacityQueueConfig, partition| {
        matches!(queue.share(partition).capacity, ConfiguredCapacity::Absolute(_))
    };
    let mismatched =
        template.shares.keys().find(|partition| is_absolute(template, partition) && !is_absolute(parent, partition));
    if let Some(partition) = mismatched {
        let key = key_of(parent.path.raw(), &format!("leaf-queue-template.{}", shares::name(partition, "capacity")));
        keys.refuse(&key, "but its parent's capacity is not absolute", "make both absolute, or neither");
    }
}
