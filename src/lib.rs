//! A terminal console for cluster schedulers.
//!
//! The command line is the stable interface, so the library offers only [`run`].

mod cli;
mod clock;
mod console;
mod debug_log;
mod diagnose;
mod formats;
mod inputs;
mod listing;
mod local;
mod model;
mod net;
mod recording;
mod scheduler;
mod server;
mod session;
mod settings;
mod sim;
mod source;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;

#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;

pub use cli::run;
