//! Sends requests to a cluster's daemons, and deals with addresses, failover, Kerberos and passwords.

mod address;
mod clock;
mod fault;
mod gssapi;
mod judge;
mod managers;
mod survey;
mod transport;

pub use self::address::{Address, AddressError};
pub use self::clock::ClusterClock;
pub use self::fault::Fault;
pub use self::managers::Managers;
pub use self::survey::FanOut;
pub use self::transport::{Request, RestReply, Transport, Trust};
