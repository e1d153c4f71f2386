//! Pure rules over a snapshot: why work waits, and what deserves an alert.

pub mod account;
pub mod alerts;
pub mod why;
