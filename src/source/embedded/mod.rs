//! Our own scheduler as a source.
