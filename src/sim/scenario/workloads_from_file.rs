//! Checks the `[[workloads]]` tables of a scenario file, and converts them to workloads.

use std::collections::BTreeSet;
use std::time::Duration;

use toml::Spanned;

use super::file::{self, LocalityConstraint, ScenarioPolicy, given, value};
use super::from_file::{DEFAULT_TASK_SIZE, NameIndex, check_limit, error_at, hosts, name_or, size};
use super::policy_and_faults::only_under;
use super::{Arrivals, Between, Conduct, SpannedError, WorkloadSpec, limits};
use crate::model::app::{AppPriority, AskPriority};
use crate::model::resources::Partition;
use crate::model::time::Time;
use crate::scheduler::admission::{MasterSpec, Submission};
use crate::scheduler::state::ask::LocalityScope;
use crate::scheduler::state::resource_size::ResourceSize;

/// Converts every table, and checks the limits on queues, apps and tasks. Also returns the index of the workloads'
/// names.
pub fn workloads(
    tables: Vec<file::WorkloadTable>,
    policy: ScenarioPolicy,
) -> Result<(Vec<WorkloadSpec>, NameIndex), SpannedError> {
    let mut workloads = Vec::new();
    let mut names = NameIndex::new("workload");
    let mut queues = BTreeSet::new();
    let tasks_at_once = limits::tasks_at_once(tables.iter().any(|table| table.prefer.is_some()));
    for table in tables {
        let at = table.name.clone();
        let workload = workload(table, policy)?;
        names.add(&workload.submission.name, &at)?;
        queues.insert(workload.submission.queue.clone());
        check_limit(&at, queues.len() as u64, limits::QUEUES as u64, "queues")?;
        let max_tasks = u64::from(workload.tasks.high);
        match workload.arrivals {
            Arrivals::AtOnce { apps } => {
                check_limit(&at, apps.into(), limits::APPS_AT_ONCE, "apps at once")?;
                check_limit(&at, max_tasks * u64::from(apps), tasks_at_once, "tasks at once")?;
            }
            Arrivals::Every { apps, .. } => {
                check_limit(&at, max_tasks * apps.map_or(0, u64::from), limits::TASKS_IN_A_RUN, "tasks")?;
            }
        }
        workloads.push(workload);
    }
    Ok((workloads, names))
}

fn workload(table: file::WorkloadTable, policy: ScenarioPolicy) -> Result<WorkloadSpec, SpannedError> {
    use ScenarioPolicy::*;
    only_under(&table.only, policy, &[Capacity, Fair])?;
    only_under(&table.avoid, policy, &[Capacity, Fair])?;
    only_under(&table.label, policy, &[Capacity])?;
    only_under(&table.app_priority, policy, &[Capacity])?;
    if let Some(key) = table.queue.as_ref().filter(|key| policy == Priority && value(key).0.raw().contains('.')) {
        return Err(error_at(
            key,
            "expected a queue name without dots; the priority policy puts every queue directly below root",
        ));
    }
    let apps = given(table.apps).map(|apps| apps.0);
    let prefer = given(table.prefer);
    Ok(WorkloadSpec {
        submission: Submission {
            name: value(&table.name).0,
            user: name_or(table.user, "nobody"),
            queue: name_or(table.queue.map(Spanned::into_inner), "default"),
            groups: table.groups.into_iter().map(|group| group.0.0).collect(),
            priority: table.app_priority.map(|priority| AppPriority::from(priority.into_inner())),
            partition: table.label.map(|label| Partition(value(&label).0)),
            master: match given(table.master).map(|memory| memory.0) {
                None => MasterSpec::None,
                Some(0) => MasterSpec::Outside,
                Some(memory_mb) => MasterSpec::Task(ResourceSize::new(memory_mb, 1)),
            },
        },
        spread: match table.only.map(|only| value(&only).0) {
            Some(LocalityConstraint::Hosts) => LocalityScope::Host,
            Some(LocalityConstraint::Racks) => LocalityScope::Rack,
            None => LocalityScope::Anywhere,
        },
        avoid: hosts(table.avoid, limits::NODES)?,
        at: given(table.at).unwrap_or_default(),
        arrivals: match given(table.every) {
            Some(gap) => Arrivals::Every { mean_gap: gap.0, apps },
            None => Arrivals::AtOnce { apps: apps.unwrap_or(1) },
        },
        tasks: table.tasks.0.map(|count| count.0),
        duration: table.duration.0.map(|span| span.0),
        priority: AskPriority(table.priority.unwrap_or(1)),
        size: size(table.memory, table.cores, DEFAULT_TASK_SIZE),
        hosts: hosts(table.hosts, prefer.map_or(limits::HOSTS_PER_TASK, |_| limits::NODES))?,
        prefer: prefer.map(|count| count.0),
        conduct: given(table.conduct).map(|word| word.0).unwrap_or_default(),
    })
}

/// The workload that a burst submits when the scenario has none named `burst`. It uses the queue of `template`, because
/// a queue tree need not have a queue named `default`.
pub fn default_burst(nodes: usize, template: Option<&Submission>) -> WorkloadSpec {
    let queue = template.map_or_else(|| "default".into(), |template| template.queue.clone());
    let tasks = 2 * nodes as u32;
    WorkloadSpec {
        submission: Submission { name: "burst".into(), user: "nobody".into(), queue, ..Submission::default() },
        spread: LocalityScope::Anywhere,
        avoid: Vec::new(),
        at: Time(0),
        arrivals: Arrivals::AtOnce { apps: 0 },
        tasks: Between { low: tasks, high: tasks },
        duration: Between { low: 5, high: 15 }.map(Duration::from_secs),
        priority: AskPriority(0),
        size: DEFAULT_TASK_SIZE,
        hosts: Vec::new(),
        prefer: None,
        conduct: Conduct::Works,
    }
}
