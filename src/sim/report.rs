//! Runs a scenario to its end, and sums it up. The field names are a contract with scripts.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::record::Record;
use super::scenario::{Scenario, limits};
use super::world::World;
use crate::model::queue::{Queue, QueuePath};
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units::{count, counted, memory};
use crate::scheduler::rows;
use crate::scheduler::state::account::Statistics;

/// How long a scenario with no end of its own is run, unless told.
const ENDLESS_RUN: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum TooLarge {
    #[error("a run may last {} at most; give a shorter --until", humantime::format_duration(*.0))]
    Time(Duration),
    #[error(
        "this run would submit about {} tasks, and the limit is {}; give a shorter --until",
        count(*.0 as i64),
        count(limits::TASKS_IN_A_RUN as i64)
    )]
    Tasks(f64),
}

pub struct Run {
    world: World,
    until: Time,
}

impl Run {
    pub fn new(scenario: Scenario, until: Option<Duration>) -> Result<Self, TooLarge> {
        let span = until.unwrap_or(if scenario.is_endless() { ENDLESS_RUN } else { scenario.longest_run() });
        let tasks = scenario.expected_tasks(span);
        if span > scenario.longest_run() {
            Err(TooLarge::Time(scenario.longest_run()))
        } else if tasks > limits::TASKS_IN_A_RUN as f64 {
            Err(TooLarge::Tasks(tasks))
        } else {
            Ok(Self { world: World::new(scenario), until: Time(0) + span })
        }
    }

    /// Runs until the time is up, nothing more can happen, or `read` fails.
    pub fn finish<E>(mut self, mut read: impl FnMut(&World, Record) -> Result<(), E>) -> Result<Report, E> {
        loop {
            let mut result = Ok(());
            self.world.take_records(|world, record| {
                if result.is_ok() {
                    result = read(world, record);
                }
            });
            result?;
            if self.world.next_instant().is_none() {
                return Ok(Report::new(&self.world, Stop::Idle));
            } else if self.world.now() >= self.until {
                return Ok(Report::new(&self.world, Stop::Time));
            }
            self.world.step(self.until);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    /// Nothing more could happen.
    Idle,
    Time,
}

#[derive(Debug, Serialize)]
pub struct Report {
    scenario: Text,
    policy: &'static str,
    seed: u64,
    time_ms: i64,
    stopped: Stop,
    tasks_finished: u64,
    tasks_running: u64,
    tasks_pending: u64,
    apps_turned_away: u64,
    load: &'static str,
    statistics: Statistics,
    /// The most urgent first.
    pending: Vec<LevelRow>,
    delayed_queue: Option<u64>,
    queues: Vec<QueueRow>,
    nodes: Vec<NodeRow>,
}

#[derive(Debug, Serialize)]
struct LevelRow {
    priority: i32,
    tasks: u64,
}

#[derive(Debug, Serialize)]
struct QueueRow {
    path: QueuePath,
    used_mb: Option<i64>,
    guaranteed_mb: Option<i64>,
    max_mb: Option<i64>,
    pending_tasks: Option<i64>,
}

#[derive(Debug, Serialize)]
struct NodeRow {
    id: Text,
    host: Text,
    state: String,
    tasks: usize,
    placements: u64,
    local_placements: u64,
}

impl From<Queue> for QueueRow {
    fn from(queue: Queue) -> Self {
        let mb = |amount: Option<Resources>| amount.map(|amount| amount.memory_mb);
        Self {
            path: queue.path,
            used_mb: mb(queue.used),
            guaranteed_mb: mb(queue.guaranteed),
            max_mb: mb(queue.max),
            pending_tasks: queue.pending_tasks,
        }
    }
}

impl Report {
    fn new(world: &World, stopped: Stop) -> Self {
        let (engine, state) = (world.engine(), world.state());
        let nodes = state.nodes.keys().zip(state.nodes.iter()).map(|(key, node)| NodeRow {
            id: node.spec.id.0.clone(),
            host: node.spec.host.clone(),
            state: rows::node(state, key).state.word().into(),
            tasks: node.runs.len(),
            placements: node.placements,
            local_placements: node.local_placements,
        });
        let levels = state.levels.iter().map(|(level, &tasks)| LevelRow { priority: level.0, tasks });
        Self {
            scenario: world.scenario().name.clone(),
            policy: engine.policy().name(),
            seed: world.scenario().seed,
            time_ms: world.now().0,
            stopped,
            tasks_finished: state.total.finished,
            tasks_running: state.total.running,
            tasks_pending: state.total.pending,
            apps_turned_away: world.apps_turned_away(),
            load: world.load().verdict().class().into(),
            statistics: state.total.statistics.clone(),
            pending: levels.collect(),
            delayed_queue: engine.policy().delayed_tasks(),
            queues: rows::queues(engine).into_iter().map(Into::into).collect(),
            nodes: nodes.collect(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scenario, policy, seed, .. } = self;
        let nodes = counted(self.nodes.len(), "node");
        writeln!(f, "{scenario}: simulated, {policy} policy, {nodes}, seed {seed}")?;
        let time = humantime::format_duration(Time(self.time_ms).since(Time(0)));
        match self.stopped {
            Stop::Idle => writeln!(f, "Ran for {time}, until nothing more could happen.")?,
            Stop::Time => writeln!(f, "Stopped after {time}; --until sets how long it runs.")?,
        }
        writeln!(f, "Scheduler load at the end, as modelled: {}.\n", self.load)?;

        let tasks = [
            ("tasks finished", self.tasks_finished),
            ("tasks running", self.tasks_running),
            ("tasks pending", self.tasks_pending),
        ];
        let turned_away = Some(("apps turned away", self.apps_turned_away)).filter(|row| row.1 > 0);
        for (label, number) in tasks.into_iter().chain(turned_away).chain(self.statistics.labelled()) {
            writeln!(f, "{label:<24}{:>12}", count(number as i64))?;
        }

        writeln!(f, "\n{:<24}{:>12}{:>12}", "QUEUE", "USED", "PENDING")?;
        for queue in &self.queues {
            let [used, pending] = [queue.used_mb.map(memory), queue.pending_tasks.map(count)]
                .map(|cell| cell.unwrap_or_else(|| "?".into()));
            writeln!(f, "{:<24}{used:>12}{pending:>12}", queue.path.to_string())?;
        }
        Ok(())
    }
}
