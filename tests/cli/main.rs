//! The real binary, with nothing but Rust installed. Real clusters are in `tests/yarn`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod access;
mod actions;
mod bad_input;
mod layers;
mod settings;
mod simulate;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
