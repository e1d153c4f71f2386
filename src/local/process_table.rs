//! Lists the machine's processes, and finds those of each task: the ones below its runner, in its process group, or
//! with its marker in their environment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

// Kernel threads, and processes from outside a container, are in group 0, which rustix cannot represent.
use nix::unistd::{self, getpgid};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::model::task::Usage;

/// The environment variable that marks a process as ours. It holds the state folder's identity and the run number.
pub const MARKER_VARIABLE: &str = "SCHEDTOP_RUN";
/// The run number in a runner's own marker. The run numbers of tasks count from 1.
pub const RUNNER_RUN: u64 = 0;
/// How long a process may take to exit after SIGKILL.
pub const KILL_TIMEOUT: Duration = Duration::from_secs(10);
/// How often to check whether processes have exited.
pub const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How far two start times of one process may differ. The system gives them in whole seconds, from a boot time that is
/// rounded too.
const CLOCK_SLACK_S: u64 = 2;

/// A task's process group, described well enough not to be mistaken for a later one with the same number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessGroup {
    pub id: i32,
    /// The session id, which is the process id of the task's runner.
    pub session: Option<u32>,
    /// When the group was started, in seconds since 1970.
    pub started_s: u64,
}

/// The ids that tell one attempt's processes from all others. A process that matches any of them belongs to it.
#[derive(Clone, Copy)]
pub struct ProcessSelector {
    pub group: i32,
    pub runner: Option<i32>,
    pub run: u64,
}

/// One live process on this machine.
#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    pub group: Option<i32>,
    /// The run number in the process's marker, if it has one.
    pub run: Option<u64>,
    parent: Option<i32>,
    /// The child of this server that the process descends from, or did until that child died.
    runner: Option<i32>,
    session: Option<u32>,
    started_s: u64,
    cpu_ms: u64,
    memory_bytes: u64,
}

/// The machine's live processes at one moment, without the server itself.
pub struct ProcessSnapshot {
    pub at: Instant,
    pub processes: BTreeMap<i32, Process>,
}

/// Reads the machine's process table, and keeps the latest snapshot of it.
pub struct ProcessTable {
    /// The identity of the state folder, which tells our markers from those of other servers.
    identity: String,
    state: Mutex<(System, Option<Arc<ProcessSnapshot>>)>,
}

impl ProcessGroup {
    /// Describes the group that `leader` has just begun, in the session of its `runner`.
    pub fn new(leader: Pid, runner: Pid) -> Self {
        let session = Some(runner.as_raw_pid().unsigned_abs());
        Self { id: leader.as_raw_pid(), session, started_s: jiff::Timestamp::now().as_second().unsigned_abs() }
    }

    pub fn selector(self, run: u64) -> ProcessSelector {
        ProcessSelector { group: self.id, runner: self.session.map(u32::cast_signed), run }
    }
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        let _ = kill_process(self.pid, signal);
    }
}

impl ProcessTable {
    pub fn new(identity: String) -> Result<Self, sysinfo::Error> {
        Ok(Self { identity, state: Mutex::new((System::new()?, None)) })
    }

    /// The value of [`MARKER_VARIABLE`] for the processes of `run`.
    pub fn marker(&self, run: u64) -> String {
        format!("{}-{run}", self.identity)
    }

    /// Returns a snapshot that was begun after `since`. The latest one is reused if it is that recent, so that many
    /// callers at once share it.
    pub fn snapshot(&self, since: Instant) -> Arc<ProcessSnapshot> {
        let (system, last) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(snapshot) = last.as_ref().filter(|snapshot| snapshot.at > since) {
            return Arc::clone(snapshot);
        }
        let at = Instant::now();
        let prefix = format!("{MARKER_VARIABLE}={}-", self.identity);
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted.with_environ(UpdateKind::OnlyIfNotSet));
        let describe = |process: &sysinfo::Process| {
            let pid = Pid::from_raw(process.pid().as_u32().try_into().ok()?)?;
            let process = Process {
                pid,
                group: getpgid(Some(unistd::Pid::from_raw(pid.as_raw_pid()))).ok().map(unistd::Pid::as_raw),
                run: process.environ().iter().find_map(|line| line.to_str()?.strip_prefix(&prefix)?.parse().ok()),
                parent: process.parent().map(|parent| parent.as_u32().cast_signed()),
                runner: None,
                session: process.session_id().map(sysinfo::Pid::as_u32),
                started_s: process.start_time(),
                cpu_ms: process.accumulated_cpu_time(),
                memory_bytes: process.memory(),
            };
            Some((pid.as_raw_pid(), process))
        };
        let others = system.processes().values().filter(|process| process.pid().as_u32() != std::process::id());
        let live = others.filter(|process| !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead));
        let snapshot = ProcessSnapshot::new(at, live.filter_map(describe).collect(), last.as_deref());
        Arc::clone(last.insert(Arc::new(snapshot)))
    }

    /// Kills every remaining process of this state folder's tasks, including those in the `recorded` groups. The error
    /// is a process that would not exit.
    pub fn kill_leftovers(&self, recorded: &[ProcessGroup]) -> Result<(), Pid> {
        let began = Instant::now();
        let mut snapshot = self.snapshot(Instant::now());
        let groups: Vec<_> = recorded.iter().filter(|group| snapshot.still_has(group)).map(|group| group.id).collect();
        loop {
            let is_known =
                |process: &Process| process.run.is_some() || process.group.is_some_and(|id| groups.contains(&id));
            let is_ours = |process: &&Process| is_known(process) || snapshot.ancestors(process).any(is_known);
            let ours: Vec<_> = snapshot.processes.values().filter(is_ours).collect();
            // A runner is killed last, since its descendants would otherwise be reparented and could not be found.
            let parents: BTreeSet<_> = ours.iter().filter_map(|process| process.parent).collect();
            let is_runner_with_children =
                |process: &Process| process.run == Some(RUNNER_RUN) && parents.contains(&process.pid.as_raw_pid());
            ours.iter()
                .filter(|process| !is_runner_with_children(process))
                .for_each(|process| process.signal(Signal::KILL));
            match ours.iter().min_by_key(|process| is_runner_with_children(process)) {
                None => return Ok(()),
                Some(process) if began.elapsed() > KILL_TIMEOUT => return Err(process.pid),
                Some(_) => std::thread::sleep(POLL_INTERVAL),
            }
            snapshot = self.snapshot(Instant::now());
        }
    }
}

impl ProcessSnapshot {
    fn new(at: Instant, processes: BTreeMap<i32, Process>, before: Option<&ProcessSnapshot>) -> Self {
        let mut snapshot = Self { at, processes };
        let server = std::process::id().cast_signed();
        let earlier_runner = |process: &Process| {
            let earlier = before?.processes.get(&process.pid.as_raw_pid())?;
            earlier.runner.filter(|_| earlier.started_s == process.started_s)
        };
        let runner_of = |process: &Process| match snapshot.ancestors(process).find(|above| above.parent == Some(server))
        {
            Some(runner) => Some(runner.pid.as_raw_pid()),
            None => std::iter::once(process).chain(snapshot.ancestors(process)).find_map(earlier_runner),
        };
        let runners: Vec<_> = snapshot.processes.values().map(runner_of).collect();
        snapshot.processes.values_mut().zip(runners).for_each(|(process, runner)| process.runner = runner);
        snapshot
    }

    /// The ancestors of `process`, its parent first. The table is not read in one instant, so a reused process id could
    /// make a cycle, and the walk is bounded.
    fn ancestors(&self, process: &Process) -> impl Iterator<Item = &Process> {
        let parent = |child: &Process| self.processes.get(&child.parent?);
        std::iter::successors(parent(process), move |child| parent(child)).take(self.processes.len())
    }

    /// Whether `group` still exists, and is not a later group with the same number.
    fn still_has(&self, group: &ProcessGroup) -> bool {
        let is_same_boot = System::boot_time().is_ok_and(|boot| boot <= group.started_s);
        let leader = self.processes.get(&group.id);
        is_same_boot
            && leader.is_none_or(|leader| leader.started_s.abs_diff(group.started_s) <= CLOCK_SLACK_S)
            && self
                .processes
                .values()
                .any(|process| process.group == Some(group.id) && process.session == group.session)
    }

    pub fn members(&self, selector: ProcessSelector) -> impl Iterator<Item = &Process> {
        self.processes.values().filter(move |process| {
            let is_below_runner = process.runner.is_some() && process.runner == selector.runner;
            is_below_runner || process.group == Some(selector.group) || process.run == Some(selector.run)
        })
    }

    /// The CPU and memory use of a task that began at `started`. The CPU is averaged since the snapshot `before`.
    pub fn usage(
        &self,
        selector: ProcessSelector,
        started: Instant,
        before: Option<&ProcessSnapshot>,
    ) -> Option<Usage> {
        let before = before.filter(|before| before.at > started);
        let span = self.at.saturating_duration_since(before.map_or(started, |before| before.at));
        let earlier_ms = |process: &Process| Some(before?.processes.get(&process.pid.as_raw_pid())?.cpu_ms);
        let figures = self.members(selector).map(|process| {
            (process.cpu_ms.saturating_sub(earlier_ms(process).unwrap_or_default()), process.memory_bytes)
        });
        let (cpu_ms, bytes) = figures.reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        // The system counts time in hundredths of a second, which says little about a short span.
        (span >= Duration::from_millis(200)).then(|| Usage {
            cores: (cpu_ms as f64 / span.as_secs_f64() / 10.0).round() / 100.0,
            memory_mb: bytes.div_ceil(1 << 20) as i64,
        })
    }
}
