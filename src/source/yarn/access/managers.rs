//! Finds the active ResourceManager, and follows it through a failover.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Method;
use tokio::sync::{Mutex, watch};
use url::Url;

use super::{Address, RequestError, RestReply, RestRequest, Transport, Trust};
use crate::net::connection::{Connection, SetupError};
use crate::net::error::TransportError;
use crate::source::yarn::wire::cluster::InfoReply;

/// A cluster's ResourceManagers. Requests go to the active one, which is looked for again when it stops answering.
pub struct Managers {
    pub transport: Transport,
    configured: Vec<Address>,
    active: watch::Sender<Arc<ActiveManager>>,
    /// Held during a search for the active ResourceManager, so that many failing requests share one search.
    searching: Mutex<()>,
}

/// The ResourceManager that was last found to be active.
#[derive(Debug)]
pub struct ActiveManager {
    pub address: Address,
    pub trust: Trust,
    /// Goes up by one at each failover. Figures from different terms must not be compared.
    pub term: u64,
}

impl Managers {
    pub fn new(connection: &Connection, addresses: &[Address]) -> Result<Self, SetupError> {
        let first = addresses.first().cloned().ok_or(SetupError::NoAddress)?;
        Ok(Self {
            transport: Transport::new(connection, addresses)?,
            configured: addresses.to_vec(),
            active: watch::Sender::new(Arc::new(ActiveManager { address: first, trust: Trust::Configured, term: 0 })),
            searching: Mutex::default(),
        })
    }

    pub fn configured(&self) -> &[Address] {
        &self.configured
    }

    /// The ResourceManager that was active when we last looked.
    pub fn active(&self) -> Arc<ActiveManager> {
        Arc::clone(&self.active.borrow())
    }

    /// A receiver that is notified at each failover.
    pub fn changes(&self) -> watch::Receiver<Arc<ActiveManager>> {
        self.active.subscribe()
    }

    /// Sends `request` to the active ResourceManager's REST API.
    pub async fn api(&self, request: &RestRequest) -> Result<RestReply, RequestError> {
        self.call(request, |address| &address.api).await
    }

    /// Sends `request` to the active ResourceManager's web root, where `/conf` and `/jmx` are.
    pub async fn root(&self, request: &RestRequest) -> Result<RestReply, RequestError> {
        self.call(request, |address| &address.root).await
    }

    /// Sends `request`, and looks for another ResourceManager if the error suggests a failover. The request is repeated
    /// there only if it is a GET or cannot have taken effect.
    async fn call(&self, request: &RestRequest, base: fn(&Address) -> &Url) -> Result<RestReply, RequestError> {
        let tried = self.active();
        let error = match self.transport.exchange(base(&tried.address), tried.trust, request).await {
            Err(error) if error.suggests_failover() => error,
            result => return result,
        };
        let may_repeat = request.method == Method::GET || error.was_not_applied();
        match self.search(&tried, &error).await {
            Ok(found) if may_repeat && found.term != tried.term => {
                self.transport.exchange(base(&found.address), found.trust, request).await
            }
            // One call can fail on a manager that is still the active one.
            Err(none_active) if may_repeat && !matches!(error, RequestError::Failed { .. }) => Err(none_active),
            _ => Err(error),
        }
    }

    /// Finds the active ResourceManager, now that `tried` has failed with `error`.
    pub async fn search(
        &self,
        tried: &ActiveManager,
        error: &RequestError,
    ) -> Result<Arc<ActiveManager>, RequestError> {
        let _search_guard = self.searching.lock().await;
        if self.active().term != tried.term {
            return Ok(self.active());
        }
        let mut candidates: Vec<_> =
            self.configured.iter().map(|address| (address.clone(), Trust::Configured)).collect();
        candidates.retain(|(address, _)| *address != tried.address);
        let mut errors = vec![error.clone()];
        if candidates.is_empty() || tried.trust == Trust::Referred {
            candidates.extend(referral(&tried.address, error).map(|address| (address, Trust::Referred)));
        }
        let probe = async |(address, trust): (Address, Trust)| (self.probe(&address, trust).await, address, trust);
        let mut probes: FuturesUnordered<_> = candidates.into_iter().map(probe).collect();
        while let Some((result, address, trust)) = probes.next().await {
            match result {
                Ok(()) => {
                    tracing::info!(from = %tried.address, to = %address, "failed over to another ResourceManager");
                    self.active.send_replace(Arc::new(ActiveManager { address, trust, term: tried.term + 1 }));
                    return Ok(self.active());
                }
                Err(error @ (RequestError::Unauthenticated { .. } | RequestError::TicketRejected { .. })) => {
                    return Err(error);
                }
                Err(error) => errors.push(error),
            }
        }
        // A dead proxy gives the same error for every address.
        errors.dedup();
        Err(match errors.as_slice() {
            [only] => only.clone(),
            _ => RequestError::NoneActive(errors.iter().map(brief).collect::<Vec<_>>().join("; ").into()),
        })
    }

    /// Succeeds if the ResourceManager at `address` is active. A standby answers `/info` itself, and says that it is
    /// one.
    pub async fn probe(&self, address: &Address, trust: Trust) -> Result<(), RequestError> {
        let reply = self.transport.exchange(&address.api, trust, &RestRequest::get(&["info"])).await?;
        let info = reply.read::<InfoReply>()?;
        if info.is_standby() { Err(RequestError::Standby { server: reply.server, active: None }) } else { Ok(()) }
    }
}

/// The ResourceManager that a standby points to, unless following it would give up TLS.
fn referral(standby: &Address, error: &RequestError) -> Option<Address> {
    let RequestError::Standby { active: Some(url), .. } = error else { return None };
    Address::parse(&url.origin().ascii_serialization())
        .ok()
        .filter(|active| active.root.scheme() == standby.root.scheme())
}

/// A short form of `error`, for the message that lists every address.
fn brief(error: &RequestError) -> String {
    match error {
        RequestError::Standby { server, .. } => format!("{server} is a standby"),
        RequestError::Transport(TransportError::Unreachable { server, cause }) => format!("{server}: {cause}"),
        other => other.to_string(),
    }
}
