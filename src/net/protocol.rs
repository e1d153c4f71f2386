//! The headers, query parameters and bodies of a schedtop server's API, apart from the model's own types.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::interest::Interests;
use crate::model::snapshot::Delta;
use crate::model::text::Text;

/// The header that holds the version of the API. Every reply has it, so a client can recognise a schedtop server
/// without a token.
pub const API_HEADER: &str = "schedtop-api";
/// The header that says what the caller's token allows: `read-write` or `read-only`.
pub const ACCESS_HEADER: &str = "schedtop-access";
pub const READ_ONLY: &str = "read-only";
/// The header that says where in a task's output the body begins.
pub const OFFSET_HEADER: &str = "schedtop-offset";
/// The header that holds the time on the server's clock, in milliseconds since 1970.
pub const TIME_HEADER: &str = "schedtop-time";
/// The size limit for the body of a request.
pub const MAX_BODY_MIB: usize = 32;

/// Identifies one frame of deltas in a hub's stream, so that a reader can resume after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamCursor {
    /// When the hub started. A cursor from another epoch is not valid, because each hub numbers its own frames.
    pub epoch: i64,
    pub serial: u64,
}

/// What a reader already has: every frame up to `cursor`, for these `interests`.
#[derive(Clone, Debug)]
pub struct StreamPosition {
    pub cursor: StreamCursor,
    pub interests: Interests,
}

/// One line of `/v1/stream`.
#[derive(Deserialize)]
pub struct StreamLine {
    pub cursor: StreamCursor,
    pub deltas: Vec<Delta>,
}

/// The query parameters of `/v1/stream`. Each value is JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamQuery {
    /// What to stream. The default is the overview.
    pub interests: Option<String>,
    /// The cursor of the last line that was read.
    pub after: Option<String>,
    /// The interests that the stream had at `after`, if they differ from `interests`.
    pub held: Option<String>,
}

/// The query parameters of a request for an app's status.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AppQuery {
    /// Makes the server hold its reply until the app has ended, but for no longer than this.
    #[serde(with = "humantime_serde")]
    pub wait: Option<Duration>,
}

/// The query parameters of a request for a task's output.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogQuery {
    /// Starts this many bytes before the current end of the output.
    pub bytes: Option<u64>,
    /// Starts at this offset in the output, for a reader that already has what comes before it. This overrides `bytes`.
    pub from: Option<u64>,
    /// Keeps the reply open, and sends new output until the task ends.
    pub follow: bool,
}

/// The query parameters of a submission.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubmitQuery {
    pub dry_run: bool,
}

/// The body of every error response.
#[derive(Serialize, Deserialize)]
pub struct ErrorBody {
    pub error: Text,
}
