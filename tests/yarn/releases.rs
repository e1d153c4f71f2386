//! On each release, every reading command works or says that it cannot.
//!
//! The oldest is tried by default, and all of them with `SCHEDTOP_MATRIX=1`.

use crate::support::binary::pick;
use crate::support::lab::Lab;
use crate::support::{assert_has, is_matrix, until_equal};

const RELEASES: [&str; 7] = ["2.7.7", "2.10.2", "3.1.4", "3.2.4", "3.3.6", "3.4.1", "3.5.0"];

#[test]
fn every_reading_command_works_or_says_that_it_cannot() {
    if !is_matrix() {
        return read_everything(RELEASES[0], "capacity");
    }
    for release in RELEASES {
        read_everything(release, "capacity");
    }
    for scheduler in ["fair", "fifo"] {
        read_everything(RELEASES[0], scheduler);
    }
}

fn read_everything(release: &str, scheduler: &str) {
    let lab = Lab::up(&format!("--hadoop {release} --scheduler {scheduler} --nodes 1 --no-preemption"));
    let operator = lab.operator();
    // Of its two tasks, the first ends at once.
    let app = lab.submit("--queue etl --user bob --name nightly --tasks 2 --secs 1,900");
    let [master, ended, running] = [1, 2, 3].map(|n| format!("{}_01_{n:06}", app.replace("application", "container")));
    until_equal(|| operator.run(&format!("logs {running}")).out, &format!("started {running}\n"));
    let tasks = [format!("{master} master"), format!("{running} null")];
    for filter in [String::new(), format!("--filter app={app}"), "--filter node=127.0.0.2".into()] {
        until_equal(|| operator.rows(&format!("get tasks {filter}"), "id role"), &tasks);
    }
    assert_eq!(operator.ok(&format!("logs {ended} --follow")), format!("started {ended}\n"));
    assert_eq!(operator.ok(&format!("logs {ended} --bytes 7")), "000002\n");
    // The master logs the task's end only after its next heartbeat.
    until_equal(|| operator.ok(&format!("logs {master} --file stdout")), &format!("{ended} exit 0\n"));

    let nodes = pick(&lab.get("nodes", "/nodes/node"), "id usedMemoryMB numContainers");
    assert_eq!(operator.rows("get nodes --filter memory_mb=8192", "id used_mb tasks"), nodes);
    assert_eq!(operator.rows("get apps", "name state tasks memory_mb"), ["nightly running 2 2048"]);
    assert_eq!(operator.rows("get users", "user memory_mb"), ["bob 2048"]);
    assert_eq!(operator.rows("get queues", "path used_mb max_mb")[0], "root 2048 8192");
    for view in ["pending", "preemptions", "alerts"] {
        assert_eq!(operator.json(&format!("get {view}")), serde_json::json!([]), "{view}");
    }

    let is_oldest = release == RELEASES[0];
    let doctor = operator.ok("doctor");
    assert_has(&doctor, &[&format!("Hadoop {release}"), "all answer"]);
    assert_eq!(doctor.contains("no total of preemptions"), is_oldest, "{doctor}");
    if doctor.contains("load is unknown") {
        assert_eq!(operator.json("get load")["class"], "UNKNOWN");
    }
    assert_has(
        &operator.ok("check"),
        &["SCHEDTOP OK", "running_tasks=2", if is_oldest { "preempted=U" } else { "preempted=0c" }],
    );
    assert_has(&operator.ok("report"), &[&format!("YARN {release}, {scheduler} scheduler"), "2 running, 0 pending"]);

    let file = operator.home().join("lab.rec").display().to_string();
    let mut recorder = operator.command(&format!("record {file} --for 10m")).spawn().unwrap();
    let mut console = operator.open("attach");
    console.see(&format!("YARN {release} {scheduler}")).see("1 up").press("a").see("nightly");
    let recorded = || operator.run(&format!("get tasks --recording {file} -o json")).out;
    until_equal(|| pick(&serde_json::from_str(&recorded()).unwrap_or_default(), "id role"), &tasks);
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    operator.open(&format!("replay {file}")).press("$").see(&format!("YARN {release}")).see("1 up");

    lab.clear();
    assert_eq!(operator.ok(&format!("logs {running}")), format!("started {running}\n"));
    operator.ok(&format!("logs {master}"));
    std::fs::remove_dir_all(lab.path(&format!("nm1/logs/{app}"))).unwrap();
    for task in [master, ended] {
        operator.fails(&format!("logs {task}"), &["no log of this task", &format!("yarn logs -applicationId {app}")]);
    }
}
