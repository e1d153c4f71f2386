//! The routes that only the local scheduler serves: submitting commands, and reading their status and output.

use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::response::IntoResponse;

use super::ApiState;
use super::reply::{ApiError, ApiResult, json, parse_json};
use super::upload_budget::{Upload, UploadBudget};
use crate::local::Local;
use crate::local::api_types::TaskPage;
use crate::local::logs::LogFolder;
use crate::model::task::TaskId;
use crate::net::protocol::{AppQuery, LogQuery, OFFSET_HEADER, SubmitQuery};

const CHUNK_BYTES: u64 = 256 << 10;
/// How often a followed log is checked for new output.
const LOG_POLL_INTERVAL: Duration = Duration::from_millis(100);

impl ApiState {
    /// The local scheduler, or an error for the caller if this server plays a simulation.
    fn local(&self) -> Result<&Local, ApiError> {
        let why = "this server plays a simulation, and runs no commands; start one without --demo";
        self.local.as_ref().ok_or_else(|| ApiError(StatusCode::NOT_IMPLEMENTED, why.into()))
    }
}

pub async fn submit(
    State(api): State<ApiState>,
    Extension(budget): Extension<UploadBudget>,
    Query(query): Query<SubmitQuery>,
    request: Request,
) -> ApiResult {
    let Upload { body, permit: _held_until_stored } = budget.read(request).await?;
    api.session.gate.access().allow()?;
    let local = api.local()?;
    let job = parse_json("the job", body)?;
    if query.dry_run {
        return json(&local.preview(job).await?);
    }
    let app = local.submit(job).await?;
    tracing::info!(app = %app.id, "an app was submitted");
    Ok((StatusCode::CREATED, [(LOCATION, format!("/v1/apps/{}", app.id))], json(&app)?).into_response())
}

pub async fn app(State(api): State<ApiState>, Path(id): Path<String>, Query(query): Query<AppQuery>) -> ApiResult {
    json(&api.local()?.app(id.into(), query.wait.unwrap_or_default()).await?)
}

pub async fn tasks(State(api): State<ApiState>, Path(id): Path<String>, Query(page): Query<TaskPage>) -> ApiResult {
    if page.limit > TaskPage::LONGEST {
        return Err(ApiError::bad_request(format!(
            "a page has at most {} tasks; use ?from= for the next page",
            TaskPage::LONGEST
        )));
    }
    json(&api.local()?.tasks(id.into(), page).await?)
}

pub async fn task(State(api): State<ApiState>, Path(id): Path<String>) -> ApiResult {
    json(&api.local()?.task(id.into()).await?)
}

/// Streams a task's output. The reply's offset header says where in the output the body begins.
pub async fn log(State(api): State<ApiState>, Path(id): Path<String>, Query(query): Query<LogQuery>) -> ApiResult {
    let local = api.local()?.clone();
    let (task, folder) = local.log(id.into()).await?;
    let length = folder.length();
    let wanted = query.from.unwrap_or(length.saturating_sub(query.bytes.unwrap_or(u64::MAX)));
    let offset = folder.read(wanted, 0).map_or(wanted, |log| log.start());
    let stream = LogStream { local, task, folder, offset, end: (!query.follow).then_some(length) };
    let body = Body::from_stream(futures_util::stream::try_unfold(stream, LogStream::next));
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], [(OFFSET_HEADER, offset)], body).into_response())
}

/// Reads a task's log in chunks, for the body of a reply.
struct LogStream {
    local: Local,
    task: TaskId,
    folder: LogFolder,
    /// Where the next chunk begins.
    offset: u64,
    /// Where to stop. `None` while a task that is still running is being followed.
    end: Option<u64>,
}

impl LogStream {
    /// Reads the next chunk, waiting for it if the task is being followed. Returns `None` at the end.
    async fn next(mut self) -> Result<Option<(Vec<u8>, Self)>, axum::BoxError> {
        loop {
            let max_bytes = self.end.map_or(CHUNK_BYTES, |end| end.saturating_sub(self.offset).min(CHUNK_BYTES));
            let log = self.folder.read(self.offset, max_bytes)?;
            let ends_early = log.tail.is_empty() && self.end.is_some_and(|end| self.offset < end);
            // Breaking off the reply tells the reader that it is incomplete, without mixing a message of ours into the
            // task's output.
            if log.start() > self.offset || ends_early {
                return Err("a part of the log was removed while it was being read".into());
            }
            if !log.tail.is_empty() {
                self.offset = log.length;
                return Ok(Some((log.tail, self)));
            }
            if self.end.is_some() {
                return Ok(None);
            }
            if self.local.task(self.task.clone()).await?.state.is_over() {
                self.end = Some(self.folder.length());
                // A log that was removed in the meantime has a length of zero, which must not be mistaken for its end.
                // This call fails in that case.
                self.local.log(self.task.clone()).await?;
            } else {
                tokio::time::sleep(LOG_POLL_INTERVAL).await;
            }
        }
    }
}
