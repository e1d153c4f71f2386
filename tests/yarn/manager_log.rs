//! The past and the victims of preemption, from the logs of real ResourceManagers.

use crate::support::binary::Operator;
use crate::support::incident::{assert_equals_rest, assert_tells_the_story, recordings};
use crate::support::lab::Lab;
use crate::support::{assert_has, eventually, is_matrix, witness};

const QUICK_RECOVERY: &str = "--set yarn.nm.liveness-monitor.expiry-interval-ms=6000 \
    --set yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms=1000";

#[test]
fn an_incident_is_rebuilt_as_rest_showed_it_from_files_and_over_http() {
    let all = ["3.5.0", "3.3.6", "2.10.2"]
        .into_iter()
        .flat_map(|release| [(release, "capacity"), (release, "fair --audit-log")]);
    for (release, scheduler) in all.take(if is_matrix() { usize::MAX } else { 1 }) {
        let lab = Lab::up(&format!(
            "--hadoop {release} --scheduler {scheduler} --nodes 3 --ha --stock-logs --time-zone Asia/Kolkata {QUICK_RECOVERY}"
        ));
        let readings = lab.run("incident");
        let operator = Operator::of(&lab.urls.join(","));
        let files = recordings(["rm1/logs", "rm2/logs"].map(|folder| lab.path(folder)));
        assert_equals_rest(&Operator::new(), &files, &readings, if scheduler == "capacity" { &[] } else { &["nodes"] });
        assert_tells_the_story(&Operator::new(), &files);

        let preempted = Operator::new().rows(&format!("get preemptions {files}"), "time").remove(0);
        let mut console = operator.open("attach");
        witness::rewind(console.see("late").see(r"\d+ up"));
        console
            .press(&format!(":seek {preempted}\r"))
            .see("ago, from the log")
            .see("rm1 active")
            .see(r"shell +bob +\d+ GiB");
        console.press("4").see(r"shell \(bob\)").press("$").see("live");
    }
}

#[test]
fn live_preemptions_name_their_victims_and_a_tez_app_opens_its_scheduler() {
    let lab = Lab::up("--nodes 1 --stock-logs");
    let operator = lab.operator();
    let hog = lab.start("--name shell --user bob --queue adhoc --tasks 7", 8);
    let starved = lab.start("--name nightly --user ann --queue etl --tasks 2", 3);
    let node = &lab.node_ids()[0];
    eventually(|| {
        let rows = operator.rows("get preemptions", "app tasks memory_mb node serves");
        (rows == vec![format!("{hog} 1 1024 {node} {starved} (inferred)"); 3]).then_some(()).ok_or(format!("{rows:?}"))
    });
    assert_has(
        &operator.ok(&format!("why {hog}")),
        &["lost 3 tasks to preemption", &format!("3 places went to {starved}")],
    );
    lab.clear();

    let log = include_str!("../fixtures/logs/llap-2.1.1.log");
    let (early, late) = log.split_at(log.find("2027-01-15 08:00:00,301").unwrap());
    let first = operator.write("first", early);
    let second = operator.home().join("second");
    let master = format!(
        "cp {} <LOG_DIR>/syslog; until test -e {1}; do sleep 0.2; done; cp {1} <LOG_DIR>/syslog_dag_1_0001_1; sleep 900",
        first.display(),
        second.display()
    );
    let tez = lab.start(&format!("--name query --type TEZ --command '{master}'"), 1);
    eventually(|| {
        Some(operator.run(&format!("logs {tez}")).out)
            .filter(|out| out.contains("Preempting task"))
            .ok_or("no log".into())
    });
    let mut console = operator.open("attach");
    console
        .see("query")
        .press(":apps query\r")
        .see("i llap")
        .press("i")
        .see("Hive LLAP")
        .see("read-only")
        .see("2 waiting");
    std::fs::rename(operator.write("second.part", late), second).unwrap();
    console.see("1 lost").see("0 waiting").press("D").see("is read-only").press("\u{1b}").see("YARN 3");
}
