//! What preempting, killing and stopping do to real processes.

use rustix::process::Signal;

use super::lingering;
use crate::support::server::{is_alive, submitter};
use crate::support::{assert_has, eventually, until_equal};

#[test]
fn preempting_gives_every_process_its_grace_and_then_runs_the_task_again() {
    let ada = submitter();
    let _server = ada.serve("--slots 1 --grace 1m");
    let saver = format!("trap 'sleep 0.3; echo saved >> $HOME/ledger; exit 0' TERM; {}", lingering("ledger"));
    let app = ada.submit(&format!("--shell -- 'sh {} & wait'", ada.write("saver", saver).display()));
    ada.await_file("ledger", 1);
    assert_has(&ada.ok("task preempt task-000001 --yes"), &["SIGTERM", "after 1m", "told to stop"]);
    assert_eq!(ada.await_file("ledger", 3).lines().nth(1), Some("saved"));
    assert_eq!(ada.rows("get tasks", "id state note"), ["task-000001 running last attempt: preempted"]);
    ada.write("release", "");
    ada.ok(&format!("wait {app}"));
}

#[test]
fn a_drain_kills_what_ignores_sigterm_and_keeps_it_queued() {
    let ada = submitter();
    let _server = ada.serve("--grace 200ms");
    ada.submit(&format!("--shell -- 'trap \"\" TERM; {}'", lingering("pids")));
    let (pid, node) = (ada.await_file("pids", 1), ada.rows("get nodes", "id").remove(0));
    ada.ok(&format!("node drain {node} --deadline 0s --wait --yes --force"));
    assert!(!is_alive(&pid));
    assert_eq!(ada.rows("why", "app cause"), ["app-0001 no-usable-nodes"]);
    ada.ok(&format!("node enable {node} --yes"));
    ada.await_file("pids", 2);
}

#[test]
fn killing_is_for_good_and_leaves_nothing_behind() {
    let ada = submitter();
    let _server = ada.serve("--slots 1 --grace 1m");
    let child = ada.write("child", format!("trap '' TERM; {}", lingering("pids")));
    // With job control a shell gives its child a process group of its own.
    let script = format!("sh {0} & env -i HOME=$HOME sh {0} & bash -c \"set -m; sh {0} & wait\"", child.display());
    let app = ada.submit(&format!("--retries 5 --count 3 --shell -- '{script}'"));
    let pids = ada.await_file("pids", 3);
    ada.ok("task kill task-000002 task-000001 --yes");
    until_equal(|| pids.lines().any(is_alive), &false);
    let pids = ada.await_file("pids", 6);
    ada.ok(&format!("app kill {app} --yes"));
    assert_eq!(ada.fails(&format!("wait {app}"), &[]).out, "app-0001 killed: 3 killed\n");
    assert!(!pids.lines().any(is_alive));
    assert_eq!(ada.rows("get tasks", "state"), ["killed"; 3]);
}

#[test]
fn what_a_finished_task_leaves_running_is_ended() {
    let ada = submitter();
    let _server = ada.serve("");
    let child = ada.write("child", lingering("pids"));
    let started = "until [ $(wc -l < $HOME/pids) = 2 ]; do sleep 0.05; done";
    let script = format!(": > $HOME/pids; sh {0} & set -m; sh {0} > /dev/null 2>&1 & {started}", child.display());
    ada.ok(&format!("wait {}", ada.submit(&format!("-- bash -c '{script}'"))));
    until_equal(|| ada.await_file("pids", 2).lines().any(is_alive), &false);
}

#[test]
fn real_use_stands_beside_what_was_asked_and_the_load_is_measured() {
    let ada = submitter();
    let _server = ada.serve("");
    let hog = "held=$(head -c 30000000 /dev/zero | tr \"\\0\" x); while [ -d $HOME ]; do :; done";
    ada.submit(&format!("--memory 8MiB --shell -- '{hog}'"));
    eventually(|| {
        let task = &ada.json("get tasks")[0];
        let is_seen = task["used_mb"].as_i64() >= Some(28) && task["used_cores"].as_f64() > Some(0.0);
        (is_seen && task["memory_mb"] == 8 && task["vcores"] == 1).then_some(()).ok_or(task.to_string())
    });
    let load = ada.json("get load");
    assert!(load["estimated"] == false && load["busy_share"].as_f64() > Some(0.0), "{load}");
}

#[test]
fn sigterm_stops_the_tasks_gently_and_they_run_again_after_a_restart() {
    let ada = submitter();
    let mut server = ada.serve("");
    let app = ada.submit(&format!("--shell -- 'trap \"echo bye; exit 0\" TERM; {}'", lingering("pids")));
    let pid = ada.await_file("pids", 1);
    assert_eq!(server.end(Signal::TERM), Some(0));
    assert!(!is_alive(&pid));
    ada.fails(&format!("get apps --state-dir {}", server.folder.display()), &["no schedtop server is running"]);

    let _server = ada.serve("");
    ada.await_file("pids", 2);
    ada.write("release", "");
    ada.ok(&format!("wait {app}"));
    assert_has(&ada.ok("logs task-000001"), &["bye"]);
}

#[test]
fn a_starved_queue_takes_its_share_back_from_real_tasks() {
    let ada = submitter();
    let queues = "<allocations><queue name='a'/><queue name='b'/>\
        <defaultFairSharePreemptionTimeout>0</defaultFairSharePreemptionTimeout>\
        <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold></allocations>";
    let property =
        |name, value| format!("<property><name>yarn.scheduler.fair.{name}</name><value>{value}</value></property>");
    let site = [property("preemption", "true"), property("waitTimeBeforeKill", "0")].concat();
    ada.write("yarn-site.xml", format!("<configuration>{site}</configuration>"));
    let (file, site) = (ada.write("fair-scheduler.xml", queues), ada.home().display());
    let _server =
        ada.serve(&format!("--slots 2 --memory 4GiB --scheduler-config {} --hadoop-conf {site}", file.display()));
    ada.submit(&format!("--queue a --count 2 --shell -- '{}'", lingering("a")));
    let pids = ada.await_file("a", 2);
    ada.submit(&format!("--queue b --count 2 --shell -- '{}'", lingering("b")));
    ada.await_file("b", 1);
    assert_eq!(pids.lines().filter(|pid| is_alive(pid)).count(), 1);
    assert_eq!(ada.rows("get apps --sort id", "queue tasks pending_tasks"), ["root.a 1 1", "root.b 1 1"]);
}
