//! `schedtop logs`: prints a task's log, from a cluster or from a schedtop server.

mod from_server;
mod printer;

use std::io::Write;
use std::time::Duration;

use anyhow::{bail, ensure};

use self::printer::LogPrinter;
use super::invocation::{Invocation, require_fresh};
use super::warn;
use crate::model::interest::Interest;
use crate::model::log::{Log, LogRequest};
use crate::model::node::NodeId;
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::text::Text;
use crate::model::units::counted;
use crate::session::Session;
use crate::source::planning::lookup::find_nodes;

/// The arguments of `schedtop logs`.
#[derive(clap::Args)]
pub struct LogsArgs {
    /// A task's id, or any text or address that contains a YARN container id. On a schedtop server, an application's id
    /// prints the log of each of its tasks
    task: String,
    /// Which log file to print [default: the first of syslog, stderr and stdout that is not empty]
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// The node that the task ran on. Without this, schedtop may have to ask every node for the log of a task that has
    /// ended
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    /// How many bytes to read from the end of the log, up to 4 MiB [default: 65536, or the whole log on a schedtop
    /// server]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=4 << 20))]
    bytes: Option<u64>,
    /// Keep printing new output until the task ends or its log is removed
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(invocation: &Invocation, arguments: LogsArgs, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut printer = LogPrinter::new(out);
    let result = match invocation.target()?.server().await? {
        Some(server) => from_server::print(&server, &arguments, &mut printer).await,
        None => print_from_cluster(invocation.session()?, arguments, &mut printer).await,
    };
    printer.finish()?;
    result
}

/// Prints a log from a source that gives only the end of the log at each read, as YARN does.
async fn print_from_cluster(session: Session, arguments: LogsArgs, out: &mut LogPrinter<'_>) -> anyhow::Result<()> {
    let node = match &arguments.node {
        Some(name) => Some(node_named(&session, name).await?),
        None => None,
    };
    let mut request = LogRequest {
        task: arguments.task.into(),
        node,
        file: arguments.file.map(Into::into),
        bytes: arguments.bytes.unwrap_or(64 << 10),
    };
    let mut subscription = session.subscribe([Interest::Log(request.clone())].into());
    let mut snapshot = Snapshot::default();
    subscription.wait_until_loaded(&mut snapshot).await;
    require_fresh(&snapshot, &[Interest::Log(request.clone())])?;
    let first = snapshot.logs.get(&request).and_then(|reading| reading.get()).cloned().unwrap_or_default();
    if request.file.is_none() {
        let files: Vec<_> = first.files.iter().map(ToString::to_string).collect();
        warn(&format!("this is {}; use --file to choose one of {}", first.file, files.join(", ")));
    }
    if first.start() > 0 && arguments.bytes.is_none() {
        warn(&format!("this is the end of a log of {}; use --bytes to read more", counted(first.length, "byte")));
    }
    let mut printed = print_from(&first, first.start(), out)?;
    if !arguments.follow || first.is_final {
        return Ok(());
    }
    // Name the file and the node from now on. Otherwise the source could switch to another file, and the cluster
    // forgets where a task ran once it has ended.
    request = LogRequest { file: Some(first.file), node: first.node, ..request };
    subscription.interests.send_replace([Interest::Log(request.clone())].into());
    let mut last_problem = None;
    let mut missed = 0;
    while subscription.advance(&mut snapshot).await {
        let Some(reading) = snapshot.logs.get(&request) else { continue };
        let problem = reading.status.problem().cloned();
        problem.iter().filter(|_| problem != last_problem).for_each(|why| warn(why.raw()));
        last_problem = problem;
        match (&reading.status, reading.get()) {
            (Status::Unsupported(_), _) => break,
            (_, Some(log)) => {
                missed += log.start().saturating_sub(printed);
                printed = print_from(log, printed, out)?;
            }
            _ => {}
        }
        if reading.get().is_some_and(|log| log.is_final) {
            break;
        }
    }
    ensure!(missed == 0, "{} of the log were missed between reads; raise --bytes", counted(missed, "byte"));
    Ok(())
}

async fn node_named(session: &Session, name: &str) -> anyhow::Result<NodeId> {
    let snapshot = session.read([Interest::Nodes].into(), Duration::ZERO).await;
    require_fresh(&snapshot, &[Interest::Nodes])?;
    let nodes: Vec<_> = snapshot.nodes.iter().cloned().collect();
    match find_nodes(&[name.into()], &nodes).0.as_slice() {
        [only] => Ok(only.id.clone()),
        [] => bail!(
            "{}: no such node; `schedtop get nodes` lists them, or leave out --node to ask every node",
            Text::from(name)
        ),
        _ => bail!("{} has several nodes; give the id of one", Text::from(name)),
    }
}

/// Prints `log` from `offset` onwards. Returns the offset up to which the log has now been printed.
fn print_from(log: &Log, offset: u64, out: &mut LogPrinter) -> std::io::Result<u64> {
    if offset < log.start() {
        warn(&format!("{} bytes were missed between two reads; raise --bytes", log.start() - offset));
    }
    // A log that is shorter than before has been restarted, so print it from the beginning.
    out.print(log.bytes_from(if offset > log.length { 0 } else { offset })).map(|()| log.length)
}
