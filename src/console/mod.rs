//! The full-screen terminal console.
//!
//! `state` holds all that the console knows. `update` applies an event to that state and returns effects, without any
//! I/O. `draw` only reads the state. `runtime` is the loop that waits for events, carries out the effects and writes to
//! the terminal.

mod chart_history;
mod command;
mod draw;
mod keys;
mod layout;
mod log_view;
mod look;
mod map_layout;
mod page_text;
mod queue_colours;
mod recent_peak;
mod runtime;
mod screen_columns;
mod setup;
mod state;
mod steady_order;
mod table_view;
mod terminal;
mod tour;
mod update;
mod wording;

pub use self::keys::Bindings;
pub use self::look::glyphs;
pub use self::runtime::{replay, run, run_tour};
pub use self::setup::{Appearance, ConsoleSetup};
pub use self::update::SPEEDS;

#[cfg(test)]
mod tests;
