//! Changes the guarantee or the maximum of a queue of Capacity's, in the default partition.
//!
//! Capacity stores any value, and ignores one that is not in the queue's own units. So each value is
//! held to those, and what is read back is the size that it gives.

use super::share::QueueShare;
use super::{Edit, setting};
use crate::model::action::{QueueChange, Refusal};
use crate::model::plan::Plan;
use crate::model::queue::{Limit, Queue, QueueOrigin, QueuePath, Sizing};
use crate::model::resources::Resources;
use crate::model::table::Keyed;
use crate::model::text::Text;
use crate::model::units::{self, memory};
use crate::scheduler::forecast::shares::{Bounds, is_child};
use crate::scheduler::state::size::Size;
use crate::source::planning::lookup::find_queue;
use crate::source::planning::read_back::{Seen, read_back};
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::act::Done;
use crate::source::yarn::act::forecast::Step;
use crate::source::yarn::act::surroundings::Surroundings;

const CAPACITY: &str = "capacity";
const MAXIMUM: &str = "maximum-capacity";

/// New shares for one queue and its siblings, checked against the cluster.
pub struct Resize<'a> {
    pub edits: Vec<Edit>,
    surroundings: &'a Surroundings,
    queue: &'a Queue,
    parent: &'a Queue,
    capacities: Vec<(&'a Queue, QueueShare)>,
    maximum: Option<QueueShare>,
}

fn refuse<T>(why: String) -> Result<T, Refusal> {
    Err(Refusal::impossible(why))
}

impl<'a> Resize<'a> {
    pub fn new(surroundings: &'a Surroundings, queue: &'a Queue, change: &QueueChange) -> Result<Self, Refusal> {
        let queues = surroundings.queues();
        let (QueueChange::Resize { capacity, maximum, siblings }, Some(parent)) =
            (change, queues.iter().find(|other| is_child(queue, &other.path)))
        else {
            return refuse(format!("{} always has the whole cluster; resize a queue below it", queue.path));
        };
        let mut capacities =
            Vec::from_iter(capacity.as_ref().map(QueueShare::parse).transpose()?.map(|share| (queue, share)));
        for (path, share) in siblings {
            let sibling = find_queue(path, queues)?;
            if !is_child(sibling, &parent.path) || capacities.iter().any(|(known, _)| known.path == sibling.path) {
                return refuse(format!("{path} is not another queue under {}; give each sibling once", parent.path));
            }
            capacities.push((sibling, QueueShare::parse(share)?));
        }
        let maximum = maximum.as_ref().map(QueueShare::parse).transpose()?;
        let mut edits: Vec<_> =
            capacities.iter().map(|(queue, share)| Edit::new(&queue.path, CAPACITY, share.to_string())).collect();
        edits.extend(maximum.iter().map(|share| Edit::new(&queue.path, MAXIMUM, share.to_string())));
        edits.sort_by(|one, other| one.queue.cmp(&other.queue));
        let resize = Self { edits, surroundings, queue, parent, capacities, maximum };
        resize.check_units()?;
        resize.check_sizes()?;
        Ok(resize)
    }

    fn siblings(&self) -> impl Iterator<Item = &'a Queue> {
        self.surroundings
            .queues()
            .iter()
            .filter(|queue| queue.partition.is_default() && is_child(queue, &self.parent.path))
    }

    fn new_capacity(&self, queue: &Queue) -> Option<&QueueShare> {
        self.capacities.iter().find(|(resized, _)| resized.path == queue.path).map(|(_, share)| share)
    }

    fn check_units(&self) -> Result<(), Refusal> {
        let guarantees = self.capacities.iter().map(|(queue, share)| (*queue, CAPACITY, share));
        // From 3.4 on, this setting lets a cluster mix units freely.
        let mixes = self
            .surroundings
            .text("yarn.scheduler.capacity.legacy-queue-mode.enabled")
            .is_some_and(|on| on.eq_ignore_ascii_case("false"));
        for (queue, key, share) in guarantees.chain(self.maximum.iter().map(|share| (self.queue, MAXIMUM, share))) {
            let path = &queue.path;
            if queue.origin == QueueOrigin::LeafTemplate {
                let template = setting(&self.parent.path, &format!("leaf-queue-template.{key}"));
                return refuse(format!(
                    "{path} was made from a template, which overrules its own settings; an admin can set {template}, for every such queue"
                ));
            }
            let wanted = match queue.sizing.unwrap_or(Sizing::Percent) {
                Sizing::Weight if key == MAXIMUM => Sizing::Percent,
                sizing => sizing,
            };
            if share.sizing() != wanted && (!mixes || (key == MAXIMUM && share.sizing() == Sizing::Weight)) {
                return refuse(format!("the {key} of {path} {}", self.in_own_units(wanted, key, share)));
            }
        }
        Ok(())
    }

    /// Says what the units are, and what `share` comes to in them.
    fn in_own_units(&self, wanted: Sizing, key: &str, share: &QueueShare) -> String {
        let parent = Bounds::of(self.parent);
        let whole = if key == MAXIMUM { parent.max } else { parent.guaranteed };
        let (units, example) = match (wanted, share) {
            (Sizing::Absolute, QueueShare::Percent(percent)) => {
                ("an absolute size", QueueShare::Absolute(whole.scaled(percent / 100.0).most(Size::new(1, 1)).into()))
            }
            (Sizing::Absolute, _) => ("an absolute size", QueueShare::Absolute(Resources::new(8192, 8))),
            (Sizing::Percent, QueueShare::Absolute(size)) => {
                let part = units::ratio(size.memory_mb, whole.memory_mb).unwrap_or(1.0).min(1.0);
                ("a percentage of its parent's", QueueShare::Percent((part * 10_000.0).round() / 100.0))
            }
            (Sizing::Percent, _) => ("a percentage of its parent's", QueueShare::Percent(50.0)),
            (Sizing::Weight, _) => ("a weight", QueueShare::Weight(2.0)),
        };
        format!("is {units}, and YARN would ignore or reject `{share}`; give it in that form, such as '{example}'")
    }

    fn check_sizes(&self) -> Result<(), Refusal> {
        let path = &self.queue.path;
        let percent = |queue: &Queue| match self.new_capacity(queue) {
            Some(QueueShare::Percent(percent)) => Some(*percent),
            Some(_) => None,
            None => queue.settings.get(&Limit::Guarantee)?.value,
        };
        let sum = self.siblings().map(percent).sum::<Option<f64>>().filter(|_| !self.capacities.is_empty());
        if let Some(sum) = sum.filter(|sum| (sum - 100.0).abs() > 0.05 && *sum > 0.0) {
            return refuse(format!(
                "the capacities of {path} and its siblings would add up to {}, not 100; change a sibling in the same step (--sibling QUEUE=CAPACITY)",
                units::decimal(sum)
            ));
        }
        let parent = Bounds::of(self.parent);
        let claimed_mb: i64 = self.siblings().map(|queue| self.bounds(queue).guaranteed.memory_mb).sum();
        let grows = self
            .capacities
            .iter()
            .any(|(queue, _)| self.bounds(queue).guaranteed.memory_mb > Bounds::of(queue).guaranteed.memory_mb);
        if grows && is_above(claimed_mb, parent.guaranteed.memory_mb) && self.queue.sizing == Some(Sizing::Absolute) {
            return refuse(format!(
                "{path} and its siblings would be guaranteed {}, and {} has only {}; lower a sibling in the same step (--sibling QUEUE=CAPACITY)",
                memory(claimed_mb),
                self.parent.path,
                memory(parent.guaranteed.memory_mb)
            ));
        }
        let own = self.bounds(self.queue);
        if let Some(QueueShare::Absolute(size)) = &self.maximum
            && self.parent.path.depth() > 0
            && is_above(size.memory_mb, parent.max.memory_mb)
        {
            return refuse(format!(
                "{} may hold only {}; raise its maximum first",
                self.parent.path,
                memory(parent.max.memory_mb)
            ));
        }
        if is_above(own.guaranteed.memory_mb, own.max.memory_mb)
            && (self.maximum.is_none() || self.queue.sizing == Some(Sizing::Absolute))
        {
            return refuse(format!(
                "{path} would be guaranteed {} and allowed only {}; change both in one step, with --capacity and --maximum",
                memory(own.guaranteed.memory_mb),
                memory(own.max.memory_mb)
            ));
        }
        Ok(())
    }

    /// What `queue`, which is ours or a sibling, is left with.
    fn bounds(&self, queue: &Queue) -> Bounds {
        let parent = Bounds::of(self.parent);
        let before = Bounds::of(queue);
        let sized = |size: &Resources| Size::new(size.memory_mb, size.vcores);
        let guaranteed = match (self.new_capacity(queue), self.part_by_weight(queue)) {
            (Some(QueueShare::Percent(percent)), _) => parent.guaranteed.scaled(percent / 100.0),
            (Some(QueueShare::Absolute(size)), _) => sized(size),
            (_, Some(part)) => parent.guaranteed.scaled(part),
            (_, None) => before.guaranteed,
        };
        let max = match self.maximum.as_ref().filter(|_| queue.path == self.queue.path) {
            Some(QueueShare::Percent(percent)) => parent.max.scaled(percent / 100.0),
            Some(QueueShare::Absolute(size)) => sized(size).least(parent.max),
            Some(QueueShare::Weight(_)) | None => before.max,
        };
        Bounds { guaranteed, max }
    }

    /// One weight's gain is every sibling's loss.
    fn part_by_weight(&self, queue: &Queue) -> Option<f64> {
        let weight = |queue: &Queue| match self.new_capacity(queue) {
            Some(QueueShare::Weight(weight)) => Some(*weight),
            Some(_) => None,
            None => self.stored_weight(queue),
        };
        let total = self
            .siblings()
            .map(weight)
            .sum::<Option<f64>>()
            .filter(|total| *total > 0.0 && !self.capacities.is_empty())?;
        Some(weight(queue)? / total)
    }

    fn stored_weight(&self, queue: &Queue) -> Option<f64> {
        let made = (queue.origin == QueueOrigin::Flexible).then_some("1w");
        self.surroundings.text(&setting(&queue.path, CAPACITY)).or(made)?.strip_suffix('w')?.parse().ok()
    }

    /// Each sibling whose bounds change, with the new ones.
    fn changes(&self) -> impl Iterator<Item = (&'a Queue, Bounds)> {
        let differs = |(queue, after): &(&Queue, Bounds)| {
            self.edits.iter().any(|edit| edit.queue == queue.path)
                || !is_near(after.guaranteed.memory_mb, Bounds::of(queue).guaranteed.memory_mb)
        };
        self.siblings().map(|queue| (queue, self.bounds(queue))).filter(differs)
    }

    pub fn steps(&self) -> Vec<Step> {
        self.changes().map(|(queue, bounds)| Step::SetBounds(queue.key(), bounds)).collect()
    }

    pub fn describe(&self, plan: &mut Plan) {
        for (queue, after) in self.changes() {
            let before = Bounds::of(queue);
            for (name, before, after) in
                [("guarantee", before.guaranteed, after.guaranteed), ("maximum", before.max, after.max)]
            {
                let words = format!(
                    "The {name} of {} goes from {} to {}.",
                    queue.path,
                    memory(before.memory_mb),
                    memory(after.memory_mb)
                );
                plan.effects.extend((!is_near(before.memory_mb, after.memory_mb)).then(|| words.into()));
            }
        }
        plan.effects.extend(
            self.edits
                .iter()
                .filter_map(|edit| Some(format!("Sets {} to {}.", edit.setting(), edit.value.as_ref()?).into())),
        );
    }

    pub async fn read_back(&self, yarn: &Yarn, sent: Result<(), Fault>) -> Done {
        read_back(sent, || async {
            let now = Surroundings::read(yarn).await?;
            let queues = &now.scheduler()?.queues;
            let bounds_of = |path: &QueuePath| find_queue(path, queues).ok().map(Bounds::of);
            let is_stored = |edit: &Edit| now.text(&edit.setting()) == edit.value.as_ref().map(Text::raw);
            if let Some(edit) = self.edits.iter().find(|edit| !is_stored(edit)) {
                return Ok(Seen::NotYet(format!("the {} of {} has not changed", edit.key, edit.queue)));
            }
            // A node that joins or leaves meanwhile changes every size, though not an absolute one.
            let cluster_changed = bounds_of(&self.parent.path) != Some(Bounds::of(self.parent));
            let parent = find_queue(&self.parent.path, queues).ok().filter(|_| cluster_changed).unwrap_or(self.parent);
            let expected = Resize {
                parent,
                edits: Vec::new(),
                capacities: self.capacities.clone(),
                maximum: self.maximum.clone(),
                ..*self
            };
            let mut done = Vec::new();
            for edit in &self.edits {
                let Some(queue) = self.siblings().find(|queue| queue.path == edit.queue) else { continue };
                let pick = |bounds: Bounds| {
                    if edit.key == MAXIMUM { bounds.max.memory_mb } else { bounds.guaranteed.memory_mb }
                };
                let name = if edit.key == MAXIMUM { "maximum" } else { "guarantee" };
                let wanted_mb = pick(expected.bounds(queue));
                let actual_mb = bounds_of(&queue.path).map_or(0, pick);
                if !is_near(actual_mb, wanted_mb) {
                    return Ok(Seen::NotYet(format!(
                        "the setting is stored, but the {name} of {} is {}, not {}",
                        queue.path,
                        memory(actual_mb),
                        memory(wanted_mb)
                    )));
                }
                done.extend((queue.path == self.queue.path).then(|| format!("its {name} is {}", memory(actual_mb))));
            }
            Ok(Seen::Done(format!("resized: {}", done.join(", and "))))
        })
        .await
    }
}

/// YARN works sizes out in 32-bit floats, and drops fractions at each level.
fn is_near(one_mb: i64, other_mb: i64) -> bool {
    (one_mb - other_mb).abs() <= 4 + one_mb.max(other_mb) / 2_000
}

fn is_above(one_mb: i64, other_mb: i64) -> bool {
    one_mb > other_mb && !is_near(one_mb, other_mb)
}
