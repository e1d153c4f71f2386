//! What loads but hurts, in a cluster of a given size.

use super::settings::key;
use crate::formats::scheduler::{Finding, Places};
use crate::model::queue::QueueKind;
use crate::model::units::{counted, memory};
use crate::scheduler::policy::acl::Acl;
use crate::scheduler::policy::fair::config::{Config, Queue};
use crate::scheduler::state::size::Size;

pub fn advise(config: &Config, places: &Places, cluster: Size) -> Vec<Finding> {
    let review = Review { config, places, cluster };
    let mut findings = Vec::new();
    for (position, queue) in config.queues.iter().enumerate() {
        findings.extend(review.min_above_max(queue));
        if queue.kind == QueueKind::Leaf {
            let dead = review.accepts_no_app(position).or_else(|| review.starts_no_master(position));
            findings.extend(dead.or_else(|| review.starts_no_task(position)));
        } else {
            findings.extend(
                [review.low_maximum(queue), review.low_app_limit(queue), review.dead_children(queue)]
                    .into_iter()
                    .flatten(),
            );
        }
    }
    findings.extend([review.overpromise(), review.idle_preemption(), review.void_acls()].into_iter().flatten());
    findings
}

struct Review<'a> {
    config: &'a Config,
    places: &'a Places,
    cluster: Size,
}

impl Review<'_> {
    /// At the queue's `tag`, or else at the queue.
    fn finding(&self, queue: &Queue, tag: &str, fault: &str, fix: &str) -> Option<Finding> {
        let path = queue.path.raw();
        Some(Finding::new(self.places.of(&[&format!("{path}.{tag}"), path]), format!("{path} {fault}"), fix))
    }

    fn min_above_max(&self, queue: &Queue) -> Option<Finding> {
        let fault = "has a maximum below its minimum, so the minimum is its maximum";
        let is_inverted = !queue.min.fits_in(queue.max.within(self.cluster));
        self.finding(queue, "maxResources", fault, "raise <maxResources>").filter(|_| is_inverted)
    }

    fn accepts_no_app(&self, leaf: usize) -> Option<Finding> {
        let config = self.config;
        let queue = &self.config.queues[leaf];
        let grants = |queue: &Queue| queue.submitters != Acl::NOBODY || queue.administrators != Acl::NOBODY;
        if !config.lineage(leaf).any(grants) {
            self.finding(queue, "aclSubmitApps", "accepts no app: its ACLs admit nobody", "name a user or a group")
        } else if !config.could_ever_hold(leaf, Size::new(1, 1)) {
            self.finding(queue, "maxResources", "accepts no app: its maximum is 0", "give it memory and cores")
        } else if queue.max_allocation.memory_mb.min(queue.max_allocation.vcores) < 1 {
            let fault = "accepts no app: its largest task has no memory, or no core";
            self.finding(queue, "maxContainerAllocation", fault, "give both in <maxContainerAllocation>")
        } else {
            None
        }
    }

    /// Even as the only busy queue.
    fn starts_no_master(&self, leaf: usize) -> Option<Finding> {
        let config = self.config;
        let queue = &self.config.queues[leaf];
        if let Some(closed) = config.lineage(leaf).find(|queue| queue.max_running_apps == Some(0)) {
            let fault = format!("can start no master: {} may run 0 apps", closed.path);
            return self.finding(queue, "maxRunningApps", &fault, "raise <maxRunningApps>");
        }
        if config.running_apps_per_user == Some(0) && config.running_apps_by_user.values().all(|most| *most == 0) {
            return self.finding(
                queue,
                "maxRunningApps",
                "can start no master: every user may run 0 apps",
                "raise <userMaxAppsDefault>",
            );
        }
        let room = self.room(leaf);
        let smallest = config.min_allocation;
        let for_masters = (room.memory_mb as f64 * f64::from(queue.master_share.unwrap_or(1.0))).ceil() as i64;
        let fault = |who: &str, mb| {
            format!(
                "can start no master: {who} may hold {}, and the smallest is {}",
                memory(mb),
                memory(smallest.memory_mb)
            )
        };
        if room.memory_mb < smallest.memory_mb {
            self.finding(queue, "maxResources", &fault("it", room.memory_mb), "raise its maximum, or its parent's")
        } else if room.vcores < smallest.vcores {
            let fault = format!(
                "can start no master: it may hold {}, and the smallest takes {}",
                counted(room.vcores, "core"),
                smallest.vcores
            );
            self.finding(queue, "maxResources", &fault, "raise its maximum, or its parent's")
        } else if for_masters < smallest.memory_mb {
            self.finding(queue, "maxAMShare", &fault("its masters", for_masters), "raise <maxAMShare>")
        } else {
            None
        }
    }

    /// The most that it may hold, within every maximum above it.
    fn room(&self, queue: usize) -> Size {
        self.config.lineage(queue).map(|queue| queue.max_in(self.cluster)).fold(self.cluster, Size::least)
    }

    /// `room` in the resource of which it is too little for a master and one task. Cores count, whatever the policy.
    fn too_little(&self, room: Size) -> Option<String> {
        let smallest = self.config.min_allocation;
        if room.vcores < 2 * smallest.vcores.max(1) {
            Some(counted(room.vcores, "core"))
        } else {
            (room.memory_mb < 2 * smallest.memory_mb).then(|| memory(room.memory_mb))
        }
    }

    fn starts_no_task(&self, leaf: usize) -> Option<Finding> {
        let held = self.too_little(self.room(leaf))?;
        let fault = format!("can start no task: it may hold {held}, and a master leaves too little of that for one");
        self.finding(&self.config.queues[leaf], "maxResources", &fault, "raise its maximum, or its parent's")
    }

    fn dead_children(&self, parent: &Queue) -> Option<Finding> {
        let held = self.too_little(parent.child_max?.within(self.cluster))?;
        let fault =
            format!("makes queues that can start no task: each may hold {held}, too little for a master and one");
        self.finding(parent, "maxChildResources", &fault, "raise <maxChildResources>")
    }

    /// Where a parent's limit is written: in its own `tag`, or else in the file's `default`, which parents take too.
    fn limit_finding(&self, parent: &Queue, [tag, default]: [&str; 2], fault: &str, value: &str) -> Finding {
        let path = parent.path.raw();
        match self.places.of(&[&format!("{path}.{tag}")]) {
            Some(own) => Finding::new(Some(own), format!("{path} {fault}"), format!("raise its <{tag}>")),
            None => {
                let name = parent.path.name();
                let fix =
                    format!("give <queue name=\"{name}\">, around the queues below it, its own <{tag}>{value}</{tag}>");
                Finding::new(
                    self.places.of(&[&format!(".{default}")]),
                    format!("{path} {fault}: <{default}> applies to it too"),
                    fix,
                )
            }
        }
    }

    /// `root`'s maximum leaves part of the cluster idle, and another parent's may overrule a child's.
    fn low_maximum(&self, parent: &Queue) -> Option<Finding> {
        let max = parent.max_in(self.cluster).least(self.cluster);
        let written = |child: &&Queue| self.places.of(&[&format!("{}.maxResources", child.path.raw())]).is_some();
        let children = parent.children.iter().map(|&child| &self.config.queues[child]).filter(written);
        let (wanted, whose) = match parent.parent {
            None => (self.cluster, "the cluster's"),
            Some(_) => (
                children.map(|child| child.max_in(self.cluster).least(self.cluster)).reduce(Size::most)?,
                "a child's maximum of",
            ),
        };
        let fault = if max.memory_mb < wanted.memory_mb {
            format!(
                "may hold only {} of {whose} {}, whatever the queues below it say",
                memory(max.memory_mb),
                memory(wanted.memory_mb)
            )
        } else if max.vcores < wanted.vcores {
            format!(
                "may hold only {} of {whose} {}, whatever the queues below it say",
                max.vcores,
                counted(wanted.vcores, "core")
            )
        } else {
            return None;
        };
        Some(self.limit_finding(parent, ["maxResources", "queueMaxResourcesDefault"], &fault, "100%"))
    }

    fn low_app_limit(&self, parent: &Queue) -> Option<Finding> {
        let limit = parent.max_running_apps.filter(|most| *most > 0)?;
        let children = parent.children.iter().map(|&child| &self.config.queues[child]);
        let written = |child: &&Queue| self.places.of(&[&format!("{}.maxRunningApps", child.path.raw())]).is_some();
        let wanted =
            children.filter(written).filter_map(|child| child.max_running_apps).max().filter(|most| *most > limit)?;
        let fault = format!("may run only {} in all, though a child allows {wanted}", counted(limit, "app"));
        Some(self.limit_finding(parent, ["maxRunningApps", "queueMaxAppsDefault"], &fault, &wanted.to_string()))
    }

    fn overpromise(&self) -> Option<Finding> {
        let children = || self.config.queues[0].children.iter().map(|&child| &self.config.queues[child]);
        let promised_mb = children().map(|queue| queue.min.memory_mb).fold(0, i64::saturating_add);
        let largest = children().max_by_key(|queue| queue.min.memory_mb)?;
        let [promised, cluster] = [promised_mb, self.cluster.memory_mb].map(memory);
        let fault = format!("and its siblings are promised {promised} together, in a cluster of {cluster}");
        self.finding(largest, "minResources", &fault, "lower their <minResources>")
            .filter(|_| promised_mb > self.cluster.memory_mb)
    }

    fn idle_preemption(&self) -> Option<Finding> {
        let queues = &self.config.queues;
        let switch = key("preemption");
        let times_out = |queue: &&Queue| queue.min_share_timeout.or(queue.fair_share_timeout).is_some();
        let Some(preemption) = self.config.preemption else {
            let path = queues.iter().find(times_out)?.path.raw();
            let own = ["minShare", "fairShare"].map(|share| format!("{path}.{share}PreemptionTimeout"));
            let general = [".defaultMinSharePreemptionTimeout", ".defaultFairSharePreemptionTimeout"];
            let place = self.places.of(&[&own[0], &own[1], general[0], general[1], ".fairSharePreemptionTimeout"]);
            let fix = format!("set {switch} to true in the yarn-site.xml that --hadoop-conf points to");
            return Some(Finding::new(place, "this timeout can never fire, as preemption is off", fix));
        };
        let can_starve = |queue: &Queue| {
            (queue.min_share_timeout.is_some() && queue.min != Size::ZERO && queue.kind == QueueKind::Leaf)
                || (queue.fair_share_timeout.is_some() && queue.fair_share_threshold > 0.0)
        };
        let (why, fix) = if preemption.utilisation >= 1.0 {
            ("no cluster is ever more than full", "lower preemption.cluster-utilization-threshold below 1")
        } else if !queues.iter().any(can_starve) {
            ("no queue has a timeout for a share above 0", "set <defaultFairSharePreemptionTimeout>")
        } else if !queues.iter().any(|queue| queue.is_preemptable) {
            ("root forbids it, for every queue", "remove its <allowPreemptionFrom>")
        } else {
            return None;
        };
        Some(Finding::new(self.places.of(&[&switch]), format!("preemption is on, but can never fire: {why}"), fix))
    }

    /// A grant on `root` reaches every queue, and `root` grants everyone unless it is told not to.
    fn void_acls(&self) -> Option<Finding> {
        let root = self.config.queues.first()?;
        let is_named = |queue: &&Queue| queue.submitters != Acl::NOBODY && queue.submitters != Acl::Everyone;
        let restricted = self.config.queues.iter().find(is_named)?;
        let fix = "set root's <aclSubmitApps> and <aclAdministerApps> to one space";
        self.finding(restricted, "aclSubmitApps", "has an ACL that keeps nobody out, as root admits everyone", fix)
            .filter(|_| root.submitters == Acl::Everyone || root.administrators == Acl::Everyone)
    }
}
