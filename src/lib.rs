//! A terminal console for cluster schedulers.
//!
//! The command line is the stable interface, so the library offers only [`run`].

mod cli;
mod console;
mod diagnose;
mod formats;
mod model;
mod scheduler;
mod server;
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
