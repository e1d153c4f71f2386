//! Helpers for writing to the debug log. `cli::log_file` decides where the log goes.
//!
//! Nothing that is logged may hold a secret: no header, no body, and no task's command or environment.

use std::fmt::Display;

use crate::model::text::Text;

/// Logs an error that the program recovers from and does not show to the user.
pub trait OkOrLog<T> {
    /// Like [`Result::ok`], but logs the error. `attempt` completes the words "could not".
    fn ok_or_log(self, attempt: &str) -> Option<T>;
}

impl<T, E: Display> OkOrLog<T> for Result<T, E> {
    fn ok_or_log(self, attempt: &str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!(error = %printable(error), "could not {attempt}")).ok()
    }
}

/// Formats `value` on one line and without control characters, because it may quote a server or a file.
pub fn printable(value: &impl Display) -> Text {
    value.to_string().into()
}
