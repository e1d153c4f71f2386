//! Clusters, and the settings, nodes and apps that a seed puts on one.

use std::collections::BTreeMap;

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::support::lab::CAPACITY;

pub const NODE_CORES: i64 = 8;
pub const EXCLUSIVE_LABEL: &str = "gpu";
pub const OPEN_LABEL: &str = "core";
const USERS: [&str; 3] = ["ann", "bob", "cat"];
/// The first two are the root's, and the others are under `root.p`.
const LEAVES: [&str; 4] = ["a", "b", "p.x", "p.y"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Percent,
    Weight,
    Absolute,
    /// `root.p` makes a queue for each user, from `leaf-queue-template`.
    AutoLeaf,
    /// `root.p` does so under `auto-queue-creation-v2`.
    AutoV2,
    /// The last node has an exclusive label, or an open one.
    Labels,
    /// Percentages, with the calculator that counts cores.
    Dominant,
    /// Percentages, with lazy preemption.
    Lazy,
    /// Percentages, with ACLs, and settings that are changed over REST.
    Acls,
    Fair,
    Fifo,
}

#[derive(Clone, Copy, Debug)]
pub struct Cluster {
    pub release: &'static str,
    pub kind: Kind,
}

/// The obstacle that a scene is sure to offer. Any of the others may be there too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Focus {
    Room,
    Maximum,
    Masters,
    LargeAsk,
    UserLimit,
    Outage,
    RunningApps,
    Hosts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    Unhealthy,
    Lost,
    Disabled,
}

#[derive(Clone, Debug)]
pub struct Scene {
    pub node_mb: i64,
    pub nodes: usize,
    /// Of the last node.
    pub label: Option<&'static str>,
    /// Of the first node.
    pub outage: Option<Outage>,
    /// Capacity's keys, or for Fair `OWNER ELEMENT`, where the owner is a queue's path or `user:NAME`.
    pub settings: BTreeMap<String, String>,
    /// Each as the words of `submit`. They are submitted in turn until one waits.
    pub apps: Vec<String>,
    /// Submitted after that one, if the scene has it.
    pub follower: Option<String>,
}

impl Cluster {
    pub fn is_at_least(self, release: &str) -> bool {
        let numbers = |text: &str| text.split('.').map(|part| part.parse::<u32>().unwrap()).collect::<Vec<_>>();
        numbers(self.release) >= numbers(release)
    }

    pub fn makes_queues(self) -> bool {
        matches!(self.kind, Kind::AutoLeaf | Kind::AutoV2)
    }
}

pub fn host(node: usize) -> String {
    format!("127.0.0.{}", node + 2)
}

struct Draw {
    random: Pcg64,
    cluster: Cluster,
    focus: Focus,
}

impl Scene {
    pub fn draw(cluster: Cluster, seed: u64) -> Self {
        use Focus::*;
        let focuses: &[Focus] = match cluster.kind {
            Kind::Fifo => &[Room, LargeAsk, Outage, Hosts],
            Kind::Fair => &[Room, Maximum, Masters, LargeAsk, RunningApps, Outage, Masters, Hosts],
            _ if cluster.is_at_least("3.3") => {
                &[Room, Maximum, Masters, LargeAsk, UserLimit, Outage, RunningApps, Hosts]
            }
            _ => &[Room, Maximum, Masters, LargeAsk, UserLimit, Outage, Masters, Hosts],
        };
        let name =
            format!("{cluster:?}").bytes().fold(seed, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        Draw { random: Pcg64::seed_from_u64(name), cluster, focus: focuses[seed as usize % focuses.len()] }.scene()
    }
}

impl Draw {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.next_u32() as usize % choices.len()]
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.next_u32() % 100 < percent
    }

    fn has(&mut self, obstacle: Focus) -> bool {
        self.chance(if self.focus == obstacle { 100 } else { 10 })
    }

    fn scene(mut self) -> Scene {
        let label = (self.cluster.kind == Kind::Labels).then(|| self.one_of(&[EXCLUSIVE_LABEL, OPEN_LABEL]));
        let outages = [Outage::Unhealthy, Outage::Lost, Outage::Disabled];
        let can_disable = label.is_some() || (self.cluster.is_at_least("3.3") && self.cluster.kind != Kind::Fifo);
        let outage = self.one_of(&outages[..if can_disable { 3 } else { 2 }]);
        let mut scene = Scene {
            node_mb: self.one_of(&[6144, 8192, 12_288]),
            nodes: self.one_of(&[2, 3, 3]),
            label,
            outage: (self.focus == Focus::Outage).then_some(outage),
            settings: BTreeMap::new(),
            apps: Vec::new(),
            follower: None,
        };
        let leaf = self.one_of(if self.cluster.makes_queues() { &LEAVES[2..] } else { &LEAVES });
        scene.settings = match self.cluster.kind {
            Kind::Fair => self.fair_settings(leaf),
            Kind::Fifo => BTreeMap::new(),
            _ => self.capacity_settings(&scene, leaf),
        };
        let user = self.one_of(&USERS);
        scene.apps = (0..8).map(|_| self.app(&scene, leaf, user, false)).collect();
        scene.follower = (self.focus == Focus::LargeAsk || self.chance(30)).then(|| self.app(&scene, leaf, user, true));
        scene
    }

    fn capacity_settings(&mut self, scene: &Scene, leaf: &str) -> BTreeMap<String, String> {
        let kind = self.cluster.kind;
        let mut keys = BTreeMap::new();
        let mut set =
            |key: &str, value: &dyn ToString| drop(keys.insert(format!("{CAPACITY}.{key}"), value.to_string()));
        let of_cluster = |percent: i64| {
            let nodes = scene.nodes as i64;
            format!("[memory={},vcores={}]", nodes * scene.node_mb * percent / 100, nodes * NODE_CORES * percent / 100)
        };
        let [a, b, p] = self.one_of(&[[20, 30, 50], [40, 30, 30], [25, 25, 50], [10, 50, 40]]);
        let mut shares = vec![("a", a, a), ("b", b, b), ("p", p, p)];
        set("root.queues", &"a,b,p");
        if !self.cluster.makes_queues() {
            set("root.p.queues", &"x,y");
            shares.extend([("p.x", 60, p * 6 / 10), ("p.y", 40, p * 4 / 10)]);
        }
        for (queue, percent, absolute_percent) in &shares {
            let share = match kind {
                Kind::Absolute => of_cluster(*absolute_percent),
                Kind::Weight | Kind::AutoV2 => format!("{}w", percent / 5),
                _ => percent.to_string(),
            };
            set(&format!("root.{queue}.capacity"), &share);
            set(&format!("root.{queue}.user-limit-factor"), &20);
        }
        set("maximum-am-resource-percent", &1);
        let owner = match kind {
            Kind::AutoLeaf => "root.p.leaf-queue-template".into(),
            Kind::AutoV2 => {
                format!("root.p.auto-queue-creation-v2.{}", self.one_of(&["template", "leaf-template"]))
            }
            _ => format!("root.{leaf}"),
        };
        match kind {
            Kind::AutoLeaf => {
                set("root.p.auto-create-child-queue.enabled", &true);
                set("root.p.leaf-queue-template.capacity", &30);
                set("root.p.leaf-queue-template.user-limit-factor", &20);
                set("queue-mappings", &"u:%user:p.%user");
            }
            Kind::AutoV2 => {
                set("root.p.auto-queue-creation-v2.enabled", &true);
                set("queue-mappings", &"u:%user:root.p.%user");
            }
            Kind::Dominant => {
                set("resource-calculator", &"org.apache.hadoop.yarn.util.resource.DominantResourceCalculator")
            }
            Kind::Lazy => set("lazy-preemption-enabled", &true),
            Kind::Labels => {
                for (queue, percent) in [("root", 100), ("root.a", 60), ("root.b", 40)] {
                    set(&format!("{queue}.accessible-node-labels.{EXCLUSIVE_LABEL}.capacity"), &percent);
                    set(&format!("{queue}.accessible-node-labels.{OPEN_LABEL}.capacity"), &percent);
                }
            }
            _ => {}
        }
        let in_partition = match scene.label.filter(|_| !leaf.contains('.') && self.chance(50)) {
            Some(label) => format!("{owner}.accessible-node-labels.{label}"),
            None => owner.clone(),
        };
        if self.has(Focus::Maximum) {
            let of_parent = leaf.contains('.') && self.chance(40);
            let queue = if of_parent { "p" } else { leaf };
            let (_, percent, absolute_percent) = shares.iter().find(|share| share.0 == queue).unwrap_or(&("", 30, 0));
            let is_of_label = !of_parent && in_partition != owner;
            let percent = match leaf {
                "a" if is_of_label => 60,
                _ if is_of_label => 40,
                _ => *percent,
            };
            let more = self.one_of(&[0, 5, 10]);
            let maximum =
                if kind == Kind::Absolute { of_cluster(absolute_percent + more) } else { (percent + more).to_string() };
            set(&format!("{}.maximum-capacity", if of_parent { "root.p" } else { &in_partition }), &maximum);
        }
        if self.has(Focus::Masters) {
            set(&format!("{in_partition}.maximum-am-resource-percent"), &self.one_of(&[0.05, 0.1, 0.2, 0.3]));
            if self.chance(50) {
                set(&format!("{owner}.user-limit-factor"), &1);
            }
        }
        if self.has(Focus::UserLimit) {
            let (key, value) = self.one_of(&[
                ("user-limit-factor", 1.0),
                ("user-limit-factor", 0.5),
                ("minimum-user-limit-percent", 25.0),
            ]);
            set(&format!("{owner}.{key}"), &value);
        }
        if self.cluster.is_at_least("3.3") && self.has(Focus::RunningApps) {
            let whose =
                self.one_of(&[owner.as_str(), &owner, "user", if leaf.contains('.') { "root.p" } else { &owner }]);
            set(&format!("{whose}.max-parallel-apps"), &self.one_of(&[1, 2]));
        }
        if self.cluster.is_at_least("3.1") && self.chance(15) {
            set(&format!("{owner}.ordering-policy"), &"fair");
        }
        keys
    }

    fn fair_settings(&mut self, leaf: &str) -> BTreeMap<String, String> {
        let mut elements = BTreeMap::new();
        let mut set = |owner: &str, element: &str, value: &dyn ToString| {
            drop(elements.insert(format!("{owner} {element}"), value.to_string()))
        };
        for queue in ["a", "b", "p", "p.x", "p.y"] {
            set(&format!("root.{queue}"), "weight", &self.one_of(&[1, 2, 3]));
        }
        let own = format!("root.{leaf}");
        let own_or_above = [own.as_str(), &own, if leaf.contains('.') { "root.p" } else { &own }, "root"];
        set("", "defaultQueueSchedulingPolicy", &self.one_of(&["fair", "fair", "drf"]));
        set("", "queueMaxAMShareDefault", &self.one_of(&[-1.0, -1.0, 0.5]));
        if self.has(Focus::Maximum) {
            let size = self.one_of(&["4096 mb, 8 vcores", "6144 mb, 3 vcores", "3072 mb, 16 vcores"]);
            match self.one_of(&own_or_above) {
                "root" if self.chance(60) => set("", "queueMaxResourcesDefault", &size),
                queue => set(queue, "maxResources", &size),
            }
        }
        if self.has(Focus::Masters) {
            set(&own, "maxAMShare", &self.one_of(&[0.1, 0.2, 0.3]));
        }
        if self.has(Focus::RunningApps) {
            let limit = self.one_of(&[1, 2]);
            match self.one_of(&own_or_above) {
                "root" => set("", self.one_of(&["userMaxAppsDefault", "queueMaxAppsDefault"]), &limit),
                queue => set(queue, "maxRunningApps", &limit),
            }
        }
        elements
    }

    /// Most apps of a scene about a limit are one user's, in the queue that has the limit.
    fn app(&mut self, scene: &Scene, usual_leaf: &str, usual_user: &str, is_small: bool) -> String {
        let is_about_room = matches!(self.focus, Focus::Room | Focus::LargeAsk | Focus::Outage | Focus::Hosts);
        let is_about_admission = matches!(self.focus, Focus::Masters | Focus::RunningApps);
        let leaf = if self.chance(if is_about_room { 35 } else { 80 }) { usual_leaf } else { self.one_of(&LEAVES) };
        let user = if self.chance(if is_about_room { 30 } else { 65 }) { usual_user } else { self.one_of(&USERS) };
        let queue = match self.cluster.kind {
            Kind::Fair => format!("root.{leaf}"),
            Kind::Fifo => "default".into(),
            _ if self.cluster.makes_queues() && leaf.contains('.') => "default".into(),
            _ => leaf.rsplit('.').next().unwrap().into(),
        };
        let (mb, tasks) = match self.focus {
            _ if is_small => (1024, self.one_of(&[1, 2, 5])),
            Focus::LargeAsk | Focus::Outage => (self.one_of(&[2048, 3072, 4096, 5120, 6144]), self.one_of(&[1, 2, 4])),
            _ if is_about_admission => (1024, self.one_of(&[0, 0, 1, 2])),
            _ => (self.one_of(&[1024, 1024, 2048, 3072]), self.one_of(&[0, 2, 4, 7, 12])),
        };
        let counts_cores = matches!(self.cluster.kind, Kind::Fair | Kind::Dominant);
        let cores = if counts_cores && !is_small { self.one_of(&[1, 1, 2, 4]) } else { 1 };
        let master_mb = if is_small { 1024 } else { self.one_of(&[1024, 1024, 2048]) };
        let mut words = format!("user={user} queue={queue} master_mb={master_mb} tasks={tasks} mb={mb} cores={cores}");
        if let Some(label) = scene.label.filter(|_| self.chance(if leaf.contains('.') { 10 } else { 50 })) {
            words += &format!(" label={label}");
            if self.chance(30) {
                words += &format!(" master_label={label}");
            }
        } else if self.focus == Focus::Hosts && self.chance(50) {
            let can_insist = self.cluster.kind != Kind::Fifo && self.chance(30);
            words += &format!(" {}={}", if can_insist { "only" } else { "avoid" }, host(0));
        }
        words
    }
}
