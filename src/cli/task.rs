//! `schedtop task`.

use std::io::Write;

use super::act::{self, Flags};
use super::invocation::Invocation;
use crate::model::action::{Action, Ending};

#[derive(clap::Subcommand)]
pub enum Command {
    /// End tasks for good (on YARN, with SIGKILL)
    Kill(Tasks),
    /// Take their places back, for them to run again later (on YARN, with SIGTERM where a preemption cannot be aimed)
    Preempt(Tasks),
}

#[derive(clap::Args)]
pub struct Tasks {
    #[arg(required = true, value_name = "TASK")]
    ids: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(invocation: &Invocation, command: Command, out: &mut dyn Write) -> anyhow::Result<()> {
    let (Tasks { ids, flags }, ending) = match command {
        Command::Kill(tasks) => (tasks, Ending::Kill),
        Command::Preempt(tasks) => (tasks, Ending::Preempt),
    };
    let action = Action::Task { tasks: ids.into_iter().map(Into::into).collect(), ending };
    act::run(&invocation.session()?, action, &flags, out).await.map(drop)
}
