//! Why an app waits, on a cluster whose scheduler does not say.
//!
//! Each rule names one obstacle. They are tried from the hardest to the softest, so a limit is
//! named only when nothing harder stands behind it; the others that apply are listed after it.

mod admission;
mod fixes;
mod holders;
mod limits;
mod room;

use std::cell::OnceCell;

use self::room::Rooms;
use crate::model::app::{App, AppState, Ask};
use crate::model::cause::{Cause, Explanation, Wait};
use crate::model::cluster::Counted;
use crate::model::queue::{Queue, QueueKey, QueueUser};
use crate::model::resources::Resources;
use crate::model::snapshot::Snapshot;
use crate::model::time::Since;
use crate::model::units;

type Rule = fn(&Case) -> Option<Explanation>;

/// After any of these, nothing else matters.
const DECISIVE: [Rule; 6] = [
    admission::unadmitted,
    admission::launching,
    room::no_usable_nodes,
    room::partition_unusable,
    room::too_large,
    limits::larger_than_queue,
];
const OBSTACLES: [Rule; 6] = [
    room::no_room,
    limits::queue_max,
    admission::max_running_apps,
    admission::queue_masters,
    admission::user_masters,
    limits::user_limit,
];
/// These explain a wait only when nothing else does.
const LAST_RESORTS: [Rule; 4] = [room::reserved, room::overdrawn, room::locality, room::avoided];

/// One app's most urgent ask, and its surroundings.
struct Case<'a> {
    snapshot: &'a Snapshot,
    rooms: &'a Rooms,
    app: &'a App,
    ask: &'a Ask,
    /// What one task needs, of what the scheduler counts.
    need: Resources,
    /// Sizes and limits are rounded up to a multiple of this.
    step_mb: i64,
}

/// Every app that waits.
pub fn waits(snapshot: &Snapshot) -> Vec<Wait> {
    let rooms = OnceCell::new();
    let wait = |app: &App| {
        let unseen = Ask { count: 1, ..Ask::default() };
        let ask = app
            .asks
            .iter()
            .flatten()
            .next()
            .or(matches!(app.state, AppState::Submitted | AppState::Accepted).then_some(&unseen))?;
        let diagnosed = || explain(snapshot, rooms.get_or_init(|| Rooms::of(snapshot)), app, ask);
        let oldest = app.asks.iter().flatten().filter_map(|ask| ask.since).min_by_key(|since| since.time());
        Some(Wait {
            app: app.id.clone(),
            since: oldest.or(app.submitted.map(Since::Exactly)),
            tasks: app.pending_tasks(),
            explanation: ask.explanation.clone().unwrap_or_else(diagnosed),
        })
    };
    snapshot.apps.iter().filter(|app| app.state.is_live()).filter_map(|app| wait(app)).collect()
}

/// Whether a closer look at the app could improve on this verdict.
pub fn needs_evidence(wait: &Wait) -> bool {
    matches!(wait.explanation.cause, Cause::Unknown | Cause::Blacklisted)
}

fn explain(snapshot: &Snapshot, rooms: &Rooms, app: &App, ask: &Ask) -> Explanation {
    let cluster = snapshot.cluster.get();
    let step_mb = cluster.and_then(|cluster| cluster.step_mb).unwrap_or(1024).max(1);
    let mut need = ask.size.clone().unwrap_or_else(|| Resources::new(step_mb, 1));
    // The memory-only calculator gives every ask one core, so a larger one proves the other.
    if cluster.is_none_or(|cluster| cluster.counted == Counted::MemoryOnly)
        && need.vcores <= 1
        && need.extras.is_empty()
    {
        need.vcores = 0;
    }
    let case = Case { snapshot, rooms, app, ask, need, step_mb };
    let first_of = |rules: &[Rule]| rules.iter().find_map(|rule| rule(&case));
    first_of(&DECISIVE)
        .or_else(|| case.obstacles())
        .or_else(|| first_of(&LAST_RESORTS))
        .unwrap_or_else(|| case.unknown())
}

impl Case<'_> {
    fn obstacles(&self) -> Option<Explanation> {
        let mut found = OBSTACLES.iter().filter_map(|rule| rule(self));
        let first = found.next()?;
        let others: Vec<&str> = found.map(|other| other.cause.into()).collect();
        Some(match others.as_slice() {
            [] => first,
            _ => Explanation {
                detail: format!("{} Also in its way: {}.", first.detail, others.join(", ")).into(),
                ..first
            },
        })
    }

    fn unknown(&self) -> Explanation {
        let mut detail = format!("A node has room for {}, and no limit that can be read is in the way.", self.wanted());
        let remarks =
            self.snapshot.evidence.get(&self.app.id).and_then(|reading| reading.get()).map(|found| &found.remarks);
        for remark in remarks.into_iter().flatten().chain(&self.app.diagnostics) {
            detail += &format!(" The scheduler says: {remark}");
        }
        Explanation { cause: Cause::Unknown, detail: detail.into(), fix: None }
    }

    /// Such as `its master of 2 GiB`.
    fn wanted(&self) -> String {
        let what = if self.is_unstarted() { "its master" } else { "a task" };
        match &self.ask.size {
            Some(size) if self.need.vcores > 0 => format!("{what} of {size}"),
            Some(size) => format!("{what} of {}", units::memory(size.memory_mb)),
            None => format!("{what} of the smallest size"),
        }
    }

    fn is_unstarted(&self) -> bool {
        self.app.state == AppState::Accepted
    }

    /// The app's queue in the ask's partition, then each one above it, up to the root.
    fn lineage(&self) -> impl DoubleEndedIterator<Item = &Queue> {
        let path = self.app.queue.raw();
        let ends = path.match_indices('.').map(|(at, _)| at).chain([path.len()]).rev();
        ends.filter_map(|end| {
            let key = QueueKey { partition: self.ask.partition.clone(), path: path[..end].into() };
            self.snapshot.queues.get(&key).map(AsRef::as_ref)
        })
    }

    fn queue(&self) -> Option<&Queue> {
        self.lineage().next().filter(|queue| queue.path == self.app.queue)
    }

    fn user(&self) -> Option<&QueueUser> {
        self.queue()?.users.iter().find(|user| user.name == self.app.user)
    }

    /// A reservation counts as used, but it is the very room that the app is waiting for.
    fn without_own_reservations(&self, used: &Resources) -> Resources {
        let own = self.app.reserved.clone().unwrap_or_default();
        Resources::new(used.memory_mb - own.memory_mb, used.vcores - own.vcores)
    }

    /// Only what the scheduler counts.
    fn show(&self, resources: &Resources) -> String {
        if self.need.vcores > 0 { resources.to_string() } else { units::memory(resources.memory_mb) }
    }

    /// How many times `limit` must grow for its cores to hold `held` and one more task; 0 if they do.
    fn core_shortfall(&self, held: &Resources, limit: &Resources) -> f64 {
        let needed = Some(held.vcores.saturating_add(self.need.vcores))
            .filter(|needed| self.need.vcores > 0 && *needed > limit.vcores);
        // The limit was rounded up from something that is not reported.
        needed.map_or(0.0, |needed| needed as f64 / (limit.vcores as f64 - 1.0).max(0.5))
    }
}

fn explanation(cause: Cause, mut detail: String, fix: String) -> Option<Explanation> {
    detail.truncate(detail.trim_end().len());
    Some(Explanation { cause, detail: detail.into(), fix: Some(fix.into()) })
}

fn memory_mb(of: Option<&Resources>) -> Option<i64> {
    of.map(|resources| resources.memory_mb)
}

#[cfg(test)]
mod tests;
