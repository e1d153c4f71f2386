//! Tests that each alert rule fires when it should, and that no alert flaps.

use super::*;
use crate::diagnose::why;
use crate::model::activity::{Activity, Work};
use crate::model::app::{App, AppState, Master};
use crate::model::cluster::Cluster;
use crate::model::interest::Interest;
use crate::model::load::Load;
use crate::model::node::{DisabledNode, Node, NodeState};
use crate::model::preemption::PreemptionTotals;
use crate::model::snapshot::Delta;
use crate::model::table::{Change, Reading, Status};
use crate::model::test_data::{self, NOW, ago, fresh};
use crate::model::time::Since;

/// A cluster whose alerts are evaluated again after each change.
struct Watch {
    state: AlertState,
    snapshot: Snapshot,
    cadence: Cadence,
}

fn at(second: u64) -> Time {
    NOW + Duration::from_secs(second)
}

impl Watch {
    fn new(cadence: Cadence) -> Self {
        Self { state: AlertState::default(), snapshot: test_data::snapshot([nodes(NodeState::Up, 0)]), cadence }
    }

    /// Applies `deltas`, evaluates the rules at `second`, and returns the names of the active alerts.
    fn alerts_at(&mut self, second: u64, deltas: impl IntoIterator<Item = Delta>) -> String {
        for delta in deltas {
            self.snapshot.apply(delta);
        }
        self.snapshot.apply(Delta::Waits(self.snapshot.waits.diff(why::waits(&self.snapshot), fresh())));
        for interest in Interest::overview().into_iter().filter(|interest| *interest != Interest::PreemptionTotals) {
            self.snapshot.apply(Delta::status(interest, Status::pushed(at(second))));
        }
        let alerts = self.state.evaluate(&self.snapshot, &Thresholds::default(), self.cadence, at(second)).alerts;
        alerts.iter().map(|alert| alert.name.as_str()).collect::<Vec<_>>().join(" ")
    }
}

/// Two nodes: one with the given state and usage, and one that is full.
fn nodes(state: NodeState, used_gib: i64) -> Delta {
    Delta::Nodes(Change::upsert([Node { state, ..test_data::node(1, used_gib) }, test_data::node(2, 64)], fresh()))
}

fn without(ids: &[&str]) -> Delta {
    Delta::Nodes(Change { removed: ids.iter().map(|id| (*id).into()).collect(), ..Change::status(fresh()) })
}

fn manager(name: &str, started: Time) -> Delta {
    Delta::Cluster(Reading::new(
        Cluster { manager: Some(name.into()), started: Some(started), ..Cluster::default() },
        fresh(),
    ))
}

#[test]
fn a_flapping_node_is_one_alert_until_it_has_stayed_healthy() {
    let mut watch = Watch::new(Cadence::Continuous);
    let states = [
        (0, NodeState::Unhealthy),
        (5, NodeState::Up),
        (10, NodeState::Unhealthy),
        (20, NodeState::Up),
        (30, NodeState::Up),
    ];
    let seen = states.map(|(second, state)| watch.alerts_at(second, [nodes(state, 0)]));
    assert_eq!(seen, ["nodes-unhealthy", "nodes-unhealthy", "nodes-unhealthy", "nodes-unhealthy", ""]);
}

#[test]
fn load_must_last_and_a_blip_starts_the_count_again() {
    let mut watch = Watch::new(Cadence::Continuous);
    let load = |busy| Delta::Load(Reading::new(Load { samples: 10, busy: Some(busy), ..Load::default() }, fresh()));
    let seen = [(0, 0.9), (10, 0.1), (11, 0.9), (25, 0.9), (26, 0.9)]
        .map(|(second, busy)| watch.alerts_at(second, [load(busy)]));
    assert_eq!(seen, ["", "", "", "", "scheduler-load"]);
}

#[test]
fn a_storm_is_a_rate_between_runs_and_a_restart_is_none() {
    let mut watch = Watch::new(Cadence::Occasional);
    let total = |second, tasks| {
        Delta::PreemptionTotals(Reading::new(
            PreemptionTotals { tasks, ..Default::default() },
            Status::pushed(at(second)),
        ))
    };
    let seen = [(0, 9_000), (300, 9_149), (600, 9_299), (900, 200)]
        .map(|(second, tasks)| watch.alerts_at(second, [total(second, tasks)]));
    assert_eq!(seen, ["", "", "preemption-storm", ""]);
}

#[test]
fn a_failover_is_not_an_empty_cluster_until_the_nodes_stay_away() {
    let mut watch = Watch::new(Cadence::Continuous);
    watch.alerts_at(0, [manager("rm1", ago(900))]);
    assert_eq!(watch.alerts_at(1, [without(&["w-001:8041", "w-002:8041"])]), "");
    assert_eq!(watch.alerts_at(3, [manager("rm2", at(1))]), "failover");
    assert_eq!(
        [20, 35, 50].map(|second| watch.alerts_at(second, [])),
        ["failover", "failover", "failover no-usable-nodes"]
    );
}

#[test]
fn a_disabled_node_that_is_the_first_back_after_a_failover_is_not_an_empty_cluster() {
    let mut watch = Watch::new(Cadence::Continuous);
    watch.alerts_at(0, [manager("rm1", ago(900)), nodes(NodeState::Up, 0)]);
    assert_eq!(watch.alerts_at(1, [nodes(NodeState::Disabled, 0), without(&["w-002:8041"])]), "");
    assert_eq!(watch.alerts_at(3, [manager("rm2", at(1))]), "failover");
}

#[test]
fn a_disabled_node_is_reported_when_forgotten_back_or_gone() {
    let mut watch = Watch::new(Cadence::Occasional);
    let disabled = Delta::DisabledNodes(Change::upsert(
        [DisabledNode { node: "w-001:8041".into(), since: NOW, reason: None }],
        fresh(),
    ));
    assert_eq!(watch.alerts_at(0, [disabled, nodes(NodeState::Disabled, 0)]), "");
    assert_eq!(watch.alerts_at(3_600, []), "node-left-disabled");
    assert_eq!(watch.alerts_at(3_700, [nodes(NodeState::Up, 0)]), "node-reenabled");
    assert_eq!(watch.alerts_at(3_800, [without(&["w-001:8041"]), manager("rm2", at(3_750))]), "node-shut-down");
}

#[test]
fn waiting_work_becomes_starved_then_stuck_and_a_reservation_long() {
    let mut watch = Watch::new(Cadence::Occasional);
    let app = App { reserved: test_data::gib(4), ..test_data::app(840, ["job", "alice", "root.etl"], 0, 0, 1) };
    let queue = Delta::Queues(Change::upsert([test_data::queue("root.etl", [10, 100, 128], 1)], fresh()));
    assert_eq!(watch.alerts_at(0, [nodes(NodeState::Up, 64), queue, Delta::Apps(Change::upsert([app], fresh()))]), "");
    assert_eq!(
        [120, 300].map(|second| watch.alerts_at(second, [])),
        ["queue-starved", "apps-stuck long-reservation queue-starved"]
    );
}

#[test]
fn a_standing_alert_stays_through_a_failover_and_a_storm_ends_when_its_count_cannot_be_read() {
    let mut watch = Watch::new(Cadence::Continuous);
    let total = |second, tasks| {
        Delta::PreemptionTotals(Reading::new(
            PreemptionTotals { tasks, ..Default::default() },
            Status::pushed(at(second)),
        ))
    };
    watch.alerts_at(0, [manager("rm1", ago(900)), total(0, 0), nodes(NodeState::Joining, 0), without(&["w-002:8041"])]);
    assert_eq!(watch.alerts_at(10, [total(10, 500)]), "no-usable-nodes preemption-storm");
    assert_eq!(watch.alerts_at(60, []), "no-usable-nodes");
    watch.alerts_at(61, [manager("rm2", at(61))]);
    assert_eq!([80, 95].map(|second| watch.alerts_at(second, [])), ["failover no-usable-nodes"; 2]);
}

#[test]
fn a_running_app_with_only_its_master_is_stuck_once_it_has_asked_for_long() {
    let alerts = |used_gib, alone_since, seconds: [u64; 2]| {
        let mut watch = Watch::new(Cadence::Occasional);
        let master = Some(Master { alone_since, ..Master::default() });
        let mut app = App { master, ..test_data::app(1, ["job", "alice", "root.etl"], 0, used_gib, 2) };
        let mut alerts_at = |second| {
            // Each run of `check` sees the ask for the first time.
            app.asks.iter_mut().flatten().for_each(|ask| ask.since = Some(Since::AtLeast(at(second))));
            watch.alerts_at(second, [nodes(NodeState::Up, 64), Delta::Apps(Change::upsert([app.clone()], fresh()))])
        };
        seconds.map(&mut alerts_at)
    };
    assert_eq!(alerts(4, None, [0, 300]), ["", "apps-stuck"]);
    assert_eq!(alerts(4, Some(ago(290)), [0, 10]), ["", "apps-stuck"]);
    assert_eq!(alerts(8, None, [0, 300]), ["", ""], "it has a worker");
}

#[test]
fn most_nodes_are_gone_for_any_mix_of_reasons() {
    let cluster = |states: &[NodeState]| {
        let node = |(number, state): (usize, &NodeState)| Node { state: state.clone(), ..test_data::node(number, 0) };
        Delta::Nodes(Change::upsert((1..).zip(states).map(node), fresh()))
    };
    use NodeState::{Decommissioned, Disabled, Shutdown, Up};
    let mut watch = Watch::new(Cadence::Occasional);
    assert_eq!(watch.alerts_at(0, [cluster(&[Up, Up, Shutdown, Shutdown])]), "");
    assert_eq!(watch.alerts_at(1, [cluster(&[Up, Disabled, Shutdown, Decommissioned])]), "most-nodes-gone");
    assert_eq!(watch.alerts_at(2, [cluster(&[Up, Up, Up, Up])]), "");
    assert_eq!(watch.alerts_at(3, [without(&["w-002:8041", "w-003:8041", "w-004:8041"])]), "most-nodes-gone");
    assert_eq!(watch.alerts_at(7_300, []), "", "after two hours that is its size");
}

#[test]
fn a_restart_between_two_runs_is_reported_however_long_ago_it_was() {
    let mut watch = Watch::new(Cadence::Occasional);
    watch.alerts_at(0, [manager("rm1", ago(900))]);
    assert_eq!(watch.alerts_at(900, [manager("rm1", at(60))]), "failover");
    assert_eq!(watch.alerts_at(1_800, []), "");
}

#[test]
fn an_app_that_is_never_accepted_is_stuck() {
    let mut watch = Watch::new(Cadence::Occasional);
    let app = App { state: AppState::Submitted, submitted: Some(ago(7_200)), ..App::default() };
    assert_eq!(watch.alerts_at(0, [Delta::Apps(Change::upsert([app], fresh()))]), "apps-stuck");
}

#[test]
fn a_few_unrelated_failures_among_many_apps_are_no_run() {
    let alerts = |exceptions: [&str; 3], finished: usize| {
        let ended = |number: usize, state, diagnostics: &str| App {
            id: format!("app-{number}").into(),
            state,
            finished: Some(ago(60)),
            diagnostics: Some(diagnostics.into()),
            ..App::default()
        };
        let failed = exceptions.into_iter().enumerate().map(|(number, text)| ended(number, AppState::Failed, text));
        let apps = failed.chain((10..10 + finished).map(|number| ended(number, AppState::Finished, "")));
        let mut watch = Watch::new(Cadence::Occasional);
        [watch.alerts_at(0, [Delta::Apps(Change::upsert(apps, fresh()))]), watch.alerts_at(900, [])]
    };
    let unrelated = ["a.OneError: x", "a.TwoError: y", "a.ThreeError: z"];
    assert_eq!(alerts(unrelated, 40), ["", ""]);
    assert_eq!(alerts(unrelated, 2), ["apps-failing", ""]);
    assert_eq!(alerts(["a.OneError: row 1", "a.OneError: row 22", "a.OneError: row 3"], 40), ["apps-failing", ""]);
}

#[test]
fn an_idle_app_is_an_alert_only_while_others_wait_and_lost_tasks_are_one_from_the_third() {
    let alerts = |idle_seconds, recent_losses, waiting_tasks| {
        let work = Work::Idle { since: ago(idle_seconds), has_cached_data: false };
        let activity = Some(Activity { work, recent_losses, spare: None }.into());
        let shell = App { activity, ..test_data::app(1, ["shell", "sam", "root.adhoc"], 0, 120, 0) };
        let other = test_data::app(2, ["job", "alice", "root.etl"], 0, 8, waiting_tasks);
        let deltas = [nodes(NodeState::Up, 64), Delta::Apps(Change::upsert([shell, other], fresh()))];
        Watch::new(Cadence::Occasional).alerts_at(0, deltas)
    };
    assert_eq!([alerts(600, 0, 2), alerts(599, 0, 2), alerts(600, 0, 0)], ["idle-holder", "", ""]);
    assert_eq!([alerts(0, 2, 0), alerts(0, 3, 0)], ["", "app-losing-tasks"]);
}
