//! The ways in which one of Slurm's commands can fail.

use std::process::Output;
use std::time::Duration;

use crate::model::action::Refusal;
use crate::model::table::Status;
use crate::model::text::Text;
use crate::model::units;
use crate::source::planning::read_back::WriteError;

const LONGEST_MESSAGE: usize = 400;
/// Slurm's words for a request that went out, and whose answer did not come back.
const LOST_REPLIES: [&str; 3] = ["timed out", "Zero Bytes", "receive failure"];

/// Why a command gave no usable answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SlurmError {
    #[error("`{0}` is not on the PATH; load Slurm's module, or give --url slurm://HOST to use a login node")]
    NotInstalled(Text),
    #[error(
        "`{program}` is not on the PATH that ssh gets on {host}; set it there in a start-up file such as ~/.bashrc"
    )]
    NotInstalledThere { program: Text, host: Text },
    #[error("`{program}` gave no answer in {}; Slurm may be down or busy, and --timeout sets how long to wait", units::age(*after))]
    TimedOut { program: Text, after: Duration },
    #[error("`{program}` failed: {message}")]
    Failed { program: Text, message: Text },
    #[error(
        "the output of `{0}` has a form that schedtop does not know; check whether a wrapper of your site changes it"
    )]
    Unreadable(&'static str),
    #[error("ssh to {host} failed: {message}")]
    Ssh { host: Text, message: Text },
}

impl SlurmError {
    pub(super) fn of_output(program: &str, output: &Output) -> Self {
        let said = last_words(&output.stderr).or_else(|| last_words(&output.stdout));
        Self::Failed { program: program.into(), message: said.unwrap_or_else(|| output.status.to_string().into()) }
    }

    /// Whether the command ran, and its message has these `words`.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Failed { message, .. } if message.raw().contains(words))
    }

    pub fn status(&self) -> Status {
        Status::Stale { at: None, why: self.to_string().into() }
    }
}

/// The end of what a program has printed, on one line.
pub(super) fn last_words(printed: &[u8]) -> Option<Text> {
    let text = String::from_utf8_lossy(printed).split_whitespace().collect::<Vec<_>>().join(" ");
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST_MESSAGE))..];
    (!end.is_empty()).then(|| end.into())
}

impl WriteError for SlurmError {
    fn may_have_been_applied(&self) -> bool {
        matches!(self, Self::TimedOut { .. } | Self::Ssh { .. }) || LOST_REPLIES.iter().any(|words| self.says(words))
    }
}

impl From<SlurmError> for Refusal {
    fn from(error: SlurmError) -> Self {
        Self::impossible(error)
    }
}

impl From<SlurmError> for Text {
    fn from(error: SlurmError) -> Self {
        error.to_string().into()
    }
}
