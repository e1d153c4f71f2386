//! `schedtop logs`.

use std::io::Write;
use std::time::Duration;

use anyhow::bail;

use super::invocation::{Invocation, require};
use super::warn;
use crate::model::interest::Interest;
use crate::model::log::{Log, LogRequest};
use crate::model::node::NodeId;
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::text::{Text, is_unprintable};
use crate::source::local::logs::FILE;
use crate::source::local::status::{Page, Stage, TaskStatus};
use crate::source::lookup::find_nodes;
use crate::source::remote::client::{Client, ClientError, read_more};
use crate::source::remote::protocol::{LogQuery, OFFSET_HEADER};
use crate::source::session::Session;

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
    if let Some(server) = invocation.target()?.server().await? {
        return of_commands(&server, &arguments, out).await;
    }
    let session = invocation.session()?;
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
    let mut printed = print_from(&first, first.start(), out)?;
    if !arguments.follow || first.is_final {
        return Ok(());
    }
    // The choice of file must not change under us, and the cluster forgets where an ended task ran.
    request = LogRequest { file: Some(first.file), node: first.node, ..request };
    subscription.interests.send_replace([Interest::Log(request.clone())].into());
    let mut last_problem = None;
    while subscription.advance(&mut snapshot).await {
        let Some(reading) = snapshot.logs.get(&request) else { continue };
        let problem = reading.status.problem().cloned();
        problem.iter().filter(|_| problem != last_problem).for_each(|why| warn(why.raw()));
        last_problem = problem;
        match (&reading.status, reading.get()) {
            (Status::Unsupported(_), _) => break,
            (_, Some(log)) => printed = print_from(log, printed, out)?,
            _ => {}
        }
        if reading.get().is_some_and(|log| log.is_final) {
            break;
        }
    }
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
fn print_from(log: &Log, offset: u64, out: &mut dyn Write) -> std::io::Result<u64> {
    if offset < log.start() {
        warn(&format!("{} bytes went by between two reads; raise --bytes", log.start() - offset));
    }
    // A log that has shrunk was started again.
    let text = log.from(if offset > log.length { 0 } else { offset });
    print(&text, out).map(|()| log.length)
}

fn print(text: &str, out: &mut dyn Write) -> std::io::Result<()> {
    out.write_all(text.replace(|c| is_unprintable(c) && c != '\n' && c != '\t', "").as_bytes())?;
    out.flush()
}

async fn of_commands(server: &Client, arguments: &Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    if let Some(file) = arguments.file.as_ref().filter(|file| ![FILE, "stdout", "stderr"].contains(&file.as_str())) {
        bail!("{file}: no such log; a command has one, `{FILE}`, with both its standard output and its errors");
    }
    let query = LogQuery { bytes: arguments.bytes, follow: arguments.follow };
    if !arguments.task.starts_with("app-") {
        return of_command(server, &arguments.task, &query, out).await;
    }
    let mut page = Page::default();
    loop {
        let tasks: Vec<TaskStatus> = server.get(&["apps", &arguments.task, "tasks"], &page).await?;
        let is_one_of_many = page.from > 0 || tasks.len() > 1;
        let may_have_output = |task: &&TaskStatus| {
            task.logged_bytes > 0 || task.state == Stage::Running || (query.follow && !task.state.is_over())
        };
        for task in tasks.iter().filter(may_have_output) {
            if is_one_of_many {
                warn(&format!("{}, index {}:", task.id, task.index));
            }
            match of_command(server, task.id.raw(), &query, out).await {
                Err(error) if error.downcast_ref().is_some_and(ClientError::is_gone) => warn(&error.to_string()),
                result => result?,
            }
        }
        if tasks.len() < page.limit as usize {
            return Ok(());
        }
        page.from += page.limit;
    }
}

async fn of_command(server: &Client, task: &str, query: &LogQuery, out: &mut dyn Write) -> anyhow::Result<()> {
    let (mut response, mut unprinted) = (server.open(&["tasks", task, "log"], query).await?, Vec::new());
    if let Some(skipped) =
        response.headers().get(OFFSET_HEADER).filter(|offset| *offset != "0" && query.bytes.is_none())
    {
        warn(&format!("its first {} bytes were not kept; see --log-per-task", skipped.to_str()?));
    }
    while read_more(&mut response, &mut unprinted).await? {
        // A character may be split between two chunks.
        let held_back = unprinted.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        print(&String::from_utf8_lossy(unprinted.drain(..unprinted.len() - held_back).as_slice()), out)?;
    }
    Ok(print(&String::from_utf8_lossy(&unprinted), out)?)
}
