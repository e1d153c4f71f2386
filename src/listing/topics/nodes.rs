//! The list of nodes. Nodes with problems come first.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::listing::column::Importance::{Essential, Major, Minor, Wide};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::{Caption, StateCell, Tone, Value};
use crate::model::event::Subject;
use crate::model::node::{Node, NodeId, NodeState, Slots};
use crate::model::resources::Resources;
use crate::model::snapshot::Snapshot;
use crate::model::table::Table;
use crate::model::text::{Text, natural_cmp};
use crate::model::time::{Since, Time};
use crate::model::units;

impl Tabular for Node {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("id", "NODE", ColumnKind::Id, Essential, |node| Value::Text(node.id.0.clone())),
        field("state", "STATE", ColumnKind::State, Essential, |node| Value::State(state(node))),
        field("usage", "ALLOCATED", ColumnKind::Gauge, Essential, usage),
        field("tasks", "TASKS", ColumnKind::Number, Major, |node: &Self| Value::count(node.tasks)).also_called("containers"),
        field("slots", "SLOTS", ColumnKind::Number, Minor, slots),
        field("used_mb", "ALLOC", ColumnKind::Memory, Minor, |node: &Self| Value::memory(node.used.as_ref())).also_called("held"),
        field("free_mb", "FREE", ColumnKind::Memory, Major, |node| node.free_mb().map_or(Value::Unknown, Value::Memory)),
        field("memory_mb", "MEMORY", ColumnKind::Memory, Minor, |node| Value::memory(node.size.as_ref())),
        field("cpu", "CPU ALLOC", ColumnKind::Share, Minor, |node| share(node, |resources| resources.vcores)),
        field("reserved_for", "RESERVED FOR", ColumnKind::Text, Major, reserved_for),
        field("reserved_mb", "RESERVED", ColumnKind::Memory, Minor, reserved_memory),
        field("reserved_age", "RESERVED AGE", ColumnKind::Age, Wide, reserved_age),
        field("killable_tasks", "KILLABLE", ColumnKind::Number, Major, killable),
        field("silent_age", "SILENT", ColumnKind::Age, Wide, |node| node.silent_since.map(Since::Exactly).map_or(Value::Blank, Value::Age)),
        field("used_vcores", "CORES ALLOC", ColumnKind::Number, Wide, |node| Value::cores(node.used.as_ref())),
        field("vcores", "CORES", ColumnKind::Number, Wide, |node| Value::cores(node.size.as_ref())),
        field("extras", "EXTRAS", ColumnKind::Text, Wide, extras),
        field("full_memory_mb", "WHEN ENABLED", ColumnKind::Memory, Wide, full_memory),
        field("partition", "PARTITION", ColumnKind::Text, Major, |node: &Self| Value::Partition(node.partition.clone())).also_called("label"),
        field("rack", "RACK", ColumnKind::Text, Minor, |node| Value::note(node.rack.as_ref())),
        field("host", "HOST", ColumnKind::Text, Wide, |node| Value::Text(node.host.clone())),
        field("report", "REPORT", ColumnKind::Text, Major, |node| Value::note(node.report.as_ref())),
        field("measured_mb", "MEASURED", ColumnKind::Memory, Major, |node| node.measured.map_or(Value::Unmeasured, |used| Value::Memory(used.memory_mb))),
        field("measured_cores", "MEASURED CPU", ColumnKind::Number, Major, |node| node.measured.map_or(Value::Unmeasured, |used| Value::Decimal(used.cores))),
        field("used_gpus", "GPUS ALLOC", ColumnKind::Number, Major, used_gpus).for_slurm(),
        field("gpus", "GPUS", ColumnKind::Number, Major, |node: &Self| Value::gpus(node.size.as_ref())).for_slurm(),
        field("queues", "QUEUES", ColumnKind::Text, Minor, queues).for_slurm(),
    ];
    const FILTER_FIELDS: &'static [Field<Self>] =
        &[field("partition", "PARTITION", ColumnKind::Text, Wide, partitions).unsearched()];

    fn id(&self) -> RowId {
        RowId::Subject(Subject::Node(self.id.clone()))
    }

    fn remark(&self) -> Option<Text> {
        self.report.clone().filter(|_| tone(&self.state) == Tone::Bad)
    }
}

pub fn rows(snapshot: &Snapshot, only: Option<&NodeId>) -> Vec<Arc<Node>> {
    // Reservations come and go every second on a busy cluster, so they do not move a node up.
    let urgency = |node: &Node| match temporary_state(node) {
        Some((_, tone, _)) if node.silent_since.is_some() => tone,
        _ => tone(&node.state),
    };
    let nodes = snapshot.nodes.iter().filter(|node| only.is_none_or(|id| node.id == *id));
    // The keys are copied out, so that a comparison reads no row.
    let mut keyed: Vec<_> = nodes.map(|node| (urgency(node), node.id.0.raw(), node)).collect();
    keyed.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| natural_cmp(a.1, b.1)));
    keyed.into_iter().map(|(.., node)| Arc::clone(node)).collect()
}

/// How many nodes are in each state. A reserved or silent node also counts as up.
pub fn count_states(nodes: &Table<Node>) -> BTreeMap<(Tone, Text), i64> {
    let unusual = &nodes.summary().unusual;
    let mut counts = BTreeMap::from([((Tone::Good, NodeState::Up.word()), (nodes.len() - unusual.len()) as i64)]);
    for node in unusual {
        *counts.entry((tone(&node.state), node.state.word())).or_default() += 1;
        if let Some((word, tone, _)) = temporary_state(node) {
            *counts.entry((tone, word)).or_default() += 1;
        }
    }
    counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|((tone, word), count)| ((tone, word.into()), count))
        .collect()
}

pub fn tone(state: &NodeState) -> Tone {
    match state {
        NodeState::Unhealthy | NodeState::Lost => Tone::Bad,
        NodeState::Draining { .. } | NodeState::Decommissioning => Tone::Changing,
        NodeState::Disabled | NodeState::Backoff { .. } | NodeState::Shutdown => Tone::Held,
        NodeState::Joining | NodeState::Other(_) => Tone::Waiting,
        NodeState::Up => Tone::Good,
        NodeState::Decommissioned => Tone::Over,
    }
}

/// The temporary condition that keeps a node that is up from taking tasks: its name, its tone and when it began.
pub fn temporary_state(node: &Node) -> Option<(&'static str, Tone, Time)> {
    let silent = node.silent_since.map(|since| ("silent", Tone::Held, since));
    silent
        .or_else(|| Some(("reserved", Tone::Waiting, node.reservation.as_ref()?.since)))
        .filter(|_| node.state == NodeState::Up)
}

fn queues(node: &Node) -> Value {
    Value::Tags(node.queues.iter().map(|queue| queue.0.clone()).collect())
}

/// What the cluster's own people call the node's partition. On Slurm, that is each of its queues.
fn partitions(node: &Node) -> Value {
    if node.queues.is_empty() { Value::Partition(node.partition.clone()) } else { queues(node) }
}

fn reserved_for(node: &Node) -> Value {
    node.reservation.as_ref().map_or(Value::Blank, |reservation| Value::Text(reservation.app.0.clone()))
}

fn reserved_memory(node: &Node) -> Value {
    node.reservation.as_ref().map_or(Value::Blank, |reservation| Value::memory(reservation.size.as_ref()))
}

fn reserved_age(node: &Node) -> Value {
    node.reservation.as_ref().map_or(Value::Blank, |reservation| Value::Age(Since::Exactly(reservation.since)))
}

fn killable(node: &Node) -> Value {
    node.killable_tasks.filter(|tasks| *tasks > 0).map_or(Value::Blank, Value::Count)
}

fn state(node: &Node) -> StateCell {
    if let Some((word, tone, since)) = temporary_state(node) {
        return StateCell { word: node.state.word().into(), tone, caption: Caption::Since(word, since) };
    }
    let caption = match node.state {
        NodeState::Draining { .. } if node.tasks == Some(0) => Caption::Label("drained, empty"),
        NodeState::Draining { deadline: Some(deadline) } => Caption::Deadline("drains", deadline),
        NodeState::Backoff { until } => Caption::Countdown("backoff", until),
        _ => Caption::Word,
    };
    StateCell { word: node.state.word().into(), tone: tone(&node.state), caption }
}

/// How full the node is: in slots if its scheduler counts tasks, and otherwise in its leading resource.
pub fn usage(node: &Node) -> Value {
    match (node.slots, node.tasks, &node.used, node.capacity()) {
        (Some(Slots::Limited(size)), Some(used), ..) => Value::Gauge { used, size },
        (.., Some(used), Some(size)) => {
            Value::Gauge { used: node.leading.amount(used), size: node.leading.amount(size) }
        }
        _ => Value::Unknown,
    }
}

/// The share of one resource that is allocated on the node. The cell is blank if the scheduler counts slots instead.
fn share(node: &Node, amount: fn(&Resources) -> i64) -> Value {
    match (&node.used, node.capacity()) {
        _ if node.slots.is_some() => Value::Blank,
        (Some(used), Some(size)) => units::ratio(amount(used), amount(size)).map_or(Value::Unknown, Value::Share),
        _ => Value::Unknown,
    }
}

fn used_gpus(node: &Node) -> Value {
    match (node.size.as_ref().map(Resources::gpus), &node.used) {
        (Some(1..), used) => Value::count(used.as_ref().map(Resources::gpus)),
        (_, used) => Value::gpus(used.as_ref()),
    }
}

fn slots(node: &Node) -> Value {
    match node.slots {
        Some(Slots::Limited(slots)) => Value::Count(slots),
        Some(Slots::Unlimited) => Value::Text("unlimited".into()),
        None => Value::Blank,
    }
}

fn extras(node: &Node) -> Value {
    let used = |name| node.used.as_ref().map_or("?".into(), |used| used.extras.get(name).unwrap_or(&0).to_string());
    let extras = node.capacity().into_iter().flat_map(|size| &size.extras);
    let amounts: Vec<_> = extras.map(|(name, amount)| format!("{}/{amount} {name}", used(name))).collect();
    if amounts.is_empty() { Value::Blank } else { Value::Text(amounts.join(", ").into()) }
}

/// The memory that a disabled node will have once it is enabled.
fn full_memory(node: &Node) -> Value {
    if node.state.is_disabled() { Value::memory(node.capacity()) } else { Value::Blank }
}
