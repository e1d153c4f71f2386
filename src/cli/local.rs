//! `schedtop local`: starts a scheduler that runs commands on this machine, and opens the console on it.

use std::io::{self, IsTerminal};

use anyhow::ensure;

use super::invocation::Invocation;
use super::serve::ServerArgs;
use crate::console;
use crate::model::cluster::SchedulerLocation;
use crate::source::action_log::ActionLog;

pub async fn run(invocation: Invocation, arguments: ServerArgs) -> anyhow::Result<()> {
    // Check that the console can start before the scheduler starts any stored task.
    ensure!(io::stdout().is_terminal(), "the console needs a terminal; without one, use `schedtop serve`");
    invocation.console_setup().check()?;
    // Warnings are not printed, because the console owns the screen. It shows problems as events.
    let server = arguments.start(&invocation, SchedulerLocation::ThisProcess, |_| {}).await?;
    let action_log = ActionLog(invocation.paths.action_log());
    let session = invocation.embedded_session(server.api.hub.clone(), Some(action_log));
    let console_result = console::run(invocation.console_setup(), session, None).await;
    console_result.and(server.stop().await)
}
