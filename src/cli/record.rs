//! `schedtop record`: writes a cluster's activity to a file until it is stopped.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use super::invocation::Invocation;
use super::warn;
use crate::clock::wall_clock;
use crate::model::action::Access;
use crate::recording::{RotatingFile, Rotation};
use crate::session::{Session, recorder};
use crate::source::embedded::Simulated;
use crate::source::embedded::hub::FrameRetention;

/// The arguments of `schedtop record`.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("rotation").multiple(true))]
pub struct RecordArgs {
    /// The file to write. If it holds a recording of the same cluster, that recording is continued. No file is ever
    /// overwritten
    file: PathBuf,
    /// Stop after this long [default: at ctrl-c or SIGTERM]
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    length: Option<Duration>,
    /// Rotate to a new file when the current one reaches this size, such as 200MB
    #[arg(long, value_name = "SIZE", group = "rotation")]
    rotate_size: Option<bytesize::ByteSize>,
    /// Rotate to a new file when the current one reaches this age, such as 6h
    #[arg(long, value_name = "DURATION", group = "rotation", value_parser = humantime::parse_duration)]
    rotate_age: Option<Duration>,
    /// Keep only the newest N rotated files [default: all]
    #[arg(long, value_name = "N", requires = "rotation")]
    keep: Option<NonZeroUsize>,
    /// Record a simulated cluster. Give the name of a built-in scenario, or a scenario's TOML file
    #[arg(long, value_name = "SCENARIO", conflicts_with_all = ["url", "context", "hadoop_conf"])]
    demo: Option<Option<String>>,
}

pub async fn run(invocation: Invocation, arguments: RecordArgs) -> anyhow::Result<()> {
    let RecordArgs { file, length, rotate_size, rotate_age, keep, demo } = arguments;
    let session = match demo {
        Some(scenario) => {
            let source = Arc::new(Simulated::open(scenario.as_deref())?.start(FrameRetention::UntilRead));
            Session::new(source, Access::ReadOnly, None, &invocation.settings)
        }
        None => invocation.session()?,
    };
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    // Ignore SIGHUP, so that recording outlives the terminal that started it. Ignore SIGXFSZ, so that reaching a limit
    // on file size fails the write, as a full disk does.
    let _ignored_signals = [listen(SignalKind::hangup())?, listen(SignalKind::from_raw(Signal::XFSZ.as_raw()))?];
    let stop = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    let rotation = Rotation { bytes: rotate_size.map(|size| size.as_u64()), age: rotate_age, keep };
    let output = RotatingFile::open(&file, &session.name(), rotation, wall_clock())?;
    let preposition = if output.end().is_some() { "at the end of" } else { "to" };
    let until = length.map_or("until ctrl-c".into(), |length| format!("for {}", humantime::format_duration(length)));
    warn(&format!("recording {} {preposition} {} {until}", session.name(), file.display()));
    recorder::record(&session, output, length, stop, warn).await?;
    Ok(())
}
