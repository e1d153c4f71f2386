//! Why an ask waits, and how to say so.

use super::keys::NodeKey;
use super::state::State;
use super::state::ask::{Ask, TaskRef};
use super::state::node::{Capacity, Node};
use crate::model::app::AskPriority;
use crate::model::cause::{Cause, Explanation};
use crate::model::time::Time;
use crate::model::units::{count, counted, decimal, memory};

/// Preferred hosts that an explanation names.
const HOSTS_NAMED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    NoUsableNodes,
    ClusterFull,
    NoNodeFits,
    /// The most urgent level with pending tasks.
    BehindPriority(AskPriority),
    BehindOwnAsk(TaskRef),
    Locality {
        deadline: Option<Time>,
    },
    Preemption {
        victim: TaskRef,
        node: NodeKey,
    },
    Heartbeat,
}

/// What is so, and what would change it.
type Words = (String, Option<String>);

impl Wait {
    pub fn cause(self) -> Cause {
        match self {
            Self::NoUsableNodes => Cause::NoUsableNodes,
            Self::ClusterFull => Cause::ClusterFull,
            Self::NoNodeFits => Cause::NoNodeFits,
            Self::BehindPriority(_) | Self::BehindOwnAsk(_) => Cause::BehindPriority,
            Self::Locality { .. } => Cause::LocalityWait,
            Self::Preemption { .. } => Cause::AwaitingPreemption,
            Self::Heartbeat => Cause::AwaitingHeartbeat,
        }
    }

    pub fn explanation(self, state: &State, ask: &Ask) -> Explanation {
        let (detail, fix) = match self {
            Self::NoUsableNodes => no_usable_nodes(state),
            Self::ClusterFull => cluster_full(state),
            Self::NoNodeFits => no_node_fits(state, ask),
            Self::BehindPriority(first) => behind_priority(state, ask, first),
            Self::BehindOwnAsk(first) => behind_own_ask(state, first),
            Self::Locality { deadline } => locality(state, ask, deadline),
            Self::Preemption { victim, node } => preemption(state, victim, node),
            Self::Heartbeat => heartbeat(state),
        };
        Explanation { cause: self.cause(), detail: detail.into(), fix: fix.map(Into::into) }
    }
}

fn no_usable_nodes(state: &State) -> Words {
    let nodes = &state.nodes;
    let (lost, fenced) = (nodes.known() - nodes.live(), nodes.live() - nodes.in_service());
    let detail = format!(
        "No node can run tasks: {} known, {lost} lost, {fenced} disabled or draining, {} of memory.",
        counted(nodes.known(), "node"),
        memory(nodes.live_size().memory_mb),
    );
    (detail, Some(if fenced > 0 { "Enable a node." } else { "Add or restore a node." }.into()))
}

fn cluster_full(state: &State) -> Words {
    let nodes = &state.nodes;
    let mut detail = format!(
        "Every node in service ({} of {}) is full or backing off, with {} placed.",
        count(nodes.in_service() as i64),
        count(nodes.known() as i64),
        counted(state.total.running, "task"),
    );
    let holders = state.queues.iter().filter(|queue| queue.account.running > 0);
    if let Some(most) = holders.max_by_key(|queue| queue.account.running) {
        detail += &format!(" {} holds {} of them.", most.path, count(most.account.running as i64));
    }
    let more = if nodes.in_service() < nodes.live() { "Enable" } else { "Add" };
    (detail, Some(format!("{more} a node, or kill work that can be spared.")))
}

fn no_node_fits(state: &State, ask: &Ask) -> Words {
    let open = state.nodes.open_nodes().map(|node| &state.nodes[node]);
    let most = open.map(|node| node.free().memory_mb).max().unwrap_or(0);
    let (wanted, most) = (memory(ask.request.size.memory_mb), memory(most));
    (
        format!("Each task needs {wanted}, and the most that any node has free is {most}."),
        Some(format!("Ask for {most} or less, or add a node with {wanted}.")),
    )
}

fn behind_priority(state: &State, ask: &Ask, first: AskPriority) -> Words {
    let ahead: u64 = state.levels.range(..ask.request.priority).map(|(_, tasks)| tasks).sum();
    let detail = format!(
        "Priority {} is not tried while anything more urgent waits: {}, from priority {} on. {} \
         could take a task now.",
        ask.request.priority.0,
        counted(ahead, "task"),
        first.0,
        counted(state.nodes.open(), "node"),
    );
    (detail, Some(format!("Submit it at priority {}, or clear what holds that level.", first.0)))
}

fn behind_own_ask(state: &State, first: TaskRef) -> Words {
    let (id, size) = (state.task_id(first.number), memory(first.size.memory_mb));
    (format!("Its app's {id} (priority {}, {size}) is served first.", first.priority.0), None)
}

fn locality(state: &State, ask: &Ask, deadline: Option<Time>) -> Words {
    let preferred = state.nodes.on_hosts(&ask.request.hosts).take(HOSTS_NAMED);
    let hosts: Vec<_> = preferred.map(|node| standing(&state.nodes[node])).collect();
    let seconds = |from, to: Time| decimal(to.since(from).as_secs_f64());
    let patience = deadline.map_or("It will wait for ever".into(), |deadline| {
        let (left, delay) = (seconds(state.now, deadline), seconds(ask.submitted, deadline));
        format!("{left} s of its {delay} s delay are left")
    });
    let open = state.nodes.open();
    let detail = format!(
        "It holds out for a preferred host: {}. {patience}. {} could take it now.",
        hosts.join(", "),
        counted(open, "other node"),
    );
    (detail, (open > 0).then(|| "Set locality_delay = \"0s\" to take any node at once.".into()))
}

fn standing(node: &Node) -> String {
    let id = &node.spec.id;
    match node.capacity {
        _ if !node.is_in_service() => format!("{id} is out of service"),
        _ if node.backoff.pause.is_some() => format!("{id} is backing off"),
        Capacity::Slots(slots) => format!("{id} has {} of {slots} slots taken", node.runs.len()),
        _ => format!("{id} is full"),
    }
}

fn preemption(state: &State, victim: TaskRef, node: NodeKey) -> Words {
    let (id, node) = (state.task_id(victim.number), &state.nodes[node].spec.id);
    let priority = victim.priority.0;
    (format!("{id} (priority {priority}) on {node} was told to stop, and still holds its slot."), None)
}

fn heartbeat(state: &State) -> Words {
    let open = counted(state.nodes.open(), "node");
    (format!("There is room on {open}. Each is filled at its next heartbeat, oldest app first."), None)
}
