//! The full-screen terminal console.
//!
//! `state` holds all that the console knows. `update` applies an event to that state and returns effects, without any
//! I/O. `draw` only reads the state. `runtime` is the loop that waits for events, carries out the effects and writes to
//! the terminal.

mod command;
mod draw;
mod keys;
mod layout;
mod log_view;
mod look;
mod map_layout;
mod page_text;
mod runtime;
mod setup;
mod state;
mod table_view;
mod terminal;
mod update;

pub use self::keys::Bindings;
pub use self::look::glyphs;
pub use self::runtime::{replay, run};
pub use self::setup::{Appearance, ConsoleSetup};
pub use self::update::SPEEDS;

#[cfg(test)]
mod tests;
