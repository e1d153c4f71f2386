//! `schedtop local`.

use std::io::{self, IsTerminal};

use anyhow::ensure;

use super::invocation::Invocation;
pub use super::serve::Hosting as Arguments;
use crate::console;
use crate::model::cluster::Home;
use crate::source::action_log::Journal;

pub async fn run(invocation: Invocation, arguments: Arguments) -> anyhow::Result<()> {
    // Both are checked before any stored task is started.
    ensure!(io::stdout().is_terminal(), "the console needs a terminal; without one, use `schedtop serve`");
    invocation.console_setup().check()?;
    // The screen is the console's, which shows trouble as events.
    let running = arguments.start(&invocation, Home::ThisProcess, |_| {}).await?;
    let action_log = Journal(invocation.paths.action_log());
    let session = invocation.embedded_session(running.api.hub.clone(), Some(action_log));
    let watched = console::run(invocation.console_setup(), session, None).await;
    watched.and(running.stop().await)
}
