//! Finds the processes of each task: those below its runner, those in its group, and those that carry its mark.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

// Kernel threads, and processes from outside a container, are in group 0, which rustix cannot represent.
use nix::unistd::{self, getpgid};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::model::task::Usage;

/// The variable that holds the state folder's identity, and the number of the run.
pub const MARK: &str = "SCHEDTOP_RUN";
/// The run in a runner's own mark. Those of tasks count from 1.
pub const RUNNER_RUN: u64 = 0;
/// How long a killed process may take to go.
pub const LAST_BREATH: Duration = Duration::from_secs(10);
pub const POLL: Duration = Duration::from_millis(25);
/// The system gives start times in whole seconds, from a boot time that is rounded too.
const CLOCK_SLACK_S: u64 = 2;

/// A task's process group, described well enough not to be taken for a later one with its number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub id: i32,
    pub session: Option<u32>,
    pub started_s: u64,
}

/// What tells one attempt's processes from all others.
#[derive(Clone, Copy)]
pub struct Family {
    pub group: i32,
    pub runner: Option<i32>,
    pub run: u64,
}

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    pub group: Option<i32>,
    /// The run whose mark it carries.
    pub run: Option<u64>,
    parent: Option<i32>,
    /// The child of this server's that it lies below, or did until that child died.
    runner: Option<i32>,
    session: Option<u32>,
    started_s: u64,
    cpu_ms: u64,
    memory_bytes: u64,
}

/// The machine's live processes, but for this one.
pub struct Count {
    pub at: Instant,
    pub processes: BTreeMap<i32, Process>,
}

pub struct Census {
    identity: String,
    state: Mutex<(System, Option<Arc<Count>>)>,
}

impl Group {
    /// The one that `leader` has just begun, in the session of its `runner`.
    pub fn new(leader: Pid, runner: Pid) -> Self {
        let session = Some(runner.as_raw_pid().unsigned_abs());
        Self { id: leader.as_raw_pid(), session, started_s: jiff::Timestamp::now().as_second().unsigned_abs() }
    }

    pub fn family(self, run: u64) -> Family {
        Family { group: self.id, runner: self.session.map(u32::cast_signed), run }
    }
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        let _ = kill_process(self.pid, signal);
    }
}

impl Census {
    pub fn new(identity: String) -> Result<Self, sysinfo::Error> {
        Ok(Self { identity, state: Mutex::new((System::new()?, None)) })
    }

    pub fn mark(&self, run: u64) -> String {
        format!("{}-{run}", self.identity)
    }

    /// A count that was begun after `since`, so that many who ask at once share one.
    pub fn count(&self, since: Instant) -> Arc<Count> {
        let (system, last) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(count) = last.as_ref().filter(|count| count.at > since) {
            return Arc::clone(count);
        }
        let at = Instant::now();
        let prefix = format!("{MARK}={}-", self.identity);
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
        let count = Count::new(at, live.filter_map(describe).collect(), last.as_deref());
        Arc::clone(last.insert(Arc::new(count)))
    }

    /// Kills all that is left of this folder's tasks. The error is a process that would not go.
    pub fn clear(&self, recorded: &[Group]) -> Result<(), Pid> {
        let began = Instant::now();
        let mut count = self.count(Instant::now());
        let groups: Vec<_> = recorded.iter().filter(|group| count.still_has(group)).map(|group| group.id).collect();
        loop {
            let is_known =
                |process: &Process| process.run.is_some() || process.group.is_some_and(|id| groups.contains(&id));
            let is_ours = |process: &&Process| is_known(process) || count.ancestors(process).any(is_known);
            let ours: Vec<_> = count.processes.values().filter(is_ours).collect();
            // A runner goes last, since what it holds would get away.
            let parents: BTreeSet<_> = ours.iter().filter_map(|process| process.parent).collect();
            let is_holding =
                |process: &Process| process.run == Some(RUNNER_RUN) && parents.contains(&process.pid.as_raw_pid());
            ours.iter().filter(|process| !is_holding(process)).for_each(|process| process.signal(Signal::KILL));
            match ours.iter().min_by_key(|process| is_holding(process)) {
                None => return Ok(()),
                Some(process) if began.elapsed() > LAST_BREATH => return Err(process.pid),
                Some(_) => std::thread::sleep(POLL),
            }
            count = self.count(Instant::now());
        }
    }
}

impl Count {
    fn new(at: Instant, processes: BTreeMap<i32, Process>, before: Option<&Count>) -> Self {
        let mut count = Self { at, processes };
        let server = std::process::id().cast_signed();
        let earlier_runner = |process: &Process| {
            let earlier = before?.processes.get(&process.pid.as_raw_pid())?;
            earlier.runner.filter(|_| earlier.started_s == process.started_s)
        };
        let runner_of = |process: &Process| match count.ancestors(process).find(|above| above.parent == Some(server)) {
            Some(runner) => Some(runner.pid.as_raw_pid()),
            None => std::iter::once(process).chain(count.ancestors(process)).find_map(earlier_runner),
        };
        let runners: Vec<_> = count.processes.values().map(runner_of).collect();
        count.processes.values_mut().zip(runners).for_each(|(process, runner)| process.runner = runner);
        count
    }

    /// Its parent first. The list is not read in one instant, so a number that was used again could make a circle.
    fn ancestors(&self, process: &Process) -> impl Iterator<Item = &Process> {
        let parent = |child: &Process| self.processes.get(&child.parent?);
        std::iter::successors(parent(process), move |child| parent(child)).take(self.processes.len())
    }

    fn still_has(&self, group: &Group) -> bool {
        let is_same_boot = System::boot_time().is_ok_and(|boot| boot <= group.started_s);
        let leader = self.processes.get(&group.id);
        is_same_boot
            && leader.is_none_or(|leader| leader.started_s.abs_diff(group.started_s) <= CLOCK_SLACK_S)
            && self
                .processes
                .values()
                .any(|process| process.group == Some(group.id) && process.session == group.session)
    }

    pub fn members(&self, family: Family) -> impl Iterator<Item = &Process> {
        self.processes.values().filter(move |process| {
            let is_below_runner = process.runner.is_some() && process.runner == family.runner;
            is_below_runner || process.group == Some(family.group) || process.run == Some(family.run)
        })
    }

    /// What a task that was begun at `started` has used since `before`.
    pub fn usage(&self, family: Family, started: Instant, before: Option<&Count>) -> Option<Usage> {
        let before = before.filter(|before| before.at > started);
        let span = self.at.saturating_duration_since(before.map_or(started, |before| before.at));
        let earlier_ms = |process: &Process| Some(before?.processes.get(&process.pid.as_raw_pid())?.cpu_ms);
        let figures = self.members(family).map(|process| {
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
