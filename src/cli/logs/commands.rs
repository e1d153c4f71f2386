//! The output of the commands on a schedtop server.

use anyhow::{bail, ensure};

use super::Arguments;
use super::printer::Printer;
use crate::cli::patience::Patience;
use crate::cli::warn;
use crate::local::logs::FILE;
use crate::local::status::{Page, Stage, TaskStatus};
use crate::model::units::counted;
use crate::net::client::{Client, ClientError, read_more};
use crate::net::protocol::{LogQuery, OFFSET_HEADER};

/// It prints all that there is, and then fails if that is not all that was written.
pub async fn print(server: &Client, arguments: &Arguments, out: &mut Printer<'_>) -> anyhow::Result<()> {
    if let Some(file) = arguments.file.as_ref().filter(|file| ![FILE, "stdout", "stderr"].contains(&file.as_str())) {
        bail!("{file}: no such log; a command has one, `{FILE}`, with both its standard output and its errors");
    }
    if arguments.task.starts_with("app-") {
        return of_app(server, arguments, out).await;
    }
    let task: TaskStatus = server.get(&["tasks", &arguments.task], &()).await?;
    match of_task(server, &task, arguments, out).await? {
        Some(loss) => bail!("{loss}"),
        None => Ok(()),
    }
}

async fn of_app(server: &Client, arguments: &Arguments, out: &mut Printer<'_>) -> anyhow::Result<()> {
    let mut page = Page::default();
    let mut incomplete = 0_u64;
    loop {
        let tasks: Vec<TaskStatus> = server.get(&["apps", &arguments.task, "tasks"], &page).await?;
        let is_one_of_many = page.from > 0 || tasks.len() > 1;
        let may_have_output = |task: &&TaskStatus| {
            task.logged_bytes > 0 || task.state == Stage::Running || (arguments.follow && !task.state.is_over())
        };
        for task in tasks.iter().filter(may_have_output) {
            if is_one_of_many {
                warn(&format!("{}, index {}:", task.id, task.index));
            }
            if let Some(loss) = of_task(server, task, arguments, out).await? {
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

/// Gives what is missing from the log, if anything is.
async fn of_task(
    server: &Client,
    task: &TaskStatus,
    arguments: &Arguments,
    out: &mut Printer<'_>,
) -> anyhow::Result<Option<String>> {
    let query =
        LogQuery { bytes: arguments.bytes, from: arguments.bytes.is_none().then_some(0), follow: arguments.follow };
    let mut reading = Reading { server, task, query, missed_bytes: 0 };
    let mut patience = Patience::default();
    let latest = loop {
        let reached = reading.query.from;
        match reading.go_on(out).await.map_err(anyhow::Error::downcast::<ClientError>) {
            Ok(latest) => break latest,
            Err(Ok(error)) if error.is_gone() => return Ok(Some(error.to_string())),
            Err(Ok(error)) => {
                if matches!(error, ClientError::BrokenOff) && (arguments.follow || reading.query.from != reached) {
                    patience.heard();
                }
                patience.bear(error).await?;
            }
            Err(Err(other)) => return Err(other),
        }
    };
    let missed = (reading.missed_bytes > 0).then(|| format!("{} were not kept", counted(reading.missed_bytes, "byte")));
    let reasons: Vec<_> = latest.log_loss.map(|why| why.to_string()).into_iter().chain(missed).collect();
    Ok((!reasons.is_empty()).then(|| format!("the output of {} is incomplete: {}", task.id, reasons.join("; "))))
}

/// One task's log, and how far it has been printed.
struct Reading<'a> {
    server: &'a Client,
    task: &'a TaskStatus,
    query: LogQuery,
    missed_bytes: u64,
}

impl Reading<'_> {
    /// Prints the rest, and gives the task as it then stands.
    async fn go_on(&mut self, out: &mut Printer<'_>) -> anyhow::Result<TaskStatus> {
        let id = self.task.id.raw();
        let mut response = self.server.open(&["tasks", id, "log"], &self.query).await?;
        let offset = response.headers().get(OFFSET_HEADER).and_then(|offset| offset.to_str().ok()?.parse::<u64>().ok());
        let mut reached = offset.unwrap_or_default();
        self.missed_bytes += self.query.from.replace(reached).map_or(0, |wanted| reached.saturating_sub(wanted));
        let mut part = Vec::new();
        while read_more(&mut response, &mut part).await? {
            out.print(&part)?;
            reached += part.len() as u64;
            self.query.from = Some(reached);
            part.clear();
        }
        Ok(if self.task.state.is_over() { self.task.clone() } else { self.server.get(&["tasks", id], &()).await? })
    }
}
