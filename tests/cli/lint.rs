//! Scheduler files, good and bad.
