//! Sockets and TLS.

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

use super::guard::Hosts;
use super::seats::{Lobby, Seat};
use crate::debug_log::OkOrLog;
use crate::net::connection::PlainHttp;

/// For a handshake, and for a request's head. It also ends idle connections.
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_HEAD_BYTES: usize = 64 << 10;
const DEFAULT_PORT: u16 = 7433;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Listening")]
pub struct Exposure {
    /// Where to listen [default: 127.0.0.1:7433, or any free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Speak TLS, with this certificate and its chain, in PEM form
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its key, if that is in another file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("cannot listen on {0}: {1}; give --listen an address such as 127.0.0.1:7433")]
    Address(String, io::Error),
    #[error(
        "{0} is beyond loopback, where tokens would travel in the clear; give --tls-cert and --tls-key, \
         or accept that with --insecure-http"
    )]
    Unprotected(SocketAddr),
    #[error("cannot use {0} for TLS: {1}")]
    Tls(PathBuf, String),
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Exposure {
    /// The first is what was asked for. The last is plain HTTP on loopback, for this user's own commands.
    pub async fn bind(&self, plain_http: PlainHttp) -> Result<Vec<Listener>, ListenError> {
        let tls = self.tls_cert.as_deref().map(|cert| acceptor(cert, self.tls_key.as_deref().unwrap_or(cert)));
        let tls = tls.transpose()?;
        let loopback = |port| Listener::bind((Ipv4Addr::LOCALHOST, port).into());
        let plain = match &self.listen {
            Some(name) => Listener::bind(self.resolve(name, plain_http).await?).await?,
            None => match loopback(DEFAULT_PORT).await.ok_or_log("use the default port") {
                None => loopback(0).await?,
                Some(listener) => listener,
            },
        };
        let asked = Listener { tls, ..plain };
        Ok(if asked.hosts() == Hosts::ThisMachine { vec![asked] } else { vec![asked, loopback(0).await?] })
    }

    async fn resolve(&self, name: &str, plain_http: PlainHttp) -> Result<SocketAddr, ListenError> {
        let found = tokio::net::lookup_host(name).await;
        let first = found.and_then(|all| all.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound.into()));
        let address = first.map_err(|cause| ListenError::Address(name.into(), cause))?;
        let is_allowed = address.ip().is_loopback() || self.tls_cert.is_some() || plain_http == PlainHttp::Anywhere;
        is_allowed.then_some(address).ok_or(ListenError::Unprotected(address))
    }
}

fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor, ListenError> {
    let fault = |path: &Path, why: String| ListenError::Tls(path.to_owned(), why);
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|cause| fault(cert, cause.to_string()))?;
    if chain.is_empty() {
        return Err(fault(cert, "it holds no certificate in PEM form".into()));
    }
    let secret = PrivateKeyDer::from_pem_file(key)
        .map_err(|cause| fault(key, format!("{cause}; give --tls-key an unencrypted key in PEM form")))?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret));
    Ok(Arc::new(config.map_err(|cause| fault(key, cause.to_string()))?).into())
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

    pub fn hosts(&self) -> Hosts {
        if self.tls.is_none() && self.address.ip().is_loopback() { Hosts::ThisMachine } else { Hosts::Any }
    }

    pub async fn serve(self, api: Router, mut lobby: Lobby) {
        loop {
            let Some((stream, _)) = self.socket.accept().await.ok_or_log("accept a connection") else {
                // Out of descriptors, most likely, which trying again at once would not cure.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let seat = Seat::default();
            let connection = tokio::spawn(answer(stream, self.tls.clone(), api.clone(), seat.clone()));
            lobby.enter(seat, connection.abort_handle());
            // In a flood of connections, each must get its turn to show a token before it is put out.
            tokio::task::yield_now().await;
        }
    }
}

async fn answer(stream: TcpStream, tls: Option<TlsAcceptor>, api: Router, seat: Seat) {
    match tls {
        None => converse(stream, api, seat).await,
        Some(tls) => {
            let handshake = timeout(PATIENCE, tls.accept(stream)).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
            if let Some(stream) = handshake.ok_or_log("set up TLS with a caller") {
                converse(stream, api, seat).await;
            }
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, api: Router, seat: Seat) {
    let api = TowerToHyperService::new(api);
    let with_seat = service_fn(move |mut request| {
        request.extensions_mut().insert(seat.clone());
        api.call(request)
    });
    let mut http = http1::Builder::new();
    // Without `writev` a reply would be copied into a buffer, where its quota no longer counts it.
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEAD_BYTES).writev(true);
    http.serve_connection(TokioIo::new(stream), with_seat).await.ok_or_log("finish with a caller");
}
