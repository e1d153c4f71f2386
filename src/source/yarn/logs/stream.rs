//! Reads many logs, or whole logs, one after the other into a channel.

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::locate::AppLogs;
use super::server::LogLocation;
use super::target::{AppPart, LogTarget, TaskPlace};
use super::usual_file;
use crate::model::log::{LogExtent, LogHeading, LogPiece, LogSelection, LoggedFiles, LoggedTasks};
use crate::source::yarn::access::RequestError;
use crate::source::yarn::api::YarnApi;
use crate::source::yarn::wire::logs::LogFile;

/// How many tasks are located ahead of the one that is being read.
const LOCATED_AHEAD: usize = 8;
/// The files that a NodeManager writes when it launches a task. The script holds the task's environment.
const LAUNCH_FILES: [&str; 3] = ["launch_container.sh", "directory.info", "prelaunch.out"];

/// Sends the selected logs to `pieces`. A refusal ends the stream, and any other failure only leaves a gap in it.
pub async fn stream(
    api: &YarnApi,
    selection: &LogSelection,
    pieces: &mpsc::Sender<LogPiece>,
) -> Result<(), RequestError> {
    let target = LogTarget::parse(selection.target.raw())?;
    let logs = AppLogs::read(api, &target.app).await?;
    let main_task = logs.main_task(&target.part).await?;
    if selection.tasks == LoggedTasks::Master || matches!(target.part, AppPart::Task(_)) {
        let location = match logs.locate(&main_task, selection.node.as_ref()).await? {
            Ok(location) => location,
            Err(not_found) => return Err(logs.not_found_error(&main_task, not_found).await),
        };
        if let LoggedFiles::Named(name) = &selection.files {
            location.file_named(name)?;
        }
        return send_files(api, &location, selection, pieces).await;
    }
    let census = logs.all_tasks(&target.part).await?;
    let logs = &logs;
    let locate = |(task, place)| async move {
        let search = match place {
            TaskPlace::Located(location) => Ok(Ok(location)),
            TaskPlace::RanOn(node) => logs.locate(&task, node.as_ref()).await,
        };
        (task, search)
    };
    let mut searches = stream::iter(Vec::from_iter(census.tasks.into_iter().map(locate))).buffered(LOCATED_AHEAD);
    while let Some((task, search)) = searches.next().await.filter(|_| !pieces.is_closed()) {
        let why = match search {
            Ok(Ok(location)) => {
                send_files(api, &location, selection, pieces).await?;
                continue;
            }
            Ok(Err(not_found)) => not_found.why,
            Err(error) if error.is_refusal() => return Err(error),
            Err(error) => error.to_string(),
        };
        let _ = pieces.send(LogPiece::Gap(format!("the logs of {task} cannot be read: {why}").into())).await;
    }
    if let Some(gap) = census.gap {
        let _ = pieces.send(LogPiece::Gap(gap)).await;
    }
    Ok(())
}

async fn send_files(
    api: &YarnApi,
    location: &LogLocation,
    selection: &LogSelection,
    pieces: &mpsc::Sender<LogPiece>,
) -> Result<(), RequestError> {
    let likeliest = usual_file(&location.files);
    let is_selected = |file: &&LogFile| match &selection.files {
        LoggedFiles::Likeliest => Some(*file) == likeliest,
        LoggedFiles::Output => file.size != Some(0) && !LAUNCH_FILES.contains(&file.name.raw()),
        LoggedFiles::All => true,
        LoggedFiles::Named(name) => file.name == *name,
    };
    for file in location.files.iter().filter(is_selected) {
        let task = location.task.clone();
        let heading = LogHeading { task, node: location.node.clone(), file: file.name.clone(), bytes: file.size };
        if pieces.send(LogPiece::File(heading)).await.is_err() {
            break;
        }
        match send_text(api, location, file, selection.extent, pieces).await {
            Err(error) if error.is_refusal() => return Err(error),
            Err(error) => {
                let gap = format!("{} of {} is incomplete: {error}", file.name, location.task);
                let _ = pieces.send(LogPiece::Gap(gap.into())).await;
            }
            Ok(()) => {}
        }
    }
    Ok(())
}

async fn send_text(
    api: &YarnApi,
    location: &LogLocation,
    file: &LogFile,
    extent: LogExtent,
    pieces: &mpsc::Sender<LogPiece>,
) -> Result<(), RequestError> {
    match extent {
        LogExtent::NameOnly => Ok(()),
        LogExtent::Whole => location.send_whole(api, &file.name, pieces).await,
        LogExtent::Tail(bytes) => {
            let gone = || RequestError::Gone("the server no longer has it".into());
            let (_, text) = location.tail(api, file, bytes).await?.ok_or_else(gone)?;
            let _ = pieces.send(LogPiece::Bytes(text)).await;
            Ok(())
        }
    }
}
