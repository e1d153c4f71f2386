//! What every HTTP client here shares, and the client of schedtop's own API.

pub mod client;
pub mod connection;
pub mod error;
pub mod protocol;
pub mod proxy;
pub mod request_log;
pub mod secret;
pub mod state_dir;
mod tls;
mod verifier;
