//! Sends requests to a cluster's daemons, and deals with addresses, failover, Kerberos and passwords.

mod address;
mod classify;
mod clock;
mod error;
mod fan_out;
mod gssapi;
mod managers;
mod transport;

pub use self::address::{Address, AddressError};
pub use self::clock::ClusterClock;
pub use self::error::{RequestError, UnexpectedReply};
pub use self::fan_out::FanOut;
pub use self::managers::Managers;
pub use self::transport::{RestReply, RestRequest, Transport, Trust};
