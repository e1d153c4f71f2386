//! schedtop beside `yarn top`, on a real ResourceManager with 2,000 nodes and 500 apps:
//! `cargo bench --bench swarm`. It needs what `tests/yarn-lab/README.md` lists.
#![allow(clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use support::lab::{Lab, NO_PREEMPTION, SCRIPT};
use support::pty::Pty;
use support::until_equal;

const STARTS: usize = 5;
const SETTLING: Duration = Duration::from_secs(10);
const WATCHED: Duration = Duration::from_secs(30);

/// The median time from starting the program to having all of `patterns` on screen.
fn milliseconds_to(patterns: &[&str], start: &dyn Fn() -> Pty) -> f64 {
    let once = |_| {
        let began = Instant::now();
        let mut program = start();
        patterns.iter().for_each(|pattern| _ = program.see(pattern));
        began.elapsed()
    };
    median((0..STARTS).map(once).collect())
}

/// Its share of a core, and its memory after that.
fn cost(start: &dyn Fn() -> Pty) -> (f64, f64) {
    let mut program = start();
    program.run_for(SETTLING);
    (program.cpu_over(WATCHED), program.resident_mib())
}

/// The median times of these commands, run in turn.
fn race(mut commands: [Command; 2]) -> [f64; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..3 * STARTS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            let began = Instant::now();
            assert!(command.stdout(Stdio::null()).status().is_ok_and(|status| status.success()), "{command:?}");
            times.push(began.elapsed());
        }
    }
    times.map(median)
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

fn main() {
    let lab = Lab::up(&format!("--nodes 0 --full-jit {NO_PREEMPTION}"));
    lab.run("swarm --beat-ms 3000");
    until_equal(|| lab.get("metrics", "/clusterMetrics/containersAllocated"), &32_000);
    let operator = lab.operator();
    let environment: Vec<_> = std::env::vars().chain([("TERM".into(), "xterm".into())]).collect();
    let top_arguments = [lab.path("").to_string_lossy().into_owned(), "yarn".into(), "top".into()];
    let schedtop = || operator.open("attach");
    let top = || Pty::start(SCRIPT, &top_arguments, &environment, (120, 36));

    let all_panes = ["2,000 up", "PRIO +TASKS", "├ adhoc", r"\d+ in all", r"backlog \d"];
    // The ResourceManager compiles its own code on the first requests.
    milliseconds_to(&all_panes, &schedtop);
    let first = [milliseconds_to(&["2,000 nodes"], &schedtop), milliseconds_to(&["2000 active"], &top)];
    let complete = milliseconds_to(&all_panes, &schedtop);
    let [(our_cpu, our_memory), (top_cpu, top_memory)] = [cost(&schedtop), cost(&top)];

    let mut curl = Command::new("curl");
    curl.args([
        "-qsf",
        "--noproxy",
        "*",
        "-HAccept: application/json",
        &format!("{}/ws/v1/cluster/nodes", lab.urls[0]),
    ]);
    let [get, curl] = race([operator.command("get nodes"), curl]);

    println!("| | schedtop | `yarn top` | Ratio |\n|---|---|---|---|");
    println!("| First figures on screen | {:.0} ms | {:.0} ms | {:.1} |", first[0], first[1], first[1] / first[0]);
    println!("| All five panes | {complete:.0} ms | | |");
    println!("| Resident memory | {our_memory:.1} MiB | {top_memory:.1} MiB | {:.1} |", top_memory / our_memory);
    println!("| CPU while attached | {our_cpu:.1}% | {top_cpu:.1}% | {:.1} |", top_cpu / our_cpu);
    println!("\n`get nodes` takes {get:.0} ms, {:.2} times the {curl:.0} ms of `curl`.", get / curl);
}
