//! A NodeManager's list of a container's logs, and the wrapping around a log's text.

use super::Document;
use super::loose::object;
use crate::model::text::Text;

object! {
    /// Any level of the list.
    pub struct LogFiles {
        "containerLogsInfo" | "containerLogInfo" | "container" => parts: Vec<LogFiles>,
        "fileName" | "containerLogFiles" => names: Vec<String>,
        "fileSize" => size: Option<i64>,
    }
}

impl Document for LogFiles {
    /// Each file's name, and its size where that is given.
    type Content = Vec<(Text, Option<i64>)>;

    fn content(self) -> Option<Self::Content> {
        let own = self.names.into_iter().map(|name| (name.into(), self.size));
        Some(own.chain(self.parts.into_iter().filter_map(Document::content).flatten()).collect())
    }
}

/// The file's whole length, and the bytes that were sent of it.
pub fn unwrap_text(body: &[u8]) -> (u64, &[u8]) {
    const OPENING: &[u8] = b"\nLogContents:\n";
    const CLOSING: &[u8] = b"End of LogType:";
    let start = body.windows(OPENING.len()).position(|window| window == OPENING);
    let Some(start) = start.filter(|_| body.starts_with(b"Container: ")) else {
        return (body.len() as u64, body);
    };
    let header = String::from_utf8_lossy(&body[..start]);
    let rest = &body[start + OPENING.len()..];
    let text = &rest[..rest.windows(CLOSING.len()).rposition(|window| window == CLOSING).unwrap_or(rest.len())];
    let length = header.lines().find_map(|line| line.strip_prefix("LogLength:")?.trim().parse().ok());
    (length.unwrap_or(text.len() as u64), text)
}
