//! Explains why an HTTP request got no reply, with the cause and the next step.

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
        "{server} timed out: it accepted the connection but did not finish its answer; \
         it may be overloaded (see --timeout)"
    )]
    TimedOut { server: Text },
    #[error("{server} broke off its reply ({cause}); check that it speaks this protocol, http or https")]
    BrokenOff { server: Text, cause: Text },
}

impl TransportError {
    /// Classifies an error from the HTTP client, for a request to `server`.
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
            None if error.is_timeout() => Self::TimedOut { server },
            None => Self::BrokenOff { server, cause },
        }
    }

    /// Returns an error that blames `proxy`, if the request for `url` got no further than the proxy.
    pub fn from_proxy(proxy: &Proxy, url: &Url, result: &reqwest::Result<Response>) -> Option<Self> {
        let server = url.authority();
        let proxy_name = format!("the proxy {proxy}, set by {}", proxy.set_by);
        let how_to_bypass =
            if proxy.set_by.starts_with("--") { "leave it out" } else { "list the cluster in NO_PROXY" };
        let login_message =
            || format!("{proxy_name}, wants a name and a password (407); put them in its address, or {how_to_bypass}");
        let error = match result {
            Ok(response) if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                return Some(Self::Proxy(login_message().into()));
            }
            Ok(_) => return None,
            Err(error) => error,
        };
        let Self::Unreachable { cause, .. } = Self::new(&server.into(), error) else { return None };
        // The HTTP client exposes the errors of a CONNECT tunnel and of SOCKS only as text.
        let mentions = |fragment| causes(error).iter().any(|cause| cause.to_string().contains(fragment));
        let is_forwarded = url.scheme() == "http" && proxy.url.scheme().starts_with("http");
        let message = if mentions("proxy authorization required") {
            login_message()
        } else if is_forwarded || mentions("failed to create underlying connection") {
            // The SOCKS client discards the underlying cause, so there is none to show.
            let cause = if mentions("SOCKS") { String::new() } else { format!(": {cause}") };
            format!("cannot connect to {proxy_name}{cause}; start it or its tunnel, or {how_to_bypass}")
        } else {
            return None;
        };
        Some(Self::Proxy(message.into()))
    }

    /// Whether the server may have acted on the request despite the error.
    pub fn may_have_been_applied(&self) -> bool {
        matches!(self, Self::TimedOut { .. } | Self::BrokenOff { .. })
    }
}

/// The chain of errors below `error`, from the outermost to the root cause.
fn causes(error: &reqwest::Error) -> Vec<&(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source()).collect()
}

fn cause_kind(cause: &(dyn Error + 'static)) -> Option<ErrorKind> {
    cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind)
}

/// What to do about `cause`, if it is a TLS error. The TLS library's errors reach us only as text, so they are matched
/// by fragments.
fn tls_advice(cause: &str) -> Option<&'static str> {
    [
        (
            "not valid for any names",
            "its certificate has only a common name; to accept that, give the certificate or its CA with --ca-cert",
        ),
        ("not valid for name", "use the host name that is in its certificate"),
        ("expired", "its certificate needs renewing, or this machine's clock is wrong"),
        ("not valid yet", "the clock is wrong on this machine, or on the machine that issued its certificate"),
        ("Purpose", "its certificate is not one for a server, and must be issued again"),
        ("extended key usage", "its certificate is not one for a server, and must be issued again"),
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
