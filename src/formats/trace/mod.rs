//! Workload traces: the JSON of Hadoop's Scheduler Load Simulator (SLS), and SWIM's tables.

mod fields;
pub mod observed;
mod sls;
mod swim;
mod swim_table;
#[cfg(test)]
mod tests;

use crate::model::text::Text;
use crate::model::units::count;
use crate::scheduler::state::size::Size;
use crate::sim::job::Job;
use crate::sim::scenario::limits;

/// Of a task or a master whose size a trace leaves out.
const DEFAULT_SIZE: Size = Size::new(1024, 1);
const MAP_PRIORITY: i32 = 20;
const REDUCE_PRIORITY: i32 = 10;
const MOST_JOBS: u64 = 300_000;
/// A batch takes memory, while the tasks in it take none.
const MOST_BATCHES: u64 = 1_500_000;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// In order of submission.
    pub jobs: Vec<Job>,
    /// How many nodes it asks for. Node `i` is `node<i>`, in `/rack<i mod racks>`.
    pub nodes: Option<u32>,
    /// At least one, where it gives `nodes`.
    pub racks: Option<u32>,
    /// Those that its tasks prefer, in order of name.
    pub hosts: Vec<Host>,
    /// What a reader of the results should know: the model, and whatever was left out.
    pub notes: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: Text,
    /// Such as `/rack1`.
    pub rack: Option<Text>,
}

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct Error {
    file: Text,
    line: usize,
    problem: Text,
}

/// A problem on a line, counted from 1.
struct Flaw {
    line: usize,
    problem: String,
}

/// Tells the formats apart by content. `name` is what errors and notes call the file.
pub fn read(name: &str, text: &str) -> Result<Trace, Error> {
    let read = match text.trim_start().chars().next() {
        Some('{' | '[') => sls::read(name, text),
        Some('<') => Err(Flaw { line: 1, problem: format!("this is XML, not a workload; {FORMATS}") }),
        Some(_) => swim::read(text),
        None => Err(Flaw { line: 1, problem: format!("the file is empty; {FORMATS}") }),
    };
    let mut trace =
        read.map_err(|Flaw { line, problem }| Error { file: name.into(), line, problem: problem.into() })?;
    trace.jobs.sort_by_key(|job| job.at);
    Ok(trace)
}

const FORMATS: &str = "a workload is SLS JSON, a SWIM table or a recording";

/// Counts what a trace holds before it is built, so that a huge one is refused at once.
#[derive(Default)]
struct Budget {
    jobs: u64,
    batches: u64,
    tasks: u64,
}

impl Budget {
    fn spend(&mut self, job: &Job, copies: u64) -> Result<(), String> {
        let batches = job.waves.iter().flat_map(|wave| &wave.batches);
        let tasks: u64 = batches.clone().map(|batch| u64::from(batch.count.get())).sum();
        if tasks > limits::TASKS_PER_APP as u64 {
            let tasks = count(tasks as i64);
            let most = count(limits::TASKS_PER_APP);
            return Err(format!("this job has {tasks} tasks, and the limit is {most}; split it"));
        }
        self.jobs += copies;
        self.batches += copies * batches.count() as u64;
        self.tasks += copies * tasks;
        let totals = [
            (self.jobs, MOST_JOBS, "jobs"),
            (self.tasks, limits::TASKS_IN_A_RUN, "tasks"),
            (self.batches, MOST_BATCHES, "entries for tasks"),
        ];
        totals.into_iter().find(|(total, most, _)| total > most).map_or(Ok(()), |(_, most, what)| {
            Err(format!("here the trace passes the limit of {} {what}; use a part of it", count(most as i64)))
        })
    }
}

/// Someone else's text, short enough for a message.
fn clipped(text: &str) -> String {
    text.chars().take(40).collect()
}
