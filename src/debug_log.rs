//! Helpers for writing to the debug log. `cli::log_file` decides where that goes.
//!
//! Nothing that is logged may hold a secret: no header, no body, and no task's command or environment.

use std::fmt::Display;

use crate::model::text::Text;

/// For an error that the program carries on after, and that the user is not told of.
pub trait OkOrLog<T> {
    /// As [`Result::ok`], but an error is logged. `attempt` completes the words "could not".
    fn ok_or_log(self, attempt: &str) -> Option<T>;
}

impl<T, E: Display> OkOrLog<T> for Result<T, E> {
    fn ok_or_log(self, attempt: &str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!(error = %printable(error), "could not {attempt}")).ok()
    }
}

/// `value` on one line and without control codes, since it may quote a server or a file.
pub fn printable(value: &impl Display) -> Text {
    value.to_string().into()
}
