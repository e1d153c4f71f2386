//! `schedtop submit`: queues commands on a schedtop server, or on Slurm.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use nix::unistd::{Uid, User};
use rustix::fs::Mode;
use rustix::process::umask;

use super::invocation::Invocation;
use super::submit_to_slurm;
use crate::local::api_types::{AppStatus, Preview};
use crate::local::job::{OsText, SubmittedJob, TASKS_PER_APP, WITHHELD_VARIABLES, shell_command};
use crate::model::text::Text;
use crate::model::units::{count, counted};
use crate::net::protocol::{MAX_BODY_MIB, SubmitQuery};
use crate::settings::local::Mebibytes;

/// The environment variables that are passed on even with `--clean-env`.
const BASIC_VARIABLES: [&str; 7] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR"];

/// The arguments of `schedtop submit`.
#[derive(clap::Args)]
pub struct SubmitArgs {
    /// The program to run and its arguments. No shell is used unless you give --shell
    #[arg(trailing_var_arg = true, required_unless_present = "from")]
    command: Vec<OsString>,
    /// Join the command's words with spaces, and run the result with /bin/sh
    #[arg(long)]
    shell: bool,
    /// Run the command as N tasks. Each task finds its index, counted from 0, in SCHEDTOP_INDEX
    #[arg(long, value_name = "N")]
    count: Option<u32>,
    /// Run each line of this file as a task, with /bin/sh. Give `-` for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "count"])]
    from: Option<PathBuf>,
    /// The folder on the server in which the tasks run [default: the current folder]
    #[arg(long)]
    pub(super) dir: Option<PathBuf>,
    /// The application's name [default: the name of the program, or of the --from file]
    #[arg(long)]
    name: Option<String>,
    /// The queue to submit to [default: default]
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// The application's priority. With the `priority` policy, a smaller number is more urgent, and the default is 10.
    /// With `capacity` and `fair`, a larger number is more urgent
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// The cores for each task [default: 1]
    #[arg(long, value_name = "N")]
    cores: Option<NonZeroU32>,
    /// The memory for each task: a number of MiB, or a size such as 4GiB [default: the same share of the machine's
    /// memory as the task has of its cores]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Mebibytes>,
    /// A named resource for each task, such as gpu=1. The task finds the ids that it was given in a variable such as
    /// SCHEDTOP_RESOURCE_GPU
    #[arg(long = "resource", value_name = "NAME=N", value_parser = parse_resource)]
    resources: Vec<(Text, u32)>,
    /// How many times to run a failed task again
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Stop an attempt that runs for longer than this, and count it as failed
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    time_limit: Option<Duration>,
    /// Pass only PATH, HOME, USER, LOGNAME, LANG, TZ, TMPDIR and the --env variables to the tasks, so that the server
    /// does not store secrets from the rest of your environment
    #[arg(long)]
    clean_env: bool,
    /// Pass this environment variable to the tasks, with its current value or with VALUE
    #[arg(long = "env", value_name = "NAME[=VALUE]")]
    pub(super) variables: Vec<String>,
    /// Show what would be queued, and queue nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

fn parse_resource(text: &str) -> Result<(Text, u32), &'static str> {
    let (name, amount) = text.split_once('=').unwrap_or((text, "1"));
    Ok((name.trim().to_ascii_lowercase().into(), amount.trim().parse().map_err(|_| "give an amount, such as gpu=1")?))
}

pub async fn run(invocation: &Invocation, arguments: SubmitArgs, out: &mut dyn Write) -> anyhow::Result<()> {
    let target = invocation.target_to_change()?;
    target.access.allow()?;
    if let Some(slurm) = target.slurm() {
        return submit_to_slurm::run(&slurm, arguments, out).await;
    }
    let client = target.server().await?.context(
        "commands can be submitted only to a schedtop server, or to Slurm; choose one with --state-dir, or --url",
    )?;
    let dry_run = arguments.dry_run;
    let job = arguments.into_job(target.connection.user)?;
    job.check().map_err(|why| anyhow!(why))?;
    if dry_run {
        let Preview { name, user, queue, tasks } = client.post_with(&["apps"], &SubmitQuery { dry_run }, &job).await?;
        let variables = counted(job.env.iter().flatten().count() + job.env_pairs.len(), "environment variable");
        writeln!(out, "{name}: {} of {user} in queue {queue}, with {variables}", counted(tasks, "task"))?;
        return Ok(writeln!(out, "This was a dry run: nothing was queued.")?);
    }
    let app: AppStatus = client.post(&["apps"], &job).await.map_err(|error| match error.may_have_been_applied() {
        true => anyhow!("{error}; it may still have been queued, so check `schedtop get apps` before you try again"),
        false => error.into(),
    })?;
    Ok(writeln!(out, "{}", app.id)?)
}

impl SubmitArgs {
    /// Builds the job to submit. Without a `user`, the job belongs to whoever runs this command.
    pub(super) fn into_job(self, user: Option<String>) -> anyhow::Result<SubmittedJob> {
        let mut env = BTreeMap::new();
        let mut env_pairs = Vec::new();
        for (name, value) in self.environment()? {
            match name.into_string() {
                Ok(name) => {
                    env.insert(name, OsText(value));
                }
                // The key of a JSON object must be UTF-8, so any other name is sent as a pair.
                Err(name) => env_pairs.push((OsText(name), OsText(value))),
            }
        }
        let account = || Some(User::from_uid(Uid::current()).ok()??.name);
        let login = || std::env::var("USER").ok().filter(|name| !name.is_empty()).or_else(account);
        let file = self.from.as_deref().and_then(Path::file_name).filter(|name| *name != "-");
        let name = self.name.or_else(|| Some(file?.to_string_lossy().into_owned()));
        let dir = self.dir.map_or_else(std::env::current_dir, std::path::absolute).context(
            "cannot find the current folder, in which the tasks would run; give an absolute path with --dir",
        )?;
        Ok(SubmittedJob {
            command: match self.shell && self.from.is_none() {
                true => shell_command(OsText(self.command.join(OsStr::new(" ")))),
                false => self.command.into_iter().map(OsText).collect(),
            },
            lines: self.from.as_deref().map(read_commands).transpose()?.unwrap_or_default(),
            count: self.count,
            name: name.map(Into::into),
            user: user.or_else(login).map(Into::into),
            queue: self.queue.map(Into::into),
            priority: self.priority,
            cores: self.cores,
            memory_mb: self.memory.map(|memory| memory.0),
            resources: self.resources.into_iter().collect(),
            retries: self.retries,
            time_limit: self.time_limit,
            dir: Some(OsText(dir.into())),
            env: Some(env),
            env_pairs,
            umask: Some(own_umask()),
        })
    }

    /// The environment variables to pass to the tasks. If a name occurs twice, the later value is the one to use.
    fn environment(&self) -> anyhow::Result<Vec<(OsString, OsString)>> {
        let is_among = |names: &[&str], name: &OsStr| names.iter().any(|known| name == *known);
        let mut variables: Vec<_> = std::env::vars_os().collect();
        variables.retain(|(name, _)| !self.clean_env || is_among(&BASIC_VARIABLES, name));
        for variable in &self.variables {
            variables.push(match variable.split_once('=') {
                Some((name, value)) => (name.into(), value.into()),
                None => {
                    let value = std::env::var_os(variable)
                        .with_context(|| format!("--env {variable}: it is not set; set it, or give NAME=VALUE"))?;
                    (variable.into(), value)
                }
            });
        }
        variables.retain(|(name, _)| !is_among(&WITHHELD_VARIABLES, name) && !name.as_bytes().contains(&b'='));
        Ok(variables)
    }
}

/// This process's umask. The only way to read a umask is to set it, so it is set and then restored.
fn own_umask() -> u16 {
    let own = umask(Mode::RWXG | Mode::RWXO);
    umask(own);
    (own.as_raw_mode() & 0o777) as u16
}

/// Reads one command from each line of a `--from` file. Blank lines and comments are skipped.
fn read_commands(path: &Path) -> anyhow::Result<Vec<OsText>> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let mut text = Vec::new();
    let limit = MAX_BODY_MIB << 20;
    let mut read = || {
        let file: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        encoding_rs_io::DecodeReaderBytes::new(file).take(limit as u64 + 1).read_to_end(&mut text)
    };
    read().with_context(|| format!("cannot read {name}"))?;
    ensure!(text.len() <= limit, "{name} is larger than the limit of {MAX_BODY_MIB} MiB; split it");
    let mut commands = Vec::new();
    for (line, number) in text.split(|byte| *byte == b'\n').zip(1..) {
        let length = line.iter().rposition(|byte| *byte != b'\r').map_or(0, |last| last + 1);
        let line = line[..length].trim_ascii_start();
        // Editors disagree on whether a lone carriage return ends a line, so what follows one may be a command that the
        // user has not seen.
        ensure!(
            !line.contains(&b'\r'),
            "{name}, line {number}: it holds a carriage return with no line feed after it; \
             save the file with Unix or Windows line ends"
        );
        if line.first().is_some_and(|first| *first != b'#') {
            ensure!(
                commands.len() < TASKS_PER_APP as usize,
                "{name} has over {} commands, the limit for one app; split it",
                count(TASKS_PER_APP.into())
            );
            commands.push(OsText(OsStr::from_bytes(line).into()));
        }
    }
    ensure!(!commands.is_empty(), "{name} holds no command; write one on each line");
    Ok(commands)
}
