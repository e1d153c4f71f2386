//! Builds the tree of queues, by following the `queues` lists down from `root`.

use std::collections::{BTreeMap, BTreeSet};

use super::queue::{self, Lifetimes, QueueScope};
use super::siblings::SiblingGroup;
use super::{PREFIX, errors_as_warnings, key, key_of};
use crate::formats::hadoop_xml::FileLocation;
use crate::formats::scheduler::finding::ConfigFinding;
use crate::formats::scheduler::key_reader::KeyReader;
use crate::formats::scheduler::site;
use crate::model::resources::Partition;
use crate::scheduler::policy::calculator::Calculator;
use crate::scheduler::policy::capacity::config::{
    AutoCreation, CapacityConfig, CapacityQueueConfig, CapacityQueueKind, QueueOrder,
};

const MAX_DEPTH: usize = 64;
const MAX_QUEUES: usize = 100_000;
const LABELS: &str = ".accessible-node-labels.";

/// Reads queues recursively, and adds them to `config`.
struct QueueTreeBuilder<'k, 'a> {
    keys: &'k mut KeyReader<'a>,
    config: &'k mut CapacityConfig,
    /// The node labels that appear in keys, by the path of the queue or the template that the key is for.
    labels: BTreeMap<&'a str, BTreeSet<Partition>>,
    named_resources: Vec<String>,
}

/// Reads every queue into `config`.
pub fn read_queues(file: &str, keys: &mut KeyReader, config: &mut CapacityConfig) {
    let labels = labels(keys);
    let named_resources = site::named_resources(keys);
    if !named_resources.is_empty() && config.calculator == Calculator::Memory {
        let fix = format!("set {} to the DominantResourceCalculator", key("resource-calculator"));
        keys.refuse(site::RESOURCE_TYPES, "but the default calculator counts only memory", fix);
    }
    let root = CapacityQueueConfig { max_allocation: config.max_allocation, ..CapacityQueueConfig::root() };
    QueueTreeBuilder { keys, config, labels, named_resources }.add(root, Lifetimes::UNSET);
    if config.queues[0].is_leaf() {
        let queues = key_of("root", "queues");
        let location = keys.location(&queues).unwrap_or(FileLocation { file: file.into(), line: 1 });
        let fix = format!("list them in {queues}, such as \"default\"");
        keys.findings.refuse(ConfigFinding::new(Some(location), "root has no queues under it", fix));
    }
}

/// Finds the node labels that the keys of each queue or template name. `root` has every label that any queue has.
fn labels<'a>(keys: &mut KeyReader<'a>) -> BTreeMap<&'a str, BTreeSet<Partition>> {
    let mut labels: BTreeMap<&str, BTreeSet<Partition>> = BTreeMap::new();
    for (key, _) in keys.properties.with_prefix(PREFIX) {
        let Some((owner, rest)) = key[PREFIX.len()..].split_once(LABELS) else { continue };
        match rest.split_once('.') {
            Some((label, _)) => {
                for owner in [owner, "root"] {
                    labels.entry(owner).or_default().insert(label.into());
                }
            }
            None => keys.refuse(
                key,
                "but the key ends with a node label and names no setting",
                "end the key with .capacity",
            ),
        }
    }
    labels
}

impl QueueTreeBuilder<'_, '_> {
    fn scope(&self, owners: Vec<String>) -> QueueScope {
        let labels = owners.iter().filter_map(|owner| self.labels.get(owner.as_str())).flatten().cloned();
        let partitions = labels.chain([Partition::default()]).collect();
        QueueScope { owners, partitions, named_resources: self.named_resources.clone() }
    }

    /// Reads `queue`, which so far has only what it inherits, and every queue below it. Returns its position.
    fn add(&mut self, mut queue: CapacityQueueConfig, inherited: Lifetimes) -> usize {
        let path = queue.path.raw().to_owned();
        let scope = self.scope(vec![path.clone()]);
        let list = self.keys.text(&key_of(&path, "queues")).unwrap_or_default();
        let names: Vec<&str> = list.split(',').filter(|item| !item.is_empty()).map(str::trim).collect();
        if names.contains(&"") {
            self.keys.warn(&key_of(&path, "queues"), "in which a space makes a queue with no name", "remove the space");
        }
        let creation = self.creation(&path);
        let lifetimes = queue::read(self.keys, &scope, self.config, &mut queue, inherited);
        self.check_reservable(&path, names.is_empty() && creation == AutoCreation::Never);
        if names.is_empty() && creation == AutoCreation::Never {
            queue::read_leaf(self.keys, &scope, self.config, &mut queue);
            return self.config.add(queue);
        }
        queue.kind = CapacityQueueKind::Parent(self.order(&queue), creation);
        let position = self.config.add(queue);
        self.config.queues[position].template = self.template(position, creation, lifetimes).map(Box::new);

        let errors = self.keys.findings.errors.len();
        let children = self.add_children(position, &names, lifetimes);
        // A child that could not be read would make every sum wrong as well.
        if !self.config.mixes_modes && self.keys.findings.errors.len() == errors {
            SiblingGroup { config: self.config, parent: position, children: &children }.check(self.keys);
        }
        position
    }

    /// Adds the children of `parent`, and returns their positions. A name that is listed twice is one queue, but it
    /// counts twice among its siblings.
    fn add_children(&mut self, parent: usize, names: &[&str], lifetimes: Lifetimes) -> Vec<usize> {
        let parent_path = self.config.queues[parent].path.clone();
        let list = key_of(parent_path.raw(), "queues");
        let mut children = Vec::new();
        for name in names {
            if parent_path.depth() >= MAX_DEPTH || self.config.queues.len().max(children.len()) >= MAX_QUEUES {
                let problem = format!("which exceeds the limit of {MAX_DEPTH} levels or {MAX_QUEUES} queues");
                self.keys.refuse(&list, &problem, "use fewer levels or fewer queues");
                break;
            }
            let path = format!("{}.{name}", parent_path.raw());
            children.push(match self.config.find(&path) {
                Some(existing) => {
                    self.keys.warn(&list, &format!("which names {name} twice"), "name it once");
                    existing
                }
                None => self.add(self.config.queues[parent].new_child(parent, path.into()), lifetimes),
            });
        }
        children
    }

    /// Reads whether, and how, the queue at `path` creates its children automatically.
    fn creation(&mut self, path: &str) -> AutoCreation {
        let [legacy, flexible] = ["auto-create-child-queue.enabled", "auto-queue-creation-v2.enabled"]
            .map(|name| self.keys.flag(&key_of(path, name), false));
        match (legacy, flexible) {
            (true, _) => AutoCreation::Legacy,
            (false, true) => AutoCreation::Flexible,
            (false, false) => AutoCreation::Never,
        }
    }

    fn check_reservable(&mut self, path: &str, is_leaf: bool) {
        let key = key_of(path, "reservable");
        match self.keys.flag(&key, false) {
            true if is_leaf => self.keys.warn_unmodelled(&key, "advance reservations", "the queue is an ordinary leaf"),
            true => self.keys.refuse(&key, "but only a leaf queue can be reservable", "remove it"),
            false => {}
        }
    }

    fn order(&mut self, queue: &CapacityQueueConfig) -> QueueOrder {
        let key = key_of(queue.path.raw(), "ordering-policy");
        match (self.keys.text(&key).as_deref().map(str::trim), queue.parent.map(|at| self.config.queues[at].kind)) {
            (None, Some(CapacityQueueKind::Parent(inherited, _))) => inherited,
            (None | Some("utilization"), _) => QueueOrder::Utilisation,
            (Some("priority-utilization"), _) => QueueOrder::PriorityThenUtilisation,
            (Some(_), _) => {
                let problem = format!("but {} is a parent, whose policy orders queues and not apps", queue.path);
                self.keys.refuse(&key, &problem, "remove it, or write utilization or priority-utilization");
                QueueOrder::Utilisation
            }
        }
    }

    /// Reads the settings that the leaves which `parent` creates automatically will have.
    fn template(&mut self, parent: usize, creation: AutoCreation, lifetimes: Lifetimes) -> Option<CapacityQueueConfig> {
        let parent_queue = &self.config.queues[parent];
        let owner = |name: &str| format!("{}.{name}", parent_queue.path.raw());
        let child = parent_queue.new_child(parent, owner("*").into());
        let (mut leaf, owners) = match creation {
            AutoCreation::Never => return None,
            AutoCreation::Legacy => (child, vec![owner("leaf-queue-template")]),
            AutoCreation::Flexible | AutoCreation::FlexibleLeaves => {
                let templates = ["auto-queue-creation-v2.leaf-template", "auto-queue-creation-v2.template"];
                (child.flexible(), templates.map(owner).into())
            }
        };
        let scope = self.scope(owners);
        if creation == AutoCreation::Legacy {
            super::shares::read(self.keys, &scope, self.config, &mut leaf);
            super::siblings::check_template(self.keys, parent_queue, &leaf);
        }
        errors_as_warnings(self.keys, |keys| {
            queue::read(keys, &scope, self.config, &mut leaf, lifetimes);
            queue::read_leaf(keys, &scope, self.config, &mut leaf);
        });
        Some(leaf)
    }
}
