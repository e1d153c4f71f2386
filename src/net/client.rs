//! Requests to a schedtop server.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use reqwest::{Method, Request, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::connection::{Connection, SetupError, http_client};
use super::error::TransportError;
use super::protocol::{API_HEADER, BODY_MIB, Complaint, TIME_HEADER};
use super::request_log::RequestLog;
use super::secret::Secret;
use super::state_dir::{Folder, Tenant, TokenKind, read_token};
use crate::clock::wall_clock;
use crate::formats::item_budget::ItemBudget;
use crate::model::action::Refusal;
use crate::model::table::Status;
use crate::model::text::Text;

/// The most that a reply, or a line of the stream, may hold.
pub const REPLY_MIB: usize = 128;

/// Where a server is, and what gets us in.
#[derive(Clone, Debug)]
pub enum Door {
    Address(Url, Secret),
    /// Its address is read each time, since a restart may change it; its token too, unless one is given.
    Folder(Folder, Option<Secret>),
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub door: Door,
    pub timeout: Duration,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ClientError {
    #[error("no schedtop server is running on {0}; start one with `schedtop serve` or `schedtop local`")]
    NotRunning(PathBuf),
    #[error(transparent)]
    Transport(TransportError),
    /// A proxy or a gateway answered in the server's place.
    #[error("{server} answered {}: {}", .status.as_u16(), .status.canonical_reason().unwrap_or_default())]
    Gateway { server: Text, status: StatusCode },
    #[error("the server broke off its reply; it may be restarting")]
    BrokenOff,
    #[error("{1}")]
    Refused(StatusCode, Text),
    #[error("{0} is not a schedtop server")]
    Stranger(Text),
    #[error("cannot understand the server's reply ({0}); it may be of another version of schedtop")]
    Garbled(Text),
    #[error("{0}")]
    Impossible(Text),
}

impl ClientError {
    pub fn status(&self) -> Status {
        let why = self.to_string().into();
        match self {
            Self::Refused(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => Status::Refused(why),
            _ => Status::Stale { at: None, why },
        }
    }

    /// The server may have acted on the request all the same.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::BrokenOff | Self::Gateway { .. })
            || matches!(self, Self::Transport(error) if error.leaves_doubt())
    }

    /// A server that is restarting fails like this.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::NotRunning(_)
                | Self::Transport(_)
                | Self::Gateway { .. }
                | Self::BrokenOff
                | Self::Refused(StatusCode::SERVICE_UNAVAILABLE | StatusCode::INSUFFICIENT_STORAGE, _)
        )
    }

    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Refused(StatusCode::GONE, _))
    }
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        let server = error.url().map_or("the server", Url::authority);
        Self::Transport(TransportError::new(&server.into(), &error))
    }
}

impl From<serde_json::Error> for ClientError {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string().into())
    }
}

impl From<ClientError> for Refusal {
    fn from(error: ClientError) -> Self {
        Refusal::impossible(error.to_string())
    }
}

impl Client {
    pub fn new(door: Door, connection: &Connection) -> Result<Self, SetupError> {
        let builder = match &door {
            Door::Address(url, _) => http_client(connection, &[url])?,
            // A server on this machine speaks plain HTTP.
            Door::Folder(..) => http_client(connection, &[])?,
        };
        // A proxy that only the environment names has no business with a token for this machine.
        let is_direct = match &door {
            Door::Folder(..) => true,
            Door::Address(url, _) => {
                connection.proxy.is_none() && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
            }
        };
        let builder = if is_direct { builder.no_proxy() } else { builder };
        Ok(Self { http: builder.build().map_err(SetupError::Tls)?, door, timeout: connection.timeout })
    }

    async fn way_in(&self) -> Result<(Url, Secret), ClientError> {
        let (folder, token) = match &self.door {
            Door::Address(url, token) => return Ok((url.clone(), token.clone())),
            Door::Folder(folder, token) => (folder, token),
        };
        folder.trust().map_err(|error| ClientError::Impossible(error.to_string().into()))?;
        let began = Instant::now();
        let url = loop {
            match folder.tenant() {
                Tenant::Listening(url) => break url,
                Tenant::Starting if began.elapsed() < self.timeout => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                Tenant::Starting | Tenant::Nobody => return Err(ClientError::NotRunning(folder.0.clone())),
            }
        };
        let token = token.clone().map_or_else(|| read_token(&folder.token_file(TokenKind::Full)), Ok);
        Ok((url, token.map_err(|error| ClientError::Impossible(error.to_string().into()))?))
    }

    /// Whether a schedtop server answers there. It is asked without the token, which is for no one else.
    pub async fn is_schedtop(&self) -> Result<bool, ClientError> {
        let url = below(self.way_in().await?.0, &[])?;
        let mut record = RequestLog::begin(Method::GET, &url);
        let result = self.http.get(url).timeout(self.timeout).send().await.map_err(ClientError::from);
        record.status = result.as_ref().ok().map(Response::status);
        record.finish(&result);
        Ok(result?.headers().contains_key(API_HEADER))
    }

    async fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder, ClientError> {
        let (url, Secret(token)) = self.way_in().await?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(ClientError::Impossible("the token holds a space or a character that none has".into()));
        }
        Ok(self.http.request(method, below(url, path)?).bearer_auth(token))
    }

    /// A good reply, with its body still to come. That has no deadline: a followed task may be silent for long.
    pub async fn open(&self, path: &[&str], query: &(impl Serialize + Sync)) -> Result<Response, ClientError> {
        let request = self.request(Method::GET, path).await?.query(query).build()?;
        let server = request.url().authority().into();
        let mut record = RequestLog::begin(Method::GET, request.url());
        let result = tokio::time::timeout(self.timeout, self.send(request, &mut record)).await;
        let result = result.unwrap_or(Err(ClientError::Transport(TransportError::Silent { server })));
        record.finish(&result);
        result
    }

    async fn send(&self, request: Request, record: &mut RequestLog) -> Result<Response, ClientError> {
        let response = self.http.execute(request).await?;
        record.status = Some(response.status());
        accept(response).await
    }

    /// Sends `request`, and reads the whole reply as JSON.
    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let request = request.timeout(self.timeout).build()?;
        let mut record = RequestLog::begin(request.method().clone(), request.url());
        let exchange = async {
            let body = read_body(self.send(request, &mut record).await?).await?;
            record.bytes = Some(body.len());
            Ok(parse(&body)?)
        };
        let result = exchange.await;
        record.finish(&result);
        result
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &(impl Serialize + Sync),
    ) -> Result<T, ClientError> {
        self.call(self.request(Method::GET, path).await?.query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &(impl Serialize + Sync),
    ) -> Result<T, ClientError> {
        self.post_with(path, &(), body).await
    }

    pub async fn post_with<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &(impl Serialize + Sync),
        body: &(impl Serialize + Sync),
    ) -> Result<T, ClientError> {
        let body = serde_json::to_vec(body)?;
        if body.len() > BODY_MIB << 20 {
            return Err(ClientError::Impossible(format!("a request holds at most {BODY_MIB} MiB; split it").into()));
        }
        self.call(self.request(Method::POST, path).await?.query(query).body(body)).await
    }
}

fn below(mut root: Url, path: &[&str]) -> Result<Url, ClientError> {
    if let Some(odd) = path.iter().find(|segment| matches!(**segment, "" | "." | "..")) {
        return Err(ClientError::Impossible(format!("`{odd}` names nothing").into()));
    }
    if let Ok(mut segments) = root.path_segments_mut() {
        segments.pop_if_empty().push("v1").extend(path);
    }
    Ok(root)
}

async fn accept(response: Response) -> Result<Response, ClientError> {
    let status = response.status();
    let server = Text::from(response.url().authority());
    match response.headers().contains_key(API_HEADER) {
        true if status.is_success() => Ok(response),
        true => Err(ClientError::Refused(status, parse::<Complaint>(&read_body(response).await?)?.error)),
        false if status.is_server_error() => Err(ClientError::Gateway { server, status }),
        false => Err(ClientError::Stranger(server)),
    }
}

/// How far the clock of the server that has just sent `response` is ahead of ours.
pub fn clock_lead_ms(response: &Response) -> Option<i64> {
    response.headers().get(TIME_HEADER)?.to_str().ok()?.parse::<i64>().ok()?.checked_sub(wall_clock().0)
}

/// Adds the next part of the body to `buffer`. False at its end.
pub async fn read_more(response: &mut Response, buffer: &mut Vec<u8>) -> Result<bool, ClientError> {
    let broken = |error: reqwest::Error| if error.is_timeout() { error.into() } else { ClientError::BrokenOff };
    let Some(chunk) = response.chunk().await.map_err(broken)? else { return Ok(false) };
    if buffer.len() + chunk.len() > REPLY_MIB << 20 {
        return Err(ClientError::Garbled(format!("it is over {REPLY_MIB} MiB").into()));
    }
    buffer.extend_from_slice(&chunk);
    Ok(true)
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, ClientError> {
    let mut body = Vec::new();
    while read_more(&mut response, &mut body).await? {}
    Ok(body)
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    ItemBudget::check_json(json)?;
    serde_json::from_slice(json)
}
