//! What loads but hurts, in a cluster of a given size.

use std::collections::BTreeMap;

use super::{MONITOR, PREEMPTION, key, key_of, shares};
use crate::formats::scheduler::{Finding, Places};
use crate::model::resources::Partition;
use crate::model::units::{counted, memory};
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{Config, Enforcement, Entitlement, Preemption, Queue, State};
use crate::scheduler::state::size::Size;

/// Each partition is taken to be as large as `cluster`, since the file does not say which nodes have which label.
pub fn advise(config: &Config, places: &Places, cluster: Size) -> Vec<Finding> {
    let due = config.entitlements(&Partition::default(), cluster);
    let mut best_shares: Vec<f32> = due.iter().map(|due| due.share).collect();
    let partitions = config.queues[0].shares.keys();
    let by_partition: BTreeMap<_, _> =
        partitions.map(|partition| (partition, config.entitlements(partition, cluster))).collect();
    for labelled in by_partition.values() {
        best_shares.iter_mut().zip(labelled).for_each(|(best, due)| *best = best.max(due.share));
    }
    let open = config.queues.iter().enumerate().filter(|(_, queue)| queue.is_leaf() && queue.state == State::Running);
    let leaf = |(position, queue): (usize, _)| {
        let reach = std::iter::successors(Some(position), |at: &usize| config.queues[*at].parent);
        let max_mb = reach.clone().map(|at| due[at].max.memory_mb).min().unwrap_or(0);
        let home = by_partition.get(&config.queues[position].default_label);
        let room = home.and_then(|due| reach.map(|at| due[at].max).reduce(Size::least)).unwrap_or(Size::ZERO);
        Leaf { config, places, position, queue, due: due[position], max_mb, room, best_share: best_shares[position] }
    };
    let leaves: Vec<Leaf> = open.map(leaf).collect();
    let mut findings: Vec<_> = leaves.iter().flat_map(Leaf::advise).collect();
    findings.extend(config.preemption.and_then(|preemption| idle_preemption(&preemption, &leaves, cluster)));
    findings.extend(capped_root(&due[0], places, cluster));
    findings.extend(void_acls(config, places));
    findings
}

struct Leaf<'a> {
    config: &'a Config,
    places: &'a Places,
    position: usize,
    queue: &'a Queue,
    due: Entitlement,
    /// Its maximum, or an ancestor's if that is lower.
    max_mb: i64,
    /// The same, in the partition that its apps go to unless they name another.
    room: Size,
    best_share: f32,
}

impl Leaf<'_> {
    fn advise(&self) -> Vec<Finding> {
        match self.accepts_no_app().or_else(|| self.starts_no_master()).or_else(|| self.lacks_room()) {
            Some(dead) => vec![dead],
            None => [self.max_below_guarantee(), self.masters(), self.lone_user()].into_iter().flatten().collect(),
        }
    }

    /// At `setting`, or else at the queue's capacity.
    fn finding(&self, setting: &str, fault: &str, fix: &str) -> Option<Finding> {
        let path = self.queue.path.raw();
        let parent = path.rsplit_once('.').map_or(path, |(parent, _)| parent);
        let keys = [key_of(path, setting), key(setting), key_of(path, "capacity"), key_of(parent, "queues")];
        Some(Finding::new(self.places.of(&keys.each_ref().map(String::as_str)), format!("{path} {fault}"), fix))
    }

    fn accepts_no_app(&self) -> Option<Finding> {
        let limits = self.config.app_limits(self.position, self.best_share);
        let own = key_of(self.queue.path.raw(), "maximum-applications");
        let grants = |queue: &Queue| queue.submitters != Acl::NOBODY || queue.administrators != Acl::NOBODY;
        if limits.queue == 0 && self.queue.max_apps.is_some() {
            self.finding("maximum-applications", "accepts no app: its limit is 0", "raise it, or stop the queue")
        } else if limits.queue == 0 {
            let fault = "accepts no app: its share of the cluster's limit on apps comes to 0";
            self.finding("capacity", fault, &format!("give it more capacity, or set {own}"))
        } else if limits.user == 0 {
            let fault = "accepts no app: its limit on one user's apps comes to 0";
            self.finding("user-limit-factor", fault, "raise its user-limit-factor or minimum-user-limit-percent")
        } else if self.config.enforces_acls && !self.config.lineage(self.position).any(grants) {
            self.finding("acl_submit_applications", "accepts no app: its ACLs admit nobody", "name a user or a group")
        } else {
            None
        }
    }

    fn starts_no_master(&self) -> Option<Finding> {
        let smallest = self.config.min_allocation;
        let fault = |what: &str, mb| {
            format!(
                "can start no master: {what} {}, and the smallest task is {}",
                memory(mb),
                memory(smallest.memory_mb)
            )
        };
        if self.config.lineage(self.position).any(|queue| queue.max_parallel_apps == Some(0)) {
            self.finding("max-parallel-apps", "can start no master: max-parallel-apps is 0", "raise it")
        } else if self.queue.max_allocation.memory_mb < smallest.memory_mb {
            let fault = fault("its largest task is", self.queue.max_allocation.memory_mb);
            self.finding("maximum-allocation-mb", &fault, "raise its maximum-allocation")
        } else if self.queue.max_allocation.vcores < 1 {
            self.finding("maximum-allocation", "can start no master: its largest task has no core", "give vcores too")
        } else if self.config.parallel_apps_per_user == Some(0)
            && self.config.parallel_apps_by_user.values().all(|most| *most == 0)
        {
            self.finding(
                "user.max-parallel-apps",
                "can start no master: every user may run 0 apps",
                "raise user.max-parallel-apps",
            )
        } else {
            None
        }
    }

    /// Whether it may hold too little for a master and one task.
    fn lacks_room(&self) -> Option<Finding> {
        let label = &self.queue.default_label;
        let lacking = self
            .config
            .lineage(self.position)
            .filter(|queue| queue.parent.is_some() && !queue.shares.contains_key(label));
        let missing: Vec<_> = lacking.map(|queue| key_of(queue.path.raw(), &shares::name(label, "capacity"))).collect();
        if !missing.is_empty() {
            let fault = format!(
                "can start no master: it sends them to the label {label}, of which it has nothing, so they stay ACCEPTED"
            );
            let fix = format!(
                "set {}, and lower the siblings' to match; or remove its default-node-label-expression",
                missing.join(" and ")
            );
            return self.finding("default-node-label-expression", &fault, &fix);
        }
        let smallest = self.config.min_allocation;
        let counts_cores = self.config.calculator == Calculator::Dominant;
        let shortage = |tasks: i64| {
            if self.room.memory_mb < tasks * smallest.memory_mb {
                Some((memory(self.room.memory_mb), memory(smallest.memory_mb)))
            } else {
                let is_short = counts_cores && self.room.vcores < tasks * smallest.vcores;
                is_short.then(|| (counted(self.room.vcores, "core"), counted(smallest.vcores, "core")))
            }
        };
        let fault = match (shortage(1), shortage(2)?) {
            (Some((held, least)), _) => {
                format!("can start no master: it may hold {held}, and the smallest task is {least}")
            }
            (None, (held, _)) => {
                format!("can start no task: it may hold {held}, and a master leaves too little of that for one")
            }
        };
        self.finding(&shares::name(label, "maximum-capacity"), &fault, "raise its maximum, or its parent's")
    }

    fn max_below_guarantee(&self) -> Option<Finding> {
        let [max, guaranteed] = [self.max_mb, self.due.guaranteed.memory_mb];
        let fault = format!("is guaranteed {} but may hold only {}", memory(guaranteed), memory(max));
        let fix = "raise its maximum-capacity, which is a share of its parent's maximum";
        self.finding("maximum-capacity", &fault, fix)
            .filter(|_| guaranteed - max >= self.config.min_allocation.memory_mb)
    }

    fn masters(&self) -> Option<Finding> {
        const SETTING: &str = "maximum-am-resource-percent";
        let fraction = self.queue.master_fraction;
        let smallest = self.config.min_allocation.memory_mb;
        if fraction > 1.0 {
            let fault = format!("lets masters fill it: its {SETTING} of {fraction} is a fraction, despite the name");
            return self.finding(SETTING, &fault, &format!("write {} for {fraction}%", fraction / 100.0));
        }
        let limit_mb = (self.max_mb.max(self.due.guaranteed.memory_mb) as f64 * f64::from(fraction)) as i64;
        let fault = format!("runs one app at a time: its masters may hold only {} together", memory(limit_mb));
        let is_serial = limit_mb <= smallest && self.max_mb >= 4 * smallest && self.queue.default_label.is_default();
        self.finding(SETTING, &fault, &format!("raise its {SETTING}")).filter(|_| is_serial)
    }

    fn lone_user(&self) -> Option<Finding> {
        let smallest = self.config.min_allocation.memory_mb;
        let base = Some(self.due.guaranteed.memory_mb).filter(|mb| *mb > 0)?.max(smallest);
        let cap_mb = (base as f64 * f64::from(self.queue.user_limit_factor?)) as i64;
        let fault = format!(
            "stops one user just past {}, even on an idle cluster, though it may hold {}",
            memory(cap_mb),
            memory(self.max_mb)
        );
        let factor = (self.max_mb as f64 / base as f64 - 0.001).ceil();
        let fix = format!("set {} to {factor}", key_of(self.queue.path.raw(), "user-limit-factor"));
        self.finding("user-limit-factor", &fault, &fix).filter(|_| cap_mb.saturating_add(smallest) < self.max_mb)
    }
}

/// Every other maximum is a share of `root`'s.
fn capped_root(root: &Entitlement, places: &Places, cluster: Size) -> Option<Finding> {
    let setting = key_of("root", "maximum-capacity");
    let max_mb = (cluster.memory_mb as f64 * f64::from(root.max_share)) as i64;
    let fault =
        format!("root lets no queue hold more than {} of the cluster's {}", memory(max_mb), memory(cluster.memory_mb));
    (root.max_share < 1.0).then(|| Finding::new(places.of(&[&setting]), fault, format!("set {setting} to 100")))
}

fn idle_preemption(preemption: &Preemption, leaves: &[Leaf], cluster: Size) -> Option<Finding> {
    let Leaf { config, places, .. } = leaves.first()?;
    let budget_mb = (cluster.memory_mb as f64 * f64::from(preemption.share_per_round)) as i64;
    let can_overstep =
        |leaf: &Leaf| leaf.max_mb as f64 > leaf.due.guaranteed.memory_mb as f64 * (1.0 + preemption.dead_zone);
    let (setting, why, fix) = if preemption.enforcement == Enforcement::Observe {
        ("observe_only", "observe_only is true".into(), "set it to false")
    } else if budget_mb < config.min_allocation.memory_mb {
        let why = format!("one round may take {}, which is less than the smallest task", memory(budget_mb));
        ("total_preemption_per_round", why, "raise total_preemption_per_round")
    } else if preemption.termination_factor <= 0.0 {
        ("natural_termination_factor", "natural_termination_factor is 0".into(), "raise it")
    } else if !leaves.iter().any(|leaf| leaf.queue.is_preemptable) {
        ("", "every leaf has disable_preemption".into(), "set it to false on the queues that may borrow")
    } else if !leaves.iter().any(|leaf| leaf.queue.is_preemptable && can_overstep(leaf)) {
        let why = "no preemptable leaf may grow past its guarantee by more than max_ignored_over_capacity";
        ("max_ignored_over_capacity", why.into(), "raise a maximum-capacity, or lower that setting")
    } else {
        return None;
    };
    let place = places.of(&[&format!("{PREEMPTION}{setting}"), MONITOR]);
    Some(Finding::new(place, format!("preemption is on, but can never fire: {why}"), fix))
}

/// A grant on `root` reaches every queue, and `root` grants everyone unless it is told not to.
fn void_acls(config: &Config, places: &Places) -> Option<Finding> {
    let root = config.queues.first()?;
    let is_named = |queue: &&Queue| queue.submitters != Acl::NOBODY && queue.submitters != Acl::Everyone;
    let restricted = config.queues.iter().find(is_named)?;
    let place = places.of(&[&key_of(restricted.path.raw(), "acl_submit_applications")]);
    let (why, fix) = if !config.enforces_acls {
        ("yarn.acl.enable is false", "set that to true in the yarn-site.xml that --hadoop-conf points to")
    } else if root.submitters == Acl::Everyone || root.administrators == Acl::Everyone {
        ("root admits everyone", "set root's acl_submit_applications and acl_administer_queue to one space")
    } else {
        return None;
    };
    Some(Finding::new(place, format!("the ACL of {} keeps nobody out, as {why}", restricted.path), fix))
}
