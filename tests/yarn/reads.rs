//! What schedtop shows is what the ResourceManager reports.

use crate::support::binary::pick;
use crate::support::lab::{CAPACITY, Lab, NO_PREEMPTION};
use crate::support::{assert_has, until_equal};

/// One node of 8 GiB, and an app that wants 11.
fn reads(version: &str, scheduler: &str) {
    let lab = Lab::up(&format!("--hadoop {version} --scheduler {scheduler} --nodes 1 {NO_PREEMPTION}"));
    let app = lab.start("--queue etl --user bob --name nightly --tasks 10 --priority 3", 8);
    // Until the master has heard of every container, it can ask for more than it needs.
    lab.await_launch(&app);
    until_equal(|| lab.get("metrics", "/clusterMetrics/containersPending"), &3);
    let operator = lab.operator();
    let path = if scheduler == "fifo" { "root.default" } else { "root.etl" };

    let nodes = pick(&lab.get("nodes", "/nodes/node"), "id totalResource/memory usedMemoryMB numContainers rack");
    assert_eq!(operator.rows("get nodes --filter state=up", "id memory_mb used_mb tasks rack"), nodes);
    let apps = pick(&lab.get("apps", "/apps/app"), "id name user priority allocatedMB runningContainers");
    assert_eq!(operator.rows("get apps --filter state=running", "id name user priority memory_mb tasks"), apps);
    assert_eq!(operator.rows("get apps", "queue"), [path]);
    assert_eq!(operator.rows("get users", "user memory_mb share pending_tasks"), ["bob 8192 1.0 3"]);
    let pending = format!("{} {}", lab.app(&app, "priority"), lab.get("metrics", "/clusterMetrics/containersPending"));
    assert_eq!(operator.rows("get pending", "priority tasks"), [pending]);
    assert_eq!(operator.rows("why", "app cause"), [format!("{app} cluster-full")]);

    let guarantee = if scheduler == "fifo" { 8192 } else { 4096 };
    let queues = operator.rows("get queues", "path used_mb guaranteed_mb max_mb pending_tasks");
    assert_eq!(queues[0], "root 8192 8192 8192 3");
    assert!(queues.contains(&format!("{path} 8192 {guarantee} 8192 3")), "{queues:?}");
    let masters = operator.rows(&format!("get queues --filter path={path}"), "masters_used_mb masters_limit_mb");
    assert_eq!(masters, [if scheduler == "fifo" { "null null" } else { "1024 4096" }]);

    let containers = lab.containers(&app, "containerId assignedNodeId allocatedMB");
    for filter in [String::new(), format!("--filter app={app}"), "--filter node=127.0.0.2".into()] {
        assert_eq!(operator.rows(&format!("get tasks {filter}"), "id node memory_mb"), containers, "{filter}");
    }
    assert_eq!(operator.rows("get tasks --filter role=master", "id"), lab.containers(&app, "containerId")[..1]);
    let worker = &lab.containers(&app, "containerId")[1];
    until_equal(|| operator.ok(&format!("logs {worker}")), &format!("started {worker}\n"));

    let load = operator.json("get load");
    assert_eq!(load["estimated"], version == "3.3.6");
    assert_eq!(load["backlog"].is_null(), version == "3.3.6");
    assert!(load["class"] != "UNKNOWN" && load["busy_share"].is_number(), "{load}");
    assert_has(
        &operator.ok("check"),
        &["SCHEDTOP OK", " | ", "nodes_up=1", "used=8192MB", "pending_tasks=3", "preempted=0c"],
    );

    let stop = operator
        .fails("queue stop default --yes", &[if scheduler == "fifo" { "cannot be changed" } else { "in a file" }]);
    if scheduler == "capacity" {
        assert_has(
            &stop.out,
            &[&format!("<name>{CAPACITY}.root.default.state</name><value>STOPPED"), "yarn rmadmin -refreshQueues"],
        );
    }
    operator
        .open("attach")
        .see(&format!("YARN {version} {scheduler}"))
        .see("127.0.0.2:[0-9]+ +● up +■+ +(100%|[0-9]+ of [0-9]+ GiB)")
        .see("Pending +3 containers");
}

macro_rules! each {
    ($($name:ident: $version:literal $scheduler:literal,)*) => {$(
        #[test]
        fn $name() {
            reads($version, $scheduler);
        }
    )*};
}

each! {
    capacity_on_3_3: "3.3.6" "capacity",
    capacity_on_3_4: "3.4.1" "capacity",
    capacity_on_3_5: "3.5.0" "capacity",
    fair_on_3_3: "3.3.6" "fair",
    fair_on_3_4: "3.4.1" "fair",
    fair_on_3_5: "3.5.0" "fair",
    fifo_on_3_3: "3.3.6" "fifo",
    fifo_on_3_4: "3.4.1" "fifo",
    fifo_on_3_5: "3.5.0" "fifo",
}

#[test]
fn a_preemption_that_yarn_makes_shows_in_the_pane() {
    let lab = Lab::up("--nodes 1");
    let hog = lab.start("--queue adhoc --tasks 7", 8);
    let operator = lab.operator();
    let mut console = operator.open("attach");
    console.see("Preemptions .*0 in all").see("none seen");

    let dry_run = operator.ok("node disable 127.0.0.2 --dry-run");
    // Each round may preempt a share of the cluster, and a share of an empty cluster is nothing.
    assert_has(&dry_run, &["Needs force: no node left", "This ends no task"]);

    lab.start("--queue etl --tasks 2", 3);
    let preempted = lab.app(&hog, "numNonAMContainerPreempted");
    console
        .see(&format!("Preemptions +{preempted} in [0-9]+ (s|min) · {preempted} in all"))
        .see(r"\d\d:\d\d:\d\d +job \(alice\)");
    // The pane has room for the memory only while it does not know whom the preemption served.
    console.press(":preemptions\r").see(r"\d\d:\d\d:\d\d +job \(alice\) .* \d GiB");
    assert_eq!(
        operator.rows("get preemptions", "time app queue tasks"),
        [format!("null {hog} root.adhoc {preempted}")]
    );
    console.press("v").see(r"preempted +\S+ \(\S+\) +lost \d tasks? in root.adhoc");
}
