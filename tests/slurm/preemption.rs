//! Preemptions, with their victims and the jobs that are inferred to have gained.

use crate::support::slurm_lab::SlurmLab;
use crate::support::{assert_has, until_equal};

#[test]
fn a_victim_is_seen_while_it_is_warned_and_afterwards_in_accounting() {
    let lab = SlurmLab::up("--suite trixie --accounting");
    let bob = lab.user("bob");
    let restarted = lab.running_job("-wcpu2");
    lab.shell(&format!("scontrol requeue {restarted}"));
    let victim = lab.running_job("-plow -wcpu1 -c8");
    let urgent = lab.job("--user bob -wcpu1 -c8");
    until_equal(|| lab.field(&victim, "PreemptTime") != "N/A" || lab.field(&victim, "RestartCnt") == "1", &true);
    let seen = [bob.rows("get preemptions", "victim stage"), bob.rows(&format!("why {urgent}"), "cause")].concat();
    let about_victim = bob.ok(&format!("why {victim}"));
    // A slow machine may miss the ten seconds of grace.
    if lab.field(&victim, "State") == "RUNNING" {
        assert_eq!(seen, [format!("{victim} warned"), "awaiting-preemption".into()]);
        assert_has(&about_victim, &["is being preempted"]);
    }
    let expected = [format!("{victim} cpu1 low ended {urgent} (inferred)")];
    until_equal(|| bob.rows("get preemptions", "victim node queue stage serves"), &expected);
    assert_has(&bob.ok(&format!("why {victim}")), &["requeued", "inferred"]);
    // The run that was lost has still used the cluster.
    let core_hours: f64 = bob.rows("get usage --by queue --filter queue=low", "core_hours")[0].parse().unwrap();
    assert!(core_hours >= 8.0 * 9.0 / 3_600.0, "{core_hours}");
}

#[test]
fn a_suspended_job_is_a_victim_and_its_node_is_full() {
    let lab = SlurmLab::up(
        "--set PreemptMode=SUSPEND,GANG --line 'PartitionName=nap Nodes=cpu1 PriorityTier=1 PreemptMode=SUSPEND'",
    );
    let victim = lab.running_job("-pnap -c8");
    let urgent = lab.running_job("-wcpu1 -c8");
    lab.await_field(&victim, "State", "SUSPENDED");
    let admin = lab.admin();
    assert_eq!(admin.rows("get preemptions", "victim serves"), [format!("{victim} {urgent} (inferred)")]);
    assert_eq!(admin.rows(&format!("get jobs --filter id={victim}"), "state"), ["suspended"]);
    assert_eq!(admin.rows("get nodes --filter id=cpu1", "used_vcores"), ["8"]);
}
