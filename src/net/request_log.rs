//! Writes a line to the debug log for each HTTP request.

use std::fmt::Display;
use std::time::Instant;

use reqwest::{Method, StatusCode};
use url::{Position, Url};

use crate::debug_log::printable;

/// What is known so far about a request in flight.
pub struct RequestLog {
    method: Method,
    /// The URL without its user name and password.
    address: String,
    began: Instant,
    pub status: Option<StatusCode>,
    /// The size of the reply's body, once it has been read and decompressed.
    pub bytes: Option<usize>,
}

impl RequestLog {
    pub fn begin(method: Method, url: &Url) -> Self {
        let address = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        Self { method, address, began: Instant::now(), status: None, bytes: None }
    }

    /// Writes the line: at the debug level for a success, and as a warning for a failure.
    pub fn finish<T>(self, result: &Result<T, impl Display>) {
        let Self { method, address, began, status, bytes } = self;
        let status = status.map(|status| status.as_u16());
        let ms = began.elapsed().as_millis();
        match result {
            Ok(_) => tracing::debug!(status, ms, bytes, "{method} {address}"),
            Err(error) => tracing::warn!(status, ms, bytes, error = %printable(error), "{method} {address}"),
        }
    }
}
