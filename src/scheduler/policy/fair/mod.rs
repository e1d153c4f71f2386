//! YARN's Fair Scheduler.

pub mod config;
