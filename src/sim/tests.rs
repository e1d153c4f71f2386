//! Random workloads, faults and operators against every policy. `SCHEDTOP_SEED=N` replays one seed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::record::{Happening, Record};
use super::scenario::Scenario;
use super::world::World;
use crate::model::app::AskPriority;
use crate::model::time::Time;
use crate::scheduler::engine::audit::same;
use crate::scheduler::event::{Event, NodeEvent, TaskEvent};
use crate::scheduler::keys::{NodeKey, TaskNumber};
use crate::scheduler::policy::Proposal;
use crate::scheduler::random::Random;
use crate::scheduler::state::node::Service;
use crate::scheduler::state::run::{Beneficiary, Fate, Outcome};

const POLICIES: [&str; 2] = ["priority", "fifo"];
const SEEDS: u64 = 40;
const FAULTS_END: Time = Time(40_000);

fn pick<T: Clone>(random: &mut Random, items: &[T]) -> Option<T> {
    items.get(random.index(items.len())).cloned()
}

fn scenario(policy: &str, seed: u64) -> Scenario {
    let mut random = Random::new(seed, 10);
    let mut text = format!("seed = {seed}\npolicy.name = '{policy}'\n");
    if policy == "priority" {
        let delay = pick(&mut random, &["0s", "3s", "forever"]).unwrap();
        text += &format!("policy.locality_delay = '{delay}'\npolicy.empty_cluster_timeout = '5s'\n");
    }
    let mut n = |bound| random.below(bound) + 1;
    text += &format!("[[nodes]]\nname = 'h'\ncount = 3\nmemory = 4096\nexecutors = {}\nwait_queue = 0\n", n(3));
    text += "[[nodes]]\nname = 'h4'\nhost = 'h1'\nmemory = 4096\nexecutors = 1\nwait_queue = 1\n";
    for (name, hosts) in [("a", ""), ("b", "prefer = 1"), ("c", "prefer = 2"), ("d", "hosts = ['h2']")] {
        let (priority, memory, gap) = (n(4), n(4096), n(8));
        text += &format!(
            "[[workloads]]\nname = '{name}'\nqueue = '{name}'\npriority = {priority}\nmemory = {memory}\n\
             every = '{gap}s'\napps = 4\ntasks = [1, 6]\nduration = ['100ms', '5s']\n{hosts}\n"
        );
    }
    for kind in ["'lost'", "'lost'", "'silent'", "'rejecting'", "'unreachable'", "'slow'\nfactor = 3"] {
        let (node, at, lasts) = (n(4), n(25), n(12));
        text += &format!("[[faults]]\nkind = {kind}\nnodes = ['h{node}']\nat = '{at}s'\nfor = '{lasts}s'\n");
    }
    text += &format!("[[faults]]\nkind = 'storm'\nfactor = 7\nat = '{}s'\nfor = '3s'\n", n(25));
    Scenario::parse("random", &text).unwrap()
}

fn meddle(world: &mut World, random: &mut Random) {
    let state = world.state();
    let node = pick(random, &state.nodes.keys().collect::<Vec<_>>()).unwrap();
    let run = pick(random, &state.runs.keys().collect::<Vec<_>>());
    let app: BTreeSet<_> = pick(random, &state.apps.keys().copied().collect::<Vec<_>>()).into_iter().collect();
    let task = pick(random, &state.placed_of(&app).chain(state.pending_of(&app)).collect::<Vec<_>>());
    let deadline = state.now + Duration::from_secs(random.below(3));
    let mut set = |service| world.command(|engine| engine.set_service(node, service, None));
    match random.below(13) {
        0 => set(Service::Disabled),
        1 => set(Service::Draining { deadline }),
        2..=4 => set(Service::Enabled),
        5 => world.command(|engine| run.into_iter().for_each(|run| engine.preempt(run))),
        6 => world.kill_tasks(task),
        7 => world.kill_apps(&app),
        8 => world.fail_node(node),
        9 | 10 => _ = world.restore_node(node),
        11 => _ = world.burst(Some(AskPriority(random.below(6) as i32)), None).unwrap(),
        _ => _ = world.add_node().unwrap(),
    }
}

/// Follows the events alone, so that it shares no mistake with the engine's own books.
#[derive(Default)]
struct Witness {
    disabled: BTreeSet<NodeKey>,
    lost: BTreeSet<NodeKey>,
    placed: BTreeSet<TaskNumber>,
    pending: u64,
    /// Tasks that failed, and have yet to be submitted again.
    owed: u64,
    first_preemptions: Vec<NodeKey>,
    preempted_on: BTreeMap<NodeKey, u64>,
}

impl Witness {
    fn see(&mut self, event: &Event) -> Result<(), String> {
        match *event {
            Event::Node(node, NodeEvent::ServiceSet(Service::Enabled)) => {
                _ = self.disabled.remove(&node);
            }
            Event::Node(node, NodeEvent::ServiceSet(_)) => _ = self.disabled.insert(node),
            Event::Node(node, NodeEvent::Joined) => _ = self.lost.remove(&node),
            Event::Node(node, NodeEvent::Lost) => _ = self.lost.insert(node),
            Event::Task(_, TaskEvent::Submitted { count }) => {
                self.pending += count;
                self.owed = self.owed.saturating_sub(count);
            }
            Event::Task(_, TaskEvent::Cancelled) => self.pending -= 1,
            Event::Task(task, TaskEvent::Placed { node, .. }) => {
                self.pending -= 1;
                let is_out = self.disabled.contains(&node) || self.lost.contains(&node);
                same("placed on a node that is out of service", is_out, false)?;
                same("placed once", self.placed.insert(task.number), true)?;
            }
            Event::Task(task, TaskEvent::Ended { fate, .. }) => {
                self.owed += u64::from(!matches!(fate, Fate::Reported(Outcome::Succeeded | Outcome::Killed)));
                same("ended once", self.placed.remove(&task.number), true)?;
            }
            Event::VictimChosen(_, ref preemption) => {
                let times = self.preempted_on.entry(preemption.node).or_default();
                *times += 1;
                self.first_preemptions.extend((*times == 1).then_some(preemption.node));
                if let Beneficiary::Task(task) = preemption.serves {
                    same("the victim is less urgent", preemption.victim.priority > task.priority, true)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check(&mut self, world: &mut World) -> Result<(), String> {
        records(world).iter().try_for_each(|record| match &record.what {
            Happening::Scheduler(event) => self.see(event),
            Happening::Injected(_) => Ok(()),
        })?;
        let total = &world.state().total;
        same("tasks", (total.pending, total.running), (self.pending, self.placed.len() as u64))?;
        same("failed tasks that were not submitted again", self.owed, 0)?;
        world.engine().audit()
    }
}

fn records(world: &mut World) -> Vec<Record> {
    let mut records = Vec::new();
    world.take_records(|_, record| records.push(record));
    records
}

/// Safety while anything may happen, then progress once the cluster is whole again. `sabotage` is
/// called at the first preemption on each node.
fn trial(policy: &str, seed: u64, sabotage: fn(&mut World, NodeKey)) -> Result<(), String> {
    let (mut world, mut random) = (World::new(scenario(policy, seed)), Random::new(seed, 11));
    let mut witness = Witness::default();
    while world.now() < FAULTS_END {
        world.step(FAULTS_END);
        witness.check(&mut world)?;
        if random.below(8) == 0 {
            meddle(&mut world, &mut random);
            witness.check(&mut world)?;
        }
        witness.first_preemptions.drain(..).for_each(|node| sabotage(&mut world, node));
    }
    for node in world.state().nodes.keys() {
        world.restore_node(node);
        world.command(|engine| engine.set_service(node, Service::Enabled, None));
    }
    while let Some(next) = world.next_instant().filter(|time| *time < Time(3_600_000)) {
        world.step(next);
        witness.check(&mut world)?;
    }
    let state = world.state();
    same("work left over", (state.apps.len(), state.asks.len(), state.runs.len()), (0, 0, 0))
}

#[test]
fn the_invariants_hold_under_faults_and_all_work_finishes_after_them() {
    let replay = std::env::var("SCHEDTOP_SEED").ok().map(|seed| seed.parse().unwrap());
    for seed in replay.map_or(0..=SEEDS - 1, |seed| seed..=seed) {
        for policy in POLICIES {
            let result = std::panic::catch_unwind(|| trial(policy, seed, |_, _| {}));
            assert_eq!(result.ok(), Some(Ok(())), "{policy}: replay with SCHEDTOP_SEED={seed}");
        }
    }
}

#[test]
fn counting_a_hosts_first_preemption_twice_is_caught() {
    let off_by_one = |world: &mut World, node| world.command(|engine| engine.miscount_preemption(node));
    let failure = (0..SEEDS).find_map(|seed| trial("priority", seed, off_by_one).err()).unwrap();
    assert!(failure.starts_with("a host's preemptions"), "{failure}");
}

#[test]
fn skipping_heartbeats_changes_no_event() {
    for seed in 0..3 {
        let [mut skipping, mut thorough] = [(); 2].map(|()| World::new(scenario("fifo", seed)));
        while skipping.now() < FAULTS_END {
            skipping.step(FAULTS_END);
        }
        // Every heartbeat is played when the world is stopped at every millisecond.
        (1..=FAULTS_END.0).for_each(|millis| thorough.step(Time(millis)));
        assert_eq!(records(&mut skipping), records(&mut thorough));
        let calls = |world: &World| -> Vec<_> {
            world.load().series.iter().map(|series| series.stats.map(|stats| stats.count)).collect()
        };
        assert_eq!(calls(&skipping), calls(&thorough));
    }
}

#[test]
fn a_proposal_that_has_gone_stale_changes_nothing() {
    let text = "nodes = [{ name = 'h', memory = 1024 }]\ntasks = [{ name = 'A' }, { name = 'B' }]";
    let mut world = World::new(Scenario::parse("stale", text).unwrap());
    let (node, before) = (world.state().nodes.keys().next().unwrap(), world.state().total.clone());
    world.command(|engine| {
        let asks: Vec<_> = [Default::default()].into_iter().chain(engine.state().asks.keys()).collect();
        let verdicts: Vec<_> = asks.iter().map(|&ask| engine.commit(Proposal::Place { ask, node })).collect();
        assert_eq!(format!("{verdicts:?}"), "[Err(NothingPending), Err(NodeCannotAccept)]");
    });
    assert_eq!((&world.state().total, world.engine().counters().stale_proposals()), (&before, 2));
}
