//! The internals that the benchmarks in `benches/` need. Nothing here is a stable interface.

mod recording;

use std::num::NonZeroU32;
use std::time::Duration;

pub use self::recording::{OpenRecording, record_a_busy_cluster};
use crate::model::app::AskPriority;
use crate::scheduler::admission::Submission;
use crate::scheduler::engine::{Engine, EngineRules};
use crate::scheduler::event::{EngineEvent, TaskEvent};
use crate::scheduler::ids::{AppKey, HostKey, RunKey};
use crate::scheduler::policy::priority::{PreferredHostDelay, PriorityPolicy, PrioritySettings};
use crate::scheduler::random::Random;
use crate::scheduler::state::ask::TaskRequest;
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::TaskOutcome;

/// How many tasks each node can run at once.
pub const SLOTS: u32 = 14;

/// How full the cluster is kept.
#[derive(Clone, Copy, Debug)]
pub enum Pressure {
    /// Half of the slots are free.
    Half,
    /// One slot is free.
    NearlyFull,
    /// Every slot is taken, and this many tasks are pending.
    Backlog(usize),
    /// Like `Backlog`, but each task waits for one particular host.
    LocalBacklog(usize),
}

/// A cluster that runs the priority policy in a steady state: each task that ends is replaced. Every task is a separate
/// ask.
pub struct SteadyCluster {
    engine: Engine,
    app: AppKey,
    random: Random,
    /// The running tasks, each with the host that it prefers.
    running: Vec<(RunKey, Option<HostKey>)>,
}

impl SteadyCluster {
    /// A cluster of `nodes`, filled up to `pressure`.
    pub fn new(nodes: usize, pressure: Pressure) -> Self {
        let settings = PrioritySettings { locality_delay: PreferredHostDelay::Forever, ..PrioritySettings::default() };
        let policy = PriorityPolicy::new(settings, Random::new(1, 0));
        let mut engine = Engine::new(Box::new(policy), EngineRules::default());
        let hosts: Vec<_> = (0..nodes).map(|number| add_node(&mut engine, number)).collect();
        let app = engine.admit(Submission::default(), None).unwrap_or(AppKey(0));
        let mut cluster = Self { engine, app, random: Random::new(1, 1), running: Vec::new() };
        let slots = nodes * SLOTS as usize;
        let tasks = match pressure {
            Pressure::Half => slots / 2,
            Pressure::NearlyFull => slots - 1,
            Pressure::Backlog(pending) | Pressure::LocalBacklog(pending) => slots + pending,
        };
        for host in hosts.into_iter().cycle().take(tasks) {
            cluster.submit(matches!(pressure, Pressure::LocalBacklog(_)).then_some(host));
        }
        cluster.pass();
        cluster
    }

    /// Ends a random task, submits one like it, and runs a scheduling pass.
    pub fn replace_task(&mut self) {
        let (run, host) = self.running.swap_remove(self.random.index(self.running.len()));
        self.engine.end(run, TaskOutcome::Succeeded);
        self.submit(host);
        self.pass();
    }

    /// How many tasks have been placed so far, by the engine's own count.
    pub fn placements(&self) -> u64 {
        self.engine.state().total.statistics.placements
    }

    fn submit(&mut self, host: Option<HostKey>) {
        let size = ResourceSize::new(1024, 1);
        let hosts = host.map(|host| [host].into()).unwrap_or_default();
        let request = TaskRequest { hosts, ..TaskRequest::new(self.app, AskPriority(1), size) };
        _ = self.engine.submit(request, NonZeroU32::MIN);
    }

    /// Runs one scheduling pass, and records the tasks that it placed.
    fn pass(&mut self) {
        self.engine.advance(self.engine.state().now + Duration::from_millis(1));
        self.engine.schedule();
        while let Some(event) = self.engine.poll_event() {
            if let EngineEvent::Task(_, TaskEvent::Placed { run, .. }) = event {
                self.running.push((run, self.engine.state().runs[run].request.hosts.first().copied()));
            }
        }
    }
}

fn add_node(engine: &mut Engine, number: usize) -> HostKey {
    let name = format!("w{number}");
    let size = ResourceSize::new(65_536, 16);
    let id = name.as_str().into();
    let host = name.into();
    let node = engine.join(NodeSpec { id, host, size, executors: SLOTS, ..NodeSpec::default() });
    engine.state().nodes[node].host
}
