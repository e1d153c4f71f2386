//! YARN's Capacity Scheduler.

pub mod config;
