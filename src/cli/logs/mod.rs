//! `schedtop logs`.

mod commands;
mod printer;

use std::io::Write;
use std::time::Duration;

use anyhow::{bail, ensure};

use self::printer::Printer;
use super::invocation::{Invocation, require};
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

#[derive(clap::Args)]
pub struct Arguments {
    /// A task, or any text or address with a container's id in it; on a schedtop server also an app, for each of its tasks in turn
    task: String,
    /// Which of its logs [default: the first of syslog, stderr and stdout that has anything in it]
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// Where it ran, which saves asking every node for the log of a task that has ended
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    /// How much of its end to read, up to 4 MiB [default: 65536, or all that a schedtop server has]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=4 << 20))]
    bytes: Option<u64>,
    /// Keep printing what is added, until the task has ended or its log is gone
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(invocation: &Invocation, arguments: Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut printer = Printer::new(out);
    let result = match invocation.target()?.server().await? {
        Some(server) => commands::print(&server, &arguments, &mut printer).await,
        None => from_cluster(invocation.session()?, arguments, &mut printer).await,
    };
    printer.finish()?;
    result
}

async fn from_cluster(session: Session, arguments: Arguments, out: &mut Printer<'_>) -> anyhow::Result<()> {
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
    subscription.settle(&mut snapshot).await;
    require(&snapshot, &[Interest::Log(request.clone())])?;
    let first = snapshot.logs.get(&request).and_then(|reading| reading.get()).cloned().unwrap_or_default();
    if request.file.is_none() {
        let files: Vec<_> = first.files.iter().map(ToString::to_string).collect();
        warn(&format!("this is {}; --file chooses among {}", first.file, files.join(", ")));
    }
    if first.start() > 0 && arguments.bytes.is_none() {
        warn(&format!("this is the end of a log of {}; --bytes reads more", counted(first.length, "byte")));
    }
    let mut printed = print_from(&first, first.start(), out)?;
    if !arguments.follow || first.is_final {
        return Ok(());
    }
    // The choice of file must not change under us, and the cluster forgets where an ended task ran.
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
    ensure!(missed == 0, "{} of the log went by between reads; raise --bytes", counted(missed, "byte"));
    Ok(())
}

async fn node_named(session: &Session, name: &str) -> anyhow::Result<NodeId> {
    let snapshot = session.read([Interest::Nodes].into(), Duration::ZERO).await;
    require(&snapshot, &[Interest::Nodes])?;
    let nodes: Vec<_> = snapshot.nodes.iter().cloned().collect();
    match find_nodes(&[name.into()], &nodes).0.as_slice() {
        [only] => Ok(only.id.clone()),
        [] => bail!(
            "{}: no such node; `schedtop get nodes` lists them, and without --node all are asked",
            Text::from(name)
        ),
        _ => bail!("{} has several nodes; give the id of one", Text::from(name)),
    }
}

/// Returns how far the log has now been printed.
fn print_from(log: &Log, offset: u64, out: &mut Printer) -> std::io::Result<u64> {
    if offset < log.start() {
        warn(&format!("{} bytes went by between two reads; raise --bytes", log.start() - offset));
    }
    // A log that has shrunk was started again.
    out.print(log.bytes_from(if offset > log.length { 0 } else { offset })).map(|()| log.length)
}
