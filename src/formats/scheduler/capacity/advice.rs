//! Finds Capacity settings that load but would do harm, in a cluster of a given size.

use std::collections::BTreeMap;

use super::{MONITOR, PREEMPTION, key, key_of, shares};
use crate::formats::scheduler::{ConfigFinding, SettingLocations};
use crate::model::resources::Partition;
use crate::model::units::{counted, memory};
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{
    CapacityConfig, CapacityPreemptionConfig, CapacityQueueConfig, ConfiguredQueueState, Entitlement, PreemptionMode,
};
use crate::scheduler::state::resource_size::ResourceSize;

/// Returns a warning for each harmful setting. Each partition is taken to be as large as `cluster`, since the file does
/// not say which nodes have which label.
pub fn advise(config: &CapacityConfig, locations: &SettingLocations, cluster: ResourceSize) -> Vec<ConfigFinding> {
    let entitlements = config.entitlements(&Partition::default(), cluster);
    let mut best_shares: Vec<f32> = entitlements.iter().map(|entitlement| entitlement.share).collect();
    let partitions = config.queues[0].shares.keys();
    let by_partition: BTreeMap<_, _> =
        partitions.map(|partition| (partition, config.entitlements(partition, cluster))).collect();
    for labelled in by_partition.values() {
        best_shares.iter_mut().zip(labelled).for_each(|(best, entitlement)| *best = best.max(entitlement.share));
    }
    let running = config
        .queues
        .iter()
        .enumerate()
        .filter(|(_, queue)| queue.is_leaf() && queue.state == ConfiguredQueueState::Running);
    let leaf = |(position, queue): (usize, _)| {
        let lineage = std::iter::successors(Some(position), |at: &usize| config.queues[*at].parent);
        let max_mb = lineage.clone().map(|at| entitlements[at].max.memory_mb).min().unwrap_or(0);
        let default_partition = by_partition.get(&config.queues[position].default_label);
        let room = default_partition
            .and_then(|shares| lineage.map(|at| shares[at].max).reduce(ResourceSize::min_each))
            .unwrap_or(ResourceSize::ZERO);
        LeafReview {
            config,
            locations,
            position,
            queue,
            entitlement: entitlements[position],
            max_mb,
            room,
            best_share: best_shares[position],
        }
    };
    let leaves: Vec<LeafReview> = running.map(leaf).collect();
    let mut findings: Vec<_> = leaves.iter().flat_map(LeafReview::advise).collect();
    findings.extend(config.preemption.and_then(|preemption| ineffective_preemption(&preemption, &leaves, cluster)));
    findings.extend(capped_root(&entitlements[0], locations, cluster));
    findings.extend(ineffective_acls(config, locations));
    findings
}

/// A running leaf queue, with the figures that the checks on it need.
struct LeafReview<'a> {
    config: &'a CapacityConfig,
    locations: &'a SettingLocations,
    position: usize,
    queue: &'a CapacityQueueConfig,
    /// The queue's guarantee and maximum in the default partition.
    entitlement: Entitlement,
    /// The queue's maximum memory in the default partition, or an ancestor's if that is lower.
    max_mb: i64,
    /// The most that the queue may hold in the partition that its apps go to unless they name another.
    room: ResourceSize,
    /// The largest share that the queue is guaranteed of any partition.
    best_share: f32,
}

impl LeafReview<'_> {
    /// The warnings for this queue. If it can run nothing at all, that is the only warning.
    fn advise(&self) -> Vec<ConfigFinding> {
        match self.accepts_no_app().or_else(|| self.starts_no_master()).or_else(|| self.lacks_room()) {
            Some(unusable) => vec![unusable],
            None => [self.max_below_guarantee(), self.master_limit(), self.single_user_limit()]
                .into_iter()
                .flatten()
                .collect(),
        }
    }

    /// A warning about this queue. It points at `setting` if that is set, or else at the queue's capacity.
    fn finding(&self, setting: &str, problem: &str, fix: &str) -> Option<ConfigFinding> {
        let path = self.queue.path.raw();
        let parent = path.rsplit_once('.').map_or(path, |(parent, _)| parent);
        let keys = [key_of(path, setting), key(setting), key_of(path, "capacity"), key_of(parent, "queues")];
        Some(ConfigFinding::new(
            self.locations.of(&keys.each_ref().map(String::as_str)),
            format!("{path} {problem}"),
            fix,
        ))
    }

    fn accepts_no_app(&self) -> Option<ConfigFinding> {
        let limits = self.config.app_limits(self.position, self.best_share);
        let own = key_of(self.queue.path.raw(), "maximum-applications");
        let grants =
            |queue: &CapacityQueueConfig| queue.submitters != Acl::NOBODY || queue.administrators != Acl::NOBODY;
        if limits.queue == 0 && self.queue.max_apps.is_some() {
            self.finding(
                "maximum-applications",
                "accepts no app: its maximum-applications is 0",
                "raise it, or stop the queue",
            )
        } else if limits.queue == 0 {
            let problem = "accepts no app: its share of the cluster's limit on apps comes to 0";
            self.finding("capacity", problem, &format!("give it more capacity, or set {own}"))
        } else if limits.user == 0 {
            let problem = "accepts no app: its limit on one user's apps comes to 0";
            self.finding("user-limit-factor", problem, "raise its user-limit-factor or minimum-user-limit-percent")
        } else if self.config.enforces_acls && !self.config.self_and_ancestors(self.position).any(grants) {
            self.finding("acl_submit_applications", "accepts no app: its ACLs allow nobody", "name a user or a group")
        } else {
            None
        }
    }

    fn starts_no_master(&self) -> Option<ConfigFinding> {
        let smallest = self.config.min_allocation;
        let problem = |what: &str, mb| {
            format!(
                "cannot start an ApplicationMaster: {what} {}, and the smallest container is {}",
                memory(mb),
                memory(smallest.memory_mb)
            )
        };
        if self.config.self_and_ancestors(self.position).any(|queue| queue.max_parallel_apps == Some(0)) {
            self.finding("max-parallel-apps", "cannot start an ApplicationMaster: max-parallel-apps is 0", "raise it")
        } else if self.queue.max_allocation.memory_mb < smallest.memory_mb {
            let problem = problem("its largest container is", self.queue.max_allocation.memory_mb);
            self.finding("maximum-allocation-mb", &problem, "raise its maximum-allocation")
        } else if self.queue.max_allocation.vcores < 1 {
            self.finding(
                "maximum-allocation",
                "cannot start an ApplicationMaster: its largest container has no core",
                "set vcores in it too",
            )
        } else if self.config.parallel_apps_per_user == Some(0)
            && self.config.parallel_apps_by_user.values().all(|max| *max == 0)
        {
            self.finding(
                "user.max-parallel-apps",
                "cannot start an ApplicationMaster: every user may run 0 apps",
                "raise user.max-parallel-apps",
            )
        } else {
            None
        }
    }

    /// Warns if the queue may hold too little for a master and one task.
    fn lacks_room(&self) -> Option<ConfigFinding> {
        let label = &self.queue.default_label;
        let lacking = self
            .config
            .self_and_ancestors(self.position)
            .filter(|queue| queue.parent.is_some() && !queue.shares.contains_key(label));
        let missing: Vec<_> = lacking.map(|queue| key_of(queue.path.raw(), &shares::name(label, "capacity"))).collect();
        if !missing.is_empty() {
            let problem = format!(
                "cannot start an ApplicationMaster: it has no capacity on its default node label {label}, \
                 so its apps stay ACCEPTED"
            );
            let fix = format!(
                "set {}, and lower the siblings' capacities to match; or remove its default-node-label-expression",
                missing.join(" and ")
            );
            return self.finding("default-node-label-expression", &problem, &fix);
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
        let problem = match (shortage(1), shortage(2)?) {
            (Some((limit, least)), _) => {
                format!("cannot start an ApplicationMaster: it may hold {limit}, and the smallest container is {least}")
            }
            (None, (limit, _)) => {
                format!(
                    "cannot start a container: it may hold {limit}, \
                     and an ApplicationMaster leaves too little of that for one"
                )
            }
        };
        self.finding(&shares::name(label, "maximum-capacity"), &problem, "raise its maximum, or its parent's")
    }

    fn max_below_guarantee(&self) -> Option<ConfigFinding> {
        let max = self.max_mb;
        let guaranteed = self.entitlement.guaranteed.memory_mb;
        let problem = format!("is guaranteed {} but may hold only {}", memory(guaranteed), memory(max));
        let fix = "raise its maximum-capacity, which is a share of its parent's maximum";
        self.finding("maximum-capacity", &problem, fix)
            .filter(|_| guaranteed - max >= self.config.min_allocation.memory_mb)
    }

    /// Warns if `maximum-am-resource-percent` is above 1, or is so low that only one app can run at a time.
    fn master_limit(&self) -> Option<ConfigFinding> {
        const SETTING: &str = "maximum-am-resource-percent";
        let fraction = self.queue.master_fraction;
        let smallest = self.config.min_allocation.memory_mb;
        if fraction > 1.0 {
            let problem = format!(
                "can be filled by ApplicationMasters: its {SETTING} is {fraction}, \
                 but that is a fraction, not a percentage"
            );
            return self.finding(SETTING, &problem, &format!("write {} for {fraction}%", fraction / 100.0));
        }
        let limit_mb = (self.max_mb.max(self.entitlement.guaranteed.memory_mb) as f64 * f64::from(fraction)) as i64;
        let problem =
            format!("runs one app at a time: its ApplicationMasters may hold only {} together", memory(limit_mb));
        let runs_one_app = limit_mb <= smallest && self.max_mb >= 4 * smallest && self.queue.default_label.is_default();
        self.finding(SETTING, &problem, &format!("raise its {SETTING}")).filter(|_| runs_one_app)
    }

    /// Warns if `user-limit-factor` keeps a single user from reaching the queue's maximum.
    fn single_user_limit(&self) -> Option<ConfigFinding> {
        let smallest = self.config.min_allocation.memory_mb;
        let base = Some(self.entitlement.guaranteed.memory_mb).filter(|mb| *mb > 0)?.max(smallest);
        let cap_mb = (base as f64 * f64::from(self.queue.user_limit_factor?)) as i64;
        let problem = format!(
            "limits a single user to about {}, even on an idle cluster, though the queue may hold {}",
            memory(cap_mb),
            memory(self.max_mb)
        );
        let factor = (self.max_mb as f64 / base as f64 - 0.001).ceil();
        let fix = format!("set {} to {factor}", key_of(self.queue.path.raw(), "user-limit-factor"));
        self.finding("user-limit-factor", &problem, &fix).filter(|_| cap_mb.saturating_add(smallest) < self.max_mb)
    }
}

/// Warns if `root` has a maximum below 100%, because every other maximum is a share of `root`'s.
fn capped_root(root: &Entitlement, locations: &SettingLocations, cluster: ResourceSize) -> Option<ConfigFinding> {
    let setting = key_of("root", "maximum-capacity");
    let max_mb = (cluster.memory_mb as f64 * f64::from(root.max_share)) as i64;
    let problem =
        format!("root lets no queue hold more than {} of the cluster's {}", memory(max_mb), memory(cluster.memory_mb));
    (root.max_share < 1.0)
        .then(|| ConfigFinding::new(locations.of(&[&setting]), problem, format!("set {setting} to 100")))
}

/// Warns if preemption is on, but the other settings keep it from ever taking a task.
fn ineffective_preemption(
    preemption: &CapacityPreemptionConfig,
    leaves: &[LeafReview],
    cluster: ResourceSize,
) -> Option<ConfigFinding> {
    let LeafReview { config, locations, .. } = leaves.first()?;
    let budget_mb = (cluster.memory_mb as f64 * f64::from(preemption.share_per_round)) as i64;
    let can_exceed_guarantee = |leaf: &LeafReview| {
        leaf.max_mb as f64 > leaf.entitlement.guaranteed.memory_mb as f64 * (1.0 + preemption.dead_zone)
    };
    let (setting, why, fix) = if preemption.enforcement == PreemptionMode::Observe {
        ("observe_only", "observe_only is true".into(), "set it to false")
    } else if budget_mb < config.min_allocation.memory_mb {
        let why = format!("one round may take {}, which is less than the smallest container", memory(budget_mb));
        ("total_preemption_per_round", why, "raise total_preemption_per_round")
    } else if preemption.termination_factor <= 0.0 {
        ("natural_termination_factor", "natural_termination_factor is 0".into(), "raise it")
    } else if !leaves.iter().any(|leaf| leaf.queue.is_preemptable) {
        (
            "",
            "every leaf has disable_preemption".into(),
            "set it to false on the queues that may exceed their guarantee",
        )
    } else if !leaves.iter().any(|leaf| leaf.queue.is_preemptable && can_exceed_guarantee(leaf)) {
        let why = "no preemptable leaf may grow past its guarantee by more than max_ignored_over_capacity";
        ("max_ignored_over_capacity", why.into(), "raise a maximum-capacity, or lower that setting")
    } else {
        return None;
    };
    let location = locations.of(&[&format!("{PREEMPTION}{setting}"), MONITOR]);
    Some(ConfigFinding::new(location, format!("preemption is on, but can never happen: {why}"), fix))
}

/// Warns if a queue's ACL has no effect. A grant on `root` applies to every queue, and by default `root` grants access
/// to everyone.
fn ineffective_acls(config: &CapacityConfig, locations: &SettingLocations) -> Option<ConfigFinding> {
    let root = config.queues.first()?;
    let is_named = |queue: &&CapacityQueueConfig| queue.submitters != Acl::NOBODY && queue.submitters != Acl::Everyone;
    let restricted = config.queues.iter().find(is_named)?;
    let location = locations.of(&[&key_of(restricted.path.raw(), "acl_submit_applications")]);
    let (why, fix) = if !config.enforces_acls {
        ("yarn.acl.enable is false", "set that to true in the yarn-site.xml that --hadoop-conf points to")
    } else if root.submitters == Acl::Everyone || root.administrators == Acl::Everyone {
        ("root allows everyone", "set root's acl_submit_applications and acl_administer_queue to one space")
    } else {
        return None;
    };
    Some(ConfigFinding::new(location, format!("the ACL of {} has no effect, because {why}", restricted.path), fix))
}
