//! Tests of the Capacity Scheduler's preemption monitor. Every task takes 1 MB.

use super::*;

const UNIT: ResourceSize = ResourceSize::new(1, 1);
const MONITOR: &str = "yarn.resourcemanager.monitor.capacity.preemption";

/// A queue's path below `root`, its guarantee, its running tasks and its pending tasks.
type ExampleQueue<'a> = (&'a str, i64, u32, u32);

/// A cluster of one node with these queues, and no apps. `more` holds further settings.
fn empty(queues: &[ExampleQueue], more: &str) -> PolicyRig {
    let rules = [
        "total_preemption_per_round=1",
        "natural_termination_factor=1",
        "max_wait_before_kill=10000",
        "monitoring_interval=1000",
    ];
    let mut settings = rules.map(|rule| format!("{MONITOR}.{rule} ")).concat();
    settings += "yarn.resourcemanager.scheduler.monitor.enable=true yarn.scheduler.minimum-allocation-mb=1 \
        user-limit-factor=-1 per-node-heartbeat.maximum-container-assignments=-1 \
        per-node-heartbeat.maximum-offswitch-assignments=1000 ";
    let children = |parent: &str| {
        let paths = queues.iter().map(|(path, ..)| format!("root.{path}"));
        let names: Vec<_> = paths
            .filter_map(|path| {
                path.rsplit_once('.').filter(|(above, _)| *above == parent).map(|(_, name)| name.to_owned())
            })
            .collect();
        format!("{parent}.queues={} ", names.join(","))
    };
    settings += &children("root");
    for (path, guarantee, ..) in queues {
        settings +=
            &format!("root.{path}.capacity=[memory={guarantee},vcores=1] {}", children(&format!("root.{path}")));
    }
    let guaranteed: i64 = queues.iter().filter(|(path, ..)| !path.contains('.')).map(|queue| queue.1).sum();
    let used: u32 = queues.iter().map(|queue| queue.2).sum();
    PolicyRig::capacity(&format!("{settings} {more}")).with_nodes(1, guaranteed.max(used.into()), 1000)
}

/// Like [`empty`], but with one app for each queue that has running or pending tasks.
fn filled(queues: &[ExampleQueue], more: &str) -> (PolicyRig, Vec<AppKey>) {
    let mut rig = empty(queues, more);
    let leaves: Vec<_> = queues.iter().filter(|(.., used, pending)| used + pending > 0).collect();
    let apps: Vec<_> = leaves.iter().map(|(path, ..)| rig.app("u", &format!("root.{path}"))).collect();
    for (leaf, app) in leaves.iter().zip(&apps).filter(|(leaf, _)| leaf.2 > 0) {
        rig.ask(*app, 1, leaf.2, UNIT);
    }
    rig.heartbeat(0);
    for (leaf, app) in leaves.iter().zip(&apps).filter(|(leaf, _)| leaf.3 > 0) {
        rig.ask(*app, 1, leaf.3, UNIT);
    }
    (rig, apps)
}

/// How many tasks of each app are warned in the first round.
fn warned(queues: &[ExampleQueue], more: &str) -> Vec<usize> {
    let (mut rig, apps) = filled(queues, more);
    rig.advance_to(1000);
    apps.iter().map(|app| rig.in_phase(*app, RunPhase::Warned)).collect()
}

/// Queue `a` uses nothing and wants 10, while `b` and `c` are each 20 above their guarantee.
const ONE_STARVED_QUEUE: [ExampleQueue; 3] = [("a", 40, 0, 10), ("b", 40, 60, 0), ("c", 20, 40, 0)];

#[test]
fn victims_are_warned_and_then_killed() {
    let (mut rig, apps) = filled(&ONE_STARVED_QUEUE, "");
    let seen = [1_000, 6_000, 10_999, 11_000].map(|time| {
        rig.advance_to(time);
        (rig.running(apps[1]), rig.running(apps[2]), rig.in_phase(apps[2], RunPhase::Warned))
    });
    assert_eq!(seen, [(60, 40, 10), (60, 40, 10), (60, 40, 10), (60, 30, 0)]);
}

#[test]
fn nothing_is_taken_in_the_dead_zone_or_to_lift_a_queue_above_its_guarantee() {
    assert_eq!(warned(&[("a", 40, 39, 10), ("b", 40, 43, 0), ("c", 20, 21, 0)], ""), [0, 0, 0]);
    assert_eq!(warned(&[("a", 40, 55, 10), ("b", 40, 45, 10), ("c", 20, 0, 0)], ""), [0, 0]);
}

#[test]
fn a_protected_queue_shifts_the_loss() {
    let flat = [("a", 55, 0, 10), ("b", 25, 54, 0), ("c", 20, 46, 0)];
    assert_eq!([warned(&flat, ""), warned(&flat, "root.b.disable_preemption=true")], [[0, 4, 6], [0, 0, 10]]);
    let tree = [
        ("a", 100, 0, 0),
        ("a.b", 50, 60, 0),
        ("a.c", 50, 50, 0),
        ("d", 100, 0, 0),
        ("d.e", 10, 90, 0),
        ("d.f", 90, 0, 10),
    ];
    assert_eq!([warned(&tree, ""), warned(&tree, "root.a.b.disable_preemption=true")], [[10, 0, 0, 0], [0, 0, 10, 0]]);
}

#[test]
fn masters_go_last() {
    let mut rig = empty(&[("a", 50, 100, 0), ("b", 50, 0, 0)], "");
    let apps = [(); 4].map(|()| rig.app_with_master("u", "a", UNIT));
    for app in apps {
        rig.ask(app, 1, 24, UNIT);
    }
    rig.heartbeat(0);
    let starved = rig.app("u", "b");
    rig.ask(apps[0], 1, 20, UNIT);
    rig.ask(starved, 1, 50, UNIT);
    rig.advance_to(1000);
    assert_eq!(apps.map(|app| rig.in_phase(app, RunPhase::Warned)), [0, 2, 24, 24]);
    assert!(rig.engine.state().preemptions.values().all(|open| open.victim.role == Role::Worker));
    rig.assert_why(starved, Cause::AwaitingPreemption, "from 50 tasks");
}

#[test]
fn a_warning_that_is_not_renewed_is_forgotten() {
    let (mut rig, apps) = filled(&ONE_STARVED_QUEUE, "");
    rig.advance_to(1000);
    (0..10).for_each(|_| rig.end_one_of(apps[1]));
    rig.heartbeat(0);
    let seen = [21_000, 22_000].map(|time| {
        rig.advance_to(time);
        rig.in_phase(apps[2], RunPhase::Warned)
    });
    assert_eq!((seen, rig.running(apps[2]), rig.engine.next_wake().is_some()), ([10, 0], 40, true));
    rig.advance_to(30_000);
    assert_eq!(rig.engine.next_wake(), None);
}

#[test]
fn a_killable_task_runs_until_its_place_is_needed() {
    let (mut rig, apps) = filled(&ONE_STARVED_QUEUE, "lazy-preemption-enabled=true");
    rig.advance_to(60_000);
    assert_eq!((rig.running(apps[2]), rig.in_phase(apps[2], RunPhase::Killable)), (40, 10));
    (0..20).for_each(|_| rig.heartbeat(0));
    assert_eq!((rig.running(apps[0]), rig.running(apps[2]), rig.in_phase(apps[2], RunPhase::Killable)), (10, 30, 0));
}

#[test]
fn a_round_keeps_to_its_budget_and_an_observer_takes_nothing() {
    assert_eq!(warned(&ONE_STARVED_QUEUE, &format!("{MONITOR}.total_preemption_per_round=0.05")), [0, 0, 5]);
    assert_eq!(warned(&ONE_STARVED_QUEUE, &format!("{MONITOR}.natural_termination_factor=0.2")), [0, 0, 2]);
    assert_eq!(warned(&ONE_STARVED_QUEUE, &format!("{MONITOR}.observe_only=true")), [0, 0, 0]);
}
