//! Binds the server's sockets, sets up TLS, and accepts connections.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::auth::AllowedHosts;
use super::limits::{ConnectionPermit, UnauthenticatedConnections};
use crate::debug_log::OkOrLog;
use crate::net::connection::PlainHttp;

/// How long a caller may take over a TLS handshake, or over a request's headers. An idle connection is also closed
/// after this long.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 64 << 10;
const DEFAULT_PORT: u16 = 7433;

/// The flags that say where the server listens, and whether it uses TLS.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Listening")]
pub struct ListenArgs {
    /// The address and port to listen on [default: 127.0.0.1:7433, or any free port if that one is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Serve HTTPS with this certificate and its chain, in PEM format
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The private key for --tls-cert, if it is in a separate file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

/// Why the server cannot listen.
#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("cannot listen on {0}: {1}; give --listen an address such as 127.0.0.1:7433")]
    Address(String, io::Error),
    #[error(
        "{0} is beyond loopback, where tokens would travel unencrypted; give --tls-cert and --tls-key, \
         or accept that risk with --insecure-http"
    )]
    Unprotected(SocketAddr),
    #[error("cannot use {0} for TLS: {1}")]
    Tls(PathBuf, String),
}

/// One bound socket, with its TLS settings if it has any.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl ListenArgs {
    /// Binds one or two listeners. The first is the one that the flags ask for. The last is always plain HTTP on
    /// loopback, for this user's own commands.
    pub async fn bind(&self, plain_http: PlainHttp) -> Result<Vec<Listener>, ListenError> {
        let tls = self.tls_cert.as_deref().map(|cert| tls_acceptor(cert, self.tls_key.as_deref().unwrap_or(cert)));
        let tls = tls.transpose()?;
        let loopback = |port| Listener::bind((Ipv4Addr::LOCALHOST, port).into());
        let plain = match &self.listen {
            Some(name) => Listener::bind(self.resolve(name, plain_http).await?).await?,
            None => match loopback(DEFAULT_PORT).await.ok_or_log("use the default port") {
                None => loopback(0).await?,
                Some(listener) => listener,
            },
        };
        let requested = Listener { tls, ..plain };
        Ok(if requested.hosts() == AllowedHosts::ThisMachine {
            vec![requested]
        } else {
            vec![requested, loopback(0).await?]
        })
    }

    /// Resolves the value of `--listen`, preferring IPv4. Refuses an address at which tokens would cross the network
    /// unencrypted, unless `plain_http` allows that.
    async fn resolve(&self, name: &str, plain_http: PlainHttp) -> Result<SocketAddr, ListenError> {
        let found = tokio::net::lookup_host(name).await;
        let first = found.and_then(|all| all.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound.into()));
        let address = first.map_err(|cause| ListenError::Address(name.into(), cause))?;
        let is_allowed = address.ip().is_loopback() || self.tls_cert.is_some() || plain_http == PlainHttp::Anywhere;
        is_allowed.then_some(address).ok_or(ListenError::Unprotected(address))
    }
}

fn tls_acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor, ListenError> {
    let tls_error = |path: &Path, why: String| ListenError::Tls(path.to_owned(), why);
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|cause| tls_error(cert, cause.to_string()))?;
    if chain.is_empty() {
        return Err(tls_error(cert, "it holds no certificate in PEM form".into()));
    }
    let private_key = PrivateKeyDer::from_pem_file(key)
        .map_err(|cause| tls_error(key, format!("{cause}; give --tls-key an unencrypted key in PEM form")))?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key));
    Ok(Arc::new(config.map_err(|cause| tls_error(key, cause.to_string()))?).into())
}

impl Listener {
    async fn bind(address: SocketAddr) -> Result<Self, ListenError> {
        let bound = TcpListener::bind(address).await.and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(|cause| ListenError::Address(address.to_string(), cause))?;
        Ok(Self { socket, address, tls: None })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// The `Host` names that this listener accepts.
    pub fn hosts(&self) -> AllowedHosts {
        if self.tls.is_none() && self.address.ip().is_loopback() {
            AllowedHosts::ThisMachine
        } else {
            AllowedHosts::Any
        }
    }

    /// Accepts connections for ever, and serves each one in a task of its own.
    pub async fn serve(self, api: Router, mut unauthenticated: UnauthenticatedConnections) {
        loop {
            let Some((stream, _)) = self.socket.accept().await.ok_or_log("accept a connection") else {
                // The process has most likely run out of file descriptors, so retrying at once would not help.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let permit = ConnectionPermit::default();
            let connection = tokio::spawn(serve_connection(stream, self.tls.clone(), api.clone(), permit.clone()));
            unauthenticated.add(permit, connection.abort_handle());
            // In a flood of connections, each one must get a turn to present its token before newer ones evict it.
            tokio::task::yield_now().await;
        }
    }
}

/// Serves one connection, after the TLS handshake if the listener uses TLS.
async fn serve_connection(stream: TcpStream, tls: Option<TlsAcceptor>, api: Router, permit: ConnectionPermit) {
    match tls {
        None => serve_http(stream, api, permit).await,
        Some(tls) => {
            let handshake =
                timeout(HEADER_TIMEOUT, tls.accept(stream)).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
            if let Some(stream) = handshake.ok_or_log("set up TLS with a caller") {
                serve_http(stream, api, permit).await;
            }
        }
    }
}

/// Serves HTTP on `stream`. Each request carries the connection's `permit`, so that the access check can fill it.
async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin, api: Router, permit: ConnectionPermit) {
    let api = TowerToHyperService::new(api);
    let with_permit = service_fn(move |mut request| {
        request.extensions_mut().insert(permit.clone());
        api.call(request)
    });
    let mut http = http1::Builder::new();
    // Without `writev` a reply would be copied into a buffer, where its quota no longer counts it.
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES).writev(true);
    http.serve_connection(TokioIo::new(stream), with_permit).await.ok_or_log("finish with a caller");
}
