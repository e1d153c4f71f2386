//! The files of the Capacity and Fair schedulers.
