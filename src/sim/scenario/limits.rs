//! The limits on the size of a simulation.

use std::time::Duration;

pub const NODES: i64 = 100_000;
pub const QUEUES: usize = 1_000;
/// The most preferred hosts that one task may have.
pub const HOSTS_PER_TASK: i64 = 16;
pub const TASKS_PER_APP: i64 = 1_000_000;
/// The most memory that a node or a task may have.
pub const MEMORY_MB: i64 = 1 << 30;
/// The most pending and running tasks together. An app that would exceed this limit is turned away.
pub const TASKS_AT_ONCE: u64 = 1_000_000;
/// The most live apps. An app that would exceed this limit is turned away.
pub const APPS_AT_ONCE: u64 = 100_000;
/// The limit on tasks at once when each task draws its own preferred hosts, which takes several times the memory.
pub const TASKS_WITH_HOSTS_AT_ONCE: u64 = 150_000;
pub const TASKS_IN_WARM_UP: u64 = 2_000_000;
pub const TASKS_IN_A_RUN: u64 = 100_000_000;
/// The longest duration in a scenario file, and the longest run without a console.
pub const TIME: Duration = Duration::from_secs(30 * 86_400);
/// The longest run whose work comes from a trace or a recording.
pub const TIME_OF_JOBS: Duration = Duration::from_secs(400 * 86_400);

/// The limit on tasks at once. `prefers_hosts` says whether any workload draws preferred hosts for each task.
pub fn tasks_at_once(prefers_hosts: bool) -> u64 {
    if prefers_hosts { TASKS_WITH_HOSTS_AT_ONCE } else { TASKS_AT_ONCE }
}
