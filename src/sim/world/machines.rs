//! The modelled nodes, and the faults that befall them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{Due, World};
use crate::model::event::{Level, Subject};
use crate::model::node::NodeId;
use crate::model::time::Time;
use crate::scheduler::keys::{NodeKey, RunKey};
use crate::scheduler::state::backoff::Trouble;
use crate::scheduler::state::node::{NodeSpec, Presence};
use crate::scheduler::state::run::Outcome;
use crate::sim::heartbeats::Heartbeats;
use crate::sim::scenario::{Affliction, Effect, Scenario, limits};

/// How many a node may miss before it counts as silent.
const HEARTBEATS_TOLERATED: u32 = 2;

struct Machine {
    spec: NodeSpec,
    power: Power,
    /// From its first joining on.
    key: Option<NodeKey>,
    /// Faults may overlap, so one can be here twice.
    afflictions: Vec<Affliction>,
    /// Endings that it has not reported, being silent.
    unreported: Vec<(RunKey, Outcome)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Power {
    Off,
    On,
}

pub(super) struct Machines {
    all: Vec<Machine>,
    /// Positions in `all`, by node key.
    by_key: Vec<usize>,
    /// Live nodes that send no heartbeats, and since when.
    silent: BTreeMap<NodeKey, Time>,
    /// Those with any affliction, so that starting a task on another reads nothing of its machine.
    ailing: BTreeSet<NodeKey>,
}

impl Machines {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let mut machines =
            Self { all: Vec::new(), by_key: Vec::new(), silent: BTreeMap::new(), ailing: BTreeSet::new() };
        scenario.nodes.iter().for_each(|(_, spec)| machines.add(spec.clone()));
        machines
    }

    fn add(&mut self, spec: NodeSpec) {
        let afflictions = Vec::new();
        let unreported = Vec::new();
        self.all.push(Machine { spec, power: Power::Off, key: None, afflictions, unreported });
    }

    fn afflictions(&self, node: NodeKey) -> impl Iterator<Item = Affliction> {
        self.ailing.get(&node).into_iter().flat_map(|node| &self.all[self.by_key[node.index()]].afflictions).copied()
    }

    pub(super) fn silent(&self) -> usize {
        self.silent.len()
    }

    pub(super) fn is_silent(&self, node: NodeKey) -> bool {
        self.silent.contains_key(&node)
    }

    /// Why a task cannot start on the node, if it cannot.
    pub(super) fn trouble(&self, node: NodeKey) -> Option<Trouble> {
        self.afflictions(node).find_map(|affliction| match affliction {
            Affliction::Rejecting => Some(Trouble::Rejected),
            Affliction::Unreachable => Some(Trouble::Unreachable),
            _ => None,
        })
    }

    pub(super) fn slowdown(&self, node: NodeKey) -> u32 {
        self.afflictions(node).fold(1, |worst, affliction| match affliction {
            Affliction::Slow(factor) => worst.max(factor),
            _ => worst,
        })
    }

    pub(super) fn hold_back(&mut self, node: NodeKey, run: RunKey, outcome: Outcome) {
        self.all[self.by_key[node.index()]].unreported.push((run, outcome));
    }
}

impl World {
    pub(super) fn switch_on(&mut self, machine: usize) {
        self.machines.all[machine].power = Power::On;
        self.reconcile(machine);
    }

    /// Adds a node like the scenario's first, unless the cluster is at its limit.
    pub fn add_node(&mut self) -> Option<NodeId> {
        let machines = &self.machines.all;
        let like = &machines.first().filter(|_| machines.len() < limits::NODES as usize)?.spec;
        let taken: BTreeSet<_> = machines.iter().map(|machine| &machine.spec.id).collect();
        let id: NodeId = (1..).map(|n| format!("added-{n}").into()).find(|id| !taken.contains(id))?;
        self.machines.add(NodeSpec { id: id.clone(), host: id.0.clone(), ..like.clone() });
        self.switch_on(self.machines.all.len() - 1);
        self.settle();
        Some(id)
    }

    pub fn fail_node(&mut self, node: NodeKey) {
        let machine = self.machines.by_key[node.index()];
        self.machines.all[machine].afflictions.push(Affliction::Lost);
        self.reconcile(machine);
        self.settle();
    }

    /// Cures whatever ails the node, and returns whether anything did.
    pub fn restore_node(&mut self, node: NodeKey) -> bool {
        let machine = self.machines.by_key[node.index()];
        let cured = std::mem::take(&mut self.machines.all[machine].afflictions);
        if !cured.is_empty() {
            self.note_on(machine, Level::Info, "fault-ended", "restored by an operator".into());
            self.reconcile(machine);
            self.settle();
        }
        !cured.is_empty()
    }

    /// Lets the engine see what it can of a machine's condition.
    fn reconcile(&mut self, position: usize) {
        let machine = &self.machines.all[position];
        let is_up = machine.power == Power::On && !machine.afflictions.contains(&Affliction::Lost);
        let is_silent = is_up && machine.afflictions.contains(&Affliction::Silent);
        let live = machine.key.filter(|key| self.state().nodes[*key].presence == Presence::Live);
        let node = match (live, is_up) {
            (None, false) => return,
            (None, true) => self.join(position),
            (Some(node), true) => node,
            (Some(node), false) => {
                self.engine.lose(node);
                for run in self.state().nodes[node].runs.clone() {
                    self.end_and_retry(run, Outcome::Interrupted);
                }
                node
            }
        };
        if self.machines.all[position].afflictions.is_empty() {
            self.machines.ailing.remove(&node);
        } else {
            self.machines.ailing.insert(node);
        }
        if is_silent {
            let now = self.now();
            let since = *self.machines.silent.entry(node).or_insert(now);
            let tolerated =
                self.scenario.policy.asynchrony().map_or(HEARTBEATS_TOLERATED, |rule| rule.silent_heartbeats);
            let overdue = since + self.scenario.heartbeat.saturating_mul(tolerated) + Duration::from_millis(1);
            self.agenda.book(overdue.max(now), Due::Overdue(node, since));
        } else if self.machines.silent.remove(&node).is_some() {
            self.engine.set_silent(node, None);
            for (run, outcome) in std::mem::take(&mut self.machines.all[position].unreported) {
                self.end_and_retry(run, outcome);
            }
        }
    }

    pub(super) fn miss(&mut self, node: NodeKey, since: Time) {
        if self.machines.silent.get(&node) == Some(&since) {
            self.engine.set_silent(node, Some(since));
        }
    }

    pub(super) fn declare_partitions(&mut self) {
        for (name, lending) in &self.scenario.partitions {
            self.engine.declare_partition(name, *lending);
        }
    }

    fn join(&mut self, position: usize) -> NodeKey {
        let machine = &mut self.machines.all[position];
        let node = self.engine.join(machine.spec.clone());
        if machine.key.replace(node).is_none() {
            self.machines.by_key.push(position);
        }
        node
    }

    pub(super) fn begin_fault(&mut self, position: usize) {
        let scenario = Arc::clone(&self.scenario);
        let fault = &scenario.faults[position];
        match &fault.effect {
            Effect::Burst { workload } => self.start_or_turn_away(*workload),
            Effect::Storm { factor } => {
                self.storms.push(*factor);
                self.retime_heartbeats();
                let message = format!("heartbeats come {factor} times as often");
                self.note(Level::Warning, "fault-began", Subject::Cluster, message);
            }
            Effect::Afflict { nodes, with } => {
                for &machine in nodes {
                    self.note_on(machine, Level::Warning, "fault-began", symptom(*with));
                    self.machines.all[machine].afflictions.push(*with);
                    self.reconcile(machine);
                }
            }
        }
        for (after, due) in [(fault.lasts, Due::FaultEnds(position)), (fault.every, Due::FaultBegins(position))] {
            if let Some(after) = after {
                self.agenda.book(self.now() + after, due);
            }
        }
    }

    pub(super) fn end_fault(&mut self, position: usize) {
        let scenario = Arc::clone(&self.scenario);
        match &scenario.faults[position].effect {
            Effect::Burst { .. } => {}
            Effect::Storm { factor } => {
                remove_one(&mut self.storms, factor);
                self.retime_heartbeats();
                self.note(Level::Info, "fault-ended", Subject::Cluster, "the storm is over".into());
            }
            Effect::Afflict { nodes, with } => {
                for &machine in nodes {
                    if remove_one(&mut self.machines.all[machine].afflictions, with) {
                        let message = format!("no longer {}", symptom(*with));
                        self.note_on(machine, Level::Info, "fault-ended", message);
                        self.reconcile(machine);
                    }
                }
            }
        }
    }

    fn retime_heartbeats(&mut self) {
        let period = self.scenario.heartbeat / self.storms.iter().copied().max().unwrap_or(1);
        self.heartbeats = Heartbeats::new(period);
    }

    fn note_on(&mut self, machine: usize, level: Level, kind: &'static str, message: String) {
        self.note(level, kind, Subject::Node(self.machines.all[machine].spec.id.clone()), message);
    }
}

fn remove_one<T: PartialEq>(items: &mut Vec<T>, item: &T) -> bool {
    items.iter().position(|other| other == item).map(|at| items.remove(at)).is_some()
}

fn symptom(affliction: Affliction) -> String {
    match affliction {
        Affliction::Lost => "down".into(),
        Affliction::Slow(factor) => format!("{factor} times as slow"),
        Affliction::Silent => "silent".into(),
        Affliction::Rejecting => "rejecting tasks".into(),
        Affliction::Unreachable => "unreachable".into(),
    }
}
