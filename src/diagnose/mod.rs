//! Pure functions of a snapshot that find out why work waits, and what deserves an alert.

pub mod alerts;
pub mod explain;
pub mod why;
