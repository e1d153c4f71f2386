//! What a simulation is made of: nodes, a policy, work and faults.

pub mod built_in;
mod check;
mod file;
pub mod limits;
mod settings;
mod values;
mod workloads;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use self::values::Between;
use crate::model::app::AskPriority;
use crate::model::resources::Partition;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::admission::Submission;
use crate::scheduler::engine::Rules;
use crate::scheduler::policy::{self, fifo};
use crate::scheduler::state::ask::Spread;
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::nodes::Lending;
use crate::scheduler::state::run::Outcome;
use crate::scheduler::state::size::Size;
use crate::sim::job::Job;

/// Checked: its positions are in range, and its figures within the [`limits`].
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: Text,
    pub description: Option<Text>,
    pub hint: Option<Text>,
    pub seed: u64,
    /// How much has happened when a console opens.
    pub warm_up: Duration,
    pub heartbeat: Duration,
    /// `None` leaves it to the policy.
    pub stop_time: Option<Duration>,
    pub policy: policy::Settings,
    pub rules: Rules,
    pub costs: Costs,
    pub partitions: Vec<(Partition, Lending)>,
    pub nodes: Vec<(Time, NodeSpec)>,
    /// In order of submission.
    pub jobs: Arc<[Job]>,
    pub workloads: Vec<Workload>,
    /// The position of the workload that a burst is by default.
    pub burst: usize,
    pub tasks: Vec<ScriptedTask>,
    pub endings: Vec<ScriptedEnding>,
    pub faults: Vec<Fault>,
}

/// The modelled time that the scheduler spends on its work.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub event: Duration,
    pub call: Duration,
}

impl Default for Costs {
    fn default() -> Self {
        Self { event: Duration::from_micros(20), call: Duration::from_micros(50) }
    }
}

/// A stream of like apps.
#[derive(Clone, Debug)]
pub struct Workload {
    pub submission: Submission,
    pub at: Time,
    pub arrivals: Arrivals,
    pub tasks: Between<u32>,
    pub duration: Between<Duration>,
    pub priority: AskPriority,
    pub size: Size,
    pub hosts: Vec<Text>,
    /// How many of `hosts`, or of all hosts, each task draws for itself.
    pub prefer: Option<u32>,
    pub spread: Spread,
    /// Hosts that its apps refuse.
    pub avoid: Vec<Text>,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrivals {
    AtOnce {
        apps: u32,
    },
    /// A Poisson process, endless without `apps`.
    Every {
        mean_gap: Duration,
        apps: Option<u32>,
    },
}

#[derive(Clone, Debug)]
pub struct ScriptedTask {
    pub name: TaskId,
    pub app: Text,
    pub at: Time,
    pub priority: AskPriority,
    pub size: Size,
    pub hosts: Vec<Text>,
    /// Without one, it runs until something ends it.
    pub duration: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub struct ScriptedEnding {
    pub task: usize,
    pub at: Time,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub at: Time,
    pub lasts: Option<Duration>,
    pub every: Option<Duration>,
    pub effect: Effect,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Afflict { nodes: Vec<usize>, with: Affliction },
    Burst { workload: usize },
    Storm { factor: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Affliction {
    Lost,
    /// Tasks that start on it take this many times as long.
    Slow(u32),
    /// It sends no heartbeats, and so reports no endings.
    Silent,
    Rejecting,
    Unreachable,
}

/// Names the file, the line, the key and what was expected.
#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {problem}\n  {source_line}")]
pub struct Error {
    file: Text,
    line: usize,
    problem: Text,
    source_line: Text,
}

/// Reads a file of Hadoop's over some site settings, or says what is wrong with them.
pub type ReadPolicy = fn(&str, &[(String, String)]) -> Result<policy::Settings, String>;

/// A problem at some bytes of the file.
struct Flaw {
    span: Range<usize>,
    problem: String,
}

impl Scenario {
    /// Jobs on nodes that are there from the start, under FIFO.
    pub fn of_jobs(name: Text, nodes: Vec<NodeSpec>, jobs: Arc<[Job]>) -> Self {
        Self {
            name,
            description: None,
            hint: None,
            seed: 0,
            warm_up: Duration::ZERO,
            heartbeat: Duration::from_secs(1),
            stop_time: None,
            policy: policy::Settings::Fifo(fifo::Settings::default()),
            rules: Rules::default(),
            costs: Costs::default(),
            partitions: Vec::new(),
            workloads: vec![workloads::default_burst(nodes.len(), jobs.first().map(|job| &job.submission))],
            burst: 0,
            nodes: nodes.into_iter().map(|node| (Time(0), node)).collect(),
            jobs,
            tasks: Vec::new(),
            endings: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// The same nodes and work under another policy, with the rules that go with that.
    pub fn under(self, policy: policy::Settings) -> Self {
        let rules = match policy {
            policy::Settings::Priority(_) if self.rules.backoff.is_some() => self.rules,
            policy::Settings::Priority(_) => settings::priority_rules(),
            _ => Rules::default(),
        };
        Self { policy, rules, ..self }
    }

    /// Deals the workloads out to the policy's own leaves, for a scenario that was written for other queues.
    /// Returns whether there were any.
    pub fn deal_to_leaves(&mut self) -> bool {
        let leaves = self.policy.open_leaves(self.nodes.iter().map(|(_, node)| node.size).sum());
        for (workload, (leaf, largest)) in self.workloads.iter_mut().zip(leaves.iter().cycle()) {
            workload.submission.queue = leaf.0.clone();
            workload.size = workload.size.least(*largest);
        }
        !leaves.is_empty()
    }

    /// How long a preempted task takes to stop. YARN frees a victim's place as it kills it.
    pub fn stop_time(&self) -> Duration {
        self.stop_time.unwrap_or(match self.policy {
            policy::Settings::Priority(_) | policy::Settings::Fifo(_) => Duration::from_secs(2),
            policy::Settings::Capacity(_) | policy::Settings::Fair(_) => Duration::ZERO,
        })
    }

    pub fn longest_run(&self) -> Duration {
        if self.jobs.is_empty() { limits::TIME } else { limits::TIME_OF_JOBS }
    }

    /// `name` is what errors and the console call it.
    pub fn parse(name: &str, text: &str, read_policy: ReadPolicy) -> Result<Self, Error> {
        let file = toml::from_str(text).map_err(|error: toml::de::Error| Flaw {
            span: error.span().unwrap_or_default(),
            problem: error.message().into(),
        });
        file.and_then(|file| check::scenario(name, file, read_policy)).map_err(|flaw| {
            let line = text.bytes().take(flaw.span.start).filter(|byte| *byte == b'\n').count();
            let clipped = |text: &str, width| text.trim().chars().take(width).collect::<String>();
            Error {
                file: name.into(),
                line: line + 1,
                problem: clipped(&flaw.problem, 400).into(),
                source_line: clipped(text.lines().nth(line).unwrap_or_default(), 100).into(),
            }
        })
    }

    pub fn is_endless(&self) -> bool {
        let goes_on = |load: &Workload| matches!(load.arrivals, Arrivals::Every { apps: None, .. });
        self.workloads.iter().any(goes_on) || self.faults.iter().any(|fault| fault.every.is_some())
    }

    /// About how many tasks are submitted in the first `span` of a run.
    pub fn expected_tasks(&self, span: Duration) -> f64 {
        let repeats = |from: Time, gap: Duration| (Time(0) + span).since(from).div_duration_f64(gap);
        let mean = |load: &Workload| f64::from(load.tasks.low + load.tasks.high) / 2.0;
        let arriving = self.workloads.iter().map(|load| match load.arrivals {
            Arrivals::AtOnce { apps } => mean(load) * f64::from(apps),
            Arrivals::Every { mean_gap, apps } => {
                mean(load) * repeats(load.at, mean_gap).min(apps.map_or(f64::INFINITY, f64::from))
            }
        });
        let bursts = self.faults.iter().filter_map(|fault| {
            let Effect::Burst { workload } = fault.effect else { return None };
            let again = fault.every.map_or(0.0, |gap| repeats(fault.at, gap));
            Some(mean(&self.workloads[workload]) * (1.0 + again))
        });
        arriving.chain(bursts).sum::<f64>() + self.tasks.len() as f64
    }
}
