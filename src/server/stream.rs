//! A snapshot and then deltas, one line of JSON for each frame.
//!
//! A line is made only when the connection can take it, so a slow reader gets fewer and longer ones.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::Api;
use super::reply::{Problem, Reply, parse};
use crate::model::interest::{Interest, Interests};
use crate::model::log::{Log, LogRequest};
use crate::model::snapshot::Delta;
use crate::model::table::Reading;
use crate::net::protocol::{Cursor, Position, StreamQuery};
use crate::net::state_dir::TokenKind;
use crate::source::embedded::hub::{Item, Reader};

const MOST_INTERESTS: usize = 64;
/// Each log and each list of tasks is held in memory and kept fresh for as long as anyone follows it.
const MOST_LOGS: usize = 4;
/// With this many interests followed in all, only the full token may add another.
const MOST_FOLLOWED: usize = 96;

struct Lines {
    reader: Reader,
    /// How far each log has been sent.
    logs: BTreeMap<LogRequest, u64>,
}

pub async fn stream(
    State(api): State<Api>,
    Extension(token): Extension<TokenKind>,
    Query(query): Query<StreamQuery>,
) -> Reply {
    let interests: Option<Interests> = query.interests.map(|text| parse("interests", text)).transpose()?;
    let interests = interests.unwrap_or_else(Interest::overview);
    let logs = interests.iter().filter(|interest| matches!(interest, Interest::Log(_))).count();
    if interests.len() > MOST_INTERESTS || logs > MOST_LOGS {
        return Err(Problem::bad(format!("a stream has at most {MOST_INTERESTS} interests, and {MOST_LOGS} logs")));
    }
    if token != TokenKind::Full && api.hub.followed_with(&interests).is_some_and(|followed| followed > MOST_FOLLOWED) {
        let why = "too many logs and lists of tasks are being followed; try again when one has been closed";
        return Err(Problem(StatusCode::SERVICE_UNAVAILABLE, why.into()));
    }
    let held = query.held.map(|text| parse("held", text)).transpose()?.unwrap_or_else(|| interests.clone());
    let after = query.after.map(|text| parse("after", text)).transpose()?;
    let reader = api.hub.reader(interests, after.map(|cursor| Position { cursor, interests: held }));
    let lines = futures_util::stream::unfold(Lines { reader, logs: BTreeMap::new() }, Lines::next);
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

impl Lines {
    async fn next(mut self) -> Option<(Result<String, Infallible>, Self)> {
        let (Cursor { epoch, serial }, items) = self.reader.next().await?;
        let items: Vec<_> = items.into_iter().map(|item| self.shortened(item)).collect();
        let deltas = items.iter().map(|item| item.json()).collect::<Option<Vec<_>>>()?.join(",");
        Some((Ok(format!("{{\"cursor\":{{\"epoch\":{epoch},\"serial\":{serial}}},\"deltas\":[{deltas}]}}\n")), self))
    }

    /// Of a log, only what this reader has not had.
    fn shortened(&mut self, item: Arc<Item>) -> Arc<Item> {
        match &item.delta {
            Delta::Reset => self.logs.clear(),
            Delta::Forget(Interest::Log(request)) => drop(self.logs.remove(request)),
            Delta::Log(request, Reading { value: Some(log), status }) => {
                let sent = self.logs.insert(request.clone(), log.length);
                let known = sent.and_then(|sent| usize::try_from(sent.checked_sub(log.start())?).ok());
                if let Some(added) = known.and_then(|known| log.tail.get(known..)) {
                    let node = log.node.clone();
                    let files = log.files.clone();
                    let file = log.file.clone();
                    let log =
                        Log { node, files, file, length: log.length, tail: added.to_vec(), is_final: log.is_final };
                    return Item::new(Delta::Log(request.clone(), Reading::new(log, status.clone())));
                }
            }
            _ => {}
        }
        item
    }
}
