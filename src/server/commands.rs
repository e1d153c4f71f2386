//! What only a scheduler of real commands has: submissions, their results and their output.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::response::IntoResponse;

use super::Api;
use super::reply::{Problem, Reply, json, parse};
use crate::local::Local;
use crate::local::logs::LogFolder;
use crate::local::status::Page;
use crate::model::task::TaskId;
use crate::net::protocol::{AppQuery, LogQuery, OFFSET_HEADER, SubmitQuery};

const CHUNK_BYTES: u64 = 256 << 10;
const LOG_POLL: Duration = Duration::from_millis(100);

impl Api {
    fn local(&self) -> Result<&Local, Problem> {
        let why = "this server plays a simulation, and runs no commands; start one without --demo";
        self.local.as_ref().ok_or_else(|| Problem(StatusCode::NOT_IMPLEMENTED, why.into()))
    }
}

pub async fn submit(State(api): State<Api>, Query(query): Query<SubmitQuery>, body: Bytes) -> Reply {
    api.session.gate.access().allow()?;
    let local = api.local()?;
    let job = parse("the job", body)?;
    if query.dry_run {
        return json(&local.preview(job).await?);
    }
    let app = local.submit(job).await?;
    tracing::info!(app = %app.id, "an app was submitted");
    Ok((StatusCode::CREATED, [(LOCATION, format!("/v1/apps/{}", app.id))], json(&app)?).into_response())
}

pub async fn app(State(api): State<Api>, Path(id): Path<String>, Query(query): Query<AppQuery>) -> Reply {
    json(&api.local()?.app(id.into(), query.wait.unwrap_or_default()).await?)
}

pub async fn tasks(State(api): State<Api>, Path(id): Path<String>, Query(page): Query<Page>) -> Reply {
    if page.limit > Page::LONGEST {
        return Err(Problem::bad(format!("a page has at most {} tasks; go on with ?from=", Page::LONGEST)));
    }
    json(&api.local()?.tasks(id.into(), page).await?)
}

pub async fn task(State(api): State<Api>, Path(id): Path<String>) -> Reply {
    json(&api.local()?.task(id.into()).await?)
}

pub async fn log(State(api): State<Api>, Path(id): Path<String>, Query(query): Query<LogQuery>) -> Reply {
    let local = api.local()?.clone();
    let (task, folder) = local.log(id.into()).await?;
    let length = folder.length();
    let wanted = query.from.unwrap_or(length.saturating_sub(query.bytes.unwrap_or(u64::MAX)));
    let offset = folder.read(wanted, 0).map_or(wanted, |log| log.start());
    let tail = Tail { local, task, folder, offset, end: (!query.follow).then_some(length) };
    let body = Body::from_stream(futures_util::stream::try_unfold(tail, Tail::next));
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], [(OFFSET_HEADER, offset)], body).into_response())
}

struct Tail {
    local: Local,
    task: TaskId,
    folder: LogFolder,
    offset: u64,
    /// Unknown while the task is followed.
    end: Option<u64>,
}

impl Tail {
    async fn next(mut self) -> Result<Option<(Vec<u8>, Self)>, axum::BoxError> {
        loop {
            let most = self.end.map_or(CHUNK_BYTES, |end| end.saturating_sub(self.offset).min(CHUNK_BYTES));
            let log = self.folder.read(self.offset, most)?;
            let is_short = log.tail.is_empty() && self.end.is_some_and(|end| self.offset < end);
            // A reply that breaks off tells the reader that it is not whole, and no word of ours is mixed into it.
            if log.start() > self.offset || is_short {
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
                // A log that has been removed meanwhile has no length, which must not pass for its end.
                self.local.log(self.task.clone()).await?;
            } else {
                tokio::time::sleep(LOG_POLL).await;
            }
        }
    }
}
