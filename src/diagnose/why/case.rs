//! One waiting app in its cluster, as that is now or would be after some changes.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::amount::Amount;
use super::contender::{Admission, Contender};
use super::fixes::Raise;
use super::nodes::{self, Room};
use super::survey::{Scheduling, Survey, user_in};
use crate::model::app::App;
use crate::model::cause::Evidence;
use crate::model::node::{Node, NodeState};
use crate::model::queue::{Limit, Queue, QueuePath, QueueUser, Sizing};
use crate::model::resources::{Partition, Resources};
use crate::model::text::Text;
use crate::model::units;

/// What a fix would do.
#[derive(Clone, Default)]
pub(super) struct Changes<'a> {
    pub killed: Vec<&'a Contender<'a>>,
    pub restored: Vec<&'a Node>,
    /// Each of the size [`Case::new_node`].
    pub added_nodes: i64,
    /// What those two add to the partition.
    pub growth: Amount,
    pub raises: Vec<Raise<'a>>,
    /// The maximum that each raised queue then has.
    pub maximums: BTreeMap<&'a QueuePath, Amount>,
}

/// An app's most urgent ask, and its surroundings. Every figure allows for `changes`.
#[derive(Clone)]
pub(super) struct Case<'a> {
    pub survey: &'a Survey<'a>,
    pub waiter: &'a Contender<'a>,
    pub app: &'a App,
    pub partition: &'a Partition,
    /// What one task needs, of what the scheduler counts.
    pub need: Resources,
    /// The app's queue, then each one above it, up to the root.
    pub lineage: Rc<[&'a Queue]>,
    /// The nodes that the ask would take, where those are not the whole partition.
    pub accepted_nodes: Option<Rc<Room>>,
    /// Whether a limit on masters that is not reported is taken to hold the app.
    pub presumes_masters: bool,
    pub changes: Changes<'a>,
}

impl<'a> Case<'a> {
    pub fn new(survey: &'a Survey<'a>, waiter: &'a Contender<'a>) -> Self {
        let mut case = Self {
            survey,
            waiter,
            app: waiter.app,
            partition: &waiter.partition,
            need: survey.need(waiter.ask),
            lineage: survey.lineage(&waiter.partition, &waiter.app.queue).into(),
            accepted_nodes: None,
            presumes_masters: false,
            changes: Changes::default(),
        };
        if !case.only_on().is_empty() || !case.avoided_hosts().is_empty() {
            let nodes = survey.snapshot.nodes.iter().map(AsRef::as_ref);
            case.accepted_nodes = Some(Room::of(nodes.filter(|node| case.accepts(node))).into());
        }
        case
    }

    pub fn evidence(&self) -> Option<&'a Evidence> {
        self.survey.snapshot.evidence.get(&self.app.id)?.get()
    }

    pub fn only_on(&self) -> &'a [Text] {
        self.waiter.ask.map_or(&[], |ask| &ask.only_on)
    }

    pub fn avoided_hosts(&self) -> &'a [Text] {
        self.evidence().map_or(&[], |evidence| &evidence.avoided_hosts)
    }

    /// Whether the ask would take this node, if that had room.
    pub fn accepts(&self, node: &Node) -> bool {
        let is_among =
            |places: &[Text]| places.iter().any(|place| *place == node.host || Some(place) == node.rack.as_ref());
        node.partition == *self.partition
            && (self.only_on().is_empty() || is_among(self.only_on()))
            && !is_among(self.avoided_hosts())
    }

    /// The partition's nodes as they are now.
    pub fn room(&self) -> Option<&'a Room> {
        self.survey.rooms.get(self.partition).filter(|room| room.nodes > 0)
    }

    pub fn is_under(&self, scheduling: Scheduling) -> bool {
        self.survey.scheduling == scheduling
    }

    pub fn is_unstarted(&self) -> bool {
        self.waiter.admission != Admission::Started
    }

    pub fn queue(&self) -> Option<&'a Queue> {
        self.lineage.first().copied().filter(|queue| queue.path == self.app.queue)
    }

    pub fn user(&self) -> Option<&'a QueueUser> {
        user_in(self.queue()?, self.app)
    }

    pub fn is_killed(&self, app: &App) -> bool {
        self.changes.killed.iter().any(|killed| std::ptr::eq(killed.app, app))
    }

    pub fn is_waiter(&self, other: &Contender) -> bool {
        std::ptr::eq(other.app, self.app)
    }

    /// The apps of its queue that come before it by priority and age.
    pub fn earlier(&self) -> impl Iterator<Item = &'a Contender<'a>> {
        let before = self.survey.contenders_in(&self.app.queue).iter().take_while(|other| !self.is_waiter(other));
        before.filter(|other| !self.is_killed(other.app))
    }

    pub fn has_more_nodes(&self) -> bool {
        self.changes.added_nodes > 0 || !self.changes.restored.is_empty()
    }

    /// A node like the partition's largest, and large enough.
    pub fn new_node(&self) -> Resources {
        let anywhere = || self.survey.rooms.values().find_map(Room::largest);
        let once = || self.survey.out_of_service.iter().find_map(|node| nodes::size_in_service(node));
        let mut size = self.room().and_then(Room::largest).or_else(anywhere).or_else(once).cloned().unwrap_or_default();
        size.memory_mb = size.memory_mb.max(self.need.memory_mb);
        size.vcores = size.vcores.max(self.need.vcores).max(1);
        for (name, amount) in &self.need.extras {
            let offered = size.extras.entry(name.clone()).or_default();
            *offered = (*offered).max(*amount);
        }
        size
    }

    /// What a node that is out of service would have free. One of unknown size is taken to be like the others.
    pub fn gap_once_restored(&self, node: &Node) -> Resources {
        let like_others = || self.room().and_then(Room::largest).cloned().unwrap_or_else(|| self.new_node());
        let size = nodes::size_in_service(node).cloned().unwrap_or_else(like_others);
        let keeps_its_tasks = !matches!(node.state, NodeState::Unhealthy | NodeState::Lost | NodeState::Shutdown);
        nodes::less(&size, &node.used.clone().filter(|_| keeps_its_tasks).unwrap_or_default())
    }

    /// The size of the partition now.
    fn present_whole(&self) -> Amount {
        let root =
            self.lineage.last().filter(|_| self.is_under(Scheduling::Capacity)).and_then(|root| root.max.as_ref());
        Amount::known(root.or(self.room().map(|room| &room.size))).unwrap_or_default()
    }

    pub fn whole(&self) -> Amount {
        self.present_whole() + self.changes.growth
    }

    pub fn restore(&mut self, node: &'a Node) {
        self.changes.growth = self.changes.growth + Amount::of(&self.gap_once_restored(node));
        self.changes.restored.push(node);
    }

    pub fn add_nodes(&mut self, count: i64) {
        self.changes.growth = self.changes.growth + Amount::of(&self.new_node()) * count as f64;
        self.changes.added_nodes += count;
    }

    /// What an app has charged to its queue. Only Capacity charges for a reservation.
    pub fn charge(&self, other: &Contender<'a>) -> Amount {
        let is_charged = self.is_under(Scheduling::Capacity) && other.partition == *self.partition;
        other.holding(self.survey, self.partition) + if is_charged { other.reserved } else { Amount::default() }
    }

    /// `used`, less what the killed apps among `whose` held. The app's own reservation is the room that it waits for.
    pub fn remaining(&self, used: &Resources, whose: impl Fn(&App) -> bool) -> Amount {
        let freed =
            self.changes.killed.iter().filter(|killed| whose(killed.app)).map(|killed| self.charge(killed)).sum();
        let is_charged = self.is_under(Scheduling::Capacity) && whose(self.app);
        Amount::of(used) - freed - if is_charged { self.waiter.reserved } else { Amount::default() }
    }

    pub fn used(&self, queue: &Queue) -> Option<Amount> {
        Some(self.remaining(queue.used.as_ref()?, |app| queue.path.contains(&app.queue)))
    }

    pub fn guaranteed(&self, queue: &Queue) -> Option<Amount> {
        let now = Amount::of(queue.guaranteed.as_ref()?);
        let is_fixed = queue.sizing == Some(Sizing::Absolute) || !self.has_more_nodes();
        Some(if is_fixed { now } else { now.scaled(self.present_whole(), self.whole()) })
    }

    /// The maximum of the queue at this index of the lineage. Above the root there is the whole partition.
    pub fn max_at(&self, level: usize) -> Option<Amount> {
        match self.lineage.get(level) {
            Some(queue) => self.max_below(queue, level + 1),
            None => Some(self.whole()),
        }
    }

    /// The maximum of a queue whose parent is at `parent_level`.
    pub fn max_below(&self, queue: &Queue, parent_level: usize) -> Option<Amount> {
        let now = Amount::of(queue.max.as_ref()?);
        if let Some(raised) = self.changes.maximums.get(&queue.path) {
            return Some(*raised);
        }
        if !self.has_more_nodes() && self.changes.maximums.is_empty() {
            return Some(now);
        }
        let parent = self.lineage.get(parent_level);
        if let Some(percent) = setting(queue, Limit::Maximum).filter(|_| parent.is_some()) {
            return Some(self.max_at(parent_level)? * (percent / 100.0));
        }
        // A size that is reported as the whole partition's has been cut down to that.
        let limit = now.each(self.present_whole(), |max, whole| if max >= whole { f64::INFINITY } else { max });
        Some(limit.min(self.whole()))
    }

    /// The value of a setting, once any raise has been made.
    pub fn value(&self, queue: &Queue, limit: Limit) -> Option<f64> {
        self.raised(queue, limit).map_or_else(|| setting(queue, limit), Raise::number)
    }

    pub fn raised(&self, queue: &Queue, limit: Limit) -> Option<&Raise<'a>> {
        self.changes.raises.iter().find(|raise| raise.queue.path == queue.path && raise.limit == limit)
    }

    /// A later raise of the same setting takes the place of an earlier one.
    pub fn raise(&mut self, raise: Raise<'a>) {
        self.changes.raises.retain(|other| other.queue.path != raise.queue.path || other.limit != raise.limit);
        self.changes.raises.push(raise);
    }

    /// Only what the scheduler counts.
    pub fn show(&self, amount: Amount) -> String {
        let resources = amount.resources();
        if self.survey.counts_cores { resources.to_string() } else { units::memory(resources.memory_mb) }
    }

    /// Such as `its master of 2 GiB`.
    pub fn wanted(&self) -> String {
        let what = if self.is_unstarted() { "its master" } else { "a task" };
        match self.waiter.ask.and_then(|ask| ask.size.as_ref()) {
            Some(size) if self.survey.counts_cores => format!("{what} of {size}"),
            Some(size) => format!("{what} of {}", units::memory(size.memory_mb)),
            None => format!("{what} of the smallest size"),
        }
    }
}

/// The present value of a setting, where it is a known number.
pub(super) fn setting(queue: &Queue, limit: Limit) -> Option<f64> {
    queue.settings.get(&limit)?.value
}
