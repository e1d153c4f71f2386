//! Each kind of cluster is given the safest way that it has, or is left alone.

use crate::support::binary::pick;
use crate::support::http::{Reply, Server};
use crate::support::lab::{CAPACITY, Lab};
use crate::support::{assert_has, binary::Operator, is_matrix, until_equal};

const GPU: &str = "example.com/gpu";

#[test]
fn a_label_loses_nothing_keeps_gpus_and_outlasts_a_failover() {
    let gpus = format!(
        "--set yarn.resource-types={GPU} --set yarn.nodemanager.resource-type.{GPU}=2 \
         --set {CAPACITY}.resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
    );
    let lab = Lab::up(&format!("--ha --acls --label exclusive --no-preemption {gpus}"));
    let operator = Operator::of(&lab.urls.join(","));
    let colleague = Operator::of(&lab.urls.join(","));
    let node = lab.node_ids().pop().unwrap();
    let app = lab.start("--queue etl --tasks 3 --label gpu --obey", 4);
    let tasks = || operator.rows(&format!("get tasks --user yarn --filter node={node}"), "id");
    let row = || operator.rows(&format!("get nodes --filter id={node}"), "state partition memory_mb");
    until_equal(|| tasks().len(), &3);
    let residents = tasks();

    assert_has(&operator.ok("doctor --user yarn"), &["by an exclusive node label"]);
    assert_has(&operator.ok("doctor --user eve"), &["by resizing to 0", "only a YARN admin"]);
    // It is the only node of its partition, which needs force whatever the means.
    let plan = operator.ok(&format!("node disable {node} --yes --force --user yarn"));
    assert!(plan.contains("This ends no task") && !plan.contains("would lose") && !plan.contains("notice"), "{plan}");
    assert_eq!(row(), ["disabled gpu 8192"]);
    let late = lab.start("--queue etl --tasks 1 --label gpu", 1);
    until_equal(|| operator.rows(&format!("get apps --user yarn --filter id={late}"), "pending_tasks"), &["1"]);

    lab.run("failover");
    until_equal(row, &["disabled gpu 8192"]);
    until_equal(tasks, &residents);
    assert_has(&colleague.ok(&format!("node enable {node} --yes --user yarn")), &["back to partition gpu"]);
    assert_eq!(row(), ["up gpu 8192"]);
    until_equal(|| tasks().len(), &4);
    assert!(residents.iter().all(|task| tasks().contains(task)), "{app} lost a task");
    assert_has(
        &operator.run(&format!("node drain {node} --dry-run --user yarn")).out,
        &[&format!("would lose its {GPU}")],
    );
}

/// What `lines` print as they are refused, with nothing written to the cluster.
fn refusals(lab: &Lab, lines: &[(String, &[&str])]) -> String {
    let url = lab.urls[0].clone();
    let recorder = Server::start(move |request| Reply::Raw(request.forward(&url)));
    let operator = Operator::of(&recorder.url);
    let printed =
        lines.iter().map(|(line, words)| operator.fails(&format!("{line} --yes --force"), words).out).collect();
    assert!(recorder.writes().is_empty());
    printed
}

#[test]
fn fifo_is_never_resized_and_the_printed_steps_do_no_harm() {
    let lab = Lab::up("--scheduler fifo");
    let app = lab.start("--tasks 1", 2);
    let task = lab.containers(&app, "containerId").pop().unwrap();
    let breaks: &[&str] = &["breaks the ResourceManager's list of apps"];
    let steps = refusals(&lab, &[("node disable 127.0.0.3".into(), breaks), ("node drain 127.0.0.3".into(), breaks)]);
    assert!(steps.ends_with("yarn rmadmin -refreshNodes\n"), "a graceful decommission resizes too:\n{steps}");
    lab.operator_with_site_commands().fails("node drain 127.0.0.3 --yes --force", breaks);
    lab.await_launch(&app);
    assert_has(&lab.operator().ok(&format!("task preempt {task} --yes --force")), &["preempts nothing", "SIGTERM"]);

    std::fs::write(lab.path("excluded"), "127.0.0.3\n").unwrap();
    lab.run("yarn rmadmin -refreshNodes");
    until_equal(|| lab.node_ids().len(), &1);
    assert_eq!(pick(&lab.get("apps", "/apps/app"), "id"), [app]);
}

#[test]
fn a_drain_is_refused_where_it_would_end_nothing_unless_the_site_has_commands() {
    let lab = Lab::up("--lazy --mutable");
    let app = lab.start("--queue etl --tasks 8", 9);
    let node = lab.node_ids().into_iter().find(|id| lab.app(&app, "masterNodeId") != **id).unwrap();
    let steps = refusals(&lab, &[(format!("node drain {node} --deadline 5s"), &["lazy preemption", "`decommission`"])]);
    assert_has(&steps, &["job of user alice loses tasks", "yarn rmadmin -refreshNodes -g 5 -server"]);

    let operator = lab.operator_with_site_commands();
    assert_has(&operator.ok("doctor"), &["by the site's own commands"]);
    assert_has(
        &operator.ok(&format!("node drain {node} --deadline 2s --yes --wait")),
        &["decommissioning", &format!("{node}: empty")],
    );
    assert_eq!(lab.node(&node, "numContainers"), 0);
    operator.ok(&format!("node enable {node} --yes"));
    lab.await_containers(&app, 9);

    if is_matrix() {
        // Here the switch is in the scheduler's own file, which the cluster does not show.
        let lab = Lab::up("--lazy");
        let app = lab.start("--queue etl --tasks 8", 9);
        let node = lab.node_ids().into_iter().find(|id| lab.app(&app, "masterNodeId") != **id).unwrap();
        let by_folder = format!("node drain {node} --yes --force --hadoop-conf {}", lab.path("conf").display());
        Operator::new().fails(&by_folder, &["lazy preemption"]);
        let task = lab.containers(&app, "containerId").pop().unwrap();
        lab.operator().fails(&format!("task preempt {task} --yes"), &["--force", "its preemption is lazy"]);
        assert_has(&lab.operator().ok(&format!("task preempt {task} --yes --force")), &["SIGTERM", ": ended"]);
        let run = lab
            .operator()
            .fails(&format!("node drain {node} --deadline 1s --yes --force --wait"), &["past the deadline", "lazy"]);
        assert_has(&run.out, &["lazy-preemption-enabled, which this cluster does not show"]);
    }
}

#[test]
fn hadoop_2_7_is_left_alone_since_a_label_would_kill() {
    let lab = Lab::up("--hadoop 2.7.7 --nodes 1 --no-preemption --set yarn.node-labels.enabled=true");
    let app = lab.start("--tasks 0", 1);
    let task = app.replace("application", "container") + "_01_000001";
    let steps = refusals(
        &lab,
        &[
            ("node disable 127.0.0.2".into(), &["Hadoop 2.7.7 cannot"]),
            ("node drain 127.0.0.2".into(), &["Hadoop 2.7.7 cannot decommission gracefully"]),
            (format!("task kill {task}"), &["cannot signal a task at all"]),
            (format!("app priority {app} 1"), &["came in Hadoop 2.8"]),
            ("queue stop etl".into(), &["an admin can make this edit"]),
        ],
    );
    assert!(!steps.contains("-updateNodeResource") && !steps.contains(" -g "), "2.7 has neither:\n{steps}");
    let operator = lab.operator();
    operator.ok("app move 1 etl --yes --user alice");
    assert_eq!(lab.app(&app, "queue"), "etl");
    operator.ok("app kill 0001 --yes --user alice");
    assert_eq!(lab.app(&app, "state"), "KILLED");
}
