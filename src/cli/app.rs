//! `schedtop app`: kills applications, moves them between queues and sets their priority.

use std::io::Write;

use super::action::{Aim, ConfirmationArgs, FilterArgs};
use super::invocation::Invocation;
use crate::listing::topics::TopicKind;
use crate::model::action::Action;
use crate::model::app::{AppId, AppPriority};

/// The subcommands of `schedtop app`.
#[derive(clap::Subcommand)]
pub enum AppCommand {
    /// Kill applications
    Kill {
        /// The applications to kill. Give each one's id, the number at the end of its id, or its name
        #[arg(required_unless_present = "filter", conflicts_with = "filter", value_name = "APP")]
        apps: Vec<String>,
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        confirmation: ConfirmationArgs,
    },
    /// Move an application to another queue
    #[command(allow_missing_positional = true)]
    Move {
        /// The application's id, the number at the end of its id, or its name
        #[arg(required_unless_present = "filter", conflicts_with = "filter")]
        app: Option<String>,
        /// The queue to move the application to
        queue: String,
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        confirmation: ConfirmationArgs,
    },
    /// Set an application's priority within its queue
    #[command(allow_missing_positional = true)]
    Priority {
        /// The application's id, the number at the end of its id, or its name
        #[arg(required_unless_present = "filter", conflicts_with = "filter")]
        app: Option<String>,
        /// The new priority. An application with a larger number is served first
        #[arg(value_name = "N", allow_negative_numbers = true)]
        priority: i32,
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        confirmation: ConfirmationArgs,
    },
}

pub async fn run(invocation: &Invocation, command: AppCommand, out: &mut dyn Write) -> anyhow::Result<()> {
    let session = invocation.session()?;
    let aim = |names, filter| Aim { view: TopicKind::Apps, names, filter };
    match command {
        AppCommand::Kill { apps, filter, confirmation } => {
            let kill = |apps: Vec<_>| Action::KillApps(apps.into_iter().map(AppId).collect());
            aim(apps, filter).run_together(&session, kill, &confirmation, out).await.map(drop)
        }
        AppCommand::Move { app, queue, filter, confirmation } => {
            let action = |app| Action::MoveApp { app: AppId(app), queue: queue.as_str().into() };
            aim(Vec::from_iter(app), filter).run_one_by_one(&session, action, &confirmation, out).await
        }
        AppCommand::Priority { app, priority, filter, confirmation } => {
            let action = |app| Action::Reprioritise { app: AppId(app), priority: AppPriority(priority) };
            aim(Vec::from_iter(app), filter).run_one_by_one(&session, action, &confirmation, out).await
        }
    }
}
