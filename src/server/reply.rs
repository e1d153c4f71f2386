//! Replies and refusals, all in JSON.

use axum::body::Bytes;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::listing::export::write_json;
use crate::local::status::Denial;
use crate::model::action::Refusal;
use crate::net::client;
use crate::net::protocol::Complaint;

pub const JSON: &str = "application/json";

pub type Reply = Result<Response, Problem>;

pub struct Problem(pub StatusCode, pub String);

/// Indented, and safe to print on a terminal.
pub fn json(value: &impl Serialize) -> Reply {
    written(|out| write_json(value, out))
}

pub fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Reply {
    let mut body = Vec::new();
    write(&mut body).map_err(|cause| Problem(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()))?;
    Ok(([(CONTENT_TYPE, JSON)], body).into_response())
}

/// Whatever type it claims to be, so that `curl -d` needs no header.
pub fn parse<T: DeserializeOwned>(what: &str, text: impl Into<Bytes>) -> Result<T, Problem> {
    client::parse(&text.into()).map_err(|error| Problem::bad(format!("in the JSON of {what}: {error}")))
}

impl Problem {
    pub fn bad(why: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, why.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, json(&Complaint { error: self.1.into() }).unwrap_or_default()).into_response()
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        let status = match denial {
            Denial::Invalid(_) => StatusCode::BAD_REQUEST,
            Denial::Unknown(..) => StatusCode::NOT_FOUND,
            Denial::LogGone(_) => StatusCode::GONE,
            Denial::Crowded(_) => StatusCode::TOO_MANY_REQUESTS,
            Denial::Store(_) => StatusCode::INSUFFICIENT_STORAGE,
            Denial::Stopping => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, denial.to_string())
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = if refusal == Refusal::ReadOnly { StatusCode::FORBIDDEN } else { StatusCode::CONFLICT };
        Self(status, refusal.to_string())
    }
}
