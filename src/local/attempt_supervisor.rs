//! Supervises one attempt at one task, from its start until none of its processes is left.

use std::fmt;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::job::program_name;
use super::logs::{LogSummary, LogWriter};
use super::pipe_to_log::TaskOutput;
use super::process_table::{KILL_TIMEOUT, POLL_INTERVAL, Process, ProcessGroup, ProcessSelector, ProcessTable};
use super::runner::{ProgramEnd, Runner, RunnerPool, StartFailure, StartRequest};
use crate::model::text::Text;

/// How long an exit that may have been caused by a shutdown is held back. A shutdown signals the tasks and the server
/// in no fixed order, so such an exit counts only if the server is not stopped within this time.
const SHUTDOWN_LAG: Duration = Duration::from_secs(2);
const SHUTDOWN_SIGNALS: [Signal; 4] = [Signal::TERM, Signal::KILL, Signal::HUP, Signal::INT];
/// A shell whose command died of a signal exits with that signal's number, plus this.
const SHELL_SIGNAL_BASE: i32 = 128;

/// What the scheduler wants an attempt to do. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AttemptOrder {
    Run,
    /// Send SIGTERM, and then SIGKILL after the grace period.
    Stop,
    /// Send SIGKILL at once.
    Kill,
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// The task was still running when it was ordered to end.
    Stopped,
    /// The task was stopped for what it wrote while the disk was nearly full.
    OutOfDiskSpace(Text),
    /// The task's command could not be started.
    CannotRun(Text),
    /// The task's runner was killed, so how the task ended is not known.
    RunnerLost,
    /// The server lacked something that it needs in order to start any task.
    NotStarted(Text),
}

/// The result of an attempt: how it ended, and how much it logged.
pub struct AttemptEnd {
    pub exit: Exit,
    pub logged: LogSummary,
}

/// Everything that is needed to start and supervise one attempt.
pub struct Launch {
    /// The number of this run among all that the server has begun.
    pub run: u64,
    pub request: StartRequest,
    pub time_limit: Option<Duration>,
    /// How long the task has between SIGTERM and SIGKILL.
    pub grace: Duration,
    pub process_table: Arc<ProcessTable>,
    pub runners: Arc<RunnerPool>,
}

/// A task that has been started.
struct SupervisedTask<'a> {
    launch: &'a Launch,
    runner: Runner,
    leader: Pid,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
            Self::TimedOut => f.write_str("time limit"),
            Self::Stopped => f.write_str("stopped"),
            Self::RunnerLost => f.write_str("its parent process was killed"),
            Self::OutOfDiskSpace(why) | Self::CannotRun(why) => why.fmt(f),
            Self::NotStarted(why) => write!(f, "the server could not start it: {why}"),
        }
    }
}

impl Exit {
    fn of(end: Option<ProgramEnd>) -> Self {
        match end.map(|end| ExitStatus::from_raw(end.status)) {
            Some(status) => status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or_default()), Self::Code),
            None => Self::RunnerLost,
        }
    }
}

/// How long to wait and see whether the server is being shut down, before the end of a task counts. `ran_for` is how
/// long the task ran.
fn shutdown_wait(end: Option<ProgramEnd>, ran_for: Duration) -> Duration {
    let exit = Exit::of(end);
    let was_ended_by = |signal: Signal| {
        [Exit::Signal(signal.as_raw()), Exit::Code(SHELL_SIGNAL_BASE + signal.as_raw())].contains(&exit)
    };
    if end.is_none_or(|end| end.was_runner_signalled) || SHUTDOWN_SIGNALS.into_iter().any(was_ended_by) {
        SHUTDOWN_LAG
    } else if exit == Exit::Code(0) {
        Duration::ZERO
    } else {
        // A program may catch the signal and exit with any code. One that fails at once is not kept waiting for that.
        SHUTDOWN_LAG.min(ran_for)
    }
}

/// Runs one attempt to its end, copying its output to `log` and following `orders`. `on_started` is called once the
/// program is running.
pub async fn supervise(
    launch: Launch,
    mut log: LogWriter,
    mut orders: watch::Receiver<AttemptOrder>,
    on_started: impl FnOnce(ProcessGroup),
) -> AttemptEnd {
    let (mut task, pipe) = match launch.start().await {
        Ok(running) => running,
        Err(StartFailure::Server(why)) => return AttemptEnd { exit: Exit::NotStarted(why), logged: log.finish() },
        Err(StartFailure::Task(cause)) => {
            let why = Text::from(format!("cannot start {}: {cause}", launch.program_name()));
            log.write(format!("schedtop: {why}\n").as_bytes());
            return AttemptEnd { exit: Exit::CannotRun(why), logged: log.finish() };
        }
    };
    on_started(ProcessGroup::new(task.leader, task.runner.pid()));
    let mut output = TaskOutput::new(pipe, log);
    let began = Instant::now();
    let mut hold_back = Duration::ZERO;
    let mut exit = tokio::select! {
        biased;
        end = task.runner.program_end() => {
            hold_back = shutdown_wait(end, began.elapsed());
            Exit::of(end)
        }
        () = wait_for_stop_order(&mut orders) => Exit::Stopped,
        () = sleep(launch.time_limit.unwrap_or_default()), if launch.time_limit.is_some() => Exit::TimedOut,
        () = output.follow() => Exit::OutOfDiskSpace(output.log.out_of_space_message().into()),
    };
    let is_all_gone = task.runner.is_empty() && output.drain().await && test_kill_process_group(task.leader).is_err();
    if !is_all_gone {
        output.follow_during(task.terminate(&mut orders)).await;
        output.drain().await;
    }
    launch.runners.give_back(task.runner);
    if !hold_back.is_zero() && timeout(hold_back, wait_for_stop_order(&mut orders)).await.is_ok() {
        exit = Exit::Stopped;
    }
    AttemptEnd { exit, logged: output.log.finish() }
}

async fn wait_for_stop_order(orders: &mut watch::Receiver<AttemptOrder>) {
    let _ = orders.wait_for(|order| *order != AttemptOrder::Run).await;
}

impl Launch {
    /// The program's name for messages. It never includes an argument, since every reader sees a task's note.
    fn program_name(&self) -> Text {
        let dir = self.request.exec_spec.dir.as_ref();
        self.request.command.first().map(|program| program_name(&program.0, dir)).unwrap_or_default()
    }

    async fn start(&self) -> Result<(SupervisedTask<'_>, pipe::Receiver), StartFailure> {
        let mut runner = self.runners.take().await?;
        let (reader, writer) = io::pipe()?;
        let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
        match runner.start(&self.request, writer.into()).await {
            Ok(leader) => Ok((SupervisedTask { launch: self, runner, leader }, pipe)),
            Err(failure) => {
                self.runners.give_back(runner);
                Err(failure)
            }
        }
    }
}

impl SupervisedTask<'_> {
    async fn processes(&self) -> Vec<Process> {
        let process_table = Arc::clone(&self.launch.process_table);
        let runner = Some(self.runner.pid().as_raw_pid());
        let selector = ProcessSelector { group: self.leader.as_raw_pid(), runner, run: self.launch.run };
        let now = Instant::now();
        spawn_blocking(move || process_table.snapshot(now).members(selector).copied().collect())
            .await
            .unwrap_or_default()
    }

    /// Sends `signal` once to each of the task's processes, inside its process group or not.
    async fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.leader, signal);
        let processes = self.processes().await;
        let outside_group = processes.iter().filter(|process| process.group != Some(self.leader.as_raw_pid()));
        outside_group.for_each(|process| process.signal(signal));
    }

    /// Waits until the task has no processes left. The process table is checked too, since a runner that has died, or
    /// that is not on Linux, does not know of every process.
    async fn wait_until_gone(&mut self) {
        self.runner.wait_until_empty().await;
        let mut pause = POLL_INTERVAL;
        while !self.processes().await.is_empty() {
            sleep(pause).await;
            pause = (pause * 2).min(POLL_INTERVAL * 8);
        }
    }

    /// Ends all of the task's processes: with SIGTERM and the grace period, unless the order is to kill, and then with
    /// SIGKILL.
    ///
    /// The grace period is for every process, because a shell often dies at once while its child is still saving.
    async fn terminate(&mut self, orders: &mut watch::Receiver<AttemptOrder>) {
        let grace = sleep(self.launch.grace);
        let graceful_stop = async {
            self.signal(Signal::TERM).await;
            let _ = kill_process_group(self.leader, Signal::CONT);
            self.wait_until_gone().await;
        };
        tokio::select! {
            biased;
            _ = orders.wait_for(|order| *order == AttemptOrder::Kill) => {}
            () = graceful_stop => return,
            () = grace => {}
        }
        let began = Instant::now();
        while began.elapsed() < KILL_TIMEOUT {
            // A process may fork between being listed and being killed.
            self.signal(Signal::KILL).await;
            if timeout(POLL_INTERVAL, self.runner.wait_until_empty()).await.is_ok() && self.processes().await.is_empty()
            {
                return;
            }
            sleep(POLL_INTERVAL).await;
        }
        self.runner.program_end().await;
    }
}
