//! Finds Fair settings that load but would do harm, in a cluster of a given size.

use super::settings::key;
use crate::formats::scheduler::{ConfigFinding, SettingLocations};
use crate::model::queue::QueueKind;
use crate::model::units::{counted, memory};
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::policy::fair::config::{FairConfig, FairQueueConfig};
use crate::scheduler::state::resource_size::ResourceSize;

/// Returns a warning for each harmful setting.
pub fn advise(config: &FairConfig, locations: &SettingLocations, cluster: ResourceSize) -> Vec<ConfigFinding> {
    let review = FairReview { config, locations, cluster };
    let mut findings = Vec::new();
    for (position, queue) in config.queues.iter().enumerate() {
        findings.extend(review.min_above_max(queue));
        if queue.kind == QueueKind::Leaf {
            let unusable = review.accepts_no_app(position).or_else(|| review.starts_no_master(position));
            findings.extend(unusable.or_else(|| review.starts_no_task(position)));
        } else {
            findings.extend(
                [review.low_maximum(queue), review.low_app_limit(queue), review.unusable_children(queue)]
                    .into_iter()
                    .flatten(),
            );
        }
    }
    findings.extend(
        [review.minimums_exceed_cluster(), review.ineffective_preemption(), review.ineffective_acls()]
            .into_iter()
            .flatten(),
    );
    findings
}

/// What the checks need. Each check is a method that returns a warning if it finds a problem.
struct FairReview<'a> {
    config: &'a FairConfig,
    locations: &'a SettingLocations,
    cluster: ResourceSize,
}

impl FairReview<'_> {
    /// A warning about `queue`. It points at the queue's `tag` if that is set, or else at the queue.
    fn finding(&self, queue: &FairQueueConfig, tag: &str, problem: &str, fix: &str) -> Option<ConfigFinding> {
        let path = queue.path.raw();
        Some(ConfigFinding::new(self.locations.of(&[&format!("{path}.{tag}"), path]), format!("{path} {problem}"), fix))
    }

    fn min_above_max(&self, queue: &FairQueueConfig) -> Option<ConfigFinding> {
        let problem = "has a maximum below its minimum, so YARN uses the minimum as its maximum";
        let is_inverted = !queue.min.fits_in(queue.max.within(self.cluster));
        self.finding(queue, "maxResources", problem, "raise <maxResources>").filter(|_| is_inverted)
    }

    fn accepts_no_app(&self, leaf: usize) -> Option<ConfigFinding> {
        let config = self.config;
        let queue = &self.config.queues[leaf];
        let grants = |queue: &FairQueueConfig| queue.submitters != Acl::NOBODY || queue.administrators != Acl::NOBODY;
        if !config.self_and_ancestors(leaf).any(grants) {
            self.finding(queue, "aclSubmitApps", "accepts no app: its ACLs allow nobody", "name a user or a group")
        } else if !config.could_ever_hold(leaf, ResourceSize::new(1, 1)) {
            self.finding(queue, "maxResources", "accepts no app: its maximum is 0", "give it memory and cores")
        } else if queue.max_allocation.memory_mb.min(queue.max_allocation.vcores) < 1 {
            let problem = "accepts no app: its largest container has no memory, or no core";
            self.finding(queue, "maxContainerAllocation", problem, "give both in <maxContainerAllocation>")
        } else {
            None
        }
    }

    /// Warns if the leaf could not start a master even as the only busy queue.
    fn starts_no_master(&self, leaf: usize) -> Option<ConfigFinding> {
        let config = self.config;
        let queue = &self.config.queues[leaf];
        if let Some(blocked) = config.self_and_ancestors(leaf).find(|queue| queue.max_running_apps == Some(0)) {
            let problem = format!("cannot start an ApplicationMaster: {} may run 0 apps", blocked.path);
            return self.finding(queue, "maxRunningApps", &problem, "raise <maxRunningApps>");
        }
        if config.running_apps_per_user == Some(0) && config.running_apps_by_user.values().all(|max| *max == 0) {
            return self.finding(
                queue,
                "maxRunningApps",
                "cannot start an ApplicationMaster: every user may run 0 apps",
                "raise <userMaxAppsDefault>",
            );
        }
        let room = self.room(leaf);
        let smallest = config.min_allocation;
        let for_masters = (room.memory_mb as f64 * f64::from(queue.master_share.unwrap_or(1.0))).ceil() as i64;
        let problem = |who: &str, mb| {
            format!(
                "cannot start an ApplicationMaster: {who} may hold {}, and the smallest container is {}",
                memory(mb),
                memory(smallest.memory_mb)
            )
        };
        if room.memory_mb < smallest.memory_mb {
            self.finding(queue, "maxResources", &problem("it", room.memory_mb), "raise its maximum, or its parent's")
        } else if room.vcores < smallest.vcores {
            let problem = format!(
                "cannot start an ApplicationMaster: it may hold {}, and the smallest container needs {}",
                counted(room.vcores, "core"),
                smallest.vcores
            );
            self.finding(queue, "maxResources", &problem, "raise its maximum, or its parent's")
        } else if for_masters < smallest.memory_mb {
            self.finding(queue, "maxAMShare", &problem("its ApplicationMasters", for_masters), "raise <maxAMShare>")
        } else {
            None
        }
    }

    /// The most that `queue` may hold, within its own maximum and those of its ancestors.
    fn room(&self, queue: usize) -> ResourceSize {
        self.config
            .self_and_ancestors(queue)
            .map(|queue| queue.max_in(self.cluster))
            .fold(self.cluster, ResourceSize::min_each)
    }

    /// If `room` is too little for a master and one task, formats its amount of the resource that is short. Cores count
    /// under every policy.
    fn shortage(&self, room: ResourceSize) -> Option<String> {
        let smallest = self.config.min_allocation;
        if room.vcores < 2 * smallest.vcores.max(1) {
            Some(counted(room.vcores, "core"))
        } else {
            (room.memory_mb < 2 * smallest.memory_mb).then(|| memory(room.memory_mb))
        }
    }

    fn starts_no_task(&self, leaf: usize) -> Option<ConfigFinding> {
        let limit = self.shortage(self.room(leaf))?;
        let problem = format!(
            "cannot start a container: it may hold {limit}, and an ApplicationMaster leaves too little of that for one"
        );
        self.finding(&self.config.queues[leaf], "maxResources", &problem, "raise its maximum, or its parent's")
    }

    /// Warns if `<maxChildResources>` is too little for the queues that `parent` creates to run a task.
    fn unusable_children(&self, parent: &FairQueueConfig) -> Option<ConfigFinding> {
        let limit = self.shortage(parent.child_max?.within(self.cluster))?;
        let problem = format!(
            "auto-creates queues that cannot start a container: each may hold {limit}, \
             which is too little for an ApplicationMaster and one more container"
        );
        self.finding(parent, "maxChildResources", &problem, "raise <maxChildResources>")
    }

    /// A warning about a parent's limit. It points at the parent's own `tag`, or else at the file's `default`, which
    /// applies to parents too. `value` is the value that the fix suggests.
    fn limit_finding(
        &self,
        parent: &FairQueueConfig,
        [tag, default]: [&str; 2],
        problem: &str,
        value: &str,
    ) -> ConfigFinding {
        let path = parent.path.raw();
        match self.locations.of(&[&format!("{path}.{tag}")]) {
            Some(own) => ConfigFinding::new(Some(own), format!("{path} {problem}"), format!("raise its <{tag}>")),
            None => {
                let name = parent.path.name();
                let fix = format!(
                    "put <{tag}>{value}</{tag}> in a <queue name=\"{name}\"> that encloses the queues below it"
                );
                ConfigFinding::new(
                    self.locations.of(&[&format!(".{default}")]),
                    format!("{path} {problem}: <{default}> applies to it too"),
                    fix,
                )
            }
        }
    }

    /// Warns if `root`'s maximum leaves part of the cluster idle, or if another parent's maximum is below a child's.
    fn low_maximum(&self, parent: &FairQueueConfig) -> Option<ConfigFinding> {
        let max = parent.max_in(self.cluster).min_each(self.cluster);
        let written =
            |child: &&FairQueueConfig| self.locations.of(&[&format!("{}.maxResources", child.path.raw())]).is_some();
        let children = parent.children.iter().map(|&child| &self.config.queues[child]).filter(written);
        let (wanted, compared_with) = match parent.parent {
            None => (self.cluster, "the cluster's"),
            Some(_) => (
                children.map(|child| child.max_in(self.cluster).min_each(self.cluster)).reduce(ResourceSize::max)?,
                "a child's maximum of",
            ),
        };
        let problem = if max.memory_mb < wanted.memory_mb {
            format!(
                "may hold only {} of {compared_with} {}, whatever is set for the queues below it",
                memory(max.memory_mb),
                memory(wanted.memory_mb)
            )
        } else if max.vcores < wanted.vcores {
            format!(
                "may hold only {} of {compared_with} {}, whatever is set for the queues below it",
                max.vcores,
                counted(wanted.vcores, "core")
            )
        } else {
            return None;
        };
        Some(self.limit_finding(parent, ["maxResources", "queueMaxResourcesDefault"], &problem, "100%"))
    }

    /// Warns if a parent may run fewer apps than one of its children.
    fn low_app_limit(&self, parent: &FairQueueConfig) -> Option<ConfigFinding> {
        let limit = parent.max_running_apps.filter(|max| *max > 0)?;
        let children = parent.children.iter().map(|&child| &self.config.queues[child]);
        let written =
            |child: &&FairQueueConfig| self.locations.of(&[&format!("{}.maxRunningApps", child.path.raw())]).is_some();
        let wanted =
            children.filter(written).filter_map(|child| child.max_running_apps).max().filter(|max| *max > limit)?;
        let problem = format!("may run only {} in all, though a child allows {wanted}", counted(limit, "app"));
        Some(self.limit_finding(parent, ["maxRunningApps", "queueMaxAppsDefault"], &problem, &wanted.to_string()))
    }

    /// Warns if the minimums of `root`'s children add up to more than the cluster.
    fn minimums_exceed_cluster(&self) -> Option<ConfigFinding> {
        let children = || self.config.queues[0].children.iter().map(|&child| &self.config.queues[child]);
        let guaranteed_mb = children().map(|queue| queue.min.memory_mb).fold(0, i64::saturating_add);
        let largest = children().max_by_key(|queue| queue.min.memory_mb)?;
        let [guaranteed, cluster] = [guaranteed_mb, self.cluster.memory_mb].map(memory);
        let problem = format!("and its siblings are guaranteed {guaranteed} together, in a cluster of {cluster}");
        self.finding(largest, "minResources", &problem, "lower their <minResources>")
            .filter(|_| guaranteed_mb > self.cluster.memory_mb)
    }

    /// Warns if timeouts are set while preemption is off, or if preemption is on but can never take a task.
    fn ineffective_preemption(&self) -> Option<ConfigFinding> {
        let queues = &self.config.queues;
        let switch = key("preemption");
        let times_out = |queue: &&FairQueueConfig| queue.min_share_timeout.or(queue.fair_share_timeout).is_some();
        let Some(preemption) = self.config.preemption else {
            let path = queues.iter().find(times_out)?.path.raw();
            let own = ["minShare", "fairShare"].map(|share| format!("{path}.{share}PreemptionTimeout"));
            let general = [".defaultMinSharePreemptionTimeout", ".defaultFairSharePreemptionTimeout"];
            let location =
                self.locations.of(&[&own[0], &own[1], general[0], general[1], ".fairSharePreemptionTimeout"]);
            let fix = format!("set {switch} to true in the yarn-site.xml that --hadoop-conf points to");
            return Some(ConfigFinding::new(location, "this timeout has no effect, because preemption is off", fix));
        };
        let can_starve = |queue: &FairQueueConfig| {
            (queue.min_share_timeout.is_some() && queue.min != ResourceSize::ZERO && queue.kind == QueueKind::Leaf)
                || (queue.fair_share_timeout.is_some() && queue.fair_share_threshold > 0.0)
        };
        let (why, fix) = if preemption.utilisation >= 1.0 {
            (
                "the cluster's utilization can never exceed the threshold",
                "lower preemption.cluster-utilization-threshold below 1",
            )
        } else if !queues.iter().any(can_starve) {
            ("no queue has a timeout for a share above 0", "set <defaultFairSharePreemptionTimeout>")
        } else if !queues.iter().any(|queue| queue.is_preemptable) {
            ("root forbids it for every queue", "remove its <allowPreemptionFrom>")
        } else {
            return None;
        };
        Some(ConfigFinding::new(
            self.locations.of(&[&switch]),
            format!("preemption is on, but can never happen: {why}"),
            fix,
        ))
    }

    /// Warns if a queue's ACL has no effect. A grant on `root` applies to every queue, and by default `root` grants
    /// access to everyone.
    fn ineffective_acls(&self) -> Option<ConfigFinding> {
        let root = self.config.queues.first()?;
        let is_named = |queue: &&FairQueueConfig| queue.submitters != Acl::NOBODY && queue.submitters != Acl::Everyone;
        let restricted = self.config.queues.iter().find(is_named)?;
        let fix = "set root's <aclSubmitApps> and <aclAdministerApps> to one space";
        self.finding(restricted, "aclSubmitApps", "has an ACL that has no effect, because root allows everyone", fix)
            .filter(|_| root.submitters == Acl::Everyone || root.administrators == Acl::Everyone)
    }
}
