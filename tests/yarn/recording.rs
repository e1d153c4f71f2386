//! Recordings of a real cluster.
