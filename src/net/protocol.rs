//! What a server and its clients say to each other, beyond the model's own values.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::interest::Interests;
use crate::model::snapshot::Delta;
use crate::model::text::Text;

/// Every reply has this header, with the version of the API, so a client needs no token to know what it has reached.
pub const API_HEADER: &str = "schedtop-api";
/// `read-write` or `read-only`: what the token allows.
pub const ACCESS_HEADER: &str = "schedtop-access";
pub const READ_ONLY: &str = "read-only";
/// Where in a task's output the body begins.
pub const OFFSET_HEADER: &str = "schedtop-offset";
/// The time on the server's clock, in milliseconds since 1970.
pub const TIME_HEADER: &str = "schedtop-time";
pub const BODY_MIB: usize = 32;

/// Names a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// When this hub started: another's frames have nothing to do with ours.
    pub epoch: i64,
    pub serial: u64,
}

/// What a reader holds.
#[derive(Clone, Debug)]
pub struct Position {
    pub cursor: Cursor,
    pub interests: Interests,
}

/// One line of the stream.
#[derive(Deserialize)]
pub struct Line {
    pub cursor: Cursor,
    pub deltas: Vec<Delta>,
}

/// Each is JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamQuery {
    pub interests: Option<String>,
    /// The cursor of the last line that was read.
    pub after: Option<String>,
    /// The interests that it answered, if they were others.
    pub held: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AppQuery {
    /// Answers when the app has ended, or after this long.
    #[serde(with = "humantime_serde")]
    pub wait: Option<Duration>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogQuery {
    /// Only so much of what is there already, from its end.
    pub bytes: Option<u64>,
    /// Where in the output to start, for a reader who has had what comes before.
    pub from: Option<u64>,
    pub follow: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubmitQuery {
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Complaint {
    pub error: Text,
}
