//! `schedtop logs`.

use std::io::Write;

use super::invocation::{Invocation, require};
use super::warn;
use crate::model::interest::Interest;
use crate::model::log::{Log, LogRequest};
use crate::model::snapshot::Snapshot;
use crate::model::table::Status;
use crate::model::text::is_unprintable;

#[derive(clap::Args)]
pub struct Arguments {
    task: String,
    /// Which of its logs [default: the first of syslog, stderr and stdout that has anything in it]
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// How much of its end to read, up to 4 MiB
    #[arg(long, value_name = "N", default_value_t = 64 << 10, value_parser = clap::value_parser!(u64).range(1..=4 << 20))]
    bytes: u64,
    /// Keep printing what is added, until the log is gone
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(invocation: &Invocation, arguments: Arguments, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut request = LogRequest {
        task: arguments.task.into(),
        node: None,
        file: arguments.file.map(Into::into),
        bytes: arguments.bytes,
    };
    let mut subscription = invocation.session()?.subscribe([Interest::Log(request.clone())].into());
    let mut snapshot = Snapshot::default();
    subscription.settle(&mut snapshot).await;
    require(&snapshot, &[Interest::Log(request.clone())])?;
    let first = snapshot.logs.get(&request).and_then(|reading| reading.get()).cloned().unwrap_or_default();
    if request.file.is_none() {
        let files: Vec<_> = first.files.iter().map(ToString::to_string).collect();
        warn(&format!("this is {}; --file chooses among {}", first.file, files.join(", ")));
    }
    let mut printed = print_from(&first, first.start(), out)?;
    if !arguments.follow {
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
    }
    Ok(())
}

/// Returns how far the log has now been printed.
fn print_from(log: &Log, offset: u64, out: &mut dyn Write) -> std::io::Result<u64> {
    if offset < log.start() {
        warn(&format!("{} bytes went by between two reads; raise --bytes", log.start() - offset));
    }
    // A log that has shrunk was started again.
    let text = log.from(if offset > log.length { 0 } else { offset });
    out.write_all(text.replace(|c| is_unprintable(c) && c != '\n' && c != '\t', "").as_bytes())?;
    out.flush().map(|()| log.length)
}
