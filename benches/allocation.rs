//! Capacity and Fair beside YARN's own, in allocations a second: `cargo bench --bench allocation`.
//! It needs what `tests/yarn-lab/README.md` lists.
#![allow(clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use support::binary::Operator;
use support::lab::{SCRIPT, output};

const NODES: usize = 4_000;
const QUEUES: usize = 100;
const APPS: usize = 1_000;
const TASKS: usize = 100;
const ROUNDS: usize = 7;

fn settings(policy: &str, queues: usize) -> String {
    let names: Vec<_> = (0..queues).map(|queue| format!("q{queue}")).collect();
    if policy == "fair" {
        return format!("<allocations><queue name='{}'/></allocations>", names.join("'/><queue name='"));
    }
    let capacities = names.iter().map(|name| format!("root.{name}.capacity=1w"));
    let lines = capacities.chain([format!("root.queues={}", names.join(",")), "maximum-applications=100000".into()]);
    lines.map(|line| format!("yarn.scheduler.capacity.{line}\n")).collect()
}

/// The best round of the whole process, in which every task is also run to its end.
fn ours(policy: &str, scale: usize) -> f64 {
    let job = |app| {
        let tasks = serde_json::json!([{ "count": TASKS, "container.duration.ms": 60_000 }]);
        let queue = format!("q{}", app % (QUEUES * scale));
        serde_json::json!({ "job.queue.name": queue, "am.memory-mb": 0, "job.tasks": tasks }).to_string()
    };
    let operator = Operator::new();
    let trace = operator.write("trace.json", (0..APPS * scale).map(job).collect::<String>());
    let settings = operator.write("settings", settings(policy, QUEUES * scale));
    let (trace, settings, nodes) = (trace.display(), settings.display(), NODES * scale);
    let line = format!(
        "simulate --trace {trace} --scheduler-config {settings} --nodes {nodes} --node-mb 65536 --node-vcores 64"
    );
    let allocations = APPS * scale * TASKS;
    assert_eq!(operator.json(&line)["statistics"]["placements"], allocations);
    let round = |_| {
        let started = Instant::now();
        operator.ok(&format!("{line} -o json"));
        allocations as f64 / started.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(round).fold(0.0, f64::max)
}

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    println!("{:<10}{:>12}{:>12}{:>8}{:>20}{:>8}", "policy", "YARN", "schedtop", "times", "at 10x the size", "cost");
    for policy in ["capacity", "fair"] {
        let theirs: f64 =
            output(Command::new(SCRIPT).arg(folder.path()).args(["rate", "--scheduler", policy])).trim().parse()?;
        let (ours, tenfold) = (ours(policy, 1), ours(policy, 10));
        println!("{policy:<10}{theirs:>12.0}{ours:>12.0}{:>8.0}{tenfold:>20.0}{:>7.2}x", ours / theirs, ours / tenfold);
    }
    Ok(())
}
