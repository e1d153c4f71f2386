//! Parses the Fair Scheduler's queue tree.

use super::lenient::object;
use super::scheduler::{fill_from_children, limit};
use super::{Resource, known, non_empty_text};
use crate::model::queue::{Limit, Queue, QueueKind, Setting};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::units;

object! {
    /// A queue of the Fair Scheduler. With no name, it is the wrapper that a queue's children have had since Hadoop
    /// 2.8.
    pub struct FairQueue {
        "queueName" => path: Option<String>,
        "childQueues" | "queue" => children: Vec<FairQueue>,
        "usedResources" => used: Resource,
        "steadyFairResources" => steady_share: Resource,
        "fairResources" => share: Resource,
        "minResources" => min: Resource,
        "maxResources" => max: Resource,
        "clusterResources" => cluster: Resource,
        "reservedResources" => reserved: Resource,
        "amUsedResources" => masters_used: Resource,
        "amMaxResources" => masters_limit: Resource,
        "pendingContainers" => pending: Option<i64>,
        "numActiveApps" => active_apps: Option<i64>,
        "numPendingApps" => inactive_apps: Option<i64>,
        "maxApps" => max_apps: Option<i64>,
        "preemptable" => preemptable: Option<bool>,
        "schedulingPolicy" => order: Option<String>,
    }
}

/// Every queue from `info` down, each before its children.
pub(super) fn queues(info: &FairQueue) -> Vec<Queue> {
    let below: Vec<_> = info.children.iter().flat_map(queues).collect();
    let Some(mut queue) = info.model() else { return below };
    if queue.kind == QueueKind::Parent {
        let children: Vec<_> = below.iter().filter(|child| child.path.depth() == queue.path.depth() + 1).collect();
        fill_from_children(&mut queue, &children);
    }
    std::iter::once(queue).chain(below).collect()
}

impl FairQueue {
    fn model(&self) -> Option<Queue> {
        let path = self.path.as_deref()?;
        let mut max = self.max.model();
        if let Some(max) = &mut max
            && let Some(cluster) = self.cluster.model()
        {
            max.memory_mb = max.memory_mb.min(cluster.memory_mb);
            max.vcores = max.vcores.min(cluster.vcores);
        }
        let element =
            |name: &str, value| Setting { name: format!("<{name}> of {path} in the allocation file").into(), value };
        let masters_share = (self.masters_limit.model().zip(self.share.model()))
            .and_then(|(limit, share)| units::ratio(limit.memory_mb, share.memory_mb))
            .filter(|share| *share > 0.0 && *share <= 1.0);
        let per_user = Setting { name: "<maxRunningApps> of user {user} in the allocation file".into(), value: None };
        let maximum = match path {
            // The default covers the root too, which few expect.
            "root" => Setting {
                name: "<maxResources> of root (if it has none, <queueMaxResourcesDefault>) in the allocation file"
                    .into(),
                value: None,
            },
            _ => element("maxResources", None),
        };
        let parent = Queue {
            path: path.into(),
            kind: QueueKind::Parent,
            used: self.used.model(),
            guaranteed: self.steady_share.model(),
            share: self.share.model(),
            minimum: self.min.model(),
            size_form: Some(size_form(max.as_ref())),
            max,
            order: non_empty_text(self.order.as_deref()),
            reserved: self.reserved.model(),
            pending_tasks: known(self.pending),
            max_running_apps: limit(self.max_apps),
            settings: [
                (Limit::Guarantee, element("weight", None)),
                (Limit::Maximum, maximum),
                (Limit::MastersShare, element("maxAMShare", masters_share)),
                (Limit::RunningApps, element("maxRunningApps", self.max_apps.map(|apps| apps as f64))),
                (Limit::RunningAppsPerUser, per_user),
            ]
            .into(),
            ..Queue::default()
        };
        // A parent may have no children, so only this count tells a leaf.
        let Some(active_apps) = self.active_apps else { return Some(parent) };
        Some(Queue {
            kind: QueueKind::Leaf,
            apps: Some(active_apps.saturating_add(self.inactive_apps.unwrap_or(0))),
            running_apps: Some(active_apps),
            masters_used: self.masters_used.model(),
            masters_limit: self.masters_limit.model(),
            preemptable: self.preemptable,
            ..parent
        })
    }
}

/// The template for writing a size in the allocation file. Only the newer syntax can keep other resource types, and
/// only the older one is read by every release.
fn size_form(max: Option<&Resources>) -> Text {
    let extras = max.into_iter().flat_map(|max| &max.extras).map(|(name, amount)| format!(", {name}={amount}"));
    match extras.collect::<String>().as_str() {
        "" => "{mb} mb, {vcores} vcores".into(),
        extras => format!("memory-mb={{mb}}, vcores={{vcores}}{extras}").into(),
    }
}
