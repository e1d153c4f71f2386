//! Reads typed values from the elements of an allocation file.

use std::collections::BTreeMap;
use std::time::Duration;

use roxmltree::Node;

use super::amounts;
use crate::formats::scheduler::finding::{ConfigFinding, nearest};
use crate::formats::scheduler::key_reader::{KeyReader, millis};
use crate::formats::scheduler::{java_values, site};
use crate::formats::xml::{self, FileLocation, LineIndex};
use crate::scheduler::policy::fair::config::{FairOrder, MaxResources};
use crate::scheduler::state::resource_size::ResourceSize;

/// The elements that YARN knows directly inside `<allocations>`.
pub const TOP_LEVEL_TAGS: &str = "queue, pool, user, queuePlacementPolicy, userMaxAppsDefault, queueMaxAppsDefault, \
    queueMaxResourcesDefault, queueMaxAMShareDefault, defaultQueueSchedulingPolicy, defaultQueueSchedulingMode, \
    defaultMinSharePreemptionTimeout, defaultFairSharePreemptionTimeout, fairSharePreemptionTimeout, \
    defaultFairSharePreemptionThreshold, reservation-agent, reservation-policy, reservation-planner";

/// The elements that YARN knows inside a `<queue>`.
pub const QUEUE_TAGS: &str = "queue, pool, weight, minResources, maxResources, maxChildResources, \
    maxContainerAllocation, maxRunningApps, maxAMShare, schedulingPolicy, schedulingMode, minSharePreemptionTimeout, \
    fairSharePreemptionTimeout, fairSharePreemptionThreshold, allowPreemptionFrom, aclSubmitApps, aclAdministerApps, \
    reservation, aclSubmitReservations, aclListReservations, aclAdministerReservations";

const REPEATABLE: [&str; 3] = ["queue", "pool", "user"];
const POLICIES: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies.";

/// Reads elements, and collects the findings about them.
///
/// A bad value is reported and then treated as unset, so that reading can go on and find further errors.
pub struct ElementReader<'a> {
    /// The site's settings, and the findings so far.
    pub keys: KeyReader<'a>,
    /// Where each queue and each setting was written.
    pub locations: BTreeMap<String, FileLocation>,
    lines: LineIndex,
    named_resources: Vec<String>,
}

impl<'a> ElementReader<'a> {
    pub fn new(mut keys: KeyReader<'a>, lines: LineIndex) -> Self {
        Self { named_resources: site::named_resources(&mut keys), keys, locations: BTreeMap::new(), lines }
    }

    pub fn finding(&self, element: Node, message: impl AsRef<str>, fix: impl AsRef<str>) -> ConfigFinding {
        ConfigFinding::new(Some(self.lines.location(element)), message, fix)
    }

    /// A finding whose message quotes the value of `element`, and continues with `problem`.
    fn about(&self, element: Node, problem: &str, fix: &str) -> ConfigFinding {
        let tag = element.tag_name().name();
        let value = xml::text_of(element);
        self.finding(element, format!("<{tag}> is {:?}, {problem}", value.trim()), fix)
    }

    pub fn refuse(&mut self, element: Node, problem: &str, fix: &str) {
        self.keys.findings.refuse(self.about(element, problem, fix));
    }

    pub fn warn(&mut self, element: Node, problem: &str, fix: &str) {
        self.keys.findings.warn(self.about(element, problem, fix));
    }

    /// Warns that schedtop does not model the feature `what`. `instead` says what schedtop does.
    pub fn warn_unmodelled(&mut self, element: Node, what: &str, instead: &str) {
        self.keys.findings.warn(ConfigFinding::unmodelled(Some(self.lines.location(element)), what, instead));
    }

    /// Returns the children of `parents` whose tags are in the list `known`, in order, and records their locations
    /// under `owner`. Warns about other children, and about settings that are repeated with different values.
    pub fn settings<'d, 't>(&mut self, parents: &[Node<'d, 't>], owner: &str, known: &str) -> Vec<Node<'d, 't>> {
        let mut settings = Vec::new();
        let mut latest: BTreeMap<&str, Node> = BTreeMap::new();
        self.locations.extend(parents.first().map(|parent| (owner.to_owned(), self.lines.location(*parent))));
        for element in parents.iter().flat_map(|parent| xml::elements(*parent)) {
            let tag = element.tag_name().name();
            if !java_values::items(known).any(|name| name == tag) {
                self.warn_unknown(element, known);
                continue;
            }
            settings.push(element);
            if !REPEATABLE.contains(&tag) {
                let location = self.lines.location(element);
                let earlier = latest.insert(tag, element).filter(|other| xml::text_of(*other) != xml::text_of(element));
                if let Some(earlier) = earlier {
                    self.warn(
                        earlier,
                        &format!("but the one on line {} is in force", location.line),
                        "keep one of them",
                    );
                }
                self.locations.insert(format!("{owner}.{tag}"), location);
            }
        }
        settings
    }

    fn warn_unknown(&mut self, element: Node, known: &str) {
        let tag = element.tag_name().name();
        let is_among = |names| java_values::items(names).any(|name| name == tag);
        let fix = match tag {
            _ if self.keys.findings.is_full() => return,
            _ if is_among(TOP_LEVEL_TAGS) => "move it out, so that it is directly inside <allocations>".into(),
            _ if is_among(QUEUE_TAGS) => "move it into a <queue>".into(),
            "include" => "paste the included text here: an allocation file cannot include another file".into(),
            _ => nearest(tag, java_values::items(known))
                .map_or("remove it".into(), |meant| format!("did you mean <{meant}>?")),
        };
        let parent = element.parent_element().map_or("", |parent| parent.tag_name().name());
        let message = format!("YARN knows no <{tag}> in <{parent}>, and ignores it");
        self.keys.findings.warn(self.finding(element, message, fix));
    }

    /// The text of `element`, which is not trimmed. Only the text before the first child element counts, and it is an
    /// error if there is none.
    pub fn text(&mut self, element: Node) -> Option<String> {
        let leading = element.children().take_while(|node| !node.is_element() && !node.is_pi());
        let text: String = leading.filter(Node::is_text).filter_map(|node| node.text()).collect();
        if text.is_empty() {
            let message = format!("<{}> is empty", element.tag_name().name());
            self.keys.findings.refuse(self.finding(
                element,
                message,
                "remove it; for an ACL that allows nobody, write one space",
            ));
        }
        Some(text).filter(|text| !text.is_empty())
    }

    fn parsed<T>(&mut self, element: Node, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let value = parse(self.text(element)?.trim());
        if value.is_none() {
            self.refuse(element, "which YARN cannot read", &format!("write {expected}"));
        }
        value
    }

    pub fn int(&mut self, element: Node) -> Option<i32> {
        self.parsed(element, "a whole number below 2^31", |text| text.parse().ok())
    }

    pub fn float(&mut self, element: Node) -> Option<f32> {
        self.parsed(element, "a number", java_values::decimal)
    }

    pub fn fraction(&mut self, element: Node) -> Option<f32> {
        self.float(element).map(|fraction| fraction.clamp(0.0, 1.0))
    }

    /// Reads a `maxAMShare`. The inner `None` stands for -1, which turns the limit off.
    pub fn master_share(&mut self, element: Node) -> Option<Option<f32>> {
        let share = self.float(element)?;
        if share > 1.0 {
            self.warn(
                element,
                "which counts as 1, so ApplicationMasters may fill a queue",
                "write a fraction, such as 0.5",
            );
        }
        Some((share != -1.0).then_some(share.min(1.0)))
    }

    /// Reads a timeout in seconds. A negative timeout counts as unset.
    pub fn timeout(&mut self, element: Node) -> Option<Duration> {
        let seconds = self.parsed(element, "whole seconds", |text| text.parse::<i64>().ok())?;
        (seconds >= 0).then(|| millis(seconds.saturating_mul(1000)))
    }

    pub fn order(&mut self, element: Node) -> Option<FairOrder> {
        self.parsed(element, "fair, drf or fifo", |text| {
            match (text.to_lowercase().as_str(), text.strip_prefix(POLICIES)) {
                ("fair", _) | (_, Some("FairSharePolicy")) => Some(FairOrder::Fair),
                ("drf", _) | (_, Some("DominantResourceFairnessPolicy")) => Some(FairOrder::Drf),
                ("fifo", _) | (_, Some("FifoPolicy")) => Some(FairOrder::Fifo),
                _ => None,
            }
        })
    }

    /// Reads a maximum, which is a fixed amount or a share of the cluster.
    pub fn ceiling(&mut self, element: Node) -> Option<MaxResources> {
        self.amount(element, ResourceSize::UNLIMITED)
    }

    /// Reads a setting that YARN accepts only as a fixed amount.
    pub fn size(&mut self, element: Node) -> Option<ResourceSize> {
        match self.amount(element, ResourceSize::ZERO)? {
            MaxResources::Fixed(size) => Some(size),
            MaxResources::OfCluster { .. } => {
                self.warn(element, "but YARN ignores a percentage here", "write an amount, such as 4096 mb, 2 vcores");
                None
            }
        }
    }

    fn amount(&mut self, element: Node, omitted: ResourceSize) -> Option<MaxResources> {
        let named = self.named_resources.clone();
        let forms = "\"4096 mb, 2 vcores\", \"memory-mb=4096, vcores=2\" or \"50%\"";
        self.parsed(element, forms, |text| amounts::parse(text, omitted, &named))
    }
}
