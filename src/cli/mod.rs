//! Arguments, and one file for each subcommand.

mod act;
mod app;
mod attach;
mod check;
mod config;
mod demo;
mod doctor;
mod examples;
mod get;
mod invocation;
mod lint;
mod local;
mod log_file;
mod logs;
mod look;
mod manual;
mod markdown;
mod node;
mod past;
mod patience;
mod queue;
mod record;
mod replay;
mod report;
mod serve;
mod simulate;
mod stage;
mod submit;
mod task;
mod wait;
mod why;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::invocation::{Globals, Invocation};
use crate::debug_log::printable;
use crate::local::runner;
use crate::model::text::Text;

#[derive(Parser)]
#[command(version, about, after_help = examples::ALL)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// Open the console on a cluster
    #[command(after_help = examples::ATTACH)]
    Attach(attach::Arguments),
    /// Open the console on a simulated cluster
    #[command(after_help = examples::DEMO)]
    Demo(demo::Arguments),
    /// Print one of the console's views
    #[command(after_help = examples::GET)]
    Get(get::Arguments),
    /// Say why an app waits, or why everything that waits does
    #[command(after_help = examples::WHY)]
    Why(why::Arguments),
    /// Print a one-line verdict for a monitoring system: exit 0 ok, 1 warning, 2 critical, 3 unknown
    Check,
    /// Print a task's log
    #[command(after_help = examples::LOGS)]
    Logs(logs::Arguments),
    /// Disable, drain or enable nodes
    #[command(subcommand, after_help = examples::NODE)]
    Node(node::Command),
    /// Kill or preempt tasks
    #[command(subcommand, visible_alias = "container", after_help = examples::TASK)]
    Task(task::Command),
    /// Kill, move or reprioritise apps
    #[command(subcommand, visible_alias = "application", after_help = examples::APP)]
    App(app::Command),
    /// Stop, start or resize a queue
    #[command(subcommand, after_help = examples::QUEUE)]
    Queue(queue::Command),
    /// Write a summary of the cluster's state, in Markdown
    #[command(after_help = examples::REPORT)]
    Report(report::Arguments),
    /// Find out why a cluster cannot be reached, step by step
    Doctor,
    /// Run a scenario, a trace or a recording with no console, or compare two ways of running it
    #[command(after_help = examples::SIMULATE)]
    Simulate(simulate::Arguments),
    /// Check a Capacity or Fair scheduler's file, and print each queue's guarantee and maximum
    #[command(after_help = examples::LINT)]
    Lint(lint::Arguments),
    /// Open the console on a scheduler that runs real commands on this machine
    #[command(after_help = examples::LOCAL)]
    Local(local::Arguments),
    /// Run that scheduler with no console, for other terminals to attach to
    #[command(after_help = examples::SERVE)]
    Serve(serve::Arguments),
    /// Queue commands on a schedtop server, and print the id of their app
    Submit(submit::Arguments),
    /// Wait for apps to end, and exit 0 only if every task succeeded
    #[command(after_help = examples::WAIT)]
    Wait(wait::Arguments),
    /// Save what a cluster does to a file, with no console
    Record(record::Arguments),
    /// Open the console on a recording
    Replay(replay::Arguments),
    /// Show where the settings are, a sample of them, or the keys
    #[command(subcommand)]
    Config(config::Command),
    /// Print a shell's completions for schedtop
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write a page for each command into a folder
    #[command(after_help = examples::MAN)]
    Man { folder: Option<PathBuf> },
}

/// Runs the command that this process was started with.
pub fn run() -> ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == runner::RUNNER_NAME) {
        return runner::run_tasks().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            // To a monitoring system, the usual 2 would mean that the cluster is in trouble.
            let is_check = Arguments::command()
                .ignore_errors(true)
                .try_get_matches()
                .is_ok_and(|all| all.subcommand_name() == Some("check"));
            return ExitCode::from(if !error.use_stderr() {
                0
            } else if is_check {
                check::UNKNOWN
            } else {
                2
            });
        }
    };
    let mut out = BufWriter::new(io::stdout());
    let result = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .max_blocking_threads(16)
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let result = runtime.block_on(dispatch(arguments, &mut out));
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            result
        });
    let flushed = out.flush();
    match result.and_then(|code| Ok(flushed.map(|()| code)?)) {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(error = %printable(&format!("{error:#}")), "the command failed");
            warn(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn dispatch(Arguments { command, globals }: Arguments, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    let invocation = || Invocation::new(globals.clone());
    let log_started = log_file::start(globals.log_file.as_deref());
    match command {
        // `check` reports every failure in its own form.
        Some(Command::Check) => return Ok(check::run(log_started.and_then(|()| invocation()), out).await),
        _ if log_started.is_err() => log_started?,
        Some(Command::Lint(arguments)) => return lint::run(&arguments, globals.hadoop_conf.as_deref(), out),
        Some(Command::Simulate(arguments)) => simulate::run(&arguments, &globals, out)?,
        Some(Command::Local(arguments)) => local::run(invocation()?, arguments).await?,
        Some(Command::Serve(arguments)) => serve::run(invocation()?, arguments, out).await?,
        Some(Command::Submit(arguments)) => submit::run(&invocation()?, arguments, out).await?,
        Some(Command::Wait(arguments)) => wait::run(&invocation()?, &arguments, out).await?,
        Some(Command::Record(arguments)) => return record::run(invocation()?, arguments, out).await,
        Some(Command::Replay(arguments)) => return replay::run(invocation()?, arguments, out).await,
        Some(Command::Config(command)) => config::run(&command, &globals, out)?,
        Some(Command::Completions { shell }) => manual::completions(shell, Arguments::command(), out)?,
        Some(Command::Man { folder }) => manual::pages(folder.as_deref(), Arguments::command(), out)?,
        None => attach::run(invocation()?, None).await?,
        Some(Command::Attach(arguments)) => attach::run(invocation()?, Some(arguments)).await?,
        Some(Command::Demo(arguments)) => demo::run(invocation()?, &arguments, out).await?,
        Some(Command::Get(arguments)) => get::run(&invocation()?, &arguments, out).await?,
        Some(Command::Why(arguments)) => why::run(&invocation()?, &arguments, out).await?,
        Some(Command::Logs(arguments)) => logs::run(&invocation()?, arguments, out).await?,
        Some(Command::Node(command)) => node::run(&invocation()?, command, out).await?,
        Some(Command::Task(command)) => task::run(&invocation()?, command, out).await?,
        Some(Command::App(command)) => app::run(&invocation()?, command, out).await?,
        Some(Command::Queue(command)) => queue::run(&invocation()?, command, out).await?,
        Some(Command::Report(arguments)) => report::run(&invocation()?, &arguments, out).await?,
        Some(Command::Doctor) => doctor::run(&invocation()?, out).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The reader, such as `head`, has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Any line may quote a server or a file.
fn warn(message: &str) {
    let lines: Vec<_> = message.lines().map(|line| Text::from(line).to_string()).collect();
    let _ = writeln!(io::stderr(), "schedtop: {}", lines.join("\n"));
}
