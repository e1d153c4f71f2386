//! Why a request failed, in words that name the cause and the next step.

use std::error::Error;
use std::io::ErrorKind;

use reqwest::{Response, StatusCode};
use url::Url;

use super::proxy::Proxy;
use crate::model::action::Refusal;
use crate::model::table::Status;
use crate::model::text::Text;

/// What a web server sends for a path that it does not have.
pub(super) const NOT_FOUND_PAGE: &str = "an HTML page (404)";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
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
    #[error("the reply from {server} is too large: it passed the limit of {limit_mib} MiB; is this a ResourceManager?")]
    Endless { server: Text, limit_mib: usize },
    #[error(
        "{server} sent {what}, not the JSON of YARN's API; check the address (a ResourceManager's web port, often 8088)"
    )]
    NotYarn { server: Text, what: Text },
    #[error("{server} wants to know who is asking (401): {advice}")]
    Unauthenticated { server: Text, advice: Text },
    #[error("{server} rejected the Kerberos ticket (403): {cause}; {advice}")]
    TicketRejected { server: Text, cause: Text, advice: &'static str },
    #[error("{server} refused (403): {message}")]
    Forbidden { server: Text, message: Text },
    /// The API is there, and the object is not.
    #[error("{0}")]
    Gone(Text),
    #[error("{server} answered {status}: {message}")]
    Failed { server: Text, status: u16, message: Text },
    #[error("{server} is a standby{}", .active.as_ref().map_or(", and no ResourceManager is active".into(), |url| format!("; add the active one, {}, to the addresses", Text::from(url.authority()))))]
    Standby { server: Text, active: Option<Box<Url>> },
    #[error("no active ResourceManager: {0}")]
    NoneActive(Text),
    /// The request could not be made at all.
    #[error("{0}")]
    Impossible(Text),
}

impl Fault {
    pub fn from_transport(server: &Text, error: &reqwest::Error) -> Self {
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

    /// The fault of `proxy`, if the request for `url` got no further than that.
    pub(super) fn from_proxy(proxy: &Proxy, url: &Url, result: &reqwest::Result<Response>) -> Option<Self> {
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
        let Self::Unreachable { cause, .. } = Self::from_transport(&server.into(), error) else { return None };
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

    /// What this fault means in answer to a Kerberos ticket that earned no session.
    pub(super) fn after_ticket(self) -> Self {
        match self {
            Self::Forbidden { server, message } => match ticket_advice(message.raw()) {
                Some(advice) => Self::TicketRejected { server, cause: message, advice },
                None => Self::Forbidden { server, message },
            },
            other => other,
        }
    }

    /// The server cannot have acted on the request, so another may be asked.
    pub(super) fn left_no_mark(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Proxy(_) | Self::Standby { .. })
    }

    /// Another manager may have taken over.
    pub(super) fn suggests_failover(&self) -> bool {
        // A proxy or a gateway answers for a manager that is down.
        self.left_no_mark()
            || matches!(self, Self::Silent { .. } | Self::Cut { .. } | Self::Failed { status: 502..=504, .. })
    }

    /// The server has nothing at that path.
    pub fn is_not_found(&self) -> bool {
        match self {
            Self::NotYarn { what, .. } => what.raw() == NOT_FOUND_PAGE,
            other => matches!(other, Self::Gone(_) | Self::Failed { status: 404, .. }),
        }
    }

    /// A write that met this fault may have been applied all the same.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::Silent { .. } | Self::Cut { .. } | Self::Failed { status: 500.., .. })
    }

    pub fn status(&self) -> Status {
        let why = self.to_string().into();
        match self {
            Self::Unauthenticated { .. } | Self::TicketRejected { .. } | Self::Forbidden { .. } => Status::Refused(why),
            Self::Impossible(_) => Status::Unsupported(why),
            _ => Status::Stale { at: None, why },
        }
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

/// From the words of Java's Kerberos library. `None` if they are not about the ticket.
fn ticket_advice(cause: &str) -> Option<&'static str> {
    const NEW_KEY: &str = "its key may have changed since the ticket was issued, so run kinit again; if that does not \
                           help, use the host name of its HTTP principal, or have its keytab renewed";
    const GENERAL: &str = "run kinit, and check this machine's clock";
    [
        ("Clock skew", "set this machine's clock, or have the server's set"),
        ("Checksum failed", NEW_KEY),
        ("version of key", NEW_KEY),
        ("Cannot find key", NEW_KEY),
        (
            "No rules applied",
            "the cluster has no user for this principal (hadoop.security.auth_to_local); kinit as another",
        ),
        ("GSS", GENERAL),
        ("Mechanism level", GENERAL),
        ("Kerberos", GENERAL),
        ("Ticket", GENERAL),
        // A server that gives no cause.
        ("Forbidden", GENERAL),
    ]
    .into_iter()
    .find_map(|(fragment, advice)| cause.contains(fragment).then_some(advice))
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Refusal::impossible(fault.to_string())
    }
}

impl From<Fault> for Text {
    fn from(fault: Fault) -> Self {
        fault.to_string().into()
    }
}
