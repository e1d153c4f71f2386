//! Parses a NodeManager's list of a container's logs, and strips the header and footer from a log's text.

use std::sync::LazyLock;

use regex::Regex;

use super::Document;
use super::lenient::object;
use crate::model::text::Text;
use crate::source::yarn::access::{RequestError, RestReply};

static LISTED_FILE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r">([^<>]+) : Total file length is (\d+) bytes").ok());

object! {
    /// Any level of a NodeManager's list of a container's logs.
    pub struct LogFiles {
        "containerLogsInfo" | "containerLogInfo" => parts: Vec<LogFiles>,
        "logAggregationType" => place: Option<String>,
        "fileName" => name: Option<String>,
        "fileSize" => size: Option<i64>,
    }
}

/// One of a task's logs on its node's disk.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogFile {
    pub name: Text,
    pub size: Option<i64>,
}

impl Document for LogFiles {
    type Content = Vec<LogFile>;

    fn content(self) -> Option<Vec<LogFile>> {
        // The node lists the aggregated copies too, but serves none whose original has gone.
        if self.place.as_deref() == Some("AGGREGATED") {
            return Some(Vec::new());
        }
        let own = self.name.map(|name| LogFile { name: name.into(), size: self.size });
        Some(own.into_iter().chain(self.parts.into_iter().filter_map(Document::content).flatten()).collect())
    }
}

/// The files on a NodeManager's web page for a container. The page is sent with 200 even when it is a refusal.
pub fn files_on_page(reply: &RestReply) -> Result<Vec<LogFile>, RequestError> {
    let page = String::from_utf8_lossy(&reply.body);
    if page.contains("is not authorized to view") {
        let message = "this user may not view the app's logs; give --user its owner or an admin".into();
        return Err(RequestError::Forbidden { server: reply.server.clone(), message });
    }
    let listed = LISTED_FILE.iter().flat_map(|pattern| pattern.captures_iter(&page));
    Ok(listed.map(|found| LogFile { name: found[1].trim().into(), size: found[2].parse().ok() }).collect())
}

/// Strips the NodeManager's header and footer from `body`. Returns the file's whole length, and the part of the file
/// that was sent.
pub fn unwrap_text(body: &[u8]) -> (u64, &[u8]) {
    const OPENING: &[u8] = b"\nLogContents:\n";
    const CLOSING: &[u8] = b"End of LogType:";
    // Before 3.2 an empty file has no header.
    if body.starts_with(CLOSING) && body.ends_with(b"***\n\n") {
        return (0, &[]);
    }
    let Some(start) = find(body, OPENING).filter(|_| body.starts_with(b"Container: ")) else {
        return (body.len() as u64, body);
    };
    let header = String::from_utf8_lossy(&body[..start]);
    let rest = &body[start + OPENING.len()..];
    // With rolling aggregation, older copies of the file follow the live one, each with a header of its own.
    let container = header.split_whitespace().nth(1).unwrap_or_default();
    let live = &rest[..find(rest, format!("***\n\nContainer: {container} on ").as_bytes()).unwrap_or(rest.len())];
    let text = &live[..live.windows(CLOSING.len()).rposition(|window| window == CLOSING).unwrap_or(live.len())];
    let length = header.lines().find_map(|line| line.strip_prefix("LogLength:")?.trim().parse().ok());
    (length.unwrap_or(text.len() as u64), text)
}

fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    text.windows(wanted.len()).position(|window| window == wanted)
}
