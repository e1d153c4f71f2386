//! Puts a fix into words. Its steps are joined by `and`, and a setting comes last, so that its value ends the line.

use super::case::{Case, setting};
use crate::model::node::{Node, NodeState};
use crate::model::queue::{Limit, Queue};
use crate::model::units;

/// More nodes than this are counted, and not named.
const NODES_NAMED: usize = 3;

/// A new value for one setting.
#[derive(Clone)]
pub(super) struct Raise<'a> {
    pub queue: &'a Queue,
    pub limit: Limit,
    pub to: NewValue,
}

/// What a setting is raised to.
#[derive(Clone)]
pub(super) enum NewValue {
    Number(f64),
    /// In the scheduler's own spelling.
    Size(String),
}

impl<'a> Raise<'a> {
    pub fn to_number(queue: &'a Queue, limit: Limit, number: f64) -> Self {
        Self { queue, limit, to: NewValue::Number(number) }
    }

    pub fn number(&self) -> Option<f64> {
        match self.to {
            NewValue::Number(number) => Some(number),
            NewValue::Size(_) => None,
        }
    }

    fn words(&self, case: &Case) -> String {
        // Schedulers keep these as 32-bit floats, so further digits are noise.
        let tidy = |value: f64| (value * 1000.0).round() / 1000.0;
        let name = name(case, self.queue, self.limit);
        match (&self.to, setting(self.queue, self.limit)) {
            (NewValue::Number(new), Some(old)) if tidy(old) != tidy(*new) => {
                format!("raise {name} from {} to {}", tidy(old), tidy(*new))
            }
            (NewValue::Number(new), _) => format!("raise {name} to {}", tidy(*new)),
            (NewValue::Size(size), _) => format!("raise {name} to {size}"),
        }
    }
}

pub(super) fn name(case: &Case, queue: &Queue, limit: Limit) -> String {
    match queue.settings.get(&limit) {
        Some(setting) => setting.name.to_string().replace("{user}", &case.app.user.to_string()),
        None => format!("that limit of {}", queue.path),
    }
}

/// The steps that lead to this changed case.
pub(super) fn words(case: &Case) -> String {
    let changes = &case.changes;
    let mut steps = match changes.restored.len() {
        0..=NODES_NAMED => changes.restored.iter().map(|node| restore(node)).collect(),
        many => vec![format!("bring back the {many} nodes that are out of service")],
    };
    if changes.added_nodes > 0 {
        let has_partitions = case.survey.rooms.keys().chain([case.partition]).any(|partition| !partition.is_default());
        let place = if has_partitions { format!(" to partition {}", case.partition.label()) } else { String::new() };
        steps.push(format!("add {} ({}){place}", units::counted(changes.added_nodes, "node"), case.new_node()));
    }
    steps.extend(changes.killed.iter().map(|killed| format!("kill {}", killed.app.id)));
    steps.extend(changes.raises.iter().map(|raise| raise.words(case)));
    steps.join(" and ")
}

fn restore(node: &Node) -> String {
    match node.state {
        NodeState::Unhealthy => format!("mend node {}", node.id),
        _ if node.state.is_fenced() => format!("enable node {}", node.id),
        _ => format!("restart node {}", node.id),
    }
}

/// Rounds up to a whole number of `1 / parts`.
pub(super) fn ceil_to(value: f64, parts: f64) -> f64 {
    (value * parts - 1e-6).ceil() / parts
}
