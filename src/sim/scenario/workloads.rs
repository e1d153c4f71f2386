//! Checks the streams of apps.

use std::collections::BTreeSet;
use std::time::Duration;

use toml::Spanned;

use super::check::{Positions, TASK_SIZE, flaw, hosts, name_or, size, within};
use super::file::{self, Insistence, PolicyName, given, value};
use super::settings::only_under;
use super::{Arrivals, Between, Flaw, Workload, limits};
use crate::model::app::{AppPriority, AskPriority};
use crate::model::resources::Partition;
use crate::model::time::Time;
use crate::scheduler::admission::{Master, Submission};
use crate::scheduler::state::ask::Spread;
use crate::scheduler::state::size::Size;

pub fn workloads(tables: Vec<file::Workload>, policy: PolicyName) -> Result<(Vec<Workload>, Positions), Flaw> {
    let mut workloads = Vec::new();
    let mut names = Positions::new("workload");
    let mut queues = BTreeSet::new();
    let tasks_at_once = limits::tasks_at_once(tables.iter().any(|table| table.prefer.is_some()));
    for table in tables {
        let at = table.name.clone();
        let workload = workload(table, policy)?;
        names.add(&workload.submission.name, &at)?;
        queues.insert(workload.submission.queue.clone());
        within(&at, queues.len() as u64, limits::QUEUES as u64, "queues")?;
        let most = u64::from(workload.tasks.high);
        match workload.arrivals {
            Arrivals::AtOnce { apps } => {
                within(&at, apps.into(), limits::APPS_AT_ONCE, "apps at once")?;
                within(&at, most * u64::from(apps), tasks_at_once, "tasks at once")?;
            }
            Arrivals::Every { apps, .. } => {
                within(&at, most * apps.map_or(0, u64::from), limits::TASKS_IN_A_RUN, "tasks")?;
            }
        }
        workloads.push(workload);
    }
    Ok((workloads, names))
}

fn workload(table: file::Workload, policy: PolicyName) -> Result<Workload, Flaw> {
    use PolicyName::*;
    only_under(&table.only, policy, &[Capacity, Fair])?;
    only_under(&table.avoid, policy, &[Capacity, Fair])?;
    only_under(&table.label, policy, &[Capacity])?;
    only_under(&table.app_priority, policy, &[Capacity])?;
    if let Some(key) = table.queue.as_ref().filter(|key| policy == Priority && value(key).0.raw().contains('.')) {
        return Err(flaw(key, "expected a queue's own name, with no dots: it goes below root"));
    }
    let apps = given(table.apps).map(|apps| apps.0);
    let prefer = given(table.prefer);
    Ok(Workload {
        submission: Submission {
            name: value(&table.name).0,
            user: name_or(table.user, "nobody"),
            queue: name_or(table.queue.map(Spanned::into_inner), "default"),
            groups: table.groups.into_iter().map(|group| group.0.0).collect(),
            priority: table.app_priority.map(|priority| AppPriority(priority.into_inner())),
            partition: table.label.map(|label| Partition(value(&label).0)),
            master: match given(table.master).map(|memory| memory.0) {
                None => Master::None,
                Some(0) => Master::Outside,
                Some(memory_mb) => Master::Task(Size::new(memory_mb, 1)),
            },
        },
        spread: match table.only.map(|only| value(&only).0) {
            Some(Insistence::Hosts) => Spread::Host,
            Some(Insistence::Racks) => Spread::Rack,
            None => Spread::Anywhere,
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
        size: size(table.memory, table.cores, TASK_SIZE),
        hosts: hosts(table.hosts, prefer.map_or(limits::HOSTS_PER_TASK, |_| limits::NODES))?,
        prefer: prefer.map(|count| count.0),
    })
}

/// It goes to the queue of `like`, since a tree need have no `default`.
pub fn default_burst(nodes: usize, like: Option<&Submission>) -> Workload {
    let queue = like.map_or_else(|| "default".into(), |like| like.queue.clone());
    let tasks = 2 * nodes as u32;
    Workload {
        submission: Submission { name: "burst".into(), user: "nobody".into(), queue, ..Submission::default() },
        spread: Spread::Anywhere,
        avoid: Vec::new(),
        at: Time(0),
        arrivals: Arrivals::AtOnce { apps: 0 },
        tasks: Between { low: tasks, high: tasks },
        duration: Between { low: 5, high: 15 }.map(Duration::from_secs),
        priority: AskPriority(0),
        size: TASK_SIZE,
        hosts: Vec::new(),
        prefer: None,
    }
}
