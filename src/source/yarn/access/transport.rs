//! One HTTP exchange with one server: authenticated, bounded, and never repeated once it may have counted.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, AUTHORIZATION, COOKIE, DATE, SET_COOKIE, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use super::Address;
use super::judge::judge;
use super::{ClusterClock, Fault, gssapi};
use crate::clock::wall_clock;
use crate::model::text::Text;
use crate::net::connection::{Connection, PlainHttp};
use crate::net::connection::{SetupError, http_client};
use crate::net::error::TransportError;
use crate::net::protocol::API_HEADER;
use crate::net::proxy::Proxies;
use crate::net::request_log::RequestLog;
use crate::net::secret::Secret;

/// A whole reply may take this many times as long as a silence may.
const PATIENCE: u32 = 4;

pub struct Transport {
    pub clock: ClusterClock,
    http: reqwest::Client,
    proxies: Proxies,
    user: Option<String>,
    password: Option<Secret>,
    plain_http: PlainHttp,
    /// What has got us into each server.
    proofs: Mutex<HashMap<url::Origin, Proof>>,
    /// Held while a request to that path is in flight.
    turns: Mutex<HashMap<String, Weak<Mutex<()>>>>,
}

#[derive(Clone)]
enum Proof {
    Password,
    Kerberos(String),
    /// What a Kerberos token earns.
    Cookie(String),
}

/// Which credentials a server may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// The user named it: everything.
    Configured,
    /// The cluster lists it as a node: a Kerberos ticket, which is good for that host alone.
    Member,
    /// A redirect named it: nothing.
    Referred,
}

/// The most that a reply may hold, in MiB once decompressed.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    Small = 8,
    Large = 128,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: Vec<String>,
    pub query: Vec<(&'static str, String)>,
    pub body: Option<serde_json::Value>,
    pub accept: &'static str,
    pub size: Size,
}

impl Request {
    /// Each of `path` is one segment, whatever characters it holds.
    pub fn get(path: &[&str]) -> Self {
        let path = path.iter().map(ToString::to_string).collect();
        Self { method: Method::GET, path, query: Vec::new(), body: None, accept: "application/json", size: Size::Small }
    }

    pub fn large(self) -> Self {
        Self { size: Size::Large, ..self }
    }

    pub fn with(mut self, key: &'static str, value: &(impl ToString + ?Sized)) -> Self {
        self.query.push((key, value.to_string()));
        self
    }
}

pub struct Reply {
    pub server: Text,
    pub body: Vec<u8>,
}

impl Transport {
    pub fn new(connection: &Connection, managers: &[Address]) -> Result<Self, SetupError> {
        let roots: Vec<&Url> = managers.iter().map(|manager| &manager.root).collect();
        let builder = http_client(connection, &roots)?
            .read_timeout(connection.timeout)
            .timeout(connection.timeout.saturating_mul(PATIENCE));
        Ok(Self {
            clock: ClusterClock::default(),
            http: builder.build().map_err(SetupError::Tls)?,
            proxies: Proxies::new(connection)?,
            user: connection.user.clone(),
            password: connection.password.clone(),
            plain_http: connection.plain_http,
            proofs: Mutex::default(),
            turns: Mutex::default(),
        })
    }

    /// Sends `request` to the path below `base`.
    pub async fn exchange(&self, base: &Url, trust: Trust, request: &Request) -> Result<Reply, Fault> {
        let url = self.url(base, request)?;
        let _turn = self.turn(&url).await;
        let mut record = RequestLog::begin(request.method.clone(), &url);
        let result = self.authenticate_and_read(url, trust, request, &mut record).await;
        record.finish(&result);
        result
    }

    async fn authenticate_and_read(
        &self,
        url: Url,
        trust: Trust,
        request: &Request,
        record: &mut RequestLog,
    ) -> Result<Reply, Fault> {
        let server = self.server(&url);
        let may_show_password = trust == Trust::Configured && self.password.is_some();
        // Without TLS, a password goes only to a server that asks for one.
        let unasked = (may_show_password && url.scheme() == "https").then_some(Proof::Password);
        let known = self.proofs.lock().await.get(&url.origin()).cloned().or(unasked);
        let is_password_tried = matches!(known, Some(Proof::Password));
        let sent = wall_clock();
        let mut response = self.send(&url, request, known).await?;
        let wants_ticket = offers(&response, "negotiate") && trust != Trust::Referred;
        if wants_ticket {
            let token =
                negotiate(&url).await.map_err(|advice| Fault::Unauthenticated { server: server.clone(), advice })?;
            response = self.send(&url, request, Some(Proof::Kerberos(token))).await?;
            self.proofs.lock().await.extend(auth_cookie(&response).map(|cookie| (url.origin(), Proof::Cookie(cookie))));
        } else if offers(&response, "basic") && may_show_password && !is_password_tried {
            if self.would_expose_password(&url) {
                let advice = "the password was not sent, as it would cross the network in the clear; \
                    use an https:// address, or accept that with --insecure-http";
                return Err(Fault::Unauthenticated { server, advice: advice.into() });
            }
            response = self.send(&url, request, Some(Proof::Password)).await?;
            self.proofs.lock().await.insert(url.origin(), Proof::Password);
        }
        record.status = Some(response.status());
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(Fault::Unauthenticated { server, advice: self.advice(&response, trust).into() });
        }
        let status = response.status();
        let headers = response.headers().clone();
        if let Some(date) = headers.get(DATE).and_then(|date| date.to_str().ok())
            && status.is_success()
            && trust != Trust::Member
        {
            self.clock.note_date(date, sent);
        }
        let is_let_in = auth_cookie(&response).is_some();
        let body = read_body(response, &server, request.size).await?;
        record.bytes = Some(body.len());
        match judge(&url, status, &headers, Reply { server, body }) {
            // Hadoop answers a bad ticket with 403, as it does a good one that lacks a right.
            Err(fault) if wants_ticket && !is_let_in => Err(fault.after_ticket()),
            result => result,
        }
    }

    fn would_expose_password(&self, url: &Url) -> bool {
        let stays_here = is_loopback(url) && self.proxies.to(url).is_none_or(|proxy| is_loopback(&proxy.url));
        url.scheme() != "https" && self.plain_http == PlainHttp::LoopbackOnly && !stays_here
    }

    /// What messages call the server of `url`. A proxy may answer in its place, so that is named too.
    fn server(&self, url: &Url) -> Text {
        match self.proxies.to(url) {
            Some(proxy) => format!("{} (through the proxy {proxy})", url.authority()).into(),
            None => url.authority().into(),
        }
    }

    fn url(&self, base: &Url, request: &Request) -> Result<Url, Fault> {
        if let Some(odd) = request.path.iter().find(|segment| matches!(segment.as_str(), "" | "." | "..")) {
            return Err(Fault::Gone(format!("`{odd}` names nothing").into()));
        }
        let mut url = base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(&request.path);
        }
        let user = self.user.as_ref().map(|user| ("user.name", user));
        for (key, value) in request.query.iter().map(|(key, value)| (*key, value)).chain(user) {
            url.query_pairs_mut().append_pair(key, value);
        }
        Ok(url)
    }

    async fn turn(&self, url: &Url) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock().await;
            turns.retain(|_, turn| turn.strong_count() > 0);
            let slot = turns.entry(url[..url::Position::AfterPath].to_owned()).or_default();
            let turn: Arc<Mutex<()>> = slot.upgrade().unwrap_or_default();
            *slot = Arc::downgrade(&turn);
            turn
        };
        turn.lock_owned().await
    }

    async fn send(&self, url: &Url, request: &Request, proof: Option<Proof>) -> Result<Response, Fault> {
        let mut builder = self.http.request(request.method.clone(), url.clone()).header(ACCEPT, request.accept);
        if request.method != Method::GET {
            builder = builder.header("X-XSRF-HEADER", "schedtop");
        }
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        builder = match (proof, &self.password) {
            (Some(Proof::Kerberos(token)), _) => builder.header(AUTHORIZATION, format!("Negotiate {token}")),
            (Some(Proof::Cookie(cookie)), _) => builder.header(COOKIE, cookie),
            (Some(Proof::Password), Some(Secret(password))) => {
                builder.basic_auth(self.user.as_deref().unwrap_or_default(), Some(password))
            }
            _ => builder,
        };
        let result = builder.send().await;
        match self.proxies.to(url).and_then(|proxy| TransportError::from_proxy(proxy, url, &result)) {
            Some(error) => Err(error.into()),
            None => Ok(result.map_err(|error| TransportError::new(&self.server(url), &error))?),
        }
    }

    fn advice(&self, response: &Response, trust: Trust) -> &'static str {
        match (offers(response, "negotiate"), offers(response, "basic"), &self.password) {
            _ if trust == Trust::Referred => "credentials go only to configured addresses, so add this one",
            _ if response.headers().contains_key(API_HEADER) => {
                "it is a schedtop server; put its token in SCHEDTOP_TOKEN"
            }
            (true, ..) => "it rejected the Kerberos ticket; run kinit, and check this machine's clock",
            (_, true, Some(_)) => "it rejected the name or the password",
            (_, true, None) => "give a name with --user and its password in SCHEDTOP_PASSWORD",
            _ => "give a name with --user",
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn offers(response: &Response, scheme: &str) -> bool {
    let mut challenges = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    response.status() == StatusCode::UNAUTHORIZED && challenges.any(|value| value.to_lowercase().starts_with(scheme))
}

async fn negotiate(url: &Url) -> Result<String, Text> {
    let host = url.host_str().unwrap_or_default().to_owned();
    let token = tokio::task::spawn_blocking(move || gssapi::token(&host)).await.map_err(|error| error.to_string())?;
    Ok(BASE64_STANDARD.encode(token.map_err(|error| error.to_string())?))
}

fn auth_cookie(response: &Response) -> Option<String> {
    let mut cookies =
        response.headers().get_all(SET_COOKIE).iter().filter_map(|value| value.to_str().ok()?.split(';').next());
    // A refusal sets an empty one.
    let is_filled = |cookie: &&str| !cookie.ends_with("auth=") && !cookie.ends_with("auth=\"\"");
    cookies.rfind(|cookie| cookie.starts_with("hadoop.auth=")).filter(is_filled).map(str::to_owned)
}

async fn read_body(mut response: Response, server: &Text, size: Size) -> Result<Vec<u8>, Fault> {
    let limit_mib = size as usize;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| TransportError::new(server, &error))? {
        if body.len() + chunk.len() > limit_mib << 20 {
            return Err(Fault::Endless { server: server.clone(), limit_mib });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
