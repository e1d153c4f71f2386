//! Measures a run from its events. It costs a few look-ups for each task.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::curve::Gauge;
use super::ledger::{AppTimes, Cohort, Lane, Traits, sum_up};
use super::{Curves, Outcome};
use crate::model::cause::Cause;
use crate::model::queue::QueuePath;
use crate::model::task::Role;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::admission::Submission;
use crate::scheduler::event::{AppEnding, Event, Locality, NodeEvent, TaskEvent};
use crate::scheduler::keys::{AppKey, LeafKey};
use crate::scheduler::state::ask::{Request, TaskRef};
use crate::scheduler::state::run::{self, Fate};
use crate::sim::world::World;

/// Between samples of why asks wait, at the least. It shares no factor with a heartbeat.
const SAMPLE_MS: i64 = 97;
/// Samples are further apart the more asks each must explain, and the longer the run has been.
const SAMPLE_MS_PER_ASK: i64 = 20;
const HOUR_MS: i64 = 3_600_000;

#[derive(Default)]
pub struct Tally {
    cohorts: Vec<Cohort>,
    cohorts_by_traits: BTreeMap<Traits, usize>,
    lanes: Vec<Lane>,
    lanes_by_cohort: FxHashMap<(usize, i32), usize>,
    apps: FxHashMap<AppKey, LiveApp>,

    jobs_seen: usize,
    all: Curves,
    /// By leaf.
    queues: Vec<Option<Curves>>,
    size_mb: (i64, Gauge),
    largest_mb: i64,
    next_sample: Time,
}

struct LiveApp {
    cohort: usize,
    queue: LeafKey,
    submitted: Time,
    has_started: bool,
    /// In order of priority.
    parts: Vec<Part>,
}

/// An app's tasks of one priority.
struct Part {
    priority: i32,
    lane: usize,
    /// How many were asked for at each time. They are taken to be placed in that order.
    waiting: VecDeque<(Time, u64)>,
    has_started: bool,
    last_end: Time,
    /// The last limit on room that a sample found it at.
    limit: Option<Cause>,
}

impl Part {
    /// Takes the task that has waited longest, and says since when.
    fn take_waiting(&mut self) -> Option<Time> {
        let (since, count) = self.waiting.front_mut()?;
        *count -= 1;
        let since = *since;
        self.waiting.pop_front_if(|(_, count)| *count == 0);
        Some(since)
    }
}

fn millis(from: Time, to: Time) -> u64 {
    to.0.abs_diff(from.0)
}

impl Tally {
    pub fn see(&mut self, world: &World, now: Time, event: &Event) {
        match event {
            Event::Task(task, event) => self.see_task(now, task, event),
            Event::AppAdded { app, name, queue } => {
                let cohort = self.enrol(world, name, Some(world.state().queue(*queue).path.clone()));
                self.queues.resize(self.queues.len().max(queue.index() + 1), None);
                self.queues[queue.index()].get_or_insert_default();
                self.apps
                    .insert(*app, LiveApp { cohort, queue: *queue, submitted: now, has_started: false, parts: vec![] });
            }
            Event::AppRejected { name, .. } => _ = self.enrol(world, name, None),
            Event::AppRemoved { app, ending, .. } => {
                let Some(app) = self.apps.remove(app).filter(|_| *ending == AppEnding::Finished) else { return };
                self.cohorts[app.cohort].apps.completions.push(millis(app.submitted, now));
                for part in app.parts {
                    self.lanes[part.lane].apps.completions.push(millis(app.submitted, part.last_end));
                }
            }
            Event::Node(_, NodeEvent::Joined | NodeEvent::Lost) => {
                let size_mb = world.state().nodes.live_size().memory_mb;
                let (before, gauge) = &mut self.size_mb;
                gauge.add(now, size_mb - std::mem::replace(before, size_mb));
                self.largest_mb = self.largest_mb.max(size_mb);
            }
            _ => {}
        }
    }

    /// Counts a newly submitted app in its cohort.
    fn enrol(&mut self, world: &World, name: &Text, queue: Option<QueuePath>) -> usize {
        let scenario = world.scenario();
        let job = scenario.jobs.get(self.jobs_seen).map(|job| &job.submission).filter(|next| next.name == *name);
        self.jobs_seen += usize::from(job.is_some());
        let streams = scenario.workloads.iter().map(|workload| &workload.submission);
        let traits = match job.into_iter().chain(streams).find(|submission| submission.name == *name) {
            Some(Submission { user, queue: sent_to, priority, .. }) => {
                Traits { queue, sent_to: sent_to.clone(), user: user.clone(), priority: priority.unwrap_or_default().0 }
            }
            None => Traits { queue, sent_to: "default".into(), user: "nobody".into(), priority: 0 },
        };
        let cohort = *self.cohorts_by_traits.entry(traits).or_insert_with_key(|traits| {
            self.cohorts.push(Cohort { traits: traits.clone(), apps: AppTimes::default() });
            self.cohorts.len() - 1
        });
        self.cohorts[cohort].apps.submitted += 1;
        cohort
    }

    fn see_task(&mut self, now: Time, task: &TaskRef, event: &TaskEvent) {
        let Some(app) = self.apps.get_mut(&task.app) else { return };
        let priority = task.priority.0;
        let position = app.parts.binary_search_by_key(&priority, |part| part.priority).unwrap_or_else(|position| {
            let lane = *self.lanes_by_cohort.entry((app.cohort, priority)).or_insert_with(|| {
                self.lanes.push(Lane { cohort: app.cohort, priority, ..Lane::default() });
                self.lanes.len() - 1
            });
            self.lanes[lane].apps.submitted += 1;
            let part =
                Part { priority, lane, waiting: VecDeque::new(), has_started: false, last_end: now, limit: None };
            app.parts.insert(position, part);
            position
        });
        let part = &mut app.parts[position];
        let lane = &mut self.lanes[part.lane];
        let (pending, used_mb) = match *event {
            TaskEvent::Submitted { count } => {
                part.waiting.push_back((now, count));
                (count as i64, 0)
            }
            TaskEvent::Placed { locality, .. } => {
                let waited = millis(part.take_waiting().unwrap_or(now), now);
                lane.task_waits.push(waited.try_into().unwrap_or(u32::MAX));
                if !std::mem::replace(&mut part.has_started, true) {
                    lane.apps.waits.push(millis(app.submitted, now));
                }
                if task.role != Role::Master && !std::mem::replace(&mut app.has_started, true) {
                    self.cohorts[app.cohort].apps.waits.push(millis(app.submitted, now));
                }
                lane.local += u64::from(locality == Locality::Local);
                lane.with_hosts += u64::from(locality != Locality::NoPreference);

                (-1, task.size.memory_mb)
            }
            TaskEvent::Cancelled => (-i64::from(part.take_waiting().is_some()), 0),
            TaskEvent::Ended { fate, started, .. } => {
                let is_final = matches!(fate, Fate::Reported(run::Outcome::Succeeded | run::Outcome::Killed));
                lane.lost_ms += if is_final { 0 } else { now.0 - started.0 };
                lane.preemptions += u64::from(fate == Fate::Preempted);
                part.last_end = now;
                (0, -task.size.memory_mb)
            }
            _ => return,
        };
        lane.pending.add(now, pending);
        lane.used_mb.add(now, used_mb);
        self.all.add(now, used_mb, pending);
        self.queues[app.queue.index()].get_or_insert_default().add(now, used_mb, pending);
    }

    /// Notes why each ask waits, if the world is about to stay as it is past the time for a sample.
    pub fn pass(&mut self, world: &World, until: Time) {
        if until <= self.next_sample {
            return;
        }
        let state = world.state();
        let gap = (SAMPLE_MS + SAMPLE_MS_PER_ASK * state.asks.len() as i64) * (1 + state.now.0 / HOUR_MS);
        let gap = if state.asks.is_empty() { SAMPLE_MS } else { gap };
        let covered = millis(self.next_sample, until).next_multiple_of(gap as u64);
        self.next_sample.0 += covered as i64;
        let policy = world.engine().policy();
        let mut free_mb = (state.nodes.live_size() - state.total.used).memory_mb;
        for (key, ask) in &state.asks {
            let Request { app, priority, size, .. } = ask.request;
            let Some(parts) = self.apps.get_mut(&app).map(|app| &mut app.parts) else { continue };
            let Ok(position) = parts.binary_search_by_key(&priority.0, |part| part.priority) else { continue };
            let part = &mut parts[position];
            let cause = policy.explain(state, key).cause();
            let pending = ask.pending() as i64;
            let mut explained = ask.pending() as i64;
            match cause {
                Cause::QueueMax | Cause::UserLimit => part.limit = Some(cause),
                Cause::ClusterFull => part.limit = None,
                // That is the next task's cause. Those that there is no room for wait for the room.
                Cause::AwaitingHeartbeat => {
                    let allowed = part.limit.and_then(|_| policy.headroom(state, app));
                    let room_mb = allowed.map_or(free_mb, |allowed| allowed.memory_mb.min(free_mb));
                    explained = (room_mb / size.memory_mb.max(1)).clamp(0, pending);
                    free_mb -= explained * size.memory_mb;
                }
                _ => {}
            }
            let shares = [(cause, explained), (part.limit.unwrap_or(Cause::ClusterFull), pending - explained)];
            for (cause, tasks) in shares.into_iter().filter(|(_, tasks)| *tasks > 0) {
                *self.lanes[part.lane].sampled_waits.entry(cause).or_default() += covered as f64 * tasks as f64;
            }
        }
    }

    pub fn finish(mut self, world: &World) -> Outcome {
        let end = world.now();
        self.queues.iter_mut().flatten().chain([&mut self.all]).for_each(|curves| curves.add(end, 0, 0));
        let leaves = world.state().queues.iter().zip(self.queues);
        Outcome {
            groups: sum_up(&self.cohorts, &self.lanes, end, self.size_mb.1.area(end)),
            all: self.all,
            queues: leaves.filter_map(|(leaf, curves)| Some((leaf.path.clone(), curves?))).collect(),
            size_mb: self.largest_mb,
        }
    }
}
