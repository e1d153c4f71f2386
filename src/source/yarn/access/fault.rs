//! Why a request failed, in words that name the cause and the next step.

use std::error::Error;
use std::io::ErrorKind;

use crate::model::action::Refusal;
use crate::model::table::Status;
use crate::model::text::Text;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("cannot connect to {server}: {cause}; check the address, and any tunnel or proxy")]
    Unreachable { server: Text, cause: Text },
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
    #[error("{server} refused (403): {message}")]
    Forbidden { server: Text, message: Text },
    /// The API is there, and the object is not.
    #[error("{0}")]
    Gone(Text),
    #[error("{server} answered {status}: {message}")]
    Failed { server: Text, status: u16, message: Text },
    #[error("{server} is a standby{}", .active.as_ref().map_or(", and no ResourceManager is active".into(), |url| format!("; add the active one, {}, to the addresses", Text::from(url.authority()))))]
    Standby { server: Text, active: Option<Box<url::Url>> },
    #[error("no active ResourceManager: {0}")]
    NoneActive(Text),
    /// The request could not be made at all.
    #[error("{0}")]
    Impossible(Text),
}

impl Fault {
    pub fn from_transport(server: &Text, error: &reqwest::Error) -> Self {
        let server = server.clone();
        let causes: Vec<&(dyn Error + 'static)> =
            std::iter::successors(error.source(), |&cause| cause.source()).collect();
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

    /// The server cannot have acted on the request, so another may be asked.
    pub(super) fn left_no_mark(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Standby { .. })
    }

    /// Another manager may have taken over.
    pub(super) fn suggests_failover(&self) -> bool {
        // A proxy or a gateway answers for a manager that is down.
        self.left_no_mark()
            || matches!(self, Self::Silent { .. } | Self::Cut { .. } | Self::Failed { status: 502..=504, .. })
    }

    /// A write that met this fault may have been applied all the same.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::Silent { .. } | Self::Cut { .. } | Self::Failed { status: 500.., .. })
    }

    pub fn status(&self) -> Status {
        let why = self.to_string().into();
        match self {
            Self::Unauthenticated { .. } | Self::Forbidden { .. } => Status::Refused(why),
            Self::Impossible(_) => Status::Unsupported(why),
            _ => Status::Stale { at: None, why },
        }
    }
}

fn cause_kind(cause: &(dyn Error + 'static)) -> Option<ErrorKind> {
    cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind)
}

/// The TLS library's errors reach us only as text.
fn tls_advice(cause: &str) -> Option<&'static str> {
    [
        ("not valid for name", "use the host name that is in its certificate"),
        ("expired", "its certificate needs renewing, or this machine's clock is wrong"),
        ("invalid peer certificate", "give its CA's certificate with --ca-cert"),
        ("received fatal alert", "it may want a client certificate (--client-cert)"),
        ("corrupt message", "it may speak plain HTTP; try http://"),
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
