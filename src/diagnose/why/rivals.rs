//! What other apps would be given before this one. Room that a fix makes goes to them first.

use std::ops::Add;

use rustc_hash::FxHashMap;

use super::amount::Amount;
use super::case::Case;
use super::contender::Contender;
use super::survey::user_in;
use super::users;
use crate::model::queue::{Queue, QueueKind};
use crate::model::table::Keyed;

/// Some tasks that are asked for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pending {
    pub tasks: f64,
    pub total: Amount,
    pub largest: Amount,
}

/// How a fix changes the room, which decides whose asks could then be met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum RoomChange {
    None,
    /// Apps are killed.
    Freed,
    /// There are more nodes, so that limits grow too.
    Grown,
}

impl Pending {
    pub fn of(tasks: f64, size: Amount) -> Self {
        if tasks > 0.0 { Self { tasks, total: size * tasks, largest: size } } else { Self::default() }
    }

    fn up_to_mb(self, mb: f64) -> Self {
        if mb >= self.total.mb {
            return self;
        }
        let part = mb.max(0.0) / self.total.mb;
        if part > 0.0 {
            Self { tasks: (self.tasks * part).ceil(), total: self.total * part, ..self }
        } else {
            Self::default()
        }
    }
}

impl Add for Pending {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tasks: self.tasks + other.tasks,
            total: self.total + other.total,
            largest: self.largest.max(other.largest),
        }
    }
}

impl<'a> Case<'a> {
    fn room_change(&self) -> RoomChange {
        match self.changes.killed.as_slice() {
            _ if self.has_more_nodes() => RoomChange::Grown,
            [] => RoomChange::None,
            _ => RoomChange::Freed,
        }
    }

    /// What comes before the app within its own queue, then within each queue above that, up to the root.
    pub fn ahead_by_level(&self) -> Vec<Pending> {
        let mut ahead = self.ahead_in_queue(|_| true);
        let mut levels = vec![ahead];
        for (level, pair) in self.lineage.windows(2).enumerate() {
            if let [own, parent] = pair {
                let siblings = self.survey.children(parent).iter().filter(|sibling| sibling.path != own.path);
                let within = ahead.total;
                ahead = siblings.fold(ahead, |sum, sibling| sum + self.served_first(sibling, own, within, level + 1));
                levels.push(ahead);
            }
        }
        levels
    }

    /// What those of `whose` in the app's own queue are given before it.
    pub fn ahead_in_queue(&self, whose: impl Fn(&Contender) -> bool) -> Pending {
        let may_be_admitted = self.is_unstarted() || self.room_change() != RoomChange::None;
        let rivals = self.rivals_in_queue().filter(|(rival, _)| whose(rival) && (may_be_admitted || !rival.is_held()));
        self.within_user_limits(self.queue(), rivals)
    }

    /// The apps of its queue that are served before it, each with the number of tasks that it gets first.
    pub fn rivals_in_queue(&self) -> impl Iterator<Item = (&'a Contender<'a>, f64)> {
        let order = self.queue().and_then(|queue| queue.order.as_ref()).map(|order| order.raw().to_lowercase());
        let is_by_usage = order.is_some_and(|order| order.contains("fair") || order.contains("drf"));
        let mut is_earlier = true;
        self.survey.contenders_in(&self.app.queue).iter().filter_map(move |rival| {
            is_earlier &= !self.is_waiter(rival);
            let lead = (self.waiter.used() - rival.used()).each(rival.need, |lead, need| lead / need.max(1.0));
            let lead = if self.survey.counts_cores { lead.mb.max(lead.cores) } else { lead.mb };
            let tasks = match (is_by_usage, is_earlier) {
                (true, true) => (lead.floor() + 1.0).min(rival.count),
                (true, false) => lead.ceil().min(rival.count),
                (false, true) => rival.count,
                (false, false) => 0.0,
            };
            (tasks > 0.0 && !self.is_waiter(rival) && self.competes(rival)).then_some((rival, tasks))
        })
    }

    /// An ask that no node has room for takes none, until a fix makes some.
    fn competes(&self, rival: &Contender) -> bool {
        let could_be_served = rival.fits_now || rival.is_blocker || self.room_change() != RoomChange::None;
        rival.partition == *self.partition && could_be_served && !self.is_killed(rival.app)
    }

    /// Another user's apps stop at that user's limit. Our own user's is for the fix to lift.
    fn within_user_limits(
        &self,
        queue: Option<&Queue>,
        rivals: impl Iterator<Item = (&'a Contender<'a>, f64)>,
    ) -> Pending {
        let mut left_mb = FxHashMap::default();
        let mut sum = Pending::default();
        for (rival, mut tasks) in rivals {
            let is_own_user = rival.app.user == self.app.user && rival.app.queue == self.app.queue;
            if let Some(queue) = queue.filter(|_| !is_own_user && !rival.is_guest() && !self.has_more_nodes()) {
                let left = left_mb.entry(&rival.app.user).or_insert_with(|| self.left_to_user_mb(queue, rival));
                tasks = tasks.min((*left / rival.need.mb).floor() + 1.0).max(0.0);
                *left -= tasks * rival.need.mb;
            }
            sum = sum + Pending::of(tasks, rival.need);
        }
        sum
    }

    fn left_to_user_mb(&self, queue: &Queue, rival: &Contender) -> f64 {
        let user = user_in(queue, rival.app);
        let used = user.and_then(|user| user.used.as_ref()).map_or(0.0, |used| {
            self.remaining(used, |app| app.queue == queue.path && app.user == rival.app.user).mb - rival.reserved.mb
        });
        users::ceiling(self, queue, user).map_or(f64::INFINITY, |ceiling| ceiling.mb - used)
    }

    /// A sibling is served until it holds as much of its guarantee as `own` does, once that has been given `within`.
    fn served_first(&self, sibling: &'a Queue, own: &Queue, within: Amount, parent_level: usize) -> Pending {
        let pending = self.pending_in(sibling);
        if pending.tasks <= 0.0 {
            return pending;
        }
        let used_mb = self.used(sibling).map_or(0.0, |used| used.mb);
        let headroom_mb = self.max_below(sibling, parent_level).map_or(f64::INFINITY, |max| max.mb - used_mb);
        let own_used = self.used(own).unwrap_or_default() + self.waiter.reserved + within;
        let guarantees = self.guaranteed(own).zip(self.guaranteed(sibling)).filter(|(own, _)| own.mb > 0.0);
        let due_mb = guarantees.map_or(f64::INFINITY, |(ours, theirs)| {
            let whole = self.whole();
            let minimum = Amount::known(sibling.minimum.as_ref()).unwrap_or_default();
            (self.survey.ratio(own_used, whole) * whole.mb / ours.mb * theirs.mb).max(minimum.mb)
        });
        // Reported guarantees are rounded, so a near tie may go either way.
        let lead_mb = due_mb * 1.01 - used_mb;
        if lead_mb < 0.0 { Pending::default() } else { pending.up_to_mb(headroom_mb.min(lead_mb + pending.largest.mb)) }
    }

    /// What the apps of a queue that is not above the waiting app would take.
    fn pending_in(&self, queue: &'a Queue) -> Pending {
        let is_touched = self.changes.killed.iter().any(|killed| queue.path.contains(&killed.app.queue));
        let key = (queue.key(), self.room_change());
        if let Some(known) = self.survey.pending.borrow().get(&key).filter(|_| !is_touched) {
            return *known;
        }
        let pending = match queue.kind {
            QueueKind::Parent => {
                self.survey.children(queue).iter().fold(Pending::default(), |sum, child| sum + self.pending_in(child))
            }
            QueueKind::Leaf => {
                let may_be_admitted = is_touched || self.has_more_nodes();
                let contenders = self.survey.contenders_in(&queue.path).iter();
                let rivals = contenders.filter(|rival| self.competes(rival) && (may_be_admitted || !rival.is_held()));
                self.within_user_limits(Some(queue), rivals.map(|rival| (rival, rival.count)))
            }
        };
        if !is_touched {
            self.survey.pending.borrow_mut().insert(key, pending);
        }
        pending
    }

    /// The other apps that have nodes reserved in the partition.
    pub fn reserving(&self) -> impl Iterator<Item = &'a Contender<'a>> {
        let all = self.survey.reserving.iter().filter_map(|(queue, at)| self.survey.contenders_in(queue).get(*at));
        all.filter(|other| other.partition == *self.partition && !self.is_waiter(other) && !self.is_killed(other.app))
    }
}
