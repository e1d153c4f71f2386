//! One attempt at one task, from its start until nothing of it is left.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::Access;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::census::{Census, Group, LAST_BREATH, MARK, POLL, Process};
use super::job::{Recipe, WITHHELD, Word};
use super::logs::Writer;
use crate::model::text::Text;

/// Where programs are looked for if the submitter has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// As much as any pipe holds.
const PIPE_BYTES: usize = 1 << 20;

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
    /// It could not be started, or waited for.
    Fault(Text),
}

pub struct Ending {
    pub exit: Exit,
    pub logged_bytes: u64,
    /// Why some of its output is not in the log.
    pub log_fault: Option<io::Error>,
}

pub struct Launch {
    pub run: u64,
    pub command: Vec<Word>,
    pub recipe: Arc<Recipe>,
    /// What the task is told about itself.
    pub variables: Vec<(String, String)>,
    pub time_limit: Option<Duration>,
    pub grace: Duration,
    pub census: Arc<Census>,
}

struct Output {
    pipe: pipe::Receiver,
    log: Writer,
    fault: Option<io::Error>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
            Self::TimedOut => f.write_str("time limit"),
            Self::Obeyed => f.write_str("stopped"),
            Self::Fault(why) => why.fmt(f),
        }
    }
}

impl From<io::Result<ExitStatus>> for Exit {
    fn from(status: io::Result<ExitStatus>) -> Self {
        match status {
            Ok(status) => status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or_default()), Self::Code),
            Err(cause) => Self::Fault(format!("cannot wait for it: {cause}").into()),
        }
    }
}

pub async fn supervise(
    launch: Launch,
    mut log: Writer,
    mut orders: watch::Receiver<Order>,
    started: impl FnOnce(Group) + Send + 'static,
) -> Ending {
    let launch = Arc::new(launch);
    let starting = Arc::clone(&launch);
    // Starting waits for the program to load, which a slow disk can draw out.
    let spawned = spawn_blocking(move || starting.spawn().inspect(|(_, leader, _)| started(Group::led_by(*leader))));
    let (mut child, leader, pipe) = match spawned.await.unwrap_or_else(|cause| Err(cause.into())) {
        Ok(spawned) => spawned,
        Err(cause) => {
            let why = Text::from(format!("cannot start {}: {cause}", launch.program().display()));
            let log_fault = log.write(format!("schedtop: {why}\n").as_bytes()).err();
            return Ending { exit: Exit::Fault(why), logged_bytes: log.written, log_fault };
        }
    };
    let mut output = Output { pipe, log, fault: None };
    let exit = tokio::select! {
        biased;
        status = child.wait() => status.into(),
        _ = orders.wait_for(|order| *order != Order::Run) => Exit::Obeyed,
        () = sleep(launch.time_limit.unwrap_or_default()), if launch.time_limit.is_some() => Exit::TimedOut,
        () = output.follow() => Exit::Obeyed,
    };
    // It may have ended by itself a moment before the order.
    let exit = child.try_wait().transpose().map_or(exit, Exit::from);
    let is_all_gone = output.drain() && test_kill_process_group(leader).is_err();
    if !is_all_gone || matches!(exit, Exit::Obeyed | Exit::TimedOut) {
        tokio::select! {
            () = launch.wind_down(&mut child, leader, &mut orders) => {}
            () = output.follow() => {}
        }
        output.drain();
    }
    Ending { exit, logged_bytes: output.log.written, log_fault: output.fault }
}

impl Launch {
    fn program(&self) -> &OsStr {
        self.command.first().map_or(OsStr::new(""), |word| &word.0)
    }

    fn spawn(&self) -> io::Result<(Child, Pid, pipe::Receiver)> {
        let dir = self.recipe.dir.as_ref().map(|dir| Path::new(&dir.0));
        if let Some(missing) = dir.filter(|dir| !dir.is_dir()) {
            return Err(io::Error::other(format!("there is no folder {}", missing.display())));
        }
        let (reader, writer) = io::pipe()?;
        let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut command = Command::new(self.locate(dir.unwrap_or(Path::new("")))?);
        command.arg0(self.program()).args(self.command.iter().skip(1).map(|word| &word.0)).process_group(0);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        if let Some(dir) = dir {
            command.current_dir(dir);
        }
        if let Some(env) = &self.recipe.env {
            command.env_clear().envs(env.iter().map(|(name, value)| (name, &value.0)));
        }
        WITHHELD.iter().for_each(|name| _ = command.env_remove(name));
        let child = command.envs(self.variables.clone()).env(MARK, self.census.mark(self.run)).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).ok_or(io::ErrorKind::NotFound)?;
        Ok((child, leader, pipe))
    }

    /// Left to look through another's `PATH`, the standard library would fork, at many times the cost.
    fn locate(&self, dir: &Path) -> io::Result<PathBuf> {
        if self.program().as_bytes().contains(&b'/') {
            return Ok(self.program().into());
        }
        let path = match &self.recipe.env {
            Some(env) => env.get("PATH").map(|path| path.0.clone()),
            None => std::env::var_os("PATH"),
        };
        let path = path.unwrap_or_else(|| OsString::from(DEFAULT_PATH));
        let mut files = std::env::split_paths(&path).map(|folder| dir.join(folder).join(self.program()));
        let found = files.find(|file| rustix::fs::access(file, Access::EXEC_OK).is_ok() && file.is_file());
        found.ok_or_else(|| io::Error::other("it is not in any folder of PATH"))
    }

    async fn family(&self, leader: Pid) -> Vec<Process> {
        let (census, run, now) = (Arc::clone(&self.census), self.run, Instant::now());
        let find = move || census.count(now).family(leader.as_raw_pid(), run).copied().collect();
        spawn_blocking(find).await.unwrap_or_default()
    }

    /// Each process gets `signal` once. False if there is none.
    async fn signal(&self, leader: Pid, signal: Signal) -> bool {
        let _ = kill_process_group(leader, signal);
        let family = self.family(leader).await;
        let strays = family.iter().filter(|process| process.group != Some(leader.as_raw_pid()));
        strays.for_each(|process| process.signal(signal));
        !family.is_empty()
    }

    /// The grace period is for every process: a shell often dies at once, while its child is still saving.
    async fn wind_down(&self, child: &mut Child, leader: Pid, orders: &mut watch::Receiver<Order>) {
        let gently = async {
            self.signal(leader, Signal::TERM).await;
            let _ = kill_process_group(leader, Signal::CONT);
            let _ = child.wait().await;
            let mut pause = POLL;
            while !self.family(leader).await.is_empty() {
                sleep(pause).await;
                pause = (pause * 2).min(POLL * 8);
            }
        };
        tokio::select! {
                    biased;
                    _ = orders.wait_for(|order| *order == Order::Kill) => {}
                    () = gently => return,
        () = sleep(self.grace) => {}
                }
        let _ = child.start_kill();
        let firmly = async {
            while self.signal(leader, Signal::KILL).await {
                sleep(POLL).await;
            }
        };
        let _ = timeout(LAST_BREATH, firmly).await;
        let _ = child.wait().await;
    }
}

impl Output {
    /// A log that cannot be written must not stop the task, so the pipe is emptied all the same.
    fn copy(&mut self, read: impl Fn(&pipe::Receiver, &mut [u8]) -> io::Result<usize>) -> io::Result<usize> {
        let mut chunk = [0; 16 << 10];
        let length = read(&self.pipe, &mut chunk)?;
        if let Err(fault) = self.log.write(&chunk[..length]) {
            self.fault = Some(fault);
        }
        Ok(length)
    }

    /// Never returns: a task may close its output and run on.
    async fn follow(&mut self) {
        while self.pipe.readable().await.is_ok() && !matches!(self.copy(pipe::Receiver::try_read), Ok(0)) {
            tokio::task::consume_budget().await;
        }
        std::future::pending().await
    }

    /// Copies what is in the pipe now, and says whether every process has closed it.
    fn drain(&mut self) -> bool {
        let mut copied = 0;
        while copied <= PIPE_BYTES {
            match self.copy(|pipe, chunk| Ok(rustix::io::read(pipe, chunk)?)) {
                Ok(0) => return true,
                Ok(length) => copied += length,
                Err(_) => break,
            }
        }
        false
    }
}
