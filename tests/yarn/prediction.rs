//! Records a contended workload under settings A, predicts B from that alone, and then runs B.
//!
//! The runs are left in `target/tmp/prediction`, from where they can replace `tests/fixtures/prediction`.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::lab::Lab;
use crate::support::prediction::{FIXTURES, Means, check};

/// When it is submitted, its queue and user, and its tasks' seconds, which they take in turn.
const JOBS: [(u64, &str, &str, &str); 6] = [
    (0, "etl", "ann", "--tasks 20 --secs 12,25,18,9,31"),
    (5, "adhoc", "bob", "--tasks 18 --secs 8,21,14,27"),
    (10, "etl", "ann", "--tasks 16 --secs 22,11,16"),
    (15, "adhoc", "cy", "--tasks 20 --secs 19,10,33,13,17,24"),
    (20, "etl", "dee", "--tasks 18 --secs 15,29,7,20"),
    (25, "adhoc", "bob", "--tasks 16 --secs 26,12,18"),
];

fn run_and_record(scheduler: &str, side: &str, runs: &Path) {
    let lab = Lab::up(&format!("--nodes 3 --scheduler {scheduler} --config '{FIXTURES}/{scheduler}-{side}.xml'"));
    let operator = lab.operator();
    let file = runs.join(format!("{scheduler}-{side}.rec"));
    let _ = std::fs::remove_file(&file);
    let mut recorder = operator.command(&format!("record '{}' --for 10m", file.display())).spawn().unwrap();
    crate::support::until_equal(|| operator.run(&format!("get nodes --recording '{}'", file.display())).code, &0);

    let start = Instant::now();
    let apps = JOBS.map(|(second, queue, user, tasks)| {
        std::thread::sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
        (queue, lab.submit(&format!("--queue {queue} --user {user} {tasks}")))
    });
    let mut means = Means::new();
    for (queue, app) in &apps {
        while lab.app(app, "finishedTime") == 0 {
            assert!(recorder.try_wait().unwrap().is_none(), "{app} outlasted the recording");
            std::thread::sleep(Duration::from_secs(2));
        }
        assert_eq!(lab.app(app, "finalStatus"), "SUCCEEDED");
        let in_queue = apps.iter().filter(|other| other.0 == *queue).count();
        *means.entry(format!("root.{queue}")).or_default() +=
            lab.app(app, "elapsedTime").as_f64().unwrap() / in_queue as f64;
    }
    std::fs::write(file.with_extension("json"), serde_json::to_string(&means).unwrap() + "\n").unwrap();

    let finished = format!("get apps --recording '{}' --filter state=finished", file.display());
    crate::support::until_equal(|| operator.rows(&finished, "id").len(), &JOBS.len());
    let pid = rustix::process::Pid::from_child(&recorder);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert!(recorder.wait().unwrap().success());
}

fn predict_and_check(scheduler: &str) {
    let runs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prediction");
    std::fs::create_dir_all(&runs).unwrap();
    ["a", "b"].into_iter().for_each(|side| run_and_record(scheduler, side, &runs));
    check(scheduler, &runs);
}

#[test]
#[ignore = "takes about five minutes"]
fn under_capacity() {
    predict_and_check("capacity");
}

#[test]
#[ignore = "takes about five minutes"]
fn under_fair() {
    predict_and_check("fair");
}
