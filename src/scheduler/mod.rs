//! The embedded scheduler: a state machine with no I/O, clock or thread.
