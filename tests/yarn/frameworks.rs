//! Preempting the tasks of real Spark and MapReduce, which count a signal as a failure.

use crate::support::isolation::isolated;
use crate::support::lab::Lab;
use crate::support::{assert_has, eventually, is_matrix, until_equal};

/// The app's one worker, once it is not `last` and its process has started.
fn next_worker(lab: &Lab, app: &str, last: &str) -> String {
    let worker = eventually(|| match lab.containers(app, "containerId").as_slice() {
        [_, worker] if worker != last => Ok(worker.clone()),
        others => Err(format!("{app} has {others:?}")),
    });
    let has_begun = |file: &str| {
        let logs = (1..=2)
            .filter_map(|nm| std::fs::read_to_string(lab.path(&format!("nm{nm}/logs/{app}/{worker}/{file}"))).ok());
        logs.into_iter().any(|log| log.contains("Running task") || log.contains("Processing split"))
    };
    until_equal(|| has_begun("stderr") || has_begun("syslog"), &true);
    worker
}

fn attempts(lab: &Lab, app: &str) -> usize {
    lab.get(&format!("apps/{app}/appattempts"), "/appAttempts/appAttempt").as_array().unwrap().len()
}

#[test]
fn a_real_preemption_costs_spark_no_failure() {
    let lab = Lab::up("--node-mb 4096");
    let strict = "--conf spark.executor.maxNumFailures=1 --conf spark.task.maxFailures=1";
    let app = lab.run(&format!("spark --executors 1 --tasks 1 --attempts 1 {strict}"));
    let operator = lab.operator();
    let mut worker = String::new();
    for _ in 0..if is_matrix() { 3 } else { 1 } {
        worker = next_worker(&lab, &app, &worker);
        assert_has(&operator.ok(&format!("task preempt {worker} --yes")), &["YARN preempts it", ": preempted"]);
    }
    next_worker(&lab, &app, &worker);
    assert_eq!((lab.app(&app, "state"), attempts(&lab, &app)), ("RUNNING".into(), 1));
    assert_eq!(operator.rows("get nodes", "state memory_mb report"), ["up 4096 null"; 2]);

    let master = lab.app(&app, "masterNodeId");
    let refused =
        operator.fails(&format!("node drain {} --yes", master.as_str().unwrap()), &["--force", "would fail for good"]);
    assert_has(refused.out.lines().nth(1).unwrap(), &["spark-job of user alice fails", "it allows only one attempt"]);
}

#[test]
fn a_signal_is_sent_only_while_the_app_has_failures_to_spare() {
    isolated(|| {
        let lab = Lab::up("--nodes 1 --mapreduce");
        let operator = lab.operator();
        let spark = ("spark --executors 1 --tasks 1", 2, "would start over");
        let mapreduce =
            ("mapreduce --maps 1 --conf mapreduce.map.maxattempts=2", 1, "is not known to have failures to spare");
        for (job, spare, refusal) in [mapreduce].into_iter().chain(is_matrix().then_some(spark)) {
            let app = lab.run(job);
            let mut worker = String::new();
            for _ in 0..spare {
                worker = next_worker(&lab, &app, &worker);
                assert_has(
                    &operator.ok(&format!("task preempt {worker} --yes")),
                    &["its node is the largest", "SIGTERM"],
                );
            }
            worker = next_worker(&lab, &app, &worker);
            operator.fails(&format!("task preempt {worker} --yes"), &["--force", refusal]);
            assert_eq!((lab.app(&app, "state"), attempts(&lab, &app)), ("RUNNING".into(), 1));

            operator.ok(&format!("task kill {worker} --yes"));
            until_equal(|| attempts(&lab, &app) == 2 || lab.app(&app, "finalStatus") == "FAILED", &true);
            lab.clear();
        }
    });
}
