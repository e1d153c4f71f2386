//! Recordings of a real cluster.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::lab::{Lab, NO_PREEMPTION};
use crate::support::{assert_has, until_equal, witness};

#[test]
fn a_replay_equals_the_live_console_and_a_recorder_keeps_every_task() {
    let lab = Lab::up(&format!("--nodes 1 {NO_PREEMPTION}"));
    let operator = lab.operator();
    let file = operator.home().join("lab.rec");
    let mut recorder = operator.command(&format!("record {} --for 10m", file.display())).spawn().unwrap();
    let recorded = |view: &str, fields| {
        let run = operator.run(&format!("get {view} --recording {} -o json", file.display()));
        crate::support::binary::pick(&serde_json::from_str(&run.out).unwrap_or_default(), fields)
    };
    let mut console = operator.open("attach");
    console.see("1 up").see("nothing is waiting").see("adhoc");
    witness::rewind(&mut console);
    console.press("$").see("live");

    witness::save_each_view(&mut console);
    let app = lab.start("--queue etl --user bob --tasks 2", 3);
    console.press("a").see("0% done");
    witness::save_each_view(&mut console);
    until_equal(|| recorded("tasks", "id"), &lab.containers(&app, "containerId"));
    lab.clear();
    console.press("a").see("killed");
    witness::save_each_view(&mut console);
    assert_has(
        &witness::compare_with_replay(&mut console, &operator).concat(),
        &[",running,", ",killed,", "app-killed"],
    );

    until_equal(|| recorded("tasks", "state role"), &["ended master", "ended null", "ended null"]);
    kill_process(Pid::from_child(&recorder), Signal::TERM).unwrap();
    assert!(recorder.wait().unwrap().success());
    let report = operator.run(&format!("report --recording {}", file.display()));
    assert_eq!((report.code, report.err.as_str()), (0, ""));
    assert_has(&report.out, &["From a recording", "YARN 3.4.1, capacity scheduler", &app]);
}
