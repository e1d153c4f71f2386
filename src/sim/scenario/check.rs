//! From a file's tables to a scenario: defaults, names and limits.

use std::collections::BTreeMap;
use std::time::Duration;

use toml::Spanned;

use super::file::{self, File, Maybe, OutcomeName, Placed, PolicyName, given, value};
use super::values::{Count, Memory, Name, Read};
use super::workloads::{default_burst, workloads};
use super::{Costs, Flaw, ReadPolicy, Scenario, ScriptedEnding, ScriptedTask, limits, settings};
use crate::model::app::AskPriority;
use crate::model::resources::Partition;
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units::{count, counted};
use crate::scheduler::state::backoff::Trouble;
use crate::scheduler::state::node::NodeSpec;
use crate::scheduler::state::nodes::Lending;
use crate::scheduler::state::run::Outcome;
use crate::scheduler::state::size::Size;

pub const TASK_SIZE: Size = Size::new(1024, 1);
const NODE_SIZE: Size = Size::new(16 * 1024, 16);

pub fn flaw<T>(at: &Spanned<T>, problem: impl Into<String>) -> Flaw {
    Flaw { span: at.span(), problem: problem.into() }
}

pub fn within<T>(at: &Spanned<T>, amount: u64, limit: u64, what: &str) -> Result<(), Flaw> {
    if amount <= limit {
        return Ok(());
    }
    let amount = count(amount.try_into().unwrap_or(i64::MAX));
    let limit = count(limit as i64);
    Err(flaw(at, format!("this makes {amount} {what}, and the limit is {limit}")))
}

/// The names of one kind of thing, and where each stands in its list.
pub struct Positions {
    noun: &'static str,
    names: BTreeMap<Text, usize>,
}

impl Positions {
    pub fn new(noun: &'static str) -> Self {
        Self { noun, names: BTreeMap::new() }
    }

    pub fn add(&mut self, name: &Text, at: &Placed<Name>) -> Result<(), Flaw> {
        match self.names.insert(name.clone(), self.names.len()) {
            None => Ok(()),
            Some(_) => Err(flaw(at, format!("there is a {} \"{name}\" already", self.noun))),
        }
    }

    pub fn find(&self, at: &Placed<Name>) -> Result<usize, Flaw> {
        let name = value(at).0;
        let noun = self.noun;
        self.names.get(&name).copied().ok_or_else(|| {
            let example = self.names.keys().next().map(|name| format!(", such as \"{name}\""));
            let known = counted(self.names.len(), noun) + &example.unwrap_or_default();
            flaw(at, format!("there is no {noun} \"{name}\"; the file has {known}"))
        })
    }
}

pub fn scenario(name: &str, file: File, read_policy: ReadPolicy) -> Result<Scenario, Flaw> {
    if let Some(version) = file.version.filter(|version| *version.get_ref() != 1) {
        return Err(flaw(&version, "this release reads only version 1; use a newer schedtop"));
    }
    if file.nodes.is_empty() {
        return Err(Flaw { span: 0..0, problem: "expected at least one [[nodes]] table".into() });
    }
    let (policy, rules) = settings::policy(&file.policy, read_policy)?;
    let policy_name = settings::policy_name(&file.policy);
    let (nodes, node_names) = nodes(file.nodes, policy_name)?;
    let partitions = file.shared_labels.iter().map(|label| shared_label(label, &nodes)).collect::<Result<_, _>>()?;
    let (mut workloads, workload_names) = workloads(file.workloads, policy_name)?;
    let (tasks, task_names) = tasks(file.tasks)?;
    let endings = file.endings.iter().map(|table| ending(table, &tasks, &task_names));
    let faults = file.faults.iter().map(|table| settings::fault(table, &node_names, &workload_names));
    let burst = workload_names.names.get(&"burst".into()).copied().unwrap_or_else(|| {
        let like = workloads.first().filter(|_| policy.flat_leaf("").is_none()).map(|first| &first.submission);
        workloads.push(default_burst(nodes.len(), like));
        workloads.len() - 1
    });
    let scenario = Scenario {
        name: name.into(),
        description: file.description.map(Into::into),
        hint: file.hint.map(Into::into),
        seed: file.seed,
        warm_up: file.warm_up.as_ref().map_or(Duration::ZERO, |key| value(key).0),
        heartbeat: given(file.heartbeat).map_or(Duration::from_secs(1), |span| span.0),
        stop_time: given(file.stop_time).map(|span| span.0),
        partitions,
        jobs: [].into(),
        costs: Costs {
            event: given(file.costs.event).map_or(Costs::default().event, |span| span.0),
            call: given(file.costs.call).map_or(Costs::default().call, |span| span.0),
        },
        endings: endings.collect::<Result<_, _>>()?,
        faults: faults.collect::<Result<_, _>>()?,
        policy,
        rules,
        nodes,
        workloads,
        burst,
        tasks,
    };
    if let Some(key) = &file.warm_up {
        let tasks = scenario.expected_tasks(scenario.warm_up) as u64;
        within(key, tasks, limits::TASKS_IN_WARM_UP, "tasks in the warm-up")?;
    }
    Ok(scenario)
}

pub fn size(memory: Maybe<Memory>, cores: Maybe<Count<0, 100_000>>, usual: Size) -> Size {
    Size::new(
        given(memory).map_or(usual.memory_mb, |memory| memory.0),
        given(cores).map_or(usual.vcores, |cores| cores.0.into()),
    )
}

pub fn name_or(key: Maybe<Name>, usual: &str) -> Text {
    given(key).map_or_else(|| usual.into(), |name| name.0)
}

pub fn hosts(key: Option<Spanned<Vec<Read<Name>>>>, limit: i64) -> Result<Vec<Text>, Flaw> {
    let Some(key) = key else { return Ok(Vec::new()) };
    within(&key, key.get_ref().len() as u64, limit as u64, "hosts")?;
    Ok(key.into_inner().into_iter().map(|name| name.0.0).collect())
}

fn shared_label(label: &Placed<Name>, nodes: &[(Time, NodeSpec)]) -> Result<(Partition, Lending), Flaw> {
    let partition = Partition(value(label).0);
    if nodes.iter().all(|(_, node)| node.partition != partition) {
        return Err(flaw(label, "no node has this label"));
    }
    Ok((partition, Lending::Shared))
}

fn nodes(tables: Vec<file::Nodes>, policy: PolicyName) -> Result<(Vec<(Time, NodeSpec)>, Positions), Flaw> {
    let mut nodes = Vec::new();
    let mut names = Positions::new("node");
    for table in tables {
        let stem = value(&table.name).0;
        let count = given(table.count).map(|count| count.0 as usize);
        settings::only_under(&table.label, policy, &[PolicyName::Capacity])?;
        let total = nodes.len() + count.unwrap_or(1);
        within(&table.name, total as u64, limits::NODES as u64, "nodes")?;
        let width = count.map(|count| count.to_string().len());
        for index in 0..count.unwrap_or(1) {
            let numbered = width.map(|width| format!("{}{:0width$}", stem.raw(), index + 1));
            let name = numbered.map_or_else(|| stem.clone(), Text::from);
            names.add(&name, &table.name)?;
            let spec = NodeSpec {
                host: name_or(table.host.clone(), name.raw()),
                id: name.raw().into(),
                rack: index.checked_rem(table.racks.len()).map(|at| table.racks[at].0.0.clone()),
                partition: table.label.as_ref().map(|label| Partition(value(label).0)).unwrap_or_default(),
                size: size(table.memory, table.cores, NODE_SIZE),
                executors: given(table.executors).map_or(4, |count| count.0),
                wait_queue: given(table.wait_queue).map_or(10, |count| count.0),
            };
            nodes.push((given(table.at).unwrap_or_default(), spec));
        }
    }
    Ok((nodes, names))
}

fn tasks(tables: Vec<file::Task>) -> Result<(Vec<ScriptedTask>, Positions), Flaw> {
    let mut tasks = Vec::new();
    let mut names = Positions::new("task");
    for table in tables {
        let name = value(&table.name).0;
        if name.raw().starts_with("task-") {
            return Err(flaw(&table.name, "names that start with \"task-\" are the scheduler's own"));
        }
        names.add(&name, &table.name)?;
        tasks.push(ScriptedTask {
            name: TaskId(name),
            app: name_or(table.app, "script"),
            at: given(table.at).unwrap_or_default(),
            priority: AskPriority(table.priority.unwrap_or(1)),
            size: size(table.memory, table.cores, TASK_SIZE),
            hosts: hosts(table.hosts, limits::HOSTS_PER_TASK)?,
            duration: given(table.duration).map(|span| span.0),
        });
    }
    Ok((tasks, names))
}

fn ending(table: &file::Ending, tasks: &[ScriptedTask], names: &Positions) -> Result<ScriptedEnding, Flaw> {
    let task = names.find(&table.task)?;
    let at = value(&table.at);
    if at <= tasks[task].at {
        return Err(flaw(&table.at, "expected a time after the task's own `at`"));
    }
    let outcome = match table.outcome.0.0 {
        OutcomeName::Succeeded => Outcome::Succeeded,
        OutcomeName::Failed => Outcome::Failed(Trouble::TaskFailed),
        OutcomeName::Rejected => Outcome::Failed(Trouble::Rejected),
        OutcomeName::Unreachable => Outcome::Failed(Trouble::Unreachable),
        OutcomeName::Stopped => Outcome::Interrupted,
        OutcomeName::Killed => Outcome::Killed,
    };
    Ok(ScriptedEnding { task, at, outcome })
}
