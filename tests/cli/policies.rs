//! Capacity and Fair in scenarios: the built-in ones show what they say, and faulty ones are refused.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::binary::{Operator, pick};

fn kinds(operator: &Operator, line: &str) -> BTreeSet<String> {
    let events = operator.ok(&format!("simulate {line} --events"));
    events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["kind"].as_str().unwrap().into()).collect()
}

fn scenario(operator: &Operator, policy: &str, workload: &str) -> String {
    let text = format!(
        "{policy}\n[[nodes]]\nname = 'w'\n[[workloads]]\nname = 'job'\ntasks = 4\nduration = '10s'\n{workload}"
    );
    operator.write("case.toml", text).display().to_string()
}

#[test]
fn each_demo_shows_its_mechanism_within_a_minute_of_opening() {
    for (demo, expected) in [
        ("shared --until 4m", "victim-warned task-preempted node-reserved node-lost"),
        ("reclaim --until 88s", "victim-warned victim-killable task-preempted"),
        ("reservation --until 104s", "node-reserved reservation-fulfilled"),
        ("delay --until 81s", "locality-relaxed"),
        ("async --until 96s", "node-silent node-heard"),
    ] {
        let seen = kinds(&Operator::new(), demo);
        assert!(expected.split(' ').all(|kind| seen.contains(kind)), "{demo}: {seen:?}");
    }
}

#[test]
fn an_app_whose_master_is_lost_starts_again_and_finishes_its_work_once() {
    let operator = Operator::new();
    let fault = "master = 1024\n[[faults]]\nkind = 'lost'\nnodes = ['w']\nat = '4s'\nfor = '2s'";
    for policy in ["capacity", "fair"] {
        let report =
            operator.json(&format!("simulate {}", scenario(&operator, &format!("policy.name = '{policy}'"), fault)));
        assert_eq!((&report["tasks_finished"], &report["tasks_running"]), (&4.into(), &0.into()), "{policy}");
        assert!(report["statistics"]["placements"].as_i64().unwrap() > 5, "{report}");
    }
}

#[test]
fn an_app_is_rejected_failed_or_killed_as_yarn_would() {
    let operator = Operator::new();
    let lifetime = "policy.settings = { 'root.default.maximum-application-lifetime' = 5 }";
    for (settings, workload, kind) in
        [("", "queue = 'none'", "app-rejected"), ("", "memory = 9000", "ask-refused"), (lifetime, "", "app-expired")]
    {
        let seen = kinds(&operator, &scenario(&operator, &format!("policy.name = 'capacity'\n{settings}"), workload));
        assert!(seen.contains(kind) && !seen.contains("task-finished"), "{kind}: {seen:?}");
    }
}

#[test]
fn settings_that_would_be_refused_or_ignored_are_errors() {
    let operator = Operator::new();
    for (policy, workload, words) in [
        ("name = 'capacity'\nsettings = { 'root.queues' = 'a', 'root.a.capacity' = 90 }", "", "90"),
        ("name = 'capacity'\nsettings = { 'root.default.user-limit-factr' = 2 }", "", "user-limit-factr"),
        ("name = 'capacity'\nsettings = { root.queues = 'a' }", "", "quote a key that has dots"),
        ("name = 'capacity'\nallocations = '<allocations/>'", "", "set name = \"fair\""),
        ("name = 'fair'", "label = 'gpu'", "set name = \"capacity\""),
    ] {
        operator.fails(
            &format!("simulate {}", scenario(&operator, &format!("[policy]\n{policy}"), workload)),
            &["case.toml:", words],
        );
    }
}

#[test]
fn a_file_with_no_workload_gets_made_up_work_in_its_own_queues() {
    let operator = Operator::new();
    let keys = ["queues=a,b,idle", "a.capacity=60", "b.capacity=40", "b.maximum-allocation-mb=2048"];
    let capacity = keys.map(|key| format!("yarn.scheduler.capacity.root.{key}\n")).concat();
    for settings in [&capacity, "<allocations><queue name='a'/><queue name='b'/></allocations>"] {
        let report = operator
            .json(&format!("simulate --until 3m --scheduler-config {}", operator.write("file", settings).display()));
        assert_eq!(
            (&report["apps_rejected"], &report["apps_failed"]),
            (&0.into(), &0.into()),
            "{}",
            report["refusals"]
        );
        assert_eq!(pick(&report["sent_to"], "queue"), ["root.a", "root.b"]);
    }
}
