//! The console: state, an update step that returns effects, and drawing that only reads.

mod command;
mod draw;
mod keys;
mod layout;
mod logview;
mod look;
mod map;
mod pages;
mod runtime;
mod setup;
mod state;
mod terminal;
mod update;
mod view;

pub use self::keys::Bindings;
pub use self::look::glyphs;
pub use self::runtime::{replay, run};
pub use self::setup::{Appearance, Setup};
pub use self::update::SPEEDS;

#[cfg(test)]
mod tests;
