//! `schedtop submit`.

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

use super::invocation::Invocation;
use crate::model::text::Text;
use crate::settings::local::Mebibytes;
use crate::source::local::job::{Job, WITHHELD, Word, by_shell};
use crate::source::local::status::AppStatus;
use crate::source::remote::protocol::BODY_MIB;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  schedtop submit -- make -j4 test
  schedtop submit --count 100 --shell -- './train --seed $SCHEDTOP_INDEX'
  schedtop wait $(schedtop submit --from commands.txt)")]
pub struct Arguments {
    /// The program and its arguments, which no shell sees
    #[arg(trailing_var_arg = true, required_unless_present = "from")]
    command: Vec<OsString>,
    /// Run the command with /bin/sh, its words joined by spaces
    #[arg(long)]
    shell: bool,
    /// Run it this many times; each task finds its index, from 0, in SCHEDTOP_INDEX
    #[arg(long, value_name = "N")]
    count: Option<u32>,
    /// A task for each line of this file, run with /bin/sh; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "count"])]
    from: Option<PathBuf>,
    /// The folder to run in, on the server [default: this one]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// [default: the program's, or the file's]
    #[arg(long)]
    name: Option<String>,
    /// [default: default]
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Under the priority policy smaller is more urgent, and the default is 10; under Capacity and Fair larger is
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// For each task [default: 1]
    #[arg(long, value_name = "N")]
    cores: Option<NonZeroU32>,
    /// For each task: MiB, or such as 4GiB [default: the share of the machine that goes with its cores]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Mebibytes>,
    /// For each task, such as gpu=1; it finds their ids in SCHEDTOP_RESOURCE_GPU
    #[arg(long = "resource", value_name = "NAME=N", value_parser = resource)]
    resources: Vec<(Text, u32)>,
    /// How often a task that fails is run again
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Stop an attempt that takes longer, and count it as failed
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    time_limit: Option<Duration>,
}

fn resource(text: &str) -> Result<(Text, u32), &'static str> {
    let (name, amount) = text.split_once('=').unwrap_or((text, "1"));
    Ok((name.trim().to_ascii_lowercase().into(), amount.trim().parse().map_err(|_| "give an amount, such as gpu=1")?))
}

pub async fn run(invocation: &Invocation, arguments: Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let target = invocation.target()?;
    target.access.allow()?;
    let client = target.server().await?.context(
        "commands can be submitted only to a schedtop server; choose one with --state-dir, or --url and SCHEDTOP_TOKEN",
    )?;
    let job = arguments.into_job(target.connection.user)?;
    job.check().map_err(|why| anyhow!(why))?;
    let app: AppStatus = client.post(&["apps"], &job).await.map_err(|error| match error.leaves_doubt() {
        true => anyhow!("{error}; it may have been queued all the same, so look at `schedtop get apps` first"),
        false => error.into(),
    })?;
    Ok(writeln!(out, "{}", app.id)?)
}

impl Arguments {
    fn into_job(self, user: Option<String>) -> anyhow::Result<Job> {
        let account = || Some(User::from_uid(Uid::current()).ok()??.name);
        let login = || std::env::var("USER").ok().filter(|name| !name.is_empty()).or_else(account);
        let file = self.from.as_deref().and_then(Path::file_name).filter(|name| *name != "-");
        let name = self.name.or_else(|| Some(file?.to_string_lossy().into_owned()));
        let dir = self
            .dir
            .map_or_else(std::env::current_dir, std::path::absolute)
            .context("cannot tell which folder this is, and tasks run in it")?;
        Ok(Job {
            command: match self.shell && self.from.is_none() {
                true => by_shell(Word(self.command.join(OsStr::new(" ")))),
                false => self.command.into_iter().map(Word).collect(),
            },
            lines: self.from.as_deref().map(lines).transpose()?.unwrap_or_default(),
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
            dir: Some(Word(dir.into())),
            env: Some(environment()),
        })
    }
}

fn environment() -> BTreeMap<String, Word> {
    let variables = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, Word(value))));
    variables.filter(|(name, _)| !WITHHELD.contains(&name.as_str()) && !name.contains('=')).collect()
}

/// Blank lines and comments make no task.
fn lines(path: &Path) -> anyhow::Result<Vec<Word>> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let (mut text, limit) = (Vec::new(), BODY_MIB << 20);
    let mut read = || {
        let file: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        encoding_rs_io::DecodeReaderBytes::new(file).take(limit as u64 + 1).read_to_end(&mut text)
    };
    read().with_context(|| format!("cannot read {name}"))?;
    ensure!(text.len() <= limit, "{name} is larger than the limit of {BODY_MIB} MiB; split it");
    let lines = text.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii_start);
    let commands = lines.filter(|line| line.first().is_some_and(|first| *first != b'#'));
    let commands: Vec<_> = commands.map(|line| Word(OsStr::from_bytes(line).into())).collect();
    ensure!(!commands.is_empty(), "{name} holds no command; write one on each line");
    Ok(commands)
}
