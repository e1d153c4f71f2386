//! Recordings, and the past.
