//! How large a simulation may be.

use std::time::Duration;

pub const NODES: i64 = 100_000;
pub const QUEUES: usize = 1_000;
pub const HOSTS_PER_TASK: i64 = 16;
pub const TASKS_PER_APP: i64 = 1_000_000;
pub const MEMORY_MB: i64 = 1 << 30;
/// Pending and running together. An app that would pass this, or the next, is turned away.
pub const TASKS_AT_ONCE: u64 = 1_000_000;
pub const APPS_AT_ONCE: u64 = 100_000;
/// The limit on tasks at once where each draws hosts of its own, which costs several times the memory.
pub const TASKS_WITH_HOSTS_AT_ONCE: u64 = 150_000;
pub const TASKS_IN_WARM_UP: u64 = 2_000_000;
pub const TASKS_IN_A_RUN: u64 = 100_000_000;
/// Of any duration, and of a run with no console.
pub const TIME: Duration = Duration::from_secs(30 * 86_400);
/// Of a run whose work is a trace or a recording.
pub const TIME_OF_JOBS: Duration = Duration::from_secs(400 * 86_400);

/// The limit on tasks at once, for a scenario in which some workload `prefers_hosts`, or none does.
pub fn tasks_at_once(prefers_hosts: bool) -> u64 {
    if prefers_hosts { TASKS_WITH_HOSTS_AT_ONCE } else { TASKS_AT_ONCE }
}
