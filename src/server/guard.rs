//! Who gets in. Whoever may submit can run code as this user, so every request passes through here.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE,
};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use subtle::ConstantTimeEq;

use super::METRICS_PATH;
use super::reply::{JSON, Problem};
use super::seats::{Quota, Seat};
use crate::clock::wall_clock;
use crate::debug_log::printable;
use crate::net::protocol::{ACCESS_HEADER, API_HEADER, BODY_MIB, READ_ONLY, TIME_HEADER};
use crate::net::secret::Secret;
use crate::net::state_dir::TokenKind;

#[derive(Clone)]
pub struct Guard {
    pub tokens: Arc<[(Secret, Arc<Quota>)]>,
    pub hosts: Hosts,
}

/// What a request may call this server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hosts {
    /// Any other name for a loopback address is one that a web page has pointed there.
    ThisMachine,
    Any,
}

impl Guard {
    fn admit(&self, request: &Request) -> Result<Arc<Quota>, Problem> {
        let headers = request.headers();
        let forbidden = |why: &str| Err(Problem(StatusCode::FORBIDDEN, why.into()));
        if headers.contains_key(ORIGIN) || headers.contains_key("sec-fetch-site") {
            return forbidden("requests from web browsers are refused");
        }
        if self.hosts == Hosts::ThisMachine && !headers.get(HOST).is_none_or(names_this_machine) {
            return forbidden("this server listens on loopback; call it localhost, or by its address");
        }
        let unauthorized = |why: &str| Problem(StatusCode::UNAUTHORIZED, why.into());
        let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, offered) =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
                unauthorized(
                    "a token is needed: send `Authorization: Bearer TOKEN`, or set SCHEDTOP_TOKEN for schedtop",
                )
            })?;
        let known = self.tokens.iter().find(|(token, _)| token.0.as_bytes().ct_eq(offered.trim().as_bytes()).into());
        let (_, quota) = known.ok_or_else(|| {
            unauthorized("the token is not this server's; see `token` and `read-token` in its state folder")
        })?;
        // By method, so that a new route cannot be left open by mistake.
        if quota.kind != TokenKind::Full && ![Method::GET, Method::HEAD].contains(request.method()) {
            return forbidden("this token is read-only: the server refuses every action and submission");
        }
        if quota.kind == TokenKind::Metrics && request.uri().path() != METRICS_PATH {
            return forbidden("this token reads only /metrics; `read-token` reads the rest");
        }
        let length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        if length.is_some_and(|length| length > (BODY_MIB as u64) << 20) {
            return Err(too_large());
        }
        request.extensions().get::<Seat>().map(|seat| quota.seat(seat)).transpose()?;
        Ok(Arc::clone(quota))
    }
}

fn names_this_machine(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

fn too_large() -> Problem {
    Problem(StatusCode::PAYLOAD_TOO_LARGE, format!("a request holds at most {BODY_MIB} MiB; split it"))
}

/// Answers a request if its token allows that, and writes it to the debug log.
pub async fn check(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let response = answer(&guard, request, next).await;
    // The query is left out: a caller may have put its token there by mistake.
    tracing::debug!(
        status = response.status().as_u16(),
        ms = began.elapsed().as_millis(),
        bytes = response.body().size_hint().exact(),
        "answered {method} {}",
        printable(&uri.path())
    );
    response
}

async fn answer(guard: &Guard, mut request: Request, next: Next) -> Response {
    let quota = match guard.admit(&request) {
        Ok(quota) => quota,
        Err(problem) => return stamped(([(CONNECTION, "close")], problem).into_response()),
    };
    let access = if quota.kind == TokenKind::Full { "read-write" } else { READ_ONLY };
    request.extensions_mut().insert(quota.kind);
    let response = in_json(next.run(request).await).await;
    let mut response = stamped(within(quota, response).await.into_response());
    response.headers_mut().insert(ACCESS_HEADER, HeaderValue::from_static(access));
    response
}

/// Counts the body against `quota`. A stream that passes it is broken off, and its reader picks it up again.
async fn within(quota: Arc<Quota>, response: Response) -> Result<Response, Problem> {
    let (head, body) = response.into_parts();
    let body = match body.size_hint().exact() {
        Some(_) => Body::from(quota.count(to_bytes(body, usize::MAX).await.unwrap_or_default())?),
        None => Body::from_stream(
            body.into_data_stream()
                .map(move |part| quota.count(part?).map_err(|Problem(_, why)| axum::Error::new(why))),
        ),
    };
    Ok(Response::from_parts(head, body))
}

/// The framework's own refusals are in plain text, or empty.
async fn in_json(response: Response) -> Response {
    let status = response.status();
    if status.is_success() || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == JSON) {
        return response;
    }
    let text = to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    let problem = match status {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        StatusCode::NOT_FOUND => Problem(status, "no such path; version 1 of the API is below /v1".into()),
        StatusCode::METHOD_NOT_ALLOWED => Problem(status, "this path does not take that method".into()),
        _ => Problem(status, String::from_utf8_lossy(&text).into_owned()),
    };
    problem.into_response()
}

fn stamped(mut response: Response) -> Response {
    let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    headers.insert(API_HEADER, HeaderValue::from_static("1"));
    headers.insert(TIME_HEADER, wall_clock().0.into());
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    if is_unauthorized {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"schedtop\""));
    }
    response
}
