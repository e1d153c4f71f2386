//! Who gets in. Whoever may submit can run code as this user, so every request passes through here.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::reply::{JSON, Problem};
use crate::source::gate::Access;
use crate::source::remote::protocol::{ACCESS_HEADER, API_HEADER, BODY_MIB, READ_ONLY};
use crate::source::yarn::access::Secret;

#[derive(Clone)]
pub struct Guard {
    pub tokens: Arc<[(Access, Secret); 2]>,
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
    fn admit(&self, method: &Method, headers: &HeaderMap) -> Result<Access, Problem> {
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
        let known = self.tokens.iter().find(|(_, token)| token.0.as_bytes().ct_eq(offered.trim().as_bytes()).into());
        let (access, _) = known.ok_or_else(|| {
            unauthorized("the token is not this server's; see `token` and `read-token` in its state folder")
        })?;
        // By method, so that a new route cannot be left open by mistake.
        if *access == Access::ReadOnly && ![Method::GET, Method::HEAD].contains(method) {
            return forbidden("this token is read-only: the server refuses every action and submission");
        }
        let length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        if length.is_some_and(|length| length > (BODY_MIB as u64) << 20) {
            return Err(too_large());
        }
        Ok(*access)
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

pub async fn check(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let access = match guard.admit(request.method(), request.headers()) {
        Ok(access) => access,
        Err(problem) => return stamped(problem.into_response()),
    };
    let mut response = stamped(in_json(next.run(request).await).await);
    let access = if access == Access::ReadOnly { READ_ONLY } else { "read-write" };
    response.headers_mut().insert(ACCESS_HEADER, HeaderValue::from_static(access));
    response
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

pub fn stamped(mut response: Response) -> Response {
    let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    headers.insert(API_HEADER, HeaderValue::from_static("1"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    if is_unauthorized {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"schedtop\""));
    }
    response
}
