//! Pure functions that find out why work waits, why it failed, and what deserves an alert.

pub mod activity;
pub mod alerts;
pub mod change_events;
pub mod explain;
pub mod explain_failure;
pub mod failure;
pub mod headlines;
pub mod limit_and_holders;
pub mod preemption_successors;
pub mod why;
