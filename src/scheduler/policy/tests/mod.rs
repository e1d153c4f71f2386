//! Runs examples with known results through the policies, on the engine alone and without a simulator.
//!
//! This file has the helpers that the tests share.

mod capacity;
mod fair;
mod preemption;
mod sequences;

use std::num::NonZeroU32;

use super::{PolicySettings, Proposal};
use crate::formats::scheduler::from_text;
use crate::model::app::AskPriority;
use crate::model::cause::Cause;
use crate::model::queue::Queue;
use crate::model::task::Role;
use crate::model::time::Time;
use crate::scheduler::admission::{MasterSpec, Submission};
use crate::scheduler::engine::{Engine, EngineRules};
use crate::scheduler::event::EngineEvent;
use crate::scheduler::ids::{AppKey, AskKey, NodeKey};
use crate::scheduler::state::ask::TaskRequest;
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::{RunPhase, TaskOutcome};

const GB: i64 = 1024;

fn gb(amount: i64) -> ResourceSize {
    ResourceSize::new(amount * GB, 1)
}

fn submission(user: &str, queue: &str) -> Submission {
    Submission { user: user.into(), queue: queue.into(), ..Submission::default() }
}

/// An engine whose clock and heartbeats the test controls.
struct PolicyRig {
    engine: Engine,
    nodes: Vec<NodeKey>,
}

impl PolicyRig {
    fn new(settings: &PolicySettings) -> Self {
        Self { engine: Engine::new(settings.build(0), EngineRules::default()), nodes: Vec::new() }
    }

    /// An engine for `policy`, with `text` as its scheduler file. `settings` holds `key=value` pairs separated by
    /// spaces. A key that does not start with `yarn.` gets the policy's prefix.
    fn configured(policy: &str, text: &str, settings: &str) -> Self {
        let large = "yarn.scheduler.maximum-allocation-mb=131072 yarn.scheduler.maximum-allocation-vcores=128";
        let pairs = large.split(' ').chain(settings.split_whitespace()).map(|pair| pair.split_once('=').unwrap());
        let in_full =
            |key: &str| if key.starts_with("yarn.") { key.into() } else { format!("yarn.scheduler.{policy}.{key}") };
        let site: Vec<_> = pairs.map(|(key, value)| (in_full(key), value)).collect();
        Self::new(&from_text(text, &site).unwrap_or_else(|refused| panic!("{refused}")).settings)
    }

    fn capacity(settings: &str) -> Self {
        Self::configured("capacity", "<configuration/>", settings)
    }

    fn with_nodes(mut self, count: usize, memory_mb: i64, vcores: i64) -> Self {
        (0..count)
            .for_each(|_| self.join(NodeSpec { size: ResourceSize::new(memory_mb, vcores), ..NodeSpec::default() }));
        self
    }

    /// Adds a node. Node `i` is on the host `n<i>`.
    fn join(&mut self, spec: NodeSpec) {
        let name = format!("n{}", self.nodes.len());
        self.nodes.push(self.engine.join(NodeSpec { id: name.as_str().into(), host: name.into(), ..spec }));
        self.settle();
    }

    fn app(&mut self, user: &str, queue: &str) -> AppKey {
        self.engine.admit(submission(user, queue), None).unwrap()
    }

    fn app_with_master(&mut self, user: &str, queue: &str, size: ResourceSize) -> AppKey {
        let app =
            self.engine.admit(Submission { master: MasterSpec::Task(size), ..submission(user, queue) }, None).unwrap();
        self.submit(TaskRequest { role: Role::Master, ..TaskRequest::new(app, AskPriority(0), size) }, 1);
        app
    }

    fn submit(&mut self, request: TaskRequest, count: u32) -> AskKey {
        let ask = self.engine.submit(request, NonZeroU32::new(count).unwrap()).unwrap();
        self.settle();
        ask
    }

    fn ask(&mut self, app: AppKey, priority: i32, count: u32, size: ResourceSize) -> AskKey {
        self.submit(TaskRequest::new(app, AskPriority(priority), size), count)
    }

    /// A request for 1 GB that prefers `host`.
    fn near(&mut self, app: AppKey, host: &str) -> TaskRequest {
        TaskRequest { hosts: [self.engine.host(&host.into())].into(), ..TaskRequest::new(app, AskPriority(1), gb(1)) }
    }

    /// Lets the engine do all that it can at this instant, and audits it. Preempted tasks stop at once.
    fn settle(&mut self) {
        self.engine.schedule();
        while let Some(event) = self.engine.poll_event() {
            if let EngineEvent::VictimChosen(run, _) = event {
                self.engine.end(run, TaskOutcome::Interrupted);
                self.engine.schedule();
            }
        }
        self.engine.audit().unwrap();
    }

    /// Offers a node for one proposal. Returns the app that took the node or reserved it.
    fn offer(&mut self, node: usize) -> Option<AppKey> {
        let proposal = self.engine.propose(self.nodes[node]);
        let app = proposal.and_then(Proposal::ask_and_node).map(|(ask, _)| self.engine.state().asks[ask].request.app);
        let verdict = proposal.map(|proposal| self.engine.commit(proposal));
        self.settle();
        app.filter(|_| verdict == Some(Ok(())))
    }

    fn heartbeat(&mut self, node: usize) {
        self.engine.heartbeat(self.nodes[node]);
        self.settle();
    }

    /// Advances the clock to `millis`, and wakes the engine on the way whenever it asks for that.
    fn advance_to(&mut self, millis: i64) {
        while self.engine.state().now < Time(millis) {
            self.engine.advance(self.engine.next_wake().unwrap_or(Time(millis)).min(Time(millis)));
            self.settle();
        }
    }

    fn end_one_of(&mut self, app: AppKey) {
        let (run, _) = self.engine.state().runs.iter().find(|(_, run)| run.request.app == app).unwrap();
        self.engine.end(run, TaskOutcome::Succeeded);
        self.settle();
    }

    fn running(&self, app: AppKey) -> u64 {
        self.engine.state().apps[&app].account.running
    }

    fn in_phase(&self, app: AppKey, phase: RunPhase) -> usize {
        self.engine.state().runs.values().filter(|run| run.request.app == app && run.phase == phase).count()
    }

    fn queue(&self, path: &str) -> Queue {
        self.engine.policy().queues(self.engine.state()).into_iter().find(|queue| queue.path.raw() == path).unwrap()
    }

    /// What a queue uses and what it has reserved, in GB.
    fn holds(&self, path: &str) -> (i64, i64) {
        let queue = self.queue(path);
        (queue.used.unwrap().memory_mb / GB, queue.reserved.unwrap().memory_mb / GB)
    }

    fn node_usage(&self) -> Vec<i64> {
        self.engine.state().nodes.iter().map(|node| node.used.memory_mb / GB).collect()
    }

    fn reserved_nodes(&self) -> Vec<usize> {
        self.engine.state().reservations.iter().map(|(_, node)| node.index()).collect()
    }

    fn headroom_gb(&self, app: AppKey) -> i64 {
        self.engine.policy().headroom(self.engine.state(), app).unwrap().memory_mb / GB
    }

    /// Why an app's first ask waits: the cause, and the detail and the fix as one text.
    fn wait_reason(&self, app: AppKey) -> (Cause, String) {
        let state = self.engine.state();
        let ask = *state.apps[&app].asks.values().next().unwrap();
        let explanation = self.engine.policy().explain(state, ask).explanation(state, &state.asks[ask]);
        (explanation.cause, format!("{} {}", explanation.detail, explanation.fix.unwrap_or_default()))
    }

    #[track_caller]
    fn assert_why(&self, app: AppKey, cause: Cause, fragment: &str) {
        let (found, text) = self.wait_reason(app);
        assert!(found == cause && text.contains(fragment), "{found}: {text}");
    }
}
