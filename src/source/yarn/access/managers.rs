//! Finds the active ResourceManager, and follows it through a failover.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Method;
use tokio::sync::{Mutex, watch};
use url::Url;

use super::{Address, Fault, Reply, Request, Transport, Trust};
use crate::net::connection::{Connection, SetupError};
use crate::net::error::TransportError;
use crate::source::yarn::wire::cluster::InfoReply;

pub struct Managers {
    pub transport: Transport,
    configured: Vec<Address>,
    active: watch::Sender<Arc<Active>>,
    /// Held while looking for the active one, so that many failing requests look once.
    searching: Mutex<()>,
}

#[derive(Debug)]
pub struct Active {
    pub address: Address,
    trust: Trust,
    /// Grows at each change. Figures from different terms must not be compared.
    pub term: u64,
}

impl Managers {
    pub fn new(connection: &Connection, addresses: &[Address]) -> Result<Self, SetupError> {
        let first = addresses.first().cloned().ok_or(SetupError::NoAddress)?;
        Ok(Self {
            transport: Transport::new(connection, addresses)?,
            configured: addresses.to_vec(),
            active: watch::Sender::new(Arc::new(Active { address: first, trust: Trust::Configured, term: 0 })),
            searching: Mutex::default(),
        })
    }

    pub fn configured(&self) -> &[Address] {
        &self.configured
    }

    /// The one that was active when we last looked.
    pub fn active(&self) -> Arc<Active> {
        Arc::clone(&self.active.borrow())
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Active>> {
        self.active.subscribe()
    }

    /// Sends `request` to the active manager's API.
    pub async fn api(&self, request: &Request) -> Result<Reply, Fault> {
        self.call(request, |address| &address.api).await
    }

    /// Sends `request` to its web root.
    pub async fn root(&self, request: &Request) -> Result<Reply, Fault> {
        self.call(request, |address| &address.root).await
    }

    async fn call(&self, request: &Request, base: fn(&Address) -> &Url) -> Result<Reply, Fault> {
        let tried = self.active();
        let fault = match self.transport.exchange(base(&tried.address), tried.trust, request).await {
            Err(fault) if fault.suggests_failover() => fault,
            result => return result,
        };
        let may_repeat = request.method == Method::GET || fault.left_no_mark();
        match self.search(&tried, &fault).await {
            Ok(found) if may_repeat && found.term != tried.term => {
                self.transport.exchange(base(&found.address), found.trust, request).await
            }
            // One call can fail on a manager that is still the active one.
            Err(none_active) if may_repeat && !matches!(fault, Fault::Failed { .. }) => Err(none_active),
            _ => Err(fault),
        }
    }

    /// The active manager, now that `tried` has failed with `fault`.
    pub async fn search(&self, tried: &Active, fault: &Fault) -> Result<Arc<Active>, Fault> {
        let _alone = self.searching.lock().await;
        if self.active().term != tried.term {
            return Ok(self.active());
        }
        let mut candidates: Vec<_> =
            self.configured.iter().map(|address| (address.clone(), Trust::Configured)).collect();
        candidates.retain(|(address, _)| *address != tried.address);
        let mut faults = vec![fault.clone()];
        if candidates.is_empty() || tried.trust == Trust::Referred {
            candidates.extend(referral(&tried.address, fault).map(|address| (address, Trust::Referred)));
        }
        let probe = async |(address, trust): (Address, Trust)| (self.probe(&address, trust).await, address, trust);
        let mut probes: FuturesUnordered<_> = candidates.into_iter().map(probe).collect();
        while let Some((result, address, trust)) = probes.next().await {
            match result {
                Ok(()) => {
                    tracing::info!(from = %tried.address, to = %address, "failed over to another ResourceManager");
                    self.active.send_replace(Arc::new(Active { address, trust, term: tried.term + 1 }));
                    return Ok(self.active());
                }
                Err(fault @ (Fault::Unauthenticated { .. } | Fault::TicketRejected { .. })) => return Err(fault),
                Err(fault) => faults.push(fault),
            }
        }
        // A dead proxy fails in the same way for each.
        faults.dedup();
        Err(match faults.as_slice() {
            [only] => only.clone(),
            _ => Fault::NoneActive(faults.iter().map(brief).collect::<Vec<_>>().join("; ").into()),
        })
    }

    /// Whether this one is active. A standby answers `/info` itself.
    pub async fn probe(&self, address: &Address, trust: Trust) -> Result<(), Fault> {
        let reply = self.transport.exchange(&address.api, trust, &Request::get(&["info"])).await?;
        let info = reply.read::<InfoReply>()?;
        if info.is_standby() { Err(Fault::Standby { server: reply.server, active: None }) } else { Ok(()) }
    }
}

/// The manager that a standby points to, unless that would give up TLS.
fn referral(standby: &Address, fault: &Fault) -> Option<Address> {
    let Fault::Standby { active: Some(url), .. } = fault else { return None };
    Address::parse(&url.origin().ascii_serialization())
        .ok()
        .filter(|active| active.root.scheme() == standby.root.scheme())
}

fn brief(fault: &Fault) -> String {
    match fault {
        Fault::Standby { server, .. } => format!("{server} is a standby"),
        Fault::Transport(TransportError::Unreachable { server, cause }) => format!("{server}: {cause}"),
        other => other.to_string(),
    }
}
