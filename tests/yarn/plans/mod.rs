//! Plans against what then happens, on seeded work: no app loses a task unless the plan named it,
//! every task that it says will end does, and what needs no force loses nothing beyond its aim.

mod trial;

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg32;

use self::trial::{Trial, Verb};
use crate::support::is_matrix;
use crate::support::isolation::isolated;
use crate::support::lab::Lab;

/// Three nodes of 6 GiB, which heartbeat and preempt quickly.
const QUICK: &str = "--nodes 3 --node-mb 6144 --set yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=300 \
    --set yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval=500 \
    --set yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=2000";
const GENTLE: &str = "--set yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor=0.2 \
    --set yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round=0.25";
const LABELS: &str = "--no-preemption --set yarn.node-labels.enabled=true";
const ALL: &[Verb] = &[Verb::Disable, Verb::Drain, Verb::Preempt];

/// One kind of cluster, and how many seeds it gets in the sample and in the whole matrix.
struct Kind {
    options: String,
    verbs: &'static [Verb],
    sample: u64,
    matrix: u64,
}

fn kind(options: &str, verbs: &'static [Verb], sample: u64, matrix: u64) -> Kind {
    Kind { options: format!("{QUICK} {options}"), verbs, sample, matrix }
}

struct Dice(Pcg32);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }
}

/// Two or three apps whose tasks sleep. Together they want about as much as the cluster has, or more.
fn sleepers(lab: &Lab, dice: &mut Dice) {
    for user in ["alice", "bob", "carol"].into_iter().take(dice.pick(&[2, 3])) {
        let own_queue = format!("root.adhoc.{user}");
        let makes_queues = lab.get("scheduler", "").to_string().contains(r#""autoCreationEligibility":"flexible""#);
        let queue = dice.pick(&["default", "etl", if makes_queues { &own_queue } else { "adhoc" }]);
        let mb = dice.pick(&[1024, 1024, 2048]);
        let tasks = (2 + dice.below(9)) * 1024 / mb;
        let app = lab.submit(&format!("--name {user}s-job --user {user} --queue {queue} --tasks {tasks} --mb {mb}"));
        trial::await_start(lab, &app);
    }
}

/// Spark in either mode, with fixed or dynamic executors, beside a MapReduce job.
fn real_jobs(lab: &Lab, dice: &mut Dice) {
    let mode = dice.pick(&["cluster", "client"]);
    let executors = dice.pick(&["--executors 3", "--dynamic --conf spark.dynamicAllocation.maxExecutors=3"]);
    let queue = dice.pick(&["etl", "adhoc"]);
    let spark = lab.run(&format!("spark --user bob --queue {queue} --mode {mode} {executors} --tasks 3 --mb 3072"));
    let mapreduce = lab.run(&format!("mapreduce --maps {} --mb 2048", dice.pick(&[1, 2])));
    lab.await_containers(&spark, 4);
    trial::await_start(lab, &mapreduce);
}

fn run(kinds: &[Kind], stage: fn(&Lab, &mut Dice)) {
    let first_seed = std::env::var("SCHEDTOP_FIRST_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap());
    let mut faults = Vec::new();
    for (position, kind) in kinds.iter().enumerate() {
        let count = if is_matrix() { kind.matrix } else { kind.sample };
        if count == 0 {
            continue;
        }
        let lab = Lab::up(&kind.options);
        for (seed, verb) in (first_seed + 100 * position as u64..).zip(kind.verbs.iter().cycle()).take(count as usize) {
            let mut dice = Dice(Pcg32::seed_from_u64(seed));
            stage(&lab, &mut dice);
            let trial = Trial::run(&lab, *verb, |bound| dice.below(bound));
            let setting = format!("seed {seed} on {}", kind.options.trim_start_matches(QUICK));
            println!("plan: {setting}: {}", trial.summary());
            faults.extend(trial.faults().into_iter().map(|fault| format!("{setting}: {fault}\n{}", trial.details())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn under_capacitys_preemption() {
    let kinds = [
        kind("--hadoop 3.4.1", ALL, 3, 9),
        kind("--hadoop 3.3.6 --queues absolute", ALL, 0, 6),
        kind(&format!("--hadoop 3.5.0 --queues weight {GENTLE}"), ALL, 0, 6),
    ];
    run(&kinds, sleepers);
}

#[test]
fn on_other_kinds_of_cluster() {
    let kinds = [
        kind("--scheduler fair", ALL, 0, 6),
        kind("--lazy --mutable", &[Verb::Disable, Verb::Preempt], 0, 3),
        kind("--queues auto-v2", ALL, 0, 3),
        kind("--label open", ALL, 0, 3),
        kind(LABELS, ALL, 0, 3),
        kind(&format!("--hadoop 2.10.2 {LABELS}"), &[Verb::Disable, Verb::Decommission], 2, 2),
        kind("--hadoop 3.1.4", &[Verb::Decommission], 0, 2),
        kind(&format!("--hadoop 3.2.4 {LABELS}"), &[Verb::Disable], 0, 1),
    ];
    run(&kinds, sleepers);
}

#[test]
fn under_real_spark_and_mapreduce() {
    isolated(|| run(&[kind("--mapreduce", ALL, 1, 6)], real_jobs));
}
