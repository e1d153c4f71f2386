//! A real cluster behind the rewriting that a stock Knox gateway does, and its count of preemptions after a drain.

use serde_json::json;

use crate::support::binary::{Operator, pick};
use crate::support::knox::Knox;
use crate::support::lab::Lab;
use crate::support::{assert_has, until_equal};

#[test]
fn nodes_keep_their_rows_through_a_gateway_and_a_drain_counts_each_task_once() {
    let lab = Lab::up("--no-preemption");
    let knox = Knox::before(&lab.urls[0]);
    let operator = Operator::of(&knox.url);
    assert_eq!(operator.rows("get nodes", "id state"), ["unnamed-1 up", "unnamed-2 up"]);

    // An odd number of tasks cannot load two nodes alike.
    let app = lab.start("--queue etl --tasks 8", 9);
    lab.await_launch(&app);
    let mut nodes = pick(&lab.get("nodes", "/nodes/node"), "id numContainers");
    nodes.sort();
    assert_eq!(operator.rows("get nodes", "id tasks"), nodes);
    assert_eq!(operator.json("get events --window 7s"), json!([]));
    assert_has(&operator.ok("doctor"), &["the gateway hides their names"]);
    operator.fails(&format!("logs {}", lab.containers(&app, "containerId")[0]), &["this gateway hides", "yarn logs"]);

    let victim = &lab.node_ids()[0];
    let tasks = lab.node(victim, "numContainers").as_i64().unwrap();
    lab.run(&format!("yarn rmadmin -updateNodeResource {victim} 0 0 0"));
    until_equal(|| lab.node(victim, "numContainers"), &0);
    lab.clear();
    assert_has(&lab.operator().ok("report"), &[&format!("Preempted since the scheduler started: {tasks} task")]);
}
