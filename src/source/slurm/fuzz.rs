//! The fuzzer's target for all that Slurm's commands print.

use std::sync::Arc;

use super::client::{JobCoverage, JobList};
use super::rows::{self, JobCounts};
use super::why::{JobExplainer, SlurmState};
use super::wire::cluster::{self, SlurmSettings};
use super::wire::jobs::{self, SqueueParser};
use super::wire::limits::SlurmLimits;
use super::wire::statistics::ControllerStatistics;
use super::wire::{FieldSeparator, nodes};
use crate::model::time::Time;

/// Reads the input as the outputs of Slurm's commands, with a form feed between two of them, and makes every row from it.
pub fn outputs(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut outputs = text.split('\u{c}');
    let mut next = || outputs.next().unwrap_or_default();
    let separator = || FieldSeparator("\u{1f}".into());
    let mut squeue = SqueueParser::new(separator());
    let mut unread = next().as_bytes().to_vec();
    squeue.take_rows(&mut unread);
    let mut jobs = squeue.finish(&unread).unwrap_or_default();
    jobs.extend(jobs::from_sacct(next(), &separator()).into_iter().flatten());
    let state = SlurmState {
        list: Arc::new(JobList { jobs, coverage: JobCoverage::Whole }),
        nodes: Arc::new(nodes::from_sinfo(next(), &separator()).unwrap_or_default()),
        partitions: Arc::new(cluster::partitions(next()).unwrap_or_default()),
        settings: Arc::new(SlurmSettings::parse(next()).unwrap_or_default()),
        limits: Arc::new(SlurmLimits::parse(next())),
        reservations: Arc::new(cluster::reservations(next())),
        licences: cluster::licences(next()),
        now: Time(1_800_000_000_000),
    };
    ControllerStatistics::parse(next()).as_ref().map(ControllerStatistics::time_scheduling);
    make_every_row(&state);
}

fn make_every_row(state: &SlurmState) {
    let memory = state.settings.memory_scheduling();
    let counts = JobCounts::of(&state.list);
    let nodes: Vec<_> = state.nodes.iter().map(|node| rows::node(node, Some(&counts), memory)).collect();
    rows::totals(&nodes, Some(&counts));
    let explainer = JobExplainer::new(state);
    for job in &state.list.jobs {
        rows::app(job, explainer.explain(job), memory);
        rows::tasks(job, memory).for_each(drop);
    }
    for partition in state.partitions.iter() {
        rows::queue(partition, &state.nodes, &state.list, memory);
    }
    rows::accounts(&state.limits, memory).for_each(drop);
}
