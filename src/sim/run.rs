//! Runs a scenario to its end, with no console.

use std::time::Duration;

use super::outcome::collector::OutcomeCollector;
use super::report::{SimulationReport, StopReason, UnfinishedApps};
use super::scenario::{Scenario, limits};
use super::world::World;
use crate::model::time::Time;
use crate::model::units::count;
use crate::scheduler::event_record::{EventRecord, RecordedEvent};

/// How long a scenario that never ends is run, unless the caller gives a time.
const ENDLESS_RUN: Duration = Duration::from_secs(600);
/// How many steps pass between two reports of progress.
const STEPS_PER_PROGRESS: u64 = 2_048;

/// A run would exceed one of the [`limits`].
#[derive(Debug, thiserror::Error)]
pub enum RunTooLarge {
    #[error("a run may last {} at most; give a shorter --until", humantime::format_duration(*.0))]
    Time(Duration),
    #[error(
        "this run would submit about {} tasks, and the limit is {}; give a shorter --until",
        count(*.0 as i64),
        count(limits::TASKS_IN_A_RUN as i64)
    )]
    Tasks(f64),
}

/// A simulation that runs without a console, as fast as it can.
pub struct SimulationRun {
    world: World,
    until: Time,
    /// An estimate of how many tasks the run submits.
    tasks: f64,
}

/// How far a run has come.
#[derive(Clone, Copy)]
pub struct RunProgress {
    pub now: Time,
    /// The part of the run that is done, from 0 to 1. It is measured by tasks or by time, whichever is further.
    pub share: f64,
}

impl SimulationRun {
    pub fn new(scenario: Scenario, until: Option<Duration>) -> Result<Self, RunTooLarge> {
        let span = until.unwrap_or(if scenario.is_endless() { ENDLESS_RUN } else { scenario.longest_run() });
        let batches = scenario.jobs.iter().flat_map(|job| &job.waves).flat_map(|wave| &wave.batches);
        let tasks = scenario.expected_tasks(span) + batches.map(|batch| f64::from(batch.count.get())).sum::<f64>();
        if span > scenario.longest_run() {
            Err(RunTooLarge::Time(scenario.longest_run()))
        } else if tasks > limits::TASKS_IN_A_RUN as f64 {
            Err(RunTooLarge::Tasks(tasks))
        } else {
            Ok(Self { world: World::new(scenario), until: Time(0) + span, tasks })
        }
    }

    /// Runs until the time is up, nothing more can happen, or `on_record` fails.
    pub fn finish<E>(
        mut self,
        mut on_record: impl FnMut(&World, EventRecord) -> Result<(), E>,
        mut on_progress: impl FnMut(RunProgress),
    ) -> Result<SimulationReport, E> {
        let mut collector = OutcomeCollector::default();
        let mut unfinished = UnfinishedApps::default();
        let mut steps = 0_u64;
        let stopped = loop {
            let mut result = Ok(());
            self.world.take_records(|world, record| {
                if let RecordedEvent::Engine(event) = &record.event {
                    collector.observe(world, record.time, event);
                }
                unfinished.observe(&record);
                if result.is_ok() {
                    result = on_record(world, record);
                }
            });
            result?;
            match self.world.next_instant() {
                None => break StopReason::Idle,
                Some(_) if self.world.now() >= self.until => break StopReason::Time,
                Some(next) => {
                    collector.sample_waits(&self.world, next.min(self.until));
                    self.world.step_to(next.min(self.until));
                }
            }
            steps += 1;
            if steps.is_multiple_of(STEPS_PER_PROGRESS) {
                on_progress(self.progress());
            }
        };
        Ok(SimulationReport::new(&self.world, stopped, collector.finish(&self.world), unfinished))
    }

    fn progress(&self) -> RunProgress {
        let now = self.world.now();
        let finished = self.world.state().total.finished;
        RunProgress { now, share: (finished as f64 / self.tasks).max(now.0 as f64 / self.until.0 as f64).min(1.0) }
    }
}
