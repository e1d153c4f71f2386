//! One recorded app as a job: when it asked for each task, and how long each ran.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use super::history::{Ending, Run, Seen, size};
use crate::model::app::AskPriority;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::model::units::counted;
use crate::scheduler::admission::{Master, Submission};
use crate::scheduler::state::size::Size;
use crate::sim::job::{Batch, Job, Start, Wave};
use crate::sim::scenario::limits;

/// Apps and tasks are read at different moments, so their times agree only this well.
const SLACK: Duration = Duration::from_millis(1500);

type Shape = (AskPriority, Size);

/// Counts of what the recording left open.
#[derive(Default)]
pub(super) struct Guesses {
    begun_earlier: u64,
    cut_short: u64,
    never_started: u64,
    preempted: u64,
    left_out: u64,
}

impl Guesses {
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let guesses = [
            (self.begun_earlier, "app", "from before the recording: submitted at its start, with the work then left"),
            (self.cut_short, "task", "not seen to end: given the median length, or the time seen if that is longer"),
            (self.never_started, "task", "still waiting at the end: given the median length"),
            (self.preempted, "task", "taken to have been preempted and run again: only the last run counts"),
            (self.left_out, "app", "left out: no task of theirs was seen"),
        ];
        let made = guesses.into_iter().filter(|(number, ..)| *number > 0);
        made.map(|(number, noun, guess)| format!("{} {guess}.", counted(number, noun)))
    }
}

/// Tasks, with the time at which they were first known to be wanted.
struct Wanted {
    asked: Time,
    shape: Shape,
    batch: Batch,
    end: Time,
}

/// The length of the workers that were seen to end.
pub(super) fn median<'a>(runs: impl Iterator<Item = &'a Run>) -> Option<Duration> {
    let ended = runs.filter(|run| run.ending == Ending::Ended && run.role != Role::Master);
    let mut lengths: Vec<_> = ended.map(|run| run.end.since(run.start)).collect();
    lengths.sort_unstable();
    lengths.get(lengths.len() / 2).copied()
}

impl Seen {
    /// `typical` is the median task of the whole recording, which began at `start`.
    pub(super) fn job(&self, start: Time, typical: Option<Duration>, guesses: &mut Guesses) -> Option<Job> {
        let app = &self.app;
        let master = self.runs.values().filter(|run| run.role == Role::Master).min_by_key(|run| run.start);
        let wanted = self.wanted(start, typical, guesses);
        let Some(submitted) = app.submitted.filter(|_| master.is_some() || !wanted.is_empty()) else {
            guesses.left_out += 1;
            return None;
        };
        guesses.begun_earlier += u64::from(submitted < start);
        let began = master.map_or(submitted, |run| run.start).max(start);
        let last_end = wanted.iter().map(|tasks| tasks.end).max().unwrap_or(began);
        let submission = Submission {
            name: app.name.clone(),
            user: app.user.clone(),
            groups: Vec::new(),
            queue: app.queue.0.clone(),
            priority: app.priority,
            partition: Some(self.partition.clone()).filter(|partition| !partition.is_default()),
            master: master.map(|run| run.size).or(self.master_asked).map_or(Master::Outside, Master::Task),
        };
        let ended = app.finished.or(master.map(|run| run.end)).filter(|_| master.is_some());
        let linger = ended.map_or(Duration::ZERO, |ended| ended.since(last_end)).min(limits::TIME_OF_JOBS);
        Some(Job { at: Time(0) + submitted.since(start), submission, waves: waves(wanted, began), linger })
    }

    /// In order of starting, with those that its counter says were preempted marked so.
    fn workers(&self) -> Vec<Run> {
        let mut workers: Vec<_> = self.runs.values().filter(|run| run.role != Role::Master).copied().collect();
        workers.sort_by_key(|run| run.start);
        if workers.iter().all(|run| run.ending != Ending::Preempted) {
            for time in &self.preemptions {
                // Of those that ended about then, a scheduler would have taken the newest.
                let ended = workers.iter_mut().rev().filter(|run| run.ending == Ending::Ended);
                let distance = |run: &Run| run.end.0.abs_diff(time.0).max(2 * SLACK.as_millis() as u64);
                if let Some(run) = ended.min_by_key(|run| distance(run)) {
                    run.ending = Ending::Preempted;
                }
            }
        }
        workers
    }

    fn wanted(&self, start: Time, typical: Option<Duration>, guesses: &mut Guesses) -> Vec<Wanted> {
        let workers = self.workers();
        let longest_seen = workers.iter().map(|run| run.end.since(run.start)).max();
        let Some(typical) = median(workers.iter()).or(typical).or(longest_seen) else { return Vec::new() };
        let mut by_priority: BTreeMap<_, Vec<_>> = BTreeMap::new();
        workers.iter().for_each(|run| by_priority.entry(run.priority).or_default().push(*run));
        let waiting = self.asks.last().filter(|_| self.app.state.is_live()).map_or(&[][..], |(_, asks)| asks);
        waiting.iter().for_each(|ask| _ = by_priority.entry(ask.priority).or_default());

        let mut wanted = Vec::new();
        for (priority, runs) in by_priority {
            let demand = self.demand(priority, &runs);
            let first_wanting = |tasks| demand.get(demand.partition_point(|(_, total)| *total < tasks)).map(|at| at.0);
            let mut tasks = 0;
            for run in &runs {
                guesses.preempted += u64::from(run.ending == Ending::Preempted);
                guesses.cut_short += u64::from(run.ending == Ending::Unseen);
                let end = match run.ending {
                    Ending::Preempted => continue,
                    Ending::Unseen => run.end.max(run.start + typical),
                    Ending::Ended | Ending::NotYet => self.app.finished.map_or(run.end, |end| end.min(run.end)),
                };
                tasks += 1;
                let asked = first_wanting(tasks).map_or(run.start, |time| time.min(run.start)).max(start);
                let batch = batch(1, end.since(run.start.max(start)));
                wanted.push(Wanted { asked, shape: (priority, run.size), batch, end });
            }
            for ask in waiting.iter().filter(|ask| ask.priority == priority && ask.count > 0) {
                let asked = first_wanting(tasks + 1).or(demand.last().map(|at| at.0)).unwrap_or(start);
                let shape = (priority, size(ask.size.as_ref()));
                let batch = batch(ask.count, typical);
                guesses.never_started += u64::from(batch.count.get());
                wanted.push(Wanted { asked, shape, batch, end: Time(i64::MAX) });
            }
        }
        wanted.sort_by_key(|tasks| tasks.asked);
        wanted
    }

    /// How many tasks it had wanted in all by each time: those it had started and kept, and those waiting.
    fn demand(&self, priority: AskPriority, runs: &[Run]) -> Vec<(Time, i64)> {
        let mut lost: Vec<_> = runs.iter().filter(|run| run.ending == Ending::Preempted).map(|run| run.end).collect();
        lost.sort_unstable();
        let mut most = 0;
        let totals = self.asks.iter().map(|(time, asks)| {
            // A task that started just now may also be among those read as waiting.
            let started = runs.partition_point(|run| run.start + SLACK / 3 <= *time);
            let kept = started as i64 - lost.partition_point(|end| *end <= *time + SLACK) as i64;
            let waiting = asks.iter().filter(|ask| ask.priority == priority).map(|ask| ask.count);
            most = waiting.fold(kept, i64::saturating_add).max(most);
            (*time, most)
        });
        totals.collect()
    }
}

fn batch(count: i64, duration: Duration) -> Batch {
    let count = NonZeroU32::new(count.clamp(1, limits::TASKS_PER_APP) as u32).unwrap_or(NonZeroU32::MIN);
    Batch { count, host: None, duration: duration.clamp(Duration::from_millis(1), limits::TIME_OF_JOBS) }
}

/// Tasks first wanted when all earlier ones had ended are a new stage, which waits for those on any cluster.
fn waves(wanted: Vec<Wanted>, began: Time) -> Vec<Wave> {
    let mut waves: Vec<Wave> = Vec::new();
    let mut last_asked = began;
    let mut last_end = began;
    let mut is_staged = false;
    for Wanted { asked, shape: (priority, size), batch, end } in wanted {
        let is_with_last = !waves.is_empty() && asked <= last_asked + SLACK;
        let start = if !is_with_last && !waves.is_empty() && asked + SLACK >= last_end {
            is_staged = true;
            Start::AfterEarlierWaves
        } else if is_with_last || is_staged {
            Start::WithPrevious
        } else {
            Start::After(asked.since(began))
        };
        if start != Start::WithPrevious {
            last_asked = asked;
        }
        last_end = last_end.max(end);
        let joined =
            waves.iter().rposition(|wave| wave.start != Start::WithPrevious).filter(|_| start == Start::WithPrevious);
        let together = &mut waves[joined.unwrap_or(0)..];
        match together.iter_mut().find(|wave| joined.is_some() && (wave.priority, wave.size) == (priority, size)) {
            Some(wave) => wave.batches.push(batch),
            None => waves.push(Wave { start, priority, size, batches: vec![batch] }),
        }
    }
    waves
}
