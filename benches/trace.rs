//! A SWIM trace on 600 nodes, alone and 40 times over, on Linux: `cargo bench --bench trace [-- FILE]`.
//!
//! FILE defaults to the Facebook day in the `traces` folder of SCHEDTOP_DATA.
#![allow(clippy::print_stdout, clippy::unwrap_used, clippy::expect_used)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::File;
use std::time::{Duration, Instant};

use support::binary::Operator;

const DAY: &str = "traces/FB-2009_samples_24_times_1hr_0.tsv";
const COPIES: u64 = 40;
const POLICIES: [(&str, &str); 2] = [
    (
        "capacity",
        "yarn.scheduler.capacity.root.queues=default\nyarn.scheduler.capacity.root.default.capacity=100\n\
         yarn.scheduler.capacity.maximum-applications=1000000",
    ),
    ("fair", "<allocations/>"),
];

/// Each copy starts `apart` seconds after the last.
fn copies(table: &str, apart: u64) -> String {
    let shifted = |copy: u64, line: &str| {
        let [name, second, rest] = line.splitn(3, '\t').collect::<Vec<_>>().try_into().unwrap();
        format!("{name}-{copy}\t{}\t{rest}\n", second.parse::<u64>().unwrap() + copy * apart)
    };
    (0..COPIES).flat_map(|copy| table.lines().map(move |line| shifted(copy, line))).collect()
}

/// Of the whole process.
fn measure(operator: &Operator, name: &str, table: &str, policy: &str) {
    let trace = operator.write("trace.tsv", table);
    let report = operator.home().join("report.json");
    let line = format!("simulate --trace {} --scheduler-config {policy} --nodes 600 -o json", trace.display());
    let started = Instant::now();
    let mut child = operator.command(&line).stdout(File::create(&report).unwrap()).spawn().unwrap();
    let mut peak_kib = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        std::thread::sleep(Duration::from_millis(5));
    }
    let seconds = started.elapsed().as_secs_f64();
    let report: serde_json::Value =
        serde_json::from_reader(std::io::BufReader::new(File::open(report).unwrap())).unwrap();
    let policy = report["policy"].as_str().unwrap();
    let tasks = report["tasks_finished"].as_u64().unwrap();
    println!("{name:<16}{policy:<10}{tasks:>12}{seconds:>10.2}{:>10.1}", peak_kib / 1024.0);
}

fn main() {
    let given = std::env::args().skip(1).find(|word| !word.starts_with("--"));
    let path = given.or_else(|| Some(format!("{}/{DAY}", std::env::var("SCHEDTOP_DATA").ok()?)));
    let day = std::fs::read_to_string(path.expect("name a SWIM trace, or set SCHEDTOP_DATA")).unwrap();
    let operator = Operator::new();
    println!("{:<16}{:<10}{:>12}{:>10}{:>10}", "trace", "policy", "tasks", "seconds", "peak MiB");
    measure(&operator, "one day", &day, "fifo");
    for (name, settings) in POLICIES {
        measure(&operator, "one day", &day, &operator.write(name, settings).display().to_string());
    }
    measure(&operator, "40 days", &copies(&day, 86_400), "fifo");
    measure(&operator, "40 in one day", &copies(&day, 1), &operator.home().join("capacity").display().to_string());
}
