//! Reaching a ResourceManager: its addresses, failover, Kerberos and passwords.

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
pub use self::survey::Survey;
pub use self::transport::{Reply, Request, Transport, Trust};
