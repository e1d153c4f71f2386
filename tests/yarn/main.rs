//! The real binary against real Hadoop clusters: `cargo test --test yarn`.
//!
//! `tests/yarn-lab/README.md` says what must be installed. Without it these fail; they never skip.
#![allow(clippy::unwrap_used, clippy::panic, clippy::too_many_lines)]

mod access;
mod actions;
mod differential;
mod failures;
mod faults;
mod frameworks;
mod knox;
mod lint;
mod llap;
mod manager_log;
mod means;
mod nodes;
mod plans;
mod prediction;
mod queues;
mod reads;
mod recording;
mod releases;
#[path = "../support/mod.rs"]
mod support;
mod waits;
mod why;
