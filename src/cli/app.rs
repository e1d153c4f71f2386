//! `schedtop app`.

use std::io::Write;

use super::act::{self, Flags};
use super::invocation::Invocation;
use crate::model::action::Action;
use crate::model::app::AppPriority;

#[derive(clap::Subcommand)]
pub enum Command {
    /// End apps for good
    Kill {
        #[arg(required = true, value_name = "APP")]
        apps: Vec<String>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Move an app to another queue
    Move {
        app: String,
        queue: String,
        #[command(flatten)]
        flags: Flags,
    },
    /// Set an app's priority; a larger number goes first within its queue
    Priority {
        app: String,
        #[arg(value_name = "N", allow_negative_numbers = true)]
        priority: i32,
        #[command(flatten)]
        flags: Flags,
    },
}

pub async fn run(invocation: &Invocation, command: Command, out: &mut dyn Write) -> anyhow::Result<()> {
    let (action, flags) = match command {
        Command::Kill { apps, flags } => (Action::KillApps(apps.into_iter().map(Into::into).collect()), flags),
        Command::Move { app, queue, flags } => (Action::MoveApp { app: app.into(), queue: queue.into() }, flags),
        Command::Priority { app, priority, flags } => {
            (Action::Reprioritise { app: app.into(), priority: AppPriority(priority) }, flags)
        }
    };
    act::run(&invocation.session()?, action, &flags, out).await.map(drop)
}
