//! Turns the rows of a SWIM table into jobs.
//!
//! A row gives only when a job was submitted and how many bytes it moved, so its tasks and their durations are
//! modelled.

use std::num::NonZeroU32;
use std::time::Duration;

use super::swim_table::{self, SwimRow};
use super::{DEFAULT_SIZE, LineError, MAP_PRIORITY, REDUCE_PRIORITY, Trace, TraceBudget};
use crate::model::app::AskPriority;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units::memory;
use crate::scheduler::admission::{MasterSpec, Submission};
use crate::sim::trace_job::{ScenarioJob, TaskBatch, Wave, WaveStart};

const MIB: u64 = 1 << 20;
const INPUT_PER_MAP: u64 = 64 * MIB;
const BYTES_PER_REDUCE: u64 = 1024 * MIB;
const BYTES_PER_SECOND: u64 = 8 * MIB;
/// The time that every task takes before it processes any bytes.
const START_UP: Duration = Duration::from_secs(2);

pub(super) fn read(text: &str) -> Result<Trace, LineError> {
    let mut jobs = Vec::new();
    let mut budget = TraceBudget::default();
    let default = Text::from("default");
    let skipped_lines = swim_table::read(text, |row| {
        let job = job(&row, &default);
        budget.spend(&job, 1).map(|()| jobs.push(job))
    })?;
    let notes = [model_note()].into_iter().chain(skipped_lines).map(Text::from).collect();
    Ok(Trace { jobs, notes, ..Trace::default() })
}

/// The note that tells the user how tasks are modelled.
fn model_note() -> String {
    let [map, reduce, rate] = [INPUT_PER_MAP, BYTES_PER_REDUCE, BYTES_PER_SECOND].map(|n| memory((n / MIB) as i64));
    format!(
        "SWIM gives bytes and no durations, so tasks are modelled. A job has a map for each {map} of input, and then \
         a reduce for each {reduce} of shuffle and output, with at least one of each. A task takes {} s, plus the time \
         to process its share of those bytes at {rate}/s. Tasks and masters use {} and 1 core, prefer no host, and run \
         as user default in queue default.",
        START_UP.as_secs(),
        memory(DEFAULT_SIZE.memory_mb),
    )
}

/// Models one job. `default` is the name of both its user and its queue.
fn job(row: &SwimRow, default: &Text) -> ScenarioJob {
    let [input, shuffle, output] = row.bytes;
    let reduces = (shuffle + output + BYTES_PER_REDUCE / 2) / BYTES_PER_REDUCE;
    let waves = vec![
        wave(WaveStart::After(Duration::ZERO), MAP_PRIORITY, input.div_ceil(INPUT_PER_MAP), input),
        wave(WaveStart::AfterEarlierWaves, REDUCE_PRIORITY, reduces, shuffle + output),
    ];
    let submission = Submission {
        name: row.name.into(),
        user: default.clone(),
        queue: default.clone(),
        master: MasterSpec::Task(DEFAULT_SIZE),
        ..Submission::default()
    };
    ScenarioJob { linger: Duration::ZERO, at: Time(0) + Duration::from_secs(row.second), submission, waves }
}

/// A wave of at least one task, with `bytes` shared evenly among the tasks.
fn wave(start: WaveStart, priority: i32, tasks: u64, bytes: u64) -> Wave {
    let count = NonZeroU32::new(tasks.try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN);
    let millis = u128::from(bytes) * 1000 / u128::from(BYTES_PER_SECOND) / u128::from(count.get());
    let batch = TaskBatch { count, host: None, duration: START_UP + Duration::from_millis(millis as u64) };
    Wave { start, priority: AskPriority(priority), size: DEFAULT_SIZE, batches: vec![batch] }
}
