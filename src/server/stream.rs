//! Serves `/v1/stream`: a snapshot and then deltas, as lines of JSON.
//!
//! A line is built only when the connection can take it, so a slow reader gets fewer and longer lines.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::ApiState;
use super::reply::{ApiError, ApiResult, parse_json};
use crate::model::interest::{Interest, Interests};
use crate::model::log::{Log, LogRequest};
use crate::model::snapshot::Delta;
use crate::model::table::Reading;
use crate::net::protocol::{StreamCursor, StreamPosition, StreamQuery};
use crate::net::state_dir::TokenKind;
use crate::source::embedded::hub::{HubReader, SharedDelta};

/// How many interests one stream may have.
const MAX_INTERESTS: usize = 64;
/// How many logs one stream may follow. Each log and each list of tasks is held in memory, and kept fresh, for as long
/// as anyone follows it.
const MAX_LOGS: usize = 4;
/// When all streams together follow this many interests, only the full token may add another.
const MAX_FOLLOWED: usize = 96;

/// Turns what the hub publishes into the lines of one caller's stream.
struct StreamWriter {
    reader: HubReader,
    /// How far each log has been sent.
    logs: BTreeMap<LogRequest, u64>,
}

pub async fn stream(
    State(api): State<ApiState>,
    Extension(token): Extension<TokenKind>,
    Query(query): Query<StreamQuery>,
) -> ApiResult {
    let interests: Option<Interests> = query.interests.map(|text| parse_json("interests", text)).transpose()?;
    let interests = interests.unwrap_or_else(Interest::overview);
    let logs = interests.iter().filter(|interest| matches!(interest, Interest::Log(_))).count();
    if interests.len() > MAX_INTERESTS || logs > MAX_LOGS {
        return Err(ApiError::bad_request(format!(
            "a stream has at most {MAX_INTERESTS} interests, and {MAX_LOGS} logs"
        )));
    }
    if token != TokenKind::Full
        && api.hub.interest_count_with(&interests).is_some_and(|followed| followed > MAX_FOLLOWED)
    {
        let why = "too many logs and lists of tasks are being followed; try again when one has been closed";
        return Err(ApiError(StatusCode::SERVICE_UNAVAILABLE, why.into()));
    }
    let held = query.held.map(|text| parse_json("held", text)).transpose()?.unwrap_or_else(|| interests.clone());
    let after = query.after.map(|text| parse_json("after", text)).transpose()?;
    let reader = api.hub.reader(interests, after.map(|cursor| StreamPosition { cursor, interests: held }));
    let lines = futures_util::stream::unfold(StreamWriter { reader, logs: BTreeMap::new() }, StreamWriter::next);
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

impl StreamWriter {
    /// Waits for the next line. Returns `None` when the hub has stopped.
    async fn next(mut self) -> Option<(Result<String, Infallible>, Self)> {
        let (StreamCursor { epoch, serial }, items) = self.reader.next().await?;
        let items: Vec<_> = items.into_iter().map(|item| self.without_sent_log(item)).collect();
        let deltas = items.iter().map(|item| item.json()).collect::<Option<Vec<_>>>()?;
        // A snapshot can take tens of MiB, so the line is copied together only once.
        let start = format!("{{\"cursor\":{{\"epoch\":{epoch},\"serial\":{serial}}},\"deltas\":[");
        let separated = deltas.into_iter().flat_map(|delta| [",", delta]).skip(1);
        let parts: Vec<&str> = [start.as_str()].into_iter().chain(separated).chain(["]}\n"]).collect();
        Some((Ok(parts.concat()), self))
    }

    /// If `item` holds a log, removes the part that this reader has already been sent.
    fn without_sent_log(&mut self, item: Arc<SharedDelta>) -> Arc<SharedDelta> {
        match &item.delta {
            Delta::Reset => self.logs.clear(),
            Delta::Forget(Interest::Log(request)) => {
                self.logs.remove(request);
            }
            Delta::Log(request, Reading { value: Some(log), status }) => {
                let sent = self.logs.insert(request.clone(), log.length);
                let already_sent = sent.and_then(|sent| usize::try_from(sent.checked_sub(log.start())?).ok());
                if let Some(added) = already_sent.and_then(|already_sent| log.tail.get(already_sent..)) {
                    let node = log.node.clone();
                    let files = log.files.clone();
                    let file = log.file.clone();
                    let task = log.task.clone();
                    let log = Log { task, node, files, file, tail: added.to_vec(), ..**log };
                    return SharedDelta::new(Delta::Log(request.clone(), Reading::new(log, status.clone())));
                }
            }
            _ => {}
        }
        item
    }
}
