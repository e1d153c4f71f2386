//! Authenticates and authorises requests. Anyone who can submit a command can run code as this user, so every request
//! passes through here.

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
use super::limits::{ConnectionPermit, TokenQuota};
use super::reply::{ApiError, JSON};
use crate::clock::wall_clock;
use crate::debug_log::printable;
use crate::net::protocol::{ACCESS_HEADER, API_HEADER, MAX_BODY_MIB, READ_ONLY, TIME_HEADER};
use crate::net::secret::Secret;
use crate::net::state_dir::TokenKind;

/// The rules by which one listener accepts or refuses requests.
#[derive(Clone)]
pub struct AccessControl {
    /// Each valid token, with the quota that its callers share.
    pub tokens: Arc<[(Secret, Arc<TokenQuota>)]>,
    pub hosts: AllowedHosts,
}

/// The names that a request's `Host` header may use for this server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AllowedHosts {
    /// Only `localhost` or an IP address. Any other name that leads to a loopback address is a web page's attempt at
    /// DNS rebinding.
    ThisMachine,
    Any,
}

impl AccessControl {
    /// Checks the request's origin, token, method and size, and counts its connection against the token's quota.
    /// Returns that quota.
    fn authorise(&self, request: &Request) -> Result<Arc<TokenQuota>, ApiError> {
        let headers = request.headers();
        let forbidden = |why: &str| Err(ApiError(StatusCode::FORBIDDEN, why.into()));
        if headers.contains_key(ORIGIN) || headers.contains_key("sec-fetch-site") {
            return forbidden("requests from web browsers are refused");
        }
        if self.hosts == AllowedHosts::ThisMachine && !headers.get(HOST).is_none_or(names_this_machine) {
            return forbidden("this server listens on loopback; reach it as localhost or by its IP address");
        }
        let unauthorized = |why: &str| ApiError(StatusCode::UNAUTHORIZED, why.into());
        let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, offered) = bearer.ok_or_else(|| {
            unauthorized("a token is needed: send `Authorization: Bearer TOKEN`, or set SCHEDTOP_TOKEN for schedtop")
        })?;
        let known = self.tokens.iter().find(|(token, _)| token.0.as_bytes().ct_eq(offered.trim().as_bytes()).into());
        let (_, quota) = known.ok_or_else(|| {
            unauthorized("the token is not this server's; see `token` and `read-token` in its state folder")
        })?;
        // Writes are recognised by their method and not by their path, so that a new route cannot be left open by
        // mistake.
        if quota.kind != TokenKind::Full && ![Method::GET, Method::HEAD].contains(request.method()) {
            return forbidden("this token is read-only: the server refuses every action and submission");
        }
        if quota.kind == TokenKind::Metrics && request.uri().path() != METRICS_PATH {
            return forbidden("this token reads only /metrics; `read-token` reads the rest");
        }
        let length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        if length.is_some_and(|length| length > (MAX_BODY_MIB as u64) << 20) {
            return Err(too_large());
        }
        if let Some(permit) = request.extensions().get::<ConnectionPermit>() {
            quota.count_connection(permit)?;
        }
        Ok(Arc::clone(quota))
    }
}

fn names_this_machine(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

fn too_large() -> ApiError {
    ApiError(StatusCode::PAYLOAD_TOO_LARGE, format!("a request holds at most {MAX_BODY_MIB} MiB; split it"))
}

/// Answers a request if its token allows that, and writes it to the debug log.
pub async fn check(State(guard): State<AccessControl>, request: Request, next: Next) -> Response {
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

async fn answer(guard: &AccessControl, mut request: Request, next: Next) -> Response {
    let quota = match guard.authorise(&request) {
        Ok(quota) => quota,
        Err(error) => return with_common_headers(([(CONNECTION, "close")], error).into_response()),
    };
    let access = if quota.kind == TokenKind::Full { "read-write" } else { READ_ONLY };
    request.extensions_mut().insert(quota.kind);
    let response = with_json_error(next.run(request).await).await;
    let mut response = with_common_headers(count_against_quota(quota, response).await.into_response());
    response.headers_mut().insert(ACCESS_HEADER, HeaderValue::from_static(access));
    response
}

/// Counts the response's body against `quota` until it has been sent. A stream that exceeds the quota is broken off,
/// and its reader reconnects.
async fn count_against_quota(quota: Arc<TokenQuota>, response: Response) -> Result<Response, ApiError> {
    let (head, body) = response.into_parts();
    let body = match body.size_hint().exact() {
        Some(_) => Body::from(quota.count_bytes(to_bytes(body, usize::MAX).await.unwrap_or_default())?),
        None => Body::from_stream(
            body.into_data_stream()
                .map(move |chunk| quota.count_bytes(chunk?).map_err(|ApiError(_, why)| axum::Error::new(why))),
        ),
    };
    Ok(Response::from_parts(head, body))
}

/// Rewrites an error response as JSON. The errors that axum makes itself are in plain text, or empty.
async fn with_json_error(response: Response) -> Response {
    let status = response.status();
    if status.is_success() || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == JSON) {
        return response;
    }
    let text = to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    let error = match status {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        StatusCode::NOT_FOUND => ApiError(status, "no such path; version 1 of the API is below /v1".into()),
        StatusCode::METHOD_NOT_ALLOWED => ApiError(status, "this path does not take that method".into()),
        _ => ApiError(status, String::from_utf8_lossy(&text).into_owned()),
    };
    error.into_response()
}

/// Adds the headers that every response carries.
fn with_common_headers(mut response: Response) -> Response {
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
