//! Why a request got no reply, in words that name the cause and the next step.

use std::error::Error;
use std::io::ErrorKind;

use reqwest::{Response, StatusCode};
use url::Url;

use super::proxy::Proxy;
use crate::model::text::Text;

/// A failure below HTTP: in the connection, the proxy or TLS.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TransportError {
    #[error("cannot connect to {server}: {cause}; check the address, and any tunnel or proxy")]
    Unreachable { server: Text, cause: Text },
    /// The request got no further than the proxy.
    #[error("{0}")]
    Proxy(Text),
    #[error("TLS with {server} failed: {cause}; {advice}")]
    Tls { server: Text, cause: Text, advice: &'static str },
    #[error(
        "{server} timed out: it took the connection but gave no whole answer; it may be overloaded (see --timeout)"
    )]
    Silent { server: Text },
    #[error("{server} broke off its reply ({cause}); check that it speaks this protocol, http or https")]
    Cut { server: Text, cause: Text },
}

impl TransportError {
    pub fn new(server: &Text, error: &reqwest::Error) -> Self {
        let server = server.clone();
        let causes = causes(error);
        let cause = Text::from(causes.last().map_or_else(|| "no cause given".into(), ToString::to_string));
        let io_kind = causes.iter().find_map(|cause| cause_kind(*cause));
        match tls_advice(cause.raw()) {
            Some(advice) => Self::Tls { server, cause, advice },
            None if error.is_connect() && error.is_timeout() => Self::Unreachable { server, cause: "timed out".into() },
            None if io_kind == Some(ErrorKind::ConnectionRefused) => {
                Self::Unreachable { server, cause: "connection refused".into() }
            }
            None if error.is_connect() => Self::Unreachable { server, cause },
            None if error.is_timeout() => Self::Silent { server },
            None => Self::Cut { server, cause },
        }
    }

    /// The failure of `proxy`, if the request for `url` got no further than that.
    pub fn from_proxy(proxy: &Proxy, url: &Url, result: &reqwest::Result<Response>) -> Option<Self> {
        let server = url.authority();
        let named = format!("the proxy {proxy}, set by {}", proxy.set_by);
        let or_direct = if proxy.set_by.starts_with("--") { "leave it out" } else { "list the cluster in NO_PROXY" };
        let wants_login =
            || format!("{named}, wants a name and a password (407); put them in its address, or {or_direct}");
        let error = match result {
            Ok(response) if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                return Some(Self::Proxy(wants_login().into()));
            }
            Ok(_) => return None,
            Err(error) => error,
        };
        let Self::Unreachable { cause, .. } = Self::new(&server.into(), error) else { return None };
        // The errors of the tunnel and of SOCKS reach us only as text.
        let says = |words| causes(error).iter().any(|cause| cause.to_string().contains(words));
        let is_forwarded = url.scheme() == "http" && proxy.url.scheme().starts_with("http");
        let words = if says("proxy authorization required") {
            wants_login()
        } else if is_forwarded || says("failed to create underlying connection") {
            // The SOCKS client drops the cause.
            let cause = if says("SOCKS") { String::new() } else { format!(": {cause}") };
            format!("cannot connect to {named}{cause}; start it or its tunnel, or {or_direct}")
        } else {
            return None;
        };
        Some(Self::Proxy(words.into()))
    }

    /// Whether the server may have acted on the request all the same.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::Silent { .. } | Self::Cut { .. })
    }
}

fn causes(error: &reqwest::Error) -> Vec<&(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source()).collect()
}

fn cause_kind(cause: &(dyn Error + 'static)) -> Option<ErrorKind> {
    cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind)
}

/// The TLS library's errors reach us only as text.
fn tls_advice(cause: &str) -> Option<&'static str> {
    [
        (
            "not valid for any names",
            "it names its host only as a common name, which counts if you give it or its CA with --ca-cert",
        ),
        ("not valid for name", "use the host name that is in its certificate"),
        ("expired", "its certificate needs renewing, or this machine's clock is wrong"),
        ("not valid yet", "this machine's clock is wrong, or that of the one that made its certificate"),
        ("Purpose", "its certificate is not one for a server, and needs making again"),
        ("extended key usage", "its certificate is not one for a server, and needs making again"),
        ("CaUsedAsEndEntity", "its certificate is self-signed or a CA's; give that very certificate with --ca-cert"),
        ("UnsupportedCertVersion", "its certificate is of X.509 version 1; give that very certificate with --ca-cert"),
        ("invalid peer certificate", "give its CA's certificate with --ca-cert, or its own if that is self-signed"),
        ("HandshakeFailure", "it may want a client certificate (--client-cert), or have only a DSA key or old ciphers"),
        ("received fatal alert", "it may want a client certificate (--client-cert)"),
        ("corrupt message", "it may speak plain HTTP; try http://"),
    ]
    .into_iter()
    .find_map(|(fragment, advice)| cause.contains(fragment).then_some(advice))
}
