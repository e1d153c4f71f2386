//! Arguments, and one file for each subcommand.

mod simulate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a scenario with no console, as fast as possible
    Simulate(simulate::Arguments),
}

/// Runs the command that this process was started with.
pub fn run() -> ExitCode {
    let Command::Simulate(arguments) = Arguments::parse().command;
    match simulate::run(&arguments, &mut std::io::stdout().lock()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            use std::io::Write;
            let _ = writeln!(std::io::stderr(), "schedtop: {error:#}");
            ExitCode::FAILURE
        }
    }
}
