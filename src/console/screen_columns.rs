//! How the console presents each topic's columns: their order, their headings, and which of them go first.
//!
//! Scripts rely on the order and the titles in `listing/topics/`. A screen leads with who, how much and why instead.

use self::CellForm::{AppName, NodeGauge, OwnWords, Plain, QueueName, StatusLabel};
use crate::listing::column::Importance::{Essential, Major, Minor, Wide};
use crate::listing::column::{Column, Importance};
use crate::listing::topics::TopicKind;

/// A column as the console shows it.
#[derive(Clone, Copy)]
pub struct ScreenColumn {
    /// The column's index among the topic's own columns.
    pub index: usize,
    pub column: Column,
    /// What the details of a row call the column. `None` if its heading says it well enough.
    label: Option<&'static str>,
    pub form: CellForm,
}

/// What the console shows in place of a cell's plain value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellForm {
    Plain,
    /// The name and the user of the app whose id the cell has.
    AppName,
    /// What the row's app is doing, or why it waits or has failed.
    StatusLabel,
    /// A queue's path without the root, in the queue's colour.
    QueueName,
    /// A sentence or a term of schedtop's own, in the cluster's words.
    OwnWords,
    /// A node's gauge, with its memory beside it where there is room.
    NodeGauge,
}

/// The name of a column, its heading, its label in the details, its importance and its form.
type Presentation = (&'static str, &'static str, &'static str, Importance, CellForm);

#[rustfmt::skip]
const NODES: &[Presentation] = &[
    ("id", "NODE", "Node", Essential, Plain),
    ("state", "STATE", "State", Essential, Plain),
    ("usage", "HELD", "Share held", Essential, NodeGauge),
    ("measured_mb", "IN USE", "Memory in use", Major, Plain),
    ("tasks", "TASKS", "Tasks", Major, Plain),
    ("slots", "SLOTS", "Slots", Minor, Plain),
    ("free_mb", "FREE", "Memory free", Minor, Plain),
    ("cpu", "CORES HELD", "Core share held", Minor, Plain),
    ("measured_cores", "CPU IN USE", "CPUs in use", Minor, Plain),
    ("partition", "PARTITION", "Partition", Major, Plain),
    ("rack", "RACK", "Rack", Minor, Plain),
    ("reserved_for", "RESERVED FOR", "Reserved for", Minor, AppName),
    ("reserved_mb", "RESERVED", "Memory reserved", Wide, Plain),
    ("used_mb", "MEMORY HELD", "Memory held", Wide, Plain),
    ("memory_mb", "MEMORY", "Memory in all", Wide, Plain),
    ("used_vcores", "HELD CORES", "Cores held", Wide, Plain),
    ("vcores", "CORES", "Cores in all", Wide, Plain),
    ("reserved_age", "RESERVED AGE", "Reserved since", Wide, Plain),
    ("silent_age", "SILENT", "No heartbeat for", Wide, Plain),
    ("extras", "EXTRAS", "Other resources", Wide, Plain),
    ("full_memory_mb", "WHEN ENABLED", "Memory when enabled", Wide, Plain),
    ("report", "REPORT", "Health report", Minor, Plain),
];

#[rustfmt::skip]
const QUEUES: &[Presentation] = &[
    ("path", "QUEUE", "Queue", Essential, Plain),
    ("partition", "PARTITION", "Partition", Essential, Plain),
    ("use_of_guarantee", "HELD OF GUARANTEE", "Holds", Essential, Plain),
    ("pending_tasks", "PENDING", "Pending", Major, Plain),
    ("apps", "APPS", "Apps", Minor, Plain),
    ("masters_share", "MASTERS", "Masters of limit", Minor, Plain),
    ("max_mb", "MAXIMUM", "Maximum", Minor, Plain),
    ("share_mb", "SHARE NOW", "Fair share now", Minor, Plain),
    ("reserved_mb", "RESERVED", "Memory reserved", Minor, Plain),
    ("guaranteed_mb", "GUARANTEE", "Guarantee", Wide, Plain),
    ("used_mb", "CHARGED", "Charged to it", Wide, Plain),
    ("masters_used_mb", "MASTERS HOLD", "Masters hold", Wide, Plain),
    ("masters_limit_mb", "MASTERS LIMIT", "Masters may hold", Wide, Plain),
    ("used_vcores", "HELD CORES", "Cores held", Wide, Plain),
];

#[rustfmt::skip]
const APPS: &[Presentation] = &[
    ("name", "NAME", "Name", Essential, Plain),
    ("user", "USER", "User", Essential, Plain),
    ("queue", "QUEUE", "Queue", Major, QueueName),
    ("memory_mb", "HELD", "Memory held", Essential, Plain),
    ("state", "STATUS", "Status", Essential, StatusLabel),
    ("tasks", "TASKS", "Tasks", Minor, Plain),
    ("pending_tasks", "PENDING", "Pending", Minor, Plain),
    ("age_s", "AGE", "Age", Minor, Plain),
    ("id", "ID", "Id", Minor, Plain),
    ("priority", "PRIO", "Priority", Minor, Plain),
    ("spare_mb", "SPARE AT MOST", "Spare, at most", Minor, Plain),
    ("progress", "DONE", "Done", Wide, Plain),
    ("work", "WORK", "Working on", Wide, Plain),
    ("idle_s", "IDLE", "Idle for", Wide, Plain),
    ("lost_tasks", "LOST LATELY", "Lost lately", Wide, Plain),
    ("preempted_tasks", "PREEMPTED", "Preempted", Wide, Plain),
    ("vcores", "CORES", "Cores held", Wide, Plain),
    ("reserved_mb", "RESERVED", "Memory reserved", Wide, Plain),
    ("waited_s", "WAITED", "Waited to start", Wide, Plain),
    ("gib_hours", "GIB-HOURS", "GiB-hours", Wide, Plain),
    ("ui", "UI", "Web page", Wide, Plain),
];

#[rustfmt::skip]
const PENDING: &[Presentation] = &[
    ("priority", "PRIO", "Priority", Essential, Plain),
    ("queue", "QUEUE", "Queue", Major, QueueName),
    ("tasks", "PENDING", "Pending", Essential, Plain),
    ("oldest_s", "OLDEST", "Longest wait", Major, Plain),
    ("memory_mb", "ASKED", "Memory asked for", Minor, Plain),
    ("apps", "APPS", "Apps", Minor, Plain),
    ("cause", "WHY", "Mostly because", Essential, Plain),
];

#[rustfmt::skip]
const PREEMPTIONS: &[Presentation] = &[
    ("time", "TIME", "Time", Essential, Plain),
    ("app", "TAKEN FROM", "Taken from", Essential, AppName),
    ("serves", "FOR", "Made room for", Major, OwnWords),
    ("memory_mb", "MEMORY", "Memory", Major, Plain),
    ("stage", "STAGE", "Stage", Major, Plain),
    ("tasks", "TASKS", "Tasks", Minor, Plain),
    ("queue", "QUEUE", "Queue", Minor, QueueName),
    ("victim", "VICTIM", "Task", Minor, Plain),
];

#[rustfmt::skip]
const TASKS: &[Presentation] = &[
    ("id", "TASK", "Task", Essential, Plain),
    ("app", "APP", "App", Major, AppName),
    ("state", "STATE", "State", Essential, Plain),
    ("role", "ROLE", "Role", Major, OwnWords),
    ("node", "NODE", "Node", Major, Plain),
    ("memory_mb", "HELD", "Memory held", Essential, Plain),
    ("used_mb", "IN USE", "Memory in use", Major, Plain),
    ("used_cores", "CPU IN USE", "CPUs in use", Major, Plain),
    ("of_cores", "OF", "Cores held", Major, Plain),
    ("cause", "WHY", "Waits because of", Essential, Plain),
    ("peak_mb", "PEAK USE", "Peak memory use", Minor, Plain),
    ("priority", "PRIO", "Priority", Minor, Plain),
];

#[rustfmt::skip]
const USERS: &[Presentation] = &[
    ("user", "USER", "User", Essential, Plain),
    ("share", "OF CLUSTER", "Share of cluster", Essential, Plain),
    ("memory_mb", "HELD", "Memory held", Essential, Plain),
    ("tasks", "TASKS", "Tasks", Major, Plain),
    ("pending_tasks", "PENDING", "Pending", Major, Plain),
];

#[rustfmt::skip]
const ALERTS: &[Presentation] = &[
    ("severity", "SEVERITY", "Severity", Essential, Plain),
    ("name", "ALERT", "Rule", Major, Plain),
    ("since", "SINCE", "Since", Minor, Plain),
    ("subject", "SUBJECT", "About", Wide, AppName),
    ("message", "MESSAGE", "Message", Essential, OwnWords),
];

#[rustfmt::skip]
const EVENTS: &[Presentation] = &[
    ("time", "TIME", "Time", Essential, Plain),
    ("level", "LEVEL", "Level", Minor, Plain),
    ("kind", "EVENT", "Event", Major, Plain),
    ("subject", "SUBJECT", "About", Essential, AppName),
];

#[rustfmt::skip]
const SLURM_NODES: &[Presentation] = &[
    ("id", "NODE", "Node", Essential, Plain),
    ("state", "STATE", "State", Essential, Plain),
    ("usage", "HELD", "CPUs held", Essential, NodeGauge),
    ("used_gpus", "GPUS", "GPUs held", Major, Plain),
    ("gpus", "OF", "GPUs in all", Major, Plain),
    ("tasks", "JOBS", "Jobs", Major, Plain),
    ("free_mb", "FREE MEMORY", "Memory free", Minor, Plain),
    ("memory_mb", "MEMORY", "Memory in all", Minor, Plain),
    ("queues", "QUEUES", "Queues", Minor, Plain),
    ("report", "REASON", "Reason", Major, Plain),
    ("used_mb", "MEMORY HELD", "Memory held", Wide, Plain),
    ("vcores", "CORES", "Cores in all", Wide, Plain),
];

#[rustfmt::skip]
const SLURM_QUEUES: &[Presentation] = &[
    ("path", "QUEUE", "Queue", Essential, Plain),
    ("use_of_guarantee", "HELD", "Holds", Essential, Plain),
    ("used_gpus", "GPUS", "GPUs held", Minor, Plain),
    ("gpus", "OF", "GPUs in all", Minor, Plain),
    ("pending_tasks", "PENDING", "Pending", Major, Plain),
    ("apps", "APPS", "Apps", Minor, Plain),
    ("used_mb", "MEMORY", "Memory held", Minor, Plain),
    ("max_mb", "ALL MEMORY", "Memory in all", Wide, Plain),
    ("state", "STATE", "State", Essential, Plain),
];

#[rustfmt::skip]
const SLURM_PENDING: &[Presentation] = &[
    ("priority", "PRIO", "Priority", Essential, Plain),
    ("queue", "QUEUE", "Queue", Major, QueueName),
    ("tasks", "PENDING", "Pending", Essential, Plain),
    ("oldest_s", "OLDEST", "Longest wait", Major, Plain),
    ("vcores", "CORES", "Cores asked for", Minor, Plain),
    ("memory_mb", "MEMORY", "Memory asked for", Wide, Plain),
    ("apps", "APPS", "Apps", Minor, Plain),
    ("cause", "WHY", "Mostly because", Essential, Plain),
];

#[rustfmt::skip]
const SLURM_APPS: &[Presentation] = &[
    ("id", "APP", "App", Essential, Plain),
    ("name", "NAME", "Name", Major, Plain),
    ("user", "USER", "User", Essential, Plain),
    ("queue", "QUEUE", "Queue", Major, QueueName),
    ("vcores", "CORES", "Cores held", Essential, Plain),
    ("gpus", "GPUS", "GPUs held", Major, Plain),
    ("asked_vcores", "ASKS", "Cores asked for", Minor, Plain),
    ("state", "STATUS", "Status", Essential, StatusLabel),
    ("asked_gpus", "GPUS ASKED", "GPUs asked for", Wide, Plain),
    ("asked_mb", "MEMORY ASKED", "Memory asked for", Wide, Plain),
    ("age_s", "AGE", "Age", Minor, Plain),
    ("nodes", "NODES", "Nodes", Minor, Plain),
    ("memory_mb", "MEMORY", "Memory held", Minor, Plain),
    ("account", "ACCOUNT", "Account", Minor, Plain),
    ("priority", "PRIO", "Priority", Minor, Plain),
    ("reason", "REASON", "Slurm's reason", Minor, Plain),
    ("expected_start", "EXPECTED", "Expected start", Wide, Plain),
    ("qos", "QOS", "QOS", Wide, Plain),
    ("time_limit_s", "TIME LIMIT", "Time limit", Wide, Plain),
    ("pending_tasks", "PENDING", "Nodes asked for", Wide, Plain),
    ("waited_s", "WAITED", "Waited to start", Wide, Plain),
    ("run_time_s", "RUN TIME", "Run time", Wide, Plain),
    ("finished", "ENDED", "Ended", Wide, Plain),
    ("attempts", "RUNS", "Runs", Wide, Plain),
];

#[rustfmt::skip]
const SLURM_TASKS: &[Presentation] = &[
    ("id", "TASK", "Task", Essential, Plain),
    ("app", "APP", "App", Major, AppName),
    ("state", "STATE", "State", Essential, Plain),
    ("node", "NODE", "Node", Major, Plain),
    ("vcores", "CORES", "Cores held", Essential, Plain),
    ("memory_mb", "MEMORY", "Memory held", Major, Plain),
    ("age_s", "AGE", "Age", Minor, Plain),
    ("cause", "WHY", "Waits because of", Essential, Plain),
    ("note", "NOTE", "Note", Minor, Plain),
];

#[rustfmt::skip]
const SLURM_USERS: &[Presentation] = &[
    ("user", "USER", "User", Essential, Plain),
    ("share", "OF CLUSTER", "Share of CPUs", Essential, Plain),
    ("vcores", "CORES", "Cores held", Essential, Plain),
    ("gpus", "GPUS", "GPUs held", Major, Plain),
    ("apps", "APPS", "Apps", Major, Plain),
    ("pending_tasks", "PENDING", "Pending", Major, Plain),
    ("memory_mb", "MEMORY", "Memory held", Minor, Plain),
    ("queues", "QUEUES", "Queues", Minor, Plain),
];

/// Every column that is shown for Slurm. `None` if the topic is shown as on any other cluster.
fn slurm_presentations(kind: TopicKind) -> Option<&'static [Presentation]> {
    match kind {
        TopicKind::Nodes => Some(SLURM_NODES),
        TopicKind::Queues => Some(SLURM_QUEUES),
        TopicKind::Pending => Some(SLURM_PENDING),
        TopicKind::Apps => Some(SLURM_APPS),
        TopicKind::Tasks => Some(SLURM_TASKS),
        TopicKind::Users => Some(SLURM_USERS),
        _ => None,
    }
}

fn presentations(kind: TopicKind) -> &'static [Presentation] {
    match kind {
        TopicKind::Nodes => NODES,
        TopicKind::Queues => QUEUES,
        TopicKind::Apps => APPS,
        TopicKind::Pending => PENDING,
        TopicKind::Preemptions => PREEMPTIONS,
        TopicKind::Tasks => TASKS,
        TopicKind::Users => USERS,
        TopicKind::Alerts => ALERTS,
        TopicKind::Events => EVENTS,
        TopicKind::Accounts | TopicKind::Usage | TopicKind::Load | TopicKind::Actions => &[],
    }
}

/// The columns of `kind` that the cluster has, in the console's order. Those without a presentation follow the others as they are.
pub fn of(kind: TopicKind, is_slurm: bool) -> Vec<ScreenColumn> {
    let columns = kind.columns();
    let for_slurm = slurm_presentations(kind).filter(|_| is_slurm);
    let presented =
        for_slurm.unwrap_or(presentations(kind)).iter().filter_map(|&(name, title, label, importance, form)| {
            let index = columns.iter().position(|column| column.name == name)?;
            Some(ScreenColumn {
                index,
                column: Column { title, importance, ..columns[index] },
                label: Some(label),
                form,
            })
        });
    let is_presented = |column: &Column| presentations(kind).iter().any(|(name, ..)| *name == column.name);
    let others = columns
        .iter()
        .enumerate()
        .filter(|(_, column)| for_slurm.is_none() && !column.is_for_slurm && !is_presented(column));
    presented
        .chain(others.map(|(index, column)| ScreenColumn {
            index,
            column: *column,
            label: None,
            form: CellForm::Plain,
        }))
        .collect()
}

impl ScreenColumn {
    /// What the details of a row call the column.
    pub fn label(&self) -> String {
        let from_title = || {
            self.column
                .title
                .char_indices()
                .map(|(at, letter)| if at == 0 { letter } else { letter.to_ascii_lowercase() })
                .collect()
        };
        self.label.map_or_else(from_title, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn every_presentation_names_a_column_once() {
        for kind in TopicKind::value_variants() {
            let shown = of(*kind, false);
            let presented = shown.iter().filter(|column| column.label.is_some()).count();
            let offered = kind.columns().iter().filter(|column| !column.is_for_slurm).count();
            assert_eq!((presented, shown.len()), (presentations(*kind).len(), offered), "{kind}");
            assert_eq!(of(*kind, true).len(), slurm_presentations(*kind).map_or(offered, <[_]>::len), "{kind}");
        }
    }
}
