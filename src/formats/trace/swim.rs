//! SWIM's tables give only when each job came and how many bytes it moved. The rest is a model.

use std::num::NonZeroU32;
use std::time::Duration;

use super::{Budget, DEFAULT_SIZE, FORMATS, Flaw, MAP_PRIORITY, REDUCE_PRIORITY, Trace, clipped};
use crate::model::app::AskPriority;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units::{count, memory};
use crate::scheduler::admission::{Master, Submission};
use crate::sim::job::{Batch, Job, Start, Wave};
use crate::sim::scenario::limits;

const MIB: u64 = 1 << 20;
const INPUT_PER_MAP: u64 = 64 * MIB;
const BYTES_PER_REDUCE: u64 = 1024 * MIB;
const BYTES_PER_SECOND: u64 = 8 * MIB;
const START_UP: Duration = Duration::from_secs(2);
const MOST_BYTES: u64 = 1 << 60;

pub(super) fn read(text: &str) -> Result<Trace, Flaw> {
    let (mut jobs, mut budget) = (Vec::new(), Budget::default());
    let default = Text::from("default");
    for (row, line) in text.lines().flat_map(|line| line.split('\r')).zip(1..).filter(|(row, _)| !row.trim().is_empty())
    {
        let job = job(row, &default).and_then(|job| budget.spend(&job, 1).map(|()| job));
        jobs.push(job.map_err(|problem| Flaw { line, problem })?);
    }
    Ok(Trace { jobs, notes: vec![model().into()], ..Trace::default() })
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

fn job(row: &str, default: &Text) -> Result<Job, String> {
    let cells: Vec<_> = row.split('\t').map(|cell| cell.trim().trim_matches('"')).collect();
    let [name, at, gap, input, shuffle, output, ..] = cells[..] else {
        return Err(format!(
            "a SWIM line has at least 6 fields with tabs between (job, second, gap, and bytes of input, shuffle and \
             output), and this has {}; {FORMATS}",
            cells.len()
        ));
    };
    let at = number(at, "2, the second of submission", limits::TIME_OF_JOBS.as_secs())?;
    number(gap, "3, the seconds since the last job", limits::TIME_OF_JOBS.as_secs())?;
    let input = number(input, "4, the bytes of input", MOST_BYTES)?;
    let shuffle = number(shuffle, "5, the bytes shuffled", MOST_BYTES)?;
    let output = number(output, "6, the bytes of output", MOST_BYTES)?;

    let reduces = (shuffle + output + BYTES_PER_REDUCE / 2) / BYTES_PER_REDUCE;
    let waves = vec![
        wave(Start::After(Duration::ZERO), MAP_PRIORITY, input.div_ceil(INPUT_PER_MAP), input),
        wave(Start::AfterEarlierWaves, REDUCE_PRIORITY, reduces, shuffle + output),
    ];
    let submission = Submission {
        name: name.into(),
        user: default.clone(),
        queue: default.clone(),
        master: Master::Task(DEFAULT_SIZE),
        ..Submission::default()
    };
    Ok(Job { linger: Duration::ZERO, at: Time(0) + Duration::from_secs(at), submission, waves })
}

fn number(cell: &str, field: &str, most: u64) -> Result<u64, String> {
    // A spreadsheet writes a large number as 7.55E+12.
    let rounded = || {
        cell.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64)
    };
    cell.parse().ok().or_else(rounded).filter(|number| *number <= most).ok_or_else(|| {
        format!("field {field}, must be a whole number from 0 to {}, not `{}`", count(most as i64), clipped(cell))
    })
}

/// At least one task, with `bytes` shared evenly.
fn wave(start: Start, priority: i32, tasks: u64, bytes: u64) -> Wave {
    let count = NonZeroU32::new(tasks.try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN);
    let millis = u128::from(bytes) * 1000 / u128::from(BYTES_PER_SECOND) / u128::from(count.get());
    let batch = Batch { count, host: None, duration: START_UP + Duration::from_millis(millis as u64) };
    Wave { start, priority: AskPriority(priority), size: DEFAULT_SIZE, batches: vec![batch] }
}
