//! Reads workload traces: the JSON of Hadoop's Scheduler Load Simulator (SLS), and the tables of the SWIM benchmark.

pub mod observed;
mod sls;
mod sls_fields;
mod swim;
mod swim_table;
#[cfg(test)]
mod tests;

use crate::model::text::Text;
use crate::model::units::count;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::sim::scenario::limits;
use crate::sim::trace_job::ScenarioJob;

/// The size of a task or a master for which a trace gives none.
const DEFAULT_SIZE: ResourceSize = ResourceSize::new(1024, 1);
const MAP_PRIORITY: i32 = 20;
const REDUCE_PRIORITY: i32 = 10;
const MAX_JOBS: u64 = 300_000;
/// The most batches of identical tasks in a trace. Each batch takes memory, however many tasks it has.
const MAX_BATCHES: u64 = 1_500_000;

/// The jobs of a workload, and what it says about the cluster that they ran on.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The jobs, in order of submission.
    pub jobs: Vec<ScenarioJob>,
    /// How many nodes the trace asks for. Node `i` is `node<i>`, in `/rack<i mod racks>`.
    pub nodes: Option<u32>,
    /// How many racks the trace asks for. There is at least one whenever `nodes` is set.
    pub racks: Option<u32>,
    /// The hosts that tasks prefer, in order of name.
    pub hosts: Vec<TraceHost>,
    /// What a reader of the results should know: how tasks were modelled, and what was left out.
    pub notes: Vec<Text>,
}

/// A host that a task of the trace prefers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceHost {
    pub name: Text,
    /// The path of its rack, such as `/rack1`.
    pub rack: Option<Text>,
}

/// Why a trace cannot be read, with the file and the line.
#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct TraceError {
    file: Text,
    line: usize,
    problem: Text,
}

/// A problem on a line, counted from 1.
struct LineError {
    line: usize,
    problem: String,
}

/// Reads a trace, and detects its format from the content. `name` is what errors and notes call the file.
pub fn read(name: &str, text: &str) -> Result<Trace, TraceError> {
    let read = match text.trim_start().chars().next() {
        Some('{' | '[') => sls::read(name, text),
        Some('<') => Err(LineError { line: 1, problem: format!("this is XML, not a workload; {FORMATS}") }),
        Some(_) => swim::read(text),
        None => Err(LineError { line: 1, problem: format!("the file is empty; {FORMATS}") }),
    };
    let mut trace =
        read.map_err(|LineError { line, problem }| TraceError { file: name.into(), line, problem: problem.into() })?;
    trace.jobs.sort_by_key(|job| job.at);
    Ok(trace)
}

/// The hint for a file that is in none of the formats.
const FORMATS: &str = "a workload is SLS JSON, a SWIM table or a recording";

/// Counts what a trace holds before it is built, so that a huge one is refused at once.
#[derive(Default)]
struct TraceBudget {
    jobs: u64,
    batches: u64,
    tasks: u64,
}

impl TraceBudget {
    /// Counts `copies` of `job`, and fails if that exceeds a limit.
    fn spend(&mut self, job: &ScenarioJob, copies: u64) -> Result<(), String> {
        let batches = job.waves.iter().flat_map(|wave| &wave.batches);
        let tasks: u64 = batches.clone().map(|batch| u64::from(batch.count.get())).sum();
        if tasks > limits::TASKS_PER_APP as u64 {
            let tasks = count(tasks as i64);
            let limit = count(limits::TASKS_PER_APP);
            return Err(format!("this job has {tasks} tasks, and the limit is {limit}; split it"));
        }
        self.jobs += copies;
        self.batches += copies * batches.count() as u64;
        self.tasks += copies * tasks;
        let totals = [
            (self.jobs, MAX_JOBS, "jobs"),
            (self.tasks, limits::TASKS_IN_A_RUN, "tasks"),
            (self.batches, MAX_BATCHES, "task entries"),
        ];
        totals.into_iter().find(|(total, limit, _)| total > limit).map_or(Ok(()), |(_, limit, what)| {
            Err(format!("at this line the trace exceeds the limit of {} {what}; use a part of it", count(limit as i64)))
        })
    }
}

/// Shortens text from a trace, so that a message can quote it.
fn clipped(text: &str) -> String {
    text.chars().take(40).collect()
}
