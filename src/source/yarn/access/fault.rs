//! Why a request failed, in words that name the cause and the next step.

use url::Url;

use crate::model::action::Refusal;
use crate::model::table::Status;
use crate::model::text::Text;
use crate::net::error::TransportError;
use crate::source::planning::read_back::WriteError;

/// What a web server sends for a path that it does not have.
pub(super) const NOT_FOUND_PAGE: &str = "an HTML page (404)";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Transport(#[from] TransportError),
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
        matches!(
            self,
            Self::Transport(TransportError::Unreachable { .. } | TransportError::Proxy(_)) | Self::Standby { .. }
        )
    }

    /// Another manager may have taken over.
    pub(super) fn suggests_failover(&self) -> bool {
        // A proxy or a gateway answers for a manager that is down.
        self.left_no_mark()
            || matches!(self, Self::Transport(error) if error.leaves_doubt())
            || matches!(self, Self::Failed { status: 502..=504, .. })
    }

    /// The server has nothing at that path.
    pub fn is_not_found(&self) -> bool {
        match self {
            Self::NotYarn { what, .. } => what.raw() == NOT_FOUND_PAGE,
            other => matches!(other, Self::Gone(_) | Self::Failed { status: 404, .. }),
        }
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

impl WriteError for Fault {
    fn leaves_doubt(&self) -> bool {
        match self {
            Self::Transport(error) => error.leaves_doubt(),
            other => matches!(other, Self::Failed { status: 500.., .. }),
        }
    }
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
