//! Examples of forecasts with known results. The tests in `tests/yarn/plans` compare forecasts with real clusters.

use std::time::Duration;

use super::capacity::PreemptionMonitor;
use super::*;
use crate::model::queue::Sizing;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{CapacityPreemptionConfig, PreemptionMode};

fn gib(amount: f64) -> Option<Resources> {
    Some(Resources::new((amount * 1024.0) as i64, amount as i64))
}

/// An app with a master of 1 GiB, and workers of `worker_gib` each.
struct ExampleApp {
    queue: &'static str,
    workers: i64,
    worker_gib: f64,
    pending: i64,
}

fn job(queue: &'static str, workers: i64, worker_gib: f64, pending: i64) -> ExampleApp {
    ExampleApp { queue, workers, worker_gib, pending }
}

fn task_id(app: usize, number: i64) -> TaskId {
    format!("task-{app}-{number:03}").into()
}

/// A cluster of 18 GiB, of which `default` is guaranteed 20%, `etl` 50% and `adhoc` 30%. `adjust` may change each
/// queue.
fn occupancy(jobs: &[ExampleApp], adjust: impl Fn(&mut Queue)) -> Occupancy {
    let held = |job: &ExampleApp| 1.0 + job.workers as f64 * job.worker_gib;
    let queue = |(path, share): (&str, f64)| {
        let members = || jobs.iter().filter(|job| QueuePath::from(path).contains(&job.queue.into()));
        let mut queue = Queue {
            path: path.into(),
            kind: if path == "root" { QueueKind::Parent } else { QueueKind::Leaf },
            used: gib(members().map(held).sum()),
            guaranteed: gib(18.0 * share),
            max: gib(18.0),
            apps: Some(members().count() as i64),
            ..Queue::default()
        };
        adjust(&mut queue);
        queue
    };
    let queues = [("root", 1.0), ("root.default", 0.2), ("root.etl", 0.5), ("root.adhoc", 0.3)].map(queue);
    let mut apps = Vec::new();
    let mut tasks = BTreeMap::new();
    for (position, job) in jobs.iter().enumerate() {
        let id = AppId::from(format!("app-{position}"));
        let task = |number| Task {
            id: task_id(position, number),
            role: if number == 0 { Role::Master } else { Role::Worker },
            size: gib(if number == 0 { 1.0 } else { job.worker_gib }),
            ..Task::default()
        };
        tasks.insert(id.clone(), (0..=job.workers).map(task).collect());
        let asks = Some(vec![Ask { count: job.pending, size: gib(job.worker_gib), ..Ask::default() }]);
        apps.push(App {
            id,
            queue: job.queue.into(),
            state: AppState::Running,
            used: gib(held(job)),
            asks,
            ..App::default()
        });
    }
    Occupancy::new(queues.into(), &apps, &tasks, &BTreeMap::new())
}

fn monitor(share_per_round: f32, termination_factor: f64) -> PreemptionMonitor {
    let rule = CapacityPreemptionConfig {
        within_queues: None,
        interval: Duration::from_secs(3),
        wait_before_kill: Duration::from_secs(15),
        share_per_round,
        dead_zone: 0.1,
        termination_factor,
        enforcement: PreemptionMode::Kill,
    };
    PreemptionMonitor { config: rule, calculator: Calculator::Memory }
}

fn without(mut occupancy: Occupancy, lost_gib: f64) -> Occupancy {
    occupancy.shrink(&Partition::default(), &gib(lost_gib).unwrap());
    occupancy
}

/// Runs the monitor, and describes each app that loses tasks, as in `app-0: 2`.
fn lost(mut occupancy: Occupancy, monitor: PreemptionMonitor) -> Vec<String> {
    let mut losses = PreemptedTasks::new();
    monitor.simulate(&mut occupancy, &mut losses);
    let describe = |(preempted_app, tasks): (&PreemptedApp, &Vec<ForecastTask>)| match preempted_app {
        PreemptedApp::App(id) if tasks.iter().any(|task| task.role == Role::Master) => {
            format!("{id}: {} with its master", tasks.len())
        }
        PreemptedApp::App(id) => format!("{id}: {}", tasks.len()),
        PreemptedApp::Hidden(queue) => format!("hidden in {queue}: {}", tasks.len()),
    };
    losses.iter().map(describe).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn a_queue_that_no_longer_fits_the_cluster_loses_the_excess_though_nobody_waits() {
    let one_app = || occupancy(&[job("root.adhoc", 7, 2.0, 0)], |_| {});
    assert_eq!(lost(one_app(), monitor(1.0, 1.0)), NONE);
    assert_eq!(lost(without(one_app(), 3.0), monitor(1.0, 1.0)), NONE, "15 GiB just fit");
    for factor in [1.0, 0.2] {
        assert_eq!(lost(without(one_app(), 6.0), monitor(1.0, factor)), ["app-0: 2"]);
    }
}

#[test]
fn a_task_larger_than_a_rounds_budget_is_never_taken() {
    let one_app = without(occupancy(&[job("root.adhoc", 7, 2.0, 0)], |_| {}), 6.0);
    assert_eq!(lost(one_app, monitor(0.1, 0.2)), ["app-0: 8 with its master"], "only the master fits in 1.2 GiB");
}

#[test]
fn the_dead_zone_spares_a_queue_that_is_only_a_little_over() {
    let full = || {
        occupancy(&[job("root.default", 1, 2.6, 0), job("root.etl", 8, 1.0, 0), job("root.adhoc", 2, 2.2, 0)], |_| {})
    };
    assert_eq!(lost(without(full(), 1.5), monitor(1.0, 1.0)), NONE);
    assert_eq!(lost(without(full(), 2.0), monitor(1.0, 1.0)), ["app-0: 1", "app-1: 1", "app-2: 1"]);
}

#[test]
fn a_queue_that_may_not_be_preempted_keeps_its_tasks() {
    let protected = occupancy(&[job("root.adhoc", 7, 2.0, 0)], |queue| queue.preemptable = Some(false));
    assert_eq!(lost(without(protected, 6.0), monitor(1.0, 1.0)), NONE);
}

#[test]
fn work_that_a_drain_displaces_takes_its_guarantee_back_from_the_newest_borrower() {
    let jobs = [job("root.etl", 6, 1.0, 0), job("root.adhoc", 5, 1.0, 0), job("root.adhoc", 4, 1.0, 0)];
    let mut drained = without(occupancy(&jobs, |_| {}), 6.0);
    let drained_tasks: Vec<_> = (1..=6).map(|number| task_id(0, number)).collect();
    drained.end(&drained_tasks.iter().collect(), FreedRoom::LeftFree);
    assert_eq!(lost(drained, monitor(1.0, 1.0)), ["app-1: 1", "app-2: 4"]);
}

#[test]
fn room_that_one_app_takes_first_is_preempted_from_another() {
    let jobs = [job("root.etl", 3, 2.0, 0), job("root.adhoc", 5, 1.0, 9), job("root.adhoc", 4, 1.0, 0)];
    let after = |freed| {
        let mut full = occupancy(&jobs, |_| {});
        full.end(&[&task_id(0, 3)].into(), freed);
        lost(full, monitor(1.0, 1.0))
    };
    assert_eq!(after(FreedRoom::LeftFree), NONE);
    assert_eq!(after(FreedRoom::TakenByOthers), ["app-2: 2"]);
}

#[test]
fn absolute_guarantees_stay_until_they_no_longer_fit() {
    let absolute = occupancy(&[], |queue| {
        queue.sizing = Some(Sizing::Absolute);
        if queue.kind == QueueKind::Leaf {
            queue.guaranteed = gib(4.0);
        }
    });
    let guarantee = |lost_gib| without(absolute.clone(), lost_gib).queues[1].guaranteed.clone();
    assert_eq!([guarantee(6.0), guarantee(12.0)], [gib(4.0), gib(2.0)]);
}

#[test]
fn apps_that_the_caller_may_not_see_still_lose_tasks() {
    let mut queues = occupancy(&[job("root.adhoc", 7, 2.0, 0)], |_| {}).queues;
    queues.iter_mut().for_each(|queue| queue.reserved = gib(0.0));
    let unseen = Occupancy::new(queues, &[], &BTreeMap::new(), &BTreeMap::new());
    assert_eq!(lost(without(unseen, 6.0), monitor(1.0, 1.0)), ["hidden in root.adhoc: 3"]);
}

#[test]
fn under_fair_only_a_starved_app_costs_others_their_tasks() {
    let busy = occupancy(&[job("root.etl", 6, 1.0, 0), job("root.adhoc", 10, 1.0, 0)], |_| {});
    let mut drained = without(busy, 6.0);
    assert_eq!(fair::starvation(&drained, fair::DEFAULT_THRESHOLD).owed_mb, 0);
    let drained_tasks: Vec<_> = (1..=6).map(|number| task_id(0, number)).collect();
    drained.end(&drained_tasks.iter().collect(), FreedRoom::LeftFree);
    let found = fair::starvation(&drained, fair::DEFAULT_THRESHOLD);
    assert_eq!(found.owed_mb, 2048);
    assert_eq!(Vec::from_iter(found.excess_mb.into_keys()), [PreemptedApp::App("app-1".into())]);
}
