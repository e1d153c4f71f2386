//! SWIM's tables give only when each job came and how many bytes it moved. The rest is a model.

use std::num::NonZeroU32;
use std::time::Duration;

use super::swim_table::{self, Row};
use super::{Budget, DEFAULT_SIZE, Flaw, MAP_PRIORITY, REDUCE_PRIORITY, Trace};
use crate::model::app::AskPriority;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units::memory;
use crate::scheduler::admission::{Master, Submission};
use crate::sim::job::{Batch, Job, Start, Wave};

const MIB: u64 = 1 << 20;
const INPUT_PER_MAP: u64 = 64 * MIB;
const BYTES_PER_REDUCE: u64 = 1024 * MIB;
const BYTES_PER_SECOND: u64 = 8 * MIB;
const START_UP: Duration = Duration::from_secs(2);

pub(super) fn read(text: &str) -> Result<Trace, Flaw> {
    let mut jobs = Vec::new();
    let mut budget = Budget::default();
    let default = Text::from("default");
    let left_out = swim_table::read(text, |row| {
        let job = job(&row, &default);
        budget.spend(&job, 1).map(|()| jobs.push(job))
    })?;
    let notes = [model()].into_iter().chain(left_out).map(Text::from).collect();
    Ok(Trace { jobs, notes, ..Trace::default() })
}

fn model() -> String {
    let [map, reduce, rate] = [INPUT_PER_MAP, BYTES_PER_REDUCE, BYTES_PER_SECOND].map(|n| memory((n / MIB) as i64));
    format!(
        "SWIM gives bytes and no durations, so tasks are modelled: a map for each {map} of input and, after the maps, \
         a reduce for each {reduce} of shuffle and output, with at least one of each. A task takes {} s, plus its \
         share of those bytes at {rate}/s. Tasks and masters take {} and 1 core, prefer no host, and run as user \
         default in queue default.",
        START_UP.as_secs(),
        memory(DEFAULT_SIZE.memory_mb),
    )
}

fn job(row: &Row, default: &Text) -> Job {
    let [input, shuffle, output] = row.bytes;
    let reduces = (shuffle + output + BYTES_PER_REDUCE / 2) / BYTES_PER_REDUCE;
    let waves = vec![
        wave(Start::After(Duration::ZERO), MAP_PRIORITY, input.div_ceil(INPUT_PER_MAP), input),
        wave(Start::AfterEarlierWaves, REDUCE_PRIORITY, reduces, shuffle + output),
    ];
    let submission = Submission {
        name: row.name.into(),
        user: default.clone(),
        queue: default.clone(),
        master: Master::Task(DEFAULT_SIZE),
        ..Submission::default()
    };
    Job { linger: Duration::ZERO, at: Time(0) + Duration::from_secs(row.second), submission, waves }
}

/// At least one task, with `bytes` shared evenly.
fn wave(start: Start, priority: i32, tasks: u64, bytes: u64) -> Wave {
    let count = NonZeroU32::new(tasks.try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN);
    let millis = u128::from(bytes) * 1000 / u128::from(BYTES_PER_SECOND) / u128::from(count.get());
    let batch = Batch { count, host: None, duration: START_UP + Duration::from_millis(millis as u64) };
    Wave { start, priority: AskPriority(priority), size: DEFAULT_SIZE, batches: vec![batch] }
}
