//! A modelled cluster on a virtual clock. One seed gives one run, on any machine.

mod agenda;
mod heartbeats;
mod inbox;
pub mod job;
pub mod outcome;
pub mod report;
pub mod resize;
pub mod run;
pub mod scenario;
mod sweeps;
#[cfg(test)]
mod tests;
pub mod world;
