//! Test data: a small cluster with several problems, and builders for its rows.

use std::time::Duration;

use super::action::Verb;
use super::app::{App, AppPriority, AppState, Ask};
use super::cause::Cause;
use super::cluster::{Cluster, Totals};
use super::load::Load;
use super::node::{Node, NodeState};
use super::preemption::{Preemption, PreemptionTotals};
use super::queue::{Limit, Queue, QueueKind, Setting};
use super::resources::Resources;
use super::snapshot::{Delta, Snapshot};
use super::table::{Change, Reading, Status};
use super::task::{Role, Task, TaskScope};
use super::time::{Since, Time};

/// The present time in tests, which is 03:20:00 UTC.
pub const NOW: Time = Time(1_800_069_600_000);

/// Resources of `size` GiB, with one core for every 4 GiB.
pub fn gib(size: i64) -> Option<Resources> {
    Some(Resources::new(size * 1024, size / 4))
}

pub fn ago(seconds: u64) -> Time {
    NOW - Duration::from_secs(seconds)
}

pub fn fresh() -> Status {
    Status::Fresh { at: ago(1), good_until: Some(NOW + Duration::from_secs(6)) }
}

/// A node of 64 GiB that is up.
pub fn node(number: usize, used_gib: i64) -> Node {
    let host = format!("w-{number:03}");
    Node {
        id: format!("{host}:8041").into(),
        host: host.into(),
        rack: Some(format!("/rack{:02}", number / 20).into()),
        size: gib(64),
        used: gib(used_gib),
        tasks: Some(used_gib / 4),
        ..Node::default()
    }
}

/// A leaf queue. The three sizes are in GiB, and `pending` is a number of tasks.
pub fn queue(path: &str, [used, guaranteed, max]: [i64; 3], pending: i64) -> Queue {
    let setting = |key: &str, value| Setting { name: format!("{path}.{key}").into(), value: Some(value) };
    Queue {
        path: path.into(),
        used: gib(used),
        guaranteed: gib(guaranteed),
        max: gib(max),
        reserved: gib(0),
        pending_tasks: Some(pending),
        apps: Some(2),
        running_apps: Some(2),
        masters_used: gib(10),
        masters_limit: gib(guaranteed / 10 + 1),
        settings: [
            (Limit::MastersShare, setting("maximum-am-resource-percent", 0.1)),
            (Limit::Maximum, setting("maximum-capacity", 50.0)),
        ]
        .into(),
        ..Queue::default()
    }
}

pub fn parent(path: &str, figures: [i64; 3], pending: i64) -> Queue {
    Queue { kind: QueueKind::Parent, masters_used: None, masters_limit: None, ..queue(path, figures, pending) }
}

/// An app that is running if it uses any memory, and otherwise waits for its master. A larger `number` makes it
/// younger.
pub fn app(number: u64, [name, user, queue]: [&str; 3], priority: i32, used_gib: i64, pending: i64) -> App {
    let since = ago(840 / number);
    let ask = Ask {
        count: pending,
        size: Some(Resources::new(2560, 1)),
        since: Some(Since::Exactly(since)),
        ..Ask::default()
    };
    App {
        id: format!("application_1800000000000_{number:04}").into(),
        name: name.into(),
        user: user.into(),
        queue: queue.into(),
        state: if used_gib > 0 { AppState::Running } else { AppState::Accepted },
        priority: Some(AppPriority::from(priority)),
        submitted: Some(since),
        used: gib(used_gib),
        running_tasks: Some(used_gib / 4),
        asks: Some(Vec::from_iter((pending > 0).then_some(ask))),
        ..App::default()
    }
}

pub fn snapshot(deltas: impl IntoIterator<Item = Delta>) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for delta in deltas {
        snapshot.apply(delta);
    }
    snapshot
}

pub fn cluster() -> Delta {
    let product = "YARN 3.4.1".into();
    let policy = Some("capacity".into());
    let manager = Some("rm2".into());
    let verbs = [
        Verb::Disable,
        Verb::Drain,
        Verb::Enable,
        Verb::KillTask,
        Verb::PreemptTask,
        Verb::KillApp,
        Verb::MoveApp,
        Verb::Reprioritise,
        Verb::StopQueue,
        Verb::StartQueue,
        Verb::ResizeQueue,
    ]
    .into();
    Delta::Cluster(Reading::new(
        Cluster { product, policy, manager, identity: Some("oncall".into()), verbs, ..Cluster::default() },
        fresh(),
    ))
}

/// The whole sample cluster. It has an unhealthy node, a draining node, waiting apps and recent preemptions.
pub fn deltas() -> Vec<Delta> {
    let mut nodes: Vec<_> = (1..=24).map(|number| node(number, (number as i64 * 20) % 68)).collect();
    nodes[16] =
        Node { state: NodeState::Unhealthy, report: Some("1/1 local-dirs are bad: /data".into()), ..node(17, 0) };
    let draining = NodeState::Draining { deadline: Some(NOW + Duration::from_secs(250)) };
    nodes[3] = Node { state: draining, size: Some(Resources::new(1, 0)), full_size: gib(64), ..node(4, 24) };
    let queues = [
        parent("root", [760, 1408, 1408], 4301),
        queue("root.adhoc", [120, 604, 1408], 400),
        parent("root.etl", [640, 804, 1408], 3901),
        queue("root.etl.daily", [600, 400, 600], 3900),
        queue("root.etl.shells", [40, 100, 400], 1),
    ];
    let apps = [
        App { held_by: Some(Cause::QueueAmLimit), ..app(1, ["repair", "alice", "root.etl.shells"], 10, 0, 1) },
        app(2, ["nightly 日本語", "svc-etl", "root.etl.daily"], 5, 600, 3900),
        app(3, ["explore", "carol", "root.adhoc"], 0, 120, 400),
        app(4, ["shell", "bob", "root.etl.shells"], 0, 40, 0),
    ];
    let totals = Totals {
        live_nodes: Some(23),
        size: gib(1408),
        used: gib(760),
        running_tasks: Some(190),
        pending_tasks: Some(4301),
        running_apps: Some(3),
        waiting_apps: Some(1),
        ..Totals::default()
    };
    let preemption = |(serial, time, tasks)| Preemption {
        serial,
        time,
        app: apps[2].id.clone(),
        queue: apps[2].queue.clone(),
        tasks,
        memory_mb: Some(tasks * 4096),
        ..Preemption::default()
    };
    let preemptions =
        [(1, None, 30), (2, Some(ago(200)), 2), (3, Some(ago(40)), 9), (4, Some(ago(20)), 5)].map(preemption);
    let task = |number: usize| Task {
        id: format!("container_1800000000000_0002_01_{number:06}").into(),
        app: apps[1].id.clone(),
        node: Some(nodes[number].id.clone()),
        role: if number == 1 { Role::Master } else { Role::Worker },
        size: gib(4),
        since: Some(ago(300)),
        ..Task::default()
    };
    let load = |second: u64| {
        let backlog = Some(second as f64 / 100.0);
        let busy = Some(second as f64 / 90.0);
        let load = Load { samples: second, nodes: Some(23), backlog, busy, ..Load::default() };
        Delta::Load(Reading::new(load, if second == 57 { fresh() } else { Status::pushed(ago(58 - second)) }))
    };
    let tables = [
        cluster(),
        Delta::Totals(Reading::new(totals, fresh())),
        Delta::Tasks(TaskScope::App(apps[1].id.clone()), Change::upsert((1..=3).map(task), fresh())),
        Delta::Nodes(Change::upsert(nodes, fresh())),
        Delta::Queues(Change::upsert(queues, fresh())),
        Delta::Preemptions(Change::upsert(preemptions, fresh())),
        Delta::PreemptionTotals(Reading::new(
            PreemptionTotals { tasks: 46, memory_mb: Some(46 * 4096), ..Default::default() },
            fresh(),
        )),
        Delta::Apps(Change::upsert(apps, fresh())),
    ];
    tables.into_iter().chain((1..=57).map(load)).collect()
}
