//! The flags that every command takes, and what they lead to.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::tz::TimeZone;

use crate::clock::wall_clock;
use crate::console::{Appearance, Setup};
use crate::model::basis::{Basis, Doubt};
use crate::model::interest::Interest;
use crate::model::prose::{self, Paragraph};
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::{Clock, Time};
use crate::net::connection::PlainHttp;
use crate::net::state_dir::Folder;
use crate::session::Session;
use crate::session::target::{Choice, Target, TargetError, password_in_environment, token_in_environment};
use crate::settings::paths::Paths;
use crate::settings::{Context, OneOrMany, Settings};
use crate::source::action_log::Journal;
use crate::source::embedded::hub::Hub;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Globals {
    /// A schedtop server's address or a ResourceManager's, or several of those with commas between [env: SCHEDTOP_URL]
    #[arg(long, global = true, conflicts_with_all = ["context", "hadoop_conf"])]
    url: Option<String>,
    /// A named cluster from the settings
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "hadoop_conf")]
    context: Option<String>,
    /// The folder that holds yarn-site.xml [env: HADOOP_CONF_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    pub hadoop_conf: Option<PathBuf>,
    /// The folder in which a schedtop server on this machine keeps its state; a remote one's token goes in SCHEDTOP_TOKEN
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Who to act as; a gateway's password goes in SCHEDTOP_PASSWORD
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// Refuse every action
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    read_only: Option<bool>,
    /// Trust this CA as well, in PEM form
    #[arg(long, global = true, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Present this certificate, in PEM form
    #[arg(long, global = true, value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// Its key, if that is in another file
    #[arg(long, global = true, value_name = "FILE", requires = "client_cert")]
    client_key: Option<PathBuf>,
    /// Let a password, or a server's tokens, cross the network without TLS, where others can read them
    #[arg(long, global = true)]
    insecure_http: bool,
    /// Such as socks5h://localhost:1080 for `ssh -D 1080` [env: ALL_PROXY]
    #[arg(long, global = true, value_name = "URL")]
    proxy: Option<String>,
    /// How long the cluster may stay silent [default: 15s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Append a debug log to this file; it holds no passwords or tokens. SCHEDTOP_LOG sets its level [default: debug]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Debugging")]
    pub log_file: Option<PathBuf>,
    #[command(flatten)]
    appearance: Appearance,
}

/// The global flags, read together with the settings file.
pub struct Invocation {
    pub settings: Settings,
    pub paths: Paths,
    pub choice: Choice,
    pub appearance: Appearance,
}

impl Invocation {
    pub fn new(globals: Globals) -> anyhow::Result<Self> {
        let has_password = globals.proxy.as_ref().is_some_and(|proxy| proxy.contains('@'));
        ensure!(
            !has_password,
            "--proxy must not hold a password, which others could see; use ALL_PROXY or the settings"
        );
        let flags = Context {
            url: globals.url.map(OneOrMany::One),
            hadoop_conf: globals.hadoop_conf,
            state_dir: globals.state_dir,
            user: globals.user,
            read_only: globals.read_only,
            ca_cert: globals.ca_cert,
            client_cert: globals.client_cert,
            client_key: globals.client_key,
            insecure_http: globals.insecure_http,
            proxy: globals.proxy,
            timeout: globals.timeout,
            ..Context::default()
        };
        let paths = Paths::find()?;
        paths.tighten();
        let token = token_in_environment();
        let own_server = Some(Folder(paths.server()));
        let choice = Choice { context: globals.context, flags, token, own_server };
        Ok(Self { settings: Settings::load(&paths.settings())?, paths, choice, appearance: globals.appearance })
    }

    pub fn console_setup(&self) -> Setup {
        Setup {
            settings: self.settings.clone(),
            paths: self.paths.clone(),
            choice: self.choice.clone(),
            appearance: self.appearance.clone(),
        }
    }

    /// A session on a scheduler that runs in this process.
    pub fn embedded_session(&self, hub: Hub, action_log: Option<Journal>) -> Session {
        Session::new(Arc::new(hub), self.choice.access(None, &self.settings), action_log, &self.settings)
    }

    /// For a server of our own.
    pub fn state_folder(&self) -> Folder {
        Folder(self.choice.flags.state_dir.clone().unwrap_or_else(|| self.paths.server()))
    }

    /// For a server of our own.
    pub fn plain_http(&self) -> PlainHttp {
        if self.choice.flags.insecure_http { PlainHttp::Anywhere } else { PlainHttp::LoopbackOnly }
    }

    pub fn target(&self) -> Result<Target, TargetError> {
        self.choice.resolve(&self.settings, password_in_environment())
    }

    pub fn session(&self) -> Result<Session, TargetError> {
        Session::open(&self.target()?, &self.settings, &self.paths)
    }
}

pub fn clock() -> Clock {
    Clock { now: wall_clock(), zone: TimeZone::system() }
}

/// A command never prints old data, or a failure as if it were an empty list.
pub fn require(snapshot: &Snapshot, interests: &[Interest]) -> anyhow::Result<()> {
    require_at(snapshot, interests, wall_clock())
}

/// The same, when our clock or the recorder's read `wall`.
pub fn require_at(snapshot: &Snapshot, interests: &[Interest], wall: Time) -> anyhow::Result<()> {
    let bases: Vec<_> = interests.iter().cloned().map(Basis::Table).collect();
    let doubts = bases.chunks(1).filter_map(|basis| snapshot.doubt(basis, snapshot.now(wall)));
    match doubts.filter(|doubt| !matches!(doubt, Doubt::Incomplete(_))).min() {
        Some(Doubt::Unread(why) | Doubt::NotOffered(why)) => bail!("{why}"),
        Some(_) => bail!("the source stopped before it had answered"),
        None => Ok(()),
    }
}

/// Call it once the answer has been printed: one with rows missing does not pass for whole.
pub fn require_whole(gap: Option<Text>) -> anyhow::Result<()> {
    gap.map_or(Ok(()), |gap| bail!("this answer is incomplete: {gap}"))
}

/// Wrapped on a terminal; in a pipe each paragraph is one line.
pub fn print(paragraphs: &[Paragraph], out: &mut dyn Write) -> io::Result<()> {
    let columns = io::stdout()
        .is_terminal()
        .then(crossterm::terminal::size)
        .and_then(Result::ok)
        .filter(|(columns, _)| *columns > 0);
    let width = columns.map_or(usize::MAX / 2, |(columns, _)| usize::from(columns).min(110));
    prose::lay_out(paragraphs, width).iter().try_for_each(|(_, line)| writeln!(out, "{line}"))
}
