//! Verdicts on made-up snapshots. `tests/yarn/why.rs` stages them on real clusters.

use super::*;
use crate::model::cause::Evidence;
use crate::model::cluster::Cluster;
use crate::model::node::{Node, NodeState};
use crate::model::sample::{self, fresh};
use crate::model::snapshot::Delta;
use crate::model::table::{Change, Reading};

/// One waiting app in a queue with room, on two nodes with room, until a test changes that.
struct Scene {
    nodes: Vec<Node>,
    queue: Queue,
    app: App,
    more: Vec<Delta>,
}

fn scene() -> Scene {
    Scene {
        nodes: vec![sample::node(1, 8), sample::node(2, 8)],
        queue: sample::queue("root.etl", [16, 100, 128], 1),
        app: sample::app(1, ["job", "alice", "root.etl"], 0, 0, 1),
        more: Vec::new(),
    }
}

fn verdict(stage: impl FnOnce(&mut Scene)) -> Explanation {
    let mut scene = scene();
    stage(&mut scene);
    let tables = [
        Delta::Nodes(Change::upsert(scene.nodes, fresh())),
        Delta::Queues(Change::upsert([sample::parent("root", [16, 128, 128], 1), scene.queue], fresh())),
        Delta::Apps(Change::upsert([scene.app], fresh())),
    ];
    waits(&sample::snapshot(tables.into_iter().chain(scene.more))).remove(0).explanation
}

#[test]
fn the_masters_limit_comes_with_its_figures_and_a_value_that_would_do() {
    let found = verdict(|scene| scene.app.held_by = Some(Cause::QueueAmLimit));
    assert_eq!(
        found.detail.raw(),
        "Masters in root.etl hold 10 GiB of the 11 GiB allowed, and this one needs 2.5 GiB."
    );
    assert_eq!(
        found.fix.unwrap().raw(),
        "end one of them, or raise root.etl.maximum-am-resource-percent from 0.1 to 0.13"
    );
}

#[test]
fn a_limit_is_not_blamed_while_something_harder_stands_behind_it() {
    let limited = |stage: fn(&mut Scene)| {
        verdict(|scene| {
            scene.app.held_by = Some(Cause::QueueAmLimit);
            stage(scene);
        })
    };
    assert_eq!(
        limited(|scene| scene.nodes.iter_mut().for_each(|node| node.state = NodeState::Unhealthy)).cause,
        Cause::NoUsableNodes
    );
    assert_eq!(limited(|scene| scene.queue.max = sample::gib(2)).cause, Cause::QueueMax);
    let full = limited(|scene| scene.nodes = vec![sample::node(1, 64)]);
    assert_eq!(full.cause, Cause::ClusterFull);
    assert!(full.detail.raw().ends_with("Also in its way: queue-am-limit."));
}

#[test]
fn cores_are_a_cause_only_where_the_scheduler_counts_them() {
    let cause = |counted| {
        verdict(|scene| {
            scene.nodes.iter_mut().for_each(|node| node.used = Some(Resources::new(8192, 40)));
            scene.more.push(Delta::Cluster(Reading::new(Cluster { counted, ..Cluster::default() }, fresh())));
        })
        .cause
    };
    assert_eq!([cause(Counted::MemoryOnly), cause(Counted::Everything)], [Cause::Unknown, Cause::ClusterFull]);
}

#[test]
fn a_closer_look_finds_avoided_hosts_or_leaves_the_raw_evidence() {
    let with = |avoided: &'static [&'static str]| {
        verdict(|scene| {
            let evidence = Evidence {
                avoided_hosts: avoided.iter().map(|host| (*host).into()).collect(),
                remarks: vec!["odd".into()],
            };
            scene.more.push(Delta::Evidence(scene.app.id.clone(), Reading::new(evidence, fresh())));
        })
    };
    assert_eq!(with(&["w-001", "w-002"]).cause, Cause::Blacklisted);
    assert_eq!(
        (with(&["w-001"]).cause, with(&[]).detail.raw().ends_with("The scheduler says: odd")),
        (Cause::Unknown, true)
    );
}

#[test]
fn an_ask_that_insists_on_a_host_waits_for_it() {
    let found = verdict(|scene| scene.app.asks.iter_mut().flatten().for_each(|ask| ask.only_on = vec!["w-009".into()]));
    assert_eq!(
        (found.cause, found.detail.raw()),
        (Cause::LocalityWait, "It insists on w-009, and will take no other node.")
    );
}

#[test]
fn a_maximum_in_real_units_is_raised_in_the_sources_own_form() {
    let found = verdict(|scene| {
        scene.queue = Queue {
            size_form: Some("[memory={mb},vcores={vcores}]".into()),
            ..sample::queue("root.etl", [16, 8, 16], 1)
        };
        scene.queue.settings.values_mut().for_each(|setting| setting.value = None);
    });
    assert!(found.fix.unwrap().raw().ends_with("raise root.etl.maximum-capacity to [memory=19456,vcores=4]"));
}

#[test]
fn a_user_can_be_held_by_cores_alone() {
    let found = verdict(|scene| {
        scene.app.asks.iter_mut().flatten().for_each(|ask| ask.size = Some(Resources::new(1024, 2)));
        let (used, limit) = (Some(Resources::new(4096, 9)), Some(Resources::new(65_536, 8)));
        scene.queue.users.push(QueueUser { name: "alice".into(), used, limit, ..QueueUser::default() });
    });
    assert!(found.cause == Cause::UserLimit && found.detail.raw().starts_with("alice holds 9 cores"), "{found:?}");
}

#[test]
fn a_small_queue_on_an_idle_cluster_still_gets_a_share_that_would_do() {
    let found = verdict(|scene| {
        scene.app.held_by = Some(Cause::QueueAmLimit);
        scene.queue = Queue { masters_used: sample::gib(2), ..sample::queue("root.etl", [2, 2, 9], 1) };
    });
    assert!(found.fix.unwrap().raw().ends_with("maximum-am-resource-percent from 0.1 to 0.5"));
}
