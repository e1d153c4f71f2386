//! Simulates a cluster on a virtual clock. The same seed gives the same run on every machine.
//!
//! A [`scenario`] describes the nodes, the work and the faults. A [`world`] plays the scenario against the scheduling
//! engine. [`run`] does so to the end without a console, and produces a [`report`].

mod async_scheduler;
mod event_queue;
mod heartbeats;
pub mod outcome;
pub mod report;
pub mod resize_cluster;
pub mod run;
pub mod scenario;
mod scheduler_thread_model;
#[cfg(test)]
mod tests;
pub mod trace_job;
pub mod world;
