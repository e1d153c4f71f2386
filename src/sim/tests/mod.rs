//! Tests every policy with random workloads, faults and operator actions. `SCHEDTOP_SEED=N` replays one seed.

mod event_checker;
mod generate;

use std::collections::BTreeSet;
use std::time::Duration;

use self::event_checker::EventChecker;
use self::generate::{parse, scenario};
use super::world::World;
use crate::model::app::{AppPriority, AskPriority};
use crate::model::event::Level;
use crate::model::time::Time;
use crate::scheduler::engine::audit::same;
use crate::scheduler::event_record::EventRecord;
use crate::scheduler::ids::NodeKey;
use crate::scheduler::policy::capacity::config::ConfiguredMaximum;
use crate::scheduler::policy::{OperatorChange, Proposal, QueueResizing};
use crate::scheduler::random::Random;
use crate::scheduler::state::node::ServiceState;

const POLICIES: [&str; 4] = ["priority", "fifo", "capacity", "fair"];
const SEEDS: u64 = 16;
const FAULTS_END: Time = Time(40_000);

fn pick<T: Clone>(random: &mut Random, items: &[T]) -> Option<T> {
    items.get(random.index(items.len())).cloned()
}

/// Does one random thing that an operator could do.
fn random_operator_action(world: &mut World, random: &mut Random) {
    let state = world.state();
    let node = pick(random, &state.nodes.keys().collect::<Vec<_>>()).unwrap();
    let run = pick(random, &state.runs.keys().collect::<Vec<_>>());
    let app: BTreeSet<_> = pick(random, &state.apps.keys().copied().collect::<Vec<_>>()).into_iter().collect();
    let task = pick(random, &state.placed_tasks_of(&app).chain(state.pending_tasks_of(&app)).collect::<Vec<_>>());
    let deadline = state.now + Duration::from_secs(random.below(3));
    let mut set = |service| world.command(|engine| engine.set_service(node, service, None));
    match random.below(13) {
        0 => set(ServiceState::Disabled),
        1 => set(ServiceState::Draining { deadline }),
        2..=4 => set(ServiceState::Enabled),
        5 => world.command(|engine| run.into_iter().for_each(|run| engine.preempt(run))),
        6 => world.kill_tasks(task),
        7 => world.kill_apps(&app),
        8 => world.fail_node(node),
        9 | 10 => _ = world.restore_node(node),
        11 => _ = world.burst(Some(AskPriority(random.below(6) as i32)), None),
        _ => _ = world.add_node().unwrap(),
    }
}

/// Makes one random change to an app or a queue, which the policy may refuse.
fn random_change(world: &mut World, random: &mut Random) -> Option<()> {
    let app = pick(random, &world.state().apps.keys().copied().collect::<Vec<_>>())?;
    let queues = world.engine().policy().queues(world.state());
    // An app could never finish in a queue that has no share.
    let queue =
        pick(random, &queues).filter(|queue| queue.guaranteed.as_ref().is_some_and(|size| size.memory_mb > 0))?.path;
    let maximum = Some(ConfiguredMaximum::Percent(100.0));
    let change = match random.below(6) {
        0 => OperatorChange::Reprioritise(app, AppPriority(random.below(4) as i64)),
        1 => OperatorChange::Resize(QueueResizing { queue, capacities: Vec::new(), maximum }),
        _ => OperatorChange::MoveApp(app, queue),
    };
    world.command(|engine| _ = engine.apply_operator_change(change));
    Some(())
}

fn records(world: &mut World) -> Vec<EventRecord> {
    let mut records = Vec::new();
    world.take_records(|_, record| records.push(record));
    records
}

/// Checks the invariants while faults and operator actions happen, and then checks that all work finishes once every
/// node is back. Returns the kinds of event that occurred.
///
/// `inject_bug` is called at the first preemption on each node.
fn trial(policy: &str, seed: u64, inject_bug: fn(&mut World, NodeKey)) -> Result<BTreeSet<&'static str>, String> {
    let mut world = World::new(scenario(policy, seed));
    let mut random = Random::new(seed, 11);
    let mut changes = Random::new(seed, 12);
    let mut checker = EventChecker::default();
    while world.now() < FAULTS_END {
        world.step(FAULTS_END);
        checker.check(&mut world)?;
        if random.below(8) == 0 {
            random_operator_action(&mut world, &mut random);
            checker.check(&mut world)?;
        }
        if changes.below(12) == 0 && random_change(&mut world, &mut changes).is_some() {
            checker.forget_holdings();
            checker.check(&mut world)?;
        }
        checker.first_preemptions.drain(..).for_each(|node| inject_bug(&mut world, node));
    }
    for node in world.state().nodes.keys() {
        world.restore_node(node);
        world.command(|engine| engine.set_service(node, ServiceState::Enabled, None));
    }
    while let Some(next) = world.next_instant().filter(|time| *time < Time(3_600_000)) {
        world.step(next);
        checker.check(&mut world)?;
    }
    let state = world.state();
    let left =
        state.asks.iter().map(|(key, ask)| world.engine().policy().explain(state, key).explanation(state, ask).detail);
    same("work left over", (state.apps.len(), left.collect(), state.runs.len()), (0, Vec::new(), 0))
        .map(|()| checker.kinds)
}

#[test]
fn the_invariants_hold_under_faults_and_all_work_finishes_after_them() {
    let replay = std::env::var("SCHEDTOP_SEED").ok().map(|seed| seed.parse().unwrap());
    let mut kinds = BTreeSet::new();
    for seed in replay.map_or(0..=SEEDS - 1, |seed| seed..=seed) {
        for policy in POLICIES {
            let result = std::panic::catch_unwind(|| trial(policy, seed, |_, _| {}))
                .unwrap_or_else(|_| Err("it panicked".into()));
            kinds.extend(
                result.unwrap_or_else(|failure| panic!("{policy}: {failure}; replay with SCHEDTOP_SEED={seed}")),
            );
        }
    }
    let mechanisms = [
        "victim-warned",
        "victim-killable",
        "victim-spared",
        "reservation-fulfilled",
        "reservation-swapped",
        "proposal-rejected",
        "node-skipped",
        "locality-relaxed",
        "app-moved",
        "app-reprioritised",
        "queue-resized",
    ];
    assert!(replay.is_some() || mechanisms.iter().all(|kind| kinds.contains(kind)), "only {kinds:?}");
}

#[test]
fn counting_a_hosts_first_preemption_twice_is_caught() {
    let off_by_one = |world: &mut World, node| world.command(|engine| engine.miscount_preemption(node));
    let failure = (0..SEEDS).find_map(|seed| trial("priority", seed, off_by_one).err()).unwrap();
    assert!(failure.starts_with("a host's preemptions"), "{failure}");
}

#[test]
fn skipping_heartbeats_changes_no_event() {
    for (policy, seed) in
        ["fifo", "capacity", "fair"].into_iter().flat_map(|policy| (0..4).map(move |seed| (policy, seed)))
    {
        let mut skipping = World::new(scenario(policy, seed));
        let mut thorough = World::new(scenario(policy, seed));
        while skipping.now() < FAULTS_END {
            skipping.step(FAULTS_END);
        }
        // Stopping the world at every millisecond makes it run every heartbeat.
        (1..=FAULTS_END.0).for_each(|millis| thorough.step(Time(millis)));
        let above_debug = |world: &mut World| -> Vec<_> {
            records(world).into_iter().filter(|record| record.level() > Level::Debug).collect()
        };
        let skipped = above_debug(&mut skipping);
        let played = above_debug(&mut thorough);
        let first_difference = skipped.iter().zip(&played).find(|(one, other)| one != other);
        assert_eq!((first_difference, skipped.len()), (None, played.len()), "{policy}, seed {seed}");
        let calls = |world: &World| -> Vec<_> {
            world.load().series.iter().map(|series| series.stats.map(|stats| stats.count)).collect()
        };
        assert!(skipping.scenario().policy.asynchrony().is_some() || calls(&skipping) == calls(&thorough));
    }
}

#[test]
fn a_proposal_that_has_gone_stale_changes_nothing() {
    let text = "nodes = [{ name = 'h', memory = 1024 }]\ntasks = [{ name = 'A' }, { name = 'B' }]";
    let mut world = World::new(parse(text));
    let node = world.state().nodes.keys().next().unwrap();
    let before = world.state().total.clone();
    world.command(|engine| {
        let asks: Vec<_> = [Default::default()].into_iter().chain(engine.state().asks.keys()).collect();
        let results: Vec<_> = asks.iter().map(|&ask| engine.commit(Proposal::Place { ask, node })).collect();
        assert_eq!(format!("{results:?}"), "[Err(NothingPending), Err(NodeCannotAccept)]");
    });
    assert_eq!((&world.state().total, world.engine().counters().stale_proposals()), (&before, 2));
}
