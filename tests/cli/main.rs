//! The real binary, with nothing but Rust installed. Real clusters are in `tests/yarn`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod access;
mod actions;
mod bad_input;
mod certificates;
mod debug_log;
mod differential;
mod failures;
mod faults;
mod idle;
mod knox;
mod layers;
mod lint;
mod local;
mod logs;
mod manual;
mod past;
mod policies;
mod recording;
mod rewind_past;
mod scheduler_logs;
mod settings;
mod silence;
mod simulate;
mod style;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod traces;
mod why;
