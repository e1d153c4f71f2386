//! The real binary against real Slurm clusters: `cargo test --test slurm`, as root.
//!
//! `tests/slurm-lab/README.md` says what must be installed. Without it these fail; they never skip.
#![allow(clippy::unwrap_used, clippy::panic, clippy::too_many_lines)]

mod access;
mod actions;
mod preemption;
mod reads;
mod submit;
#[path = "../support/mod.rs"]
mod support;
mod waits;
