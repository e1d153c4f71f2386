//! Runs Slurm's own commands, on this machine or over ssh.

mod address;
mod error;
mod ssh;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::{Output, Stdio};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Semaphore;

pub use self::address::{SlurmAddress, SlurmAddressError};
pub use self::error::SlurmError;
use self::ssh::SshConnection;

/// Variables that start with one of these would filter or reshape a command's output without a word.
const IGNORED_VARIABLES: [&str; 10] = [
    "SQUEUE_",
    "SINFO_",
    "SACCT_",
    "SACCTMGR_",
    "SPRIO_",
    "SCONTROL_",
    "SCANCEL_",
    "SBATCH_",
    "SLURM_CLUSTERS",
    "SLURM_JSON",
];
/// These make Slurm print times as seconds since 1970, and the indexes of an array in full.
const OUTPUT_SETTINGS: [(&str, &str); 2] = [("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0")];
/// A short command need not wait behind the list of all jobs, and sshd allows only ten at once.
const MOST_COMMANDS_AT_ONCE: usize = 4;
/// How much a pipe holds on Linux, and so the most that one read can return.
const PIPE_BYTES: usize = 64 << 10;

/// The way to one cluster's commands.
pub struct SlurmCommands {
    /// `None` if the commands run on this machine.
    ssh: Option<SshConnection>,
    timeout: Duration,
    permits: Semaphore,
}

/// One program to run. No shell reads its words.
#[derive(Default)]
pub struct SlurmCall {
    pub words: Vec<OsString>,
    pub input: Vec<u8>,
    /// The whole environment for a job that is being submitted. It is used only on this machine.
    pub environment: Option<Vec<(OsString, OsString)>>,
}

impl SlurmCall {
    pub fn of(words: &[impl AsRef<str>]) -> Self {
        Self { words: words.iter().map(|word| word.as_ref().into()).collect(), ..Self::default() }
    }
}

/// Whether Slurm's commands are on this machine's `PATH`.
pub fn is_installed() -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    ["squeue", "sinfo"].iter().all(|name| std::env::split_paths(&path).any(|folder| folder.join(name).is_file()))
}

impl SlurmCommands {
    pub fn new(address: &SlurmAddress, timeout: Duration) -> Self {
        let ssh = match address {
            SlurmAddress::Local => None,
            SlurmAddress::Ssh { destination, port } => Some(SshConnection::new(destination.clone(), *port, timeout)),
        };
        Self { ssh, timeout, permits: Semaphore::new(MOST_COMMANDS_AT_ONCE) }
    }

    pub fn is_remote(&self) -> bool {
        self.ssh.is_some()
    }

    /// Logs in, if the commands run over ssh. ssh may ask for a password on the terminal.
    pub async fn connect(&self) -> Result<(), SlurmError> {
        match &self.ssh {
            Some(ssh) => ssh.socket().await.map(drop),
            None => Ok(()),
        }
    }

    /// The output of a command that must succeed.
    pub async fn text(&self, words: &[&str]) -> Result<String, SlurmError> {
        let bytes = self.run(SlurmCall::of(words)).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Runs a command that changes something, and whose output is of no use.
    pub async fn send(&self, words: &[String]) -> Result<(), SlurmError> {
        self.run(SlurmCall::of(words)).await.map(drop)
    }

    pub async fn run(&self, call: SlurmCall) -> Result<Vec<u8>, SlurmError> {
        self.run_and_read(call, |_| {}).await
    }

    /// Runs `call`, and shows `read` the output whenever more has arrived. Returns what `read` has not removed from it.
    pub async fn run_and_read(
        &self,
        call: SlurmCall,
        mut read: impl FnMut(&mut Vec<u8>),
    ) -> Result<Vec<u8>, SlurmError> {
        let program = call.words.first().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
        let command = match &self.ssh {
            Some(ssh) => ssh.command(&call.words).await?,
            None => local_command(&call),
        };
        let _permit = self.permits.acquire().await;
        let began = Instant::now();
        let mut has_started = self.ssh.is_none();
        let mut bytes_taken = 0;
        let read_own_output = |output: &mut Vec<u8>| {
            has_started = has_started || ssh::remove_login_output(output);
            if has_started {
                bytes_taken += output.len();
                read(output);
                bytes_taken -= output.len();
            }
        };
        let output = match tokio::time::timeout(self.timeout, output_of(command, &call.input, read_own_output)).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
                return Err(SlurmError::NotInstalled(program.into()));
            }
            Ok(Err(error)) => {
                return Err(SlurmError::Failed { program: program.into(), message: error.to_string().into() });
            }
            Err(_) => return Err(SlurmError::TimedOut { program: program.into(), after: self.timeout }),
        };
        // The arguments are left out, because those of `sbatch` are a user's own.
        tracing::debug!(
            program,
            status = output.status.code(),
            ms = began.elapsed().as_millis(),
            bytes = bytes_taken + output.stdout.len(),
            "ran a command"
        );
        match &self.ssh {
            Some(ssh) if !has_started => Err(ssh.failure(&output)),
            Some(ssh) => ssh.result(&program, output),
            None if output.status.success() => Ok(output.stdout),
            None => Err(SlurmError::of_output(&program, &output)),
        }
    }
}

fn local_command(call: &SlurmCall) -> Command {
    let mut command = Command::new(call.words.first().cloned().unwrap_or_default());
    command.args(call.words.iter().skip(1)).env_clear();
    let variables = call.environment.clone().unwrap_or_else(|| std::env::vars_os().collect());
    let is_ignored = |name: &OsString| IGNORED_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start));
    command.envs(variables.into_iter().filter(|(name, _)| !is_ignored(name)));
    command.envs(std::env::var_os("SLURM_CONF").map(|file| ("SLURM_CONF", file)));
    if call.environment.is_none() {
        command.envs(OUTPUT_SETTINGS);
    }
    command
}

async fn output_of(mut command: Command, input: &[u8], mut read: impl FnMut(&mut Vec<u8>)) -> io::Result<Output> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let stdin = child.stdin.take();
    let mut stdout = child.stdout.take().ok_or(ErrorKind::BrokenPipe)?;
    let write_input = async {
        // A program that stops reading says why in its own output.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let read_output = async {
        let mut unread = Vec::with_capacity(PIPE_BYTES);
        while stdout.read_buf(&mut unread).await? > 0 {
            read(&mut unread);
        }
        Ok(unread)
    };
    let ((), unread, output) = tokio::try_join!(write_input, read_output, child.wait_with_output())?;
    Ok(Output { stdout: unread, ..output })
}
