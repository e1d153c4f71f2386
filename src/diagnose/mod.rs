//! Pure rules over a snapshot: why work waits, and what deserves an alert.

pub mod alerts;
pub mod explain;
pub mod why;
