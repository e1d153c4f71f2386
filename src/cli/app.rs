//! `schedtop app`: kills applications, moves them between queues and sets their priority.

use std::io::Write;

use super::action::{self, ConfirmationArgs};
use super::invocation::Invocation;
use crate::model::action::Action;
use crate::model::app::AppPriority;

/// The subcommands of `schedtop app`.
#[derive(clap::Subcommand)]
pub enum AppCommand {
    /// Kill applications
    Kill {
        /// The applications to kill. Give each one's id, the number at the end of its id, or its name
        #[arg(required = true, value_name = "APP")]
        apps: Vec<String>,
        #[command(flatten)]
        confirmation: ConfirmationArgs,
    },
    /// Move an application to another queue
    Move {
        /// The application's id, the number at the end of its id, or its name
        app: String,
        /// The queue to move the application to
        queue: String,
        #[command(flatten)]
        confirmation: ConfirmationArgs,
    },
    /// Set an application's priority within its queue
    Priority {
        /// The application's id, the number at the end of its id, or its name
        app: String,
        /// The new priority. An application with a larger number is served first
        #[arg(value_name = "N", allow_negative_numbers = true)]
        priority: i32,
        #[command(flatten)]
        confirmation: ConfirmationArgs,
    },
}

pub async fn run(invocation: &Invocation, command: AppCommand, out: &mut dyn Write) -> anyhow::Result<()> {
    let (action, confirmation) = match command {
        AppCommand::Kill { apps, confirmation } => {
            (Action::KillApps(apps.into_iter().map(Into::into).collect()), confirmation)
        }
        AppCommand::Move { app, queue, confirmation } => {
            (Action::MoveApp { app: app.into(), queue: queue.into() }, confirmation)
        }
        AppCommand::Priority { app, priority, confirmation } => {
            (Action::Reprioritise { app: app.into(), priority: AppPriority(priority) }, confirmation)
        }
    };
    action::run(&invocation.session()?, action, &confirmation, out).await.map(drop)
}
