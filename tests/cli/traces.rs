//! Workloads in `simulate` and `demo`, and comparisons of two runs.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::binary::{Operator, pick};
use crate::support::prediction::{FIXTURES, check};

fn job(queue: &str, user: &str, start_s: u64, tasks: u32, seconds: u64) -> Value {
    json!({
        "job.queue.name": queue, "job.user": user, "job.start.ms": start_s * 1000, "am.memory-mb": 0,
        "job.tasks": [{"count": tasks, "container.duration.ms": seconds * 1000}],
    })
}

/// Writes a trace, and gives the start of the command that runs it.
fn simulate(operator: &Operator, jobs: &[Value]) -> String {
    let path = operator.write("trace.json", jobs.iter().map(|job| format!("{job:#}\r\n")).collect::<String>());
    format!("simulate --trace {}", path.display())
}

/// Each queue with its capacity and maximum, in percent.
fn capacity(operator: &Operator, file: &str, queues: &[(&str, u32, u32)]) -> String {
    let names: Vec<_> = queues.iter().map(|queue| queue.0).collect();
    let keys = queues.iter().flat_map(|(name, share, most)| {
        [format!("capacity={share}"), format!("maximum-capacity={most}"), "user-limit-factor=10".into()]
            .map(|setting| format!("{name}.{setting}"))
    });
    let keys = [format!("queues={}", names.join(","))].into_iter().chain(keys);
    let text: String = keys.map(|key| format!("yarn.scheduler.capacity.root.{key}\n")).collect();
    operator.write(file, text).display().to_string()
}

fn row<'a>(rows: &'a Value, key: &str, name: impl Into<Value>) -> &'a Value {
    let name = name.into();
    rows.as_array().unwrap().iter().find(|row| row[key] == name).unwrap_or_else(|| panic!("no {name} in {rows}"))
}

/// One node heartbeats on each whole second, so every time is known.
#[test]
fn the_figures_of_a_worked_case_are_exact() {
    let operator = Operator::new();
    let line = simulate(&operator, &[job("a", "ann", 0, 4, 10), job("a", "bob", 5, 1, 20)]);
    let report = operator.json(&format!("{line} --nodes 1 --node-mb 2048"));
    assert_eq!((&report["time_ms"], &report["tasks_finished"]), (&json!(40_000), &json!(5)));
    let fields = "wait_ms/median task_wait_ms/median task_wait_ms/p95 completion_ms/mean utilisation";
    assert_eq!(pick(&report["users"], fields), ["0 0 10000 20000 0.5", "15000 15000 15000 35000 0.25"]);
    assert_eq!(pick(&report["priorities"], "priority apps_finished completion_ms/p95"), ["20 2 35000"]);
    let waited = row(&report["queues"], "path", "root")["wait_causes_ms"].as_object().unwrap();
    assert_eq!(waited.values().map(|ms| ms.as_i64().unwrap()).sum::<i64>(), 35_000);
    assert!(waited["cluster-full"].as_i64().unwrap() > 30_000, "{waited:?}");
}

#[test]
fn a_comparison_leads_with_who_gains_and_who_loses() {
    let operator = Operator::new();
    let line = simulate(&operator, &[job("etl", "ann", 0, 30, 60), job("adhoc", "=bob\u{1b}[2J", 0, 30, 60)]);
    let old = capacity(&operator, "old", &[("etl", 75, 75), ("adhoc", 25, 25)]);
    let new = capacity(&operator, "new", &[("etl", 25, 25), ("adhoc", 75, 75)]);
    let line = format!("{line} --nodes 2 --scheduler-config {new} --against {old}");

    let text = operator.ok(&line);
    assert!(text.starts_with("Who gains  queue root.adhoc") && !text.contains('\u{1b}'), "{text}");
    assert_has(&text, &["Who loses  queue root.etl", "queue-max", "BACKLOG", "█"]);
    assert!(operator.ok(&format!("{line} --ascii")).is_ascii());

    let report = operator.json(&line);
    assert_eq!(row(&report["changes"], "name", "root.etl")["verdict"], "loses");
    let rounds =
        |run: &Value| row(&run["queues"], "path", "root.etl")["completion_ms"]["mean"].as_u64().unwrap() / 60_000;
    assert_eq!([rounds(&report["against"]), rounds(&report)], [2, 6]);
    let waited = |cause: &str| row(&report["queues"], "path", "root.etl")["wait_causes_ms"][cause].as_u64().unwrap();
    assert!(waited("queue-max") > 10 * waited("awaiting-heartbeat"));

    let csv = operator.ok(&format!("{line} -o csv"));
    assert_has(
        &csv,
        &["run,by,name,apps,", "\nold,queue,root.etl,1,1,", "\nnew,user,'=bob[2J,1,1,", "waited_queue_max_ms"],
    );
}

#[test]
fn sizes_and_policies_are_compared() {
    let operator = Operator::new();
    let line = simulate(&operator, &[job("etl", "ann", 0, 40, 60), job("adhoc", "bob", 1, 10, 60)]);
    let smaller = operator.json(&format!("{line} --nodes 5 --lose-nodes 3"));
    assert_eq!([&smaller["against"], &smaller].map(|run| run["nodes"].as_array().unwrap().len()), [5, 2]);
    assert_eq!(row(&smaller["changes"], "by", "all")["verdict"], "loses");
    assert_eq!(operator.json(&format!("{line} --nodes 2 --against-nodes 5")), smaller);
    operator.fails(&format!("{line} --nodes 5 --lose-nodes 5"), &["leaves nothing of 5 nodes"]);

    let halves = capacity(&operator, "halves", &[("etl", 50, 50), ("adhoc", 50, 100)]);
    let text = operator.ok(&format!("{line} --nodes 2 --scheduler-config {halves} --against fifo"));
    assert_has(&text, &["Who gains  apps sent to adhoc", "Who loses  apps sent to etl"]);
}

#[test]
fn apps_that_come_to_nothing_lose_and_are_explained() {
    let operator = Operator::new();
    let line = simulate(&operator, &[job("etl", "ann", 0, 1, 5), job("gone", "bob", 0, 1, 5)]);
    let only_etl = capacity(&operator, "new", &[("etl", 100, 100)]);
    let text = operator.ok(&format!("{line} --nodes 1 --scheduler-config {only_etl} --against fifo"));
    assert_has(&text, &["Who loses  apps sent to gone", "apps finished from 1 to 0", "new: 1 app rejected"]);
    assert_has(&operator.ok(&format!("{line} --nodes 1 --node-mb 512")), &["2 tasks can never start"]);
    operator.fails(&line, &["trace.json names no node", "--nodes"]);
}

#[test]
fn a_swim_table_is_a_workload_with_a_stated_model() {
    let operator = Operator::new();
    let table = "\u{feff}job0\t49\t49\t134217728\t1\t1\r\njob1\t60\t11\t0\t0\t0\r\n";
    let line = format!("--trace {} --nodes 2", operator.write("day.tsv", table).display());
    let report = operator.json(&format!("simulate {line}"));
    assert_eq!(report["tasks_finished"], 5);
    assert_has(report["notes"][0].as_str().unwrap(), &["no durations"]);
    operator.open(&format!("demo {line}")).see("simulated");

    operator.write("day.tsv", format!("{table}job2\t61\t1\tmany\t0\t0\n"));
    operator.fails(&format!("simulate {line}"), &["day.tsv:3: field 4"]);
}

#[test]
fn a_recording_brings_its_nodes_and_settings_and_says_what_it_cannot_know() {
    let report = Operator::new().json(&format!("simulate --trace {FIXTURES}/capacity-a.rec"));
    assert_eq!(pick(&report["queues"], "path guaranteed_mb"), ["root 24576", "root.adhoc 6144", "root.etl 18432"]);
    assert_has(&report["notes"].to_string(), &["shorter than its polling interval", "rebuilt from what REST shows"]);
}

/// `tests/yarn/prediction.rs` made these runs.
#[test]
fn recorded_runs_predict_what_real_clusters_then_did() {
    ["capacity", "fair"].into_iter().for_each(|scheduler| check(scheduler, Path::new(FIXTURES)));
}
