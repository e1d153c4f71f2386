//! `schedtop local`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::ensure;

use super::invocation::Invocation;
pub use super::serve::Hosting as Arguments;
use crate::console;
use crate::model::cluster::Home;
use crate::source::journal::Journal;
use crate::source::session::Session;

pub async fn run(invocation: Invocation, arguments: Arguments) -> anyhow::Result<()> {
    // Both are checked before any stored task is started.
    ensure!(io::stdout().is_terminal(), "the console needs a terminal; without one, use `schedtop serve`");
    invocation.0.check()?;
    // The screen is the console's, which shows trouble as events.
    let running = arguments.start(&invocation, Home::ThisProcess, |_| {}).await?;
    let Invocation(setup) = invocation;
    let (access, journal) = (setup.choice.access(None, &setup.settings), Journal(setup.paths.action_log()));
    let session = Session::new(Arc::new(running.api.hub.clone()), access, Some(journal), &setup.settings);
    let watched = console::run(setup, session, None).await;
    watched.and(running.stop().await)
}
