//! Schedulers' logs in place of a recording. The fixtures come from the labs, and `tests/yarn` makes new ones.

use std::io::{Read, Write};

use regex::Regex;

use crate::support::assert_has;
use crate::support::binary::Operator;
use crate::support::incident::{assert_equals_rest, assert_tells_the_story, recordings};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/logs");

fn both_managers(incident: &str) -> String {
    recordings(["rm1", "rm2"].map(|manager| format!("{FIXTURES}/{incident}/{manager}")))
}

fn readings(incident: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{incident}/rest.jsonl")).unwrap()
}

fn first_managers_log() -> String {
    let file =
        std::fs::File::open(format!("{FIXTURES}/capacity-2.10.2/rm1/hadoop-yarn-resourcemanager-rm1.log.gz")).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    text
}

/// What the log in `files` says at its end.
fn story(operator: &Operator, files: &[(&str, &[u8])]) -> Vec<String> {
    let flags: Vec<_> =
        files.iter().map(|(name, text)| format!("--recording {}", operator.write(name, text).display())).collect();
    let views = [
        ("queues", "path used_mb guaranteed_mb"),
        ("nodes", "id state used_mb"),
        ("apps", "id user queue state tasks"),
        ("preemptions", "victim node serves"),
    ];
    views
        .into_iter()
        .flat_map(|(view, fields)| operator.rows(&format!("get {view} {}", flags.join(" ")), fields))
        .collect()
}

#[test]
fn under_capacity_every_figure_equals_what_rest_said() {
    let operator = Operator::new();
    assert_equals_rest(&operator, &both_managers("capacity-2.10.2"), &readings("capacity-2.10.2"), &[]);
    assert_tells_the_story(&operator, &both_managers("capacity-2.10.2"));
}

#[test]
fn under_fair_with_the_audit_log_only_the_nodes_are_unknown() {
    let operator = Operator::new().with("TZ", "America/Denver");
    assert_equals_rest(&operator, &both_managers("fair-3.3.6"), &readings("fair-3.3.6"), &["nodes"]);
    assert_tells_the_story(&operator, &both_managers("fair-3.3.6"));
}

#[test]
fn every_layout_and_every_way_of_saving_reads_alike() {
    let operator = Operator::new();
    let log = first_managers_log();
    let expected = story(&operator, &[("rm.log", log.as_bytes())]);
    let head = Regex::new(r"(?m)^20(\d\d)-(\d\d)-(\d\d) (\S{8}),(\d+) (\w+) \S*?(\w+\.[\w$]+): ").unwrap();
    let layouts = [
        "20$1-$2-$3 $4,$5 $6  $7 (File.java:handle(412)) - ",
        "20$1-$2-$3 $4,$5 $6 $7 (SchedulerEventDispatcher:Event Processor): ",
        "$1/$2/$3 $4 $6 $7: ",
        "20$1-$2-$3 $4 $6  $7:809 - ",
    ];
    let emr_sizes = Regex::new(r"<memory:(\d+), vCores:(\d+)>")
        .unwrap()
        .replace_all(&log, "<memory:$1, max memory:12288, vCores:$2, max vCores:4>");
    let noise =
        log.replacen("\n2027", &format!("\n\tat a.B.c(B.java:1)\n{}\n2027-01-0\n2027", "x".repeat(300_000)), 40);
    let others = [log.replace('\n', "\r\n"), format!("\u{feff}{}", log.trim_end()), emr_sizes.into_owned(), noise];
    for text in layouts.map(|layout| head.replace_all(&log, layout).into_owned()).into_iter().chain(others) {
        assert_eq!(story(&operator, &[("rm.log", text.as_bytes())]), expected, "{}", &text[..200]);
    }

    let cut = |share: usize| log[..log.len() * share / 10].rfind("\n2027").unwrap() + 1;
    let [oldest, middle, newest] = [0..cut(5), cut(5)..cut(8), cut(8)..log.len()].map(|part| &log.as_bytes()[part]);
    let strangers =
        b"2027-01-01 01:54:30,000 INFO org.apache.hadoop.yarn.server.nodemanager.NodeManager: \xff\xfe up\n";
    let rotated = [
        ("rm.log.1", middle),
        ("rm.log", newest),
        ("nm.log", strangers),
        ("rm.log.2", oldest),
        ("copy/rm.log.1", middle),
    ];
    assert_eq!(story(&operator, &rotated), expected);
    let with_hole = operator.run(&format!(
        "get queues --recording {0}/rm.log --recording {0}/rm.log.2 --recording {0}/nm.log",
        operator.home().display()
    ));
    assert_has(
        &with_hole.err,
        &["rm.log.1 was not given", "nm.log is passed over: it seems to be a NodeManager's log"],
    );
    assert_has(&with_hole.out, &["(unattributed)"]);
}

#[test]
fn what_a_log_cannot_tell_is_unknown_and_every_command_works() {
    let operator = Operator::new();
    let log = format!("--recording {}", operator.write("rm.log", first_managers_log()).display());
    assert_eq!(operator.rows(&format!("get pending {log}"), "queue tasks"), ["root.adhoc null", "root.default null"]);
    assert_has(&operator.ok(&format!("why {log}")), &["does not show the requests of 2 running apps", "exit"]);
    let report = operator.ok(&format!("report --since 1h {log}"));
    assert_has(
        &report,
        &["From the log", "YARN 2.10.2, capacity", "unknown pending", "the log goes back only to", "| bob |"],
    );
    assert_has(
        &operator.ok(&format!("simulate {}", log.replace("--recording", "--trace"))),
        &["Ran for 44s", "root.adhoc", "11 tasks not seen to end", "does not show when a task was asked for"],
    );

    let mut console = operator.open(&format!("replay --paused {}", operator.home().join("rm.log").display()));
    console.see("PAST: a log").press("$").see("1 lost").see("not logged").press("{{{").see("began to lose");
    console.press("W").see("cannot be saved as a recording");
}

#[test]
fn a_file_that_is_no_schedulers_log_is_refused_by_what_it_seems_to_be() {
    let operator = Operator::new();
    for (text, seems) in [
        (
            "2027-01-01 01:00:00,000 INFO org.apache.hadoop.hdfs.server.namenode.FSNamesystem: hello\n",
            "a NameNode's log",
        ),
        (
            "2027-01-01 01:00:00,000 [INFO] [main] |app.DAGAppMaster|: Running DAG: a\n",
            "a Tez master that does not use LLAP",
        ),
        ("{\"apps\": null}", "JSON"),
        ("PK\u{3}\u{4}", "a zip archive"),
        ("", "empty"),
    ] {
        operator.fails(
            &format!("get apps --recording {}", operator.write("file", text).display()),
            &["is not a recording", seems],
        );
    }
    let unknown_zone = operator.run(&format!("get apps --recording {FIXTURES}/llap-2.1.1.log --time-zone Mars"));
    assert_has(&unknown_zone.err, &["not a time zone"]);
}

#[test]
fn a_tez_masters_log_says_why_each_task_waits() {
    let operator = Operator::new();
    for release in ["2.1.1", "4.0.1"] {
        let at = |ms: u32| format!("--recording {FIXTURES}/llap-{release}.log --at +{ms}ms");
        assert_eq!(
            operator.rows(&format!("get pending {}", at(100)), "priority tasks cause"),
            ["1 1 awaiting-preemption", "3 1 behind-priority"]
        );
        assert_eq!(operator.rows(&format!("get pending {}", at(1500)), "priority tasks cause"), ["2 1 cluster-full"]);
        assert_eq!(operator.rows(&format!("get nodes {}", at(2100)), "state tasks slots"), ["backoff 0 1", "up 1 1"]);
        let preempted =
            "attempt_1800000000000_0001_1_02_000000_0 stopping attempt_1800000000000_0001_1_01_000002_0 (inferred)";
        assert_eq!(operator.rows(&format!("get preemptions {}", at(100)), "victim stage serves"), [preempted]);
    }
    assert_has(&operator.ok(&format!("simulate --trace {FIXTURES}/llap-2.1.1.log")), &["priority"]);
    // The wait lasted two seconds, and the chart still has it.
    operator.open(&format!("replay --paused --at +10s {FIXTURES}/llap-2.1.1.log")).see("■ prio 2");
}

#[test]
fn a_growing_log_is_followed_through_half_a_line_and_a_rotation() {
    let operator = Operator::new();
    let log = include_str!("../fixtures/logs/llap-2.1.1.log");
    let [half_line, rotation] =
        ["Ignoring deallocate", "2027-01-15 08:00:02,200"].map(|words| log.find(words).unwrap());
    let path = operator.write("am.log", &log[..half_line]);
    let mut console = operator.open(&format!("replay --follow {}", path.display()));
    console.see("read-only").see("following the log").see("2 waiting");
    std::fs::OpenOptions::new()
        .append(true)
        .open(&path)
        .unwrap()
        .write_all(&log.as_bytes()[half_line..rotation])
        .unwrap();
    console.see("1 waiting");
    std::fs::rename(&path, path.with_extension("log.1")).unwrap();
    operator.write("am.log", &log[rotation..]);
    console
        .see("0 waiting")
        .see("1 lost")
        .press("^")
        .see("PAST: a log")
        .see("2 up")
        .press("$")
        .see("following the log");
}

#[test]
#[ignore = "reads the public logs in SCHEDTOP_DATA"]
fn shared_data_logs_have_their_known_totals() {
    let operator = Operator::new();
    let log = |name: &str| format!("--recording {}/rm-logs/{name}.log", std::env::var("SCHEDTOP_DATA").unwrap());
    for (name, apps, tasks) in [("goaxe-2.7.3", 3, 23), ("flyliu-2.7.2", 1, 3)] {
        let ids = operator.rows(&format!("get apps --since 7d {}", log(name)), "id");
        let listed =
            ids.iter().flat_map(|id| operator.rows(&format!("get tasks --filter app={id} {}", log(name)), "id"));
        assert_eq!((ids.len(), listed.count()), (apps, tasks));
        assert_has(
            &operator.run(&format!("simulate {}", log(name).replace("--recording", "--trace"))).err,
            &["UTC+08"],
        );
    }
    assert_eq!(operator.rows(&format!("get nodes {}", log("kyoon3-2.6.5-idle")), "state used_mb"), ["up 0"]);
}
