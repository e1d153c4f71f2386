//! One HTTP exchange with one server: authenticated, bounded, and never repeated once it may have counted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, AUTHORIZATION, COOKIE, LOCATION, SET_COOKIE, WWW_AUTHENTICATE};
use reqwest::{Certificate, Identity, Method, Proxy, Response, StatusCode};
use tokio::sync::{Mutex, OwnedMutexGuard};
use url::Url;

use super::{Connection, Fault, Secret, gssapi};
use crate::model::text::Text;
use crate::source::remote::protocol::API_HEADER;

/// A whole reply may take this many times as long as a silence may.
const PATIENCE: u32 = 4;

pub struct Transport {
    http: reqwest::Client,
    user: Option<String>,
    password: Option<Secret>,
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
    Large = 256,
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

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("no address was given for the cluster")]
    NoAddress,
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{path} does not hold {expected} in PEM form; convert a Java key store with keytool and openssl first")]
    NotPem { path: PathBuf, expected: &'static str },
    #[error("the proxy is not an address such as socks5h://localhost:1080 or http://proxy:3128")]
    Proxy,
    #[error("cannot set up TLS ({0}); if this machine has no root certificates, give the cluster's with --ca-cert")]
    Tls(reqwest::Error),
}

/// With the TLS and the proxy that `connection` asks for. It follows no redirect and repeats nothing.
pub fn http_client(connection: &Connection) -> Result<reqwest::ClientBuilder, SetupError> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("schedtop/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(connection.timeout / 2);
    if let Some(path) = &connection.ca_cert {
        let roots = Certificate::from_pem_bundle(&read(path)?).ok().filter(|roots| !roots.is_empty());
        builder = builder.tls_certs_merge(roots.ok_or_else(|| not_pem(path, "a certificate"))?);
    } else if connection.addresses.iter().all(|address| address.root.scheme() == "http") {
        // Loading the system's roots is slow, and fails on a machine that has none.
        builder = builder.tls_certs_only([]);
    }
    if let Some(path) = &connection.client_cert {
        let key = connection.client_key.as_deref().map(read).transpose()?.unwrap_or_default();
        let identity = Identity::from_pem(&[read(path)?, key].join(&b'\n'));
        builder = builder.identity(identity.map_err(|_| not_pem(path, "a certificate and its unencrypted key"))?);
    }
    if let Some(Secret(proxy)) = &connection.proxy {
        builder = builder.proxy(Proxy::all(proxy).map_err(|_| SetupError::Proxy)?);
    }
    Ok(builder)
}

impl Transport {
    pub fn new(connection: &Connection) -> Result<Self, SetupError> {
        let builder = http_client(connection)?
            .read_timeout(connection.timeout)
            .timeout(connection.timeout.saturating_mul(PATIENCE));
        Ok(Self {
            http: builder.build().map_err(SetupError::Tls)?,
            user: connection.user.clone(),
            password: connection.password.clone(),
            proofs: Mutex::default(),
            turns: Mutex::default(),
        })
    }

    /// Sends `request` to the path below `base`.
    pub async fn exchange(&self, base: &Url, trust: Trust, request: &Request) -> Result<Reply, Fault> {
        let url = self.url(base, request)?;
        let server = Text::from(url.authority());
        let _turn = self.turn(&url).await;
        let may_show_password = trust == Trust::Configured && self.password.is_some();
        // Without TLS, a password goes only to a server that asks for one.
        let unasked = (may_show_password && url.scheme() == "https").then_some(Proof::Password);
        let known = self.proofs.lock().await.get(&url.origin()).cloned().or(unasked);
        let is_password_tried = matches!(known, Some(Proof::Password));
        let mut response = self.send(&url, request, known).await?;
        if offers(&response, "negotiate") && trust != Trust::Referred {
            let token =
                negotiate(&url).await.map_err(|advice| Fault::Unauthenticated { server: server.clone(), advice })?;
            response = self.send(&url, request, Some(Proof::Kerberos(token))).await?;
            self.proofs.lock().await.extend(auth_cookie(&response).map(|cookie| (url.origin(), Proof::Cookie(cookie))));
        } else if offers(&response, "basic") && may_show_password && !is_password_tried {
            response = self.send(&url, request, Some(Proof::Password)).await?;
            self.proofs.lock().await.insert(url.origin(), Proof::Password);
        }
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(Fault::Unauthenticated { server, advice: self.advice(&response, trust).into() });
        }
        let status = response.status();
        let location = response.headers().get(LOCATION).and_then(|value| url.join(value.to_str().ok()?).ok());
        let body = read_body(response, &server, request.size).await?;
        judge(status, location, Reply { server, body })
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
        builder.send().await.map_err(|error| Fault::from_transport(&url.authority().into(), &error))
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

fn read(path: &Path) -> Result<Vec<u8>, SetupError> {
    std::fs::read(path).map_err(|cause| SetupError::Unreadable { path: path.to_owned(), cause })
}

fn not_pem(path: &Path, expected: &'static str) -> SetupError {
    SetupError::NotPem { path: path.to_owned(), expected }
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
    cookies.rfind(|cookie| cookie.starts_with("hadoop.auth=")).map(str::to_owned)
}

async fn read_body(mut response: Response, server: &Text, size: Size) -> Result<Vec<u8>, Fault> {
    let limit_mib = size as usize;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Fault::from_transport(server, &error))? {
        if body.len() + chunk.len() > limit_mib << 20 {
            return Err(Fault::Endless { server: server.clone(), limit_mib });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Tells a good reply from each of the ways in which Hadoop says no.
fn judge(status: StatusCode, location: Option<Url>, reply: Reply) -> Result<Reply, Fault> {
    let opening = reply.body.trim_ascii_start();
    let standby = ["This is standby RM", "Can not find any active RM", "There is no active RM"];
    if standby.iter().any(|words| opening.starts_with(words.as_bytes())) {
        return Err(Fault::Standby { server: reply.server, active: location.map(Box::new) });
    }
    if status.is_success() {
        return Ok(reply);
    }
    let (server, code) = (reply.server.clone(), status.as_u16());
    let text = String::from_utf8_lossy(opening);
    let json = serde_json::from_str::<serde_json::Value>(&text).ok();
    let reason = status.canonical_reason().unwrap_or("no reason given");
    let message = match &json {
        Some(json) => json["RemoteException"]["message"].as_str().unwrap_or(reason),
        None if text.starts_with('<') || text.is_empty() => reason,
        None => &text,
    };
    let message: Text = without_class_names(message).chars().take(400).collect::<String>().into();
    Err(match (code, location) {
        (300..400, Some(url)) => {
            let what = format!("a redirect to {}", &url[url::Position::BeforeHost..url::Position::AfterPath]).into();
            Fault::NotYarn { server, what }
        }
        (403, _) => Fault::Forbidden { server, message },
        (404, _) if json.is_some() => Fault::Gone(message),
        (404, _) if text.starts_with('<') => Fault::NotYarn { server, what: "an HTML page (404)".into() },
        _ => Fault::Failed { server, status: code, message },
    })
}

fn without_class_names(mut message: &str) -> &str {
    while let Some((_, rest)) =
        message.split_once(": ").filter(|(class, _)| class.ends_with("Exception") && !class.contains(' '))
    {
        message = rest;
    }
    message.trim()
}
