//! `why` beside `yarn logs`, on one Spark app whose executor filled its heap: `cargo bench --bench failure`.
//!
//! It needs what `tests/yarn-lab/README.md` lists.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use support::isolation::{enter, is_inside};
use support::lab::{Lab, SCRIPT, output};
use support::{assert_has, until_equal};

const ROUNDS: usize = 7;

fn milliseconds(command: &mut Command) -> f64 {
    let began = Instant::now();
    let printed = output(command);
    let took = began.elapsed();
    assert_has(&printed, &["java.lang.OutOfMemoryError"]);
    took.as_secs_f64() * 1e3
}

fn main() {
    if !is_inside() {
        return println!("{}", enter(&[]));
    }
    let lab = Lab::up("--mapreduce");
    let app = lab.run("spark --executors 1 --tasks 1 --secs 0 --attempts 1 --trouble heap:900");
    until_equal(|| lab.app(&app, "logAggregationStatus"), &"SUCCEEDED");
    let operator = lab.operator();
    let mut yarn_logs = Command::new(SCRIPT);
    yarn_logs.arg(lab.path("")).args(["yarn", "logs", "-applicationId", &app]);
    let mut commands = [operator.command(&format!("why {app}")), yarn_logs];
    let rounds: Vec<_> = (0..ROUNDS).map(|_| commands.each_mut().map(milliseconds)).collect();
    let median = |program: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[program]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    };
    println!("| Run | `schedtop why` | `yarn logs` | `yarn logs` over ours |\n|---|--:|--:|--:|");
    for (run, [ours, theirs]) in [("first", rounds[0]), ("median", [median(0), median(1)])] {
        println!("| {run} | {ours:.0} ms | {theirs:.0} ms | {:.1} |", theirs / ours);
    }
}
