//! Prints the output of commands that run on a schedtop server.

use anyhow::{bail, ensure};

use super::LogsArgs;
use super::in_stream::begin_file;
use super::printer::LogPrinter;
use crate::cli::retry::RetryWindow;
use crate::cli::warn;
use crate::local::api_types::{TaskPage, TaskStage, TaskStatus};
use crate::local::logs::FILE;
use crate::model::log::{LogExtent, LogHeading};
use crate::model::units::counted;
use crate::net::client::{Client, ClientError, read_more};
use crate::net::protocol::{LogQuery, OFFSET_HEADER};

/// Prints the log of one task, or of every task of an app. If part of a log was lost, prints what is left and then
/// fails.
pub async fn print(server: &Client, arguments: &LogsArgs, out: &mut LogPrinter<'_>) -> anyhow::Result<()> {
    if let Some(file) = arguments.file.as_ref().filter(|file| ![FILE, "stdout", "stderr"].contains(&file.as_str())) {
        bail!(
            "{file}: no such log; a command has one log, `{FILE}`, which holds its standard output and standard error"
        );
    }
    if arguments.task.starts_with("app-") {
        return print_app(server, arguments, out).await;
    }
    let task: TaskStatus = server.get(&["tasks", &arguments.task], &()).await?;
    match print_task(server, &task, arguments, out).await? {
        Some(loss) => bail!("{loss}"),
        None => Ok(()),
    }
}

/// Prints the log of each task of an app in turn. With several tasks, each one is named on standard error first.
async fn print_app(server: &Client, arguments: &LogsArgs, out: &mut LogPrinter<'_>) -> anyhow::Result<()> {
    let mut page = TaskPage::default();
    let mut incomplete = 0_u64;
    loop {
        let tasks: Vec<TaskStatus> = server.get(&["apps", &arguments.task, "tasks"], &page).await?;
        let is_one_of_many = page.from > 0 || tasks.len() > 1;
        let may_have_output = |task: &&TaskStatus| {
            task.logged_bytes > 0 || task.state == TaskStage::Running || (arguments.follow && !task.state.is_over())
        };
        for task in tasks.iter().filter(may_have_output) {
            if is_one_of_many && !arguments.list && !out.is_searching() {
                warn(&format!("{}, index {}:", task.id, task.index));
            }
            if let Some(loss) = print_task(server, task, arguments, out).await? {
                warn(&loss);
                incomplete += 1;
            }
        }
        if tasks.len() < page.limit as usize {
            break;
        }
        page.from += page.limit;
    }
    ensure!(incomplete == 0, "the output of {} is incomplete; see above", counted(incomplete, "task"));
    Ok(())
}

/// Prints one task's log, and resumes if the connection breaks. Returns a description of what is missing from the log,
/// if anything is.
async fn print_task(
    server: &Client,
    task: &TaskStatus,
    arguments: &LogsArgs,
    out: &mut LogPrinter<'_>,
) -> anyhow::Result<Option<String>> {
    if arguments.list {
        let bytes = Some(task.logged_bytes).filter(|_| task.state.is_over());
        let heading = LogHeading { task: task.id.clone(), node: None, file: FILE.into(), bytes };
        begin_file(&heading, LogExtent::NameOnly, out)?;
        return Ok(None);
    }
    out.begin_file(task.id.to_string())?;
    let query =
        LogQuery { bytes: arguments.bytes, from: arguments.bytes.is_none().then_some(0), follow: arguments.follow };
    let mut reader = ServerLogReader { server, task, query, missed_bytes: 0 };
    let mut retry = RetryWindow::default();
    let latest = loop {
        let position = reader.query.from;
        match reader.print_rest(out).await.map_err(anyhow::Error::downcast::<ClientError>) {
            Ok(latest) => break latest,
            Err(Ok(error)) if error.is_gone() => return Ok(Some(error.to_string())),
            Err(Ok(error)) => {
                // A reply that made progress, or that followed a quiet task, shows that the server was up.
                if matches!(error, ClientError::BrokenOff) && (arguments.follow || reader.query.from != position) {
                    retry.reset();
                }
                retry.wait_to_retry(error).await?;
            }
            Err(Err(other)) => return Err(other),
        }
    };
    let missed = (reader.missed_bytes > 0).then(|| format!("{} were not kept", counted(reader.missed_bytes, "byte")));
    let reasons: Vec<_> = latest.log_loss.map(|why| why.to_string()).into_iter().chain(missed).collect();
    Ok((!reasons.is_empty()).then(|| format!("the output of {} is incomplete: {}", task.id, reasons.join("; "))))
}

/// Reads one task's log, and remembers how far it has been printed.
struct ServerLogReader<'a> {
    server: &'a Client,
    task: &'a TaskStatus,
    query: LogQuery,
    /// How many bytes the server had already discarded when they were asked for.
    missed_bytes: u64,
}

impl ServerLogReader<'_> {
    /// Prints the rest of the log, and returns the task's latest status.
    async fn print_rest(&mut self, out: &mut LogPrinter<'_>) -> anyhow::Result<TaskStatus> {
        let id = self.task.id.raw();
        let mut response = self.server.open(&["tasks", id, "log"], &self.query).await?;
        let offset = response.headers().get(OFFSET_HEADER).and_then(|offset| offset.to_str().ok()?.parse::<u64>().ok());
        let mut position = offset.unwrap_or_default();
        self.missed_bytes += self.query.from.replace(position).map_or(0, |wanted| position.saturating_sub(wanted));
        let mut chunk = Vec::new();
        while read_more(&mut response, &mut chunk).await? {
            out.print(&chunk)?;
            position += chunk.len() as u64;
            self.query.from = Some(position);
            chunk.clear();
        }
        Ok(if self.task.state.is_over() { self.task.clone() } else { self.server.get(&["tasks", id], &()).await? })
    }
}
