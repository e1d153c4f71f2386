//! Describes what a simulation consists of: its nodes, its policy, its work and its faults.

pub mod built_in;
mod file;
mod from_file;
pub mod limits;
mod policy_and_faults;
mod values;
mod workloads_from_file;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use self::values::Between;
use super::trace_job::ScenarioJob;
use crate::model::app::AskPriority;
use crate::model::resources::Partition;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::scheduler::admission::Submission;
use crate::scheduler::engine::EngineRules;
use crate::scheduler::policy::{self, fifo};
use crate::scheduler::state::ask::LocalityScope;
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::nodes::Exclusivity;
use crate::scheduler::state::resource_size::ResourceSize;
use crate::scheduler::state::task_run::TaskOutcome;

/// A scenario that has been checked: every index in it is in range, and every figure is within the [`limits`].
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: Text,
    pub description: Option<Text>,
    /// What to try in the console.
    pub hint: Option<Text>,
    pub seed: u64,
    /// How much simulated time has already passed when a console opens.
    pub warm_up: Duration,
    /// The time between two heartbeats of a node.
    pub heartbeat: Duration,
    /// How long a preempted task takes to stop. With `None`, the time depends on the policy.
    pub stop_time: Option<Duration>,
    pub policy: policy::PolicySettings,
    pub rules: EngineRules,
    pub costs: SchedulerCosts,
    pub partitions: Vec<(Partition, Exclusivity)>,
    /// Each node, with the time at which it joins.
    pub nodes: Vec<(Time, NodeSpec)>,
    /// The apps from a trace or a recording, in order of submission.
    pub jobs: Arc<[ScenarioJob]>,
    pub workloads: Vec<WorkloadSpec>,
    /// The index of the workload that the console's burst command submits.
    pub burst: usize,
    pub tasks: Vec<ScriptedTask>,
    pub endings: Vec<ScriptedEnding>,
    pub faults: Vec<InjectedFault>,
}

/// The modelled time that the scheduler spends on its work.
#[derive(Clone, Copy, Debug)]
pub struct SchedulerCosts {
    /// The time to handle one event.
    pub event: Duration,
    /// The time to make one scheduling call.
    pub call: Duration,
}

impl Default for SchedulerCosts {
    fn default() -> Self {
        Self { event: Duration::from_micros(20), call: Duration::from_micros(50) }
    }
}

/// A stream of similar apps.
#[derive(Clone, Debug)]
pub struct WorkloadSpec {
    pub submission: Submission,
    /// When the first app arrives.
    pub at: Time,
    pub arrivals: Arrivals,
    /// The number of tasks in each app.
    pub tasks: Between<u32>,
    /// How long each task runs.
    pub duration: Between<Duration>,
    pub priority: AskPriority,
    pub size: ResourceSize,
    /// The hosts that the tasks prefer.
    pub hosts: Vec<Text>,
    /// If set, each task draws this many preferred hosts of its own from `hosts`, or from all hosts if that list is
    /// empty.
    pub prefer: Option<u32>,
    pub spread: LocalityScope,
    /// The hosts that the apps blacklist.
    pub avoid: Vec<Text>,
    pub conduct: Conduct,
}

/// What the tasks of a workload do with their time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Conduct {
    #[default]
    Works,
    /// The tasks hold their resources and do nothing, like the executors of an unused Spark shell.
    Idle,
    /// Each task fails at the end of its duration, for the cause of this name.
    MemoryLimit,
    HeapFull,
    UserCode,
}

/// When the apps of a workload arrive.
#[derive(Clone, Copy, Debug)]
pub enum Arrivals {
    AtOnce {
        apps: u32,
    },
    /// The apps arrive as a Poisson process, which never ends if `apps` is `None`.
    Every {
        mean_gap: Duration,
        apps: Option<u32>,
    },
}

/// A single task that the scenario names and submits at a set time.
#[derive(Clone, Debug)]
pub struct ScriptedTask {
    pub name: TaskId,
    /// The name of the task's app. Tasks with the same name here belong to one app.
    pub app: Text,
    pub at: Time,
    pub priority: AskPriority,
    pub size: ResourceSize,
    pub hosts: Vec<Text>,
    /// How long the task runs. With `None`, it runs until something ends it.
    pub duration: Option<Duration>,
}

/// The end of a scripted task at a set time.
#[derive(Clone, Copy, Debug)]
pub struct ScriptedEnding {
    /// The index of the task in [`Scenario::tasks`].
    pub task: usize,
    pub at: Time,
    pub outcome: TaskOutcome,
}

/// A fault that the scenario injects at a set time.
#[derive(Clone, Debug)]
pub struct InjectedFault {
    pub at: Time,
    /// How long the fault lasts. With `None`, it does not end by itself.
    pub lasts: Option<Duration>,
    /// The time between the starts of a fault that repeats.
    pub every: Option<Duration>,
    pub effect: FaultEffect,
}

/// What a fault does.
#[derive(Clone, Debug)]
pub enum FaultEffect {
    /// The nodes with these indexes in the scenario get a fault.
    OnNodes { nodes: Vec<usize>, node_fault: NodeFault },
    /// One more app of the workload with this index arrives.
    Burst { workload: usize },
    /// Every node sends heartbeats `factor` times as often.
    Storm { factor: u32 },
}

/// Something that is wrong with a simulated node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeFault {
    /// The node leaves the cluster, and its tasks are lost.
    Lost,
    /// Tasks that start on the node take this many times as long.
    Slow(u32),
    /// The node sends no heartbeats, and so does not report the tasks that end.
    Silent,
    /// The node says that it is busy, and refuses new tasks.
    Rejecting,
    /// New tasks on the node end with a communication failure.
    Unreachable,
}

/// An error in a scenario file. The message names the file and the line, says what was expected, and quotes the line.
#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {problem}\n  {source_line}")]
pub struct ScenarioError {
    file: Text,
    line: usize,
    problem: Text,
    source_line: Text,
}

/// A function that reads the text of a Hadoop scheduler's configuration file, on top of some site settings. It returns
/// the policy's settings, or says what is wrong with them.
pub type ReadPolicy = fn(&str, &[(String, String)]) -> Result<policy::PolicySettings, String>;

/// A problem in a scenario file, with the range of bytes at which it was found.
struct SpannedError {
    span: Range<usize>,
    problem: String,
}

impl Scenario {
    /// A scenario that runs these jobs under the FIFO policy, on nodes that are there from the start.
    pub fn from_jobs(name: Text, nodes: Vec<NodeSpec>, jobs: Arc<[ScenarioJob]>) -> Self {
        Self {
            name,
            description: None,
            hint: None,
            seed: 0,
            warm_up: Duration::ZERO,
            heartbeat: Duration::from_secs(1),
            stop_time: None,
            policy: policy::PolicySettings::Fifo(fifo::FifoSettings::default()),
            rules: EngineRules::default(),
            costs: SchedulerCosts::default(),
            partitions: Vec::new(),
            workloads: vec![workloads_from_file::default_burst(nodes.len(), jobs.first().map(|job| &job.submission))],
            burst: 0,
            nodes: nodes.into_iter().map(|node| (Time(0), node)).collect(),
            jobs,
            tasks: Vec::new(),
            endings: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// Replaces the policy, and sets the engine's rules to those that go with the new policy.
    pub fn with_policy(self, policy: policy::PolicySettings) -> Self {
        let rules = match policy {
            policy::PolicySettings::Priority(_) if self.rules.backoff.is_some() => self.rules,
            policy::PolicySettings::Priority(_) => policy_and_faults::priority_rules(),
            _ => EngineRules::default(),
        };
        Self { policy, rules, ..self }
    }

    /// Assigns the workloads in turn to the policy's own leaf queues, for a scenario that was written for other queues.
    /// Returns whether the policy has any such leaves.
    pub fn spread_over_leaves(&mut self) -> bool {
        let leaves = self.policy.open_leaves(self.nodes.iter().map(|(_, node)| node.size).sum());
        for (workload, (leaf, largest)) in self.workloads.iter_mut().zip(leaves.iter().cycle()) {
            workload.submission.queue = leaf.0.clone();
            workload.size = workload.size.min_each(*largest);
            // A failure would be taken for an effect of the user's settings.
            workload.conduct = Conduct::Works;
        }
        !leaves.is_empty()
    }

    /// How long a preempted task takes to stop. The default for the Capacity and Fair policies is zero, because YARN
    /// frees a victim's resources as it kills the victim.
    pub fn stop_time(&self) -> Duration {
        self.stop_time.unwrap_or(match self.policy {
            policy::PolicySettings::Priority(_) | policy::PolicySettings::Fifo(_) => Duration::from_secs(2),
            policy::PolicySettings::Capacity(_) | policy::PolicySettings::Fair(_) => Duration::ZERO,
        })
    }

    /// The longest time that a run of this scenario may last.
    pub fn longest_run(&self) -> Duration {
        if self.jobs.is_empty() { limits::TIME } else { limits::TIME_OF_JOBS }
    }

    /// Reads and checks a scenario file. `name` is what errors and the console call the scenario.
    pub fn parse(name: &str, text: &str, read_policy: ReadPolicy) -> Result<Self, ScenarioError> {
        let file = toml::from_str(text).map_err(|error: toml::de::Error| SpannedError {
            span: error.span().unwrap_or_default(),
            problem: error.message().into(),
        });
        file.and_then(|file| from_file::scenario(name, file, read_policy)).map_err(|error| {
            let line = text.bytes().take(error.span.start).filter(|byte| *byte == b'\n').count();
            let clipped = |text: &str, width| text.trim().chars().take(width).collect::<String>();
            ScenarioError {
                file: name.into(),
                line: line + 1,
                problem: clipped(&error.problem, 400).into(),
                source_line: clipped(text.lines().nth(line).unwrap_or_default(), 100).into(),
            }
        })
    }

    /// Whether apps keep arriving, or a fault keeps repeating, for ever.
    pub fn is_endless(&self) -> bool {
        let never_ends = |workload: &WorkloadSpec| matches!(workload.arrivals, Arrivals::Every { apps: None, .. });
        self.workloads.iter().any(never_ends) || self.faults.iter().any(|fault| fault.every.is_some())
    }

    /// About how many tasks are submitted in the first `span` of a run.
    pub fn expected_tasks(&self, span: Duration) -> f64 {
        let repeats = |from: Time, gap: Duration| (Time(0) + span).since(from).div_duration_f64(gap);
        let mean = |workload: &WorkloadSpec| f64::from(workload.tasks.low + workload.tasks.high) / 2.0;
        let arriving = self.workloads.iter().map(|workload| match workload.arrivals {
            Arrivals::AtOnce { apps } => mean(workload) * f64::from(apps),
            Arrivals::Every { mean_gap, apps } => {
                mean(workload) * repeats(workload.at, mean_gap).min(apps.map_or(f64::INFINITY, f64::from))
            }
        });
        let bursts = self.faults.iter().filter_map(|fault| {
            let FaultEffect::Burst { workload } = fault.effect else { return None };
            let again = fault.every.map_or(0.0, |gap| repeats(fault.at, gap));
            Some(mean(&self.workloads[workload]) * (1.0 + again))
        });
        arriving.chain(bursts).sum::<f64>() + self.tasks.len() as f64
    }
}
