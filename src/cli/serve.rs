//! `schedtop serve`.

use std::io::Write;
use std::sync::Arc;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use super::invocation::Invocation;
use super::warn;
use crate::local::descriptors::Descriptors;
use crate::local::machine::Machine;
use crate::local::{Local, Unfit};
use crate::model::cluster::Home;
use crate::net::state_dir::{Claim, TokenKind};
use crate::server::listen::Exposure;
use crate::server::{Api, Server};
use crate::settings::local::LocalSettings;
use crate::source::action_log::Journal;
use crate::source::embedded::Simulated;
use crate::source::embedded::hub::Hub;

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve a simulation: a built-in scenario, or a TOML file
    #[arg(long, value_name = "SCENARIO", num_args = 0..=1, conflicts_with_all = ["scheduler", "kill_unfit"])]
    demo: Option<Option<String>>,
    #[command(flatten)]
    hosting: Hosting,
}

/// What `serve` and `local` share.
#[derive(clap::Args)]
pub struct Hosting {
    #[command(flatten)]
    settings: LocalSettings,
    /// Kill stored apps that these settings could never run, instead of refusing to start
    #[arg(long, help_heading = "Scheduler")]
    kill_unfit: bool,
    #[command(flatten)]
    exposure: Exposure,
}

pub struct Running {
    pub api: Api,
    url: String,
    /// Let go only once every task has ended.
    claim: Claim,
}

pub async fn run(invocation: Invocation, arguments: Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // A server outlives the terminal that it was started from.
    let _hang_up = signal(SignalKind::hangup())?;
    let running = match &arguments.demo {
        Some(scenario) => arguments.hosting.simulate(&invocation, scenario.as_deref()).await?,
        None => arguments.hosting.start(&invocation, Home::Elsewhere, warn).await?,
    };
    let _ = writeln!(out, "listening on {}", running.url).and_then(|()| out.flush());
    let token_file = running.claim.folder.token_file(TokenKind::Full);
    warn(&format!("the token is in {}, with read-token and metrics-token beside it", token_file.display()));
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = running.api.hub.stopped() => {}
    }
    running.stop().await
}

impl Hosting {
    /// `complain` is told of trouble that comes later, such as a full disk.
    pub async fn start(self, invocation: &Invocation, home: Home, complain: fn(&str)) -> anyhow::Result<Running> {
        let settings = self.settings.over(invocation.settings.local.clone());
        let descriptors = Descriptors::raise();
        let machine = Machine::new(&settings, invocation.choice.flags.hadoop_conf.as_deref(), descriptors)?;
        machine.lack_of_descriptors().iter().for_each(|lack| warn(lack));
        machine.warnings.iter().for_each(|warning| warn(&warning.to_string()));
        // Unheeded, a limit on the size of files would kill us. This way the write fails, as on a full disk.
        let _too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        let claim = invocation.state_folder().claim()?;
        let server = Server::new(self.exposure.bind(invocation.plain_http()).await?, &claim, descriptors)?;
        let unfit = if self.kill_unfit { Unfit::Kill } else { Unfit::Refuse };
        let local = Local::start(machine, &claim, home, unfit, complain)?;
        let hub = Hub::start("local".into(), Arc::new(local.clone()));
        let journal = Journal(claim.folder.0.join("actions.jsonl"));
        Ok(Running::new(invocation, server, claim, hub, Some((local, journal))))
    }

    async fn simulate(self, invocation: &Invocation, scenario: Option<&str>) -> anyhow::Result<Running> {
        let simulated = Simulated::open(scenario)?;
        let claim = invocation.state_folder().claim()?;
        let server = Server::new(self.exposure.bind(invocation.plain_http()).await?, &claim, Descriptors::raise())?;
        Ok(Running::new(invocation, server, claim, simulated.start(), None))
    }
}

impl Running {
    fn new(invocation: &Invocation, server: Server, claim: Claim, hub: Hub, real: Option<(Local, Journal)>) -> Self {
        let (local, journal) = real.unzip();
        let session = invocation.embedded_session(hub.clone(), journal);
        let api = Api { hub, session, local, most_connections: server.most_connections };
        let url = server.url();
        server.start(api.clone());
        Self { api, url, claim }
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        match &self.api.local {
            Some(local) => Ok(local.stop(warn).await?),
            None => Ok(()),
        }
    }
}
