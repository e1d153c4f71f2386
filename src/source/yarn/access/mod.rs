//! Getting in: addresses, failover, TLS, proxies and identity.

mod address;
mod clock;
mod fault;
mod gssapi;
mod judge;
mod managers;
mod proxy;
mod survey;
mod tls;
mod transport;
mod verifier;

use std::path::PathBuf;
use std::time::Duration;

pub use self::address::{Address, AddressError};
pub use self::clock::ClusterClock;
pub use self::fault::Fault;
pub use self::managers::Managers;
pub use self::survey::Survey;
pub use self::transport::{Reply, Request, SetupError, Transport, Trust, http_client};

/// Everything needed to reach one cluster.
#[derive(Clone, Debug)]
pub struct Connection {
    /// One for each ResourceManager.
    pub addresses: Vec<Address>,
    /// The name to give under simple authentication, or with `password`.
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub plain_http: PlainHttp,
    pub ca_cert: Option<PathBuf>,
    /// A PEM file with the certificate, and one with its key if that is apart.
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub proxy: Option<Secret>,
    /// How long a server may stay silent.
    pub timeout: Duration,
}

/// Where a secret may go without TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlainHttp {
    LoopbackOnly,
    Anywhere,
}

/// Text that is, or may hold, a secret. It cannot be printed.
#[derive(Clone)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(hidden)")
    }
}
