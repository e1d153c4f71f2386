//! Typed values from elements. A bad value is noted and reads as unset, so that reading can go on.

use std::collections::BTreeMap;
use std::time::Duration;

use roxmltree::Node;

use super::amounts;
use crate::formats::scheduler::finding::{Finding, nearest};
use crate::formats::scheduler::keys::{Keys, millis};
use crate::formats::scheduler::{java, site};
use crate::formats::xml::{self, Lines, Place};
use crate::scheduler::policy::fair::config::{Ceiling, Order};
use crate::scheduler::state::size::Size;

pub const GENERAL: &str = "queue, pool, user, queuePlacementPolicy, userMaxAppsDefault, queueMaxAppsDefault, \
    queueMaxResourcesDefault, queueMaxAMShareDefault, defaultQueueSchedulingPolicy, defaultQueueSchedulingMode, \
    defaultMinSharePreemptionTimeout, defaultFairSharePreemptionTimeout, fairSharePreemptionTimeout, \
    defaultFairSharePreemptionThreshold, reservation-agent, reservation-policy, reservation-planner";

pub const OF_A_QUEUE: &str = "queue, pool, weight, minResources, maxResources, maxChildResources, \
    maxContainerAllocation, maxRunningApps, maxAMShare, schedulingPolicy, schedulingMode, minSharePreemptionTimeout, \
    fairSharePreemptionTimeout, fairSharePreemptionThreshold, allowPreemptionFrom, aclSubmitApps, aclAdministerApps, \
    reservation, aclSubmitReservations, aclListReservations, aclAdministerReservations";

const REPEATABLE: [&str; 3] = ["queue", "pool", "user"];
const POLICIES: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies.";

pub struct Reader<'a> {
    pub keys: Keys<'a>,
    pub places: BTreeMap<String, Place>,
    lines: Lines,
    named_resources: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(mut keys: Keys<'a>, lines: Lines) -> Self {
        Self { named_resources: site::named_resources(&mut keys), keys, places: BTreeMap::new(), lines }
    }

    pub fn finding(&self, element: Node, message: impl AsRef<str>, fix: impl AsRef<str>) -> Finding {
        Finding::new(Some(self.lines.place(element)), message, fix)
    }

    /// A finding about the value of `element`, which it quotes before `fault`.
    fn about(&self, element: Node, fault: &str, fix: &str) -> Finding {
        let tag = element.tag_name().name();
        let value = xml::text_of(element);
        self.finding(element, format!("<{tag}> is {:?}, {fault}", value.trim()), fix)
    }

    pub fn refuse(&mut self, element: Node, fault: &str, fix: &str) {
        self.keys.findings.refuse(self.about(element, fault, fix));
    }

    pub fn warn(&mut self, element: Node, fault: &str, fix: &str) {
        self.keys.findings.warn(self.about(element, fault, fix));
    }

    pub fn leave_out(&mut self, element: Node, what: &str, instead: &str) {
        self.keys.findings.warn(Finding::unmodelled(Some(self.lines.place(element)), what, instead));
    }

    /// The children of `holders` that are `known` there, in order. It warns of the rest, and of repeats.
    pub fn settings<'d, 't>(&mut self, holders: &[Node<'d, 't>], owner: &str, known: &str) -> Vec<Node<'d, 't>> {
        let mut settings = Vec::new();
        let mut latest: BTreeMap<&str, Node> = BTreeMap::new();
        self.places.extend(holders.first().map(|holder| (owner.to_owned(), self.lines.place(*holder))));
        for element in holders.iter().flat_map(|holder| xml::elements(*holder)) {
            let tag = element.tag_name().name();
            if !java::items(known).any(|name| name == tag) {
                self.unknown(element, known);
                continue;
            }
            settings.push(element);
            if !REPEATABLE.contains(&tag) {
                let place = self.lines.place(element);
                let earlier = latest.insert(tag, element).filter(|other| xml::text_of(*other) != xml::text_of(element));
                if let Some(earlier) = earlier {
                    self.warn(earlier, &format!("but the one on line {} is in force", place.line), "keep one of them");
                }
                self.places.insert(format!("{owner}.{tag}"), place);
            }
        }
        settings
    }

    fn unknown(&mut self, element: Node, known: &str) {
        let tag = element.tag_name().name();
        let is_among = |names| java::items(names).any(|name| name == tag);
        let fix = match tag {
            _ if self.keys.findings.is_full() => return,
            _ if is_among(GENERAL) => "move it out, to stand directly in <allocations>".into(),
            _ if is_among(OF_A_QUEUE) => "move it into a <queue>".into(),
            "include" => "copy in what it names: an allocation file cannot include another".into(),
            _ => {
                nearest(tag, java::items(known)).map_or("remove it".into(), |meant| format!("did you mean <{meant}>?"))
            }
        };
        let holder = element.parent_element().map_or("", |holder| holder.tag_name().name());
        let message = format!("YARN knows no <{tag}> in <{holder}>, and ignores it");
        self.keys.findings.warn(self.finding(element, message, fix));
    }

    /// Untrimmed. Only what comes before a child element counts.
    pub fn text(&mut self, element: Node) -> Option<String> {
        let leading = element.children().take_while(|node| !node.is_element() && !node.is_pi());
        let text: String = leading.filter(Node::is_text).filter_map(|node| node.text()).collect();
        if text.is_empty() {
            let message = format!("<{}> is empty", element.tag_name().name());
            self.keys.findings.refuse(self.finding(
                element,
                message,
                "remove it; for an ACL of nobody write one space",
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
        self.parsed(element, "a number", java::decimal)
    }

    pub fn fraction(&mut self, element: Node) -> Option<f32> {
        self.float(element).map(|fraction| fraction.clamp(0.0, 1.0))
    }

    /// The inner `None` turns the check off.
    pub fn master_share(&mut self, element: Node) -> Option<Option<f32>> {
        let share = self.float(element)?;
        if share > 1.0 {
            self.warn(element, "which counts as 1, so masters may fill a queue", "write a fraction, such as 0.5");
        }
        Some((share != -1.0).then_some(share.min(1.0)))
    }

    /// A negative one is as good as unset.
    pub fn timeout(&mut self, element: Node) -> Option<Duration> {
        let seconds = self.parsed(element, "whole seconds", |text| text.parse::<i64>().ok())?;
        (seconds >= 0).then(|| millis(seconds.saturating_mul(1000)))
    }

    pub fn order(&mut self, element: Node) -> Option<Order> {
        self.parsed(element, "fair, drf or fifo", |text| {
            match (text.to_lowercase().as_str(), text.strip_prefix(POLICIES)) {
                ("fair", _) | (_, Some("FairSharePolicy")) => Some(Order::Fair),
                ("drf", _) | (_, Some("DominantResourceFairnessPolicy")) => Some(Order::Drf),
                ("fifo", _) | (_, Some("FifoPolicy")) => Some(Order::Fifo),
                _ => None,
            }
        })
    }

    pub fn ceiling(&mut self, element: Node) -> Option<Ceiling> {
        self.amount(element, Size::UNLIMITED)
    }

    /// For a setting that YARN takes only as a fixed amount.
    pub fn size(&mut self, element: Node) -> Option<Size> {
        match self.amount(element, Size::ZERO)? {
            Ceiling::Fixed(size) => Some(size),
            Ceiling::OfCluster { .. } => {
                self.warn(element, "but YARN ignores a percentage here", "write an amount, such as 4096 mb, 2 vcores");
                None
            }
        }
    }

    fn amount(&mut self, element: Node, omitted: Size) -> Option<Ceiling> {
        let named = self.named_resources.clone();
        let forms = "\"4096 mb, 2 vcores\", \"memory-mb=4096, vcores=2\" or \"50%\"";
        self.parsed(element, forms, |text| amounts::parse(text, omitted, &named))
    }
}
