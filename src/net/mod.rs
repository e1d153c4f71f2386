//! The HTTP code that all of schedtop's clients share, and the client of a schedtop server's API.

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
