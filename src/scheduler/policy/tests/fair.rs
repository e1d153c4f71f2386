//! Cases 1 to 4 are beside the shares, 5 beside the order, and 7 and 8 beside the delay.

use super::*;
use crate::scheduler::event::AppEnding;
use crate::scheduler::policy::fifo;

/// Updates come every millisecond, and masters have no limit unless a queue sets one.
fn fair(allocations: &str, settings: &str) -> Rig {
    let text = format!("<allocations><queueMaxAMShareDefault>-1</queueMaxAMShareDefault>{allocations}</allocations>");
    Rig::of("fair", &text, &format!("update-interval-ms=1 {settings}"))
}

impl Rig {
    fn update_and_beat(&mut self, node: usize) {
        self.until(self.engine.state().now.0 + 1);
        self.beat(node);
    }

    fn share_mb(&self, path: &str) -> i64 {
        self.queue(path).share.unwrap().memory_mb
    }
}

#[test]
fn case_4_only_queues_with_apps_have_a_share_now() {
    let leaves = |count| (0..count).map(|leaf| format!("<queue name='l{leaf}'/>")).collect::<String>();
    let tree = format!(
        "<queue name='default'/><queue name='a'><weight>8</weight>{}</queue><queue name='b'>{}</queue>",
        leaves(4),
        leaves(2)
    );
    let mut rig = fair(&tree, "").with_nodes(1, 16 * GB, 16);
    let steady = ["root.default", "root.a.l0", "root.b.l0"].map(|path| rig.queue(path).guaranteed.unwrap().memory_mb);
    assert_eq!(steady, [1638, 3277, 819]);
    let shares = ["a.l0", "a.l1", "a.l2"].map(|leaf| {
        rig.app("u", leaf);
        rig.update_and_beat(0);
        (rig.share_mb("root.a.l0"), rig.share_mb("root.b"))
    });
    assert_eq!(shares, [(16384, 0), (8192, 0), (5462, 0)]);
}

#[test]
fn case_6_dominant_shares_even_out() {
    let mut rig =
        fair("<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>", "").with_nodes(1, 18 * GB, 9);
    let [a, b] = [Size::new(4096, 1), Size::new(1024, 3)].map(|size| {
        let app = rig.app("u", "q");
        rig.ask(app, 1, 10, size);
        app
    });
    rig.until(1);
    assert_eq!([0; 5].map(|node| rig.offer(node).unwrap()), [a, b, a, b, a]);
    rig.update_and_beat(0);
    assert_eq!((rig.running(a), rig.running(b)), (3, 2));
}

#[test]
fn case_9_a_heartbeat_fills_half_of_what_is_free() {
    let mut rig = fair("", "assignmultiple=true").with_nodes(1, 8 * GB, 8);
    let app = rig.app("u", "q");
    rig.ask(app, 1, 12, gb(1));
    assert_eq!([0; 3].map(|node| (rig.update_and_beat(node), rig.running(app)).1), [5, 7, 8]);
}

#[test]
fn case_10_an_app_reserves_only_its_share_of_the_nodes() {
    let mut rig = fair("", "reservable-nodes=0.5").with_nodes(3, 3 * GB, 3);
    let apps = [0, 1, 2, 3].map(|node| {
        let app = rig.app("u", "q");
        rig.ask(app, 1, 1, gb(2));
        rig.update_and_beat(node % 3);
        app
    });
    [1, 2].into_iter().for_each(|node| rig.update_and_beat(node));
    assert_eq!(rig.reserved_nodes(), [0, 1]);
    rig.assert_why(apps[3], Cause::NoNodeFits, "It has reserved 2 nodes");
    let mut rig = rig.with_nodes(1, 3 * GB, 3);
    let left = [3, 0, 1].map(|node| (rig.update_and_beat(node), rig.reserved_nodes()).1);
    assert_eq!((rig.running(apps[3]), left), (1, [vec![0, 1], vec![1], vec![]]));
}

#[test]
fn case_11_masters_get_a_part_of_the_share() {
    let mut rig = fair("<queue name='q'><maxAMShare>0.2</maxAMShare></queue>", "").with_nodes(1, 20 * GB, 20);
    rig.app("u", "other");
    let apps = [(); 3].map(|()| rig.app_with_master("u", "q", gb(1)));
    (0..4).for_each(|_| rig.update_and_beat(0));
    assert_eq!((rig.share_mb("root.q"), rig.queue("root.q").masters_limit.unwrap().memory_mb), (10240, 2049));
    assert_eq!(apps.map(|app| rig.running(app)), [1, 1, 0]);
    rig.assert_why(apps[2], Cause::QueueAmLimit, "<maxAMShare> of root.q in the allocation file to 0.3");
}

/// What a greedy and a starved app run, before the victims' time is up and after.
fn preempting(greedy: &str, starved: &str) -> [(u64, u64); 2] {
    let queues = format!("<queue name='g'>{greedy}</queue><queue name='s'>{starved}</queue>");
    let mut rig = fair(&queues, "preemption=true waitTimeBeforeKill=1000").with_nodes(2, 4 * GB, 12);
    let g = rig.app("u", "g");
    let beats = [0, 1].repeat(4);
    rig.ask(g, 1, 8, gb(1));
    beats.iter().for_each(|node| rig.update_and_beat(*node));
    let s = rig.app("u", "s");
    rig.ask(s, 1, 4, Size::new(2048, 2));
    rig.ask(g, 1, 8, gb(1));
    [900, 3100].map(|time| {
        rig.until(time);
        beats.iter().for_each(|node| rig.update_and_beat(*node));
        (rig.running(g), rig.running(s))
    })
}

#[test]
fn case_12_a_starved_app_is_brought_up_to_its_fair_share() {
    let starved = "<fairSharePreemptionThreshold>1</fairSharePreemptionThreshold><fairSharePreemptionTimeout>0</fairSharePreemptionTimeout>";
    assert_eq!(preempting("", starved), [(8, 0), (4, 2)]);
    assert_eq!(preempting("<allowPreemptionFrom>false</allowPreemptionFrom>", starved), [(8, 0); 2]);
    assert_eq!(preempting("", ""), [(8, 0); 2]);
}

#[test]
fn a_leaf_below_its_minimum_preempts_after_its_timeout() {
    let starved = |seconds| {
        format!(
            "<minResources>2048 mb, 0 vcores</minResources><minSharePreemptionTimeout>{seconds}</minSharePreemptionTimeout>"
        )
    };
    assert_eq!([preempting("", &starved(2))[1], preempting("", &starved(3))[1]], [(4, 2), (8, 0)]);
}

#[test]
fn case_13_fifo_serves_later_apps_in_the_same_heartbeat() {
    let mut rig = Rig::new(&Settings::Fifo(fifo::Settings::default())).with_nodes(1, 4 * GB, 4);
    let apps = [1, 2].map(|size| {
        let app = rig.app("u", "any");
        rig.ask(app, 1, 1, gb(size));
        app
    });
    rig.beat(0);
    assert_eq!(apps.map(|app| (rig.running(app), rig.headroom_gb(app))), [(1, 1); 2]);
}

#[test]
fn a_new_app_waits_for_an_update() {
    let mut rig = fair("", "update-interval-ms=500").with_nodes(1, 8 * GB, 8);
    let app = rig.app("u", "q");
    rig.ask(app, 1, 1, gb(1));
    assert_eq!([499, 500].map(|time| (rig.until(time), rig.offer(0)).1), [None, Some(app)]);
}

#[test]
fn an_app_that_a_limit_holds_does_not_hold_up_later_ones() {
    let limits = "<queue name='q'><maxRunningApps>2</maxRunningApps></queue><user name='busy'><maxRunningApps>1</maxRunningApps></user>";
    let mut rig = fair(limits, "").with_nodes(1, 8 * GB, 8);
    let apps = ["busy", "calm", "busy", "calm"].map(|user| rig.app(user, "q"));
    [2, 3].into_iter().for_each(|app| _ = rig.ask(apps[app], 1, 1, gb(1)));
    rig.assert_why(apps[3], Cause::MaxRunningApps, "root.q may run 2 apps at once");
    rig.engine.remove_app_if_idle(apps[1], AppEnding::Finished);
    [0, 0].into_iter().for_each(|node| rig.update_and_beat(node));
    assert_eq!((rig.running(apps[2]), rig.running(apps[3])), (0, 1));
    rig.assert_why(apps[2], Cause::MaxRunningApps, "root.q may run 2 apps at once");
}

#[test]
fn continuous_scheduling_relaxes_by_time_with_no_heartbeat() {
    let delays = "continuous-scheduling-enabled=true locality-delay-node-ms=2000 locality-delay-rack-ms=3000";
    let mut rig = fair("", delays);
    rig.join(NodeSpec { rack: Some("far".into()), size: Size::new(8 * GB, 8), ..NodeSpec::default() });
    let app = rig.app("u", "q");
    let request = rig.near(app, "elsewhere");
    rig.submit(request, 1);
    rig.until(3010);
    rig.assert_why(app, Cause::LocalityWait, "a preferred rack: none of them has a node. In 2 s it takes any node");
    assert_eq!([5010, 5020].map(|time| (rig.until(time), rig.running(app)).1), [0, 1]);
}
