//! Generates random scenarios for each policy.

use super::pick;
use crate::formats::scheduler::from_text;
use crate::scheduler::random::Random;
use crate::sim::scenario::Scenario;

pub fn parse(text: &str) -> Scenario {
    let read = |text: &str, site: &[_]| {
        from_text(text, site).map(|loaded| loaded.settings).map_err(|refused| refused.to_string())
    };
    Scenario::parse("random", text, read).unwrap_or_else(|error| panic!("{error}"))
}

/// Writes a `[policy.settings]` table, with one of the `|`-separated values for each key.
fn settings(random: &mut Random, choices: &[(&str, &str)]) -> String {
    let line = |(key, values): &(&str, &str)| {
        format!("'{key}' = '{}'\n", pick(random, &values.split('|').collect::<Vec<_>>()).unwrap())
    };
    "[policy.settings]\n".to_owned() + &choices.iter().map(line).collect::<String>()
}

#[rustfmt::skip]
const CAPACITY: &[(&str, &str)] = &[
    ("root.queues", "p,c,d"), ("root.p.queues", "a,b"),
    ("root.p.capacity", "50"), ("root.c.capacity", "30"), ("root.d.capacity", "20"),
    ("root.p.a.capacity", "1w|3w"), ("root.p.b.capacity", "1w"),
    ("root.p.maximum-capacity", "70|100"), ("root.c.maximum-capacity", "60|100"),
    ("root.c.priority", "0|1"), ("root.ordering-policy", "utilization|priority-utilization"),
    ("root.p.a.ordering-policy", "fifo|fair"), ("root.p.a.ordering-policy.fair.enable-size-based-weight", "true|false"),
    ("root.d.max-parallel-apps", "1|9"), ("user-limit-factor", "1.5|-1"), ("minimum-user-limit-percent", "30|100"),
    ("resource-calculator", "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator|org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"),
    ("node-locality-delay", "2|40"), ("per-node-heartbeat.maximum-offswitch-assignments", "1|5"),
    ("reservations-continue-look-all-nodes", "true|false"), ("lazy-preemption-enabled", "true|false"),
    ("schedule-asynchronously.enable", "true|false"), ("schedule-asynchronously.scheduling-interval-ms", "200"),
    ("yarn.node-labels.enabled", "true"), ("root.accessible-node-labels.x.capacity", "100"), ("root.d.accessible-node-labels.x.capacity", "100"),
    ("yarn.resourcemanager.scheduler.monitor.enable", "true|true|false"),
    ("yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval", "500"),
    ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "1000"),
    ("yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round", "0.5"),
];

#[rustfmt::skip]
const FAIR: &[(&str, &str)] = &[
    ("assignmultiple", "true|false"), ("sizebasedweight", "true|false"), ("reservable-nodes", "0.05|1"),
    ("locality.threshold.node", "-1|0.5"), ("locality.threshold.rack", "1"),
    ("continuous-scheduling-enabled", "true|false|false"), ("continuous-scheduling-sleep-ms", "200"),
    ("locality-delay-node-ms", "-1|700"), ("locality-delay-rack-ms", "900"),
    ("preemption", "true|true|false"), ("preemption.cluster-utilization-threshold", "0.3"),
    ("waitTimeBeforeKill", "1000"), ("waitTimeBeforeNextStarvationCheck", "1000"),
];

/// Writes the `allocations` key of a Fair Scheduler scenario.
fn allocations(random: &mut Random) -> String {
    let order = pick(random, &["fair", "drf"]).unwrap();
    let within = pick(random, &["fair", "fifo"]).unwrap();
    format!(
        "allocations = \"\"\"<allocations><defaultQueueSchedulingPolicy>{order}</defaultQueueSchedulingPolicy>
         <defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
         <defaultMinSharePreemptionTimeout>1</defaultMinSharePreemptionTimeout>
         <queue name='p'><maxResources>12288 mb, 9 vcores</maxResources><maxRunningApps>3</maxRunningApps>
         <queue name='a'><weight>2</weight><schedulingPolicy>{within}</schedulingPolicy></queue><queue name='b'/></queue>
         <queue name='c'><minResources>4096 mb, 2 vcores</minResources></queue></allocations>\"\"\"\n"
    )
}

/// A small cluster with several workloads and faults of every kind that affects nodes.
pub fn scenario(policy: &str, seed: u64) -> Scenario {
    let mut random = Random::new(seed, 10);
    let is_capacity = policy == "capacity";
    let is_tree = ["capacity", "fair"].contains(&policy);
    let shared_labels = if is_capacity && seed.is_multiple_of(2) { "shared_labels = ['x']" } else { "" };
    let mut text = format!("seed = {seed}\n{shared_labels}\n[policy]\nname = '{policy}'\n");
    text += &match policy {
        "priority" => {
            let delay = pick(&mut random, &["0s", "3s", "forever"]).unwrap();
            format!("locality_delay = '{delay}'\nempty_cluster_timeout = '5s'\n")
        }
        "capacity" => settings(&mut random, CAPACITY),
        "fair" => allocations(&mut random) + &settings(&mut random, FAIR),
        _ => String::new(),
    };
    let mut up_to = |bound| random.below(bound) + 1;
    let memory = if is_tree { 6144 } else { 4096 };
    text += &format!(
        "[[nodes]]\nname = 'h'\ncount = 3\nracks = ['r1', 'r2']\nmemory = {memory}\nexecutors = {}\nwait_queue = 0\n",
        up_to(3)
    );
    text += "[[nodes]]\nname = 'h4'\nhost = 'h1'\nracks = ['r1']\nmemory = 4096\nexecutors = 1\nwait_queue = 1\n";
    let mut workloads =
        vec![("a", "p.a", ""), ("b", "p.b", "prefer = 1"), ("c", "c", "prefer = 2"), ("d", "d", "hosts = ['h2']")];
    if is_tree {
        workloads.extend([
            ("e", "p.a", "master = 1024\navoid = ['h3']"),
            ("f", "c", "master = 0\nhosts = ['h1']\nonly = 'racks'"),
        ]);
    }
    if is_capacity {
        text += "[[nodes]]\nname = 'x'\nlabel = 'x'\nmemory = 8192\n";
        workloads.push(("g", "d", "label = 'x'"));
    }
    for (name, path, more) in workloads {
        let priority = up_to(4);
        let memory = up_to(4096);
        let gap = up_to(8);
        let queue = if is_tree { path } else { name };
        text += &format!(
            "[[workloads]]\nname = '{name}'\nuser = '{name}'\nqueue = '{queue}'\npriority = {priority}\nmemory = {memory}\n\
             every = '{gap}s'\napps = 4\ntasks = [1, 6]\nduration = ['100ms', '5s']\n{more}\n"
        );
    }
    for kind in ["'lost'", "'lost'", "'silent'", "'rejecting'", "'unreachable'", "'slow'\nfactor = 3"] {
        let node = up_to(4);
        let at = up_to(25);
        let lasts = up_to(12);
        text += &format!("[[faults]]\nkind = {kind}\nnodes = ['h{node}']\nat = '{at}s'\nfor = '{lasts}s'\n");
    }
    text += &format!("[[faults]]\nkind = 'storm'\nfactor = 7\nat = '{}s'\nfor = '3s'\n", up_to(25));
    parse(&text)
}
