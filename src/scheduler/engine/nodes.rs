//! Handles nodes that join, back off, are disabled or drained, or are lost.

use super::{Engine, FitRule, Timer};
use crate::model::resources::Partition;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::event::{EngineEvent, NodeEvent, UnreserveReason};
use crate::scheduler::ids::{HostKey, NodeKey};
use crate::scheduler::policy::PolicyNotice;
use crate::scheduler::state::backoff::FailureKind;
use crate::scheduler::state::node::{NodeCapacity, NodeSpec, Presence, ServiceState};
use crate::scheduler::state::nodes::Exclusivity;
use crate::scheduler::state::task_run::Beneficiary;

impl Engine {
    /// The key by which requests name a host, whether or not it has nodes.
    pub fn host(&mut self, name: &Text) -> HostKey {
        self.state.nodes.host_named(name)
    }

    /// Makes a partition known, whether or not it has nodes.
    pub fn declare_partition(&mut self, name: &Partition, exclusivity: Exclusivity) {
        let partition = self.state.nodes.partition_named(name);
        self.state.nodes.set_exclusivity(partition, exclusivity);
    }

    /// Sets the names of the resources in
    /// [`ResourceSize::extras`](crate::scheduler::state::resource_size::ResourceSize::extras).
    pub fn set_extra_names(&mut self, names: Vec<Text>) {
        self.state.extras = names;
    }

    /// Marks a node as silent since its last heartbeat, or with `None` as sending heartbeats again.
    pub fn set_silent(&mut self, node: NodeKey, since: Option<Time>) {
        if self.state.nodes.update(node, |node| std::mem::replace(&mut node.silent_since, since)) != since {
            let event = since.map_or(NodeEvent::HeartbeatResumed, NodeEvent::HeartbeatOverdue);
            self.events.push_back(EngineEvent::Node(node, event));
        }
    }

    /// Adds a node, or updates in place one that announces itself again.
    pub fn join(&mut self, spec: NodeSpec) -> NodeKey {
        let capacity = match self.rules.fit {
            FitRule::Policy => self.policy.capacity(&spec),
            FitRule::Exact { slots } => {
                NodeCapacity::Everything { smallest_task_mb: 0, smallest_task_vcores: 0, slots }
            }
        };
        let node = self.state.nodes.join(spec, capacity);
        self.empty_deadline = None;
        self.report_node_change(node, NodeEvent::Joined);
        node
    }

    /// Marks a node as lost. Its tasks stay in the state until the driver reports their ends.
    pub fn lose(&mut self, node: NodeKey) {
        if self.state.nodes[node].presence == Presence::Live {
            self.state.nodes.lose(node);
            self.report_node_change(node, NodeEvent::Lost);
            self.start_empty_cluster_timeout();
        }
    }

    /// Disables, drains or enables a node. The latest command replaces any earlier one.
    pub fn set_service(&mut self, node: NodeKey, service: ServiceState, reason: Option<Text>) {
        self.state.nodes.update(node, |node| node.reason = reason);
        self.change_service(node, service, NodeEvent::ServiceSet(service));
        if let ServiceState::Draining { deadline } = service {
            if deadline <= self.state.now {
                self.preempt_for_drain(node);
            } else {
                self.timers.insert((deadline, Timer::Drain(node)));
            }
            self.close_drain_if_empty(node);
        }
    }

    fn change_service(&mut self, node: NodeKey, service: ServiceState, event: NodeEvent) {
        let before = self.state.nodes.update(node, |node| std::mem::replace(&mut node.service, service));
        if let ServiceState::Draining { deadline } = before {
            self.timers.remove(&(deadline, Timer::Drain(node)));
        }
        self.report_node_change(node, event);
    }

    /// Preempts every task on a node whose drain has reached its deadline.
    pub(super) fn preempt_for_drain(&mut self, node: NodeKey) {
        for run in self.state.nodes[node].runs.clone() {
            self.tell_to_stop(run, Beneficiary::Drain);
        }
    }

    pub(super) fn close_drain_if_empty(&mut self, key: NodeKey) {
        let node = &self.state.nodes[key];
        if matches!(node.service, ServiceState::Draining { .. }) && node.runs.is_empty() {
            self.change_service(key, ServiceState::Disabled, NodeEvent::Drained);
        }
    }

    /// Pauses a node after a failure, if backoff is on and the node is not paused already.
    pub(super) fn back_off(&mut self, node: NodeKey, failure: FailureKind) {
        let Some(rule) = self.rules.backoff else { return };
        let now = self.state.now;
        let begun = self.state.nodes.update(node, |node| node.backoff.begin(rule, failure, now));
        if let Some(pause) = begun {
            self.timers.insert((pause.until, Timer::Backoff(node)));
            self.report_node_change(node, NodeEvent::BackedOff(pause));
        }
    }

    /// Ends the node's backoff, if it is in one.
    pub(super) fn resume(&mut self, node: NodeKey) {
        if let Some(pause) = self.state.nodes[node].backoff.pause {
            self.state.nodes.update(node, |node| node.backoff.pause = None);
            self.timers.remove(&(pause.until, Timer::Backoff(node)));
            self.report_node_change(node, NodeEvent::Resumed);
        }
    }

    /// Starts the timeout for an empty cluster if there is no live node. A running timeout is never extended.
    pub(super) fn start_empty_cluster_timeout(&mut self) {
        if self.state.nodes.live() == 0 && self.empty_deadline.is_none() {
            self.empty_deadline = self.rules.empty_cluster_timeout.map(|timeout| self.state.now + timeout);
        }
    }

    /// Tells the driver and the policy that a node has changed. If the node is no longer in service, its reservation is
    /// released.
    fn report_node_change(&mut self, node: NodeKey, event: NodeEvent) {
        self.events.push_back(EngineEvent::Node(node, event));
        if !self.state.nodes[node].is_in_service() {
            self.unreserve(node, UnreserveReason::OutOfService);
        }
        self.notify(PolicyNotice::NodeChanged(node));
        self.pass_is_due = true;
    }
}
