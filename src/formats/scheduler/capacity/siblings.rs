//! What must hold between a parent and its children.

use super::{key_of, shares};
use crate::formats::scheduler::finding::Finding;
use crate::formats::scheduler::keys::Keys;
use crate::model::resources::{Partition, Resources};
use crate::scheduler::policy::capacity::config::{Capacity, Config, Queue};
use crate::scheduler::state::size::Size;

/// Of a sum of fractions.
const TOLERANCE: f32 = 0.0005;
/// Of the siblings that a message lists.
const MOST_LISTED: usize = 8;

#[derive(Clone, Copy, PartialEq, strum::Display)]
enum Mode {
    #[strum(to_string = "percentages")]
    Percent,
    #[strum(to_string = "weights")]
    Weight,
    #[strum(to_string = "absolute amounts")]
    Absolute,
}

pub struct Family<'a> {
    pub config: &'a Config,
    pub parent: usize,
    /// As they are listed.
    pub children: &'a [usize],
}

impl Family<'_> {
    pub fn check(&self, keys: &mut Keys) {
        let parent = &self.config.queues[self.parent];
        let allows_zero = keys.flag(&key_of(parent.path.raw(), "allow-zero-capacity-sum"), false);
        if self.children.is_empty() {
            return;
        }
        let own = self.modes(&[self.parent]);
        let theirs = self.modes(self.children);
        let leading = |modes: &[Mode]| modes.first().copied().unwrap_or(Mode::Percent);
        let their_mode = leading(&theirs);
        let is_root = parent.parent.is_none();
        let mut refuse = |message: String, fix: &str| {
            let place = keys.place(&key_of(parent.path.raw(), "queues"));
            let place = place.or_else(|| keys.place(&key_of(parent.path.raw(), "capacity")));
            keys.findings.refuse(Finding::new(place, message, fix));
        };
        if let [one, other, ..] = theirs[..] {
            let message = format!("the children of {} mix {one} with {other}", parent.path);
            return refuse(message, "give all their capacities in one form, under every label");
        }
        if let ([one, other, ..], false) = (&own[..], is_root) {
            return refuse(format!("{} mixes {one} with {other}", parent.path), "use one form under every label");
        }
        let own_mode = leading(&own);
        if (own_mode == Mode::Absolute) != (their_mode == Mode::Absolute) && !is_root {
            let message = format!("{} uses {own_mode}, and its children {their_mode}", parent.path);
            return refuse(message, "make the capacities of both absolute, or of neither");
        }
        for partition in parent.shares.keys() {
            self.check_amounts(keys, partition);
            if their_mode == Mode::Percent {
                self.check_sum(keys, partition, allows_zero || own_mode != Mode::Percent);
            }
        }
    }

    /// The modes that `queues` use, the one that YARN goes by first. An absolute amount hides earlier percentages.
    fn modes(&self, queues: &[usize]) -> Vec<Mode> {
        let mut percent = false;
        let mut weight = false;
        let mut absolute = false;
        for queue in queues.iter().map(|&queue| &self.config.queues[queue]) {
            for partition in self.config.queues[self.parent].shares.keys() {
                match queue.share(partition).capacity {
                    Capacity::Percent(amount) => percent |= amount > 0.0,
                    Capacity::Weight(_) => weight = true,
                    Capacity::Unset | Capacity::Absolute(Size::ZERO) => {}
                    Capacity::Absolute(_) => (absolute, percent) = (true, false),
                }
            }
        }
        let used = [(weight, Mode::Weight), (absolute, Mode::Absolute), (percent, Mode::Percent)];
        used.into_iter().filter_map(|(is_used, mode)| is_used.then_some(mode)).collect()
    }

    fn children(&self) -> impl Iterator<Item = &Queue> {
        self.children.iter().map(|&child| &self.config.queues[child])
    }

    fn check_amounts(&self, keys: &mut Keys, partition: &Partition) {
        let parent = &self.config.queues[self.parent];
        let amount = |queue: &Queue| match queue.share(partition).capacity {
            Capacity::Absolute(size) => size,
            _ => Size::ZERO,
        };
        let room = amount(parent);
        let asked = self.children().map(amount).sum();
        if room != Size::ZERO && self.config.calculator.compare(Size::ZERO, room, asked).is_lt() {
            let key = key_of(parent.path.raw(), &shares::name(partition, "capacity"));
            let fault = format!("but its children's add up to {}", Resources::from(asked));
            keys.refuse(&key, &fault, "raise it, or lower theirs");
        }
    }

    fn check_sum(&self, keys: &mut Keys, partition: &Partition, may_be_anything: bool) {
        let parent = &self.config.queues[self.parent];
        let percent = |queue: &Queue| match queue.share(partition).capacity {
            Capacity::Percent(percent) => percent,
            _ => 0.0,
        };
        let sum = self.children().fold(0.0, |sum, child| sum + percent(child) / 100.0);
        let own = percent(parent) / 100.0;
        let name = shares::name(partition, "capacity");
        let misses_whole = (1.0 - sum).abs() > TOLERANCE;
        let misses_zero = sum.abs() > TOLERANCE;
        let fix = match (misses_whole, misses_zero) {
            (true, true) => "make them add up to 100".to_owned(),
            _ if may_be_anything => return,
            (true, false) if own > TOLERANCE => format!("set each child's {name} so that they add up to 100"),
            (false, _) if own <= 0.0 => {
                format!("{} has 0 itself: give it a {name}, or give its children 0", parent.path)
            }
            _ => return,
        };
        let mut terms: Vec<_> = self
            .children()
            .take(MOST_LISTED)
            .map(|child| format!("{} {}", child.path.name(), percent(child)))
            .collect();
        terms.extend((self.children.len() > MOST_LISTED).then(|| "...".into()));
        let under = if partition.is_default() { String::new() } else { format!(" under label {partition}") };
        let total = (f64::from(sum) * 1e5).round() / 1e3;
        let message = format!("the children of {} add up to {total}%{under}: {}", parent.path, terms.join(", "));
        let mut written = self.children().chain([parent]).map(|queue| key_of(queue.path.raw(), &name));
        let place = written.find_map(|key| keys.place(&key));
        let place = place.or_else(|| keys.place(&key_of(parent.path.raw(), "queues")));
        keys.findings.refuse(Finding::new(place, message, fix));
    }
}

/// A parent that makes leaves in the older way has to be absolute if they are.
pub fn check_template(keys: &mut Keys, parent: &Queue, template: &Queue) {
    let is_absolute = |queue: &Queue, partition| matches!(queue.share(partition).capacity, Capacity::Absolute(_));
    let odd =
        template.shares.keys().find(|partition| is_absolute(template, partition) && !is_absolute(parent, partition));
    if let Some(partition) = odd {
        let key = key_of(parent.path.raw(), &format!("leaf-queue-template.{}", shares::name(partition, "capacity")));
        keys.refuse(&key, "but its parent's capacity is not absolute", "make both absolute, or neither");
    }
}
