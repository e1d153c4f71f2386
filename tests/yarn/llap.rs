//! Hive's own LLAP scheduler, from `tests/llap-lab`, beside the `priority` policy and beside what is read from its log.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::binary::{BINARY, Operator};
use crate::support::is_matrix;
use crate::support::lab::output;

fn lab(words: &str) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llap-lab/llap-lab"));
    command.args(words.split(' '));
    command
}

fn drawn_cases(operator: &Operator, count: usize, options: &[&str]) -> Vec<PathBuf> {
    let folder = operator.home().join("cases");
    output(lab(&format!("draw --outcomes failed rejected unreachable --count {count}")).args(options).arg(&folder));
    (0..count).map(|seed| folder.join(format!("{seed}.toml"))).collect()
}

#[test]
fn the_priority_policy_decides_as_hive_does() {
    let operator = Operator::new();
    let scenarios = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let worked = scenarios.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("llap-"));
    let mut compare = lab("compare --schedtop");
    // No node is lost here, because of the differences that the lab's README lists.
    compare.arg(BINARY).args(worked).args(drawn_cases(&operator, 200, &[]));
    assert_eq!(String::from_utf8(compare.output().unwrap().stdout).unwrap().trim(), "212 passed, 0 failed");
}

#[test]
fn the_log_alone_gives_the_pending_tasks_and_every_preemption() {
    let releases: &[_] = if is_matrix() {
        &[("2.1.1", 200), ("2.3.10", 200), ("3.1.3", 200), ("4.0.1", 200)]
    } else {
        &[("2.1.1", 200), ("4.0.1", 40)]
    };
    for (release, count) in releases {
        let operator = Operator::new();
        let cases = drawn_cases(&operator, *count, &["--losses"]);
        output(lab(&format!("logs --hive {release}")).args(&cases));
        let mut preemptions = 0;
        for case in cases {
            let log = format!("--recording {}", case.with_extension("log").display());
            let said = std::fs::read_to_string(case.with_extension("jsonl")).unwrap();
            let rows: Vec<Value> = said.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            for row in rows.iter().filter(|row| row["pending"].is_object()) {
                let mut pending = BTreeMap::<String, i64>::new();
                for level in operator.json(&format!("get pending {log} --at +{}ms", row["at"])).as_array().unwrap() {
                    *pending.entry(level["priority"].to_string()).or_default() += level["tasks"].as_i64().unwrap();
                }
                assert_eq!(
                    serde_json::to_value(pending).unwrap(),
                    row["pending"],
                    "Hive {release}, {} at {}",
                    case.display(),
                    row["at"]
                );
            }
            let victims = rows.iter().rev().filter(|row| row["preempted"].is_string());
            let victims: Vec<_> = victims
                .map(|row| format!("{} {}", row["preempted"].as_str().unwrap(), row["node"].as_str().unwrap()))
                .collect();
            assert_eq!(
                operator.rows(&format!("get preemptions {log}"), "victim node"),
                victims,
                "Hive {release}, {}",
                case.display()
            );
            preemptions += victims.len();
        }
        assert!(preemptions > *count, "{preemptions}");
    }
}
