//! One attempt at one task, from its start until nothing of it is left.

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

use super::census::{Census, Family, Group, LAST_BREATH, POLL, Process};
use super::job::program_name;
use super::logs::{Logged, Writer};
use super::output::Output;
use super::runner::{ProgramEnd, Runner, Runners, StartFailure, StartRequest};
use crate::model::text::Text;

/// A shutdown signals the tasks and the server in no fixed order. So an end that looks like its work counts only once
/// the server has gone this long without being stopped.
const SHUTDOWN_LAG: Duration = Duration::from_secs(2);
const SHUTDOWN_SIGNALS: [Signal; 4] = [Signal::TERM, Signal::KILL, Signal::HUP, Signal::INT];
/// A shell whose command died of a signal exits with that signal's number, plus this.
const SHELL_SIGNAL_BASE: i32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Run,
    /// SIGTERM, then SIGKILL after the grace period.
    Stop,
    Kill,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// It was still running when it was ordered to end.
    Obeyed,
    /// It was stopped for what it wrote while the disk was nearly full.
    OutOfRoom(Text),
    /// It could not be started.
    Fault(Text),
    /// Its runner was killed, so how it ended is not known.
    RunnerLost,
    /// The server lacked something that it needs in order to start any task.
    NotStarted(Text),
}

pub struct Ending {
    pub exit: Exit,
    pub logged: Logged,
}

pub struct Launch {
    pub run: u64,
    pub request: StartRequest,
    pub time_limit: Option<Duration>,
    pub grace: Duration,
    pub census: Arc<Census>,
    pub runners: Arc<Runners>,
}

/// A task that has been started.
struct Running<'a> {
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
            Self::Obeyed => f.write_str("stopped"),
            Self::RunnerLost => f.write_str("its parent process was killed"),
            Self::OutOfRoom(why) | Self::Fault(why) => why.fmt(f),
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

/// How long to wait and see whether the server is stopped too, before the end of a task that `ran_for` so long counts.
fn time_in_doubt(end: Option<ProgramEnd>, ran_for: Duration) -> Duration {
    let exit = Exit::of(end);
    let is_its_work = |signal: Signal| {
        [Exit::Signal(signal.as_raw()), Exit::Code(SHELL_SIGNAL_BASE + signal.as_raw())].contains(&exit)
    };
    if end.is_none_or(|end| end.was_runner_signalled) || SHUTDOWN_SIGNALS.into_iter().any(is_its_work) {
        SHUTDOWN_LAG
    } else if exit == Exit::Code(0) {
        Duration::ZERO
    } else {
        // A program may catch the signal and exit with any code. One that fails at once is not kept waiting for that.
        SHUTDOWN_LAG.min(ran_for)
    }
}

pub async fn supervise(
    launch: Launch,
    mut log: Writer,
    mut orders: watch::Receiver<Order>,
    started: impl FnOnce(Group),
) -> Ending {
    let (mut task, pipe) = match launch.start().await {
        Ok(running) => running,
        Err(StartFailure::Server(why)) => return Ending { exit: Exit::NotStarted(why), logged: log.finish() },
        Err(StartFailure::Task(cause)) => {
            let why = Text::from(format!("cannot start {}: {cause}", launch.program_name()));
            log.write(format!("schedtop: {why}\n").as_bytes());
            return Ending { exit: Exit::Fault(why), logged: log.finish() };
        }
    };
    started(Group::new(task.leader, task.runner.pid()));
    let mut output = Output::new(pipe, log);
    let began = Instant::now();
    let mut doubt = Duration::ZERO;
    let mut exit = tokio::select! {
        biased;
        end = task.runner.program_end() => {
            doubt = time_in_doubt(end, began.elapsed());
            Exit::of(end)
        }
        () = told_to_end(&mut orders) => Exit::Obeyed,
        () = sleep(launch.time_limit.unwrap_or_default()), if launch.time_limit.is_some() => Exit::TimedOut,
        () = output.follow() => Exit::OutOfRoom(output.log.lack_of_room().into()),
    };
    let is_all_gone = task.runner.is_empty() && output.drain().await && test_kill_process_group(task.leader).is_err();
    if !is_all_gone {
        output.follow_during(task.wind_down(&mut orders)).await;
        output.drain().await;
    }
    launch.runners.give_back(task.runner);
    if !doubt.is_zero() && timeout(doubt, told_to_end(&mut orders)).await.is_ok() {
        exit = Exit::Obeyed;
    }
    Ending { exit, logged: output.log.finish() }
}

async fn told_to_end(orders: &mut watch::Receiver<Order>) {
    let _ = orders.wait_for(|order| *order != Order::Run).await;
}

impl Launch {
    /// Never with an argument, since every reader sees a task's note.
    fn program_name(&self) -> Text {
        let dir = self.request.recipe.dir.as_ref();
        self.request.command.first().map(|program| program_name(&program.0, dir)).unwrap_or_default()
    }

    async fn start(&self) -> Result<(Running<'_>, pipe::Receiver), StartFailure> {
        let mut runner = self.runners.take().await?;
        let (reader, writer) = io::pipe()?;
        let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
        match runner.start(&self.request, writer.into()).await {
            Ok(leader) => Ok((Running { launch: self, runner, leader }, pipe)),
            Err(failure) => {
                self.runners.give_back(runner);
                Err(failure)
            }
        }
    }
}

impl Running<'_> {
    async fn processes(&self) -> Vec<Process> {
        let census = Arc::clone(&self.launch.census);
        let runner = Some(self.runner.pid().as_raw_pid());
        let family = Family { group: self.leader.as_raw_pid(), runner, run: self.launch.run };
        let now = Instant::now();
        spawn_blocking(move || census.count(now).members(family).copied().collect()).await.unwrap_or_default()
    }

    /// Each process gets `signal` once.
    async fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.leader, signal);
        let processes = self.processes().await;
        let strays = processes.iter().filter(|process| process.group != Some(self.leader.as_raw_pid()));
        strays.for_each(|process| process.signal(signal));
    }

    /// A runner that has died, or that is not on Linux, does not know of every process.
    async fn gone(&mut self) {
        self.runner.emptied().await;
        let mut pause = POLL;
        while !self.processes().await.is_empty() {
            sleep(pause).await;
            pause = (pause * 2).min(POLL * 8);
        }
    }

    /// The grace period is for every process: a shell often dies at once, while its child is still saving.
    async fn wind_down(&mut self, orders: &mut watch::Receiver<Order>) {
        let grace = sleep(self.launch.grace);
        let gently = async {
            self.signal(Signal::TERM).await;
            let _ = kill_process_group(self.leader, Signal::CONT);
            self.gone().await;
        };
        tokio::select! {
            biased;
            _ = orders.wait_for(|order| *order == Order::Kill) => {}
            () = gently => return,
            () = grace => {}
        }
        let began = Instant::now();
        while began.elapsed() < LAST_BREATH {
            // A process may fork between being listed and being killed.
            self.signal(Signal::KILL).await;
            if timeout(POLL, self.runner.emptied()).await.is_ok() && self.processes().await.is_empty() {
                return;
            }
            sleep(POLL).await;
        }
        self.runner.program_end().await;
    }
}
