//! Reads the `<queue>` elements of an allocation file.

use std::collections::BTreeMap;

use roxmltree::Node;

use super::element_reader::{ElementReader, QUEUE_TAGS};
use super::settings::key;
use crate::formats::scheduler::java_values;
use crate::formats::scheduler::key_reader::count;
use crate::formats::xml;
use crate::model::queue::QueueKind;
use crate::scheduler::policy::fair::config::{FairConfig, FairOrder, FairQueueConfig};

fn is_queue(element: &Node) -> bool {
    ["queue", "pool"].contains(&element.tag_name().name())
}

fn name<'a>(element: &Node<'a, '_>) -> &'a str {
    element.attribute("name").unwrap_or_default()
}

/// Adds `root` and every queue below it to `config`. The file may or may not have an element for `root` itself.
pub fn read(reader: &mut ElementReader, top: Node, root: FairQueueConfig, config: &mut FairConfig) {
    let outermost: Vec<Node> = xml::elements(top).filter(is_queue).collect();
    let explicit = outermost.iter().copied().find(|element| name(element).eq_ignore_ascii_case("root"));
    if let Some(&other) = explicit.and_then(|root| outermost.iter().find(|element| **element != root)) {
        let finding = reader.finding(other, "this queue is outside root", "move it into root");
        reader.keys.findings.refuse(finding);
    }
    if let Some(explicit) = explicit.filter(|element| name(element) == "root") {
        return add(reader, &[explicit], root, config);
    }
    let root = config.add(root);
    add_children(reader, &outermost, root, config);
    if let Some(miscased) = explicit {
        let message = format!("YARN makes {} a child of root, and loses every setting inside it", name(&miscased));
        reader.keys.findings.warn(reader.finding(miscased, message, "write root in lower case"));
        for position in 1..config.queues.len() {
            let FairQueueConfig { path, parent, children, kind, .. } = config.queues[position].clone();
            config.queues[position] =
                FairQueueConfig { children, kind, ..config.child_of(parent.unwrap_or(root), path) };
        }
    }
}

/// Adds the queues in `elements` below `parent`. Elements with the same name are one queue.
fn add_children(reader: &mut ElementReader, elements: &[Node], parent: usize, config: &mut FairConfig) {
    let mut by_name: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
    for element in elements {
        by_name.entry(name(element).trim()).or_default().push(*element);
    }
    let mut children: Vec<_> = by_name.into_iter().collect();
    children.sort_by_key(|(_, elements)| elements.first().map(|element| element.range().start));
    for (name, elements) in children {
        if name.is_empty() || name.contains('.') {
            let message = format!("a queue is named {name:?}");
            let finding = reader.finding(elements[0], message, "give it a name with no dot; nest queues for a path");
            reader.keys.findings.refuse(finding);
        }
        let path = format!("{}.{name}", config.queues[parent].path.raw());
        add(reader, &elements, config.child_of(parent, path.into()), config);
    }
}

/// Applies the settings in `elements` to `queue`, and adds it and its children to `config` if YARN would create it.
fn add(reader: &mut ElementReader, elements: &[Node], mut queue: FairQueueConfig, config: &mut FairConfig) {
    let settings = reader.settings(elements, queue.path.raw(), QUEUE_TAGS);
    for &setting in &settings {
        apply(reader, setting, &mut queue);
    }
    let am_preemption_key = key(&format!("am.preemption.{}", queue.path.raw()));
    queue.masters_are_preemptable = reader.keys.flag(&am_preemption_key, queue.masters_are_preemptable);
    queue.max_allocation = queue.max_allocation.min_each(config.max_allocation);
    let (as_parent, as_leaf): (Vec<Node>, Vec<Node>) =
        elements.iter().partition(|element| is_parent(reader, **element));
    if !as_parent.is_empty() {
        queue.kind = QueueKind::Parent;
        if let Some(&leaf) = as_leaf.first() {
            let message =
                format!("{} is a leaf here and a parent elsewhere, so YARN may drop its children", queue.path);
            reader.keys.findings.warn(reader.finding(leaf, message, "declare it once"));
        }
    }
    let children: Vec<Node> = settings.into_iter().filter(is_queue).collect();
    let obstacle = match queue.parent.map(|parent| config.queues[parent].order) {
        Some(FairOrder::Fifo) => Some(("root has the policy fifo", "give root fair or drf")),
        Some(parent_order) if !parent_order.allows(queue.order) => {
            Some(("it has the policy drf and its parent has fair", "make the parent drf too"))
        }
        Some(_) if queue.kind == QueueKind::Parent && queue.order == FairOrder::Fifo => {
            Some(("it is a parent with the policy fifo", "give it fair or drf"))
        }
        _ => None,
    };
    let Some((why, fix)) = obstacle else {
        let position = config.add(queue);
        return add_children(reader, &children, position, config);
    };
    let message = format!("YARN does not create {} or any queue below it, because {why}", queue.path);
    reader.keys.findings.warn(reader.finding(elements[0], message, fix));
    // An error in a queue that is never created still stops the file from loading, so read the children anyway.
    let mut scratch = FairConfig { max_allocation: config.max_allocation, ..FairConfig::default() };
    let position = scratch.add(FairQueueConfig { parent: None, order: FairOrder::Drf, ..queue });
    add_children(reader, &children, position, &mut scratch);
}

/// Whether `element` declares a parent queue. Also reports the settings in it that a parent may not have.
fn is_parent(reader: &mut ElementReader, element: Node) -> bool {
    let inside = |tag: &str| xml::elements(element).find(|child| child.has_tag_name(tag));
    if element.attribute("type") != Some("parent") && !xml::elements(element).any(|child| is_queue(&child)) {
        return inside("reservation").is_some();
    }
    for (tag, fix) in
        [("maxAMShare", "set it on each leaf, or use <queueMaxAMShareDefault>"), ("reservation", "remove it")]
    {
        if let Some(setting) = inside(tag) {
            let message = format!("{} is a parent, and only a leaf may have <{tag}>", name(&element));
            reader.keys.findings.refuse(reader.finding(setting, message, fix));
        }
    }
    true
}

/// Applies one setting to `queue`. Returns `None` if the element is not a setting or has no usable value.
fn apply(reader: &mut ElementReader, setting: Node, queue: &mut FairQueueConfig) -> Option<()> {
    match setting.tag_name().name() {
        "weight" => queue.weight = reader.float(setting)?,
        "minResources" => queue.min = reader.size(setting)?,
        "maxResources" => queue.max = reader.ceiling(setting)?,
        "maxChildResources" => queue.child_max = Some(reader.ceiling(setting)?),
        "maxContainerAllocation" => queue.max_allocation = reader.size(setting)?,
        "maxRunningApps" => queue.max_running_apps = Some(count(reader.int(setting)?)),
        "maxAMShare" => queue.master_share = reader.master_share(setting)?,
        "schedulingPolicy" | "schedulingMode" => queue.order = reader.order(setting)?,
        "minSharePreemptionTimeout" => queue.min_share_timeout = Some(reader.timeout(setting)?),
        "fairSharePreemptionTimeout" => queue.fair_share_timeout = Some(reader.timeout(setting)?),
        "fairSharePreemptionThreshold" => queue.fair_share_threshold = reader.fraction(setting)?,
        "allowPreemptionFrom" => queue.is_preemptable &= reader.text(setting)?.trim().eq_ignore_ascii_case("true"),
        "aclSubmitApps" => queue.submitters = java_values::acl(&reader.text(setting)?),
        "aclAdministerApps" => queue.administrators = java_values::acl(&reader.text(setting)?),
        "reservation" => {
            reader.warn_unmodelled(setting, "advance reservations", "the queue is a parent with no reservations")
        }
        "aclSubmitReservations" | "aclListReservations" | "aclAdministerReservations" => {
            // These ACLs are not modelled, but an empty one is still an error.
            reader.text(setting)?;
        }
        _ => return None,
    }
    Some(())
}
